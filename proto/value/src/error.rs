//! The error of encoding or decoding a value.

use std::fmt;

use crate::{MAX_DEPTH, Path, Step};

/// Why a value could not be encoded or decoded, and where in it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Error {
    /// The part of the value at fault; empty for the whole.
    pub path: Path,
    /// What is wrong with it.
    pub message: String,
}

impl Error {
    /// An error about a whole value.
    pub fn new(message: impl fmt::Display) -> Self {
        Self { path: Path::default(), message: message.to_string() }
    }

    /// The same error, as seen from the value that holds the faulty one at `step`.
    #[must_use]
    pub fn within(mut self, step: Step) -> Self {
        self.path = std::iter::once(step).chain(self.path.steps().iter().cloned()).collect();
        self
    }
}

/// The depth one level further in, unless that passes the limit.
pub(crate) fn descend(depth: usize) -> Result<usize, Error> {
    if depth < MAX_DEPTH {
        Ok(depth + 1)
    } else {
        Err(Error::new(format_args!("nested deeper than the limit of {MAX_DEPTH} levels")))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.path.is_empty() {
            write!(f, "{}: ", self.path)?;
        }
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
