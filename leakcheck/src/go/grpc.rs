//! gRPC's clients, each with its goroutines and connections.

use std::collections::{BTreeMap, HashMap};

use super::classify::Served;
use super::goroutine::Goroutine;
use super::sockets::Unclaimed;
use crate::kind::Kind;
use crate::report::tally::Tally;

const CLIENT: &str = "gRPC client";
const CONSTRUCTORS: [&str; 2] = ["google.golang.org/grpc.NewClient", "google.golang.org/grpc.DialContext"];
/// A client has this many callback queues, connected or not.
const QUEUES_PER_CLIENT: usize = 3;

pub(super) fn is_stream(goroutine: &Goroutine) -> bool {
    goroutine.creator.function.starts_with("google.golang.org/grpc.newClientStream")
}

/// A stream is no part of its client, or an allowance for the client would cover any number of them.
pub(super) fn is_part_of_client(goroutine: &Goroutine) -> bool {
    let creator = goroutine.creator.function.as_str();
    creator.starts_with("google.golang.org/grpc") && !creator.contains("(*Server)") && !is_stream(goroutine)
}

/// Counts the clients that `parts` belong to.
pub(super) fn count(parts: &[Served], sockets: &mut Unclaimed, tally: &mut Tally) {
    let mut clients = one_for_each_constructor_call(parts);
    if clients.is_empty() {
        clients = one_for_each_by_number(parts);
    }
    for client in &clients {
        tally
            .group(Kind::RpcClient, CLIENT, client.placed.site.as_deref())
            .add_caused_by(&client.placed.cause);
    }
    for part in parts {
        // A part that a request began has the request's line, which is no client's.
        let at_same_site = clients.iter().find(|client| client.placed.site == part.placed.site);
        let Some(client) = at_same_site.or(clients.first()) else { return };
        let group = tally.group(Kind::RpcClient, CLIENT, client.placed.site.as_deref());
        part.add_as_part(group);
        if is_reader(part) && part.socket.is_none() {
            sockets.give_any_connection(group);
        }
    }
}

/// A constructor begins a few goroutines, each from a stack of its own. So equal stacks mean different clients.
fn one_for_each_constructor_call<'a, 'b>(parts: &'a [Served<'b>]) -> Vec<&'a Served<'b>> {
    let mut by_site = BTreeMap::<_, HashMap<_, Vec<_>>>::new();
    for part in parts {
        let stack = part.placed.goroutine.creation_stack();
        if let Some(constructor) =
            stack.iter().position(|frame| CONSTRUCTORS.contains(&frame.function.as_str()))
        {
            let by_stack = by_site.entry(&part.placed.site).or_default();
            by_stack.entry(&stack[..=constructor]).or_default().push(part);
        }
    }
    let most_alike = by_site.into_values().filter_map(|by_stack| by_stack.into_values().max_by_key(Vec::len));
    most_alike.flatten().collect()
}

/// Without ancestors, only the number of queues, or of connections, tells how many clients there are.
fn one_for_each_by_number<'a, 'b>(parts: &'a [Served<'b>]) -> Vec<&'a Served<'b>> {
    let is_queue = |part: &&Served| part.placed.goroutine.creator.function.ends_with("NewCallbackSerializer");
    let mut clients: Vec<_> = parts.iter().filter(is_queue).step_by(QUEUES_PER_CLIENT).collect();
    if clients.is_empty() {
        clients.extend(parts.iter().filter(|part| is_reader(part)));
    }
    if clients.is_empty() {
        clients.extend(parts.first());
    }
    clients
}

fn is_reader(part: &Served) -> bool {
    part.placed.goroutine.is_in("(*http2Client).reader")
}
