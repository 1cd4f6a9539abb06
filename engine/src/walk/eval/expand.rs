//! `count` and `for_each`: which instances a block has.

use std::collections::BTreeMap;
use std::sync::Arc;

use tfacc_hcl::{Expr, convert};
use tfacc_value::{Data, Diagnostics, Marks, Span, Type, Value};

use crate::address::{InstanceAddress, Key, ResourceAddress};
use crate::config::{ModuleId, Repetition, Resource};
use crate::support::limits::MAX_INSTANCES;
use crate::support::{Fallible, anything};
use crate::walk::{Phase, Site, Walk};

/// What `count` or `each` holds for one instance.
#[derive(Clone, Debug, Default)]
pub(crate) enum Each {
    #[default]
    None,
    Index(Value),
    /// An object that is being destroyed has only its key.
    Entry(Value, Option<Value>),
}

impl Each {
    pub fn of_key(key: &Key) -> Self {
        match key {
            Key::None => Self::None,
            Key::Index(index) => Self::Index((*index).into()),
            Key::Name(name) => Self::Entry((**name).into(), None),
        }
    }

    /// For an instance that stands for all.
    pub fn unknown(repetition: &Repetition) -> Self {
        match repetition {
            Repetition::Single => Self::None,
            Repetition::Count(_) => Self::Index(Value::unknown(Type::Number)),
            Repetition::ForEach(_) => Self::Entry(Value::unknown(Type::String), Some(anything())),
        }
    }
}

pub(crate) type Instances = BTreeMap<Key, Each>;

const TOO_EARLY: &str = "depends on values that are not known until apply, so the instances cannot be told yet. Apply what it depends on first, with a target";

fn too_many(span: &Span) -> Diagnostics {
    span.error(
        "Too many instances",
        format!("A configuration may have {MAX_INSTANCES} instances of resources and modules in all."),
    )
    .into()
}

/// `None` while the count is unknown.
fn count(expr: &Expr, value: &Value) -> Fallible<Option<Instances>> {
    let refuse = |why: &str| {
        Err(expr.span().error("Invalid count argument", format!("The \"count\" value {why}.")).into())
    };
    let number = convert(value, &Type::Number).map_err(|error| {
        expr.span().error("Incorrect value type", format!("Invalid expression value: {error}."))
    })?;
    match number.as_number().map(|number| number.to_i64().and_then(|count| usize::try_from(count).ok())) {
        _ if value.marks().has(Marks::EPHEMERAL) => {
            refuse("is ephemeral, and so may differ between plan and apply")
        }
        _ if value.is_null() => refuse("is null"),
        None => Ok(None),
        Some(None) => refuse("must be a whole number that is not negative"),
        Some(Some(count)) if count > MAX_INSTANCES => Err(too_many(expr.span())),
        Some(Some(count)) => {
            Ok(Some((0..count).map(|index| (Key::Index(index), Each::Index(index.into()))).collect()))
        }
    }
}

/// `None` while the keys are unknown.
fn for_each(expr: &Expr, value: &Value) -> Fallible<Option<Instances>> {
    let refuse =
        |summary, why: &str| Err(expr.span().error(summary, format!("The \"for_each\" value {why}.")).into());
    let (invalid, invalid_set) = ("Invalid for_each argument", "Invalid for_each set argument");
    let entry =
        |key: &str, value: &Value| (Key::Name(key.into()), Each::Entry(key.into(), Some(value.clone())));
    match value.data() {
        _ if value.marks().has(Marks::SENSITIVE) => {
            refuse(invalid, "is sensitive, and its keys would show in addresses")
        }
        _ if value.marks().has(Marks::EPHEMERAL) => {
            refuse(invalid, "is ephemeral, and its keys would be stored")
        }
        Data::Null(_) => refuse(invalid, "is null"),
        Data::Map(_, entries) | Data::Object(entries) => {
            Ok(Some(entries.iter().map(|(key, value)| entry(key, value)).collect()))
        }
        Data::Unknown(Type::Dynamic | Type::Map(_) | Type::Object(_) | Type::Set(_), _) => Ok(None),
        Data::Set(..) if !value.is_wholly_known() => Ok(None),
        Data::Set(ty, members) if *ty != Type::String && !members.is_empty() => {
            refuse(invalid_set, &format!("is a set of {ty}, not of strings"))
        }
        Data::Set(_, members) if members.iter().any(Value::is_null) => {
            refuse(invalid_set, "is a set that contains null")
        }
        Data::Set(_, members) => Ok(Some(
            members.iter().map(|member| entry(member.as_str().unwrap_or_default(), member)).collect(),
        )),
        _ => {
            refuse(invalid, &format!("must be a map or a set of strings, not a value of type {}", value.ty()))
        }
    }
}

