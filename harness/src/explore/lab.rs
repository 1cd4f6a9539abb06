//! Runs the trials of one example, and keeps what they have shown so far.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use tfacc_value::Json;

use super::example::{Example, Resource};
use super::symptom::Symptom;
use super::trial::{Key, Trial};
use crate::report::{CaseReport, Document};
use crate::supervisor::signals;
use crate::support::text::listed;
use crate::view::address::without_keys;

/// How much a trial's run cares about leaks.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Census {
    /// As the user has asked. The example is run once in this way.
    Full,
    /// Only as much as it takes to keep one operation from disturbing the next.
    Brief,
}

/// How a scenario ends, unless it passes.
pub(super) enum Ending {
    Skipped(String),
    Found(Box<Finding>),
    /// The latest trial has left objects, so no other may begin.
    Stranded(Trial),
}

pub(super) type Outcome = Result<(), Ending>;

pub(super) struct Finding {
    /// The least that repeats it.
    pub trial: Trial,
    /// Equal for findings that one mistake in the provider would explain.
    pub cause: String,
    pub harm: String,
    /// Where the scenario does not vary one.
    pub attribute: Option<String>,
}

impl From<Finding> for Ending {
    fn from(finding: Finding) -> Self {
        Self::Found(Box::new(finding))
    }
}

impl Finding {
    /// `deed` is what a user does, such as "changes `size`". `argument` is to blame if nothing else is.
    pub fn of(symptom: &Symptom, trial: Trial, owner: &str, argument: &str, deed: &str) -> Self {
        let quoted = |names: &BTreeSet<String>| listed(names.iter().map(|name| format!("`{name}`")));
        let (cause, result) = match symptom {
            Symptom::Crash(site) if site.is_empty() => {
                (format!("crash {argument}"), "crashes the provider".into())
            }
            Symptom::Crash(site) => (format!("crash {site}"), format!("crashes the provider, at {site}")),
            Symptom::Breach { summary, attribute: Some(attribute) } => {
                (attribute.clone(), format!("is stopped by \"{summary}\", about `{attribute}`"))
            }
            Symptom::Breach { summary, .. }
            | Symptom::Error { summary, .. }
            | Symptom::Unrelated(summary) => {
                (format!("{summary} {argument}"), format!("is stopped by \"{summary}\""))
            }
            Symptom::Unsettled(names) if names.is_empty() => {
                (argument.into(), "still sees a change in the next plan".into())
            }
            Symptom::Unsettled(names) => {
                (listed(names), format!("still sees a change to {} in the next plan", quoted(names)))
            }
        };
        Self {
            trial,
            cause: format!("{owner} {cause}"),
            harm: format!("A user who {deed} {result}."),
            attribute: None,
        }
    }
}

/// How a resource can be imported.
pub(super) struct Importable {
    pub key: Key,
    /// The attributes that an import of the example does not return as they were created.
    pub unreliable: BTreeSet<String>,
}

pub(super) struct Lab<'a> {
    pub example: &'a Example,
    pub run_case: &'a dyn Fn(&Path, Census) -> CaseReport,
    /// The state that the example leaves.
    pub state: Json,
    /// The types whose read cannot tell whether an object exists.
    pub state_only: BTreeSet<String>,
    /// By the address of the resource.
    pub importable: BTreeMap<String, Importable>,
    /// The report of the current scenario's latest trial.
    pub latest: Option<CaseReport>,
}

impl Lab<'_> {
    pub fn attempt(&mut self, trial: &Trial) -> Result<CaseReport, Ending> {
        let report = self.run(trial, Census::Brief).map_err(Ending::Skipped)?;
        self.latest = Some(report.clone());
        if !report.teardown.remaining.is_empty() {
            return Err(Ending::Stranded(trial.clone()));
        }
        if signals::interrupted() {
            return Err(Ending::Skipped("interrupted".into()));
        }
        Ok(report)
    }

    pub fn run(&self, trial: &Trial, census: Census) -> Result<CaseReport, String> {
        let unwritable = |error| format!("cannot write a derived case: {error}");
        let folder = tempfile::Builder::new().prefix("tfacc-trial-").tempdir().map_err(unwritable)?;
        trial.write(self.example, "", folder.path()).map_err(unwritable)?;
        Ok((self.run_case)(folder.path(), census))
    }

    /// The first instance of `resource` as the example creates it.
    pub fn instance(&self, resource: &Resource) -> Result<Instance, Ending> {
        let none = || Ending::Skipped(format!("the example creates no {}", resource.address));
        Instance::find(&self.state, resource).ok_or_else(none)
    }
}

/// One object in a state.
pub(super) struct Instance {
    pub address: String,
    pub values: Json,
    pub has_identity: bool,
}

impl Instance {
    fn find(state: &Json, resource: &Resource) -> Option<Self> {
        let is_of_block =
            |it: &&Json| it["address"].as_str().map(without_keys).as_ref() == Some(&resource.address);
        let object = state["values"]["root_module"]["resources"].items().iter().find(is_of_block)?;
        Some(Self {
            address: object["address"].as_str()?.into(),
            values: object["values"].clone(),
            has_identity: !object["identity"].is_null(),
        })
    }

    /// As the step at `index` has left it.
    pub fn after_step(report: &CaseReport, index: usize, resource: &Resource) -> Option<Self> {
        Self::find(&report.steps.get(index)?.state.as_ref()?.to_json(), resource)
    }
}

/// What the plan of the step at `index` does to the instance at `address`: its `actions`, `before` and `after`.
pub(super) fn planned_change(report: &CaseReport, index: usize, address: &str) -> Json {
    let plan = report
        .steps
        .get(index)
        .and_then(|step| step.plan.as_ref())
        .map(Document::to_json)
        .unwrap_or_default();
    let change = plan["resource_changes"].items().iter().find(|it| it["address"].as_str() == Some(address));
    change.map(|it| it["change"].clone()).unwrap_or_default()
}

pub(super) fn is_no_op(change: &Json) -> bool {
    change["actions"][0].as_str() == Some("no-op")
}
