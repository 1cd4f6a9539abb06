//! The broker, against the real go-plugin and against silence.

use std::io::ErrorKind;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use prost::Message;
use tfacc_peers::{assert_says, go_fixture};
use tfacc_proto::grpc::{self, Channel, Incoming, Service};
use tfacc_proto::host::{Connection, Launch};
use tfacc_proto::message::{PlanRequest, PlanResponse};
use tfacc_proto::plugin::{Context, Provider, Server};
use tfacc_proto::{BoxFuture, Broker, Protocol};
use tokio::sync::mpsc;

use crate::probe::{self, PATIENCE, block_on};

struct Greeter;

impl Service for Greeter {
    fn call(self: Arc<Self>, mut call: Incoming) -> BoxFuture<'static, ()> {
        Box::pin(async move {
            let name = String::decode(call.requests.only().await.unwrap()).unwrap();
            call.responder.answer(Ok(format!("Rust greets {name}").encode_to_vec().into()));
        })
    }
}

async fn greet(channel: &Channel) -> String {
    String::decode(channel.unary("/broker.Greeter/Greet", &"Rust".to_owned().encode_to_vec()).await.unwrap())
        .unwrap()
}

/// Offers a greeter to the other end, and gives what the other end's greeter says.
pub async fn exchange(broker: Broker) -> String {
    let broker = broker.timeout(PATIENCE);
    let offer = broker.listen().await.unwrap();
    let serving = async { grpc::serve(offer.accept().await.unwrap(), Arc::new(Greeter)).await };
    let calling = async { greet(&Channel::over(broker.dial(1).await.unwrap()).await.unwrap()).await };
    tokio::join!(serving, calling).1
}

pub fn as_host_of_go_plugin() {
    let plugin = Launch::new(go_fixture("broker")).start().unwrap();
    let heard = block_on(async {
        let channel = Channel::dial(plugin.endpoint().address().unwrap()).await.unwrap();
        tokio::join!(exchange(Broker::open(&channel).await.unwrap()), greet(&channel))
    });
    assert_eq!(heard, ("Go greets Rust".into(), "Rust greets Go".into()));
}

/// With AutoMTLS, which covers the brokered connections too.
pub fn as_plugin_of_go_plugin() {
    let host =
        Command::new(go_fixture("broker")).arg(std::env::current_exe().unwrap()).arg("--plugin").output();
    let host = host.unwrap();
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    assert_says(&text(&host.stderr), &["automatic mTLS", "heard: Go greets Rust"]);
    assert_eq!(text(&host.stdout), "Rust greets Go\n");
}

/// Hands the broker of each call to the test.
struct Lender(mpsc::UnboundedSender<Broker>);

impl Provider for Lender {
    async fn plan(&self, _: PlanRequest, cx: &Context) -> PlanResponse {
        self.0.send(cx.broker.clone()).unwrap();
        PlanResponse::default()
    }
}

async fn plugins_broker() -> (Server, Connection, Broker) {
    let (lend, mut lent) = mpsc::unbounded_channel();
    let server = Server::provider(probe::schemas(), move || Lender(lend.clone()));
    let connection = Connection::open(&probe::in_process(server.clone(), Protocol::V6)).await.unwrap();
    probe::plan(&connection, "").await;
    (server, connection, lent.recv().await.unwrap())
}

pub fn a_peer_that_never_comes_is_a_timeout() {
    block_on(async {
        let (_server, connection, plugins) = plugins_broker().await;
        for broker in [connection.broker().await.unwrap(), plugins] {
            let broker = broker.timeout(Duration::from_millis(200));
            // On a busy machine, making the offer can itself take that long.
            let offer = loop {
                if let Ok(offer) = broker.listen().await {
                    break offer;
                }
                tokio::task::yield_now().await;
            };
            let (accepted, dialled) = tokio::join!(offer.accept(), broker.dial(7));
            assert_says(&accepted.err().unwrap().to_string(), &["200ms", "to dial broker connection"]);
            assert_says(&dialled.err().unwrap().to_string(), &["200ms", "to offer broker connection 7"]);
        }
    });
}

pub fn a_closed_connection_ends_its_broker() {
    block_on(async {
        for (is_opened, by_server) in [(false, false), (false, true), (true, false), (true, true)] {
            let (server, connection, broker) = plugins_broker().await;
            if is_opened {
                connection.broker().await.unwrap();
            }
            let ending = async { if by_server { server.shutdown() } else { connection.close().await } };
            let broker = broker.timeout(2 * PATIENCE);
            let (dialled, ()) = tokio::join!(broker.dial(1), ending);
            assert_eq!(dialled.err().unwrap().kind(), ErrorKind::BrokenPipe);
        }
    });
}
