//! `import`.

use std::collections::BTreeSet;

use super::comparison::Comparison;
use crate::case::import::{ImportSpec, Key as CaseKey};
use crate::case::step::Task;
use crate::explore::example::Resource;
use crate::explore::lab::{Ending, Finding, Importable, Instance, Lab, Outcome};
use crate::explore::symptom::{self, Suspect, Symptom, gist};
use crate::explore::trial::{Import, Key, Stage, Trial, Way};
use crate::report::{CaseReport, Check};
use crate::support::text::listed;
use crate::view::state::State;

/// The position of the import among the stages.
const IMPORT: usize = 2;

/// Each costs a trial.
const MOST_KEYS: usize = 4;

/// What one import has got wrong.
struct Verdict {
    import: Import,
    differing: BTreeSet<String>,
    /// Those of `differing` that count, or else those that are only planned.
    guilty: BTreeSet<String>,
    lacking_secrets: BTreeSet<String>,
    is_planned: bool,
}

fn trial_of(import: Import) -> Trial {
    // The refresh settles what the API fills in later, and shows what each read changes.
    Trial::of([Stage::Example, Stage::Refresh, Stage::Import(import)])
}

pub(super) fn run(lab: &mut Lab, resource: &Resource) -> Outcome {
    let instance = lab.instance(resource)?;
    let mut best: Option<Verdict> = None;
    let mut excuse = None;
    for key in keys(lab, resource, &instance) {
        let is_official = is_official(lab, &key, &instance);
        let import = Import { address: instance.address.clone(), key, way: Way::Block, ignored: Vec::new() };
        let trial = trial_of(import.clone());
        let report = lab.attempt(&trial)?;
        if let Some(comparison) = Comparison::of(&report, IMPORT, resource) {
            let verdict = judge(lab, resource, import, &comparison, &report);
            // A guess may have found some other object, or have made one up.
            let is_same_object =
                !comparison.stored["id"].is_null() && comparison.stored["id"] == comparison.imported()["id"];
            let counts = is_official || is_same_object || verdict.differing.is_empty();
            if counts && best.as_ref().is_none_or(|best| verdict.wrongs() < best.wrongs()) {
                best = Some(verdict);
            }
        } else {
            match symptom::of(&report, Suspect::Providers) {
                Some((IMPORT, symptom @ (Symptom::Crash(_) | Symptom::Breach { .. }))) if is_official => {
                    let deed = format!("imports a {}", resource.type_name);
                    return Err(Finding::of(&symptom, trial, &resource.type_name, "import", &deed).into());
                }
                Some((IMPORT, Symptom::Error { text, .. })) if has_no_import(&text) => {
                    return Err(Ending::Skipped(format!("{} has no import", resource.type_name)));
                }
                Some((_, Symptom::Error { text, .. } | Symptom::Unrelated(text))) => {
                    excuse = excuse.or(Some(gist(&text)))
                }
                _ => {}
            }
        }
        // An `id` that has found a real object is the right key. A made-up one may hide behind any other.
        let is_settled =
            |best: &Verdict| best.guilty.is_empty() || !lab.state_only.contains(&resource.type_name);
        if best.as_ref().is_some_and(is_settled) {
            break;
        }
    }
    let Some(verdict) = best else {
        let why = excuse.map(|text| format!(" ({text})")).unwrap_or_default();
        return Err(Ending::Skipped(format!(
            "no attribute serves as its import ID{why}; add an import step to the example"
        )));
    };
    let unreliable = &verdict.differing | &verdict.lacking_secrets;
    lab.importable
        .insert(resource.address.clone(), Importable { key: verdict.import.key.clone(), unreliable });
    verdict.conclude(resource)
}

fn has_no_import(text: &str) -> bool {
    let text = text.to_lowercase();
    ["not implemented", "support import", "cannot be imported"].iter().any(|phrase| text.contains(phrase))
}

/// The example's own import of the instance, if it has one.
fn own_import<'a>(lab: &Lab<'a>, address: &str) -> Option<&'a ImportSpec> {
    lab.example.case.steps.iter().find_map(|step| match &step.task {
        Task::Import(import) if import.address == address && !step.expects_error() => Some(import),
        _ => None,
    })
}

