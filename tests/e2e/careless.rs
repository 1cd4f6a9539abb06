//! Answers after which Terraform forgets an object. The harness must destroy it all the same.

use std::fs;

use tfacc::Suite;
use tfacc::prelude::*;
use tfacc_sdk::prelude::{Context, Provider, Registry, Resource, Result, Stored};
use tfacc_sdk::value::{Type, Value};
use tfacc_sdk::{Field, Shape};

use crate::outside::{Place, exits};
use crate::support::trials;

trials! {
    embedded_and_a_cli: a_state_that_upgrades_to_null_is_destroyed, an_object_with_an_infinite_number_is_destroyed,
        an_object_that_is_made_again_is_destroyed_once;
}

/// A provider of files, whose second version upgrades every state to null.
struct Careless<const VERSION: i64>;

impl<const VERSION: i64> Provider for Careless<VERSION> {
    const NAME: &str = "careless";
    type Config = ();

    fn register(registry: &mut Registry<Self>) {
        let shape =
            Shape::new().field("path", Field::of::<String>()).field("size", Field::of::<f64>().computed());
        registry.resource_with::<Value>("file", shape.version(VERSION));
    }

    async fn configure((): (), _: &Context) -> Result<Self> {
        Ok(Self)
    }
}

fn path_of(file: &Value) -> &str {
    file.get("path").and_then(Value::as_str).unwrap()
}

impl<const VERSION: i64> Resource<Careless<VERSION>> for Value {
    async fn create(self, _: &Context<Careless<VERSION>>) -> Result<Self> {
        let path = path_of(&self);
        let is_new = fs::File::create_new(path).is_ok() && !fs::exists(format!("{path}.deleted"))?;
        let size = if path.contains("infinite") && is_new { f64::INFINITY } else { 0.0 };
        Ok(Self::object([("path", path.into()), ("size", tfacc_sdk::Convert::to_value(&size))]))
    }

    async fn read(self, _: &Context<Careless<VERSION>>) -> Result<Option<Self>> {
        Ok(Some(self))
    }

    async fn delete(self, _: &Context<Careless<VERSION>>) -> Result<()> {
        fs::rename(path_of(&self), format!("{}.deleted", path_of(&self)))?;
        Ok(())
    }

    fn upgrade(_: &Stored, _: &Context) -> Result<Self> {
        Ok(Self::null(Type::Dynamic))
    }
}

pub fn suite() -> Suite {
    let file = |name: &str| {
        let path = std::env::current_dir().unwrap().join(name);
        apply(format!("resource \"careless_file\" \"a\" {{ path = {path:?} }}"))
    };
    let first = || Case::local(in_process::<Careless<0>>());
    let again =
        move || first().step(file("infinite-once").fails_with("infinity")).step(file("infinite-once"));
    Suite::new()
        .case("again", again)
        .case("infinite", move || first().step(file("infinite")))
        .case("upgraded", move || {
            first().step(file("upgraded")).step(file("upgraded").provider(in_process::<Careless<1>>()))
        })
}

fn fails_and_destroys(case: &str, engine: &str, phrase: &str) {
    let place = Place::new();
    exits(101, place.suite("careless", &[case]).env("TFACC_ENGINE", engine))
        .says(&[phrase, "no resources remain\n"]);
    assert!(!place.path(case).exists() && place.path(&format!("{case}.deleted")).exists());
    place.assert_tidy();
}

fn a_state_that_upgrades_to_null_is_destroyed(engine: &str) {
    fails_and_destroys("upgraded", engine, "upgraded a stored object to null");
}

/// A CLI forgets the first object, which the second step makes anew. A second delete would fail.
fn an_object_that_is_made_again_is_destroyed_once(engine: &str) {
    let place = Place::new();
    exits(0, place.suite("careless", &["again"]).env("TFACC_ENGINE", engine));
    assert!(!place.path("infinite-once").exists());
    place.assert_tidy();
}

fn an_object_with_an_infinite_number_is_destroyed(engine: &str) {
    fails_and_destroys("infinite", engine, "infinity");
}
