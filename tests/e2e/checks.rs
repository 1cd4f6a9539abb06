//! Checks on states, plans and outputs.

use tfacc::prelude::*;

use crate::support::{fails, faulty, file, passes, says, scratch, trials, write};

trials! {
    each_engine:
        true_checks_pass, every_false_check_is_shown, false_checks_on_a_plan_stop_the_apply, checks_reach_into_modules,
        a_false_check_never_passes_on_any_kind_of_step, a_check_that_cannot_run_fails, snapshots_are_alike_on_every_engine;
}

fn config(content: &str) -> String {
    let arguments = format!(
        "content = {content:?}; tags = [\"b\", \"a\"]; items = [\"b\", \"a\"]; secret = \"opensesame\""
    );
    file("a", &arguments)
        + "output \"o\" { value = { n = 1.5, yes = true, path = faulty_file.a.id, member = \"a\" } }"
}

fn true_checks_pass(engine: &str) {
    let first = apply(config("one"))
        .named("first")
        .plans("faulty_file.a", Create)
        .expect_planned("faulty_file.a.revision", unknown())
        .expect_planned("faulty_file.a.secret", sensitive())
        .expect_planned("output.o.path", unknown())
        .expect_planned("output.o.n", 1.5)
        .check_plan(|plan| plan.action("faulty_file.a").map(drop))
        .expect("faulty_file.a.content", "one")
        .expect("faulty_file.a.content", matches("^o.e$"))
        .expect("faulty_file.a.name_prefix", null())
        .expect("faulty_file.a.secret", "opensesame")
        .expect("faulty_file.a.content", not(sensitive()))
        .expect("faulty_file.a.tags", ["b", "a"])
        .expect("faulty_file.a.tags", [matches("."), "a".into()])
        .expect("faulty_file.a.tags", contains("b"))
        .expect("faulty_file.a.items", size(2))
        .expect("faulty_file.a.items", having([(1, "a")]))
        .expect("faulty_file.a.revision", satisfies("odd", |value| value.to_string() == "1"))
        .expect("faulty_file.a.id", same_as("faulty_file.a.path"))
        .expect("output.o", having([("yes", true)]))
        .expect("output.o.member", member_of("faulty_file.a.tags"))
        .expect_that("length(faulty_file.a.items) == 2 && output.o.n > 1");
    let second = apply(config("two"))
        .plans("faulty_file.a", Update)
        .expect("faulty_file.a.id", unchanged())
        .expect("faulty_file.a.revision", changed())
        .expect("faulty_file.a.name", same_as_in("first", "faulty_file.a.name"))
        .expect_that("previous.faulty_file.a.content == \"one\" && step.first.faulty_file.a.revision == 1");
    passes(faulty(engine).step(first).step(second));
}

fn every_false_check_is_shown(engine: &str) {
    let step = apply(config("two"))
        .expect("faulty_file.a.content", "three")
        .expect("faulty_file.a.content", matches("^x"))
        .expect("faulty_file.a.content", null())
        .expect("faulty_file.a.content", unknown())
        .expect("faulty_file.a.content", sensitive())
        .expect("faulty_file.a.content", unchanged())
        .expect("faulty_file.a.content", same_as("faulty_file.a.path"))
        .expect("faulty_file.a.content", member_of("faulty_file.a.tags"))
        .expect("faulty_file.a.id", changed())
        .expect("faulty_file.a.revision", "2")
        .expect("faulty_file.a.revision", not(matches("x")))
        .expect("faulty_file.a.revision", satisfies("odd", |_| false))
        .expect("faulty_file.a.items", ["a", "b"])
        .expect("faulty_file.a.items", size(3))
        .expect("faulty_file.a.tags", ["a", "a"])
        .expect("faulty_file.a.tags", contains("c"))
        .expect("output.o", having([("yes", false)]))
        .expect("output.o", entries([("yes", true)]))
        .expect("faulty_file.b.content", not("x"))
        .expect("faulty_file.a.contnet", null())
        .expect_that("faulty_file.a.revision > 5")
        .expect_that("faulty_file.z.revision > 5")
        .check(|_| Err("my own reason".into()));
    let phrases = [
        "expected: \"three\"\n    actual: \"two\"",
        "faulty_file.b.content does not exist; there is faulty_file.a",
        "faulty_file.a has block_ms, complain, content",
        "there is no telling: it is not a string",
        "faulty_file.a.revision is 2",
        "faulty_file.z.revision does not exist",
        "my own reason",
    ];
    let report = fails(faulty(engine).step(apply(config("one"))).step(step), &phrases);
    let lines: std::collections::BTreeSet<_> = report.all_failures().map(|failure| &failure.site).collect();
    assert_eq!(lines.len(), 23, "each check fails, at its own line:\n{report}");
}

