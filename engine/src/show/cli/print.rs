//! Laying a difference out in lines.

use std::collections::BTreeMap;
use std::fmt::Write;

use tfacc_hcl::is_identifier;
use tfacc_value::go_quote;

use super::diff::{Blocks, Diff, Holder, Notice, Origin, Shape};
use super::strings;
use crate::plan::Action;
use crate::support::padded;

/// The attributes that are shown even if they do not change, since they say which object is meant.
const IDENTIFYING: [&str; 3] = ["id", "name", "tags"];

/// How the place of a value bears on its text.
#[derive(Clone, Copy, Default)]
pub(super) struct Style {
    pub depth: usize,
    pub shows_unchanged: bool,
    pub hides_symbols: bool,
    /// No `-> null` follows a value that is removed.
    pub omits_null: bool,
    /// The collection around the value forces a replacement, and leaves it to the value to say so.
    pub inherits_replacement: bool,
}

impl Style {
    /// The style of a part.
    pub fn inner(self) -> Self {
        Self {
            depth: self.depth + 1,
            shows_unchanged: self.shows_unchanged,
            hides_symbols: self.hides_symbols,
            ..Self::default()
        }
    }

    /// What starts a line at this depth.
    pub fn margin(self, action: Action) -> String {
        let shown = if self.hides_symbols { Action::NoOp } else { action };
        format!("{}{} ", "    ".repeat(self.depth), symbol(shown))
    }

    pub fn null_suffix(self, diff: &Diff) -> &'static str {
        if diff.action == Action::Delete && !self.omits_null { " -> null" } else { "" }
    }

    pub fn replacement_note(self, diff: &Diff) -> &'static str {
        if diff.forces_replacement || self.inherits_replacement { " # forces replacement" } else { "" }
    }

    fn hides(self, diff: &Diff) -> bool {
        diff.action == Action::NoOp && !self.shows_unchanged
    }
}

pub(super) fn symbol(action: Action) -> &'static str {
    match action {
        Action::NoOp => "   ",
        Action::Create => "  +",
        Action::Read => " <=",
        Action::Update => "  ~",
        Action::Delete => "  -",
        Action::DeleteThenCreate => "-/+",
        Action::CreateThenDelete => "+/-",
        Action::Forget => " .",
    }
}

/// The text of a value, from just after its `=`. No newline ends it.
pub(super) fn print(diff: &Diff, style: Style) -> String {
    let null = style.null_suffix(diff);
    let note = style.replacement_note(diff);
    let old_style = Style { omits_null: true, inherits_replacement: false, ..style };
    match &diff.shape {
        Shape::Primitive { before, after } => strings::primitive(diff, before, after, style),
        Shape::Sensitive { holder: Holder::Attribute, .. } => format!("(sensitive value){null}{note}"),
        Shape::Sensitive { holder: Holder::Block, .. } => {
            let margin = style.margin(Action::NoOp);
            format!(
                "{{{note}\n{margin}  # At least one attribute in this block is (or was) sensitive,\n\
                 {margin}  # so its contents will not be displayed.\n{margin}}}"
            )
        }
        Shape::Unknown { before: None } => format!("(known after apply){note}"),
        Shape::Unknown { before: Some(before) } => {
            format!("{} -> (known after apply){note}", print(before, old_style))
        }
        Shape::WriteOnly { is_sensitive: true } => format!("(sensitive, write-only attribute){null}{note}"),
        Shape::WriteOnly { is_sensitive: false } => format!("(write-only attribute){null}{note}"),
        Shape::TypeChange { before, after } => {
            format!("{} -> {}{note}", print(before, old_style), print(after, old_style))
        }
        Shape::Object(origin, parts) => {
            let inner = Style { omits_null: *origin == Origin::Type, ..style.inner() };
            enclose(['{', '}'], &attribute_lines(parts, inner), note, null, style)
        }
        Shape::Map(Origin::Type, parts) => {
            enclose(['{', '}'], &entry_lines(parts, Origin::Type, style.inner()), note, null, style)
        }
        Shape::Map(origin, parts) => {
            let inner =
                Style { omits_null: true, inherits_replacement: diff.forces_replacement, ..style.inner() };
            enclose(
                ['{', '}'],
                &entry_lines(parts, *origin, inner),
                if parts.is_empty() { note } else { "" },
                null,
                style,
            )
        }
        Shape::List(Origin::Type, parts) => {
            let inner = Style { omits_null: true, ..style.inner() };
            enclose(['[', ']'], &element_lines_with_neighbours(parts, inner), note, null, style)
        }
        Shape::Set(Origin::NestedAttribute, parts) if !parts.is_empty() => {
            let inner =
                Style { omits_null: true, inherits_replacement: diff.forces_replacement, ..style.inner() };
            enclose(['[', ']'], &element_lines(parts, inner), "", null, style)
        }
        Shape::List(_, parts) | Shape::Set(_, parts) => enclose(
            ['[', ']'],
            &element_lines(parts, Style { omits_null: true, ..style.inner() }),
            note,
            null,
            style,
        ),
        Shape::Block { attributes, blocks } => {
            let mut lines = attribute_lines(attributes, style.inner());
            lines += &block_lines(blocks, if attributes.is_empty() { "" } else { "\n" }, style.inner());
            if lines.is_empty() && blocks.iter().any(|blocks| !blocks.is_null) {
                return format!("{{{note}\n{}}}", style.margin(Action::NoOp));
            }
            enclose(['{', '}'], &lines, note, "", style)
        }
    }
}

