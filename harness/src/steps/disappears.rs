//! The step in which an object is deleted behind the engine's back.

use tfacc_value::Path;

use super::running::Running;
use super::tasks::apply_and_replan;
use crate::case::Hook;
use crate::driver::{Mode, Operation};
use crate::report::{Failure, Phase};
use crate::store::state_file::Stored;
use crate::testbed::Halt;
use crate::view::action::Action;
use crate::view::address;

pub(super) fn run(step: &mut Running, target: &str, by: Option<&Hook>) -> Result<(), Halt> {
    let state = step.testbed.state().clone();
    let path = step.testbed.or_fail(address::parse(target))?;
    step.testbed.or_fail(state.at(&path))?;
    match by {
        Some(hook) => step.testbed.hook("the `by` hook", &hook.site, || (hook.item)(&state))?,
        None => delete_unseen(step, target, &path)?,
    }
    step.testbed.expect_drift();
    let plan = step.make_plan(Mode::Normal)?;
    let action = step.testbed.or_fail(plan.change(&path))?.action;
    if action != Action::Create {
        let summary = format!("{target} was deleted, but its plan is {action}, not create");
        let detail = "the provider's read must report an object that is gone";
        return Err(step.testbed.note(Failure::new(Phase::Plan, summary).detail(detail)));
    }
    apply_and_replan(step)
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
