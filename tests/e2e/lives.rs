//! A Go provider must not be able to tell tfacc from Terraform. Each test reads the provider's own journal.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use crate::outside::{Place, Ran, exits};
use crate::support::trials;

trials! {
    each_engine_with_peers:
        two_configurations_never_share_a_process, each_plan_and_apply_configures_anew_and_none_sends_stop,
        a_process_gets_no_call_after_stop, what_each_configure_leaves_is_no_leak,
        a_provider_need_not_bear_a_second_configure, a_provider_behind_a_script_is_under_census,
        a_cache_of_the_whole_process_fails_no_step, an_instance_has_ended_before_the_next_is_configured,
        a_slow_validation_is_asked_for_once_in_each_step, a_provider_need_not_bear_a_withheld_validation,
        only_cases_that_are_alike_share_a_slow_validation, a_case_that_leaks_shares_no_answer,
        slow_schemas_are_shared_only_if_the_provider_allows,
        a_large_providers_next_processes_start_ahead, no_process_from_before_a_change_serves_after_it;
}

/// One line of the journal.
#[derive(Debug)]
struct Entry {
    process: String,
    region: String,
    call: String,
    leak: String,
}

fn journal(place: &Place) -> Vec<Entry> {
    let mut entries = Vec::new();
    for line in place.read("journal").lines() {
        let mut words = line.split(' ').map(str::to_owned);
        let mut word = || words.next().unwrap();
        entries.push(Entry { process: word(), region: word(), call: word(), leak: word() });
    }
    entries
}

fn provider(place: &Place, region: &str, more: &str) -> String {
    let journal = place.path("journal");
    format!("provider \"leaky\" {{\n  region = {region:?}\n  journal = {journal:?}\n  {more}\n}}\n")
}

fn thing(leak: &str, more: &str) -> String {
    format!("resource \"leaky_thing\" {leak:?} {{\n  leak = {leak:?}\n  {more}\n}}\n")
}

#[track_caller]
fn run(place: &Place, engine: &str, code: i32) -> Ran {
    let provider = format!("leaky={}", tfacc_peers::go_fixture("leaky").display());
    exits(code, &mut place.tfacc(&["run", "--json", "--engine", engine, "--provider", &provider, "case"]))
}

fn two_configurations_never_share_a_process(engine: &str) {
    let place = Place::new();
    let config = [
        provider(&place, "east", ""),
        provider(&place, "west", "alias = \"west\""),
        thing("ticker", "repaired = true"),
        thing("sleeper", "repaired = true\n  provider = leaky.west"),
    ];
    place.write("case/main.tf", config.concat());
    run(&place, engine, 0);

    let journal = journal(&place);
    let calls = journal.iter().filter(|entry| entry.call != "configure");
    let served: BTreeSet<_> = calls.map(|entry| (&*entry.leak, &*entry.region)).collect();
    assert_eq!(served, [("sleeper", "west"), ("ticker", "east")].into());
    let processes: BTreeSet<_> = journal.iter().map(|entry| &entry.process).collect();
    let pairs: BTreeSet<_> = journal.iter().map(|entry| (&entry.process, &entry.region)).collect();
    assert_eq!(processes.len(), pairs.len(), "{journal:#?}");
    place.assert_tidy();
}

fn each_plan_and_apply_configures_anew_and_none_sends_stop(engine: &str) {
    let place = Place::new();
    place.write("case/main.tf", provider(&place, "east", "") + &thing("ticker", "repaired = true"));
    run(&place, engine, 0);

    let calls: Vec<_> = journal(&place).into_iter().map(|entry| entry.call).collect();
    // The plan, the apply, the plan without refresh, and the plan with it.
    assert_eq!(calls[..6], ["configure", "configure", "create", "configure", "configure", "read"]);
    assert!(!calls.contains(&"stop".into()), "{calls:?}");
}

fn a_process_gets_no_call_after_stop(engine: &str) {
    let place = Place::new();
    place.write("case/main.tf", provider(&place, "east", "") + &thing("ticker", "count = 3"));
    run(&place, engine, 1);

    let journal = journal(&place);
    let stop = journal.iter().position(|entry| entry.call == "stop").expect("a leak is tried with Stop");
    let later = &journal[stop + 1..];
    assert!(!later.is_empty(), "teardown has configured a provider");
    assert!(later.iter().all(|entry| entry.process != journal[stop].process), "{journal:#?}");
}

