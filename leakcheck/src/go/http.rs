//! The connections of net/http's client, each with its goroutines.

use super::classify::{self, Served};
use super::goroutine::Goroutine;
use super::sockets::Unclaimed;
use crate::kind::Kind;
use crate::report::cause::Source;
use crate::report::tally::{IDLE_HTTP_CONNECTION, Part, Tally, UNCLOSED_BODY};

/// What a goroutine does for a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Duty {
    /// Waits for the next response on a pooled connection.
    IdleReader,
    /// Waits for the caller to finish with a response's body.
    BodyHolder,
    Writer,
}

pub(super) const HTTP1_READ_LOOP: &str = "net/http.(*persistConn).readLoop";

/// net/http has its own copy of x/net/http2, under other names.
pub(super) fn is_http2_read_loop(function: &str) -> bool {
    function.ends_with("ClientConn).readLoop")
        && (function.starts_with("net/http") || function.contains("/x/net/http2."))
}

pub(super) fn duty(goroutine: &Goroutine) -> Option<Duty> {
    if goroutine.is_in(HTTP1_READ_LOOP) {
        let awaits_a_response = goroutine.is_in("bufio.(*Reader).Peek");
        Some(if awaits_a_response { Duty::IdleReader } else { Duty::BodyHolder })
    } else if goroutine.frames.iter().any(|frame| is_http2_read_loop(&frame.function)) {
        Some(Duty::IdleReader)
    } else if goroutine.is_in("net/http.(*persistConn).writeLoop") {
        Some(Duty::Writer)
    } else {
        None
    }
}

/// Counts a connection for each reader. All of `members` have a [`duty`].
pub(super) fn count(mut members: Vec<Served>, sockets: &mut Unclaimed, tally: &mut Tally) {
    let mut writers: Vec<_> = members.extract_if(.., |member| has_duty(member, Duty::Writer)).collect();
    let readers = members;
    let mut idle = readers.iter().filter(|reader| has_duty(reader, Duty::IdleReader));
    let owners_are_known = idle.all(|reader| reader.placed.goroutine.transport.is_some());
    for reader in &readers {
        let placed = &reader.placed;
        let is_idle = has_duty(reader, Duty::IdleReader);
        let mut cause = placed.cause.clone();
        let group = if is_idle {
            tally.group(Kind::Socket, IDLE_HTTP_CONNECTION, placed.site.as_deref())
        } else {
            tally.group(Kind::Goroutine, UNCLOSED_BODY, placed.site.as_deref())
        };
        if is_idle && owners_are_known {
            cause.sources = Vec::from_iter(placed.goroutine.transport.map(Source::Transport));
        }
        group.survivor.evidence.pooled = is_idle;
        group.add_caused_by(&cause);
        reader.add_as_part(group);
        if reader.socket.is_none() {
            sockets.give_any_connection(group);
        }
        // Writers are all alike, so any will do. HTTP/2 has none.
        if placed.goroutine.is_in(HTTP1_READ_LOOP) && writers.pop().is_some() {
            group.add_part(Part::Goroutine, 0, None);
        }
    }
    for writer in &writers {
        classify::count_alone(writer, tally);
    }
}

fn has_duty(member: &Served, wanted: Duty) -> bool {
    duty(member.placed.goroutine) == Some(wanted)
}
