//! Whatever happens, everything is destroyed, or the run says what remains. Each test looks at the real files.

use std::fs;
use std::path::Path;
use std::process::Command;

use rustix::process::Signal;

use crate::outside::{Place, Started, exits, start, wait_until};
use crate::support::{provider_binary, trials, write};

trials! {
    embedded_and_a_cli:
        a_panic_or_abort_in_a_create, a_hang_meets_its_deadline, a_case_has_a_deadline_too, a_signal_tears_down,
        a_second_signal_keeps_the_state, cleanup_follows_sigkill, a_failed_destroy_says_how_to_retry,
        an_interrupt_step_fails_on_a_call_that_ignores_stop, a_child_is_killed_at_each_call, a_test_is_killed_at_each_call;
    plain: a_value_nested_to_the_limit_is_destroyed, a_run_stored_in_format_1_is_cleaned_up,
        a_run_that_release_fc1d6e7_left_is_cleaned_up;
}

/// The ways in: the command with a child, and a suite or a plain test with the provider in-process.
#[derive(Clone, Copy, PartialEq)]
enum Way {
    Command,
    Test,
    Plain,
}

const WAYS: [Way; 2] = [Way::Command, Way::Test];

impl Way {
    fn run(self, place: &Place, engine: &str) -> Command {
        let mut command = match self {
            Self::Command => place.run(engine, &["case"]),
            Self::Test => place.suite("in_process", &[]),
            Self::Plain => place.suite("plain", &[]),
        };
        command.env("TFACC_ENGINE", engine).env("TFACC_STOP_WAIT", "2s");
        command
    }

    fn failure(self) -> i32 {
        if self == Self::Command { 1 } else { 101 }
    }
}

/// A case that creates `a`, and then `b` with this fault.
fn a_then_b(fault: &str) -> Place {
    let place = Place::new();
    place.write(
        "case/main.tf",
        place.file("a", "")
            + &place.file("b", &format!("on_create = {fault:?}; depends_on = [faulty_file.a]")),
    );
    place
}

#[track_caller]
fn assert_all_gone(place: &Place) {
    assert!(!place.path("a").exists() && !place.path("b").exists());
    place.assert_tidy();
}

fn start_hanging(place: &Place, command: &mut Command) -> Started {
    let mut started = start(command);
    started.wait_for(&place.path("b.marker"));
    assert!(place.path("a").exists());
    started
}

/// Only a create that heeds Stop ever returns.
fn ending_after(fault: &str) -> &str {
    if fault == "wait" {
        "no resources remain"
    } else {
        "may exist, since its create never returned: faulty_file"
    }
}

fn a_panic_or_abort_in_a_create(engine: &str) {
    for way in WAYS {
        for (fault, phrases) in [
            ("panic", ["the create was told to panic", "file.rs:", "no resources remain\n"]),
            (
                "abort",
                ["the create was told to abort", "SIGABRT", "may exist, since its create never returned"],
            ),
        ] {
            let place = a_then_b(fault);
            exits(way.failure(), &mut way.run(&place, engine)).says(&phrases).says(&["step 1/1"]);
            assert_all_gone(&place);
        }
    }
}

fn a_hang_meets_its_deadline(engine: &str) {
    for (way, fault) in [(Way::Command, "hang"), (Way::Test, "block"), (Way::Test, "wait")] {
        let place = a_then_b(fault);
        // The first step leaves the second little to do before it hangs, however slow the machine.
        fs::rename(place.path("case/main.tf"), place.path("case/both.tf")).unwrap();
        place.write("case/a.tf", place.file("a", ""));
        place.write(
            "case/tfacc.hcl",
            "step \"a\" { config = \"a.tf\" }\nstep \"b\" {\nconfig = \"both.tf\"\ntimeout = \"8s\"\n}",
        );
        let phrases = [
            "the step's time of 8s ran out",
            "still running: ApplyResourceChange (create) on faulty_file.b",
            "during      ApplyResourceChange faulty_file",
        ];
        exits(way.failure(), &mut way.run(&place, engine)).says(&phrases).says(&[ending_after(fault)]);
        assert_all_gone(&place);
    }
}

