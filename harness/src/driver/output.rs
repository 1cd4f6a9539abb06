//! Reads what a CLI printed.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use tfacc_engine::internal::Cause;
use tfacc_value::{Diagnostic, Json, Source, Span};

use super::Underway;
use crate::case::step_kinds::Call;
use crate::view::events::{Events, Found};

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

/// A CLI's complaint about a feature that it lacks must not pass for the error that a step expects.
pub(super) fn mark_missing_feature(diagnostic: &mut Diagnostic) {
    let Diagnostic { summary, detail, .. } = &*diagnostic;
    let lack = if summary == "Failed to parse command-line flags" && detail.contains("-allow-deferral") {
        "cannot defer"
    } else if summary.contains("-enable-pluggable-state-storage-experiment")
        || (summary == "Unsupported block type" && detail.contains("\"state_store\""))
    {
        "has no state stores"
    } else {
        return;
    };
    diagnostic.summary =
        format!("this CLI {lack}; use the embedded engine, or an experimental build of Terraform");
    diagnostic.cause = Some(Cause::Unsupported);
}

/// Whether a command that ran with `-json` got as far as its summary.
pub(super) fn has_summary(stdout: &[u8]) -> bool {
    messages(stdout, &["change_summary", "list_complete"]).next().is_some()
}

/// What a command that ran with `-json` has said of actions and lists.
pub(super) fn events_in(stdout: &[u8]) -> Events {
    events(messages(stdout, &["action_", "list_"]))
}

pub(super) fn events(messages: impl IntoIterator<Item = Json>) -> Events {
    let text = |json: &Json| json.as_str().unwrap_or_default().to_owned();
    let mut events = Events::default();
    let mut unfinished = BTreeMap::<_, Vec<_>>::new();
    for message in messages {
        match message["type"].as_str() {
            Some("action_start" | "action_progress") => {
                let hook = &message["hook"];
                let progress = events.progress.entry(text(&hook["action"]["addr"])).or_default();
                progress.extend(hook["message"].as_str().map(str::to_owned));
            }
            Some("list_resource_found") => {
                let found = &message["list_resource_found"];
                unfinished.entry(text(&found["address"])).or_default().push(Found {
                    type_name: text(&found["resource_type"]),
                    display_name: text(&found["display_name"]),
                    identity: found["identity"].clone(),
                    object: found["resource_object"].clone(),
                });
            }
            Some("list_complete") => {
                let address = text(&message["list_complete"]["address"]);
                let results = unfinished.remove(&address).unwrap_or_default();
                events.lists.insert(address, results);
            }
            _ => {}
        }
    }
    events
}

/// Whether a plan lists any change to a resource or an output.
pub(super) fn lists_changes(stdout: &[u8]) -> bool {
    let changes_an_output = |message: Json| {
        message["outputs"].members().values().any(|output| output["action"].as_str() != Some("noop"))
    };
    messages(stdout, &["planned_change", "planned_action_invocation"]).next().is_some()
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
