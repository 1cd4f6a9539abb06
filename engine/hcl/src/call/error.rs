//! Why a call fails, and the refusal of results that are too large.

use crate::support::limits::{MAX_NESTING, MAX_VALUE_BYTES, MAX_VALUE_PARTS, too_deep, too_large};
use std::fmt::Display;
use tfacc_value::{Diagnostic, Marks, Span, Value};

/// Why a function failed. The message starts in lower case and has no full stop.
#[derive(Clone, Debug)]
pub struct CallError {
    pub(crate) argument: Option<usize>,
    pub(crate) message: String,
    /// What to say instead if an argument is sensitive, where `message` quotes one.
    pub(crate) discreet: Option<String>,
    pub(crate) over_limit: Option<fn(&Span) -> Diagnostic>,
}

impl CallError {
    /// Reported as `Error in function call`.
    pub fn new(message: impl Display) -> Self {
        Self { argument: None, message: message.to_string(), discreet: None, over_limit: None }
    }

    /// Reported as `Invalid function argument`, at the argument in this position.
    pub fn argument(position: usize, message: impl Display) -> Self {
        Self { argument: Some(position), ..Self::new(message) }
    }

    /// For a message that holds a part of an argument.
    pub(crate) fn quoting(message: impl Display) -> Self {
        Self::new(message).or_if_sensitive("the reason is not shown, since it would quote a sensitive value")
    }

    pub(crate) fn or_if_sensitive(self, discreet: impl Display) -> Self {
        Self { discreet: Some(discreet.to_string()), ..self }
    }

    /// Blames the argument in this position.
    pub(crate) fn at(self, position: usize) -> Self {
        Self { argument: Some(position), ..self }
    }

    /// The error as it may be shown for arguments with these marks.
    pub(crate) fn for_marks(self, marks: Marks) -> Self {
        match self.discreet {
            Some(message) if !marks.is_empty() => Self { message, discreet: None, ..self },
            _ => self,
        }
    }
}

/// Refuses a result of this many parts and bytes before it is built. `try` does not catch the refusal.
pub(crate) fn check_size(parts: usize, bytes: usize) -> Result<(), CallError> {
    if parts > MAX_VALUE_PARTS || bytes > MAX_VALUE_BYTES {
        return Err(CallError { over_limit: Some(too_large), ..CallError::new("the result is too large") });
    }
    Ok(())
}

/// Refuses a result that nests this deep, in the same way.
pub(crate) fn check_depth(depth: usize) -> Result<(), CallError> {
    if depth > MAX_NESTING {
        return Err(CallError {
            over_limit: Some(too_deep),
            ..CallError::new("the result nests too deeply")
        });
    }
    Ok(())
}

/// Refuses a result that will hold all these values.
pub(crate) fn check_total<'a>(values: impl IntoIterator<Item = &'a Value>) -> Result<(), CallError> {
    let mut parts = 0;
    let mut size = 0;
    for value in values {
        parts += value.parts();
        size += value.size();
        check_size(parts, size.saturating_sub(MAX_VALUE_PARTS))?;
    }
    Ok(())
}

/// Appends to a result, unless that would make it too large.
pub(crate) fn push_text(result: &mut String, text: &str) -> Result<(), CallError> {
    check_size(0, result.len() + text.len())?;
    result.push_str(text);
    Ok(())
}
