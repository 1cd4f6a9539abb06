//! Reports as text for people.

use std::fmt::{self, Write};
use std::io::IsTerminal;

use leakcheck::Survivor;

use super::{CaseReport, DiagnosticReport, Ends, Failure, Growth, Leak, Per, Phase, Report, Status, Verdict};

const LOG_LINES: usize = 40;

/// Whether to colour the headings.
#[derive(Clone, Copy)]
pub(crate) struct Style(pub bool);

impl Style {
    pub const PLAIN: Self = Self(false);

    pub fn of(stream: &impl IsTerminal) -> Self {
        Self(stream.is_terminal() && crate::support::environment::variable("NO_COLOR").is_none())
    }

    pub fn status(self, status: Status, text: &str) -> String {
        let colour = match status {
            Status::Passed => 32,
            Status::Failed => 31,
            Status::Skipped => 33,
        };
        if self.0 { format!("\x1b[1;{colour}m{text}\x1b[0m") } else { text.into() }
    }
}

/// Keeps others' text from steering a terminal, or from being taken by a CI runner as a command.
pub(crate) fn inert(line: &str) -> String {
    let mut text = String::with_capacity(line.len());
    for character in line.chars() {
        match character {
            '\t' => text.push(character),
            _ if character.is_control() => text.extend(character.escape_debug()),
            _ => text.push(character),
        }
    }
    let text = text.replace("##[", "##\\[");
    if text.trim_start().starts_with("::") { text.replacen("::", "\\::", 1) } else { text }
}

/// What a step and a teardown have in common.
struct Section<'a> {
    place: String,
    site: &'a str,
    failures: &'a [Failure],
    warnings: &'a [String],
    diagnostics: &'a [DiagnosticReport],
    leaks: &'a [Leak],
    not_checked: &'a [String],
    growth: &'a [Growth],
}

impl CaseReport {
    fn sections(&self) -> Vec<Section<'_>> {
        let title = format!("case {} on {}", self.name, self.engine);
        let bare = |place, site, failures, warnings| Section {
            place,
            site,
            failures,
            warnings,
            diagnostics: &[],
            leaks: &[],
            not_checked: &[],
            growth: &[],
        };
        let steps = self.steps.iter().enumerate().map(|(index, step)| {
            let number = (index + 1).to_string();
            let name = if step.name == number { String::new() } else { format!(" {:?}", step.name) };
            let place = format!("{title}, step {number}/{}{name} ({})", self.step_count, step.kind);
            let (diagnostics, leaks, not_checked, growth) =
                (&step.diagnostics, &step.leaks, &step.not_checked, &step.growth);
            Section {
                diagnostics,
                leaks,
                not_checked,
                growth,
                ..bare(place, &step.site, &step.failures, &step.warnings)
            }
        });
        let super::Teardown { diagnostics, leaks, not_checked, failures, warnings, .. } = &self.teardown;
        let teardown = Section {
            diagnostics,
            leaks,
            not_checked,
            ..bare(format!("{title}, teardown"), &self.site, failures, warnings)
        };
        steps.chain([teardown, bare(title.clone(), &self.site, &self.failures, &self.warnings)]).collect()
    }

    /// All that is worth saying about the case: nothing if it passed without remark.
    pub(crate) fn render(&self, style: Style) -> String {
        let mut page = Page { text: String::new(), style };
        let sections = self.sections();
        sections.iter().for_each(|section| page.section(section));
        let mut unchecked: Vec<_> = sections.iter().flat_map(|section| section.not_checked).collect();
        unchecked.sort();
        unchecked.dedup();
        if !unchecked.is_empty() && page.text.is_empty() {
            page.heading(
                Status::Skipped,
                "note",
                &format!("the census of case {} was not complete", self.name),
            );
        }
        page.block(2, &unchecked.iter().map(|what| format!("not checked: {what}\n")).collect::<String>());
        page.log(&self.log);
        if self.status == Status::Failed {
            page.ending(self);
        } else if let Some(directory) = &self.directory {
            page.heading(
                Status::Skipped,
                "note",
                &format!("case {} is kept in {}", self.name, directory.display()),
            );
        }
        page.text.trim_end().into()
    }
}

struct Page {
    text: String,
    style: Style,
}

impl Page {
    fn heading(&mut self, status: Status, label: &str, summary: &str) {
        let _ = writeln!(self.text, "{}: {}", self.style.status(status, label), inert(summary));
    }

    /// Indented lines, and an empty one after them.
    fn block(&mut self, indent: usize, text: &str) {
        for line in text.lines() {
            let _ = writeln!(self.text, "{}", format!("{:indent$}{}", "", inert(line)).trim_end());
        }
        if !text.is_empty() {
            self.text.push('\n');
        }
    }

    fn section(&mut self, section: &Section) {
        let place = |site: Option<&str>| format!("{}, {}", section.place, site.unwrap_or(section.site));
        for failure in section.failures {
            self.heading(Status::Failed, &format!("error[{}]", failure.phase), &failure.summary);
            self.block(2, &place(failure.site.as_deref()));
            if failure.phase == Phase::Census && failure.summary == leak_summary(section.leaks) {
                self.leaks(section.leaks, Verdict::Failed);
            }
            self.block(2, &failure.detail);
        }
        if section.failures.iter().any(|failure| failure.phase != Phase::Census) {
            section.diagnostics.iter().for_each(|diagnostic| self.block(2, &diagnostic.to_string()));
        }
        for (verdict, label, what) in [
            (Verdict::Warned, "warning[census]", "outlived the step, started by HashiCorp's Go SDK"),
            (Verdict::Allowed, "note[census]", "outlived the step, as allowed"),
        ] {
            let leaks = section.leaks.iter().filter(|leak| leak.verdict == verdict);
            let survivors = Survivor::summary(leaks.map(|leak| &leak.survivor));
            if !survivors.is_empty() {
                self.heading(Status::Skipped, label, &format!("{survivors} {what}"));
                self.block(2, &place(None));
                self.leaks(section.leaks, verdict);
            }
        }
        for warning in section.warnings {
            let (summary, detail) = warning.split_once('\n').unwrap_or((warning, ""));
            self.heading(Status::Skipped, "warning", summary);
            self.block(2, &place(None));
            self.block(2, detail);
        }
        if let Some(first) = section.growth.first() {
            self.heading(
                Status::Skipped,
                "note[growth]",
                &format!("after each of {} plans", first.rounds.len()),
            );
            self.block(2, &place(None));
            self.block(2, &growth_table(section.growth));
        }
    }

