//! Gives goroutines their kinds, and joins those of one client or connection with its socket.

use super::author::Author;
use super::goroutine::{Frame, Goroutine};
use super::origin::Placed;
use super::sockets::{OpenSocket, Unclaimed};
use super::{grpc, http, plugin};
use crate::calls::FirstSeen;
use crate::kind::Kind;
use crate::os::Socket;
use crate::report::tally::{Group, Part, Tally, UNNAMED};
use crate::report::things;

const MOST_FRAMES_SHOWN: usize = 4;

/// A goroutine, and the socket that it waits for.
pub(super) struct Served<'a> {
    pub placed: Placed<'a>,
    pub socket: Option<Socket>,
}

impl Served<'_> {
    pub fn add_as_part(&self, group: &mut Group) {
        group.add_part(Part::Goroutine, 0, None).activity(self.placed.activity());
        if let Some(socket) = &self.socket {
            group.add_part(Part::Socket, 0, None).note(&socket.whereabouts());
        }
    }
}

pub(super) fn count(
    goroutines: &[Goroutine],
    sockets: Vec<OpenSocket>,
    author: &Author,
    first_seen: &FirstSeen<u64>,
    tally: &mut Tally,
) {
    let mut sockets = Unclaimed::new(sockets);
    let mut of_grpc = Vec::new();
    let mut of_http = Vec::new();
    let survivors = goroutines.iter().map(|goroutine| goroutine.id).collect();
    for goroutine in goroutines {
        let placed = Placed::new(goroutine, author, first_seen, &survivors);
        let served = Served { placed, socket: sockets.take_awaited(goroutine) };
        if grpc::is_part_of_client(goroutine) {
            of_grpc.push(served);
        } else if http::duty(goroutine).is_some() {
            of_http.push(served);
        } else {
            count_alone(&served, tally);
        }
    }
    http::count(of_http, &mut sockets, tally);
    grpc::count(&of_grpc, &mut sockets, tally);
    sockets.count(tally);
}

pub(super) fn count_alone(Served { placed, socket }: &Served, tally: &mut Tally) {
    let goroutine = placed.goroutine;
    let site = placed.site.as_deref();
    let (kind, name) = kind_and_name(goroutine);
    let group = tally.group(kind, name, site);
    let survivor = &mut group.survivor;
    let others_sleep = survivor.count == 0 || survivor.evidence.sleeping;
    survivor.evidence.sleeping =
        others_sleep && goroutine.frames.iter().any(|frame| frame.function == "time.Sleep");
    survivor.by_go_sdk = plugin::is_begun_by_sdk(goroutine);
    if survivor.stack.is_empty() {
        survivor.stack = short_stack(goroutine);
    }
    group.add_caused_by(&placed.cause).activity(placed.activity());
    if let Some(socket) = socket {
        things::socket_group(tally, socket, site).add_caused_by(&placed.cause);
    }
}

/// They follow from the creator alone, which is known also while the goroutine runs.
fn kind_and_name(goroutine: &Goroutine) -> (Kind, &str) {
    if let Some(known) = plugin::known_leak(goroutine) {
        return known;
    }
    let name = match goroutine.creator.function.as_str() {
        "" => UNNAMED,
        _ if grpc::is_stream(goroutine) => "unfinished gRPC stream",
        creator => creator,
    };
    (Kind::Goroutine, name)
}

/// The innermost frame, where it waits, and the outermost few, which say what it is.
fn short_stack(goroutine: &Goroutine) -> Vec<String> {
    let mut frames: Vec<_> = goroutine.frames.iter().filter(|frame| is_telling(frame)).collect();
    if frames.len() > MOST_FRAMES_SHOWN {
        frames.drain(1..=frames.len() - MOST_FRAMES_SHOWN);
    }
    frames.iter().map(|frame| format!("{} at {}", last_part(&frame.function), frame.site())).collect()
}

/// The runtime's frames and the compiler's wrappers are not.
fn is_telling(frame: &Frame) -> bool {
    let function = frame.function.as_str();
    !function.starts_with("runtime.") && !function.starts_with("internal/") && !function.contains(".gowrap")
}

/// A function's name without its package's path, which its file repeats.
fn last_part(function: &str) -> &str {
    function.rsplit_once('/').map_or(function, |(_, name)| name)
}
