//! One provider for the length of one command of a Go test: one that the test serves, or a binary.

use std::sync::{Arc, OnceLock};

use tfacc_proto::host::{Call as Wire, Connection, Endpoint, Reply, Tap};
use tfacc_proto::{BoxFuture, Bytes, Protocol, Rpc, Schemas};
use tokio::sync::OnceCell;

use super::call_log::Class;
use super::calls::Calls;
use super::launcher::Launcher;
use super::pool::{Pool, send};
use super::process::{Host, PluginProcess, Role, Sender, Usher};
use super::replay::Served;
use super::tap::ProviderTap;
use crate::case::provider::Origin;

/// What earlier commands have learned of a provider. Clones share it.
#[derive(Clone, Default)]
pub(crate) struct Acquaintance(Arc<OnceLock<(Protocol, Arc<Schemas>)>>);

pub(crate) struct Member {
    pool: Arc<Pool>,
    calls: Arc<Calls>,
    acquaintance: Acquaintance,
    door: OnceCell<Endpoint>,
}

impl Member {
    /// A binary is started when it is first called.
    pub fn new(
        origin: Origin,
        launcher: Arc<Launcher>,
        calls: Arc<Calls>,
        acquaintance: Acquaintance,
    ) -> Self {
        let pool = Arc::new(Pool::new(origin, launcher, Arc::clone(&calls)));
        Self { pool, calls, acquaintance, door: OnceCell::new() }
    }

    /// Makes it the provider that listens at `endpoint`.
    pub fn attach(&self, endpoint: Endpoint, usher: Arc<dyn Usher>) {
        let endpoint = endpoint.tapped(Arc::new(RepeatedReads(Arc::clone(&usher))));
        self.pool.add(PluginProcess::new(self.name(), Role::Provider, endpoint, Host::Attached(usher)));
    }

    pub fn name(&self) -> &str {
        &self.pool.origin().name
    }

    /// Where an engine reaches it, through the tap.
    pub async fn door(&self) -> Result<&Endpoint, String> {
        self.door.get_or_try_init(|| self.open_door()).await
    }

    async fn open_door(&self) -> Result<Endpoint, String> {
        let attached = self.pool.processes().pop();
        if let Some((protocol, schemas)) = self.acquaintance.0.get() {
            self.pool.learn(Arc::clone(schemas));
            if let Some(process) = attached.filter(|_| !schemas.capabilities.get_provider_schema_optional) {
                let _ = send(&process, Rpc::GetProviderSchema, Bytes::new()).await;
            }
            return Ok(self.tapped(*protocol).knowing(Arc::clone(schemas)));
        }
        let first = match attached {
            Some(process) => process,
            None => self.pool.start(Role::Provider).await?,
        };
        let door = self.tapped(first.endpoint.protocol());
        let connection = Connection::open(&door).await.map_err(|error| error.detail)?;
        // If there are no schemas, the engine will ask again, and say why in its own words.
        if let Ok(schemas) = connection.schemas().await {
            self.pool.learn(Arc::clone(&schemas));
            let _ = self.acquaintance.0.set((door.protocol(), schemas));
        }
        connection.close().await;
        Ok(door)
    }

    fn tapped(&self, protocol: Protocol) -> Endpoint {
        let tap = ProviderTap::new(Arc::clone(&self.pool), Arc::clone(&self.calls));
        Endpoint::routed(self.name(), protocol, self.pool.clone()).tapped(Arc::new(tap))
    }

    /// An attached provider, with the calls that it has answered.
    pub fn served(&self) -> Option<Served> {
        let process = self.pool.processes().into_iter().find(|process| process.is_attached())?;
        Some(Served { calls: process.take_calls(), schemas: self.pool.schemas().cloned(), process })
    }

    /// Ends the processes of a binary.
    pub async fn shut_down(&self) {
        for process in self.pool.processes() {
            process.shut_down().await;
        }
    }
}

/// Shows the usher the calls that the census makes past the pool.
struct RepeatedReads(Arc<dyn Usher>);

impl Tap for RepeatedReads {
    fn before<'a>(&'a self, wire: &'a Wire) -> BoxFuture<'a, Option<Reply>> {
        Box::pin(async move {
            self.0.admit(wire, Class::of(wire, None)?, Sender::Census).await;
            None
        })
    }

    fn after<'a>(&'a self, wire: &'a Wire, _: &'a mut Reply) -> BoxFuture<'a, ()> {
        self.0.ended(wire.id);
        Box::pin(async {})
    }

    fn abandoned(&self, wire: &Wire) {
        self.0.ended(wire.id);
    }
}
