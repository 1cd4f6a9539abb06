//! A provider and a provisioner that are served inside the test, and tell what is asked of them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;

use tfacc_engine::Plugins;
use tfacc_proto::grpc::Listener;
use tfacc_proto::host::{Call, Connection, Endpoint, ProvisionerConnection, Reply, Tap};
use tfacc_proto::message::*;
use tfacc_proto::plugin::{Context, Output, Provider, Provisioner, Server};
use tfacc_proto::{BoxFuture, Function, Protocol, Rpc, Schemas};
use tfacc_value::{Attribute, Block, Diagnostic, Diagnostics, Schema, Type, Value};
use tokio::runtime::Handle;
use tokio::sync::watch;

/// What has happened, in order.
#[derive(Clone, Default)]
pub struct Log(watch::Sender<Vec<String>>);

impl Log {
    pub fn add(&self, entry: impl Into<String>) {
        self.0.send_modify(|entries| entries.push(entry.into()));
    }

    pub fn take(&self) -> Vec<String> {
        self.0.send_replace(Vec::new())
    }

    pub async fn wait_for(&self, entry: &str) {
        self.0.subscribe().wait_for(|entries| entries.iter().any(|found| found == entry)).await.unwrap();
    }
}

fn text(object: &Value) -> &str {
    object.get("text").and_then(Value::as_str).unwrap_or_default()
}

/// `echo_thing` stores its `text`. With "hang" its creation waits for a stop, and with "renewal" for a renewal.
/// An instance refuses to be configured twice, and to run a function once it is.
struct Echo(Log, AtomicBool);

impl Echo {
    fn new(log: &Log) -> Self {
        Self(log.clone(), AtomicBool::new(false))
    }
}

impl Provider for Echo {
    async fn configure(&self, _: ConfigureRequest, _: &Context) -> Verdict {
        assert!(!self.1.swap(true, Ordering::Relaxed), "configured twice");
        Verdict::default()
    }

    async fn apply(&self, request: ApplyRequest, context: &Context) -> ApplyResponse {
        let new_state = request.planned_state;
        let mut diagnostics = Diagnostics::new();
        self.0.add(format!("apply {}", text(&new_state)));
        match text(&new_state) {
            "hang" => {
                context.stopped.wait().await;
                diagnostics.push(Diagnostic::error("Stopped", "").with_attribute("text"));
            }
            "renewal" => self.0.wait_for("renew first").await,
            _ => {}
        }
        ApplyResponse { new_state, diagnostics, ..Default::default() }
    }

    async fn plan(&self, request: PlanRequest, _: &Context) -> PlanResponse {
        let planned_state =
            thing().replace_where(&request.proposed_new_state, &|attribute| attribute.write_only, &|part| {
                Value::null(part.ty())
            });
        PlanResponse { planned_state, ..Default::default() }
    }

    /// `fickle` gives another result each time.
    async fn call_function(&self, request: FunctionRequest, _: &Context) -> FunctionResponse {
        assert!(!self.1.load(Ordering::Relaxed), "a function on a configured instance");
        let result = if request.name == "fickle" { fastrand::i64(..) } else { 1 };
        FunctionResponse { result: result.into(), error: None }
    }

    async fn open_ephemeral(&self, request: OpenRequest, _: &Context) -> OpenResponse {
        self.0.add("open");
        let renew_at = (text(&request.config) == "renew").then(SystemTime::now);
        OpenResponse { result: request.config, private: b"first".into(), renew_at, ..Default::default() }
    }

    async fn renew_ephemeral(&self, request: LeaseRequest, _: &Context) -> RenewResponse {
        self.0.add(format!("renew {}", request.private.escape_ascii()));
        RenewResponse { private: b"second".into(), ..Default::default() }
    }

    async fn close_ephemeral(&self, request: LeaseRequest, _: &Context) -> Verdict {
        self.0.add(format!("close {}", request.private.escape_ascii()));
        Verdict::default()
    }
}

/// Prints its `text` after the connection's host. With "hang" it waits for a stop, and with "" it is invalid.
impl Provisioner for Echo {
    fn validate<'a>(&'a self, config: Value, _: &'a Context) -> BoxFuture<'a, Diagnostics> {
        Box::pin(async move {
            (config.get("text") == Some(&"".into()))
                .then(|| Diagnostic::error("Nothing to say", ""))
                .into_iter()
                .collect()
        })
    }

    fn provision<'a>(
        &'a self,
        config: Value,
        connection: BTreeMap<String, String>,
        output: Output,
        context: &'a Context,
    ) -> BoxFuture<'a, Diagnostics> {
        Box::pin(async move {
            output
                .line(format!("{}{}", connection.get("host").map_or("", String::as_str), text(&config)))
                .await;
            if text(&config) != "hang" {
                return Diagnostics::new();
            }
            context.stopped.wait().await;
            Diagnostic::error("Stopped", "").into()
        })
    }
}

fn thing() -> Block {
    let mut secret = Attribute::optional(Type::String);
    secret.write_only = true;
    Block::new([("text", Attribute::required(Type::String)), ("secret", secret)])
}

pub fn serve(server: Server, protocol: Protocol) -> Endpoint {
    let listener = Listener::private().unwrap();
    let endpoint = Endpoint::new(listener.address(), protocol);
    tokio::spawn(async move { server.accept(&listener, &Handle::current()).await });
    endpoint
}

struct Stops(Log);

impl Tap for Stops {
    fn before<'a>(&'a self, call: &'a Call) -> BoxFuture<'a, Option<Reply>> {
        if call.rpc == Rpc::StopProvider {
            self.0.add("stop");
        }
        Box::pin(async { None })
    }
}

/// Serves the provider and the provisioner `echo`, with one task each.
pub fn echo(log: &Log) -> Plugins {
    let plain = Schema::new(0, Block::new([("text", Attribute::required(Type::String))]));
    let mut schemas = Schemas::default();
    schemas.resources.insert("echo_thing".into(), Schema::new(0, thing()));
    schemas.ephemeral_resources.insert("echo_lease".into(), plain.clone());
    schemas
        .functions
        .extend(["fickle", "steady"].map(|name| (name.into(), Function::new(Vec::new(), Type::Number))));
    let provisioner = serve(Server::provisioner(plain, Diagnostics::new(), Echo::new(log)), Protocol::V5);
    let stops = Arc::new(Stops(log.clone()));
    let log = log.clone();
    let provider = serve(Server::provider(schemas, move || Echo::new(&log)), Protocol::V6).tapped(stops);
    Plugins::new()
        .provider("echo", move || Connection::open(&provider))
        .provisioner("echo", move || ProvisionerConnection::open(&provisioner))
}
