//! Serving connections, each with an instance of its own.

use std::io;
use std::pin::pin;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use leakcheck::Label;
use tfacc_value::{Diagnostics, Schema};
use tokio::runtime::Handle;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::holding::Holding;
use super::provider::Factory;
use super::stdio::Stdout;
use super::{Context, Provider, Provisioner, Signal, provisioner};
use crate::grpc::{Incoming, Listener, Status, Stream, accept_calls};
use crate::security::Security;
use crate::wire::health::health_check_response::ServingStatus;
use crate::wire::health::{HealthCheckRequest, HealthCheckResponse};
use crate::wire::{self, pack, unpack};
use crate::{BoxFuture, Broker, Protocol, Schemas, lock};

/// What is served: a provider or a provisioner.
pub(super) trait Kind: Send + Sync {
    fn instance(&self) -> Arc<dyn Instance>;
    fn is_stop(&self, path: &str) -> bool;
}

/// What serves one connection.
pub(super) trait Instance: Send + Sync {
    fn call(self: Arc<Self>, incoming: Incoming, context: Context) -> BoxFuture<'static, ()>;
    fn close(&self) -> Option<BoxFuture<'_, ()>>;
}

/// Serves a provider or a provisioner, with go-plugin's health, stdio, controller and broker services.
///
/// It has one task for each connection and one for each call, and no other. Clones are the same server.
#[derive(Clone)]
pub struct Server {
    shared: Arc<Shared>,
    pub(super) protocols: Vec<Protocol>,
    pub(super) security: Security,
    pub(super) stdout: Option<Stdout>,
}

struct Shared {
    kind: Box<dyn Kind>,
    schemas: Arc<Schemas>,
    /// Replaced at each Stop, so that later calls are unaffected.
    stop: Mutex<CancellationToken>,
    shutdown: CancellationToken,
    holding: Arc<Holding>,
}

impl Server {
    fn new(kind: Box<dyn Kind>, schemas: Schemas, protocols: &[Protocol]) -> Self {
        leakcheck::library_source(concat!(env!("CARGO_MANIFEST_DIR"), "/src"));
        let shared = Shared {
            kind,
            schemas: schemas.into(),
            stop: Mutex::default(),
            shutdown: CancellationToken::new(),
            holding: Arc::default(),
        };
        Self {
            shared: Arc::new(shared),
            protocols: protocols.into(),
            security: Security::default(),
            stdout: None,
        }
    }

    /// Serves a provider in protocols 5 and 6. `instance` is called once for each connection that calls it.
    pub fn provider<P: Provider>(schemas: Schemas, instance: impl Fn() -> P + Send + Sync + 'static) -> Self {
        let factory: Factory = Arc::new(move || Box::new(instance()));
        Self::new(Box::new(factory), schemas, &[Protocol::V5, Protocol::V6])
    }

    /// Serves a provisioner, in protocol 5. `diagnostics` go to the host with the schema.
    pub fn provisioner(schema: Schema, diagnostics: Diagnostics, provisioner: impl Provisioner) -> Self {
        let schemas = Schemas { provider: schema, diagnostics, ..Schemas::default() };
        Self::new(Box::new(Arc::new(provisioner::Served(Box::new(provisioner)))), schemas, &[Protocol::V5])
    }

    /// Announces only this version to a host.
    #[must_use]
    pub fn only(self, protocol: Protocol) -> Self {
        Self { protocols: vec![protocol], ..self }
    }

    /// The newest version that it announces.
    pub fn protocol(&self) -> Protocol {
        self.protocols.iter().copied().max().unwrap_or(Protocol::V6)
    }

    /// What it declares.
    pub fn schemas(&self) -> &Arc<Schemas> {
        &self.shared.schemas
    }

    /// Lets a harness delay the closing of instances.
    #[doc(hidden)]
    pub fn holding(&self) -> &Arc<Holding> {
        &self.shared.holding
    }

    /// Does what the Stop rpc does: cancels every call in flight, and sets every `stopped` signal given out.
    pub fn stop(&self) {
        std::mem::take(&mut *lock(&self.shared.stop)).cancel();
    }

    /// Does what the controller's Shutdown does: ends every connection, after which [`accept`](Self::accept)
    /// returns. It is final.
    pub fn shutdown(&self) {
        self.shared.shutdown.cancel();
    }

    pub(super) async fn shutting_down(&self) {
        self.shared.shutdown.cancelled().await;
    }

