//! `count` and `for_each`: which instances a block has.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use tfacc_hcl::{Expr, convert};
use tfacc_value::{Data, Marks, Type, Value};

use super::references::check_depends_on;
use super::{Each, Evaluator, Site};
use crate::address::{InstanceAddress, Key, ResourceAddress};
use crate::config::{ModuleId, Repetition, Resource};
use crate::support::limits::MAX_INSTANCES;
use crate::support::{Fallible, fail_at, lock, untyped_unknown};
use crate::walk::context::{Phase, too_many_instances};

type Instances = BTreeMap<Key, Each>;

/// The instances of the modules and resources that the walk has reached.
pub(crate) struct Expansions {
    modules: Mutex<Vec<Arc<[Site]>>>,
    resources: Mutex<HashMap<ResourceAddress, Instances>>,
    /// The resources whose instances are unknown.
    unknown: Mutex<Vec<ResourceAddress>>,
}

impl Expansions {
    pub(super) fn new(module_count: usize) -> Self {
        Self {
            modules: Mutex::new(vec![Arc::default(); module_count]),
            resources: Mutex::default(),
            unknown: Mutex::default(),
        }
    }

    /// The instances of a module.
    pub fn sites(&self, module: ModuleId) -> Arc<[Site]> {
        lock(&self.modules)[module].clone()
    }

    pub fn has_resource(&self, address: &ResourceAddress) -> bool {
        lock(&self.resources).contains_key(address)
    }

    /// The keys of a resource's instances, once the walk has reached it.
    pub fn keys(&self, address: &ResourceAddress) -> Option<Vec<Key>> {
        Some(lock(&self.resources).get(address)?.keys().cloned().collect())
    }

    pub fn has_instance(&self, address: &InstanceAddress) -> bool {
        self.each_of(address).is_some()
    }

    /// Whether the configuration has the instance, or may turn out to.
    pub fn may_have_instance(&self, address: &InstanceAddress) -> bool {
        let ResourceAddress { module, name } = &address.resource;
        let covers = |unknown: &ResourceAddress| unknown.name == *name && unknown.module.may_be(module);
        self.has_instance(address) || lock(&self.unknown).iter().any(covers)
    }

    /// `count` or `each` of an instance, if the configuration has it.
    pub fn each_of(&self, address: &InstanceAddress) -> Option<Each> {
        lock(&self.resources).get(&address.resource)?.get(&address.key).cloned()
    }
}

/// Decides which instances a module has, in every instance of its caller.
pub(crate) async fn module(evaluator: &Evaluator<'_>, id: ModuleId) -> Fallible {
    let placed = &evaluator.context.config.modules[id];
    let Some((parent, call)) = &placed.caller else {
        lock(&evaluator.expansions.modules)[id] = Arc::new([Site::root()]);
        return Ok(());
    };
    let unknown_outputs =
        Value::object(placed.module.outputs.keys().map(|name| (&**name, untyped_unknown())));
    let mut sites = Vec::new();
    for caller in evaluator.expansions.sites(*parent).iter() {
        check_depends_on(evaluator, caller, &call.depends_on)?;
        let instances = instances(evaluator, caller, &call.repetition).await?;
        evaluator.context.budget.count_instances(instances.len(), &call.span)?;
        let mut values = evaluator.values();
        let repeated = values.declare_call(&caller.path, &call.name);
        for (key, each_of_call) in instances {
            repeated.set(&key, unknown_outputs.clone());
            let path = caller.path.child(&call.name, key);
            sites.push(Site { module: id, path, each_of_call, ..Site::default() });
        }
    }
    lock(&evaluator.expansions.modules)[id] = sites.into();
    Ok(())
}

/// Decides which instances a resource has, in every instance of its module.
pub(crate) async fn resource(
    evaluator: &Evaluator<'_>,
    module: ModuleId,
    resource: &Resource,
) -> Fallible<Vec<InstanceAddress>> {
    let mut addresses = Vec::new();
    for site in evaluator.expansions.sites(module).iter() {
        let instances = instances(evaluator, site, &resource.repetition).await?;
        evaluator.context.budget.count_instances(instances.len(), &resource.span)?;
        let address = ResourceAddress { module: site.path.clone(), name: resource.name.clone() };
        addresses.extend(instances.keys().map(|key| address.instance(key.clone())));
        evaluator.values().declare_resource(&address);
        if instances.contains_key(&Key::Unknown) {
            evaluator.values().set_instance(&address.instance(Key::Unknown), untyped_unknown());
            lock(&evaluator.expansions.unknown).push(address.clone());
        }
        lock(&evaluator.expansions.resources).insert(address, instances);
    }
    Ok(addresses)
}

