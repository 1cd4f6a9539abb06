//! The few lines that follow Go's own output.

use std::collections::BTreeMap;

use leakcheck::Survivor;

use super::digest::{besides_leaks, total};
use super::text::{Detail, Style, inert, leak_block};
use super::{CaseReport, Leak, Per, Phase, Report, Status, Verdict};
use crate::support::text::counted;

const SLOWEST_SHOWN: usize = 3;
const TESTS_NAMED: usize = 3;

/// The leaks of one line, and the tests that have them.
#[derive(Default)]
struct Line<'a> {
    leaks: Vec<&'a Leak>,
    tests: Vec<&'a str>,
}

pub(crate) fn render(report: &Report, style: Style, detail: Detail) -> String {
    let mut parts = Vec::new();
    if detail == Detail::Verbose {
        parts.push(report.render(style, detail));
        parts.extend(report.epilogue(style, detail));
    } else {
        parts.extend(leaks_by_line(report, style));
        parts.extend(report.cases.iter().filter_map(|case| other_trouble(case, style)));
        parts.extend(besides_leaks(report, style).into_iter().map(|remark| remark.text));
    }
    parts.extend(slowest(report));
    parts.extend(on_a_real_cli(report));
    parts.push(totals(report, style));
    parts.retain(|part| !part.is_empty());
    parts.join("\n")
}

fn leaks_by_line(report: &Report, style: Style) -> Vec<String> {
    let mut parts = Vec::new();
    for line in lines_with(report, |leak| leak.verdict == Verdict::Failed) {
        let heading = line.heading(&style.status(Status::Failed, "error[census]"), "leaked");
        parts.push(format!("{heading}\n{}", leak_block(&total(&line.leaks))));
    }
    let warning = style.status(Status::Skipped, "warning[census]");
    for line in lines_with(report, |leak| leak.verdict == Verdict::Warned && !piles_up(leak)) {
        parts.push(format!("{}\n{}", line.heading(&warning, "leaked"), leak_block(&total(&line.leaks))));
    }
    for line in lines_with(report, |leak| leak.verdict == Verdict::Warned && piles_up(leak)) {
        let site = line.leaks[0].survivor.site.as_deref().unwrap_or("an unknown line");
        parts.push(line.heading(&warning, &format!("from {site} outlived their providers")));
    }
    parts
}

fn piles_up(leak: &Leak) -> bool {
    leak.per == Some(Per::Instance) && leak.allowance.is_none() && leak.baseline.is_none()
}

fn lines_with(report: &Report, wanted: fn(&Leak) -> bool) -> Vec<Line<'_>> {
    let mut lines = BTreeMap::<String, Line>::new();
    for case in &report.cases {
        for leak in case.all_leaks().filter(|leak| wanted(leak)) {
            let line = lines.entry(leak.survivor.key()).or_default();
            line.leaks.push(leak);
            line.tests.push(&case.name);
        }
    }
    lines.into_values().collect()
}

impl Line<'_> {
    fn heading(&self, label: &str, what: &str) -> String {
        let survivors = Survivor::summary(self.leaks.iter().map(|leak| &leak.survivor));
        format!("{label}: {}", inert(&format!("{survivors} {what} in {}", some_of(&self.tests))))
    }
}

fn some_of(tests: &[&str]) -> String {
    let named = tests[..tests.len().min(TESTS_NAMED)].join(", ");
    if tests.len() > TESTS_NAMED { format!("{named} and {} more", tests.len() - TESTS_NAMED) } else { named }
}

/// What remains, and the failures of which Go's output has said nothing.
fn other_trouble(case: &CaseReport, style: Style) -> Option<String> {
    let mut lines = Vec::new();
    for failure in case.all_failures().filter(|it| !it.about_leaks && it.phase != Phase::Check) {
        let label = style.status(Status::Failed, &format!("error[{}]", failure.phase));
        lines.push(format!("{label}: {}", inert(&format!("{}: {}", case.name, failure.summary))));
        lines.extend(failure.detail.lines().map(|line| format!("  {}", inert(line))));
    }
    for what in &case.teardown.unconfirmed {
        lines.push(inert(&format!("  may exist, since its create never returned: {what}")));
    }
    if let Some(retry) = case.teardown.retry.as_ref().filter(|_| case.teardown.status == Status::Failed) {
        lines.push(inert(&format!("  to destroy what remains: {retry}")));
    }
    (!lines.is_empty()).then(|| lines.join("\n"))
}

fn slowest(report: &Report) -> Option<String> {
    let mut cases: Vec<_> =
        report.cases.iter().filter(|case| case.seconds > 0.0 && case.step_count > 0).collect();
    cases.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
    let mut named = Vec::new();
    for case in cases.into_iter().take(SLOWEST_SHOWN) {
        let share = case.go.as_ref()?.provider_seconds / case.seconds;
        named.push(format!(
            "{} {:.2}s ({:.0}% in the provider)",
            case.name,
            case.seconds,
            100.0 * share.min(1.0)
        ));
    }
    (!named.is_empty()).then(|| inert(&format!("slowest: {}", named.join(", "))))
}

fn on_a_real_cli(report: &Report) -> Option<String> {
    let mut tests = Vec::new();
    let mut first_reason = None;
    for case in &report.cases {
        if let Some(refused) = case.go.as_ref().and_then(|test| test.refused.as_ref()) {
            tests.push(case.name.as_str());
            first_reason.get_or_insert(refused);
        }
    }
    let reason = first_reason?;
    Some(inert(&format!(
        "{} needed a real CLI: {} ({reason})",
        counted(tests.len(), "test"),
        some_of(&tests)
    )))
}

fn totals(report: &Report, style: Style) -> String {
    let is_checked = |case: &&CaseReport| case.step_count > 0 && case.all_not_checked().next().is_none();
    let has_leaked = |case: &&CaseReport| case.all_failures().any(|failure| failure.about_leaks);
    let partly_checked = report.cases.iter().filter(|case| case.step_count > 0 && !is_checked(case)).count();
    let in_part = if partly_checked > 0 { format!(" and {partly_checked} in part") } else { String::new() };
    let counts = format!(
        "{} passed, {} failed, {} skipped; {} checked for leaks{in_part}, {} leaked",
        report.count(Status::Passed),
        report.count(Status::Failed),
        report.count(Status::Skipped),
        report.cases.iter().filter(is_checked).count(),
        report.cases.iter().filter(has_leaked).count(),
    );
    format!("{}: {counts}", style.status(report.status(), "tfacc"))
}
