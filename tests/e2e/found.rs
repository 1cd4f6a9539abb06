//! Imports that generate their configuration, and imports that find several objects.

use std::process::ExitCode;

use tfacc::prelude::*;
use tfacc_proto::Schemas;
use tfacc_proto::message::{ImportRequest, ImportResponse, Imported, ReadRequest, ReadResponse};
use tfacc_proto::plugin::{Context, Provider, Server};
use tfacc_sdk::value::{Attribute, Block, Diagnostic, Schema, Type, Value};

use crate::support::{fails, faulty, file, passes, provider_binary, says, trials};

trials! {
    each_engine: a_generated_configuration_plans_no_change, a_generated_configuration_that_is_wrong_fails,
        an_import_of_several_objects_is_compared_and_keeps_its_secrets;
    plain: a_generated_configuration_cannot_persist;
}

fn a_generated_configuration_plans_no_change(engine: &str) {
    let note = r#"
        provider "notes" { root = "nowhere" }
        provider "notes" { alias = "here" }
        resource "notes_note" "a" {
          provider = notes.here
          count    = 1
          path     = "a.txt"
          text     = "two\nlines with $${braces}"
        }"#;
    let generated = || import("notes_note.a[0]").generate_config();
    let same = generated().id_from("path").plans("notes_note.a[0]", NoOp);
    // Checks see what was imported, and not what the state has at that address.
    let other = generated()
        .before(|_| Ok(std::fs::write("b.txt", "other")?))
        .id("b.txt")
        .unverified()
        .expect("notes_note.a[0].text", "other");
    let case = Case::local(in_process::<notes::Notes>()).engine(engine).deny_warnings();
    passes(case.step(apply(note)).step(same).step(other).step(plan_again()));
}

fn a_generated_configuration_that_is_wrong_fails(engine: &str) {
    let generated = || import("faulty_file.a").generate_config();
    // A sensitive value is generated as null.
    let secret = apply(file("a", "secret = \"not-for-files\""));
    fails(faulty(engine).step(secret).step(generated()), &["changes it, besides importing it", "secret"]);
    let wrong = apply(file("a", "content = \"right\"; on_import = \"wrong_content\""));
    fails(faulty(engine).step(wrong).step(generated()), &["differs from the state", "imported: \"wrong\""]);
}

fn a_generated_configuration_cannot_persist() {
    let step = import("faulty_file.a").config("").generate_config().persist();
    says(&faulty("embedded").step(step).run().to_string(), &["its import cannot persist"]);
}

/// To import a `pair_lock` gives its `pair_key` too, as providers on the legacy SDK may.
struct Pair;

const CUT: &str = "teeth-4-1-7-7";

impl Provider for Pair {
    async fn import(&self, request: ImportRequest, _: &Context) -> ImportResponse {
        let imported =
            |type_name: &str, state| Imported { type_name: type_name.into(), state, ..Default::default() };
        let id = Value::string(&request.id);
        let imported_resources = vec![
            imported("pair_lock", Value::object([("id", id.clone()), ("cut", Value::null(Type::String))])),
            imported("pair_key", Value::object([("id", id), ("cut", CUT.into())])),
        ];
        ImportResponse { imported_resources, ..Default::default() }
    }

    async fn read(&self, request: ReadRequest, _: &Context) -> ReadResponse {
        let mut response = ReadResponse { new_state: request.current_state, ..Default::default() };
        if request.type_name == "pair_lock" && response.new_state.get("id") == Some(&"jammed".into()) {
            response.diagnostics.push(Diagnostic::error("The key does not turn", CUT));
        }
        response
    }
}

/// The two have the same attributes, since both CLIs decode all that an import finds as the type that was asked for.
pub fn serve_pair() -> ExitCode {
    let id = ("id", Attribute::required(Type::String));
    let mut cut = Attribute::optional(Type::String);
    cut.sensitive = true;
    let mut schemas = Schemas::default();
    schemas.resources.insert(
        "pair_lock".into(),
        Schema::new(0, Block::new([id.clone(), ("cut", Attribute::optional(Type::String))])),
    );
    schemas.resources.insert("pair_key".into(), Schema::new(0, Block::new([id, ("cut", cut)])));
    Server::provider(schemas, || Pair).run("hashicorp/pair")
}

fn an_import_of_several_objects_is_compared_and_keeps_its_secrets(engine: &str) {
    let case = Case::local(binary(provider_binary("pair"))).engine(engine);
    let case = case.step(apply("resource \"pair_lock\" \"a\" { id = \"door\" }"));
    let both = import("pair_lock.a").expect("pair_key.a.id", "door").expect("pair_key.a.cut", sensitive());
    passes(case.clone().step(both).step(plan_again()));
    let report = fails(case.step(import("pair_lock.a").id("jammed")), &["The key does not turn"]);
    assert!(!serde_json::to_string(&report).unwrap().contains(CUT), "{report}");
}
