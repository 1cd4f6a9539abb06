//! What a call knows besides its request.

use std::sync::Arc;

use bytes::Bytes;
use leakcheck::{Kind, Label};
use tfacc_value::Error;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::message::{Codec, InvokeResponse, ListResponse, Listed};
use crate::wire::streams::split;
use crate::{Broker, Rpc, Schemas};

/// Something that happens once. Clones see the same event, and waiting for it takes no task.
#[derive(Clone, Debug)]
pub struct Signal {
    token: CancellationToken,
    event: Event,
}

#[derive(Clone, Copy, Debug)]
enum Event {
    Stop,
    CallCancelled,
}

impl Signal {
    pub(super) fn of_call(stop: &CancellationToken) -> Self {
        Self { token: stop.child_token(), event: Event::CallCancelled }
    }

    pub(super) fn of_stop(token: CancellationToken) -> Self {
        Self { token, event: Event::Stop }
    }

    /// Waits until it has happened. A task that is left waiting for Stop is reported as a `stop-merger`.
    #[track_caller]
    pub fn wait(&self) -> impl Future<Output = ()> + Send + use<> {
        let label = match self.event {
            Event::Stop => Label::new(Kind::StopMerger, "stop-context merger"),
            Event::CallCancelled => Label::new(Kind::Task, "wait for a call's cancellation"),
        };
        label.wrap(self.token.clone().cancelled_owned())
    }

    /// Whether it has happened.
    pub fn is_set(&self) -> bool {
        self.token.is_cancelled()
    }
}

/// The surroundings of one call.
#[derive(Clone)]
#[non_exhaustive]
pub struct Context {
    /// The rpc's name.
    pub rpc: &'static str,
    /// The resource's address, if the host has said. Terraform does not.
    pub address: Option<String>,
    /// Set by Stop, or when the host gives up the call or hangs up. The call is never dropped: it should
    /// return soon, saying what exists.
    pub cancelled: Signal,
    /// Set by the next Stop, also after this call and its connection have ended. A normal Terraform run sends
    /// none, so whatever waits only for this is a leak.
    pub stopped: Signal,
    /// The broker of this connection.
    pub broker: Broker,
    /// What the provider declares. For a provisioner, `provider` holds its schema.
    pub schemas: Arc<Schemas>,
    /// The way to the host while a streamed reply is under way. A clone that outlives the call does not hold it open.
    pub(super) stream: Option<mpsc::WeakSender<Bytes>>,
}

impl Context {
    /// Sets [`cancelled`](Self::cancelled), as a timeout of the provider's own does.
    pub fn cancel(&self) {
        self.cancelled.token.cancel();
    }

    /// Sends a progress message of the action that is being invoked, ahead of its response.
    pub async fn progress(&self, message: impl Into<String>) {
        let part = InvokeResponse { progress: vec![message.into()], unfinished: true, ..Default::default() };
        if let Ok(whole) = Codec::new(&self.schemas, Rpc::InvokeAction, "").encode(&part) {
            self.send(&whole).await;
        }
    }

    /// Sends a result of the list that is being made, ahead of its response. It must fit the schemas.
    pub async fn listed(&self, type_name: &str, result: Listed) -> Result<(), Error> {
        let part = ListResponse { results: vec![result], ..Default::default() };
        let whole = Codec::new(&self.schemas, Rpc::ListResource, type_name).encode(&part)?;
        self.send(&whole).await;
        Ok(())
    }

    /// Waits while the host is behind. What is sent after the call has ended is dropped.
    pub(super) async fn send(&self, whole: &[u8]) {
        let Some(stream) = self.stream.as_ref().and_then(mpsc::WeakSender::upgrade) else { return };
        for message in split(whole).unwrap_or_default() {
            let _ = stream.send(message).await;
        }
    }
}
