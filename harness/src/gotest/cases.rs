//! Makes a case of the report out of each Go test.

use std::collections::BTreeSet;
use std::sync::Arc;

use leakcheck::internal::TestProcess;
use leakcheck::{Kind, Survivor};

use super::go_output::TestResult;
use super::messages::Job;
use super::module::Module;
use super::session::Session;
use crate::census::judgement::{Evidence, Judgement};
use crate::report::secrets::Scrubber;
use crate::report::{CaseReport, Failure, GoTest, Phase, Report, Status, StepReport, Verdict, free_text};
use crate::settings::Http;
use crate::store::inventory::{Entry, Fate};
use crate::supervisor::{cleanup, dispose, take_for_real};
use crate::support::lock;
use crate::support::text::{counted, shell};

/// The tests of one package that have ended.
#[derive(Default)]
pub(super) struct Cases {
    ended: Vec<Ended>,
    judgement: Judgement,
    /// What belongs to no one test.
    of_package: CaseReport,
    /// Why some commands had no census, where their tests are not known.
    unchecked: BTreeSet<String>,
}

/// A test whose leaks have yet to get their verdicts.
struct Ended {
    report: CaseReport,
    /// One for each of its steps.
    evidence: Vec<Evidence>,
    test_id: Option<u64>,
    scrubbers: Vec<Scrubber>,
}

/// The name of a Go test in the baseline.
pub(crate) fn baseline_name(case: &CaseReport) -> String {
    format!("{}.{}", case.go.as_ref().map_or("", |test| &test.package), case.name)
}

impl Cases {
    pub fn fail_package(&mut self, failure: Failure) {
        if !self.of_package.failures.contains(&failure) {
            self.of_package.failures.push(failure);
        }
    }

    pub fn add_test(&mut self, result: TestResult, sessions: Vec<Arc<Session>>, job: &Job) {
        let was_cut_short = result.status.is_none() && !sessions.is_empty();
        let mut ended = Ended::new(result);
        if was_cut_short {
            ended.report.teardown.not_checked.push("the end of a test that did not finish".into());
        }
        for session in sessions {
            ended.add(&session, job);
        }
        for evidence in &mut ended.evidence {
            self.judgement.hear(evidence);
        }
        self.ended.push(ended);
    }

    /// The commands of a directory whose test is not known are reported only if something is wrong with them.
    pub fn add_nameless(&mut self, session: &Session, job: &Job) {
        let name = "a test that tfacc could not name";
        let has_ended = session.has_removed_its_directories();
        let mut ended = Ended::new(TestResult { status: Some(Status::Passed), ..TestResult::unknown(name) });
        if let Some(test) = ended.report.go.as_mut().filter(|_| !has_ended) {
            test.status = Status::Failed;
        }
        ended.add(session, job);
        self.unchecked.extend(session.caller().err().map(|reason| format!("any leak: {reason}")));
        let report = &ended.report;
        let needed_a_cli = report.go.as_ref().is_some_and(|test| test.refused.is_some());
        if report.all_failures().next().is_some() || report.directory.is_some() || needed_a_cli {
            self.ended.push(ended);
        }
    }

    pub fn conclude(self, mut process: Option<&mut TestProcess>, module: &Module, job: &Job) -> Report {
        if let Some(process) = &mut process {
            process.close();
        }
        let mut report = Report::new(Vec::new());
        for mut ended in self.ended {
            ended.withdraw_what_has_gone(process.as_deref());
            if process.as_deref().zip(ended.test_id).is_some_and(|(process, test)| process.may_hold(test)) {
                let what = "files and processes that appeared while other tests ran; try -parallel 1";
                ended.report.teardown.not_checked.push(what.into());
            }
            if ended.test_id.is_none() && ended.report.reason.is_none() {
                ended.report.teardown.not_checked.extend(self.unchecked.iter().cloned());
            }
            report.cases.push(ended.judged(&self.judgement, module, job));
        }
        if !self.of_package.failures.is_empty() {
            let mut case = Self::case_of_package(module, job);
            case.failures = self.of_package.failures;
            report.cases.push(case);
        }
        let unplaced = process.map(|process| process.unplaced()).unwrap_or_default();
        report.warnings.extend(warning_of_unplaced(unplaced, &report, module));
        report
    }

