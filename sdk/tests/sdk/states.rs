//! What is stored when a handler's answer is incomplete, or less exact than the plan.

use tfacc_peers::assert_says;
use tfacc_proto::host::Connection;
use tfacc_proto::message::{ApplyRequest, ApplyResponse, ConfigureRequest, PlanRequest, ReadRequest};
use tfacc_sdk::prelude::*;
use tfacc_sdk::value::{Type, Value};
use tfacc_sdk::{Convert, Field, Shape};

use crate::serve;

struct Shop;

impl Provider for Shop {
    const NAME: &str = "shop";
    type Config = ();

    fn register(registry: &mut Registry<Self>) {
        registry.resource::<Item>("item");
        let text = Field::of::<String>;
        registry.resource_with::<Value>(
            "loose",
            Shape::new().field("id", text().computed()).field("name", text()),
        );
    }

    async fn configure((): (), _: &Context) -> Result<Self> {
        Ok(Self)
    }
}

#[derive(Model)]
#[tf(timeouts(create = "1m"))]
struct Item {
    id: Computed<String>,
    #[tf(keep)]
    note: Computed<Option<String>>,
    share: f64,
}

impl Resource<Shop> for Item {
    async fn create(self, _: &Context<Shop>) -> Result<Self> {
        Ok(Self { id: "new".to_owned().into(), note: None.into(), ..self })
    }

    async fn read(self, _: &Context<Shop>) -> Result<Option<Self>> {
        Ok(Some(Self { id: Computed::Unknown, ..self }))
    }

    async fn update(self, _: Self, _: &Context<Shop>) -> Result<Self> {
        Err(Error::new("Out of stock").with_state(self))
    }

    async fn delete(self, _: &Context<Shop>) -> Result<()> {
        Ok(())
    }
}

impl Resource<Shop> for Value {
    async fn create(self, _: &Context<Shop>) -> Result<Self> {
        Ok(Self::object([("id", "made".into())]))
    }

    async fn read(self, _: &Context<Shop>) -> Result<Option<Self>> {
        Ok(Some(self))
    }

    async fn delete(self, _: &Context<Shop>) -> Result<()> {
        Ok(())
    }
}

const STORED: &str = r#"{"id":"old","share":1}"#;

async fn value(connection: &Connection, type_name: &str, json: &str) -> Value {
    connection.configure(ConfigureRequest { config: ().to_value(), ..Default::default() }).await;
    let ty = connection.schemas().await.unwrap().resources[type_name].block.implied_type();
    Value::from_json(&json.parse().unwrap(), &ty).unwrap()
}

/// Gives the plan, and the answer to applying it.
fn change(type_name: &str, prior: &str, config: &str) -> (Value, ApplyResponse) {
    serve::<Shop, _>(async |connection| {
        let prior_state = value(connection, type_name, prior).await;
        let config = value(connection, type_name, config).await;
        let request = PlanRequest {
            type_name: type_name.into(),
            prior_state: prior_state.clone(),
            proposed_new_state: config.clone(),
            config: config.clone(),
            ..Default::default()
        };
        let planned = connection.plan(request).await.planned_state;
        let type_name = type_name.into();
        let planned_state = planned.clone();
        let request = ApplyRequest { type_name, prior_state, planned_state, config, ..Default::default() };
        (planned, connection.apply(request).await)
    })
}

pub fn what_a_handler_leaves_unknown_keeps_its_stored_value() {
    let (planned, applied) = change("shop_item", STORED, r#"{"share":2}"#);
    assert!(!planned.get("id").unwrap().is_known());
    assert_says(&applied.diagnostics.to_string(), &["Out of stock"]);
    assert_eq!(
        ["id", "share"].map(|name| applied.new_state.get(name).cloned()),
        [Some("old".into()), Some(2.into())]
    );

    let read = serve::<Shop, _>(async |connection| {
        let current_state = value(connection, "shop_item", STORED).await;
        connection
            .read(ReadRequest { type_name: "shop_item".into(), current_state, ..Default::default() })
            .await
    });
    assert_eq!(read.new_state.get("id"), Some(&"old".into()));
}

pub fn a_result_that_does_not_fit_the_schema_is_kept_as_far_as_it_does() {
    let (_, applied) = change("shop_loose", "null", r#"{"name":"a"}"#);
    assert_says(&applied.diagnostics.to_string(), &["does not fit its schema"]);
    assert_eq!(applied.new_state, Value::object([("id", "made".into()), ("name", "a".into())]));
}

pub fn a_change_of_timeouts_alone_needs_no_update() {
    let (planned, applied) = change("shop_item", STORED, r#"{"share":1,"timeouts":{"create":"1h"}}"#);
    assert!(applied.diagnostics.is_empty() && planned.is_wholly_known(), "{applied:?}");
    assert_eq!(applied.new_state, planned);
    assert_eq!(planned.get("timeouts").and_then(|block| block.get("create")), Some(&"1h".into()));
}

pub fn a_kept_null_stays_null_and_a_third_stays_a_third() {
    let (planned, _) = change("shop_item", STORED, r#"{"share":2}"#);
    assert_eq!(planned.get("note"), Some(&Value::null(Type::String)));

    let (planned, applied) = change("shop_item", "null", &format!(r#"{{"share":0.{}}}"#, "3".repeat(60)));
    assert!(applied.diagnostics.is_empty(), "{applied:?}");
    assert_eq!(applied.new_state.get("share"), planned.get("share"));
}
