//! HashiCorp's own providers, unmodified.

use serde_json::json;
use tfacc::prelude::*;
use tfacc::report::{Ends, Verdict};
use tfacc_peers::{old_random, plugin_dir, program, provider};

use crate::outside::{Place, exits};
use crate::support::{fails, passes, says, trials};

trials! {
    each_engine_with_peers:
        the_command_replaces_a_random_string, old_random_leaks_a_merger_per_configure, old_random_fails_when_strict,
        current_providers_are_clean, an_upgrade_keeps_the_result, legacy_plan_faults_are_only_notes, a_go_leak_fails,
        the_suite_passes;
    with_peers:
        randoms_memory_grows, unreadable_memory_falls_back_to_a_dump, a_mirror_obeys_version_constraints,
        engines_that_agree_pass, engines_that_disagree_fail;
}

const PET: &str = "resource \"random_pet\" \"a\" {}";

fn the_command_replaces_a_random_string(engine: &str) {
    let place = Place::new();
    for (step, length) in [(1, 8), (2, 9)] {
        place.write(
            &format!("case/{step}/main.tf"),
            format!("resource \"random_string\" \"a\" {{ length = {length} }}"),
        );
    }
    let report = exits(
        0,
        place.tfacc(&["run", "--json", "--engine", engine, "case", "--plugin-dir"]).arg(plugin_dir()),
    )
    .json();
    let step = &report["cases"][0]["steps"][1];
    assert_eq!(step["plan"]["resource_changes"][0]["change"]["actions"], json!(["delete", "create"]));
    assert_eq!(
        step["state"]["values"]["root_module"]["resources"][0]["values"]["result"].as_str().unwrap().len(),
        9
    );
    assert_eq!((&step["leaks"], &step["not_checked"]), (&json!([]), &json!([])));
    place.assert_tidy();
}

fn old_random_leaks_a_merger_per_configure(engine: &str) {
    // A plan, an apply and two more plans each configure the provider once; a plan step does so once.
    let report = passes(Case::local(binary(old_random())).engine(engine).step(apply(PET)).step(plan(PET)));
    for (step, configures) in report.steps.iter().zip([4, 1]) {
        let [leak] = &step.leaks[..] else { panic!("{report}") };
        assert_eq!(
            (leak.survivor.kind, leak.survivor.count, leak.ends, leak.verdict),
            (Kind::StopMerger, configures, Ends::OnStop, Verdict::Warned)
        );
        assert!(leak.survivor.site.as_ref().unwrap().contains("helper/schema/grpc_provider.go:"), "{report}");
    }
    says(&report.to_string(), &["warning[census]: 4 stop mergers outlived the step"]);
}

fn old_random_fails_when_strict(engine: &str) {
    let place = Place::new();
    place.write("case/main.tf", PET);
    let provider = format!("random={}", old_random().display());
    let mut strict = place.tfacc(&[
        "run",
        "--strict",
        "--grace",
        "500ms",
        "--engine",
        engine,
        "--provider",
        &provider,
        "case",
    ]);
    exits(1, &mut strict).says(&["error[census]: 4 stop mergers outlived the step", "grpc_provider.go:"]);
}

fn current_providers_are_clean(engine: &str) {
    let config = r#"
        resource "random_pet" "a" {}
        resource "null_resource" "a" {}
        resource "time_static" "a" {}
        resource "tls_private_key" "a" { algorithm = "ED25519" }
        resource "local_file" "a" {
          filename = "a.txt"
          content  = random_pet.a.id
        }"#;
    assert_eq!(
        passes(Case::local(mirror(plugin_dir())).engine(engine).strict().step(apply(config))).to_string(),
        ""
    );
}

fn an_upgrade_keeps_the_result(engine: &str) {
    let config = "resource \"random_string\" \"a\" { length = 12 }";
    let report = passes(
        Case::local(binary(provider("random")))
            .engine(engine)
            .step(apply(config).provider(binary(old_random())).expect_that("!can(random_string.a.numeric)"))
            .step(
                apply(config)
                    .plans("random_string.a", NoOp)
                    .expect_planned("random_string.a.result", unchanged())
                    .expect("random_string.a.numeric", true),
            ),
    );
    assert_eq!((report.steps[0].leaks.len(), report.steps[1].leaks.len()), (1, 0));
}

fn legacy_plan_faults_are_only_notes(engine: &str) {
    let old = passes(Case::local(binary(old_random())).engine(engine).step(apply(PET)));
    says(
        &old.steps[0].notes.concat(),
        &["random_pet gave an invalid plan, which Terraform forgives only the legacy SDK", "separator"],
    );
    assert!(!old.to_string().contains("invalid plan"), "Terraform only logs it: {old}");
    let current = passes(Case::local(binary(provider("random"))).engine(engine).step(apply(PET)));
    assert!(current.steps[0].notes.is_empty());
}

