//! Adopting tfacc on a code base that already leaks, and how little a run says.

use std::process::Command;

use serde_json::{Value, json};

use crate::outside::{Place, exits};
use crate::support::trials;

trials! {
    each_engine: a_baseline_lets_only_known_leaks_pass;
    plain:
        reported_leaks_fail_nothing, reporting_leaks_hides_no_other_failure,
        a_suites_allowance_holds_for_every_case_up_to_its_bound, a_cases_allowance_wins_over_the_suites,
        a_suites_allowance_is_stale_only_if_no_case_needed_it, a_baseline_is_kept_for_each_case,
        a_baseline_adds_up_the_steps_of_a_case, a_baseline_holds_from_any_directory,
        a_mended_leak_is_noticed_and_can_be_written_out, a_case_cut_short_loses_nothing_from_the_baseline,
        wrong_files_are_wrong_calls, the_rerun_command_keeps_the_verdict, a_test_binary_obeys_the_variables,
        a_passing_case_is_one_line, a_repeated_warning_is_given_once, many_warnings_take_few_lines;
}

/// `count` resources, each of which leaks once when it is created.
fn leaking(bug: &str, count: usize) -> String {
    let name = bug.replace('-', "_");
    format!("resource \"leaky_thing\" \"{name}\" {{\n  count = {count}\n  bug = {bug:?}\n}}\n")
}

fn mergers(count: usize) -> String {
    leaking("stop-merger", count)
}

const CLEAN: &str = "resource \"terraform_data\" \"a\" {}\n";

fn allowance(selector: &str, at_most: usize) -> String {
    format!("allow {{\n  {selector}\n  at_most = {at_most}\n  reason = \"on its way out\"\n}}\n")
}

/// `tfacc run` with a short grace period, since these leaks never end.
fn run_on(engine: &str, place: &Place, arguments: &str) -> Command {
    let mut command = place.run(engine, &["--grace", "300ms"]);
    command.args(arguments.split(' '));
    command
}

fn run(place: &Place, arguments: &str) -> Command {
    run_on("embedded", place, arguments)
}

/// The report of a run that must exit with `code`.
#[track_caller]
fn report(code: i32, mut command: Command) -> Value {
    exits(code, command.arg("--json")).json()
}

fn each<'a>(list: &'a Value, field: &str) -> Vec<&'a str> {
    list.as_array().unwrap().iter().map(|item| item[field].as_str().unwrap()).collect()
}

/// The verdicts on the mergers that one step of one case left.
fn verdicts(report: &Value, case: usize, step: usize) -> Vec<&str> {
    let leaks = report["cases"][case]["steps"][step]["leaks"].as_array().unwrap();
    let mergers = leaks.iter().filter(|leak| leak["kind"] == "stop-merger");
    mergers.map(|leak| leak["verdict"].as_str().unwrap()).collect()
}

fn baseline(place: &Place) -> Value {
    serde_json::from_str(&place.read("leaks.json")).unwrap()
}

fn reported_leaks_fail_nothing() {
    let place = Place::new();
    place.write("case/1/main.tf", mergers(1)).write("case/2/main.tf", mergers(2));
    let failed = report(1, run(&place, "case"));
    assert_eq!(each(&failed["cases"][0]["steps"], "status"), ["failed"]);

    let reported = report(0, run(&place, "--leaks report --strict case"));
    assert_eq!(each(&reported["cases"][0]["steps"], "status"), ["passed", "passed"]);
    assert_eq!([verdicts(&reported, 0, 0), verdicts(&reported, 0, 1)], [["warned"], ["warned"]]);

    let shown = exits(0, run(&place, "case").env("TFACC_LEAKS", "report")).stdout;
    assert_eq!(shown.matches("warning[census]").count(), 1, "{shown}");
    assert!(shown.contains("stop_merger.rs:"), "{shown}");
    exits(1, run(&place, "--leaks fail case").env("TFACC_LEAKS", "report"));
}

fn reporting_leaks_hides_no_other_failure() {
    let place = Place::new();
    place.write("panic/main.tf", leaking("detached-panic", 1));
    place.write("drift/main.tf", mergers(1) + &crate::support::file("a", "perpetual_diff = \"refresh\""));
    for options in ["--leaks report", "--baseline leaks.json --write-baseline"] {
        let report = report(1, run(&place, &format!("{options} panic drift")));
        assert_eq!(each(&report["cases"], "status"), ["failed", "failed"]);
    }
}

fn a_suites_allowance_holds_for_every_case_up_to_its_bound() {
    let place = Place::new();
    place.write("allow.hcl", allowance("kind = \"stop-merger\"", 2));
    place.write("one/main.tf", mergers(1)).write("two/main.tf", mergers(2));
    place.write("three/main.tf", mergers(3)).write("other/main.tf", leaking("rpc-client", 1));
    let report = report(1, run(&place, "--allowances allow.hcl one two three other"));
    assert_eq!(each(&report["cases"], "status"), ["passed", "passed", "failed", "failed"]);
    assert_eq!([verdicts(&report, 1, 0), verdicts(&report, 2, 0)], [["allowed"], ["failed"]]);
}

