//! Who ends a task, and what is kept when a handler does not finish.

use std::cell::RefCell;
use std::future::pending;
use std::time::Duration;

use leakcheck::{Kind, Probe, Process, Runtime};
use tfacc_peers::assert_says;
use tfacc_proto::host::Connection;
use tfacc_proto::message::{ApplyRequest, ApplyResponse, ConfigureRequest};
use tfacc_sdk::Convert;
use tfacc_sdk::prelude::*;
use tfacc_sdk::value::Value;
use tokio::task::yield_now;

fn serve<P: Provider, T>(test: impl AsyncFnOnce(&Connection) -> T) -> T {
    EVENTS.take();
    crate::serve::<P, T>(test)
}

thread_local! {
    /// A test and its provider share a thread.
    static EVENTS: RefCell<Vec<&'static str>> = const { RefCell::new(Vec::new()) };
}

fn note(event: &'static str) {
    EVENTS.with_borrow_mut(|events| events.push(event));
}

struct NoteOnDrop(&'static str);

impl Drop for NoteOnDrop {
    fn drop(&mut self) {
        note(self.0);
    }
}

fn endless(event: &'static str) -> impl Future<Output = ()> {
    let ending = NoteOnDrop(event);
    async move {
        let _ending = ending;
        pending().await
    }
}

struct Jobs;

impl Provider for Jobs {
    const NAME: &str = "job";
    type Config = ();

    fn register(registry: &mut Registry<Self>) {
        registry.resource::<Job>("");
    }

    async fn configure((): (), cx: &Context) -> Result<Self> {
        cx.background("heartbeat", endless("background ended"));
        Ok(Self)
    }

    async fn close(&self) {
        note("closed");
    }
}

#[derive(Model)]
#[tf(timeouts(delete = "100ms"))]
struct Job {
    does: String,
    id: Computed<u8>,
}

impl Job {
    async fn act(&self, cx: &Context<Jobs>) -> Result<()> {
        match self.does.as_str() {
            "spawn" => drop(cx.spawn("helper", endless("task ended"))),
            "fail" => return Err(Error::new("It failed")),
            "panic" => panic!("in the handler"),
            "hang" => pending().await,
            "await a panic" => cx.spawn("helper", async { panic!("in a task") }).await?,
            "ignore a panic" => {
                drop(cx.spawn("helper", async { panic!("in a task") }));
                cx.spawn("later helper", async {}).await?;
            }
            "outlast stop" => {
                note("begun");
                let finishing = async {
                    cx.cancelled().wait().await;
                    tokio::time::sleep(Duration::from_millis(1)).await;
                };
                cx.uninterrupted(finishing).await;
                cx.record(&Self { does: "recorded".into(), id: 1.into() });
                endless("handler dropped").await;
            }
            _ => {}
        }
        Ok(())
    }
}

impl Resource<Jobs> for Job {
    async fn create(self, cx: &Context<Jobs>) -> Result<Self> {
        self.act(cx).await?;
        Ok(if self.does == "forget" { self } else { Self { id: 1.into(), ..self } })
    }

    async fn read(self, _: &Context<Jobs>) -> Result<Option<Self>> {
        Ok(Some(self))
    }

    async fn delete(self, cx: &Context<Jobs>) -> Result<()> {
        self.act(cx).await
    }
}

async fn job(connection: &Connection, does: &str, id: Computed<u8>) -> Value {
    let configured =
        connection.configure(ConfigureRequest { config: ().to_value(), ..Default::default() }).await;
    assert!(configured.diagnostics.is_empty(), "{configured:?}");
    let mut job =
        connection.schemas().await.unwrap().resources["job"].block.empty_value().entries().unwrap().clone();
    job.extend([("does".into(), does.into()), ("id".into(), id.to_value())]);
    Value::object(job)
}

async fn create(connection: &Connection, does: &str) -> ApplyResponse {
    let planned_state = job(connection, does, Computed::Unknown).await;
    connection.apply(ApplyRequest { type_name: "job".into(), planned_state, ..Default::default() }).await
}

pub fn tasks_end_with_their_owner() {
    serve::<Jobs, _>(async |connection| {
        assert!(create(connection, "spawn").await.diagnostics.is_empty());
        assert_eq!(EVENTS.take(), ["task ended"]);
    });
    assert_eq!(EVENTS.take(), ["closed", "background ended"]);
}

pub fn a_panic_in_a_task_fails_the_call_once() {
    for does in ["await a panic", "ignore a panic"] {
        let response = serve::<Jobs, _>(async |connection| create(connection, does).await);
        assert_eq!(response.diagnostics.len(), 1, "{response:?}");
        assert_says(
            &response.diagnostics.to_string(),
            &["The provider panicked", "lifetimes.rs:", "in a task"],
        );
        assert_eq!(response.new_state.is_null(), does == "await a panic");
    }
}

pub fn stop_waits_only_for_what_is_uninterrupted() {
    serve::<Jobs, _>(async |connection| {
        let stopping = async {
            while EVENTS.take() != ["begun"] {
                yield_now().await;
            }
            connection.stop().await.unwrap();
        };
        let (response, ()) = tokio::join!(create(connection, "outlast stop"), stopping);
        assert_says(&response.diagnostics.to_string(), &["Operation cancelled"]);
        assert_eq!(response.new_state.get("does"), Some(&"recorded".into()));
        assert_eq!(EVENTS.take(), ["handler dropped"]);
    });
}

pub fn a_delete_that_did_not_finish_keeps_the_state() {
    serve::<Jobs, _>(async |connection| {
        for does in ["fail", "panic", "hang", "ignore a panic", "succeed"] {
            let prior = job(connection, does, 1.into()).await;
            let request =
                ApplyRequest { type_name: "job".into(), prior_state: prior.clone(), ..Default::default() };
            let ApplyResponse { new_state, diagnostics, .. } = connection.apply(request).await;
            assert_eq!(
                (new_state == prior, diagnostics.has_errors()),
                (does != "succeed", does != "succeed"),
                "{does}"
            );
        }
    });
}

pub fn a_create_that_forgets_a_value_fails_and_is_kept() {
    let response = serve::<Jobs, _>(async |connection| create(connection, "forget").await);
    assert_says(&response.diagnostics.to_string(), &["It gave id no value"]);
    assert!(response.new_state.get("id").unwrap().is_null());
}

struct Hoarder;

impl Provider for Hoarder {
    const NAME: &str = "hoarder";
    type Config = ();

    fn register(_: &mut Registry<Self>) {}

    async fn configure((): (), cx: &Context) -> Result<Self> {
        drop(cx.hold("returned", ()));
        std::mem::forget(cx.hold("hoarded", ()));
        Ok(Self)
    }
}

pub fn a_held_client_is_named_if_it_outlives_its_instance() {
    let runtime = Runtime::current_thread().unwrap();
    let mut census = Process::new([&runtime]);
    runtime.block_on(crate::serving::<Hoarder, _>(async |connection| {
        connection.configure(ConfigureRequest { config: ().to_value(), ..Default::default() }).await;
        connection.close().await;
    }));
    // Threads and sockets may be those of the tests beside this one.
    let mut clients = census.snapshot().survivors;
    clients.retain(|survivor| survivor.kind == Kind::RpcClient);
    assert_eq!(clients.iter().map(|client| &client.name).collect::<Vec<_>>(), ["hoarded"]);
    assert_says(&format!("{clients:?}"), &["lifetimes.rs:", "ConfigureProvider"]);
}
