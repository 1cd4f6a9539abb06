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
    if let Some(span) = &diagnostic.span {
        let _ = writeln!(text, "  on {span}");
        for line in excerpt(span, LongLine::Clip).lines() {
            let _ = writeln!(text, "  {line}");
        }
    }
    for line in diagnostic.detail.lines() {
        let indent = if line.is_empty() { "" } else { "  " };
        let _ = writeln!(text, "{indent}{line}");
    }
    text
}

/// What an excerpt does with a line that is too long to show.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LongLine {
    /// It shows the part around the start of the span.
    Clip,
    /// It shows nothing of it. Use this before striking secrets out, since half a secret cannot be found.
    Hide,
}

/// The line on which `span` starts, after its number, and a second line that marks the span. No newline ends it.
pub fn excerpt(span: &Span, long_line: LongLine) -> String {
    let (number, column) = span.position();
    let line = span.source().text().lines().nth(number - 1).unwrap_or_default();
    let mut indent = column - 1;
    let mut width = span.text().lines().next().unwrap_or_default().chars().count().max(1);
    let shown: String = match long_line {
        LongLine::Hide if line.chars().count() > 2 * MARGIN => return format!("{number} | (a long line)"),
        LongLine::Hide => line.replace('\t', " "),
        LongLine::Clip => {
            let skipped = indent.saturating_sub(MARGIN);
            indent -= skipped;
            width = width.min(MARGIN);
            line.chars()
                .skip(skipped)
                .take(2 * MARGIN)
                .map(|c| if c.is_control() { ' ' } else { c })
                .collect()
        }
    };
    let gutter = " ".repeat(number.to_string().len());
    format!("{number} | {shown}\n{gutter} | {}{}", " ".repeat(indent), "^".repeat(width))
}
