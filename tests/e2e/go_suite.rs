//! `tfacc go test` runs an unchanged Go suite, and charges each leak to its test and its line.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::process::Signal;
use serde_json::Value;
use tfacc_peers::{go, plugin_dir, program, workspace};

use crate::load::is_long;
use crate::outside::{Place, exits, start};
use crate::support::trials;

trials! {
    each_engine_with_peers: a_healthy_suite_passes_and_is_checked, each_leak_is_charged_to_its_own_parallel_test;
    with_peers:
        the_sockets_of_a_tests_own_proxy_are_not_the_providers, what_a_test_prints_or_logs_changes_no_verdict,
        a_leak_on_a_path_that_one_test_takes_is_not_hidden_by_the_others,
        a_file_is_charged_to_its_writer_or_the_writer_is_not_checked,
        many_packages_run_with_gos_flags_and_none_from_its_cache, a_failed_test_prints_what_go_prints,
        a_baseline_or_an_allowance_lets_a_known_leak_pass, what_a_panic_leaves_is_named_and_cleaned_up,
        what_an_interrupt_leaves_is_named, an_external_provider_is_taken_at_a_version_that_fits,
        only_a_refused_test_goes_to_a_real_cli, a_binary_without_memory_or_dumps_is_not_checked,
        an_old_go_plugin_leaks_broker_receivers, a_wrong_call_is_refused, the_host_forgets_each_test_that_has_ended;
}

pub fn module() -> PathBuf {
    workspace().join("fixtures/go/suite")
}

/// Builds the tests of a package of the fixture, under a name of the caller's choice.
pub fn test_binary(name: &str, arguments: &[&str]) -> PathBuf {
    let folder = workspace().join("target/go/suite-tests");
    fs::create_dir_all(&folder).unwrap();
    let binary = folder.join(name);
    // Tests run side by side, and one must not run a binary that another is still writing.
    let lock = File::create(binary.with_extension("lock")).unwrap();
    lock.lock().unwrap();
    let mut build = go();
    build.args(["test", "-c", "-vet=off", "-trimpath", "-ldflags=-s -w", "-o"]).arg(&binary).args(arguments);
    exits(0, build.current_dir(module()));
    binary
}

/// `tfacc go` in the fixture, with no CLI on the PATH. It writes `report.json`.
pub fn tfacc_go(place: &Place, options: &[&str]) -> Command {
    let root = exits(0, go().args(["env", "GOROOT"])).stdout;
    let mut command = place.tfacc(&["go", "--grace", "500ms", "--json-file"]);
    command.arg(place.path("report.json")).args(options).current_dir(module());
    command.env("PATH", Path::new(root.trim()).join("bin")).env("GOFLAGS", "-trimpath -buildvcs=false");
    command.env("TF_CLI_CONFIG_FILE", workspace().join("tests/peers/offline.tfrc"));
    command.envs([("TF_ACC", "1"), ("CHECKPOINT_DISABLE", "1"), ("CGO_ENABLED", "0")]);
    command
}

/// Runs the tests of the package `trouble` that `pattern` matches.
pub fn trouble(place: &Place, options: &[&str], pattern: &str) -> Command {
    let mut command = tfacc_go(place, options);
    command.arg("exec").arg(test_binary("trouble", &["./trouble"]));
    command.args(["-test.run", pattern, "-test.parallel=4"]).env("SHOP_FOLDER", place.path(""));
    command
}

pub fn cases(place: &Place) -> Vec<Value> {
    let report: Value = serde_json::from_str(&place.read("report.json")).unwrap();
    report["cases"].as_array().unwrap().clone()
}

#[track_caller]
pub fn case(place: &Place, name: &str) -> Value {
    cases(place).into_iter().find(|case| case["name"] == name).unwrap_or_else(|| panic!("no case {name}"))
}

pub fn failed_leaks(case: &Value) -> Vec<&Value> {
    let leaks = case["steps"].as_array().unwrap().iter().flat_map(|step| step["leaks"].as_array().unwrap());
    leaks.filter(|leak| leak["verdict"] == "failed").collect()
}

fn a_healthy_suite_passes_and_is_checked(engine: &str) {
    let place = Place::new();
    let mut command = tfacc_go(&place, &["--engine", engine, "--strict", "exec"]);
    command.arg(test_binary("shop", &["./shop"]));
    let ran = exits(0, &mut command)
        .says(&["9 passed, 0 failed, 0 skipped; 8 checked for leaks, 0 leaked", "slowest: "]);
    assert_eq!(ran.stdout, "PASS\n");
    assert!(!ran.stderr.contains("warning"), "{}", ran.stderr);
    place.assert_tidy();
}

