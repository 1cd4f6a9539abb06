//! Errors and warnings as the CLI prints them.

use std::collections::HashMap;
use std::fmt::Write;

use tfacc_hcl::Outline;
use tfacc_value::{Cause, Diagnostic, Json, Span};

use super::wrap::wrap;
use crate::show::Members;

/// The diagnostics as `terraform -no-color` prints them: in its order, with warnings of one kind told once.
pub fn cli_diagnostics(diagnostics: &[Diagnostic]) -> String {
    let mut sorted: Vec<_> = diagnostics.iter().collect();
    sorted.sort_by_key(|diagnostic| (diagnostic.is_error(), diagnostic.span.as_ref().map(place_in_order)));
    sorted.dedup_by(|a, b| {
        a.cause == Some(Cause::Configuration) && (&a.span, &a.detail) == (&b.span, &b.detail)
    });
    let mut outlines = HashMap::new();
    let mut text = String::new();
    for (diagnostic, similar) in without_similar_warnings(sorted) {
        let severity = if diagnostic.is_error() { "Error" } else { "Warning" };
        let _ = write!(text, "\n{severity}: {}\n\n", diagnostic.summary);
        // The engine knows where these errors belong, but the CLI does not print that.
        let shows_address =
            !matches!(diagnostic.cause, Some(Cause::Protected | Cause::ProviderBug | Cause::Configuration));
        let shows_source = diagnostic.cause != Some(Cause::ProviderBug);
        if let Some(address) = diagnostic.address.as_ref().filter(|_| shows_address) {
            let _ = writeln!(text, "  with {address},");
        }
        if let Some(span) = diagnostic.span.as_ref().filter(|_| shows_source) {
            let outline = outlines.entry(span.file()).or_insert_with(|| Outline::of(span.source()));
            write_source(&mut text, span, outline);
        }
        let detail = detail(diagnostic, similar);
        if !detail.is_empty() {
            let _ = writeln!(text, "{}", wrap(&detail));
        }
    }
    text
}

/// The `diagnostic` member of a message in a CLI's JSON output, without its snippet.
pub fn diagnostic_json(diagnostic: &Diagnostic) -> Json {
    let mut members = Members::new();
    members.add("severity", if diagnostic.is_error() { "error" } else { "warning" });
    members.add("summary", diagnostic.summary.as_str());
    members.add("detail", diagnostic.detail.as_str());
    members.add_some("address", diagnostic.address.as_deref());
    if let Some(span) = &diagnostic.span {
        let length = span.range().len();
        let end = span.slice(length..length);
        let range =
            [("filename", span.file().into()), ("start", start_json(span)), ("end", start_json(&end))];
        members.add("range", Json::object(range));
    }
    members.into()
}

fn start_json(span: &Span) -> Json {
    let (line, column) = span.position();
    Json::object([("line", line.into()), ("column", column.into()), ("byte", span.range().start.into())])
}

/// The root module's files come before those in folders.
fn place_in_order(span: &Span) -> (usize, &str, usize, usize) {
    (span.file().matches('/').count(), span.file(), span.range().start, span.range().end)
}

/// Each diagnostic that is shown, with the number of later warnings that it stands for.
fn without_similar_warnings(diagnostics: Vec<&Diagnostic>) -> Vec<(&Diagnostic, usize)> {
    let mut shown = Vec::new();
    let mut positions = HashMap::new();
    for diagnostic in diagnostics {
        let is_from_check = diagnostic.summary.starts_with("Check block assertion");
        if diagnostic.is_error() || diagnostic.span.is_none() || is_from_check {
            shown.push((diagnostic, 0));
            continue;
        }
        let position = *positions.entry(&diagnostic.summary).or_insert(shown.len());
        match shown.get_mut(position) {
            Some((_, similar)) => *similar += 1,
            None => shown.push((diagnostic, 0)),
        }
    }
    shown
}

fn detail(diagnostic: &Diagnostic, similar: usize) -> String {
    let detail = &diagnostic.detail;
    let separator = if detail.is_empty() { "" } else { "\n\n" };
    match similar {
        0 => detail.clone(),
        1 => format!("{detail}{separator}(and one more similar warning elsewhere)"),
        _ => format!("{detail}{separator}(and {similar} more similar warnings elsewhere)"),
    }
}

fn write_source(text: &mut String, span: &Span, outline: &Outline) {
    let (first_line, _) = span.position();
    let file = span.file();
    // Text from the command line or the environment has a name in angle brackets.
    if file.starts_with('<') {
        let _ = write!(text, "  on {file} line {first_line}:\n  (source code not available)\n\n");
        return;
    }
    let block = outline.block_at(span.range().start).map(|block| format!(", in {block}")).unwrap_or_default();
    let _ = writeln!(text, "  on {file} line {first_line}{block}:");
    let line_count = span.text().lines().count().max(1);
    let mut lines = span.source().text().lines().skip(first_line - 1);
    for number in first_line..first_line + line_count {
        let _ = writeln!(text, "{number:4}: {}", lines.next().unwrap_or_default());
    }
    text.push('\n');
}
