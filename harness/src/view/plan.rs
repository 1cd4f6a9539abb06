//! A plan, with its changes typed and found by address.

use tfacc_value::{Json, Path, Type, Value};

use super::action::Action;
use super::address;
use super::document::{Deferred, OutputChange, PlanDocument, ResourceChange};
use super::state::State;
use super::typing::{Typing, typed};
use crate::support::Result;
use crate::support::text::listed;

/// The changes that an engine proposes.
#[derive(Clone)]
pub struct Plan {
    typing: Typing,
    /// It holds the plan's JSON too.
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
    /// The attributes that force a replacement.
    pub forcing: Vec<Path>,
}

impl Plan {
    pub(crate) fn new(json: Json, typing: Typing) -> Self {
        Self { values: State::planned(json, typing.clone()), typing }
    }

    /// A plan with no schemas. Its public methods need none.
    pub(super) fn with_values(values: State) -> Self {
        Self { values, typing: Typing::default() }
    }

    /// The resources and outputs as they would be after apply, with unknowns.
    pub fn values(&self) -> &State {
        &self.values
    }

    /// What the plan does to the resource instance at `address`.
    pub fn action(&self, address: &str) -> Result<Action> {
        Ok(self.change(&address::parse(address)?)?.action)
    }

    /// Whether the plan changes no resource and no output, and neither imports, moves, invokes nor defers anything.
    pub fn is_empty(&self) -> bool {
        let document = self.document();
        leaves_resources_alone(&document)
            && document.output_changes.iter().all(|change| change.transition.action == Action::NoOp)
    }

    /// The plan as `terraform show -json` gives it. Nothing in it is masked.
    pub fn json(&self) -> &Json {
        self.values.json()
    }

    /// Whether it is empty but for outputs that are unknown. With no resource to wait for, those come from a
    /// function such as `uuid`, and say nothing about a provider.
    pub(crate) fn is_settled(&self) -> bool {
        let only_becomes_unknown = |change: &Change| {
            let differences = super::diff::differences(&change.before, &change.after);
            change.action == Action::Update
                && !change.after.is_wholly_known()
                && differences.iter().all(|difference| !difference.right.is_wholly_known())
        };
        leaves_resources_alone(&self.document()) && self.changes().iter().all(only_becomes_unknown)
    }

    /// The state as the plan found it, after any refresh.
    pub(crate) fn prior(&self) -> State {
        State::new(self.document().prior_state.clone(), self.typing.clone())
    }

    /// The address of the action of each invocation.
    pub(crate) fn invoked(&self) -> Vec<&str> {
        self.document().invocations.iter().map(|invocation| invocation.address).collect()
    }

    pub(crate) fn deferred(&self) -> Vec<Deferred<'_>> {
        self.document().deferred
    }

    /// The addresses of the objects that the plan's refresh found gone.
    pub(crate) fn found_gone(&self) -> Vec<&str> {
        addresses_with(Action::Delete, &self.document().resource_drift)
    }

    /// The addresses of the objects that the plan drops from the state, and leaves in place.
    pub(crate) fn forgotten(&self) -> Vec<&str> {
        addresses_with(Action::Forget, &self.document().resource_changes)
    }

    /// What the plan does to the resource instance at `path`, even if that is nothing.
    pub(crate) fn change(&self, path: &Path) -> std::result::Result<Change, String> {
        let mut current = self.document().resource_changes;
        current.retain(|change| !change.object.is_deposed);
        match current.iter().find(|change| address::same(change.object.address, path)) {
            Some(found) => Ok(self.resource_change(found)),
            None => {
                let addresses = current.iter().map(|change| change.object.address);
                Err(format!("{path} is not in the plan; there is {}", listed(addresses)))
            }
        }
    }

    /// What it does to resources and outputs.
    pub(crate) fn changes(&self) -> Vec<Change> {
        let document = self.document();
        let resources = document.resource_changes.iter().filter(|change| !is_idle(change));
        let outputs =
            document.output_changes.iter().filter(|change| change.transition.action != Action::NoOp);
        resources.map(|change| self.resource_change(change)).chain(outputs.map(output_change)).collect()
    }

    fn document(&self) -> PlanDocument<'_> {
        PlanDocument::read(self.json())
    }

    fn resource_change(&self, change: &ResourceChange) -> Change {
        let besides = match change.moved_from {
            Some(from) => Some(format!("moved from {from}")),
            None => change.is_import.then(|| "imported".into()),
        };
        Change {
            address: change.object.address.into(),
            action: change.transition.action,
            before: self.typing.object(change.object, change.transition.before),
            after: self.typing.object(change.object, change.transition.after),
            besides,
            forcing: change.replace_paths.clone(),
        }
    }
}

fn output_change(change: &OutputChange) -> Change {
    Change {
        address: format!("output.{}", change.name),
        action: change.transition.action,
        before: typed(change.transition.before, &Type::Dynamic),
        after: typed(change.transition.after, &Type::Dynamic),
        besides: None,
        forcing: Vec::new(),
    }
}

fn leaves_resources_alone(plan: &PlanDocument) -> bool {
    plan.resource_changes.iter().all(is_idle) && plan.invocations.is_empty() && plan.deferred.is_empty()
}

fn is_idle(change: &ResourceChange) -> bool {
    change.transition.action == Action::NoOp && change.moved_from.is_none() && !change.is_import
}

fn addresses_with<'a>(action: Action, changes: &[ResourceChange<'a>]) -> Vec<&'a str> {
    let chosen = changes.iter().filter(|change| change.transition.action == action);
    chosen.map(|change| change.object.address).collect()
}
