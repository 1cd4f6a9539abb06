//! The steps that plan, apply, refresh and destroy.

use std::collections::{BTreeMap, HashSet};

use super::running::{Checked, Running, planning};
use crate::check::Subject;
use crate::driver::{Mode, Operation, Wanted};
use crate::report::{About, Failure, Phase};
use crate::support::text::listed;
use crate::testbed::{Halt, Testbed};
use crate::view::diff::{describe_plan, differences};
use crate::view::plan::Plan;

const GONE: &str = "takes as deleted what a refresh reports as gone";
const PLAN_AND_APPLY: usize = 2;
const REPLANS: usize = 2;

pub(super) fn apply(step: &mut Running) -> Result<(), Halt> {
    step.testbed.start_spares(PLAN_AND_APPLY);
    let plan = step.make_plan(Mode::Normal)?;
    warn_of_untracked(step, &plan);
    // A large plan takes much memory, and the next ones are as large.
    drop(plan);
    apply_and_replan(step)
}

pub(super) fn plan(step: &mut Running) -> Result<(), Halt> {
    let plan = look_ahead(step)?;
    step.check_plan(Subject::Result, &plan);
    Ok(())
}

pub(super) fn refresh(step: &mut Running) -> Result<(), Halt> {
    let before = step.testbed.state().clone();
    step.change(Phase::Refresh, Operation::Refresh)?;
    let after = step.testbed.state().clone();
    let kept: HashSet<_> = after.addresses().collect();
    let gone = before.addresses().filter(|address| !kept.contains(address));
    warn_of_losing(step, GONE, gone.collect());
    step.check_state();
    look_ahead(step)?;
    Ok(())
}

pub(super) fn destroy(step: &mut Running) -> Result<(), Halt> {
    let plan = step.make_plan(Mode::Destroy)?;
    warn_of_untracked(step, &plan);
    step.case_run.destroyed = Some(step.testbed.state().clone());
    step.change(Phase::Destroy, Operation::Apply)?;
    let state = step.testbed.run.read_state();
    let state = step.testbed.or_fail(state)?;
    let remaining: Vec<_> = state.managed().map(|stored| stored.label()).collect();
    if !remaining.is_empty() {
        step.testbed.fail(format!("the state is not empty after destroy\n{}", remaining.join("\n")));
    }
    step.check_state();
    Ok(())
}

/// Applies the plan that has been made, and requires the next plans to be as the step expects.
pub(super) fn apply_and_replan(step: &mut Running) -> Result<(), Halt> {
    step.change(Phase::Apply, Operation::Apply)?;
    step.check_state();
    let is_last_step = step.index + 1 == step.case_run.case.steps.len();
    let teardown_is_next = is_last_step && step.spec.after.is_empty();
    step.testbed.start_spares(if teardown_is_next { REPLANS + PLAN_AND_APPLY } else { REPLANS });
    let expected = Expectation::of(step, Subject::Replan { refreshed: true });

    let plan = replan(step, Subject::Replan { refreshed: false })?;
    // Drift shows only with refresh, so only the last plan can be required to have changes.
    if expected == Expectation::Empty {
        hold_against(step, Phase::Replan, "the plan after apply", plan.as_ref(), expected).or_halt()?;
    }
    drop(plan);
    let plan = replan(step, Subject::Replan { refreshed: true })?;
    hold_against(step, Phase::Replan, "the plan after apply and refresh", plan.as_ref(), expected).or_halt()
}

/// Plans again, and runs the checks on `subject`. An empty plan that no check looks at is not fetched.
fn replan(step: &mut Running, subject: Subject) -> Result<Option<Plan>, Halt> {
    let json = if step.checks_on(subject).next().is_some() { Wanted::Always } else { Wanted::UnlessEmpty };
    let refresh = subject == Subject::Replan { refreshed: true };
    let operation = Operation::Plan { mode: Mode::Normal, refresh, json };
    let Some(mut plan) = plan_unless_empty(step.testbed, operation)? else { return Ok(None) };
    // A cache that outlasts the instance may be to blame, and under Terraform none outlasts a plan or an apply.
    if !plan.is_settled() && !step.expects_change(subject) && step.testbed.stop_reusing_processes() {
        let Some(in_new_processes) = plan_unless_empty(step.testbed, operation)? else { return Ok(None) };
        plan = in_new_processes;
    }
    step.check_plan(subject, &plan);
    Ok(Some(plan))
}

fn plan_unless_empty(testbed: &mut Testbed, operation: Operation) -> Result<Option<Plan>, Halt> {
    let json = testbed.perform(Phase::Replan, operation)?;
    Ok(json.map(|json| testbed.plan_from(json)))
}

/// Makes a plan that will not be applied, and so need not pass its checks before others run.
fn look_ahead(step: &mut Running) -> Result<Plan, Halt> {
    let json = step.testbed.perform(Phase::Plan, planning(Mode::Normal))?;
    let plan = step.adopt_plan(json);
    step.check_plan(Subject::Plan, &plan);
    if !step.spec.expects_error() {
        let expected = Expectation::of(step, Subject::Plan);
        hold_against(step, Phase::Plan, "the plan", Some(&plan), expected);
    }
    Ok(plan)
}

#[derive(Clone, Copy, PartialEq)]
enum Expectation {
    Empty,
    Changes,
}

impl Expectation {
    fn of(step: &Running, subject: Subject) -> Self {
        if step.expects_change(subject) { Self::Changes } else { Self::Empty }
    }
}

/// No plan stands for an empty one.
fn hold_against(
    step: &mut Running,
    phase: Phase,
    name: &str,
    plan: Option<&Plan>,
    expected: Expectation,
) -> Checked {
    let failure = match (plan.filter(|plan| !plan.is_empty()), expected) {
        (None, Expectation::Empty) | (Some(_), Expectation::Changes) => return Checked::Passed,
        (Some(plan), Expectation::Empty) if phase == Phase::Replan && plan.is_settled() => {
            return Checked::Passed;
        }
        (Some(plan), Expectation::Empty) => Failure::new(phase, format!("{name} is not empty"))
            .detail(describe_plan(plan, step.testbed.show))
            .about(changes_of(plan)),
        (None, Expectation::Changes) => {
            Failure::new(phase, format!("{name} is empty, but the step expects changes"))
        }
    };
    step.testbed.note(failure);
    Checked::Failed
}

fn changes_of(plan: &Plan) -> About {
    let mut changes = BTreeMap::new();
    for change in plan.changes() {
        let mut differences = differences(&change.before, &change.after);
        // What only becomes unknown follows from another change.
        differences.retain(|difference| difference.right.is_known() && !change.before.is_null());
        let arguments =
            differences.iter().filter_map(|difference| match difference.path.steps().first()? {
                tfacc_value::Step::Attribute(name) => Some(name.clone()),
                _ => None,
            });
        changes.insert(change.address.clone(), arguments.collect());
    }
    About::Changes(changes)
}

/// Whatever leaves the state without a delete is worth a word.
fn warn_of_untracked(step: &mut Running, plan: &Plan) {
    warn_of_losing(step, GONE, plan.found_gone());
    warn_of_losing(step, "will also destroy what the plan forgets", plan.forgotten());
}

fn warn_of_losing(step: &mut Running, how: &str, addresses: Vec<&str>) {
    if !addresses.is_empty() {
        let warning = format!("teardown {how}\n{}", listed(addresses));
        step.testbed.findings.warnings.push(warning);
    }
}
