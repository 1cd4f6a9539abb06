//! Where the state and the modules come from: workspaces, state stores, and what `terraform get` has installed.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;
use std::sync::{Arc, Mutex};

use tfacc_engine::Options;
use tfacc_engine::internal::Inspection;
use tfacc_peers::{Trial, peer_trial, plain};
use tfacc_proto::message::*;
use tfacc_proto::plugin::{Context, Provider, Server};
use tfacc_proto::{Protocol, Schemas};
use tfacc_value::{Attribute, Block, Diagnostic, Json, Schema, Type};

use crate::project::{Project, block_on, errors};
use crate::served::serve;

pub fn trials() -> Vec<Trial> {
    let mut trials = plain![
        a_workspace_name_cannot_lead_out_of_the_directory,
        a_store_keeps_the_state_and_is_unlocked_after_each_operation,
        a_locked_store_stops_an_apply_before_any_change,
        a_state_that_the_store_refuses_stays_on_disk,
    ];
    trials.push(peer_trial("storage::terraform_finds_each_workspace", terraform_finds_each_workspace));
    trials.push(peer_trial("storage::an_installed_module_is_used_while_it_is_current", installed_module));
    trials
}

const NAMED: &str = "resource \"terraform_data\" \"a\" { input = terraform.workspace }\n";

fn terraform_finds_each_workspace() {
    block_on(async {
        let mut project = Project::new();
        project.configure(NAMED);
        for workspace in ["blue", "default"] {
            project.engine.set_workspace(workspace).unwrap();
            project.apply().await.unwrap();
        }
        for workspace in ["blue", "default"] {
            assert!(project.cli("terraform", &["workspace", "select", workspace]).await.status.success());
            let planned = project.cli("terraform", &["plan", "-detailed-exitcode"]).await;
            assert_eq!(planned.status.code(), Some(0), "{}", planned.stdout.escape_ascii());
        }
    });
}

fn a_workspace_name_cannot_lead_out_of_the_directory() {
    for name in ["", "..", "a/b", "a\\b", "a b"] {
        assert_eq!(
            errors(&Project::new().engine.set_workspace(name).unwrap_err()),
            ["Invalid workspace name"]
        );
    }
}

#[derive(Default)]
struct Shelf {
    states: BTreeMap<String, Vec<u8>>,
    is_locked: bool,
    is_full: bool,
}

#[derive(Clone, Default)]
struct Store(Arc<Mutex<Shelf>>);

impl Provider for Store {
    async fn read_state(&self, request: StateRequest, _: &Context) -> ReadStateResponse {
        let bytes = self.0.lock().unwrap().states.get(&request.state_id).cloned().unwrap_or_default();
        ReadStateResponse { bytes, chunk_size: ChunkSize(100), ..Default::default() }
    }

    async fn write_state(&self, request: WriteStateRequest, _: &Context) -> Verdict {
        let mut shelf = self.0.lock().unwrap();
        if shelf.is_full {
            return Verdict { diagnostics: Diagnostic::error("The shelf is full", "").into() };
        }
        shelf.states.insert(request.state_id, request.bytes);
        Verdict::default()
    }

    async fn lock_state(&self, _: LockRequest, _: &Context) -> LockResponse {
        if std::mem::replace(&mut self.0.lock().unwrap().is_locked, true) {
            return LockResponse {
                diagnostics: Diagnostic::error("It is locked", "").into(),
                ..Default::default()
            };
        }
        LockResponse { lock_id: "key".into(), ..Default::default() }
    }

    async fn unlock_state(&self, request: UnlockRequest, _: &Context) -> Verdict {
        self.0.lock().unwrap().is_locked = request.lock_id != "key";
        Verdict::default()
    }
}

async fn with_store() -> (Project, Arc<Mutex<Shelf>>) {
    let store = Store::default();
    let shelf = store.0.clone();
    let mut schemas = Schemas::default();
    let block = Block::new([("room", Attribute::required(Type::String))]);
    schemas.state_stores.insert("shelf_store".into(), Schema::new(0, block));
    let mut project = Project::new();
    project.attach("shelf", serve(Server::provider(schemas, move || store.clone()), Protocol::V6)).await;
    let settings = "terraform {\n required_providers {\n shelf = {}\n }\n \
                    state_store \"shelf_store\" {\n provider \"shelf\" {}\n room = \"a\"\n }\n}\n";
    project.configure(&format!("{settings}{NAMED}"));
    project.start_providers().await;
    (project, shelf)
}

fn a_store_keeps_the_state_and_is_unlocked_after_each_operation() {
    block_on(async {
        let (project, shelf) = with_store().await;
        project.engine.set_workspace("blue").unwrap();
        project.apply().await.unwrap();
        assert!(project.engine.plan(&Options::new()).await.into_result().unwrap().is_empty());
        assert_eq!(project.engine.state().await.into_result().unwrap().addresses(), ["terraform_data.a"]);
        let shelf = shelf.lock().unwrap();
        assert_eq!(Json::from_slice(&shelf.states["blue"]).unwrap()["resources"].items().len(), 1);
        assert!(!shelf.is_locked);
        assert_eq!(fs::read_dir(project.root()).unwrap().count(), 1, "only main.tf is there");
    });
}

fn a_locked_store_stops_an_apply_before_any_change() {
    block_on(async {
        let (project, shelf) = with_store().await;
        let plan = project.engine.plan(&Options::new()).await.into_result().unwrap();
        shelf.lock().unwrap().is_locked = true;
        assert_eq!(
            errors(&project.engine.apply(&plan).await.diagnostics),
            ["Error acquiring the state lock"]
        );
        let shelf = shelf.lock().unwrap();
        assert!(shelf.states.is_empty() && shelf.is_locked);
    });
}

fn a_state_that_the_store_refuses_stays_on_disk() {
    block_on(async {
        let (project, shelf) = with_store().await;
        shelf.lock().unwrap().is_full = true;
        assert_eq!(errors(&project.apply().await.unwrap_err()), ["Failed to save state"]);
        let kept = Json::from_slice(&fs::read(project.root().join("errored.tfstate")).unwrap()).unwrap();
        assert_eq!(kept["resources"].items().len(), 1);
        assert!(!shelf.lock().unwrap().is_locked);
    });
}

fn installed_module() {
    let mut origin = Project::new();
    origin.configure(
        "module \"inner\" { source = \"./inner\" }\n==> inner/main.tf\nresource \"random_pet\" \"a\" {}",
    );
    let commit = ["-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-qm", "First"];
    for arguments in [&["init", "-q"][..], &["add", "."], &commit] {
        assert!(Command::new("git").args(arguments).current_dir(origin.root()).status().unwrap().success());
    }
    let calling = |suffix: &str| {
        format!("module \"m\" {{ source = \"git::file://{}{suffix}\" }}", origin.root().display())
    };
    let refusal =
        ["The embedded engine does not support remote modules that `terraform get` has not installed"];
    block_on(async {
        let mut project = Project::new();
        project.configure(&calling(""));
        assert_eq!(errors(&project.engine.validate().await), refusal);

        assert!(project.cli("terraform", &["get"]).await.status.success());
        let inspection = Inspection::of(project.root());
        assert!(inspection.providers.contains_key("random") && !inspection.partial);
        project.start_providers().await;
        assert_eq!(project.apply().await.unwrap().addresses(), ["module.m.module.inner.random_pet.a"]);

        project.configure(&calling("?ref=other"));
        assert_eq!(errors(&project.engine.validate().await), refusal);
    });
}
