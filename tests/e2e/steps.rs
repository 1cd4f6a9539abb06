//! Each kind of step, hooks, skipping and gates.

use std::fs;
use std::time::Duration;

use tfacc::prelude::*;
use tfacc::report::Status;

use crate::support::{fails, faulty, file, passes, provider_binary, says, scratch, trials, write};

trials! {
    each_engine:
        configuration_comes_inline_or_from_files, an_undeclared_variable_fails, a_perpetual_diff_is_shown,
        only_an_unknown_output_is_no_diff,
        drift_fails_unless_expected, an_empty_plan_fails_if_changes_are_expected, a_plan_step_applies_nothing,
        refresh_keeps_what_it_finds, destroy_and_taint, tainting_nothing_fails, disappears_by_provider_or_hook,
        a_read_that_misses_a_deletion_fails, an_interrupted_create_keeps_what_it_made, an_interrupt_needs_its_call,
        a_case_starts_from_a_state, a_check_after_destroy_can_fail, gates_go_by_the_engine,
        aliases_get_instances_of_their_own, an_invalid_last_step_is_still_torn_down, echo_shows_an_ephemeral_value;
    plain:
        hooks_run_in_order, a_failing_hook_fails, steps_and_cases_can_be_skipped, an_invalid_case_is_rejected,
        a_missing_provider_is_named, a_case_that_differs_the_second_time_is_rejected, a_blocking_call_warns,
        growth_is_flat_for_notes;
}

fn configuration_comes_inline_or_from_files(engine: &str) {
    let directory = scratch();
    write(directory.join("one.tf"), file("a", "content = \"file\""));
    write(
        directory.join("many/main.tf"),
        "variable \"n\" { type = list(number) }\nmodule \"m\" { source = \"./m\" }\noutput \"n\" { value = var.n }",
    );
    write(directory.join("many/m/main.tf"), file("b", "content = file(\"${path.module}/text\")"));
    write(directory.join("many/m/text"), "directory");
    let json = r#"{"resource": {"faulty_file": {"a": {"path": "a", "content": "json"}}}}"#;
    passes(
        faulty(engine)
            .var("n", [0])
            .step(apply(json).expect("faulty_file.a.content", "json"))
            .step(apply(path(directory.join("one.tf"))).expect("faulty_file.a.content", "file"))
            .step(
                apply(path(directory.join("many")))
                    .var("n", [1, 2])
                    .expect("output.n", [1, 2])
                    .plans("faulty_file.a", Delete)
                    .expect("module.m.faulty_file.b.content", "directory"),
            ),
    );
}

fn an_undeclared_variable_fails(engine: &str) {
    fails(
        faulty(engine).step(apply("variable \"size\" { default = 1 }").var("sise", 2)),
        &["\"sise\"", "it declares size"],
    );
}

fn a_perpetual_diff_is_shown(engine: &str) {
    let phrases = [
        "error[replan]: the plan after apply is not empty",
        "update faulty_file.a",
        "revision = 1 -> (known after apply)",
    ];
    fails(faulty(engine).step(apply(file("a", "perpetual_diff = \"plan\""))), &phrases);
}

fn drift_fails_unless_expected(engine: &str) {
    let drifting = || apply(file("a", "content = \"x\"; perpetual_diff = \"refresh\""));
    let expected = drifting()
        .replans("faulty_file.a", Update)
        .check_unrefreshed_replan(|plan| if plan.is_empty() { Ok(()) } else { Err("not empty".into()) });
    let report = fails(
        faulty(engine).step(expected).step(drifting().non_empty_plan()).step(drifting()),
        &["step 3/3", "after apply and refresh is not empty", "content = \"x (drifted)\" -> \"x\""],
    );
    assert_eq!(report.all_failures().count(), 1);
}

fn an_empty_plan_fails_if_changes_are_expected(engine: &str) {
    fails(
        faulty(engine).step(apply(file("a", "")).non_empty_plan()),
        &["is empty, but the step expects changes"],
    );
}

