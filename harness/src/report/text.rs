//! Reports as text for people.

use std::collections::BTreeSet;
use std::fmt::{self, Write};
use std::io::IsTerminal;

use leakcheck::Survivor;

use super::{
    About, CaseReport, DiagnosticReport, Ends, Failure, Growth, Leak, Per, Phase, Report, Status, Verdict,
};
use crate::settings;
use crate::support::environment::variable;

const LOG_LINES: usize = 40;

/// Whether to colour the headings.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Style {
    Plain,
    Coloured,
}

impl Style {
    pub fn of(stream: &impl IsTerminal) -> Self {
        if stream.is_terminal() && variable("NO_COLOR").is_none() { Self::Coloured } else { Self::Plain }
    }

    pub fn status(self, status: Status, text: &str) -> String {
        let colour = match status {
            Status::Passed => 32,
            Status::Failed => 31,
            Status::Skipped => 33,
        };
        if self == Self::Coloured { format!("\x1b[1;{colour}m{text}\x1b[0m") } else { text.into() }
    }
}

/// How much the page of a case says.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Detail {
    /// Failures, and what the user asked to see. The [digest](super::digest) of the run has the warnings.
    Brief,
    /// Warnings and allowed leaks too, for a page that stands alone.
    Standalone,
    /// Bounded survivors and notes too.
    Verbose,
}

impl Detail {
    pub fn of_run(settings: &settings::Settings) -> Self {
        if settings.verbose { Self::Verbose } else { Self::Brief }
    }

    fn of_display() -> Self {
        if settings::verbose() { Self::Verbose } else { Self::Standalone }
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

/// What a step, a teardown and the case itself have in common.
#[derive(Default)]
struct Section<'a> {
    place: String,
    site: &'a str,
    failures: &'a [Failure],
    warnings: &'a [String],
    notes: &'a [String],
    diagnostics: &'a [DiagnosticReport],
    leaks: &'a [Leak],
    growth: &'a [Growth],
}

impl Section<'_> {
    fn place(&self, site: Option<&str>) -> String {
        format!("{}, {}", self.place, site.unwrap_or(self.site))
    }
}

