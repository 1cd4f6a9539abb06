//! The step in which an object is deleted behind the engine's back.

use std::collections::BTreeSet;

use tfacc_value::Path;

use super::presence::{self, Presence};
use super::running::Running;
use super::tasks::apply_and_replan;
use crate::case::step_kinds::DisappearsSpec;
use crate::check::{Subject, Test};
use crate::driver::{Mode, Operation};
use crate::report::{About, Failure, Phase};
use crate::store::inventory::ObjectId;
use crate::store::state_file::Stored;
use crate::support::wait::Deadline;
use crate::testbed::{Halt, reading};
use crate::view::action::Action;
use crate::view::address;

/// What the provider's read made of an object while it existed.
struct Sighting {
    object: ObjectId,
    corrected: BTreeSet<String>,
}

pub(super) fn run(step: &mut Running, spec: &DisappearsSpec) -> Result<(), Halt> {
    let target = &spec.address;
    let state = step.testbed.state().clone();
    let path = step.testbed.or_fail(address::parse(target))?;
    step.testbed.or_fail(state.at(&path))?;
    let sighting = if spec.if_remote { look_at(step, &path)? } else { None };
    match &spec.by {
        Some(hook) => step.testbed.hook("the `by` hook", &hook.site, || (hook.item)(&state))?,
        None => delete_unseen(step, target, &path)?,
    }
    step.testbed.expect_drift();
    let planned = plan_its_return(step, target, &path, sighting);
    if planned.is_err() && spec.by.is_none() && !step.spec.expects_error() {
        forget(step, &path)?;
    }
    planned?;
    apply_and_replan(step)
}

/// Keeps teardown from deleting the object a second time, which many providers refuse.
fn forget(step: &mut Running, path: &Path) -> Result<(), Halt> {
    let run = &step.testbed.run;
    let rest =
        run.read_state().map(|state| state.retaining(|object| !address::same(&object.address(), path)));
    let written = rest.and_then(|rest| rest.write(&run.state()));
    step.testbed.or_fail(written)
}

fn plan_its_return(
    step: &mut Running,
    target: &str,
    path: &Path,
    sighting: Option<Sighting>,
) -> Result<(), Halt> {
    let plan = step.make_plan(Mode::Normal)?;
    let action = step.testbed.or_fail(plan.change(path))?.action;
    // The step's own expectation has been checked with the plan.
    let is_for_target = |test: &Test| matches!(test, Test::Action(address, _) if address == path);
    if action == Action::Create || step.checks_on(Subject::Plan).any(is_for_target) {
        return Ok(());
    }
    if action == Action::NoOp
        && let Some(sighting) = sighting
        && let Some(why) = why_unseen(step, &sighting)?
    {
        return Err(Halt::Skipped(format!("{target} {why}")));
    }
    let summary = format!("{target} was deleted, but its plan is {action}, not create");
    let detail = "the provider's read must report an object that is gone";
    Err(step.testbed.note(Failure::new(Phase::Plan, summary).detail(detail).about(About::Absence)))
}

/// None for an object that the case did not create.
fn look_at(step: &mut Running, path: &Path) -> Result<Option<Sighting>, Halt> {
    let state = step.testbed.run.read_state().unwrap_or_default();
    let stored = state.managed().find(|object| address::same(&object.address(), path));
    let in_inventory =
        |it: Stored| step.testbed.calls().inventory().candidates(it.type_name(), it.attributes()).pop();
    let Some(object) = stored.and_then(in_inventory) else { return Ok(None) };
    let mut outcomes = reading::ask(step.testbed, &[object], presence::corrected_attributes)?;
    let corrected = outcomes.pop().and_then(|(_, outcome)| outcome.ok()).unwrap_or_default();
    Ok(Some(Sighting { object, corrected }))
}

/// Why the read is not to blame for an empty plan, if it is not.
fn why_unseen(step: &mut Running, earlier: &Sighting) -> Result<Option<&'static str>, Halt> {
    let deadline = Deadline::after(step.case_run.grace());
    let mut outcomes = reading::ask(step.testbed, &[earlier.object], async |reader| {
        match presence::after_delete(reader, deadline).await {
            Presence::Gone => Some("went only some time after its delete"),
            Presence::Exists => Some("is still there after its delete"),
            // A read that corrects less than it did has seen the object go.
            Presence::NoTelling(_) => {
                let corrected = presence::corrected_attributes(reader).await;
                earlier.corrected.is_subset(&corrected).then_some("has a read that no deletion affects")
            }
        }
    })?;
    Ok(outcomes.pop().and_then(|(_, outcome)| outcome.unwrap_or(Some("cannot be read by itself"))))
}

/// Has the provider delete one object, over a scratch state that holds nothing which depends on it.
fn delete_unseen(step: &mut Running, target: &str, path: &Path) -> Result<(), Halt> {
    let stored = step.testbed.run.read_state();
    let stored = step.testbed.or_fail(stored)?;
    let is_target = |object: &Stored| address::same(&object.address(), path);
    let Some(object) = stored.objects().find(|object| is_target(object) && object.is_managed()) else {
        return Err(step.testbed.fail(format!("{target} is not a managed resource instance")));
    };
    let needed = object.dependencies();
    let is_needed = |object: &Stored| needed.contains(&&*address::without_keys(&object.address()));
    let scratch = stored.retaining(|object| is_target(&object) || is_needed(&object));

    let noted = step.testbed.findings.diagnostics.len();
    let destroy = Operation::Destroy { refresh: false, target: Some(target) };
    match step.with_scratch_state(&scratch, |step| step.testbed.perform(Phase::Setup, destroy)) {
        Ok(_) => {
            // Its warnings are about our use of a target.
            step.testbed.findings.diagnostics.truncate(noted);
            Ok(())
        }
        Err(Halt::Errors(_)) => Err(step.testbed.fail(format!("the provider could not delete {target}"))),
        Err(halt) => Err(halt),
    }
}
