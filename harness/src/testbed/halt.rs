//! Why a step or a teardown went no further.

use crate::report::Phase;

#[derive(Debug, PartialEq)]
pub(crate) enum Halt {
    /// The engine gave errors, which the step may have expected.
    Errors(Phase),
    /// The reason is among the findings.
    Failed,
    Skipped(String),
    /// A call will not return, so this process cannot go on.
    Stuck,
}
