//! The JSON of a plan.

use tfacc_value::{Json, Marks, Step, Value};

use super::{Members, known, resource, sensitive, unknown, values};
use crate::address::{InstanceAddress, Mode, ProviderAddress};
use crate::plan::options::PlanMode;
use crate::plan::{Action, Change, OutputChange, Plan};
use crate::state::Deposed;
use crate::support::TERRAFORM_VERSION;
use crate::support::nothing;
use std::sync::Arc;

impl Plan {
    /// Whether no resource and no output would change, move or be imported. For a refresh-only plan, whether
    /// the state would stay as it is.
    pub fn is_empty(&self) -> bool {
        let idle = |((address, _), change): (&(InstanceAddress, Deposed), &Arc<Change>)| {
            change.action == Action::NoOp && change.importing.is_none() && !self.moved.contains_key(address)
        };
        self.changes.iter().all(idle)
            && self.outputs.values().all(|output| output.action == Action::NoOp)
            && (self.mode != PlanMode::RefreshOnly || crate::show::drift(self).is_empty())
    }

    /// The plan as `terraform show -json` prints it.
    pub fn to_json(&self) -> Json {
        crate::show::plan(self)
    }
}

pub(crate) fn plan(plan: &Plan) -> Json {
    let mut members: Members = vec![
        ("format_version", "1.2".into()),
        ("terraform_version", TERRAFORM_VERSION.into()),
        ("planned_values", planned_values(plan)),
        ("timestamp", plan.inputs.timestamp.as_str().into()),
        ("applyable", (!plan.is_empty() || has_hidden_drift(plan)).into()),
        ("complete", plan.inputs.targets.is_empty().into()),
        ("errored", false.into()),
        ("configuration", super::configuration::configuration(&plan.inputs)),
    ];
    let declared = &plan.inputs.config.root().variables;
    // An ephemeral variable's value is no part of a plan, so its default stands in.
    let variables = plan.inputs.variables.iter().filter_map(|(name, value)| {
        let variable = declared.get(name)?;
        Some((name, if variable.ephemeral { variable.default.as_ref()? } else { value }))
    });
    // Terraform plans to drop a data source from the state, but does not show it.
    let changes = plan
        .changes
        .iter()
        .filter(|((address, _), change)| address.mode() == Mode::Managed || change.action != Action::Delete);
    let changes = changes.map(|((address, deposed), change)| {
        let mut members = subject(plan, address, &change.provider);
        members.extend(deposed.as_deref().map(|key| ("deposed", key.into())));
        members.extend(change.reason.map(|reason| ("action_reason", reason.into())));
        members.push(("change", resource_change(change)));
        Json::object(members)
    });
    let optional = [
        (
            "variables",
            Json::object(variables.map(|(name, value)| (&**name, Json::object([("value", known(value))])))),
        ),
        ("resource_drift", Json::Array(drift(plan))),
        ("resource_changes", changes.collect()),
        (
            "output_changes",
            Json::object(plan.outputs.iter().map(|(name, change)| (&**name, output_change(change)))),
        ),
        ("checks", plan.checks.to_shown().unwrap_or_default()),
    ];
    members.extend(
        optional.into_iter().filter(|(_, json)| !json.items().is_empty() || !json.members().is_empty()),
    );
    let prior = super::state(&plan.prior);
    members.extend((!prior["values"].is_null()).then_some(("prior_state", prior)));
    Json::object(members)
}

/// Whether a plan that only refreshes has found new private bytes or a new identity to store.
fn has_hidden_drift(plan: &Plan) -> bool {
    plan.mode == PlanMode::RefreshOnly
        && plan.previous.objects().any(|(address, deposed, before, _)| {
            (plan.prior.get(&address, deposed))
                .is_some_and(|after| after.private != before.private || after.identity != before.identity)
        })
}

