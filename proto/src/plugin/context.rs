//! What a call knows besides its request.

use std::sync::Arc;

use leakcheck::{Kind, Label};
use tokio_util::sync::CancellationToken;

use crate::{Broker, Schemas};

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
}

impl Context {
    /// Sets [`cancelled`](Self::cancelled), as a timeout of the provider's own does.
    pub fn cancel(&self) {
        self.cancelled.token.cancel();
    }
}
