//! Validators, mistakes in a schema, and plans.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use tfacc_peers::assert_says;
use tfacc_proto::host::Connection;
use tfacc_proto::message::{PlanRequest, StoredState, UpgradeRequest, ValidateResourceRequest};
use tfacc_sdk::prelude::*;
use tfacc_sdk::validate::*;
use tfacc_sdk::value::{Json, Type, Value};
use tfacc_sdk::{Field, Protocol, Shape};

thread_local! {
    static SHAPE: RefCell<Shape> = RefCell::default();
}

/// Its one resource has whichever shape the test wants.
struct Any<const OLD: bool>;

impl<const OLD: bool> Provider for Any<OLD> {
    const NAME: &str = "any";
    const PROTOCOL: Option<Protocol> = if OLD { Some(Protocol::V5) } else { None };
    type Config = ();

    fn register(registry: &mut Registry<Self>) {
        registry.resource_with::<Value>("", SHAPE.take());
    }

    async fn configure((): (), _: &Context) -> Result<Self> {
        Ok(Self)
    }
}

impl<const OLD: bool> Resource<Any<OLD>> for Value {
    async fn create(self, _: &Context<Any<OLD>>) -> Result<Self> {
        Ok(self)
    }

    async fn read(self, _: &Context<Any<OLD>>) -> Result<Option<Self>> {
        Ok(Some(self))
    }

    async fn delete(self, _: &Context<Any<OLD>>) -> Result<()> {
        Ok(())
    }
}

fn serve<T>(shape: Shape, test: impl AsyncFnOnce(&Connection) -> T) -> T {
    SHAPE.set(shape);
    crate::serve::<Any<false>, T>(test)
}

/// The resource that `json` describes. The string "?" stands for an unknown.
async fn value(connection: &Connection, json: &str) -> Value {
    fn hide(value: &Value) -> Value {
        match value.as_str() {
            Some("?") => Value::unknown(Type::String),
            _ => value.map_children(|_, child| hide(child)),
        }
    }
    let ty = connection.schemas().await.unwrap().resources["any"].block.implied_type();
    hide(&Value::from_json(&Json::from_slice(json.as_bytes()).unwrap(), &ty).unwrap())
}

#[derive(Model, PartialEq, Eq, PartialOrd, Ord)]
struct Disk {
    #[tf(forces_replacement)]
    zone: String,
    #[tf(default = 1)]
    size: u8,
    #[tf(keep)]
    id: Computed<String>,
}

fn text() -> Field {
    Field::of::<Option<String>>()
}

fn with_a(a: Field) -> Shape {
    Shape::new().field("a", a).field("b", text())
}

