//! What `tfacc explore` does before it creates anything, and when it must stop.

use std::process::Command;

use rustix::process::Signal;

use crate::outside::{Place, exits, start};
use crate::support::{provider_binary, says, trials};

trials! {
    plain: a_list_creates_nothing, a_live_example_needs_tf_acc, a_wrong_call_is_refused,
        an_example_that_fails_is_all_that_is_reported, nothing_that_an_example_imports_is_touched,
        files_as_people_save_them_are_varied, an_interrupt_tears_down_and_begins_no_more,
        a_trial_has_the_workspace_and_the_commands_of_its_step, no_value_from_the_environment_is_written_down;
}

fn explore(place: &Place, arguments: &[&str]) -> Command {
    let mut command = place.tfacc(&["explore", "--provider"]);
    command.arg(format!("faulty={}", provider_binary("faulty").display())).args(arguments);
    command
}

fn a_list_creates_nothing() {
    let place = Place::new();
    place.write("e/main.tf", place.file("a", "on_create = \"hang\"; items = [\"x\"]"));
    let ran = exits(0, &mut explore(&place, &["--list", "--check", "import,empty-vs-null", "e"])).says(&[
        "e: import faulty_file.a\n",
        "e: empty-vs-null faulty_file.a.items\n",
        "faulty_file.a.locked_by (skipped: another value might keep the object from being deleted)\n",
    ]);
    assert!(!ran.stdout.contains("update") && !place.path("a.marker").exists());
    place.assert_tidy();
}

fn a_live_example_needs_tf_acc() {
    let place = Place::new();
    place.write("e/main.tf", place.file("a", "")).write("e/tfacc.hcl", "live = true");
    let mut command = explore(&place, &["--check", "disappears", "e"]);
    exits(0, &mut command).says(&["set TF_ACC=1", "0 passed, 0 failed, 1 skipped"]);
    exits(0, command.env("TF_ACC", "1")).says(&["PASS e: disappears faulty_file.a"]);
}

fn a_wrong_call_is_refused() {
    let place = Place::new();
    place.write("e/main.tf", place.file("a", ""));
    for (options, phrase) in [
        (["--check", "imports"], "is not a check"),
        (["--check", "upgrade"], "name it with --from"),
        (["--from", "nowhere"], "is not an executable file"),
        (["--budget", "lots"], "neither a number of scenarios nor a time"),
        (["--budget", "0"], "would explore nothing"),
        (["--baseline", "leaks.json"], "a baseline has no entry"),
    ] {
        exits(2, explore(&place, &options).arg("e")).says(&[phrase]);
    }
    for (text, phrase) in [
        ("skip_check \"imports\" { reason = \"r\" }", "is not a check"),
        ("skip_check \"import\" {}", "\"reason\" is required"),
        ("skip_check \"import\" {\nreason = \"r\"\nattributes = [\"itmes\"]\n}", "names \"itmes\", which no"),
    ] {
        place.write("e/tfacc.hcl", text);
        exits(1, &mut explore(&place, &["e"])).says(&[phrase, "0 passed, 1 failed, 0 skipped"]);
    }
}

fn an_example_that_fails_is_all_that_is_reported() {
    let place = Place::new();
    place.write("e/main.tf", place.file("a", "perpetual_diff = \"plan\""));
    let report = exits(1, &mut explore(&place, &["--json", "e"])).says(&["is not empty"]).json();
    let [case] = &report["cases"].as_array().unwrap()[..] else { panic!("{report}") };
    assert_eq!(case["example"], "e");
    assert!(case["check"].is_null());
    assert!(!place.path("a").exists());
}

fn nothing_that_an_example_imports_is_touched() {
    let place = Place::new();
    let import = format!("import {{\n  to = faulty_file.a\n  id = {:?}\n}}\n", place.path("precious"));
    place.write("precious", "mine");
    place.write("apart/resource.tf", place.file("a", "")).write("apart/import-by-string-id.tf", &import);
    place.write("within/main.tf", place.file("b", "").replace("\"b\"", "\"a\"") + &import);
    exits(0, &mut explore(&place, &["--check", "destroyed", "apart", "within"])).says(&[
        "PASS apart: destroyed",
        "SKIP within",
        "it imports objects",
    ]);
    exits(2, &mut explore(&place, &["within"])).says(&["none of the examples can be explored"]);
    assert_eq!(place.read("precious"), "mine");
}

fn a_trial_has_the_workspace_and_the_commands_of_its_step() {
    let place = Place::new();
    let seed = place.path("seed");
    let file = place.file("in-WORKSPACE", &format!("content = file({seed:?})"));
    let file = file.replacen("in-WORKSPACE", "a", 1).replace("WORKSPACE", "${terraform.workspace}");
    place.write("e/c/main.tf", file).write("in-default", "mine");
    let before = format!("before {{ command = [\"touch\", {seed:?}] }}");
    let after = format!("after {{ command = [\"touch\", {:?}] }}", place.path("done"));
    for (of_case, of_step) in [("workspace = \"blue\"", ""), ("", "workspace = \"blue\"")] {
        place.write(
            "e/tfacc.hcl",
            format!("{of_case}\nstep \"a\" {{\nconfig = \"c\"\n{of_step}\n{before}\n{after}\n}}"),
        );
        exits(0, &mut explore(&place, &["--check", "disappears", "e"])).says(&["PASS e: disappears"]);
        assert_eq!(place.read("in-default"), "mine");
        assert!(place.path("done").exists());
    }
}

fn no_value_from_the_environment_is_written_down() {
    let place = Place::new();
    place.write(
        "e/main.tf",
        "variable \"word\" {}\n".to_owned() + &place.file("a", "content = upper(var.word)"),
    );
    let copy = format!("cat \"$TFACC_CASE_DIR\"/*/main.tf >> {:?}", place.path("seen"));
    place.write("e/tfacc.hcl", format!("variables = {{ word = env.WORD }}\nafter {{ shell = {copy:?} }}"));
    let mut command = explore(&place, &["--check", "update", "--budget", "1", "e"]);
    exits(0, command.env("WORD", "swordfish")).says(&["PASS e: update faulty_file.a.content"]);
    says(&place.read("seen"), &["format(\"%stfacc\", upper(var.word))"]);
    assert!(!place.read("seen").contains("SWORDFISH"));
}

fn files_as_people_save_them_are_varied() {
    let place = Place::new();
    let text = place.file("a", "content = \"é\" # why; tags = [\"x\"]");
    place.write("mon été/é.tf", format!("\u{feff}{}", text.trim_end().replace('\n', "\r\n")));
    let options = ["--check", "omit-optional,unknown-input", "mon été"];
    exits(0, &mut explore(&place, &options)).says(&["5 passed, 0 failed, 0 skipped"]);
}

fn an_interrupt_tears_down_and_begins_no_more() {
    let place = Place::new();
    let marker = place.path("second");
    let waits = format!("on_create = fileexists({marker:?}) ? \"wait\" : null");
    place.write("e/main.tf", place.file("a", &waits));
    place.write("e/tfacc.hcl", format!("after {{ command = [\"touch\", {marker:?}] }}"));
    let mut started = start(&mut explore(&place, &["e"]));
    started.wait_for(&place.path("a.marker"));
    started.signal(Signal::INT);
    started
        .exits(130)
        .says(&["1 passed, 0 failed", "disappears faulty_file.a on embedded (0.00s): interrupted"]);
    assert!(!place.path("a").exists());
    place.assert_tidy();
}