    /// Serves the clients of `listener` on `runtime`, until a shutdown has closed every instance.
    ///
    /// The future itself may be polled on any runtime, or by `block_on`; between connections `runtime` then has
    /// no task. Dropping it aborts the connections without closing their instances.
    pub async fn accept(&self, listener: &Listener, runtime: &Handle) -> io::Result<()> {
        let mut connections = JoinSet::new();
        let serve = |stream| {
            while connections.try_join_next().is_some() {}
            let label = Label::new(leakcheck::Kind::Task, "plugin connection");
            leakcheck::begun_here(|| connections.spawn(label.wrap(Box::pin(self.clone().serve(stream)))));
        };
        let outcome = tokio::select! {
            error = listener.accept_all(runtime, serve) => Err(error),
            () = self.shutting_down() => Ok(()),
        };
        self.shutdown();
        while connections.join_next().await.is_some() {}
        self.holding().close_all().await;
        outcome
    }

    async fn serve(self, stream: Stream) {
        let instance = self.shared.kind.instance();
        let broker = Broker::new(self.security.clone());
        let last_call = Mutex::new(self.holding().period());
        let mut calls = JoinSet::new();
        let serving = async {
            let Ok(stream) = self.security.accept(stream).await else { return };
            let route = |request, respond| {
                *lock(&last_call) = self.holding().period();
                self.route(Incoming::new(request, respond), &instance, &broker)
            };
            accept_calls(stream, &mut calls, route).await;
        };
        self.shared.shutdown.run_until_cancelled(serving).await;
        broker.close();
        while calls.join_next().await.is_some() {}
        let last_call = *lock(&last_call);
        self.holding().hold_or_close(instance, last_call).await;
    }

    /// Runs in the order of the calls' arrival, so a Stop reaches every call that came before it.
    fn route(
        &self,
        incoming: Incoming,
        instance: &Arc<dyn Instance>,
        broker: &Broker,
    ) -> BoxFuture<'static, ()> {
        match incoming.path.as_str() {
            wire::BROKER => {
                broker.serve(incoming.requests, incoming.responder);
                Box::pin(async {})
            }
            wire::STDIO => match self.stdout.clone() {
                Some(stdout) => Box::pin(stdout.stream_to(incoming)),
                None => empty_stream(incoming),
            },
            wire::HEALTH => unary(incoming, health),
            wire::SHUTDOWN => {
                let server = self.clone();
                Box::pin(async move {
                    unary(incoming, |_| Ok(Bytes::new())).await;
                    server.shutdown();
                })
            }
            path if self.shared.kind.is_stop(path) => {
                self.stop();
                unary(incoming, |_| Ok(Bytes::new()))
            }
            _ => {
                let stop = lock(&self.shared.stop).clone();
                let context = Context {
                    rpc: "",
                    address: incoming.address(),
                    cancelled: Signal::of_call(&stop),
                    stopped: Signal::of_stop(stop),
                    broker: broker.clone(),
                    schemas: self.shared.schemas.clone(),
                    stream: None,
                };
                instance.clone().call(incoming, context)
            }
        }
    }
}

/// Answers a call that has one request and one reply.
fn unary(mut incoming: Incoming, answer: fn(&[u8]) -> Result<Bytes, Status>) -> BoxFuture<'static, ()> {
    Box::pin(async move {
        let request = incoming.requests.only().await;
        incoming.responder.answer(request.and_then(|request| answer(&request)));
    })
}

/// Answers a subscription with a stream that ends at once.
fn empty_stream(mut incoming: Incoming) -> BoxFuture<'static, ()> {
    Box::pin(async move {
        let request = incoming.requests.only().await;
        incoming.responder.finish(request.map(drop));
    })
}

fn health(request: &[u8]) -> Result<Bytes, Status> {
    match unpack::<HealthCheckRequest>(request).map_err(Status::invalid_argument)?.service.as_str() {
        "" | "plugin" => Ok(pack(&HealthCheckResponse { status: ServingStatus::Serving.into() })),
        other => Err(Status::not_found(format!("there is no service {other:?}"))),
    }
}

/// Runs `work` to its end under the call's name, and cancels the call if the host goes first.
pub(super) async fn run_call<T>(
    context: &Context,
    name: &str,
    gone: impl Future<Output = ()>,
    work: impl Future<Output = T>,
) -> T {
    let subject = context.address.as_deref().unwrap_or(name);
    let labelled = async { Label::new(leakcheck::Kind::Task, "call in flight").wrap(work).await };
    let mut work = pin!(leakcheck::during(context.rpc, subject, labelled));
    tokio::select! {
        biased;
        outcome = &mut work => return outcome,
        () = gone => context.cancel(),
    }
    work.await
}