    /// A failed case for what went wrong outside any test.
    pub fn case_of_package(module: &Module, job: &Job) -> CaseReport {
        let package = module.package.clone();
        CaseReport {
            name: package.clone(),
            site: package.clone(),
            engine: job.engine.name.clone(),
            status: Status::Failed,
            go: Some(GoTest { package, status: Status::Failed, ..GoTest::default() }),
            ..CaseReport::default()
        }
    }
}

/// One such thing may be any test's. Several alike are worth a look, unless a test has been blamed for their like.
fn warning_of_unplaced(mut unplaced: Vec<Survivor>, report: &Report, module: &Module) -> Option<String> {
    let leaks = report.cases.iter().flat_map(CaseReport::all_leaks);
    let blamed: BTreeSet<_> =
        leaks.filter(|it| it.verdict != Verdict::Bounded).map(|it| it.survivor.key()).collect();
    unplaced.retain(|survivor| survivor.count > 1 && !blamed.contains(&survivor.key()));
    if unplaced.is_empty() {
        return None;
    }
    let things = Survivor::summary(&unplaced);
    Some(format!(
        "{things} appeared while several tests ran, so none is blamed; try -parallel 1\n{}",
        module.package
    ))
}

impl Ended {
    fn new(TestResult { name, status, seconds, log }: TestResult) -> Self {
        let mut report = CaseReport { name, seconds, ..CaseReport::default() };
        match status {
            Some(Status::Passed) => {}
            Some(Status::Skipped) => {
                let said = log.lines().last().and_then(|line| line.split_once(": "));
                report.reason = Some(said.map_or("it did not run", |(_, reason)| reason).into());
            }
            Some(Status::Failed) => {
                report.failures.push(Failure::new(Phase::Check, "the test failed").detail(log))
            }
            None => report.failures.push(Failure::new(Phase::Check, "the test did not finish").detail(log)),
        }
        report.go = Some(GoTest { status: status.unwrap_or(Status::Failed), ..GoTest::default() });
        Self { report, evidence: Vec::new(), test_id: None, scrubbers: Vec::new() }
    }

    /// Ends a session, which becomes a step of the case.
    fn add(&mut self, session: &Session, job: &Job) {
        let census = std::mem::take(&mut *lock(&session.census));
        let mut notes = std::mem::take(&mut *lock(&session.notes));
        let caller = session.caller().ok();
        self.test_id = caller.as_ref().map(|caller| caller.test_id);
        let report = &mut self.report;
        report.site = caller.and_then(|caller| caller.site).unwrap_or_default();
        let test = report.go.get_or_insert_default();
        test.provider_seconds += notes.time_in_providers.as_secs_f64();
        test.refused = test.refused.take().or(notes.refused);
        let has_passed = test.status != Status::Failed;
        if !has_passed && census.has_repeated_reads() {
            let warning =
                "the census repeated some reads of a test that failed; if it counts them, try --no-repeat";
            report.warnings.push(warning.into());
        }
        report.coverage.merge(session.calls.coverage.take());
        notes.failures.dedup();
        report.step_count += 1;
        report.steps.push(StepReport {
            name: report.step_count.to_string(),
            kind: "go test".into(),
            site: report.site.clone(),
            failures: notes.failures,
            not_checked: Vec::from_iter(notes.not_checked),
            ..StepReport::default()
        });
        self.evidence.push(census.finish());
        account_for_objects(session, has_passed, job, report);

        let step_says_more = report.steps.iter().any(|step| !step.failures.is_empty());
        let says_more = !has_passed || step_says_more || report.directory.is_some();
        if !job.settings.show_sensitive && (says_more || self.evidence.iter().any(Evidence::has_sightings)) {
            self.scrubbers.push(session.calls.secrets.with(|secrets| secrets.scrubber()));
        }
    }

