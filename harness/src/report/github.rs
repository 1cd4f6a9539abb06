//! Annotations for GitHub Actions, which shows them at the user's line.

use super::text::inert;
use super::{CaseReport, Status, Verdict};
use crate::support::environment::variable;

/// The workflow command for a failed case, when running under GitHub Actions.
pub(crate) fn annotation(case: &CaseReport) -> Option<String> {
    if case.status != Status::Failed || variable("GITHUB_ACTIONS").as_deref() != Some("true") {
        return None;
    }
    if case.scenario.as_ref().is_some_and(|scenario| scenario.same_as.is_some()) {
        return None;
    }
    let failure = case.all_failures().next()?;
    let step_site = case.steps.iter().find(|step| step.status == Status::Failed).map(|step| &step.site);
    let leak_site = line_of_go_leak(case).filter(|_| failure.about_leaks);
    let site = leak_site.or(failure.site.as_ref()).or(step_site).unwrap_or(&case.site);
    let place = match site.rsplit_once(':') {
        Some((file, line)) if line.parse::<u32>().is_ok() => format!("file={},line={line}", property(file)),
        _ => format!("file={}", property(site)),
    };
    let title = property(&format!("{}: {}", case.name, failure.summary));
    Some(format!("::error {place},title={title}::{}", message(&case.to_string())))
}

/// A Go suite is in its provider's repository, so the line that leaks is a file that GitHub can show.
fn line_of_go_leak(case: &CaseReport) -> Option<&String> {
    case.go.as_ref()?;
    let mut failed = case.all_leaks().filter(|leak| leak.verdict == Verdict::Failed);
    failed.find_map(|leak| leak.survivor.site.as_ref())
}

fn message(text: &str) -> String {
    text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")
}

fn property(text: &str) -> String {
    message(&inert(text)).replace(':', "%3A").replace(',', "%2C")
}
