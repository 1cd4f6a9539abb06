//! Diagnostics as text for people.

use std::fmt::Write;

use tfacc_value::{Diagnostic, Span};

/// How many characters of a long line are shown on either side of where the span starts.
const MARGIN: usize = 100;

/// The diagnostic with its source line, the span marked under it. The text ends with a newline.
pub fn render(diagnostic: &Diagnostic) -> String {
    let severity = if diagnostic.is_error() { "Error" } else { "Warning" };
    let mut text = format!("{severity}: {}\n", diagnostic.summary);
    let attribute = (!diagnostic.attribute.is_empty()).then(|| format!("attribute {}", diagnostic.attribute));
    let subject: Vec<_> = diagnostic.address.iter().cloned().chain(attribute).collect();
    if !subject.is_empty() {
        let _ = writeln!(text, "  with {}", subject.join(", "));
    }
    text.extend(diagnostic.span.as_ref().map(excerpt));
    for line in diagnostic.detail.lines() {
        let _ = writeln!(text, "{}{line}", if line.is_empty() { "" } else { "  " });
    }
    text
}

fn excerpt(span: &Span) -> String {
    let (number, column) = span.position();
    let line = span.source().text().lines().nth(number - 1).unwrap_or_default();
    let skipped = (column - 1).saturating_sub(MARGIN);
    let shown: String =
        line.chars().skip(skipped).take(2 * MARGIN).map(|c| if c.is_control() { ' ' } else { c }).collect();
    let width = span.text().lines().next().unwrap_or_default().chars().count().clamp(1, MARGIN);
    let (gutter, indent) = (" ".repeat(number.to_string().len()), " ".repeat(column - 1 - skipped));
    format!("  on {span}\n  {number} | {shown}\n  {gutter} | {indent}{}\n", "^".repeat(width))
}