fn false_checks_on_a_plan_stop_the_apply(engine: &str) {
    let step = apply(config("one"))
        .plans("faulty_file.a", Update)
        .plans("faulty_file.b", NoOp)
        .plans_nothing()
        .expect_planned("faulty_file.a.content", unknown())
        .expect_planned("faulty_file.a.revision", not(1))
        .check_plan(|_| Err("no".into()));
    let report = fails(
        faulty(engine).step(step),
        &[
            "expected: update\n    actual: create faulty_file.a",
            "faulty_file.b is not in the plan",
            "not known until apply",
        ],
    );
    assert_eq!(report.all_failures().count(), 6, "{report}");
    assert!(report.steps[0].state.as_ref().unwrap().to_json()["values"].is_null());
}

fn checks_reach_into_modules(engine: &str) {
    let directory = scratch();
    write(
        directory.join("main.tf"),
        "module \"m\" {\n  source = \"./m\"\n  for_each = toset([\"k\", \"a.b\"])\n  key = each.key\n}",
    );
    write(
        directory.join("m/main.tf"),
        "variable \"key\" {}\nresource \"faulty_file\" \"y\" {\n  count = 2\n  path = \"${var.key}-${count.index}\"\n}",
    );
    let reaching = apply(path(&directory))
        .plans("module.m[\"k\"].faulty_file.y[0]", Create)
        .expect("module.m[\"k\"].faulty_file.y[0].path", "k-0")
        .expect_that("module.m[\"a.b\"].faulty_file.y[1].path == \"a.b-1\"");
    let case = faulty(engine)
        .step(reaching)
        .step(import("module.m[\"k\"].faulty_file.y[0]"))
        .step(refresh().expect("module.m[\"k\"].faulty_file.y[2].path", "k-2"));
    fails(case, &["step 3/3", "there is module.m[\"a.b\"].faulty_file.y[0]"]);
}

fn a_false_check_never_passes_on_any_kind_of_step(engine: &str) {
    fn falsely<K>(engine: &str, step: tfacc::Step<K>) {
        let case = faulty(engine)
            .step(apply(file("a", "")).named("made"))
            .step(step.expect("faulty_file.a.path", "b"));
        fails(case, &["step 2/2", "faulty_file.a.path is not as expected"]);
    }
    falsely(engine, plan(file("a", "")));
    falsely(engine, refresh());
    falsely(engine, import("faulty_file.a"));
    falsely(engine, import("faulty_file.a").by_block());
    falsely(engine, apply(file("a", "complain { error = \"as asked\" }")).fails_with("as asked"));
}

fn a_check_that_cannot_run_fails(engine: &str) {
    let step =
        plan(file("a", "nonsense = 1")).fails_with("Unsupported argument").expect("faulty_file.a.path", "a");
    fails(faulty(engine).step(step), &["a check could not run"]);
}

fn snapshots_are_alike_on_every_engine(engine: &str) {
    let content = format!("{} at 2031-02-03T04:05:06Z", random_name("note"));
    let config = config(&content) + "\nresource \"terraform_data\" \"d\" { input = path.cwd }";
    passes(
        faulty(engine)
            .step(apply(config).snapshot_plan("plan", &[]).snapshot("state", &["faulty_file.a.name"])),
    );
    let stored =
        std::fs::read_to_string(tfacc_peers::workspace().join("tests/e2e/snapshots/state.snap")).unwrap();
    says(
        &stored,
        &[
            "content = \"note-[random] at [timestamp]\"",
            "name = [volatile]",
            "secret = (sensitive value)",
            "id = \"[uuid]\"",
            "\"[directory]\"",
        ],
    );
}