impl CaseReport {
    fn sections(&self) -> Vec<Section<'_>> {
        let title = format!("case {} on {}", self.name, self.engine);
        let mut sections = Vec::new();
        for (index, step) in self.steps.iter().enumerate() {
            let number = (index + 1).to_string();
            let name = if step.name == number { String::new() } else { format!(" {:?}", step.name) };
            sections.push(Section {
                place: format!("{title}, step {number}/{}{name} ({})", self.step_count, step.kind),
                site: &step.site,
                failures: &step.failures,
                warnings: &step.warnings,
                notes: &step.notes,
                diagnostics: &step.diagnostics,
                leaks: &step.leaks,
                growth: &step.growth,
            });
        }
        sections.push(Section {
            place: format!("{title}, teardown"),
            site: &self.site,
            failures: &self.teardown.failures,
            warnings: &self.teardown.warnings,
            diagnostics: &self.teardown.diagnostics,
            leaks: &self.teardown.leaks,
            ..Section::default()
        });
        sections.push(Section {
            place: title,
            site: &self.site,
            failures: &self.failures,
            warnings: &self.warnings,
            ..Section::default()
        });
        sections
    }

    /// All that is worth saying about the case: nothing if it passed without remark.
    pub(crate) fn render(&self, style: Style, detail: Detail) -> String {
        let mut page = Page { text: String::new(), style };
        if let Some(harm) = self.scenario.as_ref().and_then(|scenario| scenario.harm.as_ref()) {
            page.block(harm);
        }
        for section in self.sections() {
            page.failures(&section);
            if detail >= Detail::Standalone {
                page.warnings(&section);
            }
            if detail >= Detail::Verbose {
                page.notes(&section);
            }
            page.growth(&section);
        }
        if detail >= Detail::Standalone {
            page.not_checked(self);
        }
        // A log says nothing about a leak, and would bury it.
        let only_leaks =
            self.status == Status::Failed && self.all_failures().all(|failure| failure.about_leaks);
        // A finding comes with a case, which shows the log when it is run.
        let is_finding = self.scenario.as_ref().is_some_and(|scenario| scenario.written_to.is_some());
        if !(only_leaks || is_finding) || detail == Detail::Verbose || variable("TF_LOG").is_some() {
            page.log(&self.log);
        }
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
    fn block(&mut self, text: &str) {
        if !text.is_empty() {
            self.text += &indented(text);
            self.text.push('\n');
        }
    }

    fn failures(&mut self, section: &Section) {
        for failure in section.failures {
            self.heading(Status::Failed, &format!("error[{}]", failure.phase), &failure.summary);
            self.block(&section.place(failure.site.as_deref()));
            if failure.about_leaks {
                for leak in section.leaks.iter().filter(|leak| leak.verdict == Verdict::Failed) {
                    self.block(&describe(leak));
                }
            }
            self.block(&failure.detail);
        }
        if section.failures.iter().any(|failure| failure.phase != Phase::Census) {
            for diagnostic in section.diagnostics {
                self.block(&diagnostic.to_string());
            }
        }
    }

    fn warnings(&mut self, section: &Section) {
        let by_go_sdk = |leak: &Leak| leak.verdict == Verdict::Warned && leak.survivor.by_go_sdk;
        let reported = |leak: &Leak| leak.verdict == Verdict::Warned && !leak.survivor.by_go_sdk;
        self.survivors(section, reported, "warning[census]", "");
        self.survivors(section, by_go_sdk, "warning[census]", ", started by HashiCorp's Go SDK");
        self.survivors(section, |leak| leak.verdict == Verdict::Allowed, "note[census]", ", as allowed");
        for warning in section.warnings {
            self.remark("warning", warning, &section.place(None));
        }
    }

    fn notes(&mut self, section: &Section) {
        self.survivors(section, |leak| leak.verdict == Verdict::Bounded, "note[census]", ", within a bound");
        for note in section.notes {
            self.remark("note", note, &section.place(None));
        }
    }

    /// The first line of `text` becomes the heading.
    fn remark(&mut self, label: &str, text: &str, place: &str) {
        let (summary, detail) = text.split_once('\n').unwrap_or((text, ""));
        self.heading(Status::Skipped, label, summary);
        self.block(place);
        self.block(detail);
    }

    fn survivors(&mut self, section: &Section, wanted: fn(&Leak) -> bool, label: &str, comment: &str) {
        let leaks: Vec<_> = section.leaks.iter().filter(|leak| wanted(leak)).collect();
        if leaks.is_empty() {
            return;
        }
        let survivors = Survivor::summary(leaks.iter().map(|leak| &leak.survivor));
        self.heading(Status::Skipped, label, &format!("{survivors} outlived the step{comment}"));
        self.block(&section.place(None));
        for leak in leaks {
            self.block(&describe(leak));
        }
    }

    fn growth(&mut self, section: &Section) {
        let Some(first) = section.growth.first() else { return };
        self.heading(Status::Skipped, "note[growth]", &format!("after each of {} plans", first.rounds.len()));
        self.block(&section.place(None));
        self.block(&growth_table(section.growth));
    }

    fn not_checked(&mut self, case: &CaseReport) {
        let distinct: BTreeSet<_> = case.all_not_checked().collect();
        if !distinct.is_empty() && self.text.is_empty() {
            self.heading(
                Status::Skipped,
                "note",
                &format!("the census of case {} was not complete", case.name),
            );
        }
        self.block(&distinct.iter().map(|what| format!("not checked: {what}\n")).collect::<String>());
    }

    fn log(&mut self, log: &str) {
        let lines: Vec<_> = log.trim().lines().collect();
        if lines.is_empty() {
            return;
        }
        let most = if variable("TF_LOG").is_some() { lines.len() } else { LOG_LINES };
        let shown = &lines[lines.len().saturating_sub(most)..];
        let title = if shown.len() < lines.len() { "the end of the log" } else { "log" };
        self.block(&format!("{title}:\n| {}", shown.join("\n| ")));
    }

    fn ending(&mut self, case: &CaseReport) {
        let teardown = &case.teardown;
        let mut lines = Vec::new();
        let is_undeleted = |failure: &Failure| matches!(failure.about, Some(About::Undeleted(_)));
        if teardown.status != Status::Skipped
            && !teardown.failures.iter().any(is_undeleted)
            && teardown.remaining.is_empty()
            && teardown.unconfirmed.is_empty()
        {
            lines.push("no resources remain".into());
        }
        for what in &teardown.unconfirmed {
            lines.push(format!("may exist, since its create never returned: {what}"));
        }
        if let Some(directory) = &case.directory {
            lines.push(format!("kept: {}", directory.display()));
        }
        if let Some(retry) = &teardown.retry {
            lines.push(format!("to destroy what remains: {retry}"));
        }
        if !case.rerun.is_empty() {
            lines.push(format!("rerun: {}", case.rerun));
        }
        self.block(&lines.join("\n"));
    }
}