fn each_leak_is_charged_to_its_own_parallel_test(engine: &str) {
    let place = Place::new();
    exits(1, &mut trouble(&place, &["--engine", engine], "TestHabits/(goroutine|pool|transport)"));
    let source = fs::read_to_string(module().join("shop/habits.go")).unwrap();
    for (habit, kind) in [("goroutine", "goroutine"), ("transport", "socket")] {
        let leak = leak_of(&place, habit, kind, "ReadResource");
        let line = leak["site"].as_str().unwrap().strip_prefix("shop/habits.go:").unwrap();
        assert!(source.lines().nth(line.parse::<usize>().unwrap() - 1).unwrap().ends_with("// site"));
    }
    assert_eq!(case(&place, "TestHabits/pool")["status"], "passed");
    place.assert_tidy();
}

#[track_caller]
pub fn leak_of(place: &Place, habit: &str, kind: &str, rpc: &str) -> Value {
    let case = case(place, &format!("TestHabits/{habit}"));
    let leaks = failed_leaks(&case);
    assert!(!leaks.is_empty() && case["go"]["status"] == "passed", "{case}");
    for leak in &leaks {
        assert_eq!(leak["kind"], kind, "{case}");
        assert!(leak["during"].as_object().unwrap().keys().all(|call| call.starts_with(rpc)), "{leak}");
    }
    leaks[0].clone()
}

fn a_file_is_charged_to_its_writer_or_the_writer_is_not_checked() {
    let place = Place::new();
    let leaking = [("file", "file"), ("receipt", "temp-file")];
    let tests = "TestHabits/(none|pool|file|receipt)";
    exits(1, trouble(&place, &[], tests).arg("-test.parallel=1"));
    for (habit, kind) in leaking {
        leak_of(&place, habit, kind, "ApplyResourceChange");
    }

    // Which writes get a turn depends on the order in which the tests come.
    start(&mut trouble(&place, &[], tests)).finish();
    for (habit, kind) in leaking {
        if case(&place, &format!("TestHabits/{habit}"))["teardown"]["not_checked"][0].is_null() {
            leak_of(&place, habit, kind, "ApplyResourceChange");
        }
    }
    for habit in ["none", "pool"] {
        assert_eq!(case(&place, &format!("TestHabits/{habit}"))["status"], "passed");
    }
}

fn the_sockets_of_a_tests_own_proxy_are_not_the_providers() {
    let place = Place::new();
    exits(1, &mut trouble(&place, &[], "TestBehindAProxy"));
    let case = case(&place, "TestBehindAProxy");
    assert!(matches!(failed_leaks(&case)[..], [leak] if leak["name"] == "idle HTTP connection"), "{case}");
}

fn a_leak_on_a_path_that_one_test_takes_is_not_hidden_by_the_others() {
    let place = Place::new();
    let verdict_of =
        |habit: &str| case(&place, &format!("TestPaths/{habit}"))["steps"][0]["leaks"][0]["verdict"].clone();
    exits(1, &mut trouble(&place, &[], "TestPaths")).says(&["a path that only this test takes"]);
    assert_eq!(["greeter", "porter", "accident"].map(verdict_of), ["bounded", "warned", "failed"]);
    exits(1, &mut trouble(&place, &["--strict"], "TestPaths"));
    assert_eq!(["greeter", "porter", "accident"].map(verdict_of), ["bounded", "failed", "failed"]);
}

fn what_a_test_prints_or_logs_changes_no_verdict() {
    let place = Place::new();
    let clean = ["1 passed, 0 failed, 0 skipped; 1 checked for leaks, 0 leaked"];
    for flag in ["-test.v=false", "-test.v", "-test.v=test2json", "-test.bench=."] {
        exits(0, trouble(&place, &[], "TestPrints").arg(flag)).says(&clean);
    }
    for (variable, file) in
        [("TF_ACC_LOG_PATH", "log"), ("TF_LOG_PATH", "log"), ("TF_LOG_PATH_MASK", "%s.log")]
    {
        let mut command = trouble(&place, &[], "TestPrints");
        exits(0, command.env("TF_LOG", "debug").env(variable, place.path(file))).says(&clean);
    }
}