fn enclose([open, close]: [char; 2], lines: &str, note: &str, null: &str, style: Style) -> String {
    if lines.is_empty() {
        return format!("{open}{close}{null}{note}");
    }
    format!("{open}{note}\n{lines}{}{close}{null}", style.margin(Action::NoOp))
}

/// Writes a part on a line of its own, between `prefix` and `suffix`.
fn write_line(lines: &mut String, prefix: &str, part: &Diff, suffix: &str, style: Style) {
    if let Shape::Sensitive { holder, notice: Some(notice) } = part.shape {
        write_notice(lines, holder, notice, style);
    }
    let _ = writeln!(lines, "{}{prefix}{}{suffix}", style.margin(part.action), print(part, style));
}

fn write_notice(lines: &mut String, holder: Holder, notice: Notice, style: Style) {
    let indent = "    ".repeat(style.depth);
    let what = if holder == Holder::Block { "block" } else { "attribute value" };
    let (first, second) = if notice.is_now_sensitive {
        ("will be marked as sensitive and will not", "display in UI output after applying this change.")
    } else {
        ("will no longer be marked as sensitive", "after applying this change.")
    };
    let unchanged = if notice.is_value_unchanged { " The value is unchanged." } else { "" };
    let _ = writeln!(lines, "{indent}  # Warning: this {what} {first}\n{indent}  # {second}{unchanged}");
}

fn write_hidden(lines: &mut String, count: usize, noun: &str, style: Style) {
    if count > 0 {
        let plural = if count == 1 { "" } else { "s" };
        let _ = writeln!(lines, "{}# ({count} unchanged {noun}{plural} hidden)", style.margin(Action::NoOp));
    }
}

fn attribute_lines(parts: &BTreeMap<String, Diff>, style: Style) -> String {
    let shown_name = |name: &String| if is_identifier(name) { name.clone() } else { go_quote(name) };
    let width = parts.keys().map(|name| shown_name(name).len()).max().unwrap_or(0);
    let mut lines = String::new();
    let mut hidden = 0;
    for (name, part) in parts {
        let style =
            Style { shows_unchanged: style.shows_unchanged || IDENTIFYING.contains(&name.as_str()), ..style };
        if style.hides(part) {
            hidden += 1;
        } else {
            write_line(&mut lines, &format!("{} = ", padded(&shown_name(name), width)), part, "", style);
        }
    }
    write_hidden(&mut lines, hidden, "attribute", style);
    lines
}

fn entry_lines(parts: &BTreeMap<String, Diff>, origin: Origin, style: Style) -> String {
    let (width, comma) = match origin {
        Origin::Type => (parts.keys().map(|key| go_quote(key).len()).max().unwrap_or(0), ""),
        Origin::NestedAttribute => (0, ","),
    };
    let mut lines = String::new();
    for (key, part) in parts.iter().filter(|(_, part)| !style.hides(part)) {
        write_line(&mut lines, &format!("{} = ", padded(&go_quote(key), width)), part, comma, style);
    }
    write_hidden(&mut lines, parts.values().filter(|part| style.hides(part)).count(), "element", style);
    lines
}

fn element_lines(parts: &[Diff], style: Style) -> String {
    let mut lines = String::new();
    for part in parts.iter().filter(|part| !style.hides(part)) {
        write_line(&mut lines, "", part, ",", style);
    }
    write_hidden(&mut lines, parts.iter().filter(|part| style.hides(part)).count(), "element", style);
    lines
}

/// The elements that change, each between its two neighbours.
fn element_lines_with_neighbours(parts: &[Diff], style: Style) -> String {
    let mut lines = String::new();
    let mut hidden = 0;
    for (index, part) in parts.iter().enumerate() {
        let nearby = &parts[index.saturating_sub(1)..parts.len().min(index + 2)];
        if nearby.iter().all(|near| style.hides(near)) {
            hidden += 1;
            continue;
        }
        write_hidden(&mut lines, std::mem::take(&mut hidden), "element", style);
        let shows_unchanged = style.shows_unchanged || part.action == Action::NoOp;
        write_line(&mut lines, "", part, ",", Style { shows_unchanged, ..style });
    }
    write_hidden(&mut lines, hidden, "element", style);
    lines
}

/// `gap` goes before the blocks of each type.
fn block_lines(all: &[Blocks], gap: &str, style: Style) -> String {
    let mut lines = String::new();
    let mut hidden = 0;
    for Blocks { name, forces_replacement, items, .. } in all {
        let style = Style { inherits_replacement: *forces_replacement, ..style };
        let shown: Vec<_> = items.iter().filter(|(_, block)| !style.hides(block)).collect();
        hidden += items.len() - shown.len();
        if !shown.is_empty() {
            lines += gap;
        }
        for (label, block) in shown {
            let label = label.as_ref().map(|label| format!("{} ", go_quote(label))).unwrap_or_default();
            write_line(&mut lines, &format!("{name} {label}"), block, "", style);
        }
    }
    if hidden > 0 {
        lines.push('\n');
    }
    write_hidden(&mut lines, hidden, "block", style);
    lines
}
