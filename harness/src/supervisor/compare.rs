//! Fails a case whose engines disagree.
//!
//! They must agree on each step's status, planned actions, which values are unknown, and the values that a plan
//! knows. Values that a provider or a function makes up differ from run to run on any engine, so a value that
//! any plan had as unknown is never compared. If other values differ, the first engine runs once more, and only
//! those on which it agrees with itself count.

use std::collections::{BTreeMap, BTreeSet};

use tfacc_value::{Json, quote};

use crate::report::{CaseReport, Failure, Phase, Status, StepReport};
use crate::view::plan::resource_changes;
use crate::view::state::resources;

const SHOWN: usize = 20;

/// What one run showed: for each step and subject, a value.
type Facts = BTreeMap<(usize, String), String>;

pub(super) fn compare(reports: &mut [CaseReport], run_first_again: impl FnOnce() -> CaseReport) {
    let [first, others @ ..] = reports else { return };
    let mut run_first_again = Some(run_first_again);
    let mut second_run: Option<Facts> = None;
    for other in others {
        if !comparable(first, other) {
            continue;
        }
        let (ours, theirs) = (facts(first), facts(other));
        let subjects: BTreeSet<_> = ours.keys().chain(theirs.keys()).collect();
        let mut differing: Vec<_> =
            subjects.into_iter().filter(|subject| ours.get(subject) != theirs.get(subject)).collect();
        if differing.is_empty() {
            continue;
        }
        if first.status == Status::Passed && other.status == Status::Passed {
            if let Some(again) = run_first_again.take().map(|run| run()) {
                second_run = Some(facts(&again));
                if again.status == Status::Failed {
                    let summary =
                        "the case passed, then failed when run again to tell chance from disagreement";
                    first.failures.push(Failure::new(Phase::Compare, summary).detail(again));
                    first.status = Status::Failed;
                }
            }
            differing.retain(|subject| {
                second_run.as_ref().is_some_and(|again| again.get(subject) == ours.get(subject))
            });
        }
        if differing.is_empty() {
            continue;
        }
        let line = |subject: &(usize, String)| {
            let [a, b] = [&ours, &theirs].map(|facts| facts.get(subject).map_or("(absent)", String::as_str));
            format!(
                "step {}, {}\n    {}: {a}\n    {}: {b}\n",
                subject.0 + 1,
                subject.1,
                first.engine,
                other.engine
            )
        };
        let mut detail: String = differing.iter().take(SHOWN).map(|subject| line(subject)).collect();
        if differing.len() > SHOWN {
            detail += &format!("and {} more", differing.len() - SHOWN);
        }
        let failure = Failure::new(Phase::Compare, format!("{} and {} disagree", first.engine, other.engine))
            .detail(detail);
        for report in [&mut *first, other] {
            report.failures.push(failure.clone());
            report.status = Status::Failed;
        }
    }
}

/// Gates make engines differ on purpose.
fn comparable(a: &CaseReport, b: &CaseReport) -> bool {
    let skipped = |step: &StepReport| step.status == Status::Skipped;
    !a.steps.is_empty()
        && !b.steps.is_empty()
        && !super::signals::interrupted()
        && a.steps.iter().zip(&b.steps).all(|(a, b)| skipped(a) == skipped(b))
}

fn facts(report: &CaseReport) -> Facts {
    let mut facts = Facts::new();
    let mut made_up = BTreeSet::new();
    for (index, step) in report.steps.iter().enumerate() {
        let mut note = |subject: String, value: String| drop(facts.insert((index, subject), value));
        let errors: BTreeSet<_> =
            step.diagnostics.iter().filter(|d| d.is_error()).map(|d| &d.summary).collect();
        if step.status == Status::Failed {
            note("status".into(), format!("failed {errors:?}"));
            continue;
        }
        note("status".into(), "passed".into());

        let plan = step.plan.as_ref().map(|plan| plan.to_json()).unwrap_or_default();
        let address = |resource: &Json| resource["address"].as_str().unwrap_or_default().to_owned();
        let current = resource_changes(&plan).filter(|resource| resource["deposed"].is_null());
        let outputs =
            plan["output_changes"].members().iter().map(|(name, change)| (format!("output.{name}"), change));
        for (address, change) in
            current.map(|resource| (address(resource), &resource["change"])).chain(outputs)
        {
            if change["actions"][0].as_str() != Some("no-op") {
                note(format!("action on {address}"), change["actions"].to_string());
            }
            leaves(&change["after_unknown"], address.clone(), &mut |path, leaf| {
                if leaf.is_true() {
                    note(format!("planned {path}"), "(known after apply)".into());
                    made_up.insert(path);
                }
            });
        }

        let state = step.state.as_ref().map(|state| state.to_json()).unwrap_or_default();
        let outputs = state["values"]["outputs"]
            .members()
            .iter()
            .map(|(name, output)| (format!("output.{name}"), &output["value"]));
        let resources = resources(&state["values"]["root_module"])
            .into_iter()
            .map(|resource| (address(resource), &resource["values"]));
        for (address, values) in resources.chain(outputs) {
            note(address.clone(), "in the state".into());
            leaves(values, address, &mut |path, leaf| {
                let prefixes = path.match_indices(['.', '[']).map(|(end, _)| &path[..end]);
                if !prefixes.chain([&*path]).any(|prefix| made_up.contains(prefix)) && !leaf.is_null() {
                    note(format!("value of {path}"), leaf.to_string());
                }
            });
        }
    }
    facts
}

fn leaves(json: &Json, path: String, visit: &mut dyn FnMut(String, &Json)) {
    for (name, member) in json.members() {
        let plain = name.chars().all(|character| character.is_alphanumeric() || character == '_');
        leaves(
            member,
            if plain { format!("{path}.{name}") } else { format!("{path}[{}]", quote(name)) },
            visit,
        );
    }
    json.items().iter().enumerate().for_each(|(index, item)| leaves(item, format!("{path}[{index}]"), visit));
    if json.members().is_empty() && json.items().is_empty() {
        visit(path, json);
    }
}
