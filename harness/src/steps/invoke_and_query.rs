//! The steps that invoke an action and that run a query, which not every engine has.

use tfacc_engine::internal::Constraint;

use super::running::Running;
use crate::check::Subject;
use crate::driver::Operation;
use crate::report::Phase;
use crate::testbed::{Halt, Testbed};

pub(super) fn invoke(step: &mut Running, address: &str) -> Result<(), Halt> {
    require_terraform(step.testbed, "invoking an action")?;
    let json = step.testbed.perform(Phase::Plan, Operation::PlanInvocation(address))?;
    let plan = step.adopt_plan(json);
    if plan.invoked().is_empty() {
        return Err(step.testbed.fail(format!("the plan invokes nothing, since {address} has no instance")));
    }
    step.check_plan(Subject::Plan, &plan).or_halt()?;
    step.change(Phase::Apply, Operation::Apply)?;
    step.check_state();
    Ok(())
}

pub(super) fn query(step: &mut Running) -> Result<(), Halt> {
    require_terraform(step.testbed, "a query")?;
    step.testbed.perform(Phase::Plan, Operation::Query)?;
    if step.testbed.happened.lists.is_empty() {
        return Err(step.testbed.fail("the query ran no list block"));
    }
    step.check_state();
    Ok(())
}

/// Another engine's complaint about the command must not pass for the error that a step expects.
fn require_terraform(testbed: &mut Testbed, what: &str) -> Result<(), Halt> {
    let engine = testbed.identity()?;
    let is_new_enough = ">= 1.14".parse().is_ok_and(|needed: Constraint| needed.allows(&engine.version));
    if engine.product == "terraform" && is_new_enough {
        return Ok(());
    }
    let help = "keep the step off other engines with only_on(\"terraform >= 1.14\")";
    Err(testbed
        .fail(format!("{what} needs Terraform 1.14, but the engine is {}\n{help}", engine.description)))
}
