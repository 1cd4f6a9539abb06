//! Steps that allow deferral. No released CLI can, so on those they must fail.

use tfacc::Deferral::*;
use tfacc::prelude::*;

use crate::outside::{Place, exits};
use crate::support::{experimental, fails, passes, says, trials};

trials! {
    plain: what_is_deferred_is_applied_by_a_later_step, a_deferral_that_is_not_expected_fails,
        a_case_file_checks_what_is_deferred, a_check_on_deferral_needs_the_step_to_allow_it;
    with_peers: a_cli_that_cannot_defer_fails_the_step;
}

const CHAIN: &str = r#"
    resource "notes_note" "a" {
      path = "a.txt"
      text = "hello"
    }
    resource "notes_note" "b" {
      path = "${notes_note.a.bytes}.txt"
      text = "b"
    }
    resource "notes_note" "c" {
      path = "c.txt"
      text = notes_note.b.text
    }"#;

fn notes(engine: &str) -> Case {
    Case::local(in_process::<notes::Notes>()).engine(engine)
}

fn what_is_deferred_is_applied_by_a_later_step() {
    let first = apply(CHAIN)
        .allow_deferral()
        .defers("notes_note.b", ResourceConfigUnknown)
        .defers("notes_note.c", DeferredPrerequisite)
        .replans("notes_note.b", Create)
        .expect_that("keys(notes_note) == [\"a\"]");
    let second = apply(CHAIN).allow_deferral().defers_nothing().expect("notes_note.b.path", "5.txt");
    passes(notes(&experimental()).step(first).step(second));
}

fn a_deferral_that_is_not_expected_fails() {
    let wrong = plan(CHAIN).allow_deferral().defers("notes_note.b", AbsentPrerequisite).defers_nothing();
    let phrases =
        ["does not defer notes_note.b for absent_prereq", "defers a change", "b for resource_config_unknown"];
    fails(notes(&experimental()).step(wrong), &phrases);

    let never = r#"
        provider "notes" { root = timestamp() }
        resource "notes_note" "a" {
          path = "a.txt"
          text = ""
        }"#;
    let phrases = ["after apply is not empty", "notes_note.a: deferred for provider_config_unknown"];
    fails(notes(&experimental()).step(apply(never).allow_deferral()), &phrases);
}

fn a_case_file_checks_what_is_deferred() {
    let place = Place::new();
    place.write("case/main.tf", CHAIN);
    let case = r#"
        step "look" {
          config         = "."
          plan_only      = true
          allow_deferral = true
          defers         = { "notes_note.b" = "resource_config_unknown" }
        }"#;
    place.write("case/tfacc.hcl", case);
    exits(0, &mut place.run(&experimental(), &["case"]));
    place.write("case/tfacc.hcl", case.replace("resource_config", "provider_config"));
    exits(1, &mut place.run(&experimental(), &["case"])).says(&["does not defer notes_note.b"]);
}

fn a_check_on_deferral_needs_the_step_to_allow_it() {
    let report = notes(&experimental()).step(plan(CHAIN).defers_nothing()).run();
    says(&report.to_string(), &["needs `allow_deferral`"]);
}

fn a_cli_that_cannot_defer_fails_the_step() {
    for cli in ["terraform", "tofu"] {
        let step = apply(CHAIN).allow_deferral().fails_with(matching(".+"));
        fails(notes(cli).step(step), &["this CLI cannot defer"]);
    }
}
