//! Carries one call over a socket, whichever of its sides streams.

use bytes::Bytes;
use http::HeaderMap;
use tokio::sync::mpsc;

use super::tap::{Call, Reply};
use crate::Rpc;
use crate::grpc::{Channel, Receiver, Status};
use crate::rpc::Streams;
use crate::wire::streams::{Joined, split};
use crate::wire::{unpack, v6};

/// Takes each message of a streamed reply as it comes.
pub(super) type Onward = mpsc::Sender<Bytes>;

pub(super) async fn transfer(
    channel: &Channel,
    call: &Call,
    metadata: HeaderMap,
    onward: Option<&Onward>,
) -> Reply {
    let path = call.rpc.path(call.protocol);
    match call.rpc.streams() {
        Streams::Nothing => channel.ask(path, metadata, &call.bytes).await?.only().await,
        Streams::Reply => gather(channel.ask(path, metadata, &call.bytes).await?, call, onward).await,
        Streams::Request => {
            let (mut requests, mut replies) = channel.stream_with(path, metadata).await?;
            for message in split(&call.bytes)? {
                // If the provider has already ended the call, its answer says why better than this error would.
                if requests.send(&message).await.is_err() {
                    break;
                }
            }
            drop(requests);
            replies.only().await
        }
    }
}

async fn gather(mut replies: Receiver, call: &Call, onward: Option<&Onward>) -> Reply {
    let mut whole = Joined::default();
    let mut list = ListEnd::of(call);
    while let Some(message) = replies.next().await? {
        whole.push(message.clone())?;
        let is_last = list.as_mut().is_some_and(|list| list.is_reached_by(&message));
        if let Some(onward) = onward {
            let _ = onward.send(message).await;
        }
        if is_last {
            break;
        }
    }
    Ok(whole.finish())
}

/// Passes on a reply that a tap has given in the provider's place.
pub(super) async fn pass_on(whole: &[u8], onward: &Onward) -> Result<(), Status> {
    for message in split(whole)? {
        let _ = onward.send(message).await;
    }
    Ok(())
}

/// Terraform stops reading a list at its limit or its first error, however much more the provider has.
struct ListEnd {
    results_left: i64,
}

impl ListEnd {
    fn of(call: &Call) -> Option<Self> {
        if call.rpc != Rpc::ListResource {
            return None;
        }
        let limit = unpack::<v6::list_resource::Request>(&call.bytes).ok()?.limit;
        Some(Self { results_left: if limit > 0 { limit } else { i64::MAX } })
    }

    fn is_reached_by(&mut self, message: &[u8]) -> bool {
        let Ok(event) = unpack::<v6::list_resource::Event>(message) else { return true };
        if event.identity.is_some() || event.diagnostic.is_empty() {
            self.results_left -= 1;
        }
        let is_error = |said: &v6::Diagnostic| said.severity() != v6::diagnostic::Severity::Warning;
        self.results_left == 0 || event.diagnostic.iter().any(is_error)
    }
}