    fn leaks(&mut self, leaks: &[Leak], verdict: Verdict) {
        for leak in leaks.iter().filter(|leak| leak.verdict == verdict) {
            let mut text = leak.survivor.to_string();
            let mut row =
                |title: &str, value: &dyn fmt::Display| text += &format!("\n    {title:<12}{value}");
            if let Some(per) = leak.per {
                let name = match per {
                    Per::Call => "call",
                    Per::Instance => "instance",
                    Per::Process => "process",
                };
                row("per", &format!("{name}: {}", leak.why));
            }
            match leak.ends {
                Ends::OnStop => row("ends", &"only on Stop, which a normal run never sends"),
                Ends::Never => row("ends", &"never, not even on Stop"),
                Ends::OnClose => row("ends", &"when the instance closes, which one long apply never does"),
                Ends::Late => row("ends", &"after the grace period; if it is only slow, allow a longer one"),
                Ends::Unknown => {}
            }
            if let Some(allowance) = &leak.allowance {
                row(if verdict == Verdict::Allowed { "allowed" } else { "exceeds" }, allowance);
            }
            if verdict == Verdict::Failed {
                row("help", &leak.survivor.help());
            }
            self.block(2, &text);
        }
    }

    fn log(&mut self, log: &str) {
        let lines: Vec<_> = log.trim().lines().collect();
        if !lines.is_empty() {
            let most = if crate::support::environment::variable("TF_LOG").is_some() {
                lines.len()
            } else {
                LOG_LINES
            };
            let shown = &lines[lines.len().saturating_sub(most)..];
            let title = if shown.len() < lines.len() { "the end of the log" } else { "log" };
            self.block(2, &format!("{title}:\n| {}", shown.join("\n| ")));
        }
    }

    fn ending(&mut self, case: &CaseReport) {
        let mut notes = Vec::new();
        if case.teardown.status != Status::Skipped && case.teardown.remaining.is_empty() {
            let of_state = if case.teardown.unconfirmed.is_empty() { "" } else { " in the state" };
            notes.push(format!("no resources remain{of_state}"));
        }
        notes.extend(
            case.teardown
                .unconfirmed
                .iter()
                .map(|what| format!("may exist, since its create never returned: {what}")),
        );
        notes.extend(case.directory.iter().map(|directory| format!("kept: {}", directory.display())));
        notes.extend(case.teardown.retry.iter().map(|retry| format!("to destroy what remains: {retry}")));
        notes.extend(
            Some(&case.rerun).filter(|rerun| !rerun.is_empty()).map(|rerun| format!("rerun: {rerun}")),
        );
        self.block(2, &notes.join("\n"));
    }
}

/// The summary of the failure that stands for a step's leaks.
pub(crate) fn leak_summary(leaks: &[Leak]) -> String {
    let failed = leaks.iter().filter(|leak| leak.verdict == Verdict::Failed);
    format!("{} outlived the step", Survivor::summary(failed.map(|leak| &leak.survivor)))
}

pub(crate) fn mebibytes(bytes: f64) -> String {
    format!("{:.2} MiB", bytes / f64::from(1 << 20))
}

fn growth_table(rows: &[Growth]) -> String {
    let name = |row: &Growth| format!("{} {}", row.provider, row.what);
    let width = rows.iter().map(|row| name(row).chars().count()).max().unwrap_or(0);
    let mut table =
        format!("{:width$}  {:>11}  {:>11}  {:>11}  {:>11}", "", "first", "middle", "last", "per round");
    for row in rows {
        let amount = |amount: f64| if row.what == "memory" { mebibytes(amount) } else { amount.to_string() };
        let [first, middle, last] = [0, row.rounds.len() / 2, row.rounds.len().saturating_sub(1)]
            .map(|round| amount(row.rounds.get(round).copied().unwrap_or(0) as f64));
        let (rise, trend) = (amount(row.per_round), if row.grows { "grows" } else { "flat" });
        let _ = write!(
            table,
            "\n{:width$}  {first:>11}  {middle:>11}  {last:>11}  {rise:>11}  {trend}",
            name(row)
        );
    }
    table
}

impl fmt::Display for DiagnosticReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", if self.is_error() { "Error" } else { "Warning" }, self.summary)?;
        let place: Vec<_> = [self.subject(), self.site.clone()].into_iter().flatten().collect();
        if !place.is_empty() {
            write!(f, "\n    at {}", place.join(", "))?;
        }
        let lines = self.source.iter().flat_map(|source| source.lines()).chain(self.detail.lines());
        lines.into_iter().try_for_each(|line| write!(f, "\n    {line}"))
    }
}

impl fmt::Display for CaseReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(Style::PLAIN))
    }
}

impl Report {
    pub(crate) fn render(&self, style: Style) -> String {
        let pages = self.cases.iter().map(|case| case.render(style)).filter(|page| !page.is_empty());
        pages.collect::<Vec<_>>().join("\n\n")
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(Style::PLAIN))
    }
}