fn what_each_configure_leaves_is_no_leak(engine: &str) {
    let place = Place::new();
    let config = provider(&place, "east", "leak = \"database\"") + &thing("ticker", "repaired = true");
    place.write("case/1/main.tf", &config).write("case/2/main.tf", &config);
    let report = run(&place, engine, 0).json();
    for step in report["cases"][0]["steps"].as_array().unwrap() {
        let leak = &step["leaks"][0];
        assert_eq!(leak["per"], "instance", "{leak}");
        assert_eq!(leak["verdict"], "bounded", "{leak}");
        assert_eq!(leak["count"], 1, "{leak}");
    }
}

fn a_provider_need_not_bear_a_second_configure(engine: &str) {
    let place = Place::new();
    let config = provider(&place, "east", "single_use = true") + &thing("ticker", "repaired = true");
    place.write("case/main.tf", config);
    run(&place, engine, 0);
    place.assert_tidy();
}

fn a_provider_behind_a_script_is_under_census(engine: &str) {
    let place = Place::new();
    let script = place.path("wrapper");
    let binary = tfacc_peers::go_fixture("leaky");
    // With a command after it, the shell cannot hand its own process over to the provider.
    tfacc_peers::write_script(&script, &format!("{} \"$@\"\nexit $?", binary.display()));
    let provider = format!("leaky={}", script.display());
    let mut command = place.tfacc(&["run", "--engine", engine, "--provider", &provider, "case"]);

    place.write("case/main.tf", thing("ticker", "count = 2"));
    exits(1, &mut command).says(&["2 goroutines outlived the step", "leaks.go:"]);
    place.write("case/main.tf", thing("ticker", "count = 2\n  repaired = true"));
    exits(0, &mut command);
    place.assert_tidy();
}

fn a_cache_of_the_whole_process_fails_no_step(engine: &str) {
    let place = Place::new();
    let config = provider(&place, "east", "caches = true") + &thing("ticker", "repaired = true");
    place.write("case/1/main.tf", &config).write("case/2/main.tf", &config);
    run(&place, engine, 0);
    assert_eq!(journal(&place).iter().filter(|entry| entry.call == "create").count(), 1);
}

fn an_instance_has_ended_before_the_next_is_configured(engine: &str) {
    let place = Place::new();
    let locking = provider(&place, "east", "leak = \"lock\"") + &thing("ticker", "repaired = true");
    let alias = provider(&place, "west", "alias = \"west\"")
        + &thing("sleeper", "repaired = true\n  provider = leaky.west");
    for config in [locking.clone(), locking + &alias] {
        place.write("case/main.tf", config);
        run(&place, engine, 0);
    }
}

fn a_slow_validation_is_asked_for_once_in_each_step(engine: &str) {
    let place = Place::new();
    let config = provider(&place, "east", "validation = \"slow\"") + &thing("ticker", "repaired = true");
    place.write("case/1/main.tf", &config).write("case/2/main.tf", &config);
    let report = run(&place, engine, 0).json();

    assert_eq!(count(&place, "validate"), 2);
    // Teardown got only the repeated answer.
    let teardown = &report["cases"][0]["teardown"];
    assert_eq!(teardown["diagnostics"][0]["summary"], "the region is old", "{teardown}");
}

fn a_provider_need_not_bear_a_withheld_validation(engine: &str) {
    let place = Place::new();
    // What Configure leaves makes each operation take a new process.
    let settings = "validation = \"needed\"\n  leak = \"database\"";
    let config = provider(&place, "east", settings) + &thing("ticker", "repaired = true");
    place.write("case/main.tf", config);
    run(&place, engine, 0);
    place.assert_tidy();
}

fn count(place: &Place, call: &str) -> usize {
    journal(place).iter().filter(|entry| entry.call == call).count()
}

fn in_turn(place: &Place, engine: &str, name: &str, binary: &Path, cases: &[&str]) -> Command {
    let provider = format!("{name}={}", binary.display());
    let mut command =
        place.tfacc(&["run", "--json", "--jobs=1", "--engine", engine, "--provider", &provider]);
    command.args(cases);
    command
}

