//! Errors and warnings, and the configuration text that they point at.

use std::fmt;
use std::ops::{Deref, DerefMut, Range};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Path;

/// Whether a diagnostic ends the operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// It does.
    Error,
    /// It does not.
    Warning,
}

/// Why tfacc itself raised an error, where a caller acts on the reason.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The embedded engine does not implement something that a real CLI does.
    Unsupported,
    /// The state file could not be written.
    StateNotSaved,
    /// An object that is to be destroyed has `prevent_destroy`.
    Protected,
    /// A plugin sent a schema that cannot be used.
    InvalidSchema,
    /// A provider has broken a rule of the protocol.
    ProviderBug,
    /// The configuration is at fault, whichever instance has found that.
    Configuration,
}

/// An error or a warning, from a provider or an engine.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Diagnostic {
    /// Error or warning.
    pub severity: Severity,
    /// A short title.
    pub summary: String,
    /// The explanation; may be empty.
    pub detail: String,
    /// The attribute that it is about; empty if none.
    pub attribute: Path,
    /// The resource or provider that it is about.
    pub address: Option<String>,
    /// The configuration text that it is about.
    pub span: Option<Span>,
    /// Never set on what a provider or a CLI says.
    #[doc(hidden)]
    pub cause: Option<Cause>,
}

impl Diagnostic {
    /// An error.
    pub fn error(summary: impl Into<String>, detail: impl Into<String>) -> Self {
        Self {
            severity: Severity::Error,
            summary: summary.into(),
            detail: detail.into(),
            attribute: Path::default(),
            address: None,
            span: None,
            cause: None,
        }
    }

    /// A warning.
    pub fn warning(summary: impl Into<String>, detail: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(summary, detail) }
    }

    /// Names the attribute.
    #[must_use]
    pub fn with_attribute(self, attribute: impl Into<Path>) -> Self {
        Self { attribute: attribute.into(), ..self }
    }

    /// Names the resource or provider.
    #[must_use]
    pub fn with_address(self, address: impl Into<String>) -> Self {
        Self { address: Some(address.into()), ..self }
    }

    /// Points at configuration text.
    #[must_use]
    #[doc(hidden)]
    pub fn with_span(self, span: &Span) -> Self {
        Self { span: Some(span.clone()), ..self }
    }

    /// Says why tfacc raised it.
    #[must_use]
    #[doc(hidden)]
    pub fn with_cause(self, cause: Cause) -> Self {
        Self { cause: Some(cause), ..self }
    }

    /// Whether this is an error.
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(span) = &self.span {
            write!(f, "{span}: ")?;
        }
        f.write_str(&self.summary)?;
        if self.detail.is_empty() { Ok(()) } else { write!(f, ": {}", self.detail) }
    }
}

impl std::error::Error for Diagnostic {}

/// Diagnostics in the order in which they arose. It dereferences to a `Vec`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Diagnostics(Vec<Diagnostic>);

impl Diagnostics {
    /// None yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether any is an error.
    pub fn has_errors(&self) -> bool {
        self.0.iter().any(Diagnostic::is_error)
    }
}

impl Deref for Diagnostics {
    type Target = Vec<Diagnostic>;
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for Diagnostics {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

impl From<Diagnostic> for Diagnostics {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(vec![diagnostic])
    }
}

impl FromIterator<Diagnostic> for Diagnostics {
    fn from_iter<I: IntoIterator<Item = Diagnostic>>(diagnostics: I) -> Self {
        Self(diagnostics.into_iter().collect())
    }
}

impl IntoIterator for Diagnostics {
    type Item = Diagnostic;
    type IntoIter = std::vec::IntoIter<Diagnostic>;
    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(Diagnostic::to_string).collect::<Vec<_>>().join("\n"))
    }
}

impl std::error::Error for Diagnostics {}

/// The name and text of a configuration file.
#[derive(PartialEq, Eq)]
pub struct Source {
    name: String,
    text: String,
}

impl Source {
    /// A file for spans to point into.
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Arc<Self> {
        Arc::new(Self { name: name.into(), text: text.into() })
    }

    /// The file's name, as messages show it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The file's text.
    pub fn text(&self) -> &str {
        &self.text
    }
}

/// A stretch of a configuration file. It prints as `file:line:column`.
#[derive(Clone, PartialEq, Eq)]
pub struct Span {
    source: Arc<Source>,
    start: u32,
    end: u32,
}

impl Span {
    /// The bytes `range` of `source`, cut to fit its text and widened to whole characters.
    #[doc(hidden)]
    pub fn new(source: &Arc<Source>, range: Range<usize>) -> Self {
        let start = source.text.floor_char_boundary(range.start);
        let end = source.text.ceil_char_boundary(range.end).max(start);
        let narrow = |offset| u32::try_from(offset).unwrap_or(0);
        Self { source: Arc::clone(source), start: narrow(start), end: narrow(end) }
    }

    /// From the start of this span to the end of `last`.
    #[must_use]
    #[doc(hidden)]
    pub fn to(&self, last: &Self) -> Self {
        Self::new(&self.source, self.range().start..last.range().end)
    }

    /// The bytes `range` of this span's own text.
    #[must_use]
    #[doc(hidden)]
    pub fn slice(&self, range: Range<usize>) -> Self {
        Self::new(&self.source, self.range().start + range.start..self.range().start + range.end)
    }

    /// An error that points here.
    #[doc(hidden)]
    pub fn error(&self, summary: impl Into<String>, detail: impl Into<String>) -> Diagnostic {
        Diagnostic::error(summary, detail).with_span(self)
    }

    /// A warning that points here.
    #[doc(hidden)]
    pub fn warning(&self, summary: impl Into<String>, detail: impl Into<String>) -> Diagnostic {
        Diagnostic::warning(summary, detail).with_span(self)
    }

    /// The file.
    #[doc(hidden)]
    pub fn source(&self) -> &Arc<Source> {
        &self.source
    }

    /// The byte offsets in the file.
    #[doc(hidden)]
    pub fn range(&self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    /// The text within the span.
    pub fn text(&self) -> &str {
        self.source.text.get(self.range()).unwrap_or_default()
    }

    /// The name of its file.
    pub fn file(&self) -> &str {
        &self.source.name
    }

    /// The line and column where the span starts, both from 1.
    pub fn position(&self) -> (usize, usize) {
        let before = &self.source.text[..self.range().start];
        let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
        (before.matches('\n').count() + 1, before[line_start..].chars().count() + 1)
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (line, column) = self.position();
        write!(f, "{}:{line}:{column}", self.source.name)
    }
}

impl fmt::Debug for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Source").field(&self.name).finish()
    }
}
