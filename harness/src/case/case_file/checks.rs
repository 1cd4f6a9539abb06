//! The checks and expected diagnostics of a `step` block.

use tfacc_hcl::Shape;
use tfacc_value::Severity;

use super::reader::{Arguments, site};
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

pub(super) fn read(block: &Arguments, step: &mut StepSpec) {
    let mut add = |within: &Arguments, name: &str, subject, test: Result<Test, String>| {
        let site = within.expr(name).map_or_else(|| within.site(), |expr| site(expr.span()));
        step.checks
            .extend(within.checked(name, test).map(|test| Sited { site, item: Check { subject, test } }));
    };
    for (name, subject) in [("plans", Subject::Plan), ("replans", Subject::Replan { refreshed: true })] {
        for (address, action) in block.string_map(name) {
            add(block, name, subject, action.parse().and_then(|action| Test::action(&address, action)));
        }
    }
    if block.flag("plans_nothing") {
        add(block, "plans_nothing", Subject::Plan, Ok(Test::Empty));
    }
    for (subject, [assert, expect, snapshot]) in [
        (Subject::Result, ["assert", "expect", "snapshot"]),
        (Subject::Plan, ["assert_plan", "expect_planned", "snapshot_plan"]),
    ] {
        for assert in block.blocks(assert, &ASSERT) {
            let Some(expr) = assert.expr("condition").cloned() else { continue };
            let condition = Condition { expr, message: assert.expr("error_message").cloned() };
            add(&assert, "condition", subject, Ok(Test::Condition(condition)));
        }
        for expect in block.blocks(expect, &EXPECT) {
            if expect.names().next().is_none() {
                add(&expect, "", subject, Err("it expects nothing".into()));
            }
            for (name, matcher) in expect.names().filter_map(|name| Some((name, matcher(&expect, name)?))) {
                add(&expect, name, subject, Test::value(&expect.label, matcher));
            }
        }
        for snapshot in block.blocks(snapshot, &SNAPSHOT) {
            let made =
                Snapshot::within(&block.reader.directory, &snapshot.label, &snapshot.strings("volatile"));
            add(&snapshot, "", subject, made.map(Test::Snapshot));
        }
    }
    for (severity, name, kind) in
        [(Severity::Error, "expect_error", "error"), (Severity::Warning, "expect_warning", "warning")]
    {
        let detailed = block.blocks(kind, &DIAGNOSTIC).filter_map(|diagnostic| expected(&diagnostic));
        step.expected
            .extend(block.phrases(name).into_iter().chain(detailed).map(|expected| (severity, expected)));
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
    Some(block.string("at").into_iter().fold(expected, Expected::at))
}