fn only_cases_that_are_alike_share_a_slow_validation(engine: &str) {
    let place = Place::new();
    let config =
        |region| provider(&place, region, "validation = \"slow\"") + &thing("ticker", "repaired = true");
    for case in ["first", "alike", "with-a-file", "with-a-hook"] {
        place.write(&format!("{case}/main.tf"), config("east"));
    }
    place.write("elsewhere/main.tf", config("west")).write("with-a-file/credentials", "");
    place.write("with-a-hook/tfacc.hcl", "step \"s\" {\nconfig = \".\"\nbefore { shell = \"true\" }\n}");
    let cases = ["first", "alike", "with-a-file", "with-a-hook", "elsewhere"];
    let report =
        exits(0, &mut in_turn(&place, engine, "leaky", &tfacc_peers::go_fixture("leaky"), &cases)).json();

    assert_eq!(count(&place, "validate"), 4);
    let step = &report["cases"][1]["steps"][0];
    assert_eq!(step["diagnostics"][0]["summary"], "the region is old", "{step}");
}

fn a_case_that_leaks_shares_no_answer(engine: &str) {
    let place = Place::new();
    let config = provider(&place, "east", "validation = \"slow\"") + &thing("ticker", "count = 3");
    place.write("first/main.tf", &config).write("second/main.tf", &config);
    let mut command =
        in_turn(&place, engine, "leaky", &tfacc_peers::go_fixture("leaky"), &["first", "second"]);
    exits(0, command.args(["--leaks=report", "--grace=100ms"]));

    assert_eq!(count(&place, "validate"), 2);
}

fn slow_schemas_are_shared_only_if_the_provider_allows(engine: &str) {
    let processes_asked = |schemas: &str| {
        let place = Place::new();
        let config = "provider \"nested\" {}";
        place.write("first/main.tf", config).write("second/main.tf", config);
        let binary = tfacc_peers::go_fixture("nested");
        let mut command = in_turn(&place, engine, "nested", &binary, &["first", "second"]);
        exits(0, command.env("NESTED_JOURNAL", place.path("journal")).env("NESTED_SCHEMAS", schemas));
        journal(&place).into_iter().map(|entry| entry.process).collect::<BTreeSet<_>>().len()
    };
    assert_eq!(processes_asked("optional"), 1);
    assert_eq!(processes_asked("required"), 2);
}

/// A case on a binary of 100 MiB, whose Configure leaves something, so that each operation takes a new process.
fn on_a_large_provider(place: &Place, engine: &str) -> Command {
    let binary = place.path("terraform-provider-leaky");
    fs::copy(tfacc_peers::go_fixture("leaky"), &binary).unwrap();
    fs::File::options().write(true).open(&binary).unwrap().set_len(100 << 20).unwrap();
    let settings = "validation = \"overlapped\"\n  leak = \"database\"";
    place.write("case/main.tf", provider(place, "east", settings) + &thing("ticker", "repaired = true"));
    let mut command = in_turn(place, engine, "leaky", &binary, &["case"]);
    command.env("LEAKY_JOURNAL", place.path("journal"));
    command
}

fn a_large_providers_next_processes_start_ahead(engine: &str) {
    let place = Place::new();
    exits(0, &mut on_a_large_provider(&place, engine));

    let configured = journal(&place).into_iter().filter(|entry| entry.call == "configure");
    let processes: BTreeSet<_> = configured.map(|entry| entry.process).collect();
    assert_eq!(processes.len(), count(&place, "configure"));
    assert_eq!(processes.len(), count(&place, "start"), "none is started in vain");
    place.assert_tidy();
}

fn no_process_from_before_a_change_serves_after_it(engine: &str) {
    let place = Place::new();
    let hook = format!("after {{ shell = \"echo 0 - hook - >>{}\" }}", place.path("journal").display());
    let steps = format!("step \"a\" {{\nconfig = \".\"\n{hook}\n}}\nstep \"b\" {{ config = \".\" }}");
    place.write("case/tfacc.hcl", steps);
    exits(0, &mut on_a_large_provider(&place, engine));

    for change in ["create", "hook"] {
        let later: Vec<_> = journal(&place).into_iter().skip_while(|entry| entry.call != change).collect();
        let processes_with = |call: &str| -> BTreeSet<_> {
            later.iter().filter(|entry| entry.call == call).map(|entry| &entry.process).collect()
        };
        assert!(!processes_with("configure").is_empty(), "{later:#?}");
        assert!(processes_with("configure").is_subset(&processes_with("start")), "{later:#?}");
    }
    place.assert_tidy();
}
