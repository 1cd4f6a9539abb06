//! The interrupt step: Ctrl-C at a chosen moment.

use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;

use tfacc_value::Json;
use tokio_util::sync::CancellationToken;

use super::step::Running;
use super::tasks::planning;
use crate::case::step_kinds::{Call, InterruptSpec};
use crate::check::{Subject, imported};
use crate::driver::{Mode, Operation, Outcome};
use crate::report::{Failure, Phase};
use crate::support::wait::pauses;
use crate::testbed::Halt;
use crate::view::address;
use crate::view::state::State;

enum Ended {
    /// The call never came, or returned before it could be stopped.
    ByItself(Option<Json>),
    Stopped,
}

impl Running<'_, '_> {
    pub fn interrupt(&mut self, interrupt: &InterruptSpec) -> Result<(), Halt> {
        let (stored, before) =
            (self.session.run.read_state().unwrap_or_default(), self.session.state.clone());
        if let Ended::ByItself(json) = self.run_until_call(Phase::Plan, planning(Mode::Normal), interrupt)? {
            let plan = self.adopt_plan(json.unwrap_or_default());
            if !self.check(Subject::Plan, plan.values(), Some(&plan)) {
                return Err(Halt::Failed);
            }
            let marked = self.session.workspace.mark_applied();
            self.session.or_fail(marked)?;
            let ended = self.run_until_call(Phase::Apply, Operation::Apply, interrupt);
            let stopped = matches!(ended, Ok(Ended::Stopped));
            self.session.reread_state(ended)?;
            if !stopped {
                let InterruptSpec { call, address, .. } = interrupt;
                return Err(self.session.fail(format!("nothing was interrupted\nthe run made no {call} call for {address}, or that call returned before Stop was due")));
            }
        }
        self.check_state();
        // A read that was stopped because it is slow would be as slow again, and it has changed nothing.
        if interrupt.call != Call::Read {
            self.check_state_is_true()?;
        }
        let path = address::parse(&interrupt.address).unwrap_or_default();
        if interrupt.call == Call::Delete && before.at(&path).is_ok() && self.session.state.at(&path).is_err()
        {
            let held = self.session.workspace.hold_state(&stored);
            let found = self.session.or_fail(held).and_then(|()| self.refreshed());
            let restored = self.session.workspace.restore_state();
            self.session.or_fail(restored)?;
            if found?.at(&path).is_ok() {
                self.session.fail(format!("the state is not true after the interrupt\n{path} is no longer in the state, but still exists"));
            }
        }
        Ok(())
    }

    fn run_until_call(
        &mut self,
        phase: Phase,
        operation: Operation,
        interrupt: &InterruptSpec,
    ) -> Result<Ended, Halt> {
        let session = &mut *self.session;
        session.enter(phase);
        let (driver, calls, stop) =
            (Rc::clone(&session.driver), Arc::clone(&session.calls), CancellationToken::new());
        let path = address::parse(&interrupt.address).unwrap_or_default();
        let mut work = pin!(driver.perform(operation, &stop));
        let mut due = Ok(false);
        // A CLI's output and the user's condition give no notice, so they are looked at again and again.
        for pause in pauses() {
            let wake = async { tokio::time::timeout(pause, calls.changed.notified()).await };
            if let Some(outcome) = session.pilot.until(work.as_mut(), wake) {
                return session.absorb(outcome).map(Ended::ByItself);
            }
            let is_chosen = |call: &crate::plugins::calls::InFlight| {
                call.call == Some(interrupt.call)
                    && call.address.as_ref().is_some_and(|text| address::same(text, &path))
            };
            due = match &interrupt.when {
                _ if session.is_time_up() => Err(session.time_up()),
                _ if !session.calls_in_flight().iter().any(is_chosen) => Ok(false),
                Some(ready) => crate::support::guarded(|| (ready.item)(&())).map_err(|error| {
                    session.note(Failure::new(phase, "the `when` hook failed").detail(error).at(&ready.site))
                }),
                None => Ok(true),
            };
            if due != Ok(false) {
                break;
            }
        }
        let mut outcome: Option<Outcome> = None;
        if due.is_ok() {
            session.enter_for(phase, interrupt.within);
            let stopped = calls.ids();
            outcome = session.stop_within(interrupt.within, work.as_mut(), &stop);
            if outcome.is_none() && calls.any_in_flight(&stopped) {
                let limit = humantime::format_duration(interrupt.within);
                due = Err(session.fail(format!(
                    "the {} call for {} did not return within {limit} of Stop",
                    interrupt.call, interrupt.address
                )));
            }
        }
        let outcome = match outcome {
            Some(outcome) => outcome,
            None => session.wind_down(work, &stop)?,
        };
        // Errors are how an interrupted run ends.
        match session.absorb(outcome) {
            Ok(_) | Err(Halt::Errors(_)) => due.map(|_| Ended::Stopped),
            Err(halt) => Err(halt),
        }
    }

    /// What the provider finds when it reads everything in the state.
    fn refreshed(&mut self) -> Result<State, Halt> {
        let json = self.session.perform(Phase::Refresh, planning(Mode::RefreshOnly))?;
        Ok(self.session.plan_from(json.unwrap_or_default()).prior())
    }

    fn check_state_is_true(&mut self) -> Result<(), Halt> {
        let (found, state) = (self.refreshed()?, self.session.state.clone());
        let mut untrue = Vec::new();
        for address in state.settled_objects() {
            let Ok(path) = address::parse(address) else { continue };
            match (state.at(&path), found.at(&path)) {
                (Ok(stored), Ok(real)) => untrue.extend(
                    imported::compare(&stored, &real, &[], self.show)
                        .iter()
                        .map(|line| format!("{path}.{}", line.replacen("imported:", "   found:", 1))),
                ),
                _ => untrue.push(format!("{path} is in the state, but does not exist")),
            }
        }
        if !untrue.is_empty() {
            self.session.fail(format!("the state is not true after the interrupt\n{}", untrue.join("\n")));
        }
        Ok(())
    }
}
