//! The interrupt step: Ctrl-C at a chosen moment.

use tfacc_value::Path;

use super::running::{Running, planning};
use crate::case::step_kinds::{Call, InterruptSpec};
use crate::check::{Subject, imported};
use crate::driver::{Mode, Operation};
use crate::plugins::calls::InFlight;
use crate::report::{Failure, Phase};
use crate::store::state_file::StateFile;
use crate::support::guarded;
use crate::testbed::{Ended, Halt, Patience, Testbed};
use crate::view::address;
use crate::view::state::State;

const UNTRUE: &str = "the state is not true after the interrupt";

pub(super) fn run(step: &mut Running, interrupt: &InterruptSpec) -> Result<(), Halt> {
    let stored_before = step.testbed.run.read_state().unwrap_or_default();
    let before = step.testbed.state().clone();
    let path = address::parse(&interrupt.address).unwrap_or_default();
    let planned = run_until_call(step.testbed, Phase::Plan, planning(Mode::Normal), interrupt, &path)?;
    if let Ended::ByItself(json) = planned {
        let plan = step.adopt_plan(json);
        step.check_plan(Subject::Plan, &plan).or_halt()?;
        step.mark_applied()?;
        let applied = run_until_call(step.testbed, Phase::Apply, Operation::Apply, interrupt, &path);
        if let Ended::ByItself(_) = step.testbed.reread_state(applied)? {
            let InterruptSpec { call, address, .. } = interrupt;
            let why = format!(
                "the run made no {call} call for {address}, or that call returned before Stop was due"
            );
            return Err(step.testbed.fail(format!("nothing was interrupted\n{why}")));
        }
    }
    step.check_state();
    // A read that was stopped because it is slow would be as slow again, and it has changed nothing.
    if interrupt.call != Call::Read {
        check_state_is_true(step.testbed)?;
    }
    let has_left_the_state = before.at(&path).is_ok() && step.testbed.state().at(&path).is_err();
    if interrupt.call == Call::Delete && has_left_the_state {
        check_it_is_gone(step, &path, &stored_before)?;
    }
    Ok(())
}

fn run_until_call(
    testbed: &mut Testbed,
    phase: Phase,
    operation: Operation,
    interrupt: &InterruptSpec,
    path: &Path,
) -> Result<Ended, Halt> {
    let is_chosen = |call: &InFlight| {
        call.call == Some(interrupt.call)
            && call.address.as_ref().is_some_and(|text| address::same(text, path))
    };
    let is_due = |testbed: &mut Testbed| match &interrupt.when {
        _ if !testbed.calls_in_flight().iter().any(is_chosen) => Ok(false),
        None => Ok(true),
        Some(ready) => guarded(|| (ready.item)(&())).map_err(|error| {
            testbed.note(Failure::new(phase, "the `when` hook failed").detail(error).at(&ready.site))
        }),
    };
    let InterruptSpec { call, address, within, .. } = interrupt;
    let overdue = format!(
        "the {call} call for {address} did not return within {} of Stop",
        humantime::format_duration(*within)
    );
    testbed.interrupt_when(phase, operation, Patience { within: *within, failure: &overdue }, is_due)
}

/// What the provider finds when it reads everything in the state.
fn refreshed(testbed: &mut Testbed) -> Result<State, Halt> {
    let json = testbed.perform(Phase::Refresh, planning(Mode::RefreshOnly))?;
    Ok(testbed.plan_from(json.unwrap_or_default()).prior())
}

fn check_state_is_true(testbed: &mut Testbed) -> Result<(), Halt> {
    let found = refreshed(testbed)?;
    let state = testbed.state();
    let mut untrue = Vec::new();
    for text in state.settled_objects() {
        let Ok(path) = address::parse(text) else { continue };
        match (state.at(&path), found.at(&path)) {
            (Ok(stored), Ok(real)) => {
                for difference in imported::compare(&stored, &real, &[]) {
                    untrue.push(format!("{path}.{}", imported::describe(&difference, "found", testbed.show)));
                }
            }
            _ => untrue.push(format!("{path} is in the state, but does not exist")),
        }
    }
    if !untrue.is_empty() {
        testbed.fail(format!("{UNTRUE}\n{}", untrue.join("\n")));
    }
    Ok(())
}

/// Has the provider read the object over the state as it was.
fn check_it_is_gone(step: &mut Running, path: &Path, stored_before: &StateFile) -> Result<(), Halt> {
    let found = step.with_scratch_state(stored_before, |step| refreshed(step.testbed))?;
    if found.at(path).is_ok() {
        step.testbed.fail(format!("{UNTRUE}\n{path} is no longer in the state, but still exists"));
    }
    Ok(())
}