fn a_case_has_a_deadline_too(engine: &str) {
    let place = a_then_b("wait");
    exits(1, Way::Command.run(&place, engine).args(["--case-timeout", "2s"]))
        .says(&["the case's time of 2s ran out"]);
    assert_all_gone(&place);
}

fn a_signal_tears_down(engine: &str) {
    for (way, fault, signal) in [
        (Way::Command, "hang", Signal::INT),
        (Way::Command, "wait", Signal::TERM),
        (Way::Test, "hang", Signal::TERM),
        (Way::Test, "wait", Signal::INT),
        (Way::Plain, "wait", Signal::INT),
    ] {
        let place = a_then_b(fault);
        let started = start_hanging(&place, &mut way.run(&place, engine));
        started.signal(signal);
        started.exits(130).says(&["interrupted", "on faulty_file.b", ending_after(fault)]);
        assert_all_gone(&place);
    }
}

fn a_second_signal_keeps_the_state(engine: &str) {
    let place = a_then_b("hang");
    let started = start_hanging(&place, Way::Command.run(&place, engine).env("TFACC_STOP_WAIT", "1h"));
    started.signal(Signal::INT);
    // One that comes at once is taken for an echo of the first.
    wait_until("a second signal to end the run", || {
        started.signal(Signal::INT);
        started.printed("stderr").contains("tfacc cleanup").then_some(())
    });
    started.exits(130);
    assert!(place.path("a").exists());
    exits(1, &mut place.tfacc(&["cleanup"])).says(&[ending_after("hang")]);
    assert_all_gone(&place);
}

fn cleanup_follows_sigkill(engine: &str) {
    for (way, by_test) in [(Way::Command, false), (Way::Test, false), (Way::Test, true)] {
        let place = a_then_b("hang");
        let started = start_hanging(&place, &mut way.run(&place, engine));
        exits(0, &mut place.tfacc(&["cleanup"])).says(&["is still in use", "nothing to clean up"]);
        assert!(place.processes().len() >= 2);
        started.signal(Signal::KILL);
        started.finish();
        wait_until("the children to die with the harness", || place.processes().is_empty().then_some(()));
        assert_eq!(place.temporaries().len(), 1, "the sockets are gone, and the state is kept");

        exits(0, &mut place.tfacc(&["cleanup", "--dry-run"])).says(&["faulty_file"]);
        assert!(place.path("a").exists());
        // `tfacc cleanup` starts the test binary as it was started, but in its own environment.
        let mut cleanup = if by_test { way.run(&place, engine) } else { place.tfacc(&["cleanup"]) };
        cleanup.env("TFACC_CLEANUP", "1").env(crate::suite::VARIABLE, "in_process");
        exits(if by_test { 101 } else { 1 }, &mut cleanup).says(&[ending_after("hang")]);
        assert_all_gone(&place);
    }
}

fn a_failed_destroy_says_how_to_retry(engine: &str) {
    let place = Place::new();
    let locked = format!("locked_by = {:?}; depends_on = [faulty_file.a]", place.path("lock"));
    place
        .write("lock", "")
        .write("case/main.tf", place.file("a", "") + &place.file("b", &locked) + &place.file("c", ""));
    let ran = exits(1, Way::Command.run(&place, engine).arg("--json"))
        .says(&["2 resources could not be destroyed", "The file is locked"]);
    let teardown = &ran.json()["cases"][0]["teardown"];
    assert_eq!(teardown["remaining"], serde_json::json!(["faulty_file.a", "faulty_file.b"]));
    assert_eq!(["a", "b", "c"].map(|name| place.path(name).exists()), [true, true, false]);

    let retry = teardown["retry"].as_str().unwrap();
    ran.says(&[&format!("to destroy what remains: {retry}")]);
    let retry = retry.replacen("tfacc", env!("CARGO_BIN_EXE_tfacc"), 1);
    exits(1, place.command("sh").args(["-c", &retry])).says(&["The file is locked"]);
    fs::remove_file(place.path("lock")).unwrap();
    exits(0, place.command("sh").args(["-c", &retry]));
    assert_all_gone(&place);
}

