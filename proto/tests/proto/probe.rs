//! A provider that does what the text of its one resource says, and the means to call it.

use std::env;
use std::future::pending;
use std::io::{self, Write};
use std::time::Duration;

use tfacc_proto::grpc::{Listener, Status};
use tfacc_proto::host::{Connection, Endpoint, Launch};
use tfacc_proto::message::{ConfigureRequest, PlanRequest, PlanResponse, Verdict};
use tfacc_proto::plugin::{Context, Provider, Server};
use tfacc_proto::{Bytes, Protocol, Rpc, Schemas};
use tfacc_value::{Attribute, Block, Diagnostic, Schema, Type, Value};
use tokio::runtime::{Builder, Handle};

pub const PATIENCE: Duration = Duration::from_secs(60);

struct Probe;

impl Provider for Probe {
    async fn configure(&self, _: ConfigureRequest, cx: &Context) -> Verdict {
        eprintln!("heard: {}", crate::broker::exchange(cx.broker.clone()).await);
        Verdict::default()
    }

    async fn plan(&self, request: PlanRequest, cx: &Context) -> PlanResponse {
        let mut response = PlanResponse { planned_state: request.config.clone(), ..Default::default() };
        match request.config.get("text").and_then(Value::as_str) {
            Some("crash") => {
                eprintln!("out of luck");
                std::process::exit(3)
            }
            Some("flood") => {
                let line = "x".repeat(8 << 10) + "\n";
                for _ in 0..2048 {
                    io::stderr().write_all(line.as_bytes()).unwrap();
                }
            }
            Some("print") => println!("printed on stdout"),
            Some("leak") => drop(tokio::spawn(cx.stopped.wait())),
            Some("wait") => {
                eprintln!("waiting");
                cx.cancelled.wait().await;
            }
            _ => {}
        }
        if cx.cancelled.is_set() {
            response.diagnostics.push(Diagnostic::error("Cancelled", ""));
        }
        response
    }

    async fn close(&self) {
        if env::args().any(|arg| arg == "--plugin") {
            eprintln!("closed");
        }
    }

    fn intercept(&self, _: Rpc, request: &[u8]) -> Option<Result<Bytes, Status>> {
        let asks = |text: &[u8]| request.len() < 200 && request.windows(text.len()).any(|part| part == text);
        let answers: [(&[u8], &'static [u8]); 3] = [
            (b"reserved msgpack", b"\x0a\x03\x0a\x01\xc1"),
            (b"endless msgpack", b"\x0a\x07\x0a\x05\xdf\xff\xff\xff\xff"),
            (b"torn protobuf", b"\x0a\x7f"),
        ];
        answers.into_iter().find(|(text, _)| asks(text)).map(|(_, answer)| Ok(Bytes::from_static(answer)))
    }
}

pub fn schemas() -> Schemas {
    let mut schemas = Schemas::default();
    let block = Block::new([("text", Attribute::required(Type::String))]);
    schemas.resources.insert("probe".into(), Schema::new(0, block));
    schemas
}

pub fn server() -> Server {
    Server::provider(schemas(), || Probe)
}

/// Serves on the current runtime, for as long as that lasts.
pub fn in_process(server: Server, protocol: Protocol) -> Endpoint {
    let listener = Listener::private().unwrap();
    let endpoint = Endpoint::new(listener.address(), protocol);
    tokio::spawn(async move {
        server.accept(&listener, &Handle::current()).await.unwrap();
        pending::<()>().await;
    });
    endpoint
}

pub fn as_child() -> Launch {
    Launch::new(env::current_exe().unwrap()).arg("--plugin")
}

pub fn block_on<T>(test: impl Future<Output = T>) -> T {
    let runtime = Builder::new_current_thread().enable_all().build().unwrap();
    runtime
        .block_on(async { tokio::time::timeout(PATIENCE, test).await })
        .expect("the test to end in a minute")
}

pub async fn plan(connection: &Connection, text: impl Into<Value>) -> PlanResponse {
    let config = Value::object([("text", text.into())]);
    connection.plan(PlanRequest { type_name: "probe".into(), config, ..Default::default() }).await
}

/// The errors of a plan, as text.
pub async fn errors(connection: &Connection, text: &str) -> String {
    plan(connection, text)
        .await
        .diagnostics
        .iter()
        .map(|found| format!("{}: {}", found.summary, found.detail))
        .collect()
}
