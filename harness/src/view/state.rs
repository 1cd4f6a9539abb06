use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use tfacc_value::{Json, Path, Step, Type, Value};

use super::address;
use super::typing::{Shown, Typing};
use crate::support::Result;
use crate::support::text::listed;

/// The resources and outputs of a state, or those that a plan would leave.
#[derive(Clone, Default)]
pub struct State(Arc<Inner>);

#[derive(Default)]
struct Inner {
    json: Arc<Json>,
    planned: bool,
    typing: Typing,
    /// Built on first use, since most steps of a large case look at nothing.
    entries: OnceLock<Vec<Entry>>,
    tree: OnceLock<Value>,
}

/// Something with an address: a resource instance, its identity, or an output.
pub(crate) struct Entry {
    pub address: String,
    pub value: Value,
    pub role: Role,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Resource,
    Identity,
    Output,
}

impl State {
    pub(crate) fn new(json: Json, typing: Typing) -> Self {
        Self(Arc::new(Inner { json: Arc::new(json), typing, ..Inner::default() }))
    }

    pub(crate) fn planned(plan: Arc<Json>, typing: Typing) -> Self {
        Self(Arc::new(Inner { json: plan, planned: true, typing, ..Inner::default() }))
    }

    /// The value at an address, written as for [`Step::expect`](crate::Step::expect). The error for a wrong
    /// address says what does exist.
    pub fn get(&self, address: &str) -> Result<Value> {
        Ok(self.at(&address::parse(address)?)?)
    }

    /// The string at an address. A number or a bool is given as text.
    pub fn string(&self, address: &str) -> Result<String> {
        let value = self.get(address)?;
        Ok(as_text(&value).ok_or_else(|| format!("{address} is {value}, not a string"))?)
    }

    /// The address of every resource instance, data sources included.
    pub fn addresses(&self) -> impl Iterator<Item = &str> {
        self.entries().iter().filter(|entry| entry.role == Role::Resource).map(|entry| entry.address.as_str())
    }

    /// The state, or the plan, as `terraform show -json` gives it. Nothing in it is masked.
    pub fn json(&self) -> &Json {
        &self.0.json
    }

    pub(crate) fn entries(&self) -> &[Entry] {
        let Inner { json, planned, typing, entries, .. } = &*self.0;
        entries.get_or_init(|| {
            if *planned { planned_entries(json, typing) } else { stored_entries(&json["values"], typing) }
        })
    }

    /// Every entry in one object, nested as the addresses are.
    pub(crate) fn tree(&self) -> &Value {
        self.0.tree.get_or_init(|| {
            let mut root = Node::default();
            for entry in self.entries() {
                let steps = address::parse(&entry.address).unwrap_or_default();
                let node = steps
                    .steps()
                    .iter()
                    .fold(&mut root, |node, step| node.children.entry(step.clone()).or_default());
                node.value = Some(entry.value.clone());
            }
            root.into_value()
        })
    }

    pub(crate) fn at(&self, path: &Path) -> std::result::Result<Value, String> {
        let mut value = self.tree().clone();
        for (depth, step) in path.steps().iter().enumerate() {
            let child = match step {
                _ if !value.is_known() => return Ok(Value::unknown(Type::Dynamic).with_marks(value.marks())),
                Step::Index(index) => value.child(step).or_else(|| value.get(&index.to_string())),
                _ => value.child(step),
            };
            match child {
                Some(child) => value = child.clone().with_marks(value.marks()),
                None => {
                    return Err(self.missing(path, &path.steps()[..depth].iter().cloned().collect(), &value));
                }
            }
        }
        Ok(value)
    }

    fn missing(&self, path: &Path, found: &Path, parent: &Value) -> String {
        let addresses = || self.entries().iter().map(|entry| &entry.address);
        let within_entry =
            addresses().any(|entry| address::parse(entry).is_ok_and(|entry| found.starts_with(&entry)));
        let there_is = match (parent.data(), parent.entries()) {
            _ if !within_entry => format!("there is {}", listed(addresses())),
            _ if !parent.marks().is_empty() => format!("{found} is sensitive"),
            (_, Some(entries)) => format!("{found} has {}", listed(entries.keys())),
            (tfacc_value::Data::Set(..), _) => {
                format!("{found} is a set, whose members have no index: {parent}")
            }
            _ => format!("{found} is {parent}"),
        };
        format!("{path} does not exist; {there_is}")
    }
}

