//! Runs an engine's operations, and stops them when time is up.

use std::pin::{Pin, pin};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use humantime::format_duration;
use tfacc_value::Json;
use tokio_util::sync::CancellationToken;

use super::{Halt, Testbed};
use crate::case::gate::Identity;
use crate::census::NAMING;
use crate::driver::{Operation, Outcome, diagnostics};
use crate::plugins::calls::InFlight;
use crate::report::{Failure, Growth, Phase};
use crate::support::wait::pauses;

/// How an operation that was to be interrupted has ended.
pub(crate) enum Ended {
    /// The moment never came.
    ByItself(Option<Json>),
    Stopped,
}

/// How long the calls in flight have to return after Stop, and what to say if one does not.
pub(crate) struct Patience<'a> {
    pub within: Duration,
    pub failure: &'a str,
}

impl Testbed {
    pub fn identity(&mut self) -> Result<Identity, Halt> {
        if let Some(identity) = &self.identity {
            return Ok(identity.clone());
        }
        let driver = Rc::clone(&self.driver);
        let answer = self.wait_for(driver.identity(), &CancellationToken::new())?;
        let identity = self.or_fail(answer)?;
        Ok(self.identity.insert(identity).clone())
    }

    /// Runs an operation and the census after it, and returns the operation's JSON. Errors halt.
    pub fn perform(&mut self, phase: Phase, operation: Operation) -> Result<Option<Json>, Halt> {
        let outcome = self.perform_unexamined(phase, operation);
        self.examine_after(&outcome);
        outcome
    }

    /// Makes a plan, and then its calls again until there have been `rounds`. Returns the plan and what grew.
    pub fn measure_growth(
        &mut self,
        plan: Operation,
        rounds: usize,
    ) -> Result<(Option<Json>, Vec<Growth>), Halt> {
        let planned = self.perform_unexamined(Phase::Plan, plan);
        let outcome =
            planned.and_then(|json| match self.census.growth(&self.plugins, rounds, self.clock.deadline()) {
                Ok(growth) => Ok((json, growth)),
                Err(_) if self.clock.is_time_up() => Err(self.time_up()),
                Err(reason) => Err(self.fail(format!("the plan's calls could not be repeated\n{reason}"))),
            });
        self.examine_after(&outcome);
        outcome
    }

    /// Runs an operation until `is_due` holds, and then stops it as Ctrl-C does.
    pub fn interrupt_when(
        &mut self,
        phase: Phase,
        operation: Operation,
        patience: Patience,
        is_due: impl FnMut(&mut Self) -> Result<bool, Halt>,
    ) -> Result<Ended, Halt> {
        let ended = self.interrupt_unexamined(phase, operation, patience, is_due);
        self.examine_after(&ended);
        ended
    }

    /// Reads the state after an operation that may have changed it, and that ended as `outcome` says.
    pub fn reread_state<T>(&mut self, outcome: Result<T, Halt>) -> Result<T, Halt> {
        let noted = self.findings.diagnostics.len();
        let shown = if self.can_go_on(&outcome) {
            self.perform_unexamined(self.clock.phase(), Operation::ShowState)
        } else {
            Ok(None)
        };
        if outcome.is_err() {
            // Whatever broke the operation may break `show` too, and has been said already.
            self.findings.diagnostics.truncate(noted);
        }
        match shown {
            Ok(Some(json)) => self.set_state(json),
            Ok(None) => self.load_state(),
            Err(halt) => {
                self.load_state();
                if halt == Halt::Stuck || outcome.is_ok() {
                    return Err(halt);
                }
            }
        }
        outcome
    }

    pub fn calls_in_flight(&self) -> Vec<InFlight> {
        self.calls().in_flight(|| self.driver.underway())
    }

    /// Fails, saying what was still going on.
    pub fn time_up(&mut self) -> Halt {
        self.time_up_during(&self.calls_in_flight())
    }

    pub(super) fn time_up_during(&mut self, calls: &[InFlight]) -> Halt {
        let phase = self.clock.phase();
        let summary = self.clock.cut_short();
        let mut detail: String = calls.iter().map(|call| format!("still running: {call}\n")).collect();
        if self.clock.deadline().passed() && !calls.is_empty() {
            self.clock.enter_for(phase, NAMING);
            for survivor in self.census.alive(&self.plugins) {
                detail += &format!("\n{survivor}\n");
            }
        }
        self.note(Failure::new(phase, summary).detail(detail))
    }

    fn can_go_on<T>(&self, outcome: &Result<T, Halt>) -> bool {
        !matches!(outcome, Err(Halt::Stuck)) && !self.clock.was_cut_short()
    }

    pub(super) fn examine_after<T>(&mut self, outcome: &Result<T, Halt>) {
        if self.can_go_on(outcome) {
            let time = self.census.time_needed(&self.plugins);
            self.clock.pause_for(time, || self.census.after_operation(&self.plugins));
        }
    }

