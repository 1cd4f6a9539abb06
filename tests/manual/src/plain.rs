use std::process::Command;

use tfacc::prelude::*;

const NOTE: &str = "resource \"notes_note\" \"a\" {\n  path = \"a\"\n  text = \"x\"\n}";

fn notes() -> tfacc::Provider {
    in_process::<notes::Notes>()
}

#[test]
fn a_case_passes() {
    Case::local(notes()).step(apply(NOTE).expect("notes_note.a.bytes", 1)).assert();
}

#[test]
#[should_panic(expected = "notes_note.a.bytes is not as expected")]
fn a_case_fails() {
    Case::local(notes()).step(apply(NOTE).expect("notes_note.a.bytes", 2)).assert();
}

#[tfacc::live]
fn a_live_case_runs_with_tf_acc() {
    Case::live(notes()).step(apply(NOTE)).assert();
}

#[test]
fn a_live_case_never_passes_without_running() {
    let mut test = Command::new(std::env::current_exe().unwrap());
    let output =
        test.args(["--exact", "plain::a_live_case_runs_with_tf_acc"]).env_remove("TF_ACC").output().unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(text.contains("0 passed") && text.contains("set TF_ACC=1 to run it"), "{text}");
}