fn many_packages_run_with_gos_flags_and_none_from_its_cache() {
    let place = Place::new();
    for _ in 0..2 {
        let ran = exits(0, &mut tfacc_go(&place, &["test", "./prices"]));
        assert!(ran.stdout.starts_with("ok") && !ran.stdout.contains("cached"), "{}", ran.stdout);
        assert_eq!(case(&place, "TestANegativePriceIsRefused")["status"], "passed");
    }
    let flags = ["-json", "-cover", "-count=2", "-vet=off", "-ldflags=-s -w", "./prices", "./older"];
    let ran =
        exits(0, tfacc_go(&place, &["test"]).args(flags)).says(&["4 passed", "2 checked", "coverage: "]);
    let events = ran.stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    assert_eq!(events.filter(|event| event["Action"] == "pass" && event["Test"].is_string()).count(), 4);
    place.assert_tidy();
}

fn a_failed_test_prints_what_go_prints() {
    let place = Place::new();
    let junit = place.path("junit.xml");
    let ours = exits(1, &mut trouble(&place, &["--junit", junit.to_str().unwrap()], "TestFails"));
    let mut plain = place.command(test_binary("trouble", &["./trouble"]));
    plain
        .args(["-test.run", "TestFails"])
        .env("TF_ACC", "1")
        .env("TF_ACC_TERRAFORM_PATH", program("terraform"));
    plain
        .env("TF_CLI_CONFIG_FILE", workspace().join("tests/peers/offline.tfrc"))
        .env("CHECKPOINT_DISABLE", "1");
    let theirs = exits(1, &mut plain);
    let without_digits = |text: &str| text.replace(|c: char| c.is_ascii_digit(), "");
    assert_eq!(without_digits(&ours.stdout), without_digits(&theirs.stdout));
    crate::support::says(&place.read("junit.xml"), &["TestFails/check", "<failure"]);
}

fn a_baseline_or_an_allowance_lets_a_known_leak_pass() {
    let place = Place::new();
    let leaking = "TestHabits/goroutine";
    let [baseline, allowances] =
        ["leaks.json", "allow.hcl"].map(|name| place.path(name).display().to_string());
    exits(0, &mut trouble(&place, &["--leaks", "report"], leaking)).says(&["warning[census]", "habits.go:"]);
    exits(0, &mut trouble(&place, &["--baseline", &baseline, "--write-baseline"], leaking));
    exits(0, &mut trouble(&place, &["--baseline", &baseline], leaking));
    let mut another = trouble(&place, &["--baseline", &baseline], "TestHabits/transport");
    exits(1, another.env("GITHUB_ACTIONS", "true")).says(&["::error file=shop/habits.go,line="]);
    place.write("allow.hcl", "allow {\n site = \"habits.go\"\n at_most = 100\n reason = \"known\"\n}\n");
    exits(0, &mut trouble(&place, &["--allowances", &allowances], leaking));
}

fn clean_up(place: &Place) -> Command {
    let provider = format!("shop={}", tfacc_peers::go_fixture("suite").display());
    place.tfacc(&["cleanup", "--provider", &provider])
}

fn what_a_panic_leaves_is_named_and_cleaned_up() {
    let place = Place::new();
    exits(2, &mut trouble(&place, &[], "TestPanics")).says(&[
        "shop_item",
        "tfacc cleanup",
        "--provider shop=PATH",
    ]);
    let report = exits(1, &mut place.tfacc(&["cleanup", "--json"])).json();
    let retry = report["cases"][0]["teardown"]["retry"].as_str().unwrap();
    assert!(retry.ends_with(" --provider shop=PATH"), "{retry}");
    // A variable that a step of the test has set gives the file this name.
    assert!(place.path("a.upstairs").exists());
    exits(0, &mut clean_up(&place));
    assert!(!place.path("a.upstairs").exists());
    place.assert_tidy();
}

fn what_an_interrupt_leaves_is_named() {
    let place = Place::new();
    let mut started = start(&mut trouble(&place, &[], "TestHangs"));
    started.wait_for(&place.path("b"));
    started.signal(Signal::INT);
    started.exits(130).says(&["1 resource could not be destroyed", "may exist", "tfacc cleanup"]);
    exits(1, &mut clean_up(&place)).says(&["never returned"]);
    assert!(!place.path("a").exists());
    place.assert_tidy();
}

