//! One endpoint that several processes serve.

use std::sync::{Arc, Mutex};

use tfacc_peers::{assert_says, wait_for};
use tfacc_proto::grpc::{Listener, Status};
use tfacc_proto::host::{Call, Connection, Endpoint, Log, Plugin, Router};
use tfacc_proto::{BoxFuture, Protocol, Rpc};
use tokio::runtime::Handle;

use crate::probe::{self, block_on, errors};

/// Sends every rpc to the plugin that the test has last chosen.
#[derive(Default)]
struct Switch {
    chosen: Mutex<Option<Endpoint>>,
    asked: Mutex<Vec<Option<Rpc>>>,
}

impl Switch {
    fn choose(&self, plugin: &Plugin) {
        *self.chosen.lock().unwrap() = Some(plugin.endpoint().clone());
    }
}

impl Router for Switch {
    fn route<'a>(&'a self, _: u64, call: Option<&'a Call>) -> BoxFuture<'a, Result<Endpoint, Status>> {
        self.asked.lock().unwrap().push(call.map(|call| call.rpc));
        let chosen = self.chosen.lock().unwrap().clone();
        Box::pin(async { chosen.ok_or_else(|| Status::internal("nothing is chosen")) })
    }
}

struct TwoPlugins {
    first: Plugin,
    second: Plugin,
    switch: Arc<Switch>,
    routed: Endpoint,
}

fn two_plugins() -> TwoPlugins {
    let switch = Arc::new(Switch::default());
    TwoPlugins {
        first: probe::as_child().start().unwrap(),
        second: probe::as_child().start().unwrap(),
        routed: Endpoint::routed("probe", Protocol::V6, switch.clone()),
        switch,
    }
}

async fn wait_for_line(log: &Log, line: &'static str) {
    let log = log.clone();
    tokio::task::spawn_blocking(move || wait_for(line, || log.text().find(line))).await.unwrap();
}

/// Each process prints into its own log, and the end of the first does no harm.
async fn move_from_first_to_second(plugins: &TwoPlugins, connection: &Connection) {
    assert!(plugins.switch.asked.lock().unwrap().is_empty());
    assert_says(&errors(connection, "").await, &["nothing is chosen"]);
    for plugin in [&plugins.first, &plugins.second] {
        plugins.switch.choose(plugin);
        assert_eq!(errors(connection, "print").await, "");
        wait_for_line(plugin.log(), "printed on stdout").await;
    }
    plugins.first.kill();
    assert_eq!(errors(connection, "").await, "");
}

pub fn a_routed_connection_follows_its_router() {
    let plugins = two_plugins();
    block_on(async {
        let connection = Connection::open(&plugins.routed).await.unwrap();
        move_from_first_to_second(&plugins, &connection).await;

        plugins.switch.asked.lock().unwrap().clear();
        let later = Connection::open(&plugins.routed).await.unwrap();
        assert_eq!(errors(&later, "").await, "");
        let asked = plugins.switch.asked.lock().unwrap().clone();
        assert_eq!(asked, [Some(Rpc::PlanResourceChange)], "the schemas are not fetched again");

        later.close().await;
        assert_says(&errors(&later, "").await, &["the connection is closed"]);
    });
}

pub fn a_proxied_connection_follows_its_router() {
    let plugins = two_plugins();
    let listener = Listener::private().unwrap();
    let front = Endpoint::new(listener.address(), Protocol::V6);
    block_on(async {
        let routed = plugins.routed.clone();
        tokio::spawn(async move { routed.proxy(&listener, &Handle::current()).await });
        let connection = Connection::open(&front).await.unwrap();
        move_from_first_to_second(&plugins, &connection).await;

        connection.broker().await.unwrap();
        assert_eq!(errors(&connection, "").await, "");
        assert!(plugins.switch.asked.lock().unwrap().contains(&None), "the broker's stream is routed too");
    });
}

pub fn a_call_in_flight_survives_a_change_of_process() {
    let plugins = two_plugins();
    plugins.switch.choose(&plugins.first);
    block_on(async {
        let connection = Connection::open(&plugins.routed).await.unwrap();
        let meanwhile = async {
            wait_for_line(plugins.first.log(), "waiting").await;
            plugins.switch.choose(&plugins.second);
            assert_eq!(errors(&connection, "").await, "");
            Connection::open(plugins.first.endpoint()).await.unwrap().stop().await.unwrap();
        };
        let (answer, ()) = tokio::join!(errors(&connection, "wait"), meanwhile);
        assert_eq!(answer, "Cancelled: ");
    });
}

pub fn an_error_shows_the_last_words_of_the_process_that_was_called() {
    let plugins = two_plugins();
    block_on(async {
        let connection = Connection::open(&plugins.routed).await.unwrap();
        plugins.switch.choose(&plugins.first);
        assert_eq!(errors(&connection, "").await, "");
        plugins.switch.choose(&plugins.second);
        assert_says(&errors(&connection, "crash").await, &["exit status: 3", "out of luck"]);
    });
}
