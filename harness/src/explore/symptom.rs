//! Tells from the report of a failed step who is to blame.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::values::pattern;
use crate::report::{About, CaseReport, DiagnosticReport, Failure, Phase, Status};
use crate::view::address::without_keys;

pub(super) enum Symptom {
    /// The text is the line of the provider's code, if its last words name one.
    Crash(String),
    /// The provider has broken a rule of Terraform's, or of its own SDK's, perhaps for this attribute.
    Breach { summary: String, attribute: Option<String> },
    /// A plan that should be empty changes these arguments.
    Unsettled(BTreeSet<String>),
    /// The provider has given an error of its own.
    Error { phase: Phase, summary: String, text: String },
    /// Nothing shows that the resource is at fault. The text says what happened.
    Unrelated(String),
}

/// What a symptom must be about.
#[derive(Clone, Copy)]
pub(super) enum Suspect<'a> {
    /// The address of a resource block.
    Resource(&'a str),
    /// The providers, with any managed resource.
    Providers,
}

impl Suspect<'_> {
    fn has_address(self, address: &str) -> bool {
        match self {
            Self::Resource(own) => without_keys(address) == own,
            Self::Providers => {
                let others = ["data.", "ephemeral.", "output.", "terraform_data."];
                !others
                    .iter()
                    .any(|other| address.starts_with(other) || address.contains(&format!(".{other}")))
            }
        }
    }

    fn is_subject_of(self, error: &DiagnosticReport) -> bool {
        // These are about the configuration that a trial has made, and no provider has had a say.
        const THE_ENGINES: [&str; 6] = [
            "Invalid for_each argument",
            "Invalid count argument",
            "Invalid index",
            "Invalid function argument",
            "Resource precondition failed",
            "Resource postcondition failed",
        ];
        match (&error.address, self) {
            _ if THE_ENGINES.contains(&error.summary.as_str()) => false,
            (Some(address), _) => self.has_address(address),
            (None, Self::Resource(own)) => {
                let mut words = error.detail.split([' ', ',', '\n', '[']);
                words.any(|word| {
                    word.trim_end_matches(['.', ':']) == own || word.starts_with(&format!("{own}."))
                })
            }
            (None, Self::Providers) => true,
        }
    }
}

/// The position of the step that has failed or has ended the case, and what it shows.
pub(super) fn of(report: &CaseReport, suspect: Suspect) -> Option<(usize, Symptom)> {
    let Some(index) = report.steps.iter().position(|step| step.status != Status::Passed) else {
        if let Some(failure) = report.failures.first() {
            return Some((0, Symptom::Unrelated(describe(failure))));
        }
        if let Some(reason) = &report.reason {
            return Some((0, Symptom::Unrelated(reason.clone())));
        }
        let crash = crash_in(&report.teardown.failures, &report.teardown.diagnostics)?;
        return Some((report.steps.len().checked_sub(1)?, crash));
    };
    let step = &report.steps[index];
    let Some(failure) = step.failures.first() else {
        return Some((index, Symptom::Unrelated(step.reason.clone().unwrap_or_default())));
    };
    let all: Vec<_> = step.failures.iter().chain(&report.teardown.failures).cloned().collect();
    let symptom = crash_in(&all, &step.diagnostics)
        .or_else(|| error_in(&step.diagnostics, failure.phase, suspect))
        .or_else(|| step.failures.iter().find_map(|failure| unsettled_in(failure, suspect)));
    Some((index, symptom.unwrap_or_else(|| Symptom::Unrelated(describe(failure)))))
}

fn describe(failure: &Failure) -> String {
    match failure.detail.lines().next() {
        Some(detail) => format!("{}: {detail}", failure.summary),
        None => failure.summary.clone(),
    }
}

fn crash_in(failures: &[Failure], said: &[DiagnosticReport]) -> Option<Symptom> {
    static SITE: LazyLock<Regex> = LazyLock::new(|| pattern(r"[\w./@-]+\.(go|rs):\d+"));
    let of_plugin = failures.iter().find(|failure| failure.about == Some(About::Crash));
    let is_crash = |error: &&DiagnosticReport| {
        matches!(error.summary.as_str(), "Plugin did not respond" | "The provider panicked")
    };
    let last_words =
        of_plugin.map(|it| &it.detail).or_else(|| said.iter().find(is_crash).map(|it| &it.detail))?;
    let mut sites = SITE.find_iter(last_words).map(|found| found.as_str());
    Some(Symptom::Crash(sites.find(|site| !site.contains("runtime/")).unwrap_or_default().into()))
}

fn error_in(said: &[DiagnosticReport], phase: Phase, suspect: Suspect) -> Option<Symptom> {
    static ATTRIBUTE: LazyLock<Regex> = LazyLock::new(|| pattern(r"new value(?::| for)\s+\.([a-z0-9_]+)"));
    let errors: Vec<_> = said.iter().filter(|said| said.is_error() && suspect.is_subject_of(said)).collect();
    if let Some(breach) = errors.iter().find(|error| is_breach(error)) {
        let is_about_result = breach.summary.contains("inconsistent");
        let named = ATTRIBUTE.captures(&breach.detail).filter(|_| is_about_result);
        let attribute = named.map(|found| found[1].to_owned());
        return Some(Symptom::Breach { summary: breach.summary.clone(), attribute });
    }
    let texts: Vec<_> = errors.iter().map(|error| format!("{}: {}", error.summary, error.detail)).collect();
    Some(Symptom::Error { phase, summary: errors.first()?.summary.clone(), text: texts.join("\n") })
}

/// Terraform and HashiCorp's SDKs say so themselves.
fn is_breach(error: &DiagnosticReport) -> bool {
    static ADMISSION: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?i)is (always )?an? (bug|error|issue|problem) (in|with) the (terraform )?provider")
    });
    let detail = error.detail.split_whitespace().collect::<Vec<_>>().join(" ");
    error.summary.starts_with("Provider produced ") || ADMISSION.is_match(&detail)
}

fn unsettled_in(failure: &Failure, suspect: Suspect) -> Option<Symptom> {
    let Some(About::Changes(changes)) = &failure.about else { return None };
    let (_, arguments) = changes.iter().find(|(address, _)| suspect.has_address(address))?;
    Some(Symptom::Unsettled(arguments.clone()))
}

/// The first line of a provider's message, for the reason why a scenario is skipped.
pub(super) fn gist(text: &str) -> String {
    const LONGEST: usize = 160;
    let line = text.lines().next().unwrap_or_default().trim_end_matches([':', ' ']);
    let end = line.floor_char_boundary(LONGEST);
    format!("{}{}", &line[..end], if end < line.len() { "..." } else { "" })
}