/// The changes that were made to managed objects outside the engine.
pub(crate) fn drift(plan: &Plan) -> Vec<Json> {
    let objects = plan
        .previous
        .objects()
        .filter(|(address, deposed, ..)| address.mode() == Mode::Managed && deposed.is_none());
    let drifted = objects.filter_map(|(address, deposed, object, provider)| {
        let before = object.value.as_ref()?;
        let after =
            plan.prior.get(&address, deposed).map_or(Some(nothing()), |object| object.value.clone())?;
        let action = match () {
            () if after.is_null() => Action::Delete,
            () if *before != after => Action::Update,
            () if plan.mode == PlanMode::RefreshOnly && plan.moved.contains_key(&address) => Action::NoOp,
            () => return None,
        };
        let mut members = subject(plan, &address, provider);
        members.push(("change", Json::object(difference(action, before, &after))));
        Some(Json::object(members))
    });
    drifted.collect()
}

fn subject(plan: &Plan, address: &InstanceAddress, provider: &ProviderAddress) -> Members {
    let (mut members, module) = (resource(address, provider), &address.resource.module);
    members.extend((!module.is_root()).then(|| ("module_address", module.to_string().into())));
    members.extend(plan.moved.get(address).map(|earlier| ("previous_address", earlier.to_string().into())));
    members
}

fn actions(action: Action) -> Json {
    action.words().iter().map(|word| Json::from(*word)).collect()
}

fn difference(action: Action, before: &Value, after: &Value) -> Members {
    vec![
        ("actions", actions(action)),
        ("before", known(before)),
        ("after", known(after)),
        ("after_unknown", if after.is_wholly_known() { Json::object::<&str>([]) } else { unknown(after) }),
        ("before_sensitive", sensitive(before)),
        ("after_sensitive", sensitive(after)),
    ]
}

fn resource_change(change: &Change) -> Json {
    let mut members = difference(change.action, &change.before, &change.after);
    let step = |step: &Step| match step {
        Step::Attribute(name) | Step::Key(name) => Json::from(name.as_str()),
        Step::Index(index) => (*index).into(),
    };
    let paths = change.replace_paths.iter().map(|path| path.steps().iter().map(step).collect::<Json>());
    members.extend((!change.replace_paths.is_empty()).then(|| ("replace_paths", paths.collect())));
    let importing =
        |by: &Value| Json::object([(if by.as_str().is_some() { "id" } else { "identity" }, known(by))]);
    members.extend(change.importing.as_ref().map(|by| ("importing", importing(by))));
    for (name, identity) in
        [("before_identity", &change.before_identity), ("after_identity", &change.after_identity)]
    {
        members.extend(
            identity.as_ref().filter(|identity| !identity.is_null()).map(|identity| (name, known(identity))),
        );
    }
    Json::object(members)
}

fn output_change(OutputChange { action, before, after }: &OutputChange) -> Json {
    let sensitive = Json::from((before.marks() | after.marks()).has(Marks::SENSITIVE));
    let mut members = vec![
        ("actions", actions(*action)),
        ("before", known(before)),
        ("after_unknown", if after.is_wholly_known() { false.into() } else { unknown(after) }),
        ("before_sensitive", sensitive.clone()),
        ("after_sensitive", sensitive),
    ];
    members.extend(after.is_known().then(|| ("after", known(after))));
    Json::object(members)
}

fn planned_values(plan: &Plan) -> Json {
    let staying = plan
        .changes
        .iter()
        .filter(|((_, deposed), change)| deposed.is_none() && change.action != Action::Delete);
    let resources = staying.map(|((address, _), change)| {
        let mut members = resource(address, &change.provider);
        members.extend([
            ("schema_version", change.kind.version.into()),
            ("sensitive_values", sensitive(&change.after)),
        ]);
        let values = known(&change.after);
        members.extend((!values.members().is_empty()).then_some(("values", values)));
        if let Some((identity, schema)) = change
            .after_identity
            .as_ref()
            .filter(|identity| !identity.is_null())
            .zip(change.kind.identity.as_ref())
        {
            members
                .extend([("identity", known(identity)), ("identity_schema_version", schema.version.into())]);
        }
        (address.resource.module.clone(), Json::object(members))
    });
    let outputs = plan.outputs.iter().filter(|(_, change)| change.action != Action::Delete);
    values(resources, outputs.map(|(name, change)| (&**name, &change.after)))
}
