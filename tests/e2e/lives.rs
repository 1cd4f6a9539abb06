//! A Go provider must not be able to tell tfacc from Terraform. Each test reads the provider's own journal.

use std::collections::BTreeSet;

use crate::outside::{Place, Ran, exits};
use crate::support::trials;

trials! {
    each_engine_with_peers:
        two_configurations_never_share_a_process, each_plan_and_apply_configures_anew_and_none_sends_stop,
        a_process_gets_no_call_after_stop, what_each_configure_leaves_is_no_leak,
        a_provider_need_not_bear_a_second_configure, a_provider_behind_a_script_is_under_census,
        a_cache_of_the_whole_process_fails_no_step, an_instance_has_ended_before_the_next_is_configured,
        a_slow_validation_is_asked_for_once_in_each_step, a_provider_need_not_bear_a_withheld_validation;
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

    assert_eq!(journal(&place).iter().filter(|entry| entry.call == "validate").count(), 2);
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
