//! Primitive values in a plan. A string is opened up if it has several lines or holds JSON.

use std::fmt::Write;

use tfacc_value::{Json, Type, Value, go_quote};

use super::align::align;
use super::compare::{self, Sides};
use super::diff::Diff;
use super::print::{Style, print};
use crate::plan::Action;
use crate::support::untyped_null;

pub(super) fn primitive(diff: &Diff, before: &Value, after: &Value, style: Style) -> String {
    let null = style.null_suffix(diff);
    let note = style.replacement_note(diff);
    let is_update = diff.action == Action::Update;
    match (embedded_json(before), embedded_json(after)) {
        (None, None) if has_several_lines(before) || has_several_lines(after) => {
            format!(
                "<<-EOT{note}\n{}{}EOT{null}",
                lines(diff, before, after, style.inner()),
                style.margin(Action::NoOp)
            )
        }
        (None, None) if is_update => format!("{} -> {}{note}", literal(before), literal(after)),
        (None, None) => format!("{}{null}{note}", literal(if after.is_null() { before } else { after })),
        (Some(_), None) | (None, Some(_)) if is_update => {
            let style = Style { omits_null: true, ..style };
            let old = compare::value(&Sides::new(before, &untyped_null(), &[]), &Type::String);
            let new = compare::value(&Sides::new(&untyped_null(), after, &[]), &Type::String);
            format!("{} -> {}{note}", print(&old, style), print(&new, style))
        }
        (old, new) => json(diff, &old.unwrap_or_else(untyped_null), &new.unwrap_or_else(untyped_null), style),
    }
}

fn literal(value: &Value) -> String {
    match value.as_str() {
        Some(text) => go_quote(text),
        // A plan's text has no negative zero.
        None => Some(value.to_string()).filter(|text| text != "-0").unwrap_or_else(|| "0".to_owned()),
    }
}

fn has_several_lines(value: &Value) -> bool {
    value.as_str().is_some_and(|text| text.contains('\n'))
}

fn embedded_json(value: &Value) -> Option<Value> {
    let text = value.as_str().filter(|text| text.starts_with(['{', '[']))?;
    Value::from_json(&Json::from_slice(text.as_bytes()).ok()?, &Type::Dynamic).ok()
}

fn split(value: &Value) -> Vec<&str> {
    match value.as_str() {
        Some(text) if has_several_lines(value) => text.trim().split('\n').collect(),
        text => text.into_iter().collect(),
    }
}

fn lines(diff: &Diff, before: &Value, after: &Value, style: Style) -> String {
    let old = split(before);
    let new = split(after);
    let mut text = String::new();
    for pair in align(&old, &new, |_| false) {
        let (action, line) = match pair {
            (Some(line), None) => (Action::Delete, line),
            (None, Some(line)) => (Action::Create, line),
            (Some(line), Some(_)) => (Action::NoOp, line),
            (None, None) => continue,
        };
        let shown_action = if diff.action == Action::Update { action } else { Action::NoOp };
        let _ = writeln!(text, "{}{line}", style.margin(shown_action));
    }
    text
}

fn json(diff: &Diff, before: &Value, after: &Value, style: Style) -> String {
    let decoded = compare::value(&Sides::new(before, after, &[]), &Type::Dynamic);
    let mut inner = Style { omits_null: true, ..style.inner() };
    let mut action = Action::NoOp;
    let mut remark = "";
    let mut note = style.replacement_note(diff);
    if diff.action == Action::Update && decoded.action == Action::NoOp {
        remark =
            if note.is_empty() { " # whitespace changes" } else { " # whitespace changes force replacement" };
        note = "";
        inner.shows_unchanged = true;
    } else if diff.action == Action::Update {
        action = Action::Update;
    }
    let body = print(&decoded, inner);
    if !body.contains('\n') {
        return format!("jsonencode({body}){remark}{note}");
    }
    let null = style.null_suffix(diff);
    format!(
        "jsonencode({remark}\n{}{body}{note}\n{}){null}",
        inner.margin(action),
        style.margin(Action::NoOp)
    )
}