fn an_interrupt_step_fails_on_a_call_that_ignores_stop(engine: &str) {
    let place = a_then_b("hang");
    let marker = place.path("b.marker");
    place.write("case/tfacc.hcl", format!("step \"s\" {{\nconfig = \".\"\ninterrupt = \"faulty_file.b\"\ninterrupt_within = \"300ms\"\ninterrupt_when_exists = {marker:?}\n}}"));
    exits(1, &mut Way::Command.run(&place, engine))
        .says(&["the create call for faulty_file.b did not return within 300ms of Stop"]);
    assert_all_gone(&place);
}

fn a_child_is_killed_at_each_call(engine: &str) {
    kill_at_each_call("child", engine);
}

fn a_test_is_killed_at_each_call(engine: &str) {
    kill_at_each_call("in_process", engine);
}

/// A CLI makes over a hundred calls here, at seconds for each run, so it gets a sample unless `E2E_LONG` is set.
fn kill_at_each_call(suite: &str, engine: &str) {
    let stride = if engine == "embedded" || crate::load::is_long() { 1 } else { 29 };
    for call in (0_usize..).step_by(stride) {
        let place = Place::new();
        place
            .write("case/1/main.tf", place.file("a", ""))
            .write("case/2/main.tf", place.file("a", "content = \"new\""))
            .write("case/3/main.tf", place.file("b", ""));
        let ran =
            start(place.suite(suite, &[]).env("TFACC_ENGINE", engine).env("E2E_KILL_AT", call.to_string()))
                .finish();
        // The third step deletes `a` while it creates `b`, so a kill can come before that create is answered.
        let is_reported = ran.text().contains("may exist, since its create never returned: faulty_file");
        assert!(
            !place.path("a").exists() && (is_reported || !place.path("b").exists()),
            "killed at call {call}:\n{}",
            ran.text()
        );
        place.assert_tidy();
        if ran.code == Some(0) {
            assert!(call > 40, "the kill at call {call} went unnoticed");
            return println!("{suite} on {engine}: killed at {} of {call} calls", call.div_ceil(stride));
        }
        assert_eq!(ran.code, Some(101), "{}", ran.text());
        ran.says(&["SIGKILL"]);
    }
}

fn a_value_nested_to_the_limit_is_destroyed() {
    let place = Place::new();
    let deep = format!(
        "resource \"terraform_data\" \"deep\" {{ input = {}1{} }}",
        "{a=".repeat(126),
        "}".repeat(126)
    );
    place.write("case/main.tf", place.file("a", "") + &deep);
    exits(0, &mut place.run("embedded", &["case"]));
    assert_all_gone(&place);
}

/// Puts a recorded run directory where `cleanup` looks. Its files are as a release wrote them, and must never change.
fn restore_run(name: &str) -> Place {
    let place = Place::new();
    let directory = place.path("tmp/tfacc-run-stored");
    copy_recording(&place, &tfacc_peers::workspace().join("tests/e2e").join(name), &directory);
    fs::set_permissions(directory, std::os::unix::fs::PermissionsExt::from_mode(0o700)).unwrap();
    place.write("a", "").write("b", "");
    place
}

fn copy_recording(place: &Place, from: &Path, to: &Path) {
    if from.is_dir() {
        for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
            copy_recording(place, &entry.path(), &to.join(entry.file_name()));
        }
        return;
    }
    let root = place.path("").display().to_string();
    let text = fs::read_to_string(from).unwrap().replace("@PLACE@", root.trim_end_matches('/'));
    write(to, text.replace("@PROVIDER@", &provider_binary("faulty").display().to_string()));
}

fn a_run_stored_in_format_1_is_cleaned_up() {
    let place = restore_run("stored-run-1");
    exits(0, &mut place.tfacc(&["cleanup"]))
        .says(&["faulty_file.a", "faulty_file.b (created, but not in the state"]);
    assert_all_gone(&place);
}

/// It was killed in its second step: `a` and `b` are in the state, and `c` was being created.
fn a_run_that_release_fc1d6e7_left_is_cleaned_up() {
    let place = restore_run("stored-run-fc1d6e7");
    exits(1, &mut place.tfacc(&["cleanup"])).says(&[
        "faulty_file.a",
        "module.m.faulty_file.b",
        "never returned: faulty_file.c",
    ]);
    assert_all_gone(&place);
}
