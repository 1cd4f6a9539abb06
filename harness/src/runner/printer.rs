//! The lines that the `tfacc` command prints.

use crate::explore::exploration::ONLY_LISTED;
use crate::report::text::{Detail, Style, inert};
use crate::report::{CaseReport, Report, Status};
use crate::settings::Settings;
use crate::support::text::counted;

/// Renders for one stream.
pub struct Printer {
    style: Style,
    detail: Detail,
}

impl Printer {
    /// Uses colour if `stream` is a terminal and `NO_COLOR` is not set.
    pub fn new(stream: &impl std::io::IsTerminal) -> Self {
        Self { style: Style::of(stream), detail: Detail::Standalone }
    }

    /// Prints as much as `settings` ask for. Unless they are verbose, warnings wait for the [end](Self::end).
    #[must_use]
    pub fn of_run(self, settings: &Settings) -> Self {
        Self { detail: Detail::of_run(settings), ..self }
    }

    /// The warnings of the run, and its totals.
    pub fn end(&self, report: &Report) -> String {
        let mut lines = report.epilogue(self.style, self.detail);
        let is_abridged = self.detail == Detail::Brief && !lines.is_empty();
        let hint = if is_abridged { "; --verbose says more" } else { "" };
        let passed = report.count(Status::Passed);
        let failed = report.count(Status::Failed);
        let skipped = report.count(Status::Skipped);
        let repeats = report.cases.iter().filter_map(|case| case.scenario.as_ref()?.same_as.as_ref()).count();
        let causes =
            if repeats > 0 { format!(" for {}", counted(failed - repeats, "cause")) } else { String::new() };
        lines.push(format!("{passed} passed, {failed} failed{causes}, {skipped} skipped{hint}"));
        lines.join("\n")
    }

    /// What follows the output of `go test`.
    pub fn go_summary(&self, report: &Report) -> String {
        crate::report::go_summary::render(report, self.style, self.detail)
    }

    /// A line with the case's status, then whatever else there is to say about it.
    pub fn case(&self, case: &CaseReport) -> String {
        let word = match case.status {
            Status::Passed => "PASS",
            Status::Failed => "FAIL",
            Status::Skipped => "SKIP",
        };
        let reason = case.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
        let replayed = if case.replayed { ", replayed" } else { "" };
        let title =
            inert(&format!("{} on {} ({:.2}s{replayed}){reason}", case.name, case.engine, case.seconds));
        if let Some(earlier) = case.scenario.as_ref().and_then(|scenario| scenario.same_as.as_ref()) {
            return format!(
                "{} {title}: the same cause as {}",
                self.style.status(case.status, word),
                inert(earlier)
            );
        }
        let remarks = case.render(self.style, self.detail);
        let remarks = if remarks.is_empty() { remarks } else { format!("\n\n{remarks}\n") };
        format!("{} {title}{remarks}", self.style.status(case.status, word))
    }

    /// The name of a scenario that is only listed, and why it would not run, if it would not.
    pub fn listed(&self, case: &CaseReport) -> String {
        match case.reason.as_deref() {
            Some(ONLY_LISTED) => inert(&case.name),
            Some(reason) => inert(&format!("{} (skipped: {reason})", case.name)),
            None => self.case(case),
        }
    }

    /// Others' text, made safe for a terminal.
    pub fn text(&self, line: &str) -> String {
        inert(line)
    }
}