fn is_official(lab: &Lab, key: &Key, instance: &Instance) -> bool {
    *key == Key::Attribute("id".into())
        || *key == Key::Identity
        || own_import(lab, &instance.address).is_some()
}

fn keys(lab: &Lab, resource: &Resource, instance: &Instance) -> Vec<Key> {
    if let Some(import) = own_import(lab, &instance.address) {
        return match &import.key {
            CaseKey::Attribute(path) => vec![Key::Attribute(path.to_string())],
            CaseKey::Id(id) => Vec::from_iter(id(&State::default()).ok().map(Key::Id)),
            CaseKey::Identity(_) => vec![Key::Identity],
        };
    }
    // A secret is sent as an ID only where it goes no further than the provider.
    let is_state_only = lab.state_only.contains(&resource.type_name);
    let mut names = vec!["id", "name", "arn"];
    for (name, attribute) in resource.schema.attributes.iter().rev() {
        let is_candidate =
            if attribute.sensitive { is_state_only && !attribute.required } else { attribute.required };
        if is_candidate
            && !names.contains(&name.as_str())
            && instance.values[name.as_str()].as_str().is_some()
        {
            names.push(name);
        }
    }
    names.retain(|name| !instance.values[*name].is_null());
    let mut keys: Vec<_> =
        names.into_iter().take(MOST_KEYS).map(|name| Key::Attribute(name.into())).collect();
    if instance.has_identity {
        keys.insert(usize::from(!instance.values["id"].is_null()), Key::Identity);
    }
    keys
}

fn judge(
    lab: &Lab,
    resource: &Resource,
    import: Import,
    comparison: &Comparison,
    report: &CaseReport,
) -> Verdict {
    let created = Instance::after_step(report, 0, resource).map(|it| it.values).unwrap_or_default();
    let ignored_by_example =
        own_import(lab, &import.address).map(|own| own.ignored.as_slice()).unwrap_or_default();
    let is_excused = |name: &String| {
        let changes_by_itself =
            !created[name.as_str()].is_null() && !comparison.agree(name, &created, &comparison.stored);
        let is_ignored =
            ignored_by_example.iter().any(|path| path.starts_with(&tfacc_value::Path::attribute(name)));
        changes_by_itself || is_ignored || lab.example.case.skips(Check::Import, name)
    };
    let differing = comparison.differing();
    let lacking_secrets = comparison.lacking_secrets();
    let planned = comparison.planned();
    let mut guilty: BTreeSet<_> = differing.iter().filter(|name| comparison.matters(name)).cloned().collect();
    // Whatever else the plan changes may only follow from a difference.
    if differing.is_empty() && lacking_secrets.is_empty() {
        guilty.clone_from(&planned);
    }
    guilty.retain(|name| !is_excused(name));
    let is_planned = !guilty.is_disjoint(&planned);
    Verdict { import, differing, guilty, lacking_secrets, is_planned }
}

impl Verdict {
    fn wrongs(&self) -> usize {
        self.guilty.len()
    }

    fn conclude(self, resource: &Resource) -> Outcome {
        let names = |names: &BTreeSet<String>| listed(names.iter().map(|name| format!("`{name}`")));
        if self.guilty.is_empty() && !self.lacking_secrets.is_empty() {
            let secrets = names(&self.lacking_secrets);
            return Err(Ending::Skipped(format!(
                "no read returns the secret in {secrets}; all else is imported"
            )));
        }
        if self.guilty.is_empty() {
            return Ok(());
        }
        let excused = &(&self.differing | &self.lacking_secrets) - &self.guilty;
        // With a block, the plan for what is excused would fail the step even once the bug is mended.
        let way = if excused.is_empty() || self.guilty.is_disjoint(&self.differing) {
            Way::Block
        } else {
            Way::Command
        };
        let type_name = &resource.type_name;
        let result =
            if self.is_planned { "sees a plan that changes" } else { "gets no value, or a wrong one, for" };
        Err(Finding {
            trial: trial_of(Import { way, ignored: Vec::from_iter(excused), ..self.import }),
            cause: format!("{type_name} import {}", listed(&self.guilty)),
            harm: format!("A user who imports a {type_name} {result} {}.", names(&self.guilty)),
            attribute: self.guilty.first().cloned(),
        }
        .into())
    }
}
