//! Gives goroutines their kinds, and joins those of one client or connection with its socket.

use super::Goroutine;
use crate::os::Socket;
use crate::report::allowance::IDLE_HTTP_CONNECTION;
use crate::report::tally::{Group, Part, Tally, UNNAMED};
use crate::{Activity, Kind};

const MOST_FRAMES_SHOWN: usize = 4;
const GO_SDK: [&str; 2] = ["github.com/hashicorp/terraform-plugin-", "github.com/hashicorp/go-plugin."];
const STOP_MERGER_CREATORS: [&str; 2] = ["(*GRPCProviderServer).StopContext", "(*server).stoppableContext"];
/// A gRPC client has this many callback queues, connected or not.
const QUEUES_PER_CLIENT: usize = 3;

/// What a goroutine does for a library's client.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Duty {
    /// Waits for the next response on a pooled connection.
    HttpIdleReader,
    /// Waits for the caller to finish with a response's body.
    HttpBodyHolder,
    HttpWriter,
    GrpcReader,
    GrpcQueue,
    GrpcOther,
}

fn is_grpc_stream(creator: &str) -> bool {
    creator.starts_with("google.golang.org/grpc.newClientStream")
}

fn duty(goroutine: &Goroutine) -> Option<Duty> {
    let creator = goroutine.creator.function.as_str();
    // A stream is no part of its client, or an allowance for the client would cover any number of them.
    if creator.starts_with("google.golang.org/grpc")
        && !creator.contains("(*Server)")
        && !is_grpc_stream(creator)
    {
        return Some(match () {
            () if goroutine.is_in("(*http2Client).reader") => Duty::GrpcReader,
            () if creator.ends_with("NewCallbackSerializer") => Duty::GrpcQueue,
            () => Duty::GrpcOther,
        });
    }
    if goroutine.is_in("net/http.(*persistConn).readLoop") {
        return Some(if goroutine.is_in("bufio.(*Reader).Peek") {
            Duty::HttpIdleReader
        } else {
            Duty::HttpBodyHolder
        });
    }
    if goroutine.is_in("ClientConn).readLoop")
        && (creator.starts_with("net/http") || creator.contains("/x/net/http2."))
    {
        return Some(Duty::HttpIdleReader);
    }
    goroutine.is_in("net/http.(*persistConn).writeLoop").then_some(Duty::HttpWriter)
}

pub(super) fn count(goroutines: &[Goroutine], mut connections: Vec<Socket>, tally: &mut Tally) {
    let duties: Vec<_> = goroutines.iter().map(|goroutine| (duty(goroutine), goroutine)).collect();
    let with =
        |wanted| duties.iter().filter(move |(duty, _)| *duty == wanted).map(|(_, goroutine)| *goroutine);
    with(None).for_each(|goroutine| count_alone(goroutine, tally));

    // Which socket is whose cannot be seen, so an address is given only when all of them share it.
    let same_address = connections.windows(2).all(|pair| pair[0].address == pair[1].address);
    let mut add_socket = |group: &mut Group| {
        if let Some(socket) = connections.pop() {
            group.add_part(Part::Socket, 0, None).note(if same_address { &socket.address } else { "" });
        }
    };

    let mut writers = with(Some(Duty::HttpWriter));
    let http = [
        (Duty::HttpBodyHolder, Kind::Goroutine, "unclosed HTTP response body"),
        (Duty::HttpIdleReader, Kind::Socket, IDLE_HTTP_CONNECTION),
    ];
    for (duty, kind, name) in http {
        for reader in with(Some(duty)) {
            let group = tally.group(kind, name, Some(&reader.creator.site)).add(1, None);
            for goroutine in [reader].into_iter().chain(writers.next()) {
                group.add_part(Part::Goroutine, 0, None).activity(activity(goroutine));
            }
            add_socket(group);
        }
    }
    writers.for_each(|writer| count_alone(writer, tally));

    let grpc: Vec<_> = [Duty::GrpcQueue, Duty::GrpcReader, Duty::GrpcOther]
        .into_iter()
        .flat_map(|duty| with(Some(duty)))
        .collect();
    if !grpc.is_empty() {
        let (queues, readers) = (with(Some(Duty::GrpcQueue)).count(), with(Some(Duty::GrpcReader)).count());
        let clients = if queues > 0 { queues.div_ceil(QUEUES_PER_CLIENT) } else { readers.max(1) };
        let group =
            tally.group(Kind::RpcClient, "gRPC client", Some(&grpc[0].creator.site)).add(clients, None);
        for goroutine in grpc {
            group.add_part(Part::Goroutine, 0, None).activity(activity(goroutine));
        }
        (0..readers).for_each(|_| add_socket(group));
    }
    connections.iter().for_each(|socket| socket.count(tally));
}

fn activity(goroutine: &Goroutine) -> Activity {
    if goroutine.waiting { Activity::Idle } else { Activity::Running }
}

/// Kind and name follow from the creator alone, which is known also while the goroutine runs.
fn count_alone(goroutine: &Goroutine, tally: &mut Tally) {
    let creator = goroutine.creator.function.as_str();
    let by_go_sdk = GO_SDK.iter().any(|start| creator.starts_with(start));
    let (kind, name) = match creator {
        "" => (Kind::Goroutine, UNNAMED),
        _ if by_go_sdk && STOP_MERGER_CREATORS.iter().any(|end| creator.ends_with(end)) => {
            (Kind::StopMerger, "stop-context merger")
        }
        _ if by_go_sdk && creator.ends_with("(*GRPCServer).Init") => {
            (Kind::BrokerReceiver, "broker receiver")
        }
        _ if is_grpc_stream(creator) => (Kind::Goroutine, "unfinished gRPC stream"),
        _ => (Kind::Goroutine, creator),
    };
    let site = Some(goroutine.creator.site.as_str()).filter(|site| !site.is_empty());
    let group = tally.group(kind, name, site).add(1, None).activity(activity(goroutine));
    group.survivor.by_go_sdk = by_go_sdk;
    if group.survivor.stack.is_empty() {
        group.survivor.stack = short_stack(goroutine);
    }
}

/// Without the runtime's frames and the compiler's wrappers. The outermost is kept: it says what the goroutine is.
fn short_stack(goroutine: &Goroutine) -> Vec<String> {
    let telling = |function: &str| {
        !["runtime.", "internal/"].iter().any(|start| function.starts_with(start))
            && !function.contains(".gowrap")
    };
    let mut frames: Vec<_> = goroutine.frames.iter().filter(|frame| telling(&frame.function)).collect();
    if frames.len() > MOST_FRAMES_SHOWN {
        frames.drain(1..=frames.len() - MOST_FRAMES_SHOWN);
    }
    frames.iter().map(|frame| format!("{} at {}", last_part(&frame.function), frame.site)).collect()
}

/// A function's name without its package's path, which its file repeats.
fn last_part(function: &str) -> &str {
    function.rsplit_once('/').map_or(function, |(_, name)| name)
}
