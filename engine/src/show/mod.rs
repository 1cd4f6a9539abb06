//! Plans and states as `terraform show -json` prints them.

mod configuration;
mod plan;
pub(crate) mod render;

use std::collections::{BTreeMap, BTreeSet};

use tfacc_value::{Json, Marks, Type, Value};

pub(crate) use self::plan::{drift, plan};
use crate::address::{InstanceAddress, ModulePath, ProviderAddress};
use crate::state::{Object, State};
use crate::support::TERRAFORM_VERSION;

type Members = Vec<(&'static str, Json)>;

impl State {
    /// The state as `terraform show -json` prints it.
    pub fn to_json(&self) -> Json {
        crate::show::state(self)
    }
}

pub(crate) fn state(state: &State) -> Json {
    let mut members: Members = vec![("format_version", "1.0".into())];
    if state.resources.is_empty() && state.outputs.is_empty() {
        return Json::object(members);
    }
    let resources = state.objects().map(|(address, deposed, object, provider)| {
        let value = object.value.clone().unwrap_or_else(|| without_schema(object));
        let mut members = resource(&address, provider);
        members.extend([
            ("schema_version", object.schema_version.into()),
            ("values", known(&value)),
            ("sensitive_values", sensitive(&value)),
        ]);
        let dependencies = object.dependencies.iter().map(|dependency| Json::from(dependency.to_string()));
        members.extend((!object.dependencies.is_empty()).then(|| ("depends_on", dependencies.collect())));
        members.extend(object.tainted.then(|| ("tainted", true.into())));
        members.extend(deposed.as_deref().map(|key| ("deposed_key", key.into())));
        if let Some(identity) = &object.identity {
            members.extend([
                ("identity", identity.clone()),
                ("identity_schema_version", object.identity_version.into()),
            ]);
        }
        (address.resource.module, Json::object(members))
    });
    members.push(("terraform_version", TERRAFORM_VERSION.into()));
    members.push(("values", values(resources, state.outputs.iter().map(|(name, value)| (&**name, value)))));
    members.extend(state.checks.to_shown().map(|checks| ("checks", checks)));
    Json::object(members)
}

/// The value of an object whose provider gives no schema that fits. What looks like a dynamic value is taken
/// for one.
fn without_schema(object: &Object) -> Value {
    fn plain(json: &Json) -> Json {
        match json {
            Json::Object(members)
                if members.keys().eq(["type", "value"]) && Type::from_json(&json["type"]).is_ok() =>
            {
                json["value"].clone()
            }
            Json::Object(members) => Json::object(members.iter().map(|(name, member)| (name, plain(member)))),
            Json::Array(items) => items.iter().map(plain).collect(),
            _ => json.clone(),
        }
    }
    let value = Value::from_json(&plain(&object.json()), &Type::Dynamic)
        .unwrap_or_else(|_| crate::support::nothing());
    value.mark_paths(&object.sensitive, Marks::SENSITIVE)
}

/// The members that say which resource instance something is about.
fn resource(address: &InstanceAddress, provider: &ProviderAddress) -> Members {
    let mut members = vec![
        ("address", address.to_string().into()),
        ("mode", address.mode().name().into()),
        ("type", address.kind().into()),
        ("name", (*address.resource.name.name).into()),
        ("provider_name", provider.source.as_str().into()),
    ];
    members.extend(address.key.to_json().map(|key| ("index", key)));
    members
}

#[derive(Default)]
struct Module {
    resources: Vec<Json>,
    children: BTreeSet<ModulePath>,
}

fn values<'a>(
    resources: impl Iterator<Item = (ModulePath, Json)>,
    outputs: impl Iterator<Item = (&'a str, &'a Value)>,
) -> Json {
    let mut modules = BTreeMap::<ModulePath, Module>::new();
    for (mut path, resource) in resources {
        modules.entry(path.clone()).or_default().resources.push(resource);
        while !path.is_root() && modules.entry(path.parent()).or_default().children.insert(path.clone()) {
            path = path.parent();
        }
    }
    let outputs = Json::object(outputs.map(|(name, value)| {
        let mut members = vec![("sensitive", value.marks().has(Marks::SENSITIVE).into())];
        if value.is_wholly_known() {
            members.extend([("value", known(value)), ("type", value.ty().to_json())]);
        }
        (name, Json::object(members))
    }));
    let outputs = (!outputs.members().is_empty()).then_some(("outputs", outputs));
    Json::object(outputs.into_iter().chain([("root_module", module(&ModulePath::default(), &mut modules))]))
}

fn module(path: &ModulePath, modules: &mut BTreeMap<ModulePath, Module>) -> Json {
    let Module { resources, children } = modules.remove(path).unwrap_or_default();
    let mut members = Members::new();
    members.extend((!path.is_root()).then(|| ("address", path.to_string().into())));
    members.extend((!resources.is_empty()).then_some(("resources", Json::Array(resources))));
    members.extend(
        (!children.is_empty())
            .then(|| ("child_modules", children.iter().map(|child| module(child, modules)).collect())),
    );
    Json::object(members)
}

/// The value without its unknowns: an entry is left out, and an element becomes null.
fn known(value: &Value) -> Json {
    match (value.elements(), value.entries()) {
        (Some(elements), _) => elements.iter().map(known).collect(),
        (_, Some(entries)) => Json::object(
            entries.iter().filter(|(_, part)| part.is_known()).map(|(name, part)| (name, known(part))),
        ),
        _ => value.to_json().unwrap_or_default(),
    }
}

/// The value's shape, with `true` where `chosen` holds. Entries that would be `false` are left out.
fn mask(value: &Value, leaf: fn(&Value) -> Option<Json>) -> Json {
    leaf(value).unwrap_or_else(|| match (value.elements(), value.entries()) {
        (Some(elements), _) => elements.iter().map(|element| mask(element, leaf)).collect(),
        (_, Some(entries)) => Json::object(
            entries
                .iter()
                .map(|(name, part)| (name, mask(part, leaf)))
                .filter(|(_, mask)| *mask != Json::Bool(false)),
        ),
        _ => false.into(),
    })
}

fn unknown(value: &Value) -> Json {
    mask(value, |part| (!part.is_known()).then(|| true.into()))
}

fn sensitive(value: &Value) -> Json {
    mask(value, |part| match () {
        () if part.marks().has(Marks::SENSITIVE) => Some(true.into()),
        () if part.is_known() => None,
        () => match part.ty() {
            Type::List(_) | Type::Set(_) | Type::Tuple(_) => Some(Json::Array(Vec::new())),
            Type::Map(_) | Type::Object(_) => Some(Json::Object(BTreeMap::new())),
            _ => None,
        },
    })
}
