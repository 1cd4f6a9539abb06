//! What a plan shows: whether it is empty, and its JSON.

use tfacc_value::{Json, Marks, Path, Step, Value};

use super::checks::checks;
use super::configuration::configuration;
use super::{Members, ModuleTree, instance_members, known_parts, sensitive_mask, unknown_mask, values};
use crate::address::{InstanceAddress, Mode, ProviderAddress};
use crate::plan::{Action, Change, Inputs, Invocation, OutputChange, Plan, PlanMode, Reason, relevant};
use crate::state::Entry;
use crate::support::{TERRAFORM_VERSION, lock, untyped_null};

impl Plan {
    /// Whether no resource and no output would change, move or be imported, and no action be invoked. For a refresh-only plan, whether
    /// the state would stay as it is.
    pub fn is_empty(&self) -> bool {
        let resources_stay = self.changes.iter().all(|((address, _), change)| {
            change.action == Action::NoOp && change.importing.is_none() && !self.moved.contains_key(address)
        });
        resources_stay
            && self.invocations.is_empty()
            && self.outputs.values().all(|output| output.action == Action::NoOp)
            && (self.mode != PlanMode::RefreshOnly || drift(self).next().is_none())
    }

    /// The plan as `terraform show -json` prints it.
    pub fn to_json(&self) -> Json {
        let outputs = self.outputs.iter().map(|(name, change)| (&**name, output_change(change)));
        let mut members = Members::new();
        members.add("format_version", "1.2");
        members.add("terraform_version", TERRAFORM_VERSION);
        members.add("planned_values", planned_values(self));
        members.add("timestamp", self.inputs.timestamp.as_str());
        members.add("applyable", !self.is_empty() || has_hidden_drift(self));
        members.add("complete", self.inputs.targets.is_empty() && self.deferred.is_empty());
        members.add("errored", false);
        members.add("configuration", configuration(&self.inputs));
        members.add_unless_empty("variables", variables(&self.inputs));
        members.add_unless_empty(
            "resource_drift",
            drift(self).map(|drift| drift_json(self, &drift)).collect::<Json>(),
        );
        members.add_unless_empty("resource_changes", resource_changes(self));
        members.add_unless_empty("deferred_changes", deferred_changes(self));
        members.add_unless_empty(
            "action_invocations",
            self.invocations.iter().map(invocation).collect::<Json>(),
        );
        members.add_unless_empty("relevant_attributes", relevant_attributes(self));
        members.add_unless_empty("output_changes", Json::object(outputs));
        members.add_unless_empty("checks", checks(&self.checks));
        if !self.prior.is_blank() {
            members.add("prior_state", self.prior.to_json());
        }
        members.into()
    }
}

fn variables(inputs: &Inputs) -> Members {
    let mut members = Members::new();
    for (name, value) in &inputs.variables {
        let Some(variable) = inputs.config.root().variables.get(name) else { continue };
        // An ephemeral variable's value is no part of a plan, so its default stands in.
        let shown = if variable.ephemeral { variable.default.as_ref() } else { Some(value) };
        members.add_some(name, shown.map(|value| Json::object([("value", known_parts(value))])));
    }
    members
}

fn resource_changes(plan: &Plan) -> Json {
    let mut changes = Vec::new();
    for ((address, deposed), change) in &plan.changes {
        // Terraform plans to drop a data source from the state, but does not show it.
        if address.mode() != Mode::Managed && change.action == Action::Delete {
            continue;
        }
        let mut members = change_with_subject(plan, address, change);
        members.add_some("deposed", deposed.as_deref());
        changes.push(members.into());
    }
    Json::Array(changes)
}

fn change_with_subject(plan: &Plan, address: &InstanceAddress, change: &Change) -> Members {
    let mut difference = resource_change(change);
    let generated = lock(&plan.inputs.generated).get(address).map(|generated| generated.text.clone());
    difference.add_some("generated_config", generated);
    let mut members = subject(plan, address, &change.provider);
    members.add_some("action_reason", change.reason.map(Reason::name));
    members.add("change", difference);
    members
}

fn deferred_changes(plan: &Plan) -> Json {
    let mut changes = Vec::new();
    for (address, (deferral, change)) in &plan.deferred {
        let change = change_with_subject(plan, address, change);
        changes.push(Json::object([("reason", deferral.name().into()), ("resource_change", change.into())]));
    }
    Json::Array(changes)
}

fn invocation(Invocation { action, provider, config, trigger, .. }: &Invocation) -> Json {
    let mut members = Members::new();
    members.add("address", action.to_string());
    members.add("type", action.kind());
    members.add("name", &*action.resource.name.name);
    members.add("provider_name", provider.source.as_str());
    members.add("config_values", known_parts(config));
    members.add("config_sensitive", sensitive_mask(config));
    members.add("config_unknown", unknown_mask(config));
    let Some(trigger) = trigger else {
        members.add("invoke_action_trigger", Members::new());
        return members.into();
    };
    let mut cause = Members::new();
    cause.add("triggering_resource_address", trigger.resource.to_string());
    cause.add("action_trigger_event", trigger.moment.name());
    cause.add("action_trigger_block_index", trigger.block);
    cause.add("actions_list_index", trigger.position);
    members.add("lifecycle_action_trigger", cause);
    members.into()
}

