//! The checks and expected diagnostics of a `step` block.

use tfacc_hcl::Shape;
use tfacc_value::Severity;

use super::reader::Arguments;
use crate::case::Sited;
use crate::case::expected::{Expected, matching, saying};
use crate::case::step::StepSpec;
use crate::check::condition::Condition;
use crate::check::matcher::Matcher;
use crate::check::matchers::*;
use crate::check::snapshot::Snapshot;
use crate::check::{Check, Subject, Test};

const ASSERT: Shape = Shape { required: &["condition"], optional: &["error_message"], blocks: &[] };
const SNAPSHOT: Shape = Shape { required: &[], optional: &["volatile"], blocks: &[] };
const DIAGNOSTIC: Shape = Shape { required: &[], optional: &["saying", "matching", "at"], blocks: &[] };
const EXPECT: Shape = Shape {
    required: &[],
    optional: &[
        "equals",
        "matches",
        "starts_with",
        "size",
        "contains",
        "having",
        "same_as",
        "member_of",
        "null",
        "unknown",
        "sensitive",
        "changed",
    ],
    blocks: &[],
};

/// The names of the blocks that check one subject.
struct CheckBlocks {
    subject: Subject,
    assert: &'static str,
    expect: &'static str,
    snapshot: &'static str,
}

const CHECK_BLOCKS: [CheckBlocks; 2] = [
    CheckBlocks { subject: Subject::Result, assert: "assert", expect: "expect", snapshot: "snapshot" },
    CheckBlocks {
        subject: Subject::Plan,
        assert: "assert_plan",
        expect: "expect_planned",
        snapshot: "snapshot_plan",
    },
];

pub(super) fn read(block: &Arguments, step: &mut StepSpec) {
    read_actions(block, step);
    for names in &CHECK_BLOCKS {
        read_blocks(block, names, step);
    }
    read_diagnostics(block, Severity::Error, "error", step);
    read_diagnostics(block, Severity::Warning, "warning", step);
}

/// `argument` is where the test is written in `block`.
fn add(step: &mut StepSpec, block: &Arguments, argument: &str, subject: Subject, test: Result<Test, String>) {
    if let Some(test) = block.checked(argument, test) {
        step.checks.push(Sited::at(block.site_of(argument), Check { subject, test }));
    }
}

fn read_actions(block: &Arguments, step: &mut StepSpec) {
    for (name, subject) in [("plans", Subject::Plan), ("replans", Subject::Replan { refreshed: true })] {
        block.refuse_empty(name);
        for (address, action) in block.string_map(name) {
            add(step, block, name, subject, action.parse().and_then(|action| Test::action(&address, action)));
        }
    }
    block.refuse_empty("invokes");
    for address in block.strings("invokes") {
        add(step, block, "invokes", Subject::Plan, Test::invokes(&address));
    }
    block.refuse_empty("defers");
    for (address, reason) in block.string_map("defers") {
        add(
            step,
            block,
            "defers",
            Subject::Plan,
            reason.parse().and_then(|reason| Test::defers(&address, reason)),
        );
    }
    let of_nothing = [
        ("plans_nothing", Test::Empty),
        ("invokes_nothing", Test::Invokes(None)),
        ("defers_nothing", Test::Defers(None)),
    ];
    for (name, test) in of_nothing {
        if block.flag(name) {
            add(step, block, name, Subject::Plan, Ok(test));
        }
    }
}

fn read_blocks(block: &Arguments, names: &CheckBlocks, step: &mut StepSpec) {
    for assert in block.blocks(names.assert, &ASSERT) {
        let Some(expr) = assert.expr("condition").cloned() else { continue };
        let condition = Condition { expr, message: assert.expr("error_message").cloned() };
        add(step, &assert, "condition", names.subject, Ok(Test::Condition(condition)));
    }
    for expect in block.blocks(names.expect, &EXPECT) {
        if expect.names().next().is_none() {
            expect.refuse_block("it expects nothing");
        }
        expect.refuse_empty("matches");
        expect.refuse_empty("starts_with");
        for name in expect.names() {
            if let Some(matcher) = matcher(&expect, name) {
                add(step, &expect, name, names.subject, Test::value(&expect.label, matcher));
            }
        }
    }
    for snapshot in block.blocks(names.snapshot, &SNAPSHOT) {
        match Snapshot::within(&block.reader.directory, &snapshot.label, &snapshot.strings("volatile")) {
            Ok(made) => step.checks.push(Sited::at(
                snapshot.site(),
                Check { subject: names.subject, test: Test::Snapshot(made) },
            )),
            Err(fault) => snapshot.refuse_block(fault),
        }
    }
}

/// `kind` is the name of the block, and the end of the argument's.
fn read_diagnostics(block: &Arguments, severity: Severity, kind: &str, step: &mut StepSpec) {
    let argument = format!("expect_{kind}");
    block.refuse_empty(&argument);
    let detailed = block.blocks(kind, &DIAGNOSTIC).filter_map(|diagnostic| expected(&diagnostic));
    for expected in block.phrases(&argument).into_iter().chain(detailed) {
        step.expected.push((severity, expected));
    }
}

fn matcher(expect: &Arguments, name: &str) -> Option<Matcher> {
    let either = |matcher| expect.bool(name).map(|wanted| if wanted { matcher } else { not(matcher) });
    match name {
        "equals" => expect.value(name).map(Matcher::from),
        "matches" => expect.string(name).as_deref().map(matches),
        "starts_with" => expect.string(name).map(starts_with),
        "size" => expect.count(name).map(size),
        "contains" => expect.value(name).map(contains),
        "having" => {
            expect.checked(name, expect.value(name)?.entries().cloned().ok_or("it must be a map")).map(having)
        }
        "same_as" => expect.string(name).as_deref().map(same_as),
        "member_of" => expect.string(name).as_deref().map(member_of),
        "null" => either(null()),
        "unknown" => either(unknown()),
        "sensitive" => either(sensitive()),
        _ => either(changed()),
    }
}

fn expected(block: &Arguments) -> Option<Expected> {
    let name = block.one_of(&["saying", "matching"])?;
    let text = block.string(name)?;
    let expected = if name == "saying" { saying(text) } else { matching(text) }.written_at(&block.site());
    match block.string("at") {
        Some(address) => Some(expected.at(address)),
        None => Some(expected),
    }
}
