//! Calls to a provider that behaves.

use std::sync::{Arc, Mutex};

use tfacc_peers::{assert_says, wait_for};
use tfacc_proto::grpc::{Code, Listener, MAX_MESSAGE, Status};
use tfacc_proto::host::{Call, Connection, Endpoint, Launch, Reply, Tap};
use tfacc_proto::{BoxFuture, Protocol, Rpc};
use tfacc_value::{Type, Value};
use tokio::runtime::Handle;

use crate::probe::{self, PATIENCE, block_on, errors, plan};

pub fn both_protocols_carry_values_and_unknowns() {
    for protocol in [Protocol::V5, Protocol::V6] {
        let plugin = probe::as_child().protocol(protocol).start().unwrap();
        assert_eq!(plugin.endpoint().protocol(), protocol);
        block_on(async {
            let connection = Connection::open(plugin.endpoint()).await.unwrap();
            assert_eq!(connection.schemas().await.unwrap().resources, probe::schemas().resources);
            for text in [Value::from("é"), Value::unknown(Type::String), Value::null(Type::String)] {
                assert_eq!(plan(&connection, text.clone()).await.planned_state.get("text"), Some(&text));
            }
        });
        assert!(plugin.shutdown(PATIENCE).unwrap().success());
    }
}

pub fn messages_may_be_large_but_have_a_limit() {
    block_on(async {
        let connection = Connection::open(&probe::in_process(probe::server(), Protocol::V6)).await.unwrap();
        // Over gRPC's usual limit, and over the window of a stream.
        let text = Value::string("x".repeat(17 << 20));
        assert!(plan(&connection, text.clone()).await.planned_state.get("text") == Some(&text));
        let refusal = connection.send(Rpc::PlanResourceChange, vec![0; MAX_MESSAGE + 1].into()).await;
        assert_eq!(refusal.unwrap_err().code(), Code::ResourceExhausted);
        assert_eq!(errors(&connection, "").await, "");
    });
}

pub fn stop_cancels_calls_in_flight_and_no_later_one() {
    let plugin = probe::as_child().start().unwrap();
    block_on(async {
        let connection = Connection::open(plugin.endpoint()).await.unwrap();
        let log = plugin.log().clone();
        let stopping = async {
            let begun = move || wait_for("the call to begin", || log.text().find("waiting"));
            tokio::task::spawn_blocking(begun).await.unwrap();
            Connection::open(plugin.endpoint()).await.unwrap().stop().await.unwrap();
        };
        assert_says(&tokio::join!(errors(&connection, "wait"), stopping).0, &["Cancelled"]);
        assert_eq!(errors(&connection, "").await, "");
    });
}

/// Notes each plan, and refuses the second.
#[derive(Default)]
struct Plans(Mutex<Vec<(Option<String>, Option<String>)>>);

impl Tap for Plans {
    fn before<'a>(&'a self, call: &'a Call) -> BoxFuture<'a, Option<Reply>> {
        let mut seen = self.0.lock().unwrap();
        if call.rpc == Rpc::PlanResourceChange {
            seen.push((call.type_name.clone(), call.address.clone()));
        }
        Box::pin(std::future::ready((seen.len() == 2).then(|| Err(Status::internal("injected")))))
    }
}

pub fn a_tap_on_a_proxy_sees_calls_and_can_answer_them() {
    let tap = Arc::new(Plans::default());
    let listener = Listener::private().unwrap();
    let front = Endpoint::new(listener.address(), Protocol::V5);
    block_on(async {
        let behind = probe::in_process(probe::server(), Protocol::V5).tapped(tap.clone());
        tokio::spawn(async move { behind.proxy(&listener, &Handle::current()).await });
        let connection = Connection::open(&front).await.unwrap();
        assert_eq!(plan(&connection, "a").await.planned_state.get("text"), Some(&"a".into()));
        assert_says(
            &errors(&connection.about("probe.b"), "b").await,
            &["Plugin error", "probe.b", "injected"],
        );
    });
    let probe = Some("probe".to_owned());
    assert_eq!(*tap.0.lock().unwrap(), [(probe.clone(), None), (probe, Some("probe.b".into()))]);
}

pub fn a_go_provider_answers_and_shuts_down() {
    let plugin = Launch::new(tfacc_peers::provider("random")).start().unwrap();
    let schemas =
        block_on(async { Connection::open(plugin.endpoint()).await.unwrap().schemas().await.unwrap() });
    assert!(schemas.resources["random_string"].block.attributes["length"].required);
    assert!(schemas.resources["random_password"].block.attributes["result"].sensitive);
    assert!(plugin.shutdown(PATIENCE).unwrap().success());
}
