//! Destroys all that a case made, whatever became of its steps.

use std::sync::atomic::Ordering;

use tfacc_value::Json;

use crate::driver::{Operation, stored_address};
use crate::report::progress::Stage;
use crate::report::{Failure, Phase, Status, Teardown};
use crate::store::journal;
use crate::support::wait::Deadline;
use crate::testbed::{Halt, Session};
use crate::worker::link;
use crate::worker::messages::Event;

/// Returns whether it could finish.
pub(crate) fn run(mut session: Session) -> bool {
    let limit = session.job.settings.step_timeout;
    session.begin(
        Stage::Teardown,
        Deadline::after(limit),
        format!("teardown's time of {}", humantime::format_duration(limit)),
    );
    let began = !session.workspace.kept.is_empty();
    if std::mem::take(&mut session.cut_short) {
        session.providers.end_children();
    }
    if !began && !session.job.recover {
        // No step has touched a state that the case was given, so its objects are not the case's to destroy.
        let _ = std::fs::remove_file(session.run.state());
    }
    let outcome = if began { session.destroy_everything() } else { Ok(()) };
    let stuck = outcome == Err(Halt::Stuck);
    if began && !stuck {
        session.check_after_destroy();
        session.providers.activate_all();
        session.take_census(true);
        session.pilot.until(session.providers.shut_down(), std::future::pending::<()>());
    }
    let notes = session.notes.take();
    if session.ran_every_step && notes.not_checked.is_empty() {
        session.census.stale_allowances().for_each(|warning| link::send(Event::Warned(warning)));
    }
    let status = match (began, notes.failures.is_empty()) {
        (false, _) => Status::Skipped,
        (true, true) => Status::Passed,
        (true, false) => Status::Failed,
    };
    let crate::testbed::Notes { failures, warnings, diagnostics, leaks, not_checked } = notes;
    link::send(Event::TornDown(Box::new(Teardown {
        status,
        failures,
        warnings,
        diagnostics,
        leaks,
        not_checked,
        ..Teardown::default()
    })));
    // Dropping it would wait for whatever has leaked, and the process is about to end.
    std::mem::forget(session);
    !stuck
}

impl Session<'_> {
    fn destroy_everything(&mut self) -> Result<(), Halt> {
        let restored = self.workspace.restore_state();
        self.or_fail(restored)?;
        if self.job.recover {
            self.set_state(self.run.read_state().unwrap_or_default().shown());
            self.document(self.state.json()).into_iter().for_each(|state| link::send(Event::Found(state)));
            self.run_case_hooks()?;
        }
        self.calls.a_delete_failed.store(false, Ordering::Relaxed);
        // One that was never applied may point the provider at another place, where a delete finds nothing to do.
        let mut order: Vec<_> = (0..self.workspace.kept.len()).rev().collect();
        order.sort_by_key(|number| !self.workspace.kept[*number].applied);
        let mut setbacks = Vec::new();
        // Refreshing first would hide a read that wrongly reports an object as gone.
        for (number, refresh) in order.into_iter().flat_map(|number| [(number, false), (number, true)]) {
            if !self.may_remain() || self.cut_short {
                break;
            }
            let noted = self.notes.failures.len();
            let outcome = self.destroy_with(number, refresh);
            if outcome == Err(Halt::Stuck) {
                return outcome;
            }
            if !self.cut_short {
                setbacks.extend(self.notes.failures.drain(noted..));
            }
            self.note_deaths();
            if outcome.is_ok() && self.run.remaining().is_empty() {
                break;
            }
        }
        if !self.run.remaining().is_empty() {
            setbacks.dedup();
            self.notes.failures.extend(setbacks);
        } else if self.calls.a_delete_failed.load(Ordering::Relaxed) && !self.job.recover {
            self.note(Failure::new(Phase::Destroy, "a delete failed, though a later attempt left nothing"));
        } else if self.notes.failures.is_empty() {
            self.notes.diagnostics.retain(|diagnostic| !diagnostic.is_error());
        }
        Ok(())
    }

    /// With a backend, the copy of the state may be behind.
    fn may_remain(&self) -> bool {
        !self.run.remaining().is_empty() || (self.job.recover && self.run.pulled_state().exists())
    }

    fn destroy_with(&mut self, number: usize, refresh: bool) -> Result<(), Halt> {
        self.enter(Phase::Setup);
        let installed = self.workspace.install(number, None);
        self.or_fail(installed)?;
        // An operation that ends in order drops the journal, so what is only there must be dealt with first.
        self.dropped = self.adopt_unrecorded()?;
        let others: Vec<_> =
            self.workspace.kept.iter().rev().flat_map(|kept| kept.providers.clone()).collect();
        self.attach_providers(&others)?;
        self.perform(Phase::Destroy, Operation::Destroy { refresh, target: None }).map(drop)
    }

    /// Adds to the state the objects whose creation no engine recorded. Returns those that it cannot add, because
    /// there is no telling which provider configuration made them.
    fn adopt_unrecorded(&mut self) -> Result<Vec<journal::Created>, Halt> {
        if !self.run.journal().exists() {
            return Ok(Vec::new());
        }
        let state = self.run.read_state();
        let mut state = self.or_fail(state)?;
        let (unrecorded, mut left) = (journal::unrecorded(&self.run, &state), Vec::new());
        for created in unrecorded {
            let scan = &self.workspace.scan;
            let need =
                scan.providers.get(&created.provider).filter(|_| !scan.has_aliases && !scan.has_backend);
            let Some(source) = need.and_then(|need| need.sources.first()).cloned() else {
                left.push(created);
                continue;
            };
            let instance = [
                ("schema_version", created.schema_version.into()),
                ("attributes", created.attributes),
                ("private", created.private.into()),
            ];
            state = state.adding(Json::object([
                ("mode", "managed".into()),
                ("type", created.type_name.into()),
                ("name", format!("recovered_{}", fastrand::u32(..)).into()),
                ("provider", format!("provider[\"{}\"]", stored_address(&source, &self.identity()?)).into()),
                ("instances", [Json::object(instance)].into_iter().collect()),
            ]));
            let written = state.write(&self.run.state());
            self.or_fail(written)?;
        }
        Ok(left)
    }

    fn check_after_destroy(&mut self) {
        let holds_nothing = || self.state.addresses().next().is_none();
        let before = self.destroyed.last().filter(|_| holds_nothing()).unwrap_or(&self.state).clone();
        for check in self.case.after_destroy.iter().filter(|_| !self.job.recover).collect::<Vec<_>>() {
            self.enter(Phase::Check);
            let _ = self.hook("a check after destroy", &check.site, || (check.item)(&before));
        }
    }
}
