//! Actions, lists and state stores, whose calls stream: directly, and through a proxy with a tap.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use tfacc_peers::assert_says;
use tfacc_proto::grpc::Listener;
use tfacc_proto::host::{Call, Connection, Endpoint, Reply, Tap};
use tfacc_proto::message::*;
use tfacc_proto::plugin::{Context, Provider, Server};
use tfacc_proto::{BoxFuture, Protocol, Schemas};
use tfacc_value::{Attribute, Block, Diagnostic, Schema, Type, Value};
use tokio::runtime::Handle;
use tokio::sync::Notify;

use crate::probe::{block_on, in_process};

#[derive(Default)]
struct Streamer {
    /// The action ends only once the host has heard its progress.
    heard: Arc<Notify>,
    states: Mutex<BTreeMap<String, Vec<u8>>>,
}

impl Provider for Streamer {
    async fn invoke_action(&self, _: ActionRequest, cx: &Context) -> InvokeResponse {
        cx.progress("begun").await;
        self.heard.notified().await;
        let diagnostics = Diagnostic::warning("Careful", "").into();
        InvokeResponse { progress: vec!["done".into()], diagnostics, ..Default::default() }
    }

    /// It lists for as long as the host listens.
    async fn list(&self, request: ListRequest, cx: &Context) -> ListResponse {
        for number in (0..).take_while(|_| !cx.cancelled.is_set()) {
            let listed = Listed {
                identity: Some(text(&number.to_string())),
                display_name: format!("number {number}"),
                resource_object: request.include_resource_object.then(|| text("whole")),
            };
            cx.listed(&request.type_name, listed).await.unwrap();
        }
        ListResponse::default()
    }

    async fn write_state(&self, request: WriteStateRequest, _: &Context) -> Verdict {
        self.states.lock().unwrap().insert(request.state_id, request.bytes);
        Verdict::default()
    }

    async fn read_state(&self, request: StateRequest, _: &Context) -> ReadStateResponse {
        let bytes = self.states.lock().unwrap().get(&request.state_id).cloned().unwrap_or_default();
        ReadStateResponse { bytes, chunk_size: ChunkSize(3), ..Default::default() }
    }
}

fn text(text: &str) -> Value {
    Value::object([("text", text.into())])
}

fn schemas() -> Schemas {
    let with = |name: &str| Schema::new(0, Block::new([(name, Attribute::optional(Type::String))]));
    let mut schemas = Schemas::default();
    schemas.resources.insert("thing".into(), with("text"));
    schemas.identities.insert("thing".into(), with("text"));
    schemas.list_resources.insert("thing".into(), with("filter"));
    schemas.actions.insert("ring".into(), with("text"));
    schemas.state_stores.insert("shelf".into(), with("text"));
    schemas
}

/// Keeps each answer, and gives its own for an action whose text is "stand in".
#[derive(Default)]
struct Answers(Mutex<Vec<(Option<String>, Response)>>);

impl Tap for Answers {
    fn before<'a>(&'a self, call: &'a Call) -> BoxFuture<'a, Option<Reply>> {
        let request = call.request(&schemas()).unwrap();
        let stands_in = matches!(request, Some(Request::InvokeAction(it)) if it.config == text("stand in"));
        let own =
            Response::InvokeAction(InvokeResponse { progress: vec!["tap".into()], ..Default::default() });
        Box::pin(std::future::ready(stands_in.then(|| Ok(call.reply(&own, &schemas()).unwrap()))))
    }

    fn after<'a>(&'a self, call: &'a Call, reply: &'a mut Reply) -> BoxFuture<'a, ()> {
        if let Some(response) = call.response(reply.as_ref().unwrap(), &schemas()).unwrap() {
            self.0.lock().unwrap().push((call.type_name.clone(), response));
        }
        Box::pin(async {})
    }
}

struct Line {
    connection: Connection,
    tap: Arc<Answers>,
    heard: Arc<Notify>,
}

/// A tapped connection, and one to a tapped proxy.
async fn lines(protocol: Protocol) -> [Line; 2] {
    let open = async |is_proxied: bool| {
        let tap = Arc::new(Answers::default());
        let heard = Arc::new(Notify::new());
        let shared = heard.clone();
        let server =
            Server::provider(schemas(), move || Streamer { heard: shared.clone(), ..Default::default() });
        let mut endpoint = in_process(server, protocol).tapped(tap.clone());
        if is_proxied {
            let listener = Listener::private().unwrap();
            let behind = std::mem::replace(&mut endpoint, Endpoint::new(listener.address(), protocol));
            tokio::spawn(async move { behind.proxy(&listener, &Handle::current()).await });
        }
        Line { connection: Connection::open(&endpoint).await.unwrap(), tap, heard }
    };
    [open(false).await, open(true).await]
}

pub fn progress_arrives_while_the_action_runs_and_the_tap_sees_all_of_it() {
    let ring = |what| ActionRequest { action_type: "ring".into(), config: text(what), ..Default::default() };
    block_on(async {
        for Line { connection, tap, heard } in
            lines(Protocol::V5).await.into_iter().chain(lines(Protocol::V6).await)
        {
            let response = connection.invoke_action_with(ring(""), |_| heard.notify_one()).await;
            assert_eq!(response.progress, ["begun", "done"]);
            assert_eq!(response.diagnostics[0].summary, "Careful");
            assert!(!response.unfinished);
            assert_eq!(*tap.0.lock().unwrap(), [(Some("ring".into()), Response::InvokeAction(response))]);

            let mut said = String::new();
            connection.invoke_action_with(ring("stand in"), |message| said += message).await;
            assert_eq!(said, "tap");
        }
    });
}

pub fn an_endless_list_ends_at_its_limit() {
    block_on(async {
        for Line { connection, tap, .. } in
            lines(Protocol::V5).await.into_iter().chain(lines(Protocol::V6).await)
        {
            let request = ListRequest {
                type_name: "thing".into(),
                config: Value::object([("filter", "any".into())]),
                include_resource_object: true,
                limit: 3,
            };
            let response = connection.list(request).await;
            let last = Listed {
                identity: Some(text("2")),
                display_name: "number 2".into(),
                resource_object: Some(text("whole")),
            };
            assert_eq!(response.results[2..], [last]);
            assert_eq!(*tap.0.lock().unwrap(), [(Some("thing".into()), Response::ListResource(response))]);
        }
    });
}

pub fn a_state_crosses_in_chunks_both_ways() {
    let read = |id: &str| StateRequest { type_name: "shelf".into(), state_id: id.into() };
    block_on(async {
        for Line { connection, tap, .. } in lines(Protocol::V6).await {
            let write = WriteStateRequest {
                type_name: "shelf".into(),
                state_id: "default".into(),
                bytes: b"eleven byte".into(),
                chunk_size: ChunkSize(4),
            };
            assert_eq!(connection.write_state(write).await, Verdict::default());
            assert_eq!(tap.0.lock().unwrap()[0].0.as_deref(), Some("shelf"));
            assert_eq!(connection.read_state(read("default")).await.bytes, b"eleven byte");
            assert_eq!(connection.read_state(read("other")).await, ReadStateResponse::default());

            let refusal = connection.delete_state(read("default")).await;
            assert_says(&refusal.diagnostics[0].detail, &["has no DeleteState"]);
        }
    });
}
