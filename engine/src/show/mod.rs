//! Plans and states as `terraform show -json` prints them, and diagnostics as text.

mod checks;
pub(crate) mod cli;
mod configuration;
pub(crate) mod generated;
mod members;
mod plan;
mod query;
pub(crate) mod render;
pub(crate) mod schemas;

use std::collections::{BTreeMap, BTreeSet};

use tfacc_value::{Json, Marks, Type, Value};

use self::members::Members;
use crate::address::{InstanceAddress, Key, ModulePath, Name, ProviderAddress};
use crate::state::{Entry, Object, State};
use crate::support::{TERRAFORM_VERSION, untyped_null};

impl State {
    /// The state as `terraform show -json` prints it.
    pub fn to_json(&self) -> Json {
        let mut members = Members::new();
        members.add("format_version", "1.0");
        if self.is_blank() {
            return members.into();
        }
        let mut tree = ModuleTree::default();
        for entry in self.entries() {
            tree.add(&entry.address, stored_resource(&entry));
        }
        members.add("terraform_version", TERRAFORM_VERSION);
        members.add("values", values(tree, &self.outputs));
        members.add_unless_empty("checks", checks::checks(&self.checks));
        members.into()
    }
}

fn stored_resource(Entry { address, deposed, object, provider }: &Entry) -> Members {
    let value = object.value.clone().unwrap_or_else(|| value_without_schema(object));
    let dependencies = object.dependencies.iter().map(|dependency| Json::from(dependency.to_string()));
    let mut members = instance_members(address, provider);
    members.add("schema_version", object.schema_version);
    members.add("values", known_parts(&value));
    members.add("sensitive_values", sensitive_mask(&value));
    members.add_unless_empty("depends_on", dependencies.collect::<Json>());
    members.add_unless_empty("tainted", object.tainted);
    members.add_some("deposed_key", deposed.as_deref());
    if let Some(identity) = &object.identity {
        members.add("identity", identity.clone());
        members.add("identity_schema_version", object.identity_version);
    }
    members
}

/// The value of an object whose provider gives no schema that fits.
fn value_without_schema(object: &Object) -> Value {
    let value = Value::from_json(&without_type_wrappers(&object.json()), &Type::Dynamic);
    value.unwrap_or_else(|_| untyped_null()).mark_paths(&object.sensitive, Marks::SENSITIVE)
}

/// Takes what looks like a stored dynamic value for one.
fn without_type_wrappers(json: &Json) -> Json {
    match json {
        Json::Object(members)
            if members.keys().eq(["type", "value"]) && Type::from_json(&json["type"]).is_ok() =>
        {
            json["value"].clone()
        }
        Json::Object(members) => {
            Json::object(members.iter().map(|(name, member)| (name, without_type_wrappers(member))))
        }
        Json::Array(items) => items.iter().map(without_type_wrappers).collect(),
        _ => json.clone(),
    }
}

/// The members that say which resource instance something is about.
fn instance_members(address: &InstanceAddress, provider: &ProviderAddress) -> Members {
    let mut members = Members::new();
    members.add("address", address.to_string());
    members.add("mode", address.mode().name());
    members.add("type", address.kind());
    members.add("name", &*address.resource.name.name);
    members.add("provider_name", provider.source.as_str());
    members.add_some("index", address.key.to_json());
    members.add_unless_empty("index_unknown", address.key == Key::Unknown);
    members
}

/// Resource instances, by the module instance that has them.
#[derive(Default)]
struct ModuleTree(BTreeMap<ModulePath, Module>);

#[derive(Default)]
struct Module {
    resources: Vec<Json>,
    children: BTreeSet<ModulePath>,
}

impl ModuleTree {
    fn add(&mut self, address: &InstanceAddress, resource: Members) {
        let mut path = address.resource.module.clone();
        self.0.entry(path.clone()).or_default().resources.push(resource.into());
        while !path.is_root() && self.0.entry(path.parent()).or_default().children.insert(path.clone()) {
            path = path.parent();
        }
    }

    /// The JSON of a module and those below it.
    fn take(&mut self, path: &ModulePath) -> Json {
        let Module { resources, children } = self.0.remove(path).unwrap_or_default();
        let mut members = Members::new();
        members.add_unless_empty("address", path.to_string());
        members.add_unless_empty("resources", Json::Array(resources));
        members.add_unless_empty(
            "child_modules",
            children.iter().map(|child| self.take(child)).collect::<Json>(),
        );
        members.into()
    }
}

/// The `values` of a state, or the `planned_values` of a plan.
fn values<'a>(mut tree: ModuleTree, outputs: impl IntoIterator<Item = (&'a Name, &'a Value)>) -> Json {
    let outputs = outputs.into_iter().map(|(name, value)| (&**name, output(value)));
    let mut members = Members::new();
    members.add_unless_empty("outputs", Json::object(outputs));
    members.add("root_module", tree.take(&ModulePath::default()));
    members.into()
}

fn output(value: &Value) -> Json {
    let mut members = Members::new();
    members.add("sensitive", value.marks().has(Marks::SENSITIVE));
    if value.is_wholly_known() {
        members.add("value", known_parts(value));
        let ty = if value.is_null() { Type::Dynamic } else { value.ty() };
        members.add("type", ty.to_json());
    }
    members.into()
}

/// The value without its unknowns: an entry is left out, and an element becomes null.
fn known_parts(value: &Value) -> Json {
    if let Some(elements) = value.elements() {
        return elements.iter().map(known_parts).collect();
    }
    let Some(entries) = value.entries() else { return value.to_json().unwrap_or_default() };
    let known = entries.iter().filter(|(_, part)| part.is_known());
    Json::object(known.map(|(name, part)| (name, known_parts(part))))
}

/// The value's shape, with what `leaf` gives for the parts that it decides, and `false` for other leaves.
/// Entries that would be `false` are left out.
fn mask(value: &Value, leaf: fn(&Value) -> Option<Json>) -> Json {
    if let Some(decided) = leaf(value) {
        return decided;
    }
    if let Some(elements) = value.elements() {
        return elements.iter().map(|element| mask(element, leaf)).collect();
    }
    let Some(entries) = value.entries() else { return false.into() };
    let masks = entries.iter().map(|(name, part)| (name, mask(part, leaf)));
    Json::object(masks.filter(|(_, mask)| *mask != Json::Bool(false)))
}

fn unknown_mask(value: &Value) -> Json {
    mask(value, |part| (!part.is_known()).then(|| true.into()))
}

fn sensitive_mask(value: &Value) -> Json {
    mask(value, |part| {
        if part.marks().has(Marks::SENSITIVE) {
            return Some(true.into());
        }
        if part.is_known() {
            return None;
        }
        match part.ty() {
            Type::List(_) | Type::Set(_) | Type::Tuple(_) => Some(Json::Array(Vec::new())),
            Type::Map(_) | Type::Object(_) => Some(Members::new().into()),
            _ => None,
        }
    })
}
