//! The two documents that `terraform show -json` gives, with a field for each key that tfacc reads.
//!
//! No other file looks a plan's or a state's keys up. These types borrow from the JSON, which users still get whole.

use tfacc_value::{Json, Path, Step, Type};

use super::action::Action;

/// A state.
pub(crate) struct StateDocument<'a> {
    /// Those of every module, deposed ones included.
    pub resources: Vec<Resource<'a>>,
    pub outputs: Vec<Output<'a>>,
}

/// A plan.
pub(crate) struct PlanDocument<'a> {
    pub resource_changes: Vec<ResourceChange<'a>>,
    /// What a refresh found changed behind the engine's back.
    pub resource_drift: Vec<ResourceChange<'a>>,
    pub output_changes: Vec<OutputChange<'a>>,
    pub invocations: Vec<Invocation<'a>>,
    /// The changes and the invocations that are put off.
    pub deferred: Vec<Deferred<'a>>,
    /// The state as the plan found it, after any refresh.
    pub prior_state: &'a Json,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Mode {
    Managed,
    Data,
    /// OpenTofu lists the ephemeral resources that a plan will open.
    Ephemeral,
}

/// Which object an entry of a plan or a state is about.
#[derive(Clone, Copy)]
pub(crate) struct Object<'a> {
    pub address: &'a str,
    pub type_name: &'a str,
    pub mode: Mode,
    /// Whether it has been replaced, and only waits to be deleted.
    pub is_deposed: bool,
}

pub(crate) struct Resource<'a> {
    pub object: Object<'a>,
    pub is_tainted: bool,
    pub values: Shown<'a>,
    /// Null if the provider or the engine has no identities.
    pub identity: &'a Json,
}

pub(crate) struct Output<'a> {
    pub name: &'a str,
    pub ty: Type,
    pub value: Shown<'a>,
}

pub(crate) struct ResourceChange<'a> {
    pub object: Object<'a>,
    pub moved_from: Option<&'a str>,
    pub is_import: bool,
    pub transition: Transition<'a>,
    pub identity_after: &'a Json,
    /// The attributes that force a replacement.
    pub replace_paths: Vec<Path>,
}

pub(crate) struct OutputChange<'a> {
    pub name: &'a str,
    pub type_after: Type,
    pub transition: Transition<'a>,
}

/// One planned run of an action.
pub(crate) struct Invocation<'a> {
    pub address: &'a str,
    pub type_name: &'a str,
    pub config: Shown<'a>,
    /// What triggers it, unless it is invoked by itself.
    pub resource: Option<&'a str>,
    pub event: Option<&'a str>,
}

pub(crate) struct Deferred<'a> {
    pub address: &'a str,
    pub reason: &'a str,
}

/// What a plan does to a resource instance or an output.
#[derive(Clone, Copy)]
pub(crate) struct Transition<'a> {
    pub action: Action,
    /// The engine's own words for the action, which may be newer than [`Action`].
    pub action_names: &'a Json,
    pub before: Shown<'a>,
    pub after: Shown<'a>,
}

/// A value, and the two masks of its shape that say where it is unknown and where sensitive.
#[derive(Clone, Copy)]
pub(crate) struct Shown<'a> {
    pub value: &'a Json,
    pub unknown: &'a Json,
    pub sensitive: &'a Json,
}

impl<'a> Shown<'a> {
    pub fn known(value: &'a Json, sensitive: &'a Json) -> Self {
        Self { value, unknown: &Json::Null, sensitive }
    }
}

impl<'a> StateDocument<'a> {
    pub fn read(state: &'a Json) -> Self {
        let values = &state["values"];
        let mut resources = Vec::new();
        read_module(&values["root_module"], &mut resources);
        let outputs = values["outputs"].members().iter().map(|(name, output)| Output {
            name,
            ty: type_of(output),
            value: Shown::known(&output["value"], &output["sensitive"]),
        });
        Self { resources, outputs: outputs.collect() }
    }
}

fn read_module<'a>(module: &'a Json, resources: &mut Vec<Resource<'a>>) {
    for resource in module["resources"].items() {
        resources.push(Resource {
            object: read_object(resource, "deposed_key"),
            is_tainted: resource["tainted"].is_true(),
            values: Shown::known(&resource["values"], &resource["sensitive_values"]),
            identity: &resource["identity"],
        });
    }
    for child in module["child_modules"].items() {
        read_module(child, resources);
    }
}