pub fn each_validator_refuses_and_accepts() {
    let a = |validator| with_a(text().validate(validator));
    let list = Field::of::<Vec<String>>;
    let blocks = || Field::of::<Vec<Disk>>().block();
    let no_x = with(|text: &str| if text == "x" { Err(Error::new("Not x")) } else { Ok(()) });
    let x = r#"{"a":"x"}"#;
    let y = r#"{"a":"y"}"#;
    let both = r#"{"a":"x","b":"x"}"#;
    let disk = r#"{"a":[{"zone":"z"}],"b":"x"}"#;
    let cases = [
        (
            a(length(2..)),
            r#"{"a":"é"}"#,
            "a must have a length of at least 2",
            vec![r#"{"a":"éé"}"#, r#"{"a":"?"}"#, "{}"],
        ),
        (a(one_of(["y"])), x, "a must be one of \"y\"", vec![y]),
        (a(none_of(["x"])), x, "a must be none of \"x\"", vec![y]),
        (a(matches("^y$")), x, "a must match ^y$", vec![y]),
        (a(duration()), x, "a must be a duration", vec![r#"{"a":"1m"}"#]),
        (a(no_x), x, "Not x", vec![y, r#"{"a":"?"}"#]),
        (a(conflicts_with(["b"])), both, "a cannot be set together with b", vec![x, r#"{"a":"x","b":"?"}"#]),
        (
            a(requires(["b"])),
            x,
            "a can be set only together with b",
            vec![both, r#"{"a":"x","b":"?"}"#, "{}"],
        ),
        (with_a(text()).validate(exactly_one_of(["a", "b"])), both, "Set exactly one of a, b", vec![x]),
        (
            with_a(text()).validate(at_least_one_of(["a", "b"])),
            "{}",
            "Set at least one of",
            vec![both, r#"{"b":"?"}"#],
        ),
        (
            with_a(Field::of::<f64>().validate(range(0..2))),
            r#"{"a":2}"#,
            "at least 0 and less than 2",
            vec![r#"{"a":0}"#],
        ),
        (
            with_a(list().validate(each(one_of(["y"])))),
            r#"{"a":["?","x"]}"#,
            "Each element of a",
            vec![r#"{"a":["y"]}"#],
        ),
        (with_a(list()), r#"{"a":[null]}"#, "a[0] must be a string, not null", vec![r#"{"a":[]}"#]),
        (with_a(blocks().validate(length(1..))), r#"{"a":[]}"#, "at least 1", vec![disk]),
        (
            with_a(blocks().validate(conflicts_with(["b"]))),
            disk,
            "together with b",
            vec![r#"{"a":[],"b":"x"}"#],
        ),
        (
            with_a(blocks()).validate(exactly_one_of(["a", "b"])),
            r#"{"a":[]}"#,
            "exactly one",
            vec![r#"{"a":[],"b":"x"}"#],
        ),
        (with_a(text().write_only()), x, "needs Terraform 1.11", vec!["{}"]),
    ];
    for (shape, bad, complaint, good) in cases {
        serve(shape, async |connection| {
            let validate = async |json| {
                let config = value(connection, json).await;
                let mut request =
                    ValidateResourceRequest { type_name: "any".into(), config, ..Default::default() };
                request.client_capabilities.write_only_attributes_allowed = false;
                connection.validate_resource(request).await.diagnostics.to_string()
            };
            assert_says(&validate(bad).await, &[complaint]);
            for json in good {
                assert_eq!(validate(json).await, "", "{json}");
            }
        });
    }
}

#[derive(Model)]
struct Zone(#[tf(forces_replacement)] String);

pub fn each_mistake_in_a_schema_is_named() {
    for (shape, mistake) in [
        (Shape::new().field("count", text()), "count: Terraform reserves this name"),
        (with_a(text()).field("a", text()), "a: is declared twice"),
        (with_a(text().env("A")), "only the provider block reads the environment"),
        (with_a(text()).flatten(with_a(text())), "a: is declared twice"),
        (with_a(text().block()), "only a model"),
        (with_a(text().default(true)), "its default does not fit"),
        (with_a(text().sensitive().identity()), "cannot hold a secret"),
        (with_a(text().validate(matches("("))), "is no regular expression"),
        (with_a(text().validate(requires(["c"]))), "names \"c\", which does not exist"),
        (with_a(Field::of::<BTreeSet<String>>().write_only()), "cannot be a set"),
        (with_a(Field::of::<Disk>().object()), "holds fields with options"),
        (with_a(Field::of::<Vec<Vec<Disk>>>()), "holds fields with options"),
        (with_a(Field::of::<Vec<Zone>>()), "say so of the collection"),
        (with_a(text()).timeout("create", "soon"), "must be a duration"),
    ] {
        let found = serve(shape, async |connection| connection.schemas().await.expect_err(mistake));
        assert_says(&found.to_string(), &["Invalid schema", "In any:", mistake]);
    }
}

pub fn a_negative_version_is_refused() {
    let found = serve(with_a(text()).version(-1), async |connection| connection.schemas().await.unwrap_err());
    assert_says(&found.to_string(), &["Failed to load plugin schemas", "its version, -1, is negative"]);
}

pub fn nested_changes_replace_and_keep() {
    let plan = |field: Field, prior: &str, config: &str| {
        serve(with_a(field), async |connection| {
            let [prior, config] = [prior, config].map(|a| format!(r#"{{"a":{a}}}"#));
            let prior_state = value(connection, &prior).await;
            let config = value(connection, &config).await;
            let proposed_new_state = config.clone();
            let request = PlanRequest {
                type_name: "any".into(),
                prior_state,
                config,
                proposed_new_state,
                ..Default::default()
            };
            let plan = connection.plan(request).await;
            assert!(plan.diagnostics.is_empty(), "{plan:?}");
            let ids =
                plan.planned_state.get("a").unwrap().children().map(|disk| disk.get("id").unwrap().as_str());
            let paths = plan.requires_replace.iter().map(ToString::to_string);
            (ids.map(|id| id.unwrap_or("?")).collect::<String>(), paths.collect::<Vec<_>>().join(" "))
        })
    };
    let list = Field::of::<Vec<Disk>>;
    let set = Field::of::<BTreeSet<Disk>>;
    let map = Field::of::<BTreeMap<String, Disk>>;
    let two = r#"[{"zone":"x","size":1,"id":"1"},{"zone":"y","size":1,"id":"2"}]"#;
    for (field, prior, config, ids, paths) in [
        (list(), two, r#"[{"zone":"x"},{"zone":"y","size":2}]"#, "12", ""),
        (list(), two, r#"[{"zone":"x"},{"zone":"?"},{"zone":"z"}]"#, "12?", "a[1].zone a[2].zone"),
        (set(), two, r#"[{"zone":"y"},{"zone":"x"}]"#, "12", ""),
        (set(), two, r#"[{"zone":"x"},{"zone":"y","size":2}]"#, "1?", ""),
        (set(), two, r#"[{"zone":"x"}]"#, "1", "a"),
        (map(), r#"{"k":{"zone":"x","size":1,"id":"1"}}"#, r#"{"k":{"zone":"y"}}"#, "1", "a[\"k\"].zone"),
    ] {
        assert_eq!(plan(field, prior, config), (ids.into(), paths.into()), "{config}");
    }
}

pub fn stored_state_follows_a_changed_schema() {
    let shape = with_a(text().default("new".to_owned())).field("c", Field::of::<Vec<Disk>>().block());
    serve(shape, async |connection| {
        let upgrade = async |version, json: &str| {
            connection
                .upgrade_state(UpgradeRequest {
                    type_name: "any".into(),
                    version,
                    raw_state: StoredState::json(json),
                })
                .await
        };
        let expected = value(connection, r#"{"a":"new","b":"kept","c":[]}"#).await;
        assert_eq!(upgrade(0, r#"{"b":"kept","gone":1}"#).await.upgraded_state, expected);
        assert_says(
            &upgrade(0, r#"{"b":["#).await.diagnostics.to_string(),
            &["Cannot read the stored state"],
        );
        assert_says(&upgrade(1, "{}").await.diagnostics.to_string(), &["from a newer version"]);
    });
}

pub fn a_provider_can_be_held_to_protocol_5() {
    SHAPE.set(with_a(Field::of::<Vec<Disk>>().block()));
    crate::serve::<Any<true>, _>(async |connection| {
        assert_eq!(connection.endpoint().protocol(), Protocol::V5);
        assert!(connection.schemas().await.unwrap().resources["any"].block.blocks.contains_key("a"));
    });
}