    fn perform_unexamined(&mut self, phase: Phase, operation: Operation) -> Result<Option<Json>, Halt> {
        self.clock.enter(phase);
        let driver = Rc::clone(&self.driver);
        let stop = CancellationToken::new();
        let mut outcome = None;
        let waited = self.wait_for(async { outcome = Some(driver.perform(operation, &stop).await) }, &stop);
        let recorded = outcome.map_or(Ok(None), |outcome| self.record(outcome));
        waited.and(recorded)
    }

    fn interrupt_unexamined(
        &mut self,
        phase: Phase,
        operation: Operation,
        patience: Patience,
        mut is_due: impl FnMut(&mut Self) -> Result<bool, Halt>,
    ) -> Result<Ended, Halt> {
        self.clock.enter(phase);
        let driver = Rc::clone(&self.driver);
        let calls = Arc::clone(self.plugins.calls());
        let stop = CancellationToken::new();
        let mut work = pin!(driver.perform(operation, &stop));
        let mut due = Ok(false);
        // A CLI's output and the user's condition give no notice, so they are looked at again and again.
        for pause in pauses() {
            let wake = async { tokio::time::timeout(pause, calls.changed.notified()).await };
            if let Some(outcome) = self.events.until(work.as_mut(), wake) {
                return self.record(outcome).map(Ended::ByItself);
            }
            due = if self.clock.is_time_up() { Err(self.time_up()) } else { is_due(self) };
            if due != Ok(false) {
                break;
            }
        }
        let mut outcome = None;
        if due.is_ok() {
            self.clock.enter_for(phase, patience.within);
            let stopped = calls.ids();
            outcome = self.stop_within(patience.within, work.as_mut(), &stop);
            if outcome.is_none() && calls.any_in_flight(&stopped) {
                due = Err(self.fail(patience.failure));
            }
        }
        let outcome = match outcome {
            Some(outcome) => outcome,
            None => self.wind_down(work, &stop)?,
        };
        match self.record(outcome) {
            // Errors are how an interrupted run ends.
            Ok(_) | Err(Halt::Errors(_)) => due.map(|_| Ended::Stopped),
            Err(halt) => Err(halt),
        }
    }

    /// Runs `work` to its end. If time is up first, it is stopped and the result is a halt.
    pub(super) fn wait_for<T>(
        &mut self,
        work: impl Future<Output = T>,
        stop: &CancellationToken,
    ) -> Result<T, Halt> {
        let mut work = pin!(work);
        if self.clock.is_time_up() {
            return Err(self.time_up());
        }
        if let Some(outcome) = self.events.until(work.as_mut(), self.clock.cutoff().reached()) {
            return Ok(outcome);
        }
        let halt = self.time_up();
        self.wind_down(work, stop)?;
        Err(halt)
    }

    /// Stops `work` as Ctrl-C does, and gives it the time to end that the settings allow.
    fn wind_down<T>(
        &mut self,
        work: Pin<&mut impl Future<Output = T>>,
        stop: &CancellationToken,
    ) -> Result<T, Halt> {
        self.clock.enter_for(self.clock.phase(), self.stop_wait);
        if let Some(outcome) = self.stop_within(self.stop_wait, work, stop) {
            return Ok(outcome);
        }
        let calls: String =
            self.calls_in_flight().iter().map(|call| format!("\nstill running: {call}")).collect();
        let time = format_duration(self.stop_wait);
        self.fail(format!("the run did not end within {time} of Stop, and was killed{calls}"));
        Err(Halt::Stuck)
    }

    fn stop_within<T>(
        &self,
        time: Duration,
        work: impl Future<Output = T>,
        stop: &CancellationToken,
    ) -> Option<T> {
        let earlier = self.calls().ids();
        stop.cancel();
        // A Stop can overtake the call that it is meant for, and then cancels nothing.
        let repeating = async {
            for pause in pauses().skip(6) {
                tokio::time::sleep(pause).await;
                if self.calls().any_in_flight(&earlier) {
                    self.plugins.stop_busy().await;
                }
            }
        };
        self.events.until(work, async { tokio::time::timeout(time, repeating).await })
    }

    /// Takes note of how an operation ended.
    pub(super) fn record(&mut self, outcome: Outcome) -> Result<Option<Json>, Halt> {
        let failed = outcome.failed();
        let refusal = outcome.refusal().map(|refusal| refusal.summary.clone());
        self.met_protection = outcome.is_refused_by_protection();
        let seen = self.calls().take_seen();
        for diagnostic in outcome.diagnostics {
            let report = diagnostics::report(diagnostic, &seen.attributes);
            if !self.findings.diagnostics.contains(&report) {
                self.findings.diagnostics.push(report);
            }
        }
        self.findings.append(seen.findings);
        // An action may have changed anything.
        if !outcome.events.progress.is_empty() {
            self.expect_drift();
        }
        self.happened.append(outcome.events);
        match refusal {
            _ if outcome.crashed => Err(self.fail("the engine crashed")),
            Some(summary) => Err(self.fail(summary)),
            None if failed => Err(Halt::Errors(self.clock.phase())),
            None => Ok(outcome.json),
        }
    }
}
