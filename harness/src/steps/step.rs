//! The course of every step: whether to skip it, setting up, its task, and the census.

use std::collections::BTreeMap;

use super::case_run::CaseRun;
use super::running::Running;
use super::{disappears, expectations, fixtures, growth, import, interrupt, invoke_and_query, tasks};
use crate::case::gate::Barred;
use crate::case::provider::{Origin, Provider};
use crate::case::step::{StepSpec, Task};
use crate::census::After;
use crate::driver::Operation;
use crate::report::findings::Findings;
use crate::report::{Failure, Phase, Status, StepReport};
use crate::store::workspace::Kept;
use crate::support::text::listed;
use crate::testbed::wiring::attach_plugins;
use crate::testbed::{Halt, Testbed};
use crate::view::events::Events;

/// Runs a step. An error ends the case.
pub(super) fn run<'c>(
    case_run: &mut CaseRun<'c>,
    testbed: &mut Testbed,
    spec: &'c StepSpec,
    index: usize,
) -> (StepReport, Result<(), Halt>) {
    let mut step = Running {
        case_run,
        testbed,
        spec,
        index,
        report: spec.blank_report(index),
        variables: BTreeMap::new(),
        ran: vec![false; spec.checks.len()],
    };
    let outcome = match reason_to_skip(&mut step) {
        Ok(Some(reason)) => return (StepReport { reason: Some(reason), ..step.report }, Ok(())),
        Ok(None) => set_up(&mut step).and_then(|()| perform_task(&mut step)),
        Err(halt) => Err(halt),
    };
    let outcome = expectations::judge(&mut step, outcome).and_then(|()| run_after_hooks(&mut step));
    finish(step, outcome)
}

fn reason_to_skip(step: &mut Running) -> Result<Option<String>, Halt> {
    let spec = step.spec;
    if step.testbed.clock.is_time_up() {
        return Err(step.testbed.time_up());
    }
    if spec.skip.is_some() {
        return Ok(spec.skip.clone());
    }
    if !spec.gates.is_empty()
        && let Some(Barred::Skip(reason) | Barred::Fail(reason)) = spec.gates.bar(&step.testbed.identity()?)
    {
        return Ok(Some(reason));
    }
    let previous = &step.case_run.history.previous;
    for condition in &spec.skip_if {
        if step.testbed.hook("a `skip_if` hook", &condition.site, || (condition.item)(previous))? {
            return Ok(Some(format!("the condition at {} holds", condition.site)));
        }
    }
    Ok(None)
}

fn set_up(step: &mut Running) -> Result<(), Halt> {
    step.testbed.happened = Events::default();
    step.testbed.allow_deferral = step.spec.allow_deferral;
    if let Some(workspace) = &step.spec.workspace {
        step.case_run.select_workspace(step.testbed, workspace)?;
    }
    step.case_run.take_variables_from_hooks();
    let previous = &step.case_run.history.previous;
    for hook in &step.spec.before {
        step.testbed.hook("a `before` hook", &hook.site, || (hook.item)(previous))?;
        step.testbed.expect_drift();
    }
    install_configuration(step)?;
    step.testbed.expect_other_files();
    let is_like_any_other =
        step.index == 0 && !step.spec.expects_error() && step.testbed.workspace.holds_only_configuration();
    if !is_like_any_other {
        step.testbed.calls().shared_answers.close();
    }
    refuse_unread_files(step.testbed)?;
    attach_plugins(step.testbed, &[])?;
    for address in &step.spec.taints {
        taint(step.testbed, address)?;
    }
    Ok(())
}

fn install_configuration(step: &mut Running) -> Result<(), Halt> {
    let spec = step.spec;
    let case = step.case_run.case;
    let from_own_hooks = step.case_run.take_variables_from_hooks();
    let mut of_case = case.variables.clone();
    of_case.extend(step.case_run.late_variables.values.clone());
    let own = spec.config.clone().map(|config| (config, of_case));
    let Some((config, mut variables)) = own.or_else(|| step.case_run.inherited.clone()) else {
        return Err(step.testbed.fail("the step has no configuration, and no step before it has left one"));
    };
    variables.extend(spec.variables.clone());
    variables.extend(from_own_hooks);
    let kept = Kept {
        providers: vec![origins(&spec.providers), origins(&case.providers)],
        provisioners: case.provisioners.clone(),
        workspace: step.testbed.run.current_workspace(),
        applied: false,
    };
    let added = step.testbed.workspace.add(&config, &variables, &spec.variables, kept);
    step.testbed.or_fail(added)?;
    step.case_run.late_variables.note_declared(step.testbed);
    let query = if let Task::Query(text) = &spec.task { Some(text.as_str()) } else { None };
    let written = step.testbed.workspace.set_query(query);
    step.testbed.or_fail(written)?;
    step.variables = step.testbed.workspace.variables.clone();
    if !spec.expects_error() {
        step.case_run.inherited = Some((config, variables));
    }
    Ok(())
}

