//! What a step or a teardown has found so far.

use super::{DiagnosticReport, Failure, Leak};

#[derive(Default)]
pub(crate) struct Findings {
    pub failures: Vec<Failure>,
    pub warnings: Vec<String>,
    /// Only a verbose report shows these.
    pub notes: Vec<String>,
    pub diagnostics: Vec<DiagnosticReport>,
    pub leaks: Vec<Leak>,
    pub not_checked: Vec<String>,
}

impl Findings {
    pub fn append(&mut self, other: Self) {
        self.failures.extend(other.failures);
        self.warnings.extend(other.warnings);
        self.notes.extend(other.notes);
        self.diagnostics.extend(other.diagnostics);
        self.leaks.extend(other.leaks);
        self.not_checked.extend(other.not_checked);
    }

    /// Takes everything. Each look of a census says anew what it could not see, so that is given once.
    pub fn take(&mut self) -> Self {
        self.not_checked.sort();
        self.not_checked.dedup();
        std::mem::take(self)
    }
}