fn a_cases_allowance_wins_over_the_suites() {
    let place = Place::new();
    place.write("allow.hcl", allowance("kind = \"stop-merger\"", 2));
    place.write("wider/main.tf", mergers(3)).write("wider/tfacc.hcl", allowance("kind = \"stop-merger\"", 3));
    place.write("tighter/main.tf", mergers(2));
    place.write("tighter/tfacc.hcl", allowance("kind = \"stop-merger\"", 1));
    let report = report(1, run(&place, "--allowances allow.hcl wider tighter"));
    assert_eq!(each(&report["cases"], "status"), ["passed", "failed"]);
}

fn a_suites_allowance_is_stale_only_if_no_case_needed_it() {
    let place = Place::new();
    place.write("allow.hcl", allowance("kind = \"stop-merger\"", 2));
    place.write("clean/main.tf", CLEAN).write("leaky/main.tf", mergers(1)).write("broken/main.tf", "?");
    let needed = report(0, run(&place, "--allowances allow.hcl clean leaky"));
    assert_eq!([&needed["warnings"], &needed["cases"][0]["warnings"]], [&json!([]); 2]);
    let unknowable = report(1, run(&place, "--allowances allow.hcl clean broken"));
    assert_eq!(unknowable["warnings"], json!([]));
    for options in ["--allowances allow.hcl clean", "--verbose --allowances allow.hcl clean"] {
        exits(0, &mut run(&place, options)).says(&["no case of this run needed", "on its way out"]);
    }
}

fn a_baseline_lets_only_known_leaks_pass(engine: &str) {
    let place = Place::new();
    let checking = || run_on(engine, &place, "--baseline leaks.json case");
    place.write("case/main.tf", mergers(2));
    exits(0, checking().arg("--write-baseline"));
    let written = place.read("leaks.json");
    assert_eq!(verdicts(&report(0, checking()), 0, 0), ["allowed"]);

    place.write("case/main.tf", mergers(3));
    assert_eq!(verdicts(&report(1, checking()), 0, 0), ["failed"]);

    place.write("case/main.tf", mergers(1) + &leaking("rpc-client", 2));
    assert_eq!(verdicts(&report(1, checking()), 0, 0), ["allowed"]);
    assert_eq!(place.read("leaks.json"), written, "only --write-baseline writes");
}

fn a_baseline_is_kept_for_each_case() {
    let place = Place::new();
    for case in ["a", "b", "new"] {
        place.write(&format!("{case}/main.tf"), mergers(1));
    }
    for case in ["a", "b"] {
        exits(0, run(&place, "--baseline leaks.json --write-baseline").arg(case));
    }
    let report = report(1, run(&place, "--baseline leaks.json a b new"));
    assert_eq!(each(&report["cases"], "status"), ["passed", "passed", "failed"]);
}

fn a_baseline_adds_up_the_steps_of_a_case() {
    let place = Place::new();
    place.write("case/1/main.tf", mergers(2));
    exits(0, &mut run(&place, "--baseline leaks.json --write-baseline case"));
    place.write("case/2/main.tf", mergers(3));
    let report = report(1, run(&place, "--baseline leaks.json case"));
    assert_eq!([verdicts(&report, 0, 0), verdicts(&report, 0, 1)], [["allowed"], ["failed"]]);
}

fn a_baseline_holds_from_any_directory() {
    let place = Place::new();
    place.write("cases/a/main.tf", mergers(1));
    exits(0, &mut run(&place, "--baseline leaks.json --write-baseline ./cases/a/"));
    assert_eq!(baseline(&place)["cases"]["cases/a"][0]["count"], json!({"embedded": 1}));
    exits(0, run(&place, "--baseline ../leaks.json a").current_dir(place.path("cases")));
}

fn a_mended_leak_is_noticed_and_can_be_written_out() {
    let place = Place::new();
    place.write("case/main.tf", mergers(1));
    exits(0, &mut run(&place, "--baseline leaks.json --write-baseline case"));
    let unmended = report(0, run(&place, "--baseline leaks.json case"));
    assert_eq!(unmended["cases"][0]["warnings"], json!([]));

    place.write("case/main.tf", mergers(1).replace("count", "repaired = true\n  count"));
    exits(0, &mut run(&place, "--baseline leaks.json case")).says(&["write the baseline again"]);
    exits(0, &mut run(&place, "--baseline leaks.json --write-baseline case"));
    assert_eq!(baseline(&place)["cases"], json!({}));
}

fn a_case_cut_short_loses_nothing_from_the_baseline() {
    let place = Place::new();
    place.write("case/main.tf", mergers(1));
    exits(0, &mut run(&place, "--baseline leaks.json --write-baseline case"));
    let written = baseline(&place);
    place.write("case/main.tf", "?");
    exits(1, &mut run(&place, "--baseline leaks.json --write-baseline case"));
    assert_eq!(baseline(&place), written);
}