    /// A process or a temporary file may be the very object under test, or a mock's, and is then removed in the end.
    fn withdraw_what_has_gone(&mut self, process: Option<&TestProcess>) {
        let Some((process, test_id)) = process.zip(self.test_id) else { return };
        for kind in
            [Kind::TempFile, Kind::Process].into_iter().filter(|kind| !process.still_holds(test_id, *kind))
        {
            for evidence in &mut self.evidence {
                evidence.withdraw(kind);
            }
        }
    }

    fn judged(self, judgement: &Judgement, module: &Module, job: &Job) -> CaseReport {
        let mut report = self.report;
        report.engine = job.engine.name.clone();
        report.go.get_or_insert_default().package = module.package.clone();
        if report.site.is_empty() {
            report.site = module.package.clone();
        }
        report.rerun = rerun(&report.name, module, job);
        let name = baseline_name(&report);
        for (step, evidence) in report.steps.iter_mut().zip(self.evidence) {
            let findings = judgement.judge(evidence, &name, &job.settings);
            step.failures.extend(findings.failures);
            step.leaks = findings.leaks;
            step.not_checked.extend(findings.not_checked);
            step.status = if step.failures.is_empty() { Status::Passed } else { Status::Failed };
        }
        report.status = match &report.reason {
            _ if report.all_failures().next().is_some() => Status::Failed,
            Some(_) => Status::Skipped,
            None => Status::Passed,
        };
        for scrubber in self.scrubbers {
            scrubber.scrub_report(&mut report);
        }
        free_text::shorten(&mut report);
        report
    }
}

/// Names what the test has left, and keeps its run if that is anything.
fn account_for_objects(session: &Session, has_passed: bool, job: &Job, report: &mut CaseReport) {
    let mut inventory = session.calls.inventory();
    if has_passed {
        // A step may change the provider's configuration, and the test has checked its own destroy.
        for id in inventory.existing() {
            if matches!(inventory.object(id), Some((_, Fate::DeletedElsewhere | Fate::NotFound))) {
                inventory.note(Entry::Became(id, Fate::Deleted));
            }
        }
    }
    let _ = inventory.catch_up();
    if session.run.is_disowned()
        && job.requests.so_far() == session.earlier_requests
        && let Err(error) = take_for_real(&session.run, report)
    {
        report.failures.push(Failure::new(Phase::Destroy, error));
        return;
    }
    let mut own = CaseReport::default();
    dispose(&session.run, &mut own, &|directory| cleanup::command_with_providers(directory, &inventory));
    report.warnings.extend(own.warnings);
    let teardown = own.teardown;
    if teardown.status != Status::Failed {
        // The library keeps the working directories itself, if it is asked to.
        let _ = std::fs::remove_dir_all(&session.run.0);
        return;
    }
    if !has_passed {
        report.teardown.status = Status::Failed;
        report.teardown.failures.extend(teardown.failures);
    } else if let Some(retry) = &teardown.retry {
        // Terraform's verdict stands, since a test may forget an object on purpose.
        let count = counted(teardown.remaining.len(), "object");
        report.warnings.push(format!(
            "a test passed, and no provider confirmed that its objects are gone\n{count}: {retry}"
        ));
    }
    report.teardown.remaining.extend(teardown.remaining);
    report.teardown.unconfirmed.extend(teardown.unconfirmed);
    report.teardown.retry = teardown.retry;
    report.directory = own.directory;
}

fn rerun(name: &str, module: &Module, job: &Job) -> String {
    let levels: Vec<_> = name.split('/').map(|level| format!("^{}$", regex::escape(level))).collect();
    let engine = if job.engine.cli.is_some() {
        format!(" --engine {}", shell(&job.engine.name))
    } else {
        String::new()
    };
    let package = shell(&module.package);
    if job.settings.http == Some(Http::Replay) {
        // By itself, the test would draw other random names than it did among the others.
        return format!("tfacc go --http replay{engine} test {package}");
    }
    // To record one test again would drop all others from the package's recording.
    format!("TF_ACC=1 tfacc go{engine} test {package} -run {}", shell(&levels.join("/")))
}
