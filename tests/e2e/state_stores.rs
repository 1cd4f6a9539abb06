//! A case whose provider keeps its state. Teardown loses nothing, whatever that store does.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::OnceLock;

use rustix::process::Signal;
use tfacc::prelude::*;
use tfacc_proto::Schemas;
use tfacc_proto::message::*;
use tfacc_proto::plugin::{Context, Provider, Server};
use tfacc_sdk::value::{Attribute, Block, Diagnostic, Schema, Type, Value};

use crate::outside::{Place, exits, start, wait_until};
use crate::support::{experimental, fails, faulty, passes, provider_binary, scratch, trials};

trials! {
    plain: a_store_keeps_the_state_of_a_case, what_a_broken_store_loses_is_still_destroyed,
        a_store_cannot_come_or_go_between_steps, cleanup_follows_a_kill_before_the_store_was_written;
    with_peers: a_cli_without_stores_fails_the_step;
}

/// Keeps one state in a file, unless its `fault` says otherwise.
#[derive(Default)]
struct Shelf(OnceLock<Value>);

impl Shelf {
    fn setting(&self, name: &str) -> &str {
        self.0.get().and_then(|config| config.get(name)?.as_str()).unwrap_or_default()
    }
}

impl Provider for Shelf {
    async fn configure_state_store(
        &self,
        request: ConfigureStoreRequest,
        _: &Context,
    ) -> ConfigureStoreResponse {
        self.0.get_or_init(|| request.config);
        ConfigureStoreResponse { capabilities: ChunkSize(100), ..Default::default() }
    }

    async fn get_states(&self, _: StatesRequest, _: &Context) -> StatesResponse {
        let exists = Path::new(self.setting("file")).exists();
        StatesResponse { state_ids: Vec::from_iter(exists.then(|| "default".into())), ..Default::default() }
    }

    async fn read_state(&self, _: StateRequest, _: &Context) -> ReadStateResponse {
        let bytes = fs::read(self.setting("file")).unwrap_or_default();
        if self.setting("fault") == "unreadable" && !bytes.is_empty() {
            let diagnostics = Diagnostic::error("The shelf is stuck", self.setting("key")).into();
            return ReadStateResponse { diagnostics, ..Default::default() };
        }
        ReadStateResponse { bytes, chunk_size: ChunkSize(100), ..Default::default() }
    }

    async fn write_state(&self, request: WriteStateRequest, _: &Context) -> Verdict {
        match self.setting("fault") {
            "full" => return Verdict { diagnostics: Diagnostic::error("The shelf is full", "").into() },
            "forgetful" => {}
            _ => fs::write(self.setting("file"), request.bytes).unwrap(),
        }
        Verdict::default()
    }
}

pub fn serve_shelf() -> ExitCode {
    let text = || Attribute::required(Type::String);
    let mut key = text();
    key.sensitive = true;
    let block = Block::new([("file", text()), ("fault", text()), ("key", key)]);
    let mut schemas = Schemas::default();
    schemas.state_stores.insert("shelf_file".into(), Schema::new(0, block));
    Server::provider(schemas, Shelf::default).run("hashicorp/shelf")
}

const KEY: &str = "brass-key-0451";

struct Room(PathBuf);

impl Room {
    fn config(&self, fault: &str, content: &str) -> String {
        let state = self.0.join(format!("state{fault}"));
        let object = self.0.join("a");
        format!(
            r#"
            terraform {{
              required_providers {{
                shelf = {{ source = "hashicorp/shelf" }}
              }}
              state_store "shelf_file" {{
                provider "shelf" {{}}
                file  = {state:?}
                fault = "{fault}"
                key   = "{KEY}"
              }}
            }}
            resource "faulty_file" "a" {{
              path    = {object:?}
              content = "{content}"
            }}"#
        )
    }
}

fn shelved(engine: &str) -> Case {
    faulty(engine).provider(binary(provider_binary("shelf")))
}

fn a_store_keeps_the_state_of_a_case() {
    let room = Room(scratch());
    let state = room.0.join("state");
    let update = apply(room.config("", "two")).plans("faulty_file.a", Update).check(move |_| {
        assert!(fs::read_to_string(&state)?.contains("two") && !fs::exists("terraform.tfstate")?);
        Ok(())
    });
    passes(shelved(&experimental()).step(apply(room.config("", "one"))).step(update));
    assert!(!room.0.join("a").exists());
    assert!(!fs::read_to_string(room.0.join("state")).unwrap().contains("faulty_file"));
}

fn what_a_broken_store_loses_is_still_destroyed() {
    let room = Room(scratch());
    let faults =
        [("full", "The shelf is full"), ("forgetful", "is not empty"), ("unreadable", "The shelf is stuck")];
    for (fault, phrase) in faults {
        let report = fails(shelved(&experimental()).step(apply(room.config(fault, "one"))), &[phrase]);
        assert!(!room.0.join("a").exists(), "{report}");
        assert!(!report.to_string().contains(KEY), "{report}");
    }
}

fn a_store_cannot_come_or_go_between_steps() {
    let stored = apply(Room(scratch()).config("", "one"));
    let phrases = ["step 2/2", "all of a case's configurations or none"];
    fails(shelved(&experimental()).step(stored.clone()).step(apply("")), &phrases);
    fails(shelved(&experimental()).step(apply("")).step(stored), &phrases);
}

fn cleanup_follows_a_kill_before_the_store_was_written() {
    let place = Place::new();
    let hanging = place.file("b", "on_create = \"hang\"; depends_on = [faulty_file.a]");
    place.write("case/main.tf", Room(place.path("")).config("", "one") + "\n" + &hanging);
    let shelf = format!("shelf={}", provider_binary("shelf").display());
    let mut started = start(&mut place.run(&experimental(), &["--provider", &shelf, "case"]));
    started.wait_for(&place.path("b.marker"));
    started.signal(Signal::KILL);
    started.finish();
    wait_until("the children to die with the harness", || place.processes().is_empty().then_some(()));
    assert!(place.path("a").exists());
    exits(1, &mut place.tfacc(&["cleanup"])).says(&["its create never returned"]);
    assert!(!place.path("a").exists());
}

fn a_cli_without_stores_fails_the_step() {
    let step = apply(Room(scratch()).config("", "one")).fails_with(matching(".+"));
    for cli in ["terraform", "tofu"] {
        fails(shelved(cli).step(step.clone()), &["this CLI has no state stores"]);
    }
}
