//! Steps that allow deferral, and what a released terraform makes of a provider that defers.

use tfacc::Deferral::*;
use tfacc::prelude::*;
use tfacc_peers::{Project, assert_says};

use crate::outside::{Place, exits};
use crate::stacks::converge;
use crate::support::{experimental, fails, passes, provider_binary, says, trials};

trials! {
    plain: what_is_deferred_is_applied_by_a_later_step, a_deferral_that_is_not_expected_fails,
        a_case_file_checks_what_is_deferred, a_check_on_deferral_needs_the_step_to_allow_it;
    with_peers: a_cli_that_cannot_defer_fails_the_step, a_stack_defers_what_a_plan_asks_it_to,
        a_stack_defers_a_read_until_its_prerequisite_exists, a_plain_apply_makes_the_change_that_would_be_deferred,
        a_read_that_would_be_deferred_fails_a_plain_plan, a_read_that_defers_during_a_plain_apply_fails_its_users;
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

/// A provider whose data source defers for as long as its file is absent.
pub mod quay {
    use tfacc_sdk::Deferred;
    use tfacc_sdk::prelude::*;

    pub struct Quay;

    impl Provider for Quay {
        const NAME: &str = "quay";
        type Config = ();

        fn register(registry: &mut Registry<Self>) {
            registry.data_source::<Cargo>("cargo");
        }

        async fn configure(_: (), _: &Context) -> Result<Self> {
            Ok(Self)
        }
    }

    #[derive(Model)]
    struct Cargo {
        path: String,
        text: Computed<String>,
    }

    impl DataSource<Quay> for Cargo {
        async fn read(self, _: &Context<Quay>) -> Result<Self> {
            match std::fs::read_to_string(&self.path).found()? {
                Some(text) => Ok(Self { text: text.into(), ..self }),
                None => Err(Error::new("The cargo has not come").defer(Deferred::AbsentPrerequisite)),
            }
        }
    }
}

fn a_stack_defers_what_a_plan_asks_it_to() {
    let place = Place::new();
    let first = ["notes_note.b: config unknown", "notes_note.c: deferred prerequisite"];
    assert_eq!(converge(&place, &["notes"], CHAIN), [&first[..], &[]]);
    assert_eq!([place.read("5.txt"), place.read("c.txt")], ["b", "b"]);
}

fn a_stack_defers_a_read_until_its_prerequisite_exists() {
    let place = Place::new();
    let module = r#"
        resource "notes_note" "shipped" {
          path = "a.txt"
          text = "tea"
        }
        data "quay_cargo" "a" { path = "a.txt" }
        resource "notes_note" "copy" {
          path = "copy.txt"
          text = data.quay_cargo.a.text
        }"#;
    let first = ["notes_note.copy: deferred prerequisite", "quay_cargo.a: absent prerequisite"];
    assert_eq!(converge(&place, &["notes", "quay"], module), [&first[..], &[]]);
    assert_eq!(place.read("copy.txt"), "tea");
}

fn a_plain_apply_makes_the_change_that_would_be_deferred() {
    for cli in ["terraform", "tofu"] {
        let project = Project::new(cli, provider_binary("notes"));
        assert_says(&project.apply(CHAIN, 0), &["3 added"]);
        assert_eq!(project.read("5.txt").unwrap(), "b");
    }
}

fn a_read_that_would_be_deferred_fails_a_plain_plan() {
    for cli in ["terraform", "tofu"] {
        let project = Project::new(cli, provider_binary("quay"));
        project.write("main.tf", r#"data "quay_cargo" "a" { path = "a.txt" }"#);
        assert_says(&project.run("plan", 1), &["Error: The cargo has not come"]);
    }
}

fn a_read_that_defers_during_a_plain_apply_fails_its_users() {
    let project = Project::new("terraform", provider_binary("quay"));
    let config = r#"
        resource "terraform_data" "first" { input = "a.txt" }
        data "quay_cargo" "a" { path = terraform_data.first.output }
        resource "terraform_data" "user" { input = data.quay_cargo.a.text }"#;
    assert_says(
        &project.apply(config, 1),
        &["Warning: The cargo has not come", "Error: Provider produced inconsistent final plan"],
    );
    assert!(project.instance("user").is_null());
}
