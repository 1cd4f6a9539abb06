//! What a function can ask of the evaluator.

use super::CallError;

/// The kind of template that is being rendered.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Template {
    File,
    String,
}

impl Template {
    /// Why this function cannot be called from within the template, if it cannot.
    pub fn forbids(self, function: &str) -> Option<CallError> {
        if function.starts_with("template") {
            return Some(CallError::new(format_args!(
                "cannot recursively call {function} from inside another template function"
            )));
        }
        let reads_files = self == Self::String && function.starts_with("file");
        reads_files
            .then(|| CallError::new("cannot use filesystem access functions in templatestring templates"))
    }
}
