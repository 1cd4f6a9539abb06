//! Finds what is wrong with a case before any of it runs, and so also where it would be skipped.

use std::collections::BTreeSet;

use super::Sited;
use super::builder::Case;
use super::config::Source;
use super::expected::Expected;
use super::gate::Gates;
use super::provider::Place;
use super::step::{StepSpec, Task};
use crate::check::Subject;
use crate::view::address;

impl Case {
    pub(crate) fn faults(&self) -> Vec<Sited<String>> {
        let mut faults = self.faults.clone();
        let mut fault = |site: &str, item: String| faults.push(Sited { site: site.into(), item });
        if self.steps.is_empty() && self.faults.is_empty() {
            fault(&self.site, "the case has no steps".into());
        }
        for provider in self.providers.iter().chain(self.steps.iter().flat_map(|step| &step.providers)) {
            if matches!(provider.origin.place, Place::InProcess(_)) && !provider.origin.env.is_empty() {
                fault(&self.site, "`env` is for a provider that runs as a child; use a `before` hook".into());
            }
        }
        let expected = self.steps.iter().flat_map(|step| &step.expected).map(|(_, expected)| expected);
        for Expected { site, fault: found, .. } in expected.chain(&self.skip_on_errors) {
            found.iter().for_each(|found| fault(site, found.clone()));
        }

        let mut names = BTreeSet::new();
        let mut configured = false;
        for (index, step) in self.steps.iter().enumerate() {
            step.faults.iter().for_each(|found| fault(&step.site, found.item.clone()));
            step_faults(step).into_iter().for_each(|found| fault(&step.site, found));
            if step.config.is_none() && !configured {
                fault(
                    &step.site,
                    format!("this {} step has no configuration, nor has any before it", step.task.name()),
                );
            }
            configured |= step.config.is_some();
            if !names.insert(step.name_at(index)) {
                fault(&step.site, format!("two steps are named {:?}", step.name_at(index)));
            }
        }
        faults
    }

    /// Whether anything depends on which engine it is, which costs a CLI a command to say.
    pub(crate) fn has_gates(&self) -> bool {
        !self.steps.iter().map(|step| &step.gates).chain([&self.gates]).all(Gates::is_empty)
    }
}

fn step_faults(step: &StepSpec) -> Vec<String> {
    let mut faults = Vec::new();
    let target = match &step.task {
        Task::Import(import) => Some(&import.address),
        Task::Interrupt(interrupt) => Some(&interrupt.address),
        Task::Disappears { address, .. } => Some(address),
        _ => None,
    };
    faults.extend(
        target.into_iter().chain(&step.taints).filter_map(|text| address::Instance::parse(text).err()),
    );

    let plan_checks = step.checks.iter().any(|check| check.item.subject == Subject::Plan);
    match &step.task {
        Task::Import(import) if !import.by_block && (plan_checks || step.non_empty_plan) => {
            faults.push("an import by command makes no plan to check; import by block".into());
        }
        Task::Growth { rounds: ..4, .. } => faults.push("growth needs at least 4 rounds to show".into()),
        Task::Interrupt(_) if step.expects_error() => {
            faults.push("an interrupted run always ends in errors, so the step cannot expect one".into());
        }
        _ => {}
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
