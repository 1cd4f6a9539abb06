//! Each workspace has a state of its own, and teardown loses none of them.

use std::fs;

use rustix::process::Signal;
use tfacc::prelude::*;

use crate::outside::{Place, exits, start, wait_until};
use crate::support::{fails, faulty, passes, says, scratch, trials};

trials! {
    each_engine: each_workspace_has_its_own_state_and_all_are_destroyed;
    embedded_and_a_cli: cleanup_reaches_every_workspace, a_failed_delete_names_its_workspace;
    plain: what_teardown_could_not_reach_is_refused;
}

const FILE: &str = r#"
    variable "folder" {}
    resource "faulty_file" "a" { path = "${var.folder}/${terraform.workspace}" }"#;

fn each_workspace_has_its_own_state_and_all_are_destroyed(engine: &str) {
    let folder = scratch();
    let seen = folder.join("seen");
    let case = faulty(engine).var("folder", &folder).workspace("blue");
    let case = case
        .step(apply(FILE).expect("faulty_file.a.path", matches("blue$")))
        .step(apply(FILE).workspace("default").plans("faulty_file.a", Create))
        .step(import("faulty_file.a").workspace("blue").expect("faulty_file.a.path", matches("blue$")))
        .step(plan_again().expect("faulty_file.a.path", unchanged()))
        .after_destroy(move |state| {
            let path = state.string("faulty_file.a.path")?;
            assert!(!fs::exists(&path)?);
            Ok(fs::write(&seen, fs::read_to_string(&seen).unwrap_or_default() + &path + "\n")?)
        });
    passes(case);
    says(&fs::read_to_string(folder.join("seen")).unwrap(), &["/blue\n", "/default\n"]);
}

/// A case that creates `a` in the workspace blue, and then `b` in green.
fn blue_then_green(of_a: &str, of_b: &str) -> Place {
    let place = Place::new();
    place.write("case/a.tf", place.file("a", of_a));
    place.write("case/b.tf", place.file("b", of_b));
    let steps = r#"
        workspace = "blue"
        step "a" { config = "a.tf" }
        step "b" {
          config    = "b.tf"
          workspace = "green"
        }"#;
    place.write("case/tfacc.hcl", steps);
    place
}

fn cleanup_reaches_every_workspace(engine: &str) {
    let place = blue_then_green("", "on_create = \"hang\"");
    let mut started = start(&mut place.run(engine, &["case"]));
    started.wait_for(&place.path("b.marker"));
    started.signal(Signal::KILL);
    started.finish();
    assert!(place.path("a").exists());
    wait_until("the children to die with the harness", || place.processes().is_empty().then_some(()));
    exits(1, &mut place.tfacc(&["cleanup"])).says(&["its create never returned"]);
    assert!(!place.path("a").exists());
    place.assert_tidy();
}

fn a_failed_delete_names_its_workspace(engine: &str) {
    let lock = scratch().join("lock");
    fs::write(&lock, "").unwrap();
    let place = blue_then_green(&format!("locked_by = {lock:?}"), "");
    exits(1, &mut place.run(engine, &["case"])).says(&["faulty_file.a (in the workspace blue)"]);
    assert!(place.path("a").exists() && !place.path("b").exists());
}

fn what_teardown_could_not_reach_is_refused() {
    let backend = "terraform {\n  backend \"local\" {}\n}";
    fails(faulty("embedded").workspace("blue").step(apply(backend)), &["it can have no backend"]);
    let outside = faulty("embedded").step(apply("").workspace("../up"));
    says(&outside.run().to_string(), &["\"../up\" is not a workspace's name"]);
}
