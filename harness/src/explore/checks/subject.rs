//! Tries one changed configuration of an argument, at creation or by an update.

use super::comparison::Comparison;
use crate::explore::arguments::Argument;
use crate::explore::edit::Edits;
use crate::explore::example::Resource;
use crate::explore::lab::{Ending, Finding, Lab, Outcome, is_no_op, planned_change};
use crate::explore::symptom::{self, Suspect, Symptom, gist};
use crate::explore::trial::{Import, Stage, Trial, Way};
use crate::report::{CaseReport, Phase};

/// One argument under trial.
pub(super) struct Subject<'a> {
    pub resource: &'a Resource,
    pub argument: &'a Argument,
    /// Whether an import after an update can show that the API still has the old value.
    pub trusts_import: bool,
    /// What the provider has said about the values that it has refused.
    pub refusals: String,
    /// Whether the value under trial is 0.
    pub is_zero: bool,
}

impl<'a> Subject<'a> {
    pub fn new(lab: &Lab, resource: &'a Resource, argument: &'a Argument) -> Self {
        let importable = lab.importable.get(&resource.address);
        let is_imported = importable.is_some_and(|it| !it.unreliable.contains(argument.outermost()));
        Self {
            resource,
            argument,
            trusts_import: is_imported && !argument.is_secret(),
            refusals: String::new(),
            is_zero: false,
        }
    }

    /// Creates the resource with `edits`.
    pub fn create(&mut self, lab: &mut Lab, edits: &Edits, deed: &str) -> Outcome {
        let trial = Trial::of([Stage::Variant(edits.clone())]);
        let report = lab.attempt(&trial)?;
        self.judge(&trial, &report, deed)
    }

    /// Creates the example, and then updates it with `edits`, and then with each of `further`.
    pub fn update(&mut self, lab: &mut Lab, edits: &Edits, further: &[Edits], deed: &str) -> Outcome {
        let mut stages = vec![Stage::Preview(edits.clone()), Stage::Example, Stage::Variant(edits.clone())];
        stages.extend(further.iter().cloned().map(Stage::Variant));
        let trial = self.with_import(lab, stages)?;
        let report = lab.attempt(&trial)?;
        self.judge(&trial, &report, deed)?;
        if is_no_op(&planned_change(&report, 2, &lab.instance(self.resource)?.address)) {
            return Err(Ending::Skipped("the provider takes the other value for the same".into()));
        }
        let Some(trial) = self.with_old_value(lab, &trial, &report) else { return Ok(()) };
        // An import may give the same to an object that never had the old value: it is then only a default.
        let control = self.with_import(lab, vec![Stage::Variant(edits.clone())])?;
        let of_control = lab.attempt(&control)?;
        if Comparison::of(&of_control, 1, self.resource).is_none()
            || self.with_old_value(lab, &control, &of_control).is_some()
        {
            self.trusts_import = false;
            return Ok(());
        }
        lab.latest = Some(report);
        let name = self.argument.outermost();
        Err(Finding {
            trial,
            cause: format!("{} {name}", self.resource.type_name),
            harm: format!("A user who {deed} sees it succeed, while the old `{name}` stays in force."),
            attribute: None,
        }
        .into())
    }

    fn with_import(&self, lab: &Lab, mut stages: Vec<Stage>) -> Result<Trial, Ending> {
        let address = lab.instance(self.resource)?.address;
        if let Some(importable) = lab.importable.get(&self.resource.address).filter(|_| self.trusts_import) {
            let key = importable.key.clone();
            stages.push(Stage::Import(Import { address, key, way: Way::Block, ignored: Vec::new() }));
        }
        Ok(Trial::of(stages))
    }

    /// If the import that ends `trial` has found the example's value in place of the new one, the trial to show that.
    fn with_old_value(&self, lab: &Lab, trial: &Trial, report: &CaseReport) -> Option<Trial> {
        let last = trial.stages.len() - 1;
        let comparison = Comparison::of(report, last, self.resource)?;
        let name = self.argument.outermost();
        let old = lab.instance(self.resource).ok()?.values;
        let is_lost = comparison.differing().contains(name) && comparison.matters(name);
        // A null says only that the import does not return it.
        let is_old =
            !comparison.imported()[name].is_null() && comparison.agree(name, &old, comparison.imported());
        let mut shown = trial.up_to(last);
        let Some(Stage::Import(import)) = shown.stages.last_mut() else { return None };
        import.way = Way::Command;
        import.ignored = comparison.names().filter(|other| *other != name).cloned().collect();
        (is_lost && is_old).then_some(shown)
    }

    fn judge(&mut self, trial: &Trial, report: &CaseReport, deed: &str) -> Outcome {
        let Some((index, symptom)) = symptom::of(report, Suspect::Resource(&self.resource.address)) else {
            return Ok(());
        };
        match (&trial.stages[index], symptom) {
            (Stage::Import(_), _) => Ok(()),
            (_, Symptom::Unrelated(why)) => Err(Ending::Skipped(why)),
            (Stage::Example, _) => Err(Ending::Skipped("the example did not apply this time".into())),
            // After the apply it is too late to refuse: the object is there, and no plan works.
            (_, Symptom::Error { phase, text, .. }) if phase != Phase::Replan => {
                self.refusals += &text;
                Err(Ending::Skipped(format!("the provider refuses: {}", gist(&text))))
            }
            // A lifetime of zero has always run out.
            (_, Symptom::Unsettled(names)) if self.is_zero && !names.contains(self.argument.outermost()) => {
                Err(Ending::Skipped("zero has a meaning of its own".into()))
            }
            (_, symptom) => {
                let owner = &self.resource.type_name;
                Err(Finding::of(&symptom, trial.up_to(index), owner, self.argument.outermost(), deed).into())
            }
        }
    }
}