fn a_plan_step_applies_nothing(engine: &str) {
    let planned = plan(file("a", ""))
        .plans("faulty_file.a", Create)
        .check(|_| if fs::exists("a")? { Err("applied".into()) } else { Ok(()) });
    fails(
        faulty(engine).step(planned).step(plan(file("a", ""))),
        &["step 2/2 (plan)", "the plan is not empty", "create faulty_file.a"],
    );
}

fn edit_content(_: &tfacc::State) -> tfacc::Result {
    Ok(fs::write("a", fs::read_to_string("a")?.replace("\"old\"", "\"edited\""))?)
}

fn refresh_keeps_what_it_finds(engine: &str) {
    let case = faulty(engine)
        .step(apply(file("a", "content = \"old\"")))
        .step(refresh().before(edit_content).expect("faulty_file.a.content", "edited").non_empty_plan())
        .step(refresh());
    fails(case, &["step 3/3 (refresh)", "content = \"edited\" -> \"old\""]);
}

fn destroy_and_taint(engine: &str) {
    passes(
        faulty(engine)
            .step(apply(file("a", "")))
            .step(apply(file("a", "")).taint("faulty_file.a").plans("faulty_file.a", DeleteThenCreate))
            .step(destroy().plans("faulty_file.a", Delete).check(|state| {
                if state.addresses().count() > 0 || fs::exists("a")? {
                    Err("not gone".into())
                } else {
                    Ok(())
                }
            }))
            .after_destroy(|before| before.get("faulty_file.a").map(drop)),
    );
}

fn tainting_nothing_fails(engine: &str) {
    fails(
        faulty(engine)
            .step(apply(file("a", "")))
            .step(apply(file("a", "")).taint("faulty_file.b").fails_with("faulty_file.b")),
        &["cannot taint faulty_file.b"],
    );
}

fn disappears_by_provider_or_hook(engine: &str) {
    let config = file("a", "")
        + &file("b", "content = faulty_file.a.path")
        + &file("c", "content = faulty_file.b.path");
    passes(
        faulty(engine)
            .step(apply(config))
            .step(disappears("faulty_file.b").plans("faulty_file.a", NoOp).plans("faulty_file.c", NoOp))
            .step(
                disappears("faulty_file.a")
                    .by(|state| Ok(fs::remove_file(state.string("faulty_file.a.path")?)?)),
            ),
    );
}

fn a_read_that_misses_a_deletion_fails(engine: &str) {
    let config = "resource \"leaky_thing\" \"a\" {\n  bug = \"stop-merger\"\n  repaired = true\n}";
    let case = Case::local(in_process::<leaky::Leaky>())
        .engine(engine)
        .step(apply(config))
        .step(disappears("leaky_thing.a"));
    fails(case, &["leaky_thing.a was deleted, but its plan is no-op"]);
}

fn an_interrupted_create_keeps_what_it_made(engine: &str) {
    let config = file("a", "")
        + &file("b", "on_create = \"wait\"; content = faulty_file.a.path")
        + &file("c", "content = faulty_file.b.path");
    let step = interrupt(config, Call::Create, "faulty_file.b")
        .when(|| Ok(fs::exists("b.marker")?))
        .within(Duration::from_secs(120))
        .check(|state| {
            assert_eq!(state.addresses().collect::<Vec<_>>(), ["faulty_file.a", "faulty_file.b"]);
            Ok(())
        });
    let case = Case::local(binary(provider_binary("faulty"))).engine(engine).step(step);
    passes(case.after_destroy(|_| if fs::exists("b")? { Err("b is left".into()) } else { Ok(()) }));
}

fn an_interrupt_needs_its_call(engine: &str) {
    fails(
        faulty(engine).step(interrupt(file("a", ""), Call::Delete, "faulty_file.a")),
        &["nothing was interrupted"],
    );
}

