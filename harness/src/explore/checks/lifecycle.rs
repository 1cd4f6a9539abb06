//! `destroyed`, `disappears` and `upgrade`.

use std::collections::BTreeSet;

use tfacc_value::{Json, Type};

use crate::explore::example::Resource;
use crate::explore::lab::{Ending, Finding, Lab, Outcome, is_no_op, planned_change};
use crate::explore::symptom::{self, Suspect, Symptom, gist};
use crate::explore::trial::{Stage, Trial};
use crate::report::{About, CaseReport, DiagnosticReport, Phase};
use crate::steps::destroyed::NO_TELLING;
use crate::view::action::Action;

/// Why the example's run could not tell whether the objects of `resource` are gone.
pub(in crate::explore) fn no_telling<'a>(report: &'a CaseReport, resource: &Resource) -> Option<&'a String> {
    let names_its_type = |entry: &&String| {
        let label = entry.strip_prefix(NO_TELLING).unwrap_or_default().trim_start();
        label.split(['.', ' ', ':']).next() == Some(&resource.type_name)
    };
    report.teardown.not_checked.iter().find(names_its_type)
}

/// `report` is that of `trial`, which is the example itself.
pub(in crate::explore) fn destroyed(lab: &Lab, trial: &Trial, report: &CaseReport) -> Outcome {
    let resources = &lab.example.resources;
    let mut survivors = BTreeSet::new();
    for failure in &report.teardown.failures {
        if let Some(About::Undeleted(type_name)) = &failure.about {
            survivors.insert(type_name);
        }
    }
    if let Some(type_name) = survivors.iter().find(|name| warning_at_delete(report, name).is_none()) {
        return Err(Finding {
            trial: trial.clone(),
            cause: format!("{type_name} outlives its delete"),
            harm: format!(
                "A user who destroys a {type_name} is told that it is gone, and it is still there."
            ),
            attribute: None,
        }
        .into());
    }
    if let Some(warning) = survivors.first().and_then(|name| warning_at_delete(report, name)) {
        return Err(Ending::Skipped(format!("the provider warns as it deletes: {}", gist(&warning.summary))));
    }
    let doubts: Option<Vec<_>> = resources.iter().map(|resource| no_telling(report, resource)).collect();
    match doubts.as_deref() {
        Some([first, ..]) => Err(Ending::Skipped(format!("there is no telling of {}", gist(first)))),
        _ => Ok(()),
    }
}

fn warning_at_delete<'a>(report: &'a CaseReport, type_name: &str) -> Option<&'a DiagnosticReport> {
    let earlier: Vec<_> =
        report.steps.iter().flat_map(|step| &step.diagnostics).map(|it| &it.summary).collect();
    let is_of_type = |address: &String| address.split('.').any(|part| part == type_name);
    let mut new = report.teardown.diagnostics.iter().filter(|said| !earlier.contains(&&said.summary));
    new.find(|said| said.address.as_ref().is_none_or(is_of_type))
}

pub(super) fn disappears(lab: &mut Lab, resource: &Resource) -> Outcome {
    let address = lab.instance(resource)?.address;
    let trial_with =
        |plans| Trial::of([Stage::Example, Stage::Disappears { address: address.clone(), plans }]);
    let owner = &resource.type_name;
    let deed = format!("deletes a {owner} outside Terraform");
    let mut trial = trial_with(Action::Create);
    let mut report = lab.attempt(&trial)?;

    let mut is_recreated = true;
    if report.all_failures().any(|failure| failure.about == Some(About::Absence)) {
        let change = planned_change(&report, 1, &address);
        if is_no_op(&change) {
            let harm = format!("A user who {deed} sees an empty plan, and it is never made again.");
            return Err(Finding { trial, cause: format!("{owner} stays"), harm, attribute: None }.into());
        }
        if is_blank(resource, &change["before"]) {
            let harm = format!("A user who {deed} is left with a blank one in the state.");
            return Err(Finding { trial, cause: format!("{owner} stays"), harm, attribute: None }.into());
        }
        // Some objects are settings, whose absence reads as their defaults. That is right if the plan restores them.
        trial =
            trial_with(if change["actions"].items().len() > 1 { Action::Replace } else { Action::Update });
        report = lab.attempt(&trial)?;
        is_recreated = false;
    }
    match symptom::of(&report, Suspect::Resource(&resource.address)) {
        None => Ok(()),
        Some((_, Symptom::Unrelated(why))) => Err(Ending::Skipped(why)),
        Some((0, _)) => Err(Ending::Skipped("the example did not apply this time".into())),
        Some((_, Symptom::Error { phase: Phase::Setup, text, .. })) => {
            Err(Ending::Skipped(format!("it cannot be deleted by itself: {}", gist(&text))))
        }
        // A name may stay taken for a while.
        Some((_, Symptom::Error { phase: Phase::Apply, text, .. })) if is_recreated => {
            Err(Ending::Skipped(format!("it cannot be made again at once: {}", gist(&text))))
        }
        Some((_, symptom)) => Err(Finding::of(&symptom, trial, owner, "its absence", &deed).into()),
    }
}

/// Whether `object` lacks every string that it must have. No setting has such defaults.
fn is_blank(resource: &Resource, object: &Json) -> bool {
    let attributes = resource.schema.attributes.iter();
    let required =
        attributes.filter(|(_, it)| it.required && !it.sensitive && it.implied_type() == Type::String);
    let values: Vec<_> = required.map(|(name, _)| object[name.as_str()].as_str()).collect();
    !values.is_empty() && values.iter().all(|value| value.is_none_or(str::is_empty))
}

pub(super) fn upgrade(lab: &mut Lab, resource: &Resource, older: Stage) -> Outcome {
    let trial = Trial::of([older, Stage::PlanAgain]);
    let report = lab.attempt(&trial)?;
    match symptom::of(&report, Suspect::Providers) {
        None => Ok(()),
        Some((0, _)) => {
            let why = report.all_failures().next().map(|failure| gist(&failure.summary)).unwrap_or_default();
            Err(Ending::Skipped(format!("the older release cannot apply the example: {why}")))
        }
        Some((_, Symptom::Unrelated(why))) => Err(Ending::Skipped(why)),
        Some((_, symptom)) => {
            let owner = format!("an older {}", resource.type_name);
            let mut finding = Finding::of(&symptom, trial, &owner, "", "upgrades the provider");
            if let Symptom::Unsettled(arguments) = &symptom {
                finding.attribute = arguments.first().cloned();
                finding.harm = finding.harm.replace("still sees", "sees");
            }
            Err(finding.into())
        }
    }
}
