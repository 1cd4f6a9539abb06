//! Places in a file, as the details of errors name them.

use tfacc_value::{Diagnostic, Span};

/// The span as `main.tf:2,11-13`, or over several lines as `main.tf:2,11-4,2`.
pub fn place(span: &Span) -> String {
    let (line, column) = span.position();
    let (last_line, last_column) = end_of(span).position();
    if line == last_line {
        format!("{}:{line},{column}-{last_column}", span.file())
    } else {
        format!("{}:{line},{column}-{last_line},{last_column}", span.file())
    }
}

/// The empty span just after this one.
pub(crate) fn end_of(span: &Span) -> Span {
    let length = span.range().len();
    span.slice(length..length)
}

/// The error as one sentence, for the detail of another.
pub(crate) fn in_one_line(error: &Diagnostic) -> String {
    let at = error.span.as_ref().map_or_else(|| "<nil>".into(), place);
    format!("{at}: {}; {}", error.summary, error.detail)
}
