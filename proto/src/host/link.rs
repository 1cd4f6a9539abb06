//! The sockets behind one connection: one for each process that has served it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use http::HeaderMap;
use leakcheck::Label;
use tokio::sync::OnceCell;

use super::endpoint::{Dialled, Endpoint};
use super::tap::{Call, Reply, next_id};
use super::transfer::{Onward, pass_on, transfer};
use crate::grpc::Status;
use crate::{BoxFuture, lock};

/// Chooses the process for each rpc of a [routed](Endpoint::routed) endpoint.
pub trait Router: Send + Sync + 'static {
    /// Gives the endpoint of the process that serves `connection` from now on.
    ///
    /// It is asked before every rpc, after the tap's `before`. Rpcs overlap, also on one connection. `call` is
    /// `None` for an rpc that a tap does not see, such as go-plugin's own. The answer must not be routed itself,
    /// and its tap is not used.
    fn route<'a>(
        &'a self,
        connection: u64,
        call: Option<&'a Call>,
    ) -> BoxFuture<'a, Result<Endpoint, Status>>;
}

/// What a `Connection`, and a client of a proxy, make their calls through.
pub(super) struct Link {
    pub id: u64,
    pub endpoint: Endpoint,
    label: Label,
    /// Earlier legs stay open until the link closes, since calls may be in flight there.
    legs: Mutex<Vec<Arc<Leg>>>,
    closed: AtomicBool,
}

/// The way to one process.
struct Leg {
    plugin: Endpoint,
    dialled: OnceCell<Arc<Dialled>>,
}

/// A reply, and the plugin that an error about it should name.
pub(super) struct Sent {
    pub plugin: Endpoint,
    pub reply: Reply,
}

impl Link {
    /// Dials nothing yet. Each socket will be held under `label`.
    pub fn new(endpoint: Endpoint, label: Label) -> Self {
        Self { id: next_id(), endpoint, label, legs: Mutex::default(), closed: AtomicBool::new(false) }
    }

    /// The process that serves the next rpc.
    pub async fn route(&self, call: Option<&Call>) -> Result<Endpoint, Status> {
        match self.endpoint.router() {
            Some(router) => router.route(self.id, call).await,
            None => Ok(self.endpoint.clone()),
        }
    }

    /// This link's socket to `plugin`, which is dialled when it is first needed.
    pub async fn reach(&self, plugin: &Endpoint) -> Result<Arc<Dialled>, Status> {
        let leg = self.leg_to(plugin);
        let dial = || Box::pin(async { plugin.dial(self.label.clone()).await.map(Arc::new) });
        if !self.closed.load(Ordering::SeqCst) {
            leg.dialled.get_or_try_init(dial).await?;
        }
        match leg.dialled.get() {
            Some(dialled) if !self.closed.load(Ordering::SeqCst) => Ok(dialled.clone()),
            _ => {
                // A close that came during the dial has missed this socket.
                self.close().await;
                Err(Status::unavailable("the connection is closed"))
            }
        }
    }

    fn leg_to(&self, plugin: &Endpoint) -> Arc<Leg> {
        let mut legs = lock(&self.legs);
        if let Some(leg) = legs.iter().find(|leg| leg.plugin.is_same_process(plugin)) {
            return leg.clone();
        }
        let leg = Arc::new(Leg { plugin: plugin.clone(), dialled: OnceCell::new() });
        legs.push(leg.clone());
        leg
    }

    /// Makes a provider call with a message that is sent as it is, through the tap and the router.
    ///
    /// A streamed reply also goes `onward` as it comes, and so before the tap's `after`.
    pub async fn call(&self, call: &Call, metadata: HeaderMap, onward: Option<Onward>) -> Sent {
        let mut plugin = self.endpoint.clone();
        let mut is_stand_in = true;
        let sending = async {
            is_stand_in = false;
            plugin = self.route(Some(call)).await?;
            let dialled = self.reach(&plugin).await?;
            transfer(&dialled.channel, call, metadata, onward.as_ref()).await
        };
        let mut reply = match self.endpoint.tap() {
            Some(tap) => call.tapped(tap, sending).await,
            None => sending.await,
        };
        if is_stand_in
            && let (Ok(whole), Some(onward)) = (&reply, &onward)
            && let Err(status) = pass_on(whole, onward).await
        {
            reply = Err(status);
        }
        Sent { plugin, reply }
    }

    /// When it returns, every socket is closed and their tasks have ended.
    pub async fn close(&self) {
        self.closed.store(true, Ordering::SeqCst);
        let legs = lock(&self.legs).clone();
        for dialled in legs.iter().filter_map(|leg| leg.dialled.get()) {
            dialled.channel.close().await;
        }
    }
}