fn wrong_files_are_wrong_calls() {
    let place = Place::new();
    place.write("case/main.tf", CLEAN).write("rubbish", "{").write("newer.json", r#"{"format": 2}"#);
    place.write("step.hcl", "step \"a\" {}").write("unbounded.hcl", "allow {\n kind = \"task\"\n}");
    for (options, phrase) in [
        ("--leaks ignore", "neither fail nor report"),
        ("--allowances absent.hcl", "absent.hcl"),
        ("--allowances rubbish", "rubbish:1"),
        ("--allowances step.hcl", "step.hcl:1"),
        ("--allowances unbounded.hcl", "at_most"),
        ("--baseline absent.json", "write one with --write-baseline"),
        ("--baseline rubbish", "cannot read the baseline rubbish"),
        ("--baseline rubbish --write-baseline", "cannot read the baseline rubbish"),
        ("--baseline newer.json", "it has format 2"),
        ("--baseline absent/leaks.json --write-baseline", "cannot write the baseline"),
        ("--write-baseline", "name its file with --baseline"),
    ] {
        assert_eq!(exits(2, run(&place, options).arg("case")).says(&[phrase]).stdout, "");
    }
    assert_eq!(place.read("rubbish"), "{");
}

fn the_rerun_command_keeps_the_verdict() {
    let place = Place::new();
    place.write("allow.hcl", allowance("kind = \"stop-merger\"", 1));
    place.write("case/main.tf", mergers(1) + &leaking("rpc-client", 1));
    exits(0, &mut run(&place, "--allowances allow.hcl --baseline leaks.json --write-baseline case"));
    let mut command = run(&place, "--baseline leaks.json case");
    command.env("TFACC_ALLOWANCES", "allow.hcl");
    let report = report(0, command);
    let rerun = report["cases"][0]["rerun"].as_str().unwrap();
    exits(0, place.command("sh").args(["-c", &rerun.replacen("tfacc", env!("CARGO_BIN_EXE_tfacc"), 1)]));
}

fn a_test_binary_obeys_the_variables() {
    for suite in ["leaky", "plain_leaky"] {
        let place = Place::new();
        place.write("case/main.tf", mergers(1)).write("allow.hcl", allowance("kind = \"stop-merger\"", 1));
        let test = || {
            let mut command = place.suite(suite, &[]);
            command.env("TFACC_GRACE", "300ms");
            command
        };
        exits(101, &mut test());
        exits(0, test().env("TFACC_LEAKS", "report")).says(&["warning[census]"]);
        exits(0, test().env("TFACC_ALLOWANCES", "allow.hcl"));
        exits(0, test().env("TFACC_BASELINE", "leaks.json").env("TFACC_WRITE_BASELINE", "1"));
        exits(0, test().env("TFACC_BASELINE", "leaks.json"));
        place.write("case/main.tf", mergers(2));
        exits(101, test().env("TFACC_BASELINE", "leaks.json"));
    }
}

fn a_passing_case_is_one_line() {
    let place = Place::new();
    place.write("clean/main.tf", crate::support::file("a", "")).write("allowed/main.tf", mergers(1));
    place.write("allowed/tfacc.hcl", allowance("kind = \"stop-merger\"", 1));
    let shown = exits(0, &mut run(&place, "--jobs 1 clean allowed")).text();
    let [clean, allowed, totals] = shown.lines().collect::<Vec<_>>()[..] else { panic!("{shown}") };
    assert!(clean.starts_with("PASS clean on embedded") && allowed.starts_with("PASS allowed"), "{shown}");
    assert_eq!(totals, "2 passed, 0 failed, 0 skipped");
    exits(0, &mut run(&place, "--verbose allowed")).says(&["stop_merger.rs:", "on its way out"]);
}

fn a_repeated_warning_is_given_once() {
    let place = Place::new();
    for case in ["a", "b", "c"] {
        place.write(&format!("{case}/main.tf"), CLEAN);
        place.write(&format!("{case}/tfacc.hcl"), allowance("kind = \"thread\"", 1));
    }
    let warning = "an allowance was never needed";
    let brief =
        exits(0, &mut run(&place, "a b c")).says(&["case a and 2 more", "--verbose says more"]).text();
    assert_eq!(brief.matches(warning).count(), 1, "{brief}");
    let verbose = exits(0, run(&place, "a b c").env("TFACC_VERBOSE", "1")).text();
    assert_eq!(verbose.matches(warning).count(), 3, "{verbose}");
}

fn many_warnings_take_few_lines() {
    let place = Place::new();
    let stale: String = (0..20).map(|n| allowance(&format!("name = \"worker {n}\""), 1)).collect();
    place.write("case/main.tf", CLEAN).write("case/tfacc.hcl", &stale).write("allow.hcl", &stale);
    let shown = exits(0, &mut run(&place, "--allowances allow.hcl case")).says(&["18 others"]).text();
    assert_eq!(shown.lines().count(), 4, "{shown}");
}
