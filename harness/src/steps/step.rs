//! What every kind of step has in common: setting up, checks, expected diagnostics, and the census.

use std::collections::BTreeMap;

use tfacc_value::{Severity, Value};

use crate::case::gate::Barred;
use crate::case::provider::Provider;
use crate::case::step::{StepSpec, Task};
use crate::check::{Around, History, Subject, Test};
use crate::driver::Operation;
use crate::report::{Failure, Phase, Status, StepReport};
use crate::store::workspace::Kept;
use crate::support::text::counted;
use crate::testbed::{Halt, Session};
use crate::view::diff::Show;
use crate::view::plan::Plan;
use crate::view::state::State;

/// In each error by which the embedded engine refuses a feature. No test can be about that error.
const REFUSAL: &str = "--engine terraform";

pub(crate) struct Running<'s, 'c> {
    pub session: &'s mut Session<'c>,
    pub spec: &'c StepSpec,
    pub report: StepReport,
    pub show: Show,
    history: &'s History,
    variables: BTreeMap<String, Value>,
    /// For each check, whether it has run.
    ran: Vec<bool>,
}

/// Runs a step. An error ends the case.
pub(crate) fn run<'c>(
    session: &mut Session<'c>,
    spec: &'c StepSpec,
    index: usize,
    history: &History,
) -> (StepReport, Result<(), Halt>) {
    let show = Show { sensitive: session.job.settings.show_sensitive };
    let (report, ran) = (spec.blank_report(index), vec![false; spec.checks.len()]);
    let mut step = Running { session, spec, report, show, history, variables: BTreeMap::new(), ran };
    let outcome = match step.reason_to_skip() {
        Ok(Some(reason)) => return (StepReport { reason: Some(reason), ..step.report }, Ok(())),
        Ok(None) => step.set_up().and_then(|()| step.perform_task()),
        Err(halt) => Err(halt),
    };
    let outcome = step.judge(outcome);
    step.finish(outcome)
}

impl Running<'_, '_> {
    fn reason_to_skip(&mut self) -> Result<Option<String>, Halt> {
        if self.session.is_time_up() {
            return Err(self.session.time_up());
        }
        if self.spec.skip.is_some() {
            return Ok(self.spec.skip.clone());
        }
        if !self.spec.gates.is_empty()
            && let Some(Barred::Skip(reason) | Barred::Fail(reason)) =
                self.spec.gates.bar(&self.session.identity()?)
        {
            return Ok(Some(reason));
        }
        for condition in &self.spec.skip_if {
            if self
                .session
                .hook("a `skip_if` hook", &condition.site, || (condition.item)(&self.history.previous))?
            {
                return Ok(Some(format!("the condition at {} holds", condition.site)));
            }
        }
        Ok(None)
    }

    fn set_up(&mut self) -> Result<(), Halt> {
        let (session, spec) = (&mut *self.session, self.spec);
        for hook in &spec.before {
            session.hook("a `before` hook", &hook.site, || (hook.item)(&self.history.previous))?;
        }
        let own = spec.config.clone().map(|config| (config, session.case.variables.clone()));
        let Some((config, mut variables)) = own.or_else(|| session.inherited.clone()) else {
            return Err(session.fail("the step has no configuration, and no step before it has left one"));
        };
        variables.extend(spec.variables.clone());
        let origins =
            |providers: &[Provider]| providers.iter().map(|provider| provider.origin.clone()).collect();
        let providers = vec![origins(&spec.providers), origins(&session.case.providers)];
        let kept = Kept { providers, provisioners: session.case.provisioners.clone(), applied: false };
        let added = session.workspace.add(&config, &variables, &spec.variables, kept);
        session.or_fail(added)?;
        self.variables = session.workspace.variables.clone();
        if !spec.expects_error() {
            session.inherited = Some((config, variables));
        }
        session.attach_providers(&[])?;
        for address in &spec.taints {
            let tainted = session.perform(Phase::Setup, Operation::Taint(address));
            // An address that is not there is a mistake in the test, and never the error that it expects.
            session.reread_state(tainted).map_err(|halt| {
                if halt == Halt::Stuck { halt } else { session.fail(format!("cannot taint {address}")) }
            })?;
        }
        Ok(())
    }

    fn perform_task(&mut self) -> Result<(), Halt> {
        match &self.spec.task {
            Task::Apply => self.apply(),
            Task::Plan => self.plan_only(),
            Task::Refresh => self.refresh(),
            Task::Destroy => self.destroy(),
            Task::Import(import) => self.import(import),
            Task::Interrupt(interrupt) => self.interrupt(interrupt),
            Task::Disappears { address, by } => self.disappears(address, by.as_ref()),
            Task::Growth { rounds, max_bytes_per_round } => self.growth(*rounds, *max_bytes_per_round),
        }
    }

    pub fn checks_on(&self, subject: Subject) -> impl Iterator<Item = &Test> {
        self.spec
            .checks
            .iter()
            .filter(move |check| check.item.subject == subject)
            .map(|check| &check.item.test)
    }

    /// Runs every check on `subject`, and returns whether all passed.
    pub fn check(&mut self, subject: Subject, now: &State, plan: Option<&Plan>) -> bool {
        let around = Around { show: self.show, now, plan, history: self.history, variables: &self.variables };
        let (failures_before, session) = (self.session_failures(), &mut *self.session);
        for (check, ran) in
            self.spec.checks.iter().zip(&mut self.ran).filter(|(check, _)| check.item.subject == subject)
        {
            *ran = true;
            if session.phase != Phase::Check {
                session.enter(Phase::Check);
            }
            let test = &check.item.test;
            let outcome = if test.is_users_code() {
                session.census.own.exempt(|| test.run(&around))
            } else {
                test.run(&around)
            };
            session.notes.failures.extend(outcome.err().map(|failure| failure.at(&check.site)));
        }
        self.session_failures() == failures_before
    }

