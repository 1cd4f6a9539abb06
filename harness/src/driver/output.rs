//! Reads what a CLI printed.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use tfacc_engine::internal::Cause;
use tfacc_value::{Diagnostic, Json, Source, Span};

use super::Underway;
use crate::case::step_kinds::Call;

/// The messages of these types. Most lines of a large run are of others, and are not worth parsing.
fn messages<'a>(stdout: &'a [u8], types: &'a [&str]) -> impl Iterator<Item = Json> + 'a {
    let lines = stdout.split(|byte| *byte == b'\n').filter_map(|line| str::from_utf8(line).ok());
    let likely =
        lines.filter(|line| types.iter().any(|wanted| line.contains(&format!("\"type\":\"{wanted}"))));
    likely.filter_map(|line| line.parse().ok())
}

fn span_in(work: &Path, file: &str, range: impl FnOnce(&str) -> Option<Range<usize>>) -> Option<Span> {
    let text = std::fs::read_to_string(work.join(file)).ok()?;
    let range = range(&text)?;
    Some(Span::new(&Source::new(file, text), range))
}

/// The diagnostics of a command that ran with `-json`.
pub(super) fn in_json(stdout: &[u8], work: &Path) -> Vec<Diagnostic> {
    messages(stdout, &["diagnostic"])
        .filter_map(|message| diagnostic_in(&message["diagnostic"], work))
        .collect()
}

fn diagnostic_in(json: &Json, work: &Path) -> Option<Diagnostic> {
    let summary = json["summary"].as_str()?;
    let detail = json["detail"].as_str().unwrap_or_default();
    let mut diagnostic = match json["severity"].as_str() {
        Some("warning") => Diagnostic::warning(summary, detail),
        _ => Diagnostic::error(summary, detail),
    };
    let range = &json["range"];
    let offset = |end: &str| usize::try_from(range[end]["byte"].as_i64()?).ok();
    if let Some(file) = range["filename"].as_str() {
        diagnostic.span = span_in(work, file, |_| Some(offset("start")?..offset("end")?));
    }
    // Terraform and OpenTofu begin this summary in different words.
    if summary.to_lowercase().ends_with("instance cannot be destroyed") {
        diagnostic.cause = Some(Cause::Protected);
    }
    diagnostic.address = json["address"].as_str().map(Into::into);
    Some(diagnostic)
}

/// The diagnostics of a command that has no `-json`. Their lines stay wrapped as the CLI wrapped them.
pub(super) fn in_text(text: &str, work: &Path) -> Vec<Diagnostic> {
    let mut diagnostics = Vec::<Diagnostic>::new();
    let mut in_snippet = false;
    let mut after_blank = true;
    for line in text.lines() {
        let begun = heading(line).filter(|_| after_blank);
        after_blank = line.is_empty();
        if let Some(begun) = begun {
            diagnostics.push(begun);
            continue;
        }
        let Some(current) = diagnostics.last_mut() else { continue };
        if in_snippet {
            in_snippet = !line.is_empty();
        } else if !current.detail.is_empty() {
            current.detail.extend(["\n", line]);
        } else if let Some(address) = line.strip_prefix("  with ") {
            current.address = Some(address.trim_end_matches(',').into());
        } else if let Some(place) = line.strip_prefix("  on ") {
            current.span = span_of_line(place, work);
            in_snippet = true;
        } else {
            current.detail.push_str(line);
        }
    }
    for diagnostic in &mut diagnostics {
        diagnostic.detail.truncate(diagnostic.detail.trim_end().len());
    }
    diagnostics
}

fn heading(line: &str) -> Option<Diagnostic> {
    match line.split_once(": ")? {
        ("Error", summary) => Some(Diagnostic::error(summary, "")),
        ("Warning", summary) => Some(Diagnostic::warning(summary, "")),
        _ => None,
    }
}

/// Whether a command that ran with `-json` got as far as its summary.
pub(super) fn has_summary(stdout: &[u8]) -> bool {
    messages(stdout, &["change_summary"]).next().is_some()
}

/// Whether a plan lists any change to a resource or an output.
pub(super) fn lists_changes(stdout: &[u8]) -> bool {
    let changes_an_output = |message: Json| {
        message["outputs"].members().values().any(|output| output["action"].as_str() != Some("noop"))
    };
    messages(stdout, &["planned_change"]).next().is_some()
        || messages(stdout, &["outputs"]).any(changes_an_output)
}

/// Reads `main.tf line 5, in resource ...`.
fn span_of_line(place: &str, work: &Path) -> Option<Span> {
    let (file, rest) = place.split_once(" line ")?;
    let number: usize = rest.split([',', ':']).next()?.parse().ok()?;
    span_in(work, file, |text| {
        let start: usize = text.split_inclusive('\n').take(number.checked_sub(1)?).map(str::len).sum();
        let line = text[start..].lines().next()?;
        Some(start + line.len() - line.trim_start().len()..start + line.len())
    })
}

/// What the command that is running has begun and not finished.
pub(super) fn underway(stdout: &[u8]) -> Vec<Underway> {
    let mut begun = BTreeMap::new();
    for message in messages(stdout, &["apply_", "refresh_"]) {
        let text = |json: &Json| json.as_str().unwrap_or_default().to_owned();
        let resource = &message["hook"]["resource"];
        let kind = text(&message["type"]);
        let call = match message["hook"]["action"].as_str() {
            Some("create") => Call::Create,
            Some("update") => Call::Update,
            Some("delete") => Call::Delete,
            _ => Call::Read,
        };
        let address = text(&resource["addr"]);
        if kind.ends_with("_start") {
            begun.insert(
                address.clone(),
                Underway { address, type_name: text(&resource["resource_type"]), call },
            );
        } else if kind != "apply_progress" {
            begun.remove(&address);
        }
    }
    begun.into_values().collect()
}