/// Terraform passes over OpenTofu's files in silence, so what only they hold would not be tested.
fn refuse_unread_files(testbed: &mut Testbed) -> Result<(), Halt> {
    let files = testbed.workspace.inspection.files_for_tofu_alone.clone();
    if files.is_empty() || testbed.identity()?.product == "tofu" {
        return Ok(());
    }
    let help =
        "run the case on tofu, keep it off other engines with `only_on`, or add a .tf file of the same name";
    Err(testbed.fail(format!("this engine does not read {}\n{help}", listed(files))))
}

fn origins(providers: &[Provider]) -> Vec<Origin> {
    providers.iter().map(|provider| provider.origin.clone()).collect()
}

fn taint(testbed: &mut Testbed, address: &str) -> Result<(), Halt> {
    let tainted = testbed.perform(Phase::Setup, Operation::Taint(address));
    match testbed.reread_state(tainted) {
        Ok(_) => Ok(()),
        Err(Halt::Stuck) => Err(Halt::Stuck),
        // An address that is not there is a mistake in the test, and never the error that it expects.
        Err(_) => Err(testbed.fail(format!("cannot taint {address}"))),
    }
}

fn perform_task(step: &mut Running) -> Result<(), Halt> {
    match &step.spec.task {
        Task::Apply => tasks::apply(step),
        Task::Plan => tasks::plan(step),
        Task::Refresh => tasks::refresh(step),
        Task::Destroy => tasks::destroy(step),
        Task::Import(spec) => import::run(step, spec),
        Task::Interrupt(spec) => interrupt::run(step, spec),
        Task::Disappears(spec) => disappears::run(step, spec),
        Task::Growth { rounds, max_bytes_per_round } => growth::run(step, *rounds, *max_bytes_per_round),
        Task::Invoke(address) => invoke_and_query::invoke(step, address),
        Task::Query(_) => invoke_and_query::query(step),
    }
}

fn run_after_hooks(step: &mut Running) -> Result<(), Halt> {
    if !step.testbed.findings.failures.is_empty() {
        return Ok(());
    }
    for hook in &step.spec.after {
        let state = step.testbed.state().clone();
        step.testbed.clock.enter(Phase::Check);
        step.testbed.hook("an `after` hook", &hook.site, || (hook.item)(&state))?;
        step.testbed.expect_drift();
    }
    Ok(())
}

fn finish(step: Running, outcome: Result<(), Halt>) -> (StepReport, Result<(), Halt>) {
    let Running { testbed, report, ran, .. } = step;
    if outcome.is_ok() && testbed.findings.failures.is_empty() && ran.contains(&false) {
        testbed.note(Failure::new(Phase::Check, "a check never ran"));
    }
    if outcome == Err(Halt::Stuck) || testbed.clock.was_cut_short() {
        testbed.findings.not_checked.push("everything after the step, which was cut short".into());
    } else {
        testbed.take_census(After::Step);
    }
    fixtures::report_panics(testbed);
    let Findings { failures, warnings, notes, diagnostics, leaks, not_checked } = testbed.findings.take();
    let state = testbed.document(testbed.state().json());
    let mut report =
        StepReport { state, failures, warnings, notes, diagnostics, leaks, not_checked, ..report };
    let outcome = match outcome {
        Err(Halt::Stuck) => outcome,
        _ if !report.failures.is_empty() => Err(Halt::Failed),
        Err(Halt::Failed | Halt::Errors(_)) => {
            report.failures.push(Failure::new(Phase::Check, "the step did not finish"));
            outcome
        }
        Err(Halt::Skipped(_)) | Ok(()) => outcome,
    };
    report.status = match &outcome {
        Ok(()) => Status::Passed,
        Err(Halt::Skipped(reason)) => {
            report.reason = Some(reason.clone());
            Status::Skipped
        }
        Err(_) => Status::Failed,
    };
    (report, outcome)
}