    fn session_failures(&self) -> usize {
        self.session.notes.failures.len()
    }

    pub fn check_state(&mut self) -> bool {
        self.check(Subject::Result, &self.session.state.clone(), None)
    }

    /// Holds the diagnostics against what the step expects. Only the engine's own errors can be expected ones.
    fn judge(&mut self, outcome: Result<(), Halt>) -> Result<(), Halt> {
        let phase = match outcome {
            Ok(()) => None,
            Err(Halt::Errors(phase)) => Some(phase),
            Err(halt) => return Err(halt),
        };
        let said = self.session.notes.diagnostics.clone();
        if let Some(refusal) = said.iter().find(|said| said.is_error() && said.detail.contains(REFUSAL)) {
            return Err(self.session.note(Failure::new(phase.unwrap_or(Phase::Plan), &refusal.summary)));
        }
        let is_said = |severity, expected: &crate::case::expected::Expected| {
            said.iter().any(|diagnostic| expected.matches(severity, diagnostic))
        };
        let missing: Vec<_> =
            self.spec.expected.iter().filter(|(severity, expected)| !is_said(*severity, expected)).collect();
        let as_expected =
            self.spec.expects_error() && missing.iter().all(|(severity, _)| *severity != Severity::Error);
        if let Some(phase) = phase.filter(|_| !as_expected) {
            if let Some(excuse) =
                self.session.case.skip_on_errors.iter().find(|excuse| is_said(Severity::Error, excuse))
            {
                return Err(Halt::Skipped(format!("step {} met an error {excuse}", self.report.name)));
            }
            if !self.spec.expects_error() {
                let errors: Vec<_> = said.iter().filter(|diagnostic| diagnostic.is_error()).collect();
                let summary = if let [only] = errors[..] {
                    only.summary.clone()
                } else {
                    counted(errors.len(), "error")
                };
                return Err(self.session.note(Failure::new(phase, summary)));
            }
        }
        for (severity, expected) in missing {
            let what = if *severity == Severity::Error { "an error" } else { "a warning" };
            let instead = if said.iter().any(|diagnostic| diagnostic.severity == *severity) {
                "only others"
            } else {
                "none"
            };
            let failure = Failure::new(
                phase.unwrap_or(Phase::Check),
                format!("expected {what} {expected}, but got {instead}"),
            );
            self.session.note(failure.at(&expected.site));
        }
        let unwelcome = |diagnostic: &&crate::report::DiagnosticReport| {
            !diagnostic.is_error()
                && !self
                    .spec
                    .expected
                    .iter()
                    .any(|(severity, expected)| expected.matches(*severity, diagnostic))
        };
        for warning in said.iter().filter(unwelcome).collect::<Vec<_>>() {
            if self.spec.deny_warnings || self.session.case.deny_warnings {
                self.session
                    .note(Failure::new(Phase::Check, format!("warnings are denied: {}", warning.summary)));
            } else if self.session.notes.failures.is_empty() {
                // A failed step shows every diagnostic anyway.
                self.session
                    .notes
                    .warnings
                    .push(warning.to_string().replacen("Warning: ", "", 1).replace("\n    ", "\n"));
            }
        }
        if as_expected {
            self.run_remaining_checks();
        }
        Ok(())
    }

    /// After an expected error the state can still be checked. Any other check that is left has failed.
    fn run_remaining_checks(&mut self) {
        let checked_already = self
            .spec
            .checks
            .iter()
            .zip(&self.ran)
            .any(|(check, ran)| *ran && check.item.subject == Subject::Result);
        if !checked_already && !matches!(self.spec.task, Task::Plan | Task::Import(_)) {
            self.check_state();
        }
        for (check, _) in self.spec.checks.iter().zip(&self.ran).filter(|(_, ran)| !**ran) {
            let failure = Failure::new(Phase::Check, "a check could not run")
                .detail("the expected error came before there was anything for it to look at");
            self.session.note(failure.at(&check.site));
        }
    }

    fn finish(self, outcome: Result<(), Halt>) -> (StepReport, Result<(), Halt>) {
        let Self { session, mut report, ran, .. } = self;
        if outcome.is_ok() && session.notes.failures.is_empty() && ran.contains(&false) {
            session.note(Failure::new(Phase::Check, "a check never ran"));
        }
        if outcome == Err(Halt::Stuck) || session.cut_short {
            session.notes.not_checked.push("everything after the step, which was cut short".into());
        } else {
            session.take_census(false);
        }
        let notes = session.notes.take();
        report.state = session.document(session.state.json());
        (report.failures, report.warnings, report.diagnostics) =
            (notes.failures, notes.warnings, notes.diagnostics);
        (report.leaks, report.not_checked) = (notes.leaks, notes.not_checked);
        let (status, outcome) = match outcome {
            Err(Halt::Stuck) => (Status::Failed, outcome),
            _ if !report.failures.is_empty() => (Status::Failed, Err(Halt::Failed)),
            Err(Halt::Skipped(ref reason)) => {
                report.reason = Some(reason.clone());
                (Status::Skipped, outcome)
            }
            Err(_) => {
                report.failures.push(Failure::new(Phase::Check, "the step did not finish"));
                (Status::Failed, outcome)
            }
            Ok(()) => (Status::Passed, outcome),
        };
        (StepReport { status, ..report }, outcome)
    }
}
