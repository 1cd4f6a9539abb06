//! Fields that are flattened, skipped, durations or read from the environment, and errors of other libraries.

use std::error::Error as StdError;
use std::process::{Command, ExitCode};
use std::time::Duration;

use tfacc_peers::assert_says;
use tfacc_proto::message::{ConfigureRequest, PlanRequest, ValidateProviderRequest};
use tfacc_sdk::Convert;
use tfacc_sdk::prelude::*;
use tfacc_sdk::value::{Path, Type, Value};

use crate::serve;

#[derive(Model, Debug)]
struct Kitchen {
    #[tf(env = "KITCHEN_KEY", validate = length(3..))]
    key: String,
    #[tf(env = "KITCHEN_OVENS", default = 1)]
    ovens: u8,
    #[tf(env = "KITCHEN_GAS")]
    gas: Option<bool>,
}

impl Provider for Kitchen {
    const NAME: &str = "kitchen";
    type Config = Self;

    fn register(registry: &mut Registry<Self>) {
        registry.resource::<Cake>("cake");
    }

    async fn configure(config: Self, cx: &Context) -> Result<Self> {
        cx.warn(format!("{config:?}"), "");
        Ok(config)
    }
}

#[derive(Model, Debug, PartialEq)]
struct Baking {
    #[tf(default = "1h", forces_replacement)]
    time: Duration,
    #[tf(forces_replacement_if = |old: &Tin, new| old.size != new.size && new.size.known().is_some())]
    tin: Option<Tin>,
}

#[derive(Model, Clone, Debug, PartialEq)]
struct Tin {
    #[tf(optional)]
    size: Computed<u8>,
}

#[derive(Model, Debug, PartialEq)]
struct Cake {
    name: String,
    #[tf(flatten)]
    baking: Baking,
    #[tf(skip)]
    crumbs: Vec<std::time::Instant>,
}

impl Resource<Kitchen> for Cake {
    async fn create(self, _: &Context<Kitchen>) -> Result<Self> {
        Ok(self)
    }

    async fn read(self, _: &Context<Kitchen>) -> Result<Option<Self>> {
        Ok(Some(self))
    }

    async fn delete(self, _: &Context<Kitchen>) -> Result<()> {
        Ok(())
    }
}

fn cake(time: &str, size: Value) -> Value {
    Value::object([("name", "a".into()), ("time", time.into()), ("tin", Value::object([("size", size)]))])
}

fn replaced(prior_state: Value, config: Value) -> Vec<Path> {
    let proposed_new_state = config.clone();
    let type_name = "kitchen_cake".into();
    let request = PlanRequest { type_name, prior_state, proposed_new_state, config, ..Default::default() };
    let plan = serve::<Kitchen, _>(async |connection| connection.plan(request).await);
    assert!(plan.diagnostics.is_empty(), "{}", plan.diagnostics);
    plan.requires_replace
}

pub fn flattened_fields_are_the_models_own_and_skipped_ones_are_not() {
    let baking = Baking { time: Duration::from_millis(5_401_500), tin: Some(Tin { size: 8.into() }) };
    let model = Cake { name: "a".into(), baking, crumbs: Vec::new() };
    let value = cake("1h30m1.5s", 8.into());
    assert_eq!(model.to_value(), value);
    assert_eq!(Cake::from_value(&value).unwrap(), model);
    let schemas = serve::<Kitchen, _>(async |connection| connection.schemas().await.unwrap());
    assert_eq!(schemas.resources["kitchen_cake"].block.implied_type(), value.ty());
    assert_eq!(Cake::ty(), value.ty());
}

pub fn a_duration_changes_only_when_its_length_does() {
    assert_eq!(replaced(cake("1h", 8.into()), cake("60m", 8.into())), []);
    assert_eq!(replaced(cake("1h", 8.into()), cake("61m", 8.into())), [Path::attribute("time")]);
    assert_says(&Cake::from_value(&cake("soon", 8.into())).unwrap_err().to_string(), &["must be a duration"]);
}

pub fn an_unknown_within_a_value_forces_the_replacement_that_it_may_turn_out_to_need() {
    let unknown = Value::unknown(Type::Number);
    assert_eq!(replaced(cake("1h", 8.into()), cake("1h", unknown)), [Path::attribute("tin")]);
    assert_eq!(replaced(cake("1h", 8.into()), cake("1h", Value::null(Type::Number))), []);
}

/// Runs in a process of its own, which has the environment under test.
pub fn configure_kitchen(key: Option<String>) -> ExitCode {
    let config = Value::object([
        ("key", key.to_value()),
        ("ovens", Value::null(Type::Number)),
        ("gas", Value::null(Type::Bool)),
    ]);
    serve::<Kitchen, _>(async |connection| {
        assert!(connection.schemas().await.unwrap().provider.block.attributes["key"].optional);
        let validated =
            connection.validate_provider(ValidateProviderRequest { config: config.clone() }).await;
        assert!(validated.diagnostics.is_empty());
        print!(
            "{}",
            connection.configure(ConfigureRequest { config, ..Default::default() }).await.diagnostics
        );
    });
    ExitCode::SUCCESS
}

pub fn the_environment_fills_in_what_the_provider_block_leaves_out() {
    let configured = |key: Option<&str>, variables: &[(&str, &str)]| {
        let mut command = Command::new(std::env::current_exe().unwrap());
        let output = command.arg("--kitchen").args(key).envs(variables.iter().copied()).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    let all = [("KITCHEN_KEY", "brass"), ("KITCHEN_OVENS", "2"), ("KITCHEN_GAS", "1")];
    assert_says(&configured(None, &all), &[r#"key: "brass", ovens: 2, gas: Some(true)"#]);
    assert_says(&configured(Some("iron"), &all[..1]), &[r#"key: "iron", ovens: 1, gas: None"#]);
    assert_says(
        &configured(None, &[("KITCHEN_KEY", ""), ("KITCHEN_OVENS", "many")]),
        &[
            "Set key in the provider block, or KITCHEN_KEY in the environment",
            "KITCHEN_OVENS must be a number",
        ],
    );
    assert_says(&configured(None, &[("KITCHEN_KEY", "a")]), &["key must have a length of at least 3"]);
}

pub fn a_question_mark_takes_errors_of_any_kind_with_their_causes() {
    fn passed_on<E>(error: E) -> String
    where
        Error: From<E>,
    {
        let handler = || -> Result<()> { Err(error)? };
        handler().unwrap_err().to_string()
    }
    let chain = || anyhow::anyhow!("no flour").context("cannot bake");
    assert_says(&passed_on(chain()), &["cannot bake", "no flour"]);
    assert_says(&passed_on(Box::<dyn StdError>::from(chain())), &["cannot bake", "no flour"]);
    assert_says(&passed_on(Error::boxed(chain().into())), &["cannot bake", "no flour"]);
    // It borrows, and is not `Send`.
    let lock = std::sync::Mutex::new(());
    assert_says(&passed_on(std::sync::PoisonError::new(lock.lock().unwrap())), &["poisoned"]);
}