fn a_go_leak_fails(engine: &str) {
    let leaky = tfacc::once(|| tfacc_peers::go_fixture("leaky"));
    let ticker = |repaired| {
        apply(format!("resource \"leaky_thing\" \"a\" {{\n  leak = \"ticker\"\n  repaired = {repaired}\n}}"))
    };
    fails(
        Case::local(binary(leaky)).engine(engine).step(ticker(true)).step(ticker(false)),
        &["step 2/2", "1 goroutine outlived the step", "leaks.go:"],
    );
}

fn the_suite_passes(engine: &str) {
    let place = Place::new();
    let entries = std::fs::read_dir(tfacc_peers::workspace().join("fixtures/suite")).unwrap();
    let cases: Vec<_> = entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()).collect();
    assert!(cases.len() >= 40);
    let mut run = place.tfacc(&["run", "--strict", "--engine", engine, "--plugin-dir"]);
    exits(0, run.arg(plugin_dir()).args(&cases)).says(&[&format!("\n{} passed", cases.len())]);
}

fn randoms_memory_grows() {
    // Each in a new process: later on, one tooth of the collector's saw is as long as the whole step.
    let case = || {
        Case::local(binary(provider("random")))
            .engine("embedded")
            .step(apply("resource \"random_pet\" \"a\" { count = 50 }"))
    };
    fails(
        case().step(growth(15).max_bytes_per_round(64 << 10)),
        &["step 2/2", "which is over 65536 bytes", "note[growth]"],
    );
    let report = crate::support::passes(case().step(growth(15)));
    assert!(report.steps[1].growth[0].grows, "{report}");
    says(&report.steps[1].warnings.concat(), &["the memory of random grows by"]);
}

fn unreadable_memory_falls_back_to_a_dump() {
    let place = Place::new();
    let provider = format!("leaky={}", tfacc_peers::go_fixture("leaky").display());
    for (repaired, code, phrase) in [(false, 1, "1 goroutine outlived"), (true, 0, "not checked")] {
        place.write(
            "case/main.tf",
            format!("resource \"leaky_thing\" \"a\" {{\n  leak = \"ticker\"\n  repaired = {repaired}\n}}"),
        );
        exits(code, place.tfacc(&["run", "--provider", &provider, "case"]).env("LEAKCHECK_GO_MEMORY", "off"))
            .says(&[phrase, "SIGQUIT"]);
    }
}

fn a_mirror_obeys_version_constraints() {
    let place = Place::new();
    for (version, binary) in [("3.1.0", old_random()), ("3.9.0", provider("random"))] {
        let platform = binary.parent().unwrap().file_name().unwrap();
        let folder =
            place.path(&format!("mirror/registry.opentofu.org/hashicorp/random/{version}")).join(platform);
        std::fs::create_dir_all(&folder).unwrap();
        std::os::unix::fs::symlink(&binary, folder.join("terraform-provider-random")).unwrap();
    }
    let run = |constraint: &str, code| {
        place.write("case/main.tf", format!("terraform {{\n required_providers {{\n random = {{ version = {constraint:?} }}\n }}\n}}\n{PET}"));
        exits(code, &mut place.tfacc(&["run", "--plugin-dir", "mirror", "case"]))
    };
    run("< 3.2", 0).says(&["stop mergers"]);
    assert!(!run(">= 3", 0).text().contains("stop mergers"));
    run(">= 4", 1).says(&["has no random that meets \">= 4\"; there is 3.1.0, 3.9.0"]);
}

fn on_all_engines(case: Case) -> Case {
    ["terraform", "tofu"]
        .into_iter()
        .fold(case.engine("embedded"), |case, cli| case.engine(program(cli).to_string_lossy()))
}

fn engines_that_agree_pass() {
    let config = format!(
        "{PET}\nresource \"terraform_data\" \"a\" {{ input = [random_pet.a.id, 2] }}\noutput \"o\" {{ value = path.cwd }}"
    );
    passes(on_all_engines(Case::local(mirror(plugin_dir()))).step(apply(config)));
}

fn engines_that_disagree_fail() {
    // Only OpenTofu has this function.
    let giving = |value: &str| {
        on_all_engines(Case::local(mirror(plugin_dir())))
            .step(apply(format!("output \"o\" {{ value = {value} }}")))
    };
    fails(
        giving("urldecode(\"a%20b\")"),
        &["error[compare]: embedded and ", "tofu disagree", "step 1, status", "Call to unknown function"],
    );
    fails(
        giving("try(urldecode(\"a%20b\"), \"none\")"),
        &["value of output.o", "embedded: \"none\"", "tofu: \"a b\""],
    );
}