impl<'a> PlanDocument<'a> {
    pub fn read(plan: &'a Json) -> Self {
        let planned_outputs = &plan["planned_values"]["outputs"];
        let output_changes = plan["output_changes"].members().iter().map(|(name, change)| OutputChange {
            name,
            type_after: type_of(&planned_outputs[name.as_str()]),
            transition: read_transition(change),
        });
        Self {
            resource_changes: read_resource_changes(&plan["resource_changes"]),
            resource_drift: read_resource_changes(&plan["resource_drift"]),
            output_changes: output_changes.collect(),
            invocations: plan["action_invocations"].items().iter().map(read_invocation).collect(),
            deferred: read_deferred(&plan["deferred_changes"], "resource_change")
                .chain(read_deferred(&plan["deferred_action_invocations"], "action_invocation"))
                .collect(),
            prior_state: &plan["prior_state"],
        }
    }

    /// The value that a plan had for a variable of the root module.
    pub fn variable(plan: &'a Json, name: &str) -> &'a Json {
        &plan["variables"][name]["value"]
    }
}

fn read_invocation(invocation: &Json) -> Invocation<'_> {
    let trigger = &invocation["lifecycle_action_trigger"];
    Invocation {
        address: invocation["address"].as_str().unwrap_or_default(),
        type_name: invocation["type"].as_str().unwrap_or_default(),
        config: Shown {
            value: &invocation["config_values"],
            unknown: &invocation["config_unknown"],
            sensitive: &invocation["config_sensitive"],
        },
        resource: trigger["triggering_resource_address"].as_str(),
        event: trigger["action_trigger_event"].as_str(),
    }
}

/// `subject` is the key of what each entry puts off.
fn read_deferred<'a>(list: &'a Json, subject: &'a str) -> impl Iterator<Item = Deferred<'a>> {
    list.items().iter().map(move |entry| Deferred {
        address: entry[subject]["address"].as_str().unwrap_or_default(),
        reason: entry["reason"].as_str().unwrap_or_default(),
    })
}

/// Leaves ephemeral resources out, since to open one changes nothing.
fn read_resource_changes(list: &Json) -> Vec<ResourceChange<'_>> {
    let changes = list.items().iter().map(read_resource_change);
    changes.filter(|change| change.object.mode != Mode::Ephemeral).collect()
}

fn read_resource_change(resource: &Json) -> ResourceChange<'_> {
    let change = &resource["change"];
    ResourceChange {
        object: read_object(resource, "deposed"),
        moved_from: resource["previous_address"].as_str(),
        is_import: !change["importing"].is_null(),
        transition: read_transition(change),
        identity_after: &change["after_identity"],
        replace_paths: change["replace_paths"].items().iter().map(read_path).collect(),
    }
}

fn read_transition(change: &Json) -> Transition<'_> {
    let action_names = &change["actions"];
    let names: Vec<_> = action_names.items().iter().filter_map(Json::as_str).collect();
    Transition {
        action: Action::from_names(&names),
        action_names,
        before: Shown::known(&change["before"], &change["before_sensitive"]),
        after: Shown {
            value: &change["after"],
            unknown: &change["after_unknown"],
            sensitive: &change["after_sensitive"],
        },
    }
}

/// A plan and a state have different keys for a deposed object.
fn read_object<'a>(entry: &'a Json, deposed_key: &str) -> Object<'a> {
    let mode = match entry["mode"].as_str() {
        Some("data") => Mode::Data,
        Some("ephemeral") => Mode::Ephemeral,
        _ => Mode::Managed,
    };
    Object {
        address: entry["address"].as_str().unwrap_or_default(),
        type_name: entry["type"].as_str().unwrap_or_default(),
        mode,
        is_deposed: !entry[deposed_key].is_null(),
    }
}

fn read_path(steps: &Json) -> Path {
    let read_step = |step: &Json| match step.as_i64() {
        Some(index) => Step::Index(index.unsigned_abs() as usize),
        None => Step::Attribute(step.as_str().unwrap_or_default().into()),
    };
    steps.items().iter().map(read_step).collect()
}

fn type_of(output: &Json) -> Type {
    Type::from_json(&output["type"]).unwrap_or(Type::Dynamic)
}
