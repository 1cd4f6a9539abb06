//! Finds what is wrong with a case before any of it runs, and so also where it would be skipped.

use std::collections::BTreeSet;

use super::Sited;
use super::builder::Case;
use super::config::Source;
use super::provider::Place;
use super::step::{StepSpec, Task};
use super::unused;
use crate::check::{Subject, Test};
use crate::view::address;

pub(crate) fn faults_of(case: &Case) -> Vec<Sited<String>> {
    let mut faults = case.faults.clone();
    if case.steps.is_empty() && case.faults.is_empty() {
        faults.push(Sited::at(&case.site, "the case has no steps".into()));
    }
    for provider in case.all_providers() {
        if matches!(provider.origin.place, Place::InProcess(_)) && !provider.origin.env.is_empty() {
            let fault = "`env` is for a provider that runs as a child; use a `before` hook";
            faults.push(Sited::at(&case.site, fault.into()));
        }
    }
    let expected = case.steps.iter().flat_map(|step| &step.expected).map(|(_, expected)| expected);
    for expected in expected.chain(&case.skip_on_errors) {
        if let Some(fault) = &expected.fault {
            faults.push(Sited::at(&expected.site, fault.clone()));
        }
    }

    let mut names = BTreeSet::new();
    let mut has_configuration = false;
    for (index, step) in case.steps.iter().enumerate() {
        let mut of_step: Vec<_> = step.faults.iter().map(|fault| fault.item.clone()).collect();
        of_step.extend(step_faults(step));
        has_configuration |= step.config.is_some();
        if !has_configuration {
            of_step
                .push(format!("this {} step has no configuration, nor has any before it", step.task.name()));
        }
        if !names.insert(step.name_at(index)) {
            of_step.push(format!("two steps are named {:?}", step.name_at(index)));
        }
        faults.extend(of_step.into_iter().map(|fault| Sited::at(&step.site, fault)));
    }
    // A case that was not read whole has unused parts only because of that.
    if faults.is_empty() {
        faults = unused::faults_of(case);
    }
    faults
}

fn step_faults(step: &StepSpec) -> Vec<String> {
    let mut faults = Vec::new();
    let target = match &step.task {
        Task::Import(import) => Some(&import.address),
        Task::Interrupt(interrupt) => Some(&interrupt.address),
        Task::Disappears(disappears) => Some(&disappears.address),
        _ => None,
    };
    for text in target.into_iter().chain(&step.taints) {
        if let Err(fault) = address::Instance::parse(text) {
            faults.push(fault);
        }
    }

    let plan_checks = step.checks.iter().any(|check| check.item.subject == Subject::Plan);
    match &step.task {
        Task::Import(import) if !import.by_block && (plan_checks || step.non_empty_plan) => {
            faults.push("an import by command makes no plan to check; import by block".into());
        }
        Task::Import(import) if import.generate_config && import.persist => {
            faults.push("a generated configuration lasts for one step, so its import cannot persist".into());
        }
        Task::Invoke(action) => faults.extend(address::of_action(action).err()),
        Task::Query(_) if plan_checks => faults.push("a query makes no plan to check".into()),
        Task::Query(text) if text.trim().is_empty() => faults.push("the query is empty".into()),
        Task::Growth { rounds: ..4, .. } => faults.push("growth needs at least 4 rounds to show".into()),
        Task::Interrupt(_) if step.expects_error() => {
            faults.push("an interrupted run always ends in errors, so the step cannot expect one".into());
        }
        _ => {}
    }
    if !step.allow_deferral && step.checks.iter().any(|check| matches!(check.item.test, Test::Defers(_))) {
        faults.push("a step that checks what is deferred needs `allow_deferral`".into());
    }
    if step.allow_deferral && !matches!(step.task, Task::Apply | Task::Plan | Task::Refresh | Task::Invoke(_))
    {
        faults.push(format!("a step of kind {} cannot allow deferral", step.task.name()));
    }
    if step.non_empty_plan && step.expects_error() {
        faults.push("a step that fails has no last plan, so it cannot expect a non-empty one".into());
    }
    if let Some(Source::Path(path)) = step.config.as_ref().map(|config| &config.0)
        && let Err(error) = path.metadata()
    {
        faults.push(format!("cannot read the configuration {}: {error}", path.display()));
    }
    faults
}
