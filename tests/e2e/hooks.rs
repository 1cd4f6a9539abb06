//! Commands as hooks, `after` hooks, and plans of the previous configuration.

use std::fs;

use rustix::process::Signal;
use tfacc::prelude::*;
use tfacc_peers::write_script;

use crate::outside::{Place, exits, start};
use crate::support::{fails, faulty, file, passes, trials};

trials! {
    each_engine: a_plan_takes_the_previous_configuration;
    plain: commands_run_in_order_and_see_the_state, a_command_has_no_shell_unless_it_asks,
        a_failed_command_fails_its_step_and_teardown_runs, a_wrong_hook_is_refused_before_anything_runs,
        an_after_hook_runs_only_once_its_step_has_passed, a_command_is_asked_to_end_at_an_interrupt;
}

fn a_plan_takes_the_previous_configuration(engine: &str) {
    let made = apply(file("a", "")).after(|_| Ok(fs::remove_file("a")?));
    passes(faulty(engine).step(made).step(plan_again().plans("faulty_file.a", Create)));
}

fn commands_run_in_order_and_see_the_state() {
    let place = Place::new();
    place.write("case/main.tf", file("a", "content = \"two words\""));
    write_script(&place.path("case/note"), r#"echo "$1" >> "$TFACC_CASE_DIR/../notes""#);
    place.write(
        "case/tfacc.hcl",
        r#"
        before { command = ["./note", "case begins"] }
        after { command = ["./note", "case ends without ${faulty_file.a.path}"] }
        step "make" {
          config = "."
          before { command = ["./note", "step begins"] }
          after { command = ["./note", faulty_file.a.content] }
        }
        step "lose" {
          disappears = "faulty_file.a"
          disappears_by {
            shell = "rm \"$FILE\" && \"$TFACC_CASE_DIR/note\" removed"
            env   = { FILE = faulty_file.a.path }
          }
        }
        step "look" { plan_only = true }
        "#,
    );
    exits(0, &mut place.run("embedded", &["case"]));
    assert_eq!(place.read("notes"), "case begins\nstep begins\ntwo words\nremoved\ncase ends without a\n");
}

fn a_command_has_no_shell_unless_it_asks() {
    let place = Place::new();
    place.write("case/main.tf", "");
    let made = place.path("a; b $HOME");
    place.write("case/tfacc.hcl", format!("before {{ command = [\"touch\", {made:?}] }}"));
    exits(0, &mut place.run("embedded", &["case"]));
    assert!(made.exists());
}

fn a_failed_command_fails_its_step_and_teardown_runs() {
    let place = Place::new();
    place.write("case/main.tf", place.file("a", ""));
    for (hook, phrase) in [
        ("shell = \"echo no ${env.TOKEN}; exit 3\"", "exit status: 3\n"),
        ("command = [\"no-such-program\"]", "cannot start no-such-program"),
        ("command = [\"sleep\", 1000]\ntimeout = \"50ms\"", "sleep did not end within 50ms"),
        ("command = [\"echo\", faulty_file.b.path]", "\"b\""),
    ] {
        place.write("case/tfacc.hcl", format!("step \"s\" {{\nconfig = \".\"\nafter {{\n{hook}\n}}\n}}"));
        let ran = exits(1, place.run("embedded", &["case"]).env("TOKEN", "hush-hush"));
        assert!(!ran.says(&["an `after` hook failed", "tfacc.hcl:3", phrase]).text().contains("hush-hush"));
        assert!(!place.path("a").exists());
    }
    place.assert_tidy();
}

fn a_command_is_asked_to_end_at_an_interrupt() {
    let place = Place::new();
    let [began, ended] = ["began", "ended"].map(|name| place.path(name));
    let script = format!(
        "trap 'touch {}; exit 1' TERM; touch {}; sleep 1000 & wait",
        ended.display(),
        began.display()
    );
    place.write("case/main.tf", place.file("a", "")).write("case/script", script);
    place.write("case/tfacc.hcl", "step \"s\" {\nconfig = \".\"\nafter { shell = \"sh script && true\" }\n}");
    let mut started = start(&mut place.run("embedded", &["case"]));
    started.wait_for(&began);
    started.signal(Signal::TERM);
    started.exits(130).says(&["interrupted", "sh was stopped"]);
    assert!(ended.exists() && !place.path("a").exists());
    place.assert_tidy();
}

fn a_wrong_hook_is_refused_before_anything_runs() {
    let place = Place::new();
    place.write("case/main.tf", "");
    for (text, phrase) in [
        ("before {}", "set exactly one of command, shell"),
        ("before { command = \"rm a\" }", "for a shell, use `shell`"),
        ("after { command = [] }", "a list of a program and its arguments"),
        ("after { shell = \" \" }", "a string that is not empty"),
        ("after { shell = env.NOT_SET_ANYWHERE }", "NOT_SET_ANYWHERE is not set"),
        (
            "step \"s\" {\nconfig = \".\"\ndisappears_by { shell = \"true\" }\n}",
            "does not go with a step of kind apply",
        ),
        ("step \"s\" { plan_only = true }", "has no configuration, nor has any before it"),
    ] {
        place.write("case/tfacc.hcl", text);
        exits(1, &mut place.run("embedded", &["case"])).says(&["the case is not valid", phrase]);
    }
}

fn an_after_hook_runs_only_once_its_step_has_passed() {
    let step = apply(file("a", "")).after(|_| Err("the hook ran".into()));
    fails(faulty("embedded").step(step.clone()), &["an `after` hook failed", "the hook ran"]);
    let report =
        fails(faulty("embedded").step(step.expect("faulty_file.a.path", "b")), &["is not as expected"]);
    assert_eq!(report.all_failures().count(), 1);
}
