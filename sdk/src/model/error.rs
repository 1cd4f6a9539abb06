//! What a handler fails with.

use std::{fmt, io};

use tfacc_proto::message::Deferred;
use tfacc_value::{Diagnostic, Path, Value};

use super::convert::Model;

/// The result of a handler.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure, which the user sees as an error diagnostic. `?` makes one of a standard error, an
/// `anyhow::Error` or a `Box<dyn Error>`.
pub struct Error(Box<Failure>);

struct Failure {
    diagnostic: Diagnostic,
    state: Option<Value>,
    deferral: Option<Deferred>,
}

impl Error {
    /// An error with this one-line summary.
    pub fn new(summary: impl Into<String>) -> Self {
        Self(Box::new(Failure { diagnostic: Diagnostic::error(summary, ""), state: None, deferral: None }))
    }

    /// Converts the one common kind of error that `?` cannot: write `.map_err(Error::boxed)?`.
    pub fn boxed(error: Box<dyn std::error::Error + Send + Sync>) -> Self {
        Self::of_chain(&*error)
    }

    /// Sets the explanation under the summary.
    #[must_use]
    pub fn detail(mut self, detail: impl Into<String>) -> Self {
        self.0.diagnostic.detail = detail.into();
        self
    }

    /// Points at an attribute, given by its name or by a [`Path`].
    #[must_use]
    pub fn at(mut self, attribute: impl Into<Path>) -> Self {
        self.0.diagnostic.attribute = attribute.into();
        self
    }

    /// Says what exists despite the failure, as [`Context::record`](crate::Context::record) does.
    #[must_use]
    pub fn with_state(mut self, state: impl Model) -> Self {
        self.0.state = Some(state.to_value());
        self
    }

    /// Puts the work off to a later plan if the host allows that, and is then a warning. Otherwise it stays an error.
    ///
    /// A read, a plan, an import and an `open` can be put off. What changes the world cannot.
    #[must_use]
    pub fn defer(mut self, reason: Deferred) -> Self {
        self.0.deferral = Some(reason);
        self
    }

    pub(crate) fn deferral(&self) -> Option<Deferred> {
        self.0.deferral
    }

    /// Moves the error to a part of the value at `outer`.
    pub(crate) fn within(self, outer: &Path) -> Self {
        let path: Path = outer.steps().iter().chain(self.0.diagnostic.attribute.steps()).cloned().collect();
        self.at(path)
    }

    pub(crate) fn of_value(summary: &str, error: tfacc_value::Error) -> Self {
        Self::new(summary).detail(error.to_string()).at(error.path)
    }

    pub(crate) fn into_parts(self) -> (Diagnostic, Option<Value>) {
        (self.0.diagnostic, self.0.state)
    }

    fn of_chain(error: &dyn std::error::Error) -> Self {
        let causes = std::iter::successors(error.source(), |cause| cause.source()).take(32);
        Self::new(error.to_string()).detail(causes.map(ToString::to_string).collect::<Vec<_>>().join(": "))
    }
}

/// The error's message becomes the summary, and its causes the detail.
impl<'a, E: Into<Box<dyn std::error::Error + 'a>>> From<E> for Error {
    fn from(error: E) -> Self {
        Self::of_chain(&*error.into())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.diagnostic.fmt(f)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Error").field(&self.0.diagnostic).finish()
    }
}

mod sealed {
    pub trait Sealed {}
    impl<T, E> Sealed for Result<T, E> {}
}

/// Adds to the error in a result.
pub trait Explain<T>: sealed::Sealed {
    /// Points the error at an attribute.
    fn at(self, attribute: impl Into<Path>) -> Result<T>;

    /// Gives the error a new summary. What it said before becomes the detail.
    fn summary(self, summary: impl Into<String>) -> Result<T>;
}

impl<T, E: Into<Error>> Explain<T> for Result<T, E> {
    fn at(self, attribute: impl Into<Path>) -> Result<T> {
        self.map_err(|error| error.into().at(attribute))
    }

    fn summary(self, summary: impl Into<String>) -> Result<T> {
        self.map_err(|error| {
            let mut error: Error = error.into();
            let detail = error.to_string();
            error.0.diagnostic.summary = summary.into();
            error.detail(detail)
        })
    }
}

/// Tells a missing file from a failure.
pub trait Found<T>: sealed::Sealed {
    /// Turns `NotFound` into `None`.
    fn found(self) -> io::Result<Option<T>>;
}

impl<T> Found<T> for io::Result<T> {
    fn found(self) -> io::Result<Option<T>> {
        match self {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            outcome => outcome.map(Some),
        }
    }
}