/// The instances of one block in one module instance.
pub(crate) async fn instances(
    evaluator: &Evaluator<'_>,
    site: &Site,
    repetition: &Repetition,
) -> Fallible<Instances> {
    let context = evaluator.context;
    let unknown = || Ok(Instances::from([(Key::Unknown, Each::unknown(repetition))]));
    if site.path.has_unknown_key() {
        return unknown();
    }
    let Some(expr) = repetition.expr() else { return Ok(Instances::from([(Key::None, Each::None)])) };
    let argument = (site.path.clone(), expr.span().clone());
    // What a plan has put off stays so in its apply, even if the argument is known by then.
    if context.phase.is_apply()
        && !context.phase.is_passive()
        && lock(&context.inputs.unknown_repetitions).contains(&argument)
    {
        return unknown();
    }
    let value = evaluator.evaluate(site, expr).await?;
    let found = match repetition {
        Repetition::Count(_) => count(expr, &value)?,
        _ => for_each(expr, &value)?,
    };
    let phase = context.phase;
    if phase == Phase::Validate {
        return Ok(Instances::from([(Key::None, Each::unknown(repetition))]));
    }
    match found {
        Some(instances) => Ok(instances),
        None if phase.is_passive() => Ok(Instances::new()),
        None if context.may_defer() => {
            lock(&context.inputs.unknown_repetitions).push(argument);
            unknown()
        }
        None if matches!(repetition, Repetition::Count(_)) => fail_at(
            expr.span(),
            "Invalid count argument",
            "The \"count\" value depends on resource attributes that cannot be determined until apply, so \
             Terraform cannot predict how many instances will be created. To work around this, use the \
             -target argument to first apply only the resources that the count depends on.",
        ),
        None => fail_at(expr.span(), "Invalid for_each argument", why_keys_are_unknown(&value)),
    }
}

fn why_keys_are_unknown(value: &Value) -> String {
    let (subject, advice) = match value.ty() {
        Type::Set(_) => (
            "set includes values",
            "use a map value where the keys are defined statically in your configuration and where only the \
             values contain apply-time results",
        ),
        _ => (
            "map includes keys",
            "define the map keys statically in your configuration and place apply-time results only in the \
             map values",
        ),
    };
    format!(
        "The \"for_each\" {subject} derived from resource attributes that cannot be determined until apply, \
         and so Terraform cannot determine the full set of keys that will identify the instances of this \
         resource.\n\nWhen working with unknown values in for_each, it's better to \
         {advice}.\n\nAlternatively, you could use the -target planning option to first apply only the \
         resources that the for_each value depends on, and then apply a second time to fully converge."
    )
}

const NOT_PERSISTED: &str = "is derived from an ephemeral value, which means that Terraform cannot persist \
                             it between plan/apply rounds. Use only non-ephemeral values to specify";

/// `None` while the count is unknown.
fn count(expr: &Expr, value: &Value) -> Fallible<Option<Instances>> {
    let refuse =
        |why: &str| fail_at(expr.span(), "Invalid count argument", format!("The given \"count\" {why}."));
    let number = convert(value, &Type::Number).map_err(|error| {
        expr.span().error("Incorrect value type", format!("Invalid expression value: {error}."))
    })?;
    if value.marks().has(Marks::EPHEMERAL) {
        return refuse(&format!("{NOT_PERSISTED} the number of resource instances"));
    }
    if value.is_null() {
        return refuse("argument value is null. An integer is required");
    }
    let Some(number) = number.as_number() else { return Ok(None) };
    let Some(count) = number.to_i64() else {
        let (least, most) = (i64::MIN, i64::MAX);
        return refuse(&format!(
            "argument value is unsuitable: value must be a whole number, between {least} and {most}"
        ));
    };
    let Ok(count) = usize::try_from(count) else {
        return refuse("argument value is unsuitable: must be greater than or equal to zero");
    };
    if count > MAX_INSTANCES {
        return Err(too_many_instances(expr.span()));
    }
    Ok(Some((0..count).map(|index| (Key::Index(index), Each::Index(index.into()))).collect()))
}

/// `None` while the keys are unknown.
pub(crate) fn for_each(expr: &Expr, value: &Value) -> Fallible<Option<Instances>> {
    const INVALID: &str = "Invalid for_each argument";
    const INVALID_SET: &str = "Invalid for_each set argument";
    let refuse = |summary, why: &str| {
        fail_at(expr.span(), summary, format!("The given \"for_each\" argument value is unsuitable: {why}."))
    };
    if value.marks().has(Marks::SENSITIVE) {
        let detail = "Sensitive values, or values derived from sensitive values, cannot be used as for_each \
                      arguments. If used, the sensitive value could be exposed as a resource instance key.";
        return fail_at(expr.span(), INVALID, detail);
    }
    if value.marks().has(Marks::EPHEMERAL) {
        let detail = format!("The given \"for_each\" value {NOT_PERSISTED} a resource's instance keys.");
        return fail_at(expr.span(), INVALID, detail);
    }
    let entry = |key: &str, value: &Value| {
        (Key::Name(key.into()), Each::Entry { key: key.into(), value: Some(value.clone()) })
    };
    match value.data() {
        Data::Null(_) => refuse(
            INVALID,
            r#"the given "for_each" argument value is null. A map, or set of strings is allowed"#,
        ),
        Data::Map(_, entries) | Data::Object(entries) => {
            Ok(Some(entries.iter().map(|(key, value)| entry(key, value)).collect()))
        }
        Data::Unknown(Type::Dynamic | Type::Map(_) | Type::Object(_) | Type::Set(_), _) => Ok(None),
        Data::Set(..) if !value.is_wholly_known() => Ok(None),
        Data::Set(ty, members) if *ty != Type::String && !members.is_empty() => refuse(
            INVALID_SET,
            &format!(
                "\"for_each\" supports maps and sets of strings, but you have provided a set containing type \
                 {ty}"
            ),
        ),
        Data::Set(_, members) if members.iter().any(Value::is_null) => {
            refuse(INVALID_SET, r#""for_each" sets must not contain null values"#)
        }
        Data::Set(_, members) => Ok(Some(
            members.iter().map(|member| entry(member.as_str().unwrap_or_default(), member)).collect(),
        )),
        _ => refuse(
            INVALID,
            &format!(
                "the \"for_each\" argument must be a map, or set of strings, and you have provided a value of \
                 type {}",
                value.ty()
            ),
        ),
    }
}
