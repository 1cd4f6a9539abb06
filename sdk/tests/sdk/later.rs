//! Deferral, and what a CLI does not show of actions and lists.

use std::sync::atomic::{AtomicU32, Ordering};

use tfacc_peers::assert_says;
use tfacc_proto::host::Connection;
use tfacc_proto::message::*;
use tfacc_sdk::prelude::*;
use tfacc_sdk::value::{Type, Value};
use tfacc_sdk::{Action, Convert, ListResource, Progress, Results};

use crate::serve;

#[derive(Model)]
struct Harbour {
    name: String,
}

impl Provider for Harbour {
    const NAME: &str = "harbour";
    type Config = Self;

    fn register(registry: &mut Registry<Self>) {
        registry.resource::<Boat>("boat").data_source::<Boat>("boat");
        registry.list::<Fleet>("boat").action::<Horn>("horn");
    }

    async fn configure(config: Self, _: &Context) -> Result<Self> {
        Ok(config)
    }
}

#[derive(Model)]
struct Boat {
    #[tf(identity)]
    number: u32,
    berth: Computed<u32>,
}

fn no_pier<T>() -> Result<T> {
    Err(Error::new("The pier is not built").defer(Deferred::AbsentPrerequisite))
}

impl Resource<Harbour> for Boat {
    async fn create(self, _: &Context<Harbour>) -> Result<Self> {
        no_pier()
    }

    async fn read(self, _: &Context<Harbour>) -> Result<Option<Self>> {
        no_pier()
    }

    async fn delete(self, _: &Context<Harbour>) -> Result<()> {
        Ok(())
    }

    async fn plan(plan: &mut Plan, _: Option<&Harbour>, _: &Context) -> Result<()> {
        plan.defer(Deferred::ResourceConfigUnknown);
        if plan.planned().get("number")? == Some(0) { no_pier() } else { Ok(()) }
    }
}

impl DataSource<Harbour> for Boat {
    async fn read(self, _: &Context<Harbour>) -> Result<Self> {
        no_pier()
    }
}

#[derive(Model)]
struct Fleet {}

#[derive(Model)]
struct Number {
    number: u32,
}

static BOATS_FETCHED: AtomicU32 = AtomicU32::new(0);

impl ListResource<Harbour> for Fleet {
    type Resource = Boat;

    async fn list(self, results: &Results<Boat>, _: &Context<Harbour>) -> Result<()> {
        loop {
            let number = BOATS_FETCHED.fetch_add(1, Ordering::Relaxed);
            results.add_identity("a boat", Number { number }).await?;
        }
    }
}

#[derive(Model)]
struct Horn {
    #[tf(validate = range(1..))]
    blasts: u8,
}

impl Action<Harbour> for Horn {
    async fn invoke(self, progress: &Progress, _: &Context<Harbour>) -> Result<()> {
        progress.say("toot").await;
        panic!("out of steam")
    }
}

async fn configure(connection: &Connection, name: Value) {
    let config = Value::object([("name", name)]);
    assert!(
        connection.configure(ConfigureRequest { config, ..Default::default() }).await.diagnostics.is_empty()
    );
}

fn host(deferral_allowed: bool) -> ClientCapabilities {
    let mut host = ClientCapabilities::default();
    host.deferral_allowed = deferral_allowed;
    host
}

fn boat(number: u32, berth: Value) -> Value {
    Value::object([("number", number.into()), ("berth", berth)])
}

async fn read(connection: &Connection, client_capabilities: ClientCapabilities) -> ReadResponse {
    let type_name = "harbour_boat".into();
    let current_state = boat(1, 2.into());
    connection.read(ReadRequest { type_name, current_state, client_capabilities, ..Default::default() }).await
}

pub fn an_error_defers_only_where_the_host_allows_it() {
    serve::<Harbour, _>(async |connection| {
        configure(connection, "north".into()).await;
        let allowed = read(connection, host(true)).await;
        assert_eq!(allowed.deferred, Some(Deferred::AbsentPrerequisite));
        assert_eq!(allowed.new_state, boat(1, 2.into()));
        assert!(!allowed.diagnostics.has_errors());
        assert_eq!(allowed.diagnostics[0].summary, "The pier is not built");
        let refused = read(connection, host(false)).await;
        assert!(refused.deferred.is_none() && refused.diagnostics.has_errors());

        let lookup = ReadDataRequest {
            type_name: "harbour_boat".into(),
            config: boat(1, Value::null(Type::Number)),
            client_capabilities: host(true),
            ..Default::default()
        };
        let found = connection.read_data_source(lookup).await;
        assert_eq!(found.deferred, Some(Deferred::AbsentPrerequisite));
        assert_eq!(found.state, boat(1, Value::unknown(Type::Number)));

        let planned_state = boat(1, Value::unknown(Type::Number));
        let create = ApplyRequest { type_name: "harbour_boat".into(), planned_state, ..Default::default() };
        assert!(connection.apply(create).await.diagnostics.has_errors());
    });
}

pub fn a_plan_defers_only_where_the_host_allows_it() {
    serve::<Harbour, _>(async |connection| {
        let plan = async |number, client_capabilities| {
            let config = boat(number, Value::null(Type::Number));
            let request = PlanRequest {
                type_name: "harbour_boat".into(),
                proposed_new_state: config.clone(),
                config,
                client_capabilities,
                ..Default::default()
            };
            let response = connection.plan(request).await;
            assert_eq!(response.planned_state, boat(number, Value::unknown(Type::Number)));
            response.deferred
        };
        assert_eq!(plan(1, host(true)).await, Some(Deferred::ResourceConfigUnknown));
        assert_eq!(plan(1, host(false)).await, None);
        assert_eq!(plan(0, host(true)).await, Some(Deferred::AbsentPrerequisite));
    });
}

pub fn an_unknown_provider_block_defers_a_read() {
    serve::<Harbour, _>(async |connection| {
        configure(connection, Value::unknown(Type::String)).await;
        assert_eq!(read(connection, host(true)).await.deferred, Some(Deferred::ProviderConfigUnknown));
        assert_says(&read(connection, host(false)).await.diagnostics.to_string(), &["not known yet"]);
    });
}

pub fn a_list_fetches_nothing_beyond_its_limit() {
    serve::<Harbour, _>(async |connection| {
        configure(connection, "north".into()).await;
        let request = ListRequest { type_name: "harbour_boat".into(), limit: 3, ..Default::default() };
        let found = connection.list(request.clone()).await;
        assert!(found.diagnostics.is_empty());
        assert_eq!(found.results[2].identity, Some(Number { number: 2 }.to_value()));
        assert_eq!(BOATS_FETCHED.load(Ordering::Relaxed), 3);

        let whole = connection.list(ListRequest { include_resource_object: true, ..request }).await;
        assert_says(&whole.diagnostics.to_string(), &["listed only an identity"]);
    });
}

pub fn an_action_is_validated_when_invoked_and_its_panic_is_an_error() {
    serve::<Harbour, _>(async |connection| {
        configure(connection, "north".into()).await;
        let invoke = async |blasts| {
            let config = Horn { blasts }.to_value();
            let request = ActionRequest { action_type: "harbour_horn".into(), config, ..Default::default() };
            connection.invoke_action(request).await
        };
        let refused = invoke(0).await;
        assert!(refused.progress.is_empty());
        assert_says(&refused.diagnostics.to_string(), &["blasts must be at least 1"]);
        let failed = invoke(1).await;
        assert_eq!(failed.progress, ["toot"]);
        assert_says(&failed.diagnostics.to_string(), &["out of steam"]);
    });
}