impl Walk<'_> {
    pub(crate) fn sites(&self, module: ModuleId) -> Arc<[Site]> {
        self.shared().modules[module].clone()
    }

    pub(crate) async fn expand(&self, site: &Site, repetition: &Repetition) -> Fallible<Instances> {
        let (expr, word, found) = match repetition {
            Repetition::Single => return Ok(Instances::from([(Key::None, Each::None)])),
            Repetition::Count(expr) => (expr, "count", count(expr, &self.evaluate(site, expr).await?)?),
            Repetition::ForEach(expr) => {
                (expr, "for_each", for_each(expr, &self.evaluate(site, expr).await?)?)
            }
        };
        match found {
            _ if self.phase == Phase::Validate => {
                Ok(Instances::from([(Key::None, Each::unknown(repetition))]))
            }
            Some(instances) => Ok(instances),
            None if self.is_passive() => Ok(Instances::new()),
            None => Err(expr
                .span()
                .error(format!("Invalid {word} argument"), format!("The {word:?} value {TOO_EARLY}."))
                .into()),
        }
    }

    fn count_instances(&self, instances: &Instances, block: &Span) -> Fallible {
        let mut shared = self.shared();
        shared.instance_count += instances.len();
        if shared.instance_count > MAX_INSTANCES { Err(too_many(block)) } else { Ok(()) }
    }

    pub(crate) async fn expand_module(&self, id: ModuleId) -> Fallible {
        let placed = &self.config.modules[id];
        let Some((parent, call)) = &placed.caller else {
            self.shared().modules[id] = Arc::new([Site::root()]);
            return if self.phase == Phase::Validate { self.validate_refactoring() } else { Ok(()) };
        };
        let outputs = Value::object(placed.module.outputs.keys().map(|name| (&**name, anything())));
        let mut sites = Vec::new();
        for outer in self.sites(*parent).iter() {
            self.check_depends_on(outer, &call.depends_on)?;
            let instances = self.expand(outer, &call.repetition).await?;
            self.count_instances(&instances, &call.span)?;
            let mut shared = self.shared();
            let values = shared.values.calls.entry((outer.path.clone(), call.name.clone())).or_default();
            for (key, each) in instances {
                values.set(&key, Some(outputs.clone()));
                sites.push(Site {
                    module: id,
                    path: outer.path.child(&call.name, key),
                    call: each,
                    ..Site::default()
                });
            }
        }
        self.shared().modules[id] = sites.into();
        Ok(())
    }

    /// The resource's instances in every instance of its module.
    pub(crate) async fn expand_resource(
        &self,
        module: ModuleId,
        resource: &Resource,
    ) -> Fallible<Vec<InstanceAddress>> {
        let mut addresses = Vec::new();
        for site in self.sites(module).iter() {
            let instances = self.expand(site, &resource.repetition).await?;
            self.count_instances(&instances, &resource.span)?;
            let address = ResourceAddress { module: site.path.clone(), name: resource.name.clone() };
            addresses.extend(instances.keys().map(|key| address.instance(key.clone())));
            let mut shared = self.shared();
            shared.values.resources.entry(address.clone()).or_default();
            shared.expansions.insert(address, Arc::new(instances));
        }
        Ok(addresses)
    }

    /// `count` or `each` of an instance, if the configuration has it.
    pub(crate) fn declared(&self, address: &InstanceAddress) -> Option<Each> {
        self.shared().expansions.get(&address.resource)?.get(&address.key).cloned()
    }
}
