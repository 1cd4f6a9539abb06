//! A state, with its values typed and found by address.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};
use tfacc_value::{Data, Json, Path, Step, Type, Value};

use super::action::Action;
use super::address;
use super::document::{Mode, PlanDocument, StateDocument};
use super::events::{Events, invocation_entries};
use super::typing::{Typing, implied_value, typed};
use crate::support::Result;
use crate::support::text::listed;

/// The resources and outputs of a state, or those that a plan would leave.
#[derive(Clone, Default)]
pub struct State(Arc<Inner>);

#[derive(Default)]
struct Inner {
    json: Json,
    source: Source,
    typing: Typing,
    /// Built on first use, since most steps of a large case look at nothing.
    entries: OnceLock<Vec<Entry>>,
    tree: OnceLock<Value>,
}

/// Which document the JSON is.
#[derive(Default)]
enum Source {
    #[default]
    State,
    Plan,
}

/// Something with an address: a resource instance, its identity, an output, an action or a list.
#[derive(Clone)]
pub(crate) struct Entry {
    pub address: String,
    pub value: Value,
    pub role: Role,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Role {
    Resource,
    Identity,
    Output,
    /// An action or a list.
    Event,
}

impl State {
    pub(crate) fn new(json: Json, typing: Typing) -> Self {
        Self(Arc::new(Inner { json, typing, ..Inner::default() }))
    }

    pub(super) fn planned(plan: Json, typing: Typing) -> Self {
        Self(Arc::new(Inner { json: plan, source: Source::Plan, typing, ..Inner::default() }))
    }

    pub(super) fn with_entries(json: Json, entries: Vec<Entry>) -> Self {
        Self(Arc::new(Inner { json, entries: entries.into(), ..Inner::default() }))
    }

    /// This state, with what has happened on the way to it.
    pub(crate) fn with_events(&self, events: &Events, typing: &Typing) -> Self {
        let added = events.entries(typing);
        if added.is_empty() {
            return self.clone();
        }
        Self::with_entries(self.json().clone(), [self.entries(), &added].concat())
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

    /// The addresses of the managed objects whose values the state vouches for. Of a tainted or deposed one it
    /// claims only that it may exist.
    pub(crate) fn settled_objects(&self) -> Vec<&str> {
        let mut resources = StateDocument::read(&self.0.json).resources;
        resources.retain(|it| it.object.mode == Mode::Managed && !it.object.is_deposed && !it.is_tainted);
        resources.iter().map(|resource| resource.object.address).collect()
    }

    pub(crate) fn entries(&self) -> &[Entry] {
        let Inner { json, source, typing, entries, .. } = &*self.0;
        entries.get_or_init(|| match source {
            Source::State => stored_entries(&StateDocument::read(json), typing),
            Source::Plan => planned_entries(&PlanDocument::read(json), typing),
        })
    }

    /// Every entry in one object, nested as the addresses are.
    pub(crate) fn tree(&self) -> &Value {
        self.0.tree.get_or_init(|| {
            let mut root = Node::default();
            for entry in self.entries() {
                let path = address::parse(&entry.address).unwrap_or_default();
                root.descendant(&path).value = Some(entry.value.clone());
            }
            root.into_value()
        })
    }

    pub(crate) fn at(&self, path: &Path) -> std::result::Result<Value, String> {
        let mut value = self.tree().clone();
        for (depth, step) in path.steps().iter().enumerate() {
            if !value.is_known() {
                return Ok(Value::unknown(Type::Dynamic).with_marks(value.marks()));
            }
            let child = match step {
                // The instances of a `count` with gaps are an object's members.
                Step::Index(index) => value.child(step).or_else(|| value.get(&index.to_string())),
                _ => value.child(step),
            };
            let Some(child) = child else {
                let parent_path = path.steps()[..depth].iter().cloned().collect();
                return Err(format!("{path} does not exist; {}", self.what_exists(&parent_path, &value)));
            };
            value = child.clone().with_marks(value.marks());
        }
        Ok(value)
    }

    /// Says what there is at `path`, for a reader who looked for something below it in vain.
    fn what_exists(&self, path: &Path, value: &Value) -> String {
        let addresses = || self.entries().iter().map(|entry| &entry.address);
        let is_within_entry =
            addresses().any(|entry| address::parse(entry).is_ok_and(|entry| path.starts_with(&entry)));
        if !is_within_entry {
            return format!("there is {}", listed(addresses()));
        }
        if !value.marks().is_empty() {
            return format!("{path} is sensitive");
        }
        match value.data() {
            Data::Object(entries) | Data::Map(_, entries) => format!("{path} has {}", listed(entries.keys())),
            Data::Set(..) => format!("{path} is a set, whose members have no index: {value}"),
            _ => format!("{path} is {value}"),
        }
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
    fn descendant(&mut self, path: &Path) -> &mut Self {
        let mut node = self;
        for step in path.steps() {
            node = node.children.entry(step.clone()).or_default();
        }
        node
    }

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

/// The entry of a resource instance, and that of its identity if it has one.
fn resource_entries(address: &str, value: Value, identity: &Json) -> Vec<Entry> {
    let mut entries = vec![Entry { address: address.into(), value, role: Role::Resource }];
    if !identity.is_null() {
        entries.push(Entry {
            address: format!("identity.{address}"),
            value: implied_value(identity),
            role: Role::Identity,
        });
    }
    entries
}

fn output_entry(name: &str, value: Value) -> Entry {
    Entry { address: format!("output.{name}"), value, role: Role::Output }
}

fn stored_entries(state: &StateDocument, typing: &Typing) -> Vec<Entry> {
    let mut entries = Vec::new();
    for resource in state.resources.iter().filter(|resource| !resource.object.is_deposed) {
        let value = typing.object(resource.object, resource.values);
        entries.extend(resource_entries(resource.object.address, value, resource.identity));
    }
    for output in &state.outputs {
        entries.push(output_entry(output.name, typed(output.value, &output.ty)));
    }
    entries
}

fn planned_entries(plan: &PlanDocument, typing: &Typing) -> Vec<Entry> {
    // Start from the prior state, since a data source that was read while planning is not among the changes.
    let mut by_address = BTreeMap::new();
    for entry in stored_entries(&StateDocument::read(plan.prior_state), typing) {
        if entry.role != Role::Output {
            by_address.insert(entry.address.clone(), entry);
        }
    }
    for change in plan.resource_changes.iter().filter(|change| !change.object.is_deposed) {
        let address = change.object.address;
        by_address.remove(address);
        by_address.remove(&format!("identity.{address}"));
        if change.transition.after.value.is_null() {
            continue;
        }
        let value = typing.object(change.object, change.transition.after);
        for entry in resource_entries(address, value, change.identity_after) {
            by_address.insert(entry.address.clone(), entry);
        }
    }
    let mut entries: Vec<_> = by_address.into_values().collect();
    for change in plan.output_changes.iter().filter(|change| change.transition.action != Action::Delete) {
        entries.push(output_entry(change.name, typed(change.transition.after, &change.type_after)));
    }
    entries.extend(invocation_entries(&plan.invocations, typing));
    entries
}