pub(crate) fn as_text(value: &Value) -> Option<String> {
    let plain = value.unmarked_deep();
    let is_scalar = plain.as_number().is_some() || plain.as_bool().is_some();
    plain.as_str().map(str::to_owned).or_else(|| is_scalar.then(|| plain.to_string()))
}

#[derive(Default)]
struct Node {
    value: Option<Value>,
    children: BTreeMap<Step, Node>,
}

impl Node {
    fn into_value(self) -> Value {
        // After a failed apply the instances of a `count` can have gaps, which a tuple cannot show.
        let counted = self.children.keys().enumerate().all(|(position, step)| *step == Step::Index(position));
        match self.value {
            Some(value) => value,
            None if counted && !self.children.is_empty() => {
                Value::tuple(self.children.into_values().map(Self::into_value))
            }
            None => Value::object(self.children.into_iter().map(|(step, node)| match step {
                Step::Attribute(name) | Step::Key(name) => (name, node.into_value()),
                Step::Index(index) => (index.to_string(), node.into_value()),
            })),
        }
    }
}

/// The entries of `resources` in a module of `values` and in all below it.
pub(crate) fn resources(module: &Json) -> Vec<&Json> {
    module["resources"]
        .items()
        .iter()
        .chain(module["child_modules"].items().iter().flat_map(resources))
        .collect()
}

fn resource_entries(resource: &Json, value: Value, identity: &Json) -> impl Iterator<Item = Entry> + use<> {
    let address = resource["address"].as_str().unwrap_or_default();
    let identity = (!identity.is_null()).then(|| Entry {
        address: format!("identity.{address}"),
        value: Shown::known(identity, &Json::Null).typed(&Type::Dynamic),
        role: Role::Identity,
    });
    [Entry { address: address.into(), value, role: Role::Resource }].into_iter().chain(identity)
}

fn output_entry(name: &str, value: Value) -> Entry {
    Entry { address: format!("output.{name}"), value, role: Role::Output }
}

fn stored_entries(values: &Json, typing: &Typing) -> Vec<Entry> {
    let current =
        resources(&values["root_module"]).into_iter().filter(|resource| resource["deposed_key"].is_null());
    let resources = current.flat_map(|resource| {
        let value = typing.object(resource, Shown::known(&resource["values"], &resource["sensitive_values"]));
        resource_entries(resource, value, &resource["identity"])
    });
    let outputs = values["outputs"].members().iter().map(|(name, output)| {
        let ty = Type::from_json(&output["type"]).unwrap_or(Type::Dynamic);
        output_entry(name, Shown::known(&output["value"], &output["sensitive"]).typed(&ty))
    });
    resources.chain(outputs).collect()
}

fn planned_entries(plan: &Json, typing: &Typing) -> Vec<Entry> {
    // A data source that was read while planning is not among the changes.
    let mut entries: BTreeMap<_, _> = stored_entries(&plan["prior_state"]["values"], typing)
        .into_iter()
        .filter(|entry| entry.role != Role::Output)
        .map(|entry| (entry.address.clone(), entry))
        .collect();
    for resource in plan["resource_changes"].items().iter().filter(|resource| resource["deposed"].is_null()) {
        let (change, address) = (&resource["change"], resource["address"].as_str().unwrap_or_default());
        entries.remove(address);
        entries.remove(&format!("identity.{address}"));
        if !change["after"].is_null() {
            let value = typing.object(resource, Shown::after(change));
            entries.extend(
                resource_entries(resource, value, &change["after_identity"]).map(|e| (e.address.clone(), e)),
            );
        }
    }
    let outputs = plan["output_changes"]
        .members()
        .iter()
        .filter(|(_, change)| change["actions"][0].as_str() != Some("delete"));
    let outputs = outputs.map(|(name, change)| {
        let ty = Type::from_json(&plan["planned_values"]["outputs"][name.as_str()]["type"])
            .unwrap_or(Type::Dynamic);
        output_entry(name, Shown::after(change).typed(&ty))
    });
    entries.into_values().chain(outputs).collect()
}
