//! The goroutines that are there in every Go plugin, and that no author began.

use std::collections::{BTreeMap, BTreeSet};

use super::Goroutine;

const PLUGIN_SERVE: &str = "github.com/hashicorp/go-plugin.Serve";

/// What go-plugin starts for its one server, by creator: the accept loop and the listener for interrupts, the
/// broker's receiver, and the copiers of stdout and stderr. More than these belong to a second server.
const PLUGIN_IDLE_SET: [(&str, usize); 3] = [
    (PLUGIN_SERVE, 2),
    ("github.com/hashicorp/go-plugin.(*GRPCServer).Init", 1),
    ("github.com/hashicorp/go-plugin.newGRPCStdioServer", 2),
];

/// The creators of what serves a connection. It lasts as long as the host keeps the connection open.
const CONNECTION_CREATORS: [&str; 5] = [
    "google.golang.org/grpc.(*Server).Serve",
    "google.golang.org/grpc.(*Server).handleRawConn",
    "google.golang.org/grpc/internal/transport.NewServerTransport",
    "google.golang.org/grpc/internal/transport.newHTTP2Server",
    "github.com/hashicorp/go-plugin.(*gRPCBrokerServer).StartStream",
];

/// The handlers of the two streams that a host holds open on each connection.
const HOST_STREAMS: [&str; 2] =
    ["go-plugin.(*gRPCBrokerServer).StartStream", "go-plugin.(*grpcStdioServer).StreamStdio"];

/// Go's own workers start when they are first needed, and then stay. So does its one loop for signals.
fn is_gos(goroutine: &Goroutine) -> bool {
    let creator = goroutine.creator.function.as_str();
    goroutine.id == 1
        || ["runtime.", "unique.runtime_", "os/signal.Notify.", "os/signal.init"]
            .iter()
            .any(|start| creator.starts_with(start))
}

fn is_hosts(goroutine: &Goroutine) -> bool {
    CONNECTION_CREATORS.contains(&goroutine.creator.function.as_str())
        || HOST_STREAMS.iter().any(|handler| goroutine.is_in(handler))
}

/// Those that are not in `baseline`. `Serve` starts its own just after the handshake, so they may not be.
pub(super) fn beyond(goroutines: Vec<Goroutine>, baseline: &BTreeSet<u64>) -> Vec<Goroutine> {
    let mut rest = less_idle_set(goroutines, &PLUGIN_IDLE_SET[..1]);
    rest.retain(|goroutine| !baseline.contains(&goroutine.id));
    rest
}

/// A dump has no baseline, so those of the start-up are known by who began them.
pub(super) fn beyond_start_up(goroutines: Vec<Goroutine>) -> Vec<Goroutine> {
    let (mut told, untold): (Vec<_>, Vec<_>) =
        goroutines.into_iter().partition(|goroutine| goroutine.parent.is_some());
    told.retain(|goroutine| goroutine.parent != Some(1));
    let mut untold = less_idle_set(untold, &PLUGIN_IDLE_SET);
    untold.retain(|goroutine| {
        let creator = goroutine.creator.function.trim_end_matches(|c: char| c == '.' || c.is_ascii_digit());
        creator != "main.main" && !creator.ends_with(".init")
    });
    less_idle_set(told, &[]).into_iter().chain(untold).collect()
}

fn less_idle_set(mut goroutines: Vec<Goroutine>, idle_set: &[(&str, usize)]) -> Vec<Goroutine> {
    let mut room: BTreeMap<_, _> = idle_set.iter().copied().collect();
    goroutines.sort_by_key(|goroutine| goroutine.id);
    goroutines.retain(|goroutine| match room.get_mut(goroutine.creator.function.as_str()) {
        Some(room @ 1..) => {
            *room -= 1;
            false
        }
        _ => !is_gos(goroutine) && !is_hosts(goroutine),
    });
    goroutines
}