fn an_external_provider_is_taken_at_a_version_that_fits() {
    let place = Place::new();
    let mirror = plugin_dir().display().to_string();
    let with_constraint = |constraint: &str| {
        let mut command = trouble(&place, &["--plugin-dir", &mirror], "TestExternalProvider");
        command.env("SHOP_RANDOM", constraint);
        command
    };
    exits(0, &mut with_constraint("~> 3.5"));
    exits(1, &mut with_constraint("< 3.0")).says(&["needs a real CLI", "hashicorp/random < 3.0"]);

    place.write(
        "cli.tfrc",
        format!("provider_installation {{\n filesystem_mirror {{\n path = {mirror:?}\n }}\n}}\n"),
    );
    exits(0, trouble(&place, &[], "TestExternalProvider").env("TF_CLI_CONFIG_FILE", place.path("cli.tfrc")));
    place.assert_tidy();
}

fn only_a_refused_test_goes_to_a_real_cli() {
    let place = Place::new();
    let both = "TestNeedsARealCLI|TestMany";
    exits(1, &mut trouble(&place, &[], both)).says(&["needs a real CLI", "TF_CLI_ARGS_plan"]);
    let mut command = trouble(&place, &[], both);
    command.env("SHOP_TESTS", "1").env("TF_ACC_TERRAFORM_PATH", program("terraform"));
    exits(0, &mut command).says(&["1 test needed a real CLI: TestNeedsARealCLI", "2 checked for leaks"]);
    assert_eq!(case(&place, "TestMany/0")["go"]["refused"], Value::Null);
}

fn a_binary_without_memory_or_dumps_is_not_checked() {
    let place = Place::new();
    let mut command = trouble(&place, &[], "TestHabits/goroutine");
    exits(0, command.env("LEAKCHECK_GO_MEMORY", "off")).says(&[
        "not checked",
        "reading memory",
        " 0 checked for leaks",
    ]);
}

/// The same tests pass under `--strict` on the fixture's own go-plugin, in `a_healthy_suite_passes_and_is_checked`.
fn an_old_go_plugin_leaks_broker_receivers() {
    let place = Place::new();
    let read = |file: &str| fs::read_to_string(module().join(file)).unwrap();
    let plugin = "github.com/hashicorp/go-plugin";
    place.write("old.mod", read("go.mod") + &format!("\nreplace {plugin} => {plugin} v1.4.5\n"));
    place.write("old.sum", read("go.sum") + &read("../leaky/go.sum"));
    let modfile = format!("-modfile={}", place.path("old.mod").display());
    let binary = test_binary("old", &[&modfile, "-mod=mod", "./shop"]);
    let test = "TestAccAnItemThatDisappearsIsPlannedAgain";
    let run = |options: &[&str]| {
        let mut command = tfacc_go(&place, options);
        command.arg("exec").arg(&binary).args(["-test.run", test]);
        command
    };
    exits(0, &mut run(&[])).says(&["warning[census]", "broker receivers"]);
    exits(1, &mut run(&["--strict"]));
    let case = case(&place, test);
    assert!(matches!(failed_leaks(&case)[..], [leak] if leak["kind"] == "broker-receiver"), "{case}");
}

fn a_wrong_call_is_refused() {
    let place = Place::new();
    exits(2, &mut tfacc_go(&place, &["test", "-exec", "env", "./prices"])).says(&["-exec", "tfacc go exec"]);
    exits(2, &mut tfacc_go(&place, &["--engine", "embedded,tofu", "test"])).says(&["one engine"]);
    exits(2, &mut tfacc_go(&place, &["exec", "missing.test"])).says(&["missing.test"]);
    exits(1, &mut tfacc_go(&place, &["test", "./missing"])).says(&["missing", "1 failed"]);
}

fn the_host_forgets_each_test_that_has_ended() {
    let peak_after = |tests: usize| {
        let place = Place::new();
        let mut command = trouble(&place, &[], "TestMany");
        command.env("SHOP_TESTS", tests.to_string());
        let ran = exits(0, &mut command).says(&[&format!("{tests} checked for leaks")]);
        let peak = ran.stdout.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        peak.trim_end_matches("kB").trim().parse::<usize>().unwrap()
    };
    let (few, many) = if is_long() { (100, 1000) } else { (5, 25) };
    let (before, after) = (peak_after(few), peak_after(many));
    println!("the host's peak: {before} kB after {few} tests, and {after} kB after {many}");
    // A test's line in the report stays. The allocator's arenas account for the constant.
    assert!(after < before + 4 * (many - few) + 4096);
}
