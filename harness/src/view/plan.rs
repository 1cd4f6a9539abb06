use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use tfacc_value::{Json, Path, Type, Value};

use super::address;
use super::diff::differences;
use super::state::State;
use super::typing::{Shown, Typing};
use crate::support::Result;
use crate::support::text::listed;

/// What a plan does to a resource instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Action {
    /// Nothing.
    NoOp,
    /// Creates it.
    Create,
    /// Reads a data source during apply.
    Read,
    /// Updates it in place.
    Update,
    /// Replaces it, in either order. Only ever expected: a plan has one of the next two.
    Replace,
    /// Deletes it, then creates it.
    DeleteThenCreate,
    /// Creates its replacement, then deletes it.
    CreateThenDelete,
    /// Deletes it.
    Delete,
    /// Drops it from the state, and leaves the object.
    Forget,
}

const NAMES: [(Action, &str); 9] = [
    (Action::NoOp, "no-op"),
    (Action::Create, "create"),
    (Action::Read, "read"),
    (Action::Update, "update"),
    (Action::Replace, "replace"),
    (Action::DeleteThenCreate, "delete-then-create"),
    (Action::CreateThenDelete, "create-then-delete"),
    (Action::Delete, "delete"),
    (Action::Forget, "forget"),
];

impl Action {
    pub(crate) fn of(change: &Json) -> Self {
        let names: Vec<_> = change["actions"].items().iter().filter_map(Json::as_str).collect();
        // Whatever a newer CLI may plan, it is not nothing.
        names.join("-then-").parse().unwrap_or(if names.len() > 1 { Self::Replace } else { Self::Update })
    }

    pub(crate) fn admits(self, planned: Self) -> bool {
        self == planned
            || (self == Self::Replace && matches!(planned, Self::DeleteThenCreate | Self::CreateThenDelete))
    }
}

impl FromStr for Action {
    type Err = String;
    fn from_str(text: &str) -> std::result::Result<Self, String> {
        let found = NAMES.iter().find(|(_, name)| *name == text).map(|(action, _)| *action);
        found.ok_or_else(|| {
            format!("{text:?} is not an action; there are {}", listed(NAMES.map(|(_, name)| name)))
        })
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(NAMES.iter().find(|(action, _)| action == self).map_or("", |(_, name)| name))
    }
}

/// The changes that an engine proposes.
#[derive(Clone)]
pub struct Plan {
    json: Arc<Json>,
    typing: Typing,
    values: State,
}

/// What a plan does to one resource instance or output.
pub(crate) struct Change {
    pub address: String,
    pub action: Action,
    pub before: Value,
    pub after: Value,
    /// Whether it is also imported or moved, in words.
    pub besides: Option<String>,
    pub forcing: Vec<Path>,
}

impl Plan {
    pub(crate) fn new(json: Json, typing: Typing) -> Self {
        let json = Arc::new(json);
        Self { values: State::planned(Arc::clone(&json), typing.clone()), json, typing }
    }

    /// The resources and outputs as they would be after apply, with unknowns.
    pub fn values(&self) -> &State {
        &self.values
    }

    /// What the plan does to the resource instance at `address`.
    pub fn action(&self, address: &str) -> Result<Action> {
        Ok(self.change(&address::parse(address)?)?.action)
    }

    /// Whether the plan changes no resource and no output, and neither imports nor moves anything.
    pub fn is_empty(&self) -> bool {
        self.resources().all(is_idle)
            && self.json["output_changes"].members().values().all(|change| Action::of(change) == Action::NoOp)
    }

    /// Whether it is empty but for outputs that are unknown. With no resource to wait for, those come from a
    /// function such as `uuid`, and say nothing about a provider.
    pub(crate) fn is_settled(&self) -> bool {
        let becomes_unknown = |change: Change| {
            change.action == Action::Update
                && !change.after.is_wholly_known()
                && differences(&change.before, &change.after).iter().all(|it| !it.right.is_wholly_known())
        };
        self.is_empty() || (self.resources().all(is_idle) && self.changes().all(becomes_unknown))
    }

    /// The plan as `terraform show -json` gives it. Nothing in it is masked.
    pub fn json(&self) -> &Json {
        &self.json
    }

    /// The state as the plan found it, after any refresh.
    pub(crate) fn prior(&self) -> State {
        State::new(self.json["prior_state"].clone(), self.typing.clone())
    }

    fn resources(&self) -> impl Iterator<Item = &Json> {
        resource_changes(&self.json)
    }

    pub(crate) fn change(&self, path: &Path) -> std::result::Result<Change, String> {
        let current = || self.resources().filter(|resource| resource["deposed"].is_null());
        let address = |resource: &Json| resource["address"].as_str().unwrap_or_default().to_owned();
        let found = current().find(|resource| address::same(&address(resource), path));
        let absent = || format!("{path} is not in the plan; there is {}", listed(current().map(address)));
        found.map(|resource| self.resource_change(resource)).ok_or_else(absent)
    }

    /// Everything that makes the plan non-empty.
    pub(crate) fn changes(&self) -> impl Iterator<Item = Change> {
        let outputs = self.json["output_changes"].members().iter().map(|(name, change)| Change {
            address: format!("output.{name}"),
            action: Action::of(change),
            before: Shown::before(change).typed(&Type::Dynamic),
            after: Shown::after(change).typed(&Type::Dynamic),
            besides: None,
            forcing: Vec::new(),
        });
        let all = self.resources().map(|resource| self.resource_change(resource)).chain(outputs);
        all.filter(|change| change.action != Action::NoOp || change.besides.is_some())
    }

    fn resource_change(&self, resource: &Json) -> Change {
        let change = &resource["change"];
        let step = |step: &Json| match step.as_i64() {
            Some(index) => tfacc_value::Step::Index(index.unsigned_abs() as usize),
            None => tfacc_value::Step::Attribute(step.as_str().unwrap_or_default().into()),
        };
        Change {
            address: resource["address"].as_str().unwrap_or_default().into(),
            action: Action::of(change),
            before: self.typing.object(resource, Shown::before(change)),
            after: self.typing.object(resource, Shown::after(change)),
            besides: besides(resource),
            forcing: change["replace_paths"]
                .items()
                .iter()
                .map(|path| path.items().iter().map(step).collect())
                .collect(),
        }
    }
}

fn besides(resource: &Json) -> Option<String> {
    let moved = resource["previous_address"].as_str().map(|from| format!("moved from {from}"));
    moved.or_else(|| (!resource["change"]["importing"].is_null()).then(|| "imported".into()))
}

fn is_idle(resource: &Json) -> bool {
    Action::of(&resource["change"]) == Action::NoOp && besides(resource).is_none()
}

/// OpenTofu also lists the ephemeral resources that it will open, which change nothing.
pub(crate) fn resource_changes(plan: &Json) -> impl Iterator<Item = &Json> {
    plan["resource_changes"].items().iter().filter(|resource| resource["mode"].as_str() != Some("ephemeral"))
}