fn a_case_starts_from_a_state(engine: &str) {
    let saved = scratch().join("saved.tfstate");
    let config = "resource \"terraform_data\" \"a\" { input = 1 }";
    let copy = saved.clone();
    passes(
        faulty(engine)
            .step(apply(config).check(move |_| Ok(fs::copy("terraform.tfstate", &copy).map(drop)?))),
    );
    passes(
        faulty(engine)
            .state(&saved)
            .step(apply(config).plans_nothing().expect("terraform_data.a.id", unchanged())),
    );
    fails(
        faulty(engine).state(saved.with_extension("absent")).step(apply(config)),
        &["cannot read the state", "saved.absent"],
    );
}

fn a_check_after_destroy_can_fail(engine: &str) {
    let case = faulty(engine)
        .step(apply(file("a", "")))
        .after_destroy(|state| Err(format!("{} lingers", state.string("faulty_file.a.id")?).into()));
    assert_eq!(fails(case, &["a check after destroy failed", "a lingers"]).teardown.status, Status::Failed);
}

fn gates_go_by_the_engine(engine: &str) {
    let step = || plan("");
    let case = faulty(engine)
        .step(step().only_on("terraform >= 1.15"))
        .step(step().only_on("tofu ~> 1.11"))
        .step(step().skip_on("embedded"))
        .step(step().only_on("terraform < 1").only_on("tofu < 1"));
    let ran: Vec<_> = passes(case).steps.iter().map(|step| step.status == Status::Passed).collect();
    assert_eq!(ran, [!engine.ends_with("tofu"), engine.ends_with("tofu"), engine != "embedded", false]);
    let skipped = faulty(engine).only_on("terraform > 99").step(step()).run();
    assert_eq!(skipped.status(), Status::Skipped);
    fails(
        faulty(engine).requires("terraform > 99").step(step()),
        &["needs terraform > 99, but the engine is"],
    );
}

fn aliases_get_instances_of_their_own(engine: &str) {
    let providers = "provider \"faulty\" { region = \"north\" }\nprovider \"faulty\" {\n  alias = \"s\"\n  region = \"south\"\n}\n";
    let config = providers.to_owned()
        + &file("a", "")
        + &file("b", "provider = faulty.s")
        + &file("c", "depends_on = [faulty_file.b]");
    let step = apply(config)
        .expect("faulty_file.a.region", "north")
        .expect("faulty_file.b.region", "south")
        .expect("faulty_file.c.region", "north");
    passes(faulty(engine).step(step.clone()));
    passes(Case::local(binary(provider_binary("faulty"))).engine(engine).step(step));
}

fn an_invalid_last_step_is_still_torn_down(engine: &str) {
    let made = scratch().join("a");
    let valid = format!("resource \"faulty_file\" \"a\" {{ path = {made:?} }}");
    let case = faulty(engine)
        .step(apply(&valid).check(|state| Ok(fs::metadata(state.string("faulty_file.a.path")?).map(drop)?)));
    let report = passes(case.step(apply(valid + "\nresource {").fails_with("Unclosed configuration block")));
    assert_eq!((made.exists(), report.teardown.status), (false, Status::Passed));
}

fn echo_shows_an_ephemeral_value(engine: &str) {
    let config = "ephemeral \"notes_draft\" \"d\" { text = \"fleeting\" }\nprovider \"echo\" { data = ephemeral.notes_draft.d }\nresource \"echo\" \"e\" {}";
    let case = Case::local(in_process::<notes::Notes>())
        .engine(engine)
        .step(apply(config).expect("echo.e.data.text", "fleeting"));
    fails(
        case.step(apply(config).expect("echo.e.data.text", "lasting")),
        &["step 2/2", "actual: \"fleeting\""],
    );
}

fn hooks_run_in_order() {
    let note = |word: &'static str| {
        move || Ok(fs::write("order", fs::read_to_string("order").unwrap_or_default() + word)?)
    };
    let case = faulty("embedded")
        .before(note("case "))
        // What a hook leaves running is not the provider's leak.
        .before(|| {
            Ok(std::thread::Builder::new()
                .spawn(|| {
                    loop {
                        std::thread::park()
                    }
                })
                .map(drop)?)
        })
        .step(
            apply(file("a", "content = file(\"order\")"))
                .before(move |_| note("step")())
                .expect("faulty_file.a.content", "case step"),
        );
    passes(case);
}