fn relevant_attributes(plan: &Plan) -> Json {
    let entry = |(resource, attribute): (InstanceAddress, Path)| {
        Json::object([("resource", resource.to_string().into()), ("attribute", path(&attribute))])
    };
    relevant::attributes(plan).into_iter().map(entry).collect()
}

/// Whether a plan that only refreshes has found new private bytes or a new identity to store.
fn has_hidden_drift(plan: &Plan) -> bool {
    plan.mode == PlanMode::RefreshOnly
        && plan.previous.entries().any(|Entry { address, deposed, object: before, .. }| {
            let after = plan.prior.get(&address, deposed);
            after.is_some_and(|after| after.private != before.private || after.identity != before.identity)
        })
}

/// A change that was made to a managed object outside the engine.
pub(super) struct Drift<'a> {
    pub address: InstanceAddress,
    pub provider: &'a ProviderAddress,
    pub action: Action,
    pub before: &'a Value,
    pub after: Value,
}

pub(super) fn drift(plan: &Plan) -> impl Iterator<Item = Drift<'_>> {
    plan.previous.entries().filter_map(|entry| drift_of(plan, entry))
}

fn drift_of<'a>(plan: &Plan, Entry { address, deposed, object, provider }: Entry<'a>) -> Option<Drift<'a>> {
    if address.mode() != Mode::Managed || deposed.is_some() {
        return None;
    }
    let before = object.value.as_ref()?;
    let after = match plan.prior.get(&address, deposed) {
        Some(refreshed) => refreshed.value.clone()?,
        None => untyped_null(),
    };
    let action = if after.is_null() {
        Action::Delete
    } else if *before != after {
        Action::Update
    } else if plan.mode == PlanMode::RefreshOnly && plan.moved.contains_key(&address) {
        Action::NoOp
    } else {
        return None;
    };
    Some(Drift { address, provider, action, before, after })
}

fn drift_json(plan: &Plan, drift: &Drift) -> Json {
    let mut members = subject(plan, &drift.address, drift.provider);
    members.add("change", difference(drift.action, drift.before, &drift.after));
    members.into()
}

/// The members that say which instance a change is about.
fn subject(plan: &Plan, address: &InstanceAddress, provider: &ProviderAddress) -> Members {
    let mut members = instance_members(address, provider);
    members.add_unless_empty("module_address", address.resource.module.to_string());
    members.add_some("previous_address", plan.moved.get(address).map(ToString::to_string));
    members
}

fn actions(action: Action) -> Json {
    action.words().iter().map(|word| Json::from(*word)).collect()
}

fn difference(action: Action, before: &Value, after: &Value) -> Members {
    let mut members = Members::new();
    members.add("actions", actions(action));
    members.add("before", known_parts(before));
    members.add("after", known_parts(after));
    members.add(
        "after_unknown",
        if after.is_wholly_known() { Members::new().into() } else { unknown_mask(after) },
    );
    members.add("before_sensitive", sensitive_mask(before));
    members.add("after_sensitive", sensitive_mask(after));
    members
}

fn resource_change(change: &Change) -> Members {
    let mut members = difference(change.action, &change.before, &change.after);
    members.add_unless_empty("replace_paths", change.replace_paths.iter().map(path).collect::<Json>());
    if let Some(key) = &change.importing {
        let name = if key.as_str().is_some() { "id" } else { "identity" };
        members.add("importing", Json::object([(name, known_parts(key))]));
    }
    members.add_some("before_identity", identity(change.before_identity.as_ref()));
    members.add_some("after_identity", identity(change.after_identity.as_ref()));
    members
}

fn path(path: &Path) -> Json {
    let step = |step: &Step| match step {
        Step::Attribute(name) | Step::Key(name) => Json::from(name.as_str()),
        Step::Index(index) => Json::from(*index),
    };
    path.steps().iter().map(step).collect()
}

fn identity(identity: Option<&Value>) -> Option<Json> {
    identity.filter(|identity| !identity.is_null()).map(known_parts)
}

fn output_change(OutputChange { action, before, after }: &OutputChange) -> Json {
    let is_sensitive = (before.marks() | after.marks()).has(Marks::SENSITIVE);
    let mut members = Members::new();
    members.add("actions", actions(*action));
    members.add("before", known_parts(before));
    if after.is_known() {
        members.add("after", known_parts(after));
    }
    members.add("after_unknown", if after.is_wholly_known() { false.into() } else { unknown_mask(after) });
    members.add("before_sensitive", is_sensitive);
    members.add("after_sensitive", is_sensitive);
    members.into()
}

fn planned_values(plan: &Plan) -> Json {
    let mut tree = ModuleTree::default();
    for ((address, deposed), change) in &plan.changes {
        if deposed.is_none() && change.action != Action::Delete {
            tree.add(address, planned_resource(address, change));
        }
    }
    let staying = plan.outputs.iter().filter(|(_, change)| change.action != Action::Delete);
    values(tree, staying.map(|(name, change)| (name, &change.after)))
}

fn planned_resource(address: &InstanceAddress, change: &Change) -> Members {
    let mut members = instance_members(address, &change.provider);
    members.add("schema_version", change.kind.version);
    members.add("sensitive_values", sensitive_mask(&change.after));
    members.add_unless_empty("values", known_parts(&change.after));
    if let Some(identity) = identity(change.after_identity.as_ref())
        && let Some(schema) = &change.kind.identity
    {
        members.add("identity", identity);
        members.add("identity_schema_version", schema.version);
    }
    members
}
