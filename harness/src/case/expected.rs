//! The errors and warnings that a step must give.

use std::fmt;

use regex::Regex;
use tfacc_engine::internal::cli_diagnostics;
use tfacc_value::{Diagnostic, Path, Severity};

use super::caller;
use crate::report::DiagnosticReport;
use crate::view::address;

/// An error or warning that a step must give. Text converts into one, as by [`saying`].
#[derive(Clone, Debug)]
pub struct Expected {
    text: Text,
    at: Option<(String, Path)>,
    pub(crate) site: String,
    pub(crate) fault: Option<String>,
}

#[derive(Clone, Debug)]
enum Text {
    Phrase(String),
    Pattern(Option<Regex>),
}

/// A diagnostic whose summary or detail holds `phrase`. Any run of white space matches any other.
#[track_caller]
pub fn saying(phrase: impl AsRef<str>) -> Expected {
    let phrase = unwrapped(phrase.as_ref());
    let fault = phrase.is_empty().then(|| "an empty phrase would match any diagnostic".into());
    Expected { text: Text::Phrase(phrase), at: None, site: caller(), fault }
}

/// A diagnostic in which the regular expression finds a match. It sees `summary: detail` on one line, and
/// also the text that a CLI prints, from `Error: ` on.
#[track_caller]
pub fn matching(pattern: impl AsRef<str>) -> Expected {
    let compiled = Regex::new(pattern.as_ref());
    let fault = match &compiled {
        Ok(pattern) if pattern.as_str().trim().is_empty() => {
            Some("an empty pattern would match any diagnostic".into())
        }
        Ok(_) => None,
        Err(error) => Some(error.to_string()),
    };
    Expected { text: Text::Pattern(compiled.ok()), at: None, site: caller(), fault }
}

fn unwrapped(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The diagnostic as a CLI prints it, which is what a pattern from terraform-plugin-testing was written for.
fn as_printed(diagnostic: &DiagnosticReport) -> String {
    let mut printed = Diagnostic::error(&diagnostic.summary, &diagnostic.detail);
    printed.severity = diagnostic.severity;
    printed.address.clone_from(&diagnostic.address);
    cli_diagnostics(&[printed])
}

impl Expected {
    /// Requires that the diagnostic be about this resource or attribute, such as `notes_note.a.path`, or
    /// `provider.notes.root` for a provider's own configuration.
    #[must_use]
    pub fn at(mut self, address: impl Into<String>) -> Self {
        let address = address.into();
        match address::parse(&address) {
            Ok(path) => self.at = Some((address, path)),
            Err(fault) => self.fault = Some(fault),
        }
        self
    }

    pub(crate) fn written_at(self, site: &str) -> Self {
        Self { site: site.into(), ..self }
    }

    pub(crate) fn matches(&self, severity: Severity, diagnostic: &DiagnosticReport) -> bool {
        let message = unwrapped(&format!("{}: {}", diagnostic.summary, diagnostic.detail));
        let says = match &self.text {
            Text::Phrase(phrase) => message.contains(phrase),
            Text::Pattern(Some(pattern)) => {
                pattern.is_match(&message) || pattern.is_match(&as_printed(diagnostic))
            }
            Text::Pattern(None) => false,
        };
        let about = |(_, wanted): &(String, Path)| {
            let subject = diagnostic.subject().and_then(|subject| address::parse(&subject).ok());
            subject.is_some_and(|subject| subject.starts_with(wanted))
        };
        diagnostic.severity == severity && says && self.at.as_ref().is_none_or(about)
    }
}

impl From<&str> for Expected {
    #[track_caller]
    fn from(phrase: &str) -> Self {
        saying(phrase)
    }
}

impl From<String> for Expected {
    #[track_caller]
    fn from(phrase: String) -> Self {
        saying(phrase)
    }
}

impl fmt::Display for Expected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.text {
            Text::Phrase(phrase) => write!(f, "saying {phrase:?}")?,
            Text::Pattern(pattern) => write!(f, "matching /{}/", pattern.as_ref().map_or("", Regex::as_str))?,
        }
        match &self.at {
            Some((address, _)) => write!(f, " at {address}"),
            None => Ok(()),
        }
    }
}