fn a_failing_hook_fails() {
    fails(
        faulty("embedded").before(|| Err("no credentials".into())).step(apply("")),
        &["a `before` hook failed", "no credentials", "steps.rs:"],
    );
    fails(
        faulty("embedded").step(apply(file("a", ""))).step(refresh().before(|_| panic!("out of luck"))),
        &["it panicked: out of luck", "no resources remain"],
    );
}

fn steps_and_cases_can_be_skipped() {
    let broken = || apply(file("a", "complain { error = \"not in this region\" }"));
    let report = passes(
        faulty("embedded")
            .step(broken().skip("later"))
            .step(broken().skip_if(|_| Ok(true)))
            .step(apply("").skip_if(|_| Ok(false))),
    );
    assert_eq!(
        report.steps.iter().map(|step| step.status).collect::<Vec<_>>(),
        [Status::Skipped, Status::Skipped, Status::Passed]
    );
    let excused = faulty("embedded").skip_on_error("this region").step(apply("")).step(broken()).run();
    assert_eq!(excused.status(), Status::Skipped, "{excused}");
    fails(faulty("embedded").skip_on_error("another error").step(broken()), &["not in this region"]);
    assert_eq!(
        faulty("embedded").skip("not today").step(broken()).run().cases[0].reason.as_deref(),
        Some("not today")
    );
}

fn an_invalid_case_is_rejected() {
    let case = faulty("embedded")
        .skip("a skipped case is still validated")
        .step(refresh().expect("not an address", 1).expect("a.b", matches("(")))
        .step(import("faulty_file.a").config("").plans("faulty_file.a", NoOp))
        .step(apply(path("/no/such/configuration")).only_on("pulumi"));
    let phrases = [
        "has no configuration",
        "is not an address",
        "unclosed group",
        "makes no plan to check",
        "/no/such/configuration",
        "must start with terraform",
    ];
    assert!(fails(case, &phrases).steps.is_empty());
    fails(faulty("embedded"), &["the case has no steps"]);
}

fn a_missing_provider_is_named() {
    fails(
        faulty("embedded").step(apply("resource \"falty_file\" \"a\" {}")),
        &["the case has no provider \"falty\"", "it was given faulty"],
    );
}

fn a_case_that_differs_the_second_time_is_rejected() {
    fails(faulty("embedded").step(apply(format!("# {}", std::process::id()))), &["tfacc::once"]);
}

fn a_blocking_call_warns() {
    let report = passes(faulty("embedded").step(apply(file("a", "on_create = \"block\"; block_ms = 1500"))));
    says(&report.to_string(), &["ApplyResourceChange faulty_file.a blocked its runtime"]);
}

fn growth_is_flat_for_notes() {
    let config = "resource \"notes_note\" \"a\" {\n  count = 50\n  path = count.index\n  text = \"x\"\n}";
    let report = passes(
        Case::local(binary(provider_binary("notes")))
            .engine("embedded")
            .step(apply(config))
            .step(growth(15).max_bytes_per_round(128 << 10)),
    );
    let [memory] = &report.steps[1].growth[..] else { panic!("{report}") };
    assert!(memory.what == "memory" && !memory.grows && report.steps[1].warnings.is_empty(), "{report}");
}

fn only_an_unknown_output_is_no_diff(engine: &str) {
    let giving = |value: &str| format!("output \"o\" {{ value = {value} }}\n");
    let drifting = file("a", "perpetual_diff = \"refresh\"; lifecycle { ignore_changes = [content] }");
    let case = faulty(engine)
        .step(apply(giving("[uuid(), 1]")))
        .step(apply(drifting + &giving("[uuid(), faulty_file.a.content]")));
    fails(case, &["step 2/2", "is not empty", "update output.o"]);
}
