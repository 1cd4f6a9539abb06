//! Small helpers that the whole crate uses.

mod environment;
pub(crate) mod limits;

use std::sync::{Mutex, MutexGuard, PoisonError};

use tfacc_value::{Diagnostic, Diagnostics, Error, Marks, Path, Span, Type, Value};

pub(crate) use self::environment::EnvironmentVariables;

/// The release of Terraform whose answers the engine gives. Providers and state files are told this version.
pub const TERRAFORM_VERSION: &str = "1.15.5";

pub(crate) type Fallible<T = ()> = Result<T, Diagnostics>;

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn fail<T>(summary: impl Into<String>, detail: impl Into<String>) -> Fallible<T> {
    Err(Diagnostic::error(summary, detail).into())
}

pub(crate) fn fail_at<T>(span: &Span, summary: impl Into<String>, detail: impl Into<String>) -> Fallible<T> {
    Err(span.error(summary, detail).into())
}

pub(crate) fn fail_if_any(errors: impl IntoIterator<Item = Diagnostic>) -> Fallible {
    let errors: Diagnostics = errors.into_iter().collect();
    if errors.is_empty() { Ok(()) } else { Err(errors) }
}

/// Fails with the errors of all `results`.
pub(crate) fn all_succeeded(results: impl IntoIterator<Item = Fallible>) -> Fallible {
    fail_if_any(results.into_iter().filter_map(Result::err).flatten())
}

/// The value, or else `None` after adding the errors to `diagnostics`.
pub(crate) fn ok_or_report<T>(result: Fallible<T>, diagnostics: &mut Diagnostics) -> Option<T> {
    result.map_err(|errors| diagnostics.extend(errors)).ok()
}

/// `diagnostics`, with an address and a span for those that have none.
pub(crate) fn with_default_place(
    mut diagnostics: Diagnostics,
    address: Option<&str>,
    span: Option<&Span>,
) -> Diagnostics {
    for diagnostic in diagnostics.iter_mut() {
        if diagnostic.address.is_none() {
            diagnostic.address = address.map(str::to_owned);
        }
        if diagnostic.span.is_none() {
            diagnostic.span = span.cloned();
        }
    }
    diagnostics
}

/// A width in a format string panics above 65,535, and a key may be longer.
pub(crate) fn padded(text: &str, width: usize) -> String {
    text.to_owned() + &" ".repeat(width.saturating_sub(text.chars().count()))
}

pub(crate) fn untyped_unknown() -> Value {
    Value::unknown(Type::Dynamic)
}

pub(crate) fn untyped_null() -> Value {
    Value::null(Type::Dynamic)
}

/// Whether two values are known to be equal, whatever their marks.
pub(crate) fn known_equal(a: &Value, b: &Value) -> bool {
    tfacc_hcl::equals(a, b) == Some(true)
}

/// The word for why a value with these marks is not shown, if it is not.
pub(crate) fn secrecy(marks: Marks) -> Option<&'static str> {
    if marks.has(Marks::SENSITIVE) {
        Some("sensitive")
    } else if marks.has(Marks::EPHEMERAL) {
        Some("ephemeral")
    } else {
        None
    }
}

/// A path as it follows a name, so with a dot before its first attribute.
pub(crate) fn dotted(path: &Path) -> String {
    path.steps().iter().map(ToString::to_string).collect()
}

/// The error's message, after the path to the part that it is about.
pub(crate) fn with_path(error: &Error) -> String {
    if error.path.is_empty() {
        error.message.clone()
    } else {
        format!("{}: {}", dotted(&error.path), error.message)
    }
}

/// Where a span starts, as `main.tf:2,11`.
pub(crate) fn start_of(span: &Span) -> String {
    let (line, column) = span.position();
    format!("{}:{line},{column}", span.file())
}

/// Diagnostics as Terraform quotes them inside another.
pub(crate) fn in_one_text(diagnostics: &[Diagnostic]) -> String {
    let line = |diagnostic: &Diagnostic| match diagnostic.detail.as_str() {
        "" => diagnostic.summary.clone(),
        detail => format!("{}: {detail}", diagnostic.summary),
    };
    if let [only] = diagnostics {
        return line(only);
    }
    let list: String = diagnostics.iter().map(|diagnostic| format!("\n- {}", line(diagnostic))).collect();
    format!("{} problems:\n{list}", diagnostics.len())
}

#[cfg(test)]
mod tests {
    use crate::support::padded;

    #[test]
    fn text_is_padded_to_any_width() {
        assert_eq!(padded("é", 3), "é  ");
        assert_eq!(padded("a", 70_000).len(), 70_000);
    }
}