fn indented(text: &str) -> String {
    let mut block = String::new();
    for line in text.lines() {
        block += format!("  {}", inert(line)).trim_end();
        block.push('\n');
    }
    block
}

/// A leak as a page shows it.
pub(super) fn leak_block(leak: &Leak) -> String {
    indented(&describe(leak))
}

fn describe(leak: &Leak) -> String {
    let mut text = leak.survivor.to_string();
    let mut row = |title: &str, value: &dyn fmt::Display| text += &format!("\n    {title:<12}{value}");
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
        Ends::Never => row("ends", &"not even on Stop"),
        Ends::OnClose => row("ends", &"when the instance closes, which one long apply never does"),
        Ends::Late => row("ends", &"after the grace period; if it is only slow, allow a longer one"),
        Ends::Unknown => {}
    }
    if let Some(allowance) = &leak.allowance {
        let is_covered = leak.verdict == Verdict::Allowed && leak.baseline.is_none();
        row(if is_covered { "allowed" } else { "exceeds" }, allowance);
    }
    match leak.baseline {
        None => {}
        Some(0) => row("baseline", &"has none of these for this case"),
        Some(known) if leak.verdict == Verdict::Allowed => {
            row("baseline", &format!("has {known} for this case"))
        }
        Some(known) => row("baseline", &format!("has only {known} for all the steps of this case")),
    }
    let is_reported = leak.verdict == Verdict::Warned && !leak.survivor.by_go_sdk;
    if leak.verdict == Verdict::Failed || is_reported {
        row("help", &leak.survivor.help());
    }
    text
}

pub(crate) fn mebibytes(bytes: f64) -> String {
    format!("{:.2} MiB", bytes / f64::from(1 << 20))
}

fn growth_table(rows: &[Growth]) -> String {
    let name = |row: &Growth| format!("{} {}", row.provider, row.what);
    let width = rows.iter().map(|row| name(row).chars().count()).max().unwrap_or(0).min(u16::MAX.into());
    let mut table =
        format!("{:width$}  {:>11}  {:>11}  {:>11}  {:>11}", "", "first", "middle", "last", "per round");
    for row in rows {
        let amount = |amount: f64| if row.is_memory() { mebibytes(amount) } else { amount.to_string() };
        let after = |round: usize| amount(row.rounds.get(round).copied().unwrap_or(0) as f64);
        let first = after(0);
        let middle = after(row.rounds.len() / 2);
        let last = after(row.rounds.len().saturating_sub(1));
        let rise = amount(row.per_round);
        let trend = if row.grows { "grows" } else { "flat" };
        let name = name(row);
        let _ = write!(table, "\n{name:width$}  {first:>11}  {middle:>11}  {last:>11}  {rise:>11}  {trend}");
    }
    table
}

impl DiagnosticReport {
    /// Its summary, its place, its source and its detail.
    pub(crate) fn lines(&self) -> Vec<String> {
        let mut lines = vec![self.summary.clone()];
        let place: Vec<_> = [self.subject(), self.site.clone()].into_iter().flatten().collect();
        if !place.is_empty() {
            lines.push(format!("at {}", place.join(", ")));
        }
        let source = self.source.as_deref().unwrap_or_default();
        lines.extend(source.lines().chain(self.detail.lines()).map(str::to_owned));
        lines
    }
}

impl fmt::Display for DiagnosticReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let severity = if self.is_error() { "Error" } else { "Warning" };
        write!(f, "{severity}: {}", self.lines().join("\n    "))
    }
}

impl fmt::Display for CaseReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(Style::Plain, Detail::of_display()))
    }
}

impl Report {
    /// The pages of the cases that have anything to say.
    pub(crate) fn render(&self, style: Style, detail: Detail) -> String {
        let pages = self.cases.iter().map(|case| case.render(style, detail)).filter(|page| !page.is_empty());
        pages.collect::<Vec<_>>().join("\n\n")
    }

    /// What follows the pages of a run: all that they left out at this level of detail.
    pub(crate) fn epilogue(&self, style: Style, detail: Detail) -> Vec<String> {
        if detail == Detail::Brief {
            return super::digest::remarks(self, style).into_iter().map(|remark| remark.text).collect();
        }
        let mut page = Page { text: String::new(), style };
        for warning in &self.warnings {
            page.remark("warning", warning, "");
        }
        page.text.lines().map(str::to_owned).collect()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(Style::Plain, Detail::of_display()))?;
        for line in self.epilogue(Style::Plain, Detail::of_display()) {
            write!(f, "\n{line}")?;
        }
        Ok(())
    }
}
