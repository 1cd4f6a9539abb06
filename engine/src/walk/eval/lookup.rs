//! The values of the names in an expression.

use std::collections::BTreeMap;

use tfacc_hcl::{Scope, Selector, Traversal, did_you_mean};
use tfacc_value::{Diagnostics, Marks, Type, Value};

use super::{Each, Evaluator, Site};
use crate::address::reference::{Reference, Subject};
use crate::address::{Key, Mode, Name, ResourceAddress, ResourceName};
use crate::config::{Repetition, Resource};
use crate::support::{Fallible, fail_at, fail_if_any, untyped_unknown, with_default_place};
use crate::walk::context::{Context, Phase};

/// Names and their values, such as `data` with its types and their resources.
enum Tree {
    Leaf(Value),
    Branch(BTreeMap<Name, Tree>),
}

impl Tree {
    fn insert(&mut self, names: &[&Name], value: Value) {
        match (self, names) {
            (Self::Branch(children), [name, rest @ ..]) => {
                children.entry((*name).clone()).or_insert(Self::Branch(BTreeMap::new())).insert(rest, value)
            }
            (tree, _) => *tree = Self::Leaf(value),
        }
    }

    fn insert_referenced(&mut self, Reference { root, subject, .. }: &Reference, value: Value) {
        match subject {
            Subject::Own => self.insert(&[root], value),
            Subject::Variable(name)
            | Subject::Local(name)
            | Subject::Builtin(_, name)
            | Subject::Module { call: name, .. } => self.insert(&[root, name], value),
            Subject::Resource(name, _) if name.mode == Mode::Managed && &**root != "resource" => {
                self.insert(&[root, &name.name], value)
            }
            Subject::Resource(name, _) => self.insert(&[root, &name.kind, &name.name], value),
        }
    }

    fn into_value(self) -> Value {
        match self {
            Self::Leaf(value) => value,
            Self::Branch(children) => Value::object(
                children.into_iter().map(|(name, child)| (name.to_string(), child.into_value())),
            ),
        }
    }
}

/// Defines in `scope` all that `uses` name.
pub(super) fn define_all(
    evaluator: &Evaluator,
    site: &Site,
    uses: &[Traversal],
    scope: &mut Scope,
) -> Fallible {
    let mut tree = Tree::Branch(BTreeMap::new());
    let mut define = |used: &Traversal| -> Fallible {
        let reference = Reference::parse(used)?;
        tree.insert_referenced(&reference, look_up(evaluator, site, &reference)?);
        Ok(())
    };
    let mut errors = Diagnostics::new();
    for used in uses {
        if let Err(found) = define(used) {
            errors.extend(found);
        }
    }
    fail_if_any(errors)?;
    if let Tree::Branch(roots) = tree {
        for (name, tree) in roots {
            scope.define(&*name, tree.into_value());
        }
    }
    Ok(())
}

fn look_up(evaluator: &Evaluator, site: &Site, reference: &Reference) -> Fallible<Value> {
    match &reference.subject {
        Subject::Variable(name) => variable(evaluator, site, reference, name),
        Subject::Local(name) => local(evaluator, site, reference, name),
        Subject::Module { call, output, .. } => module(evaluator, site, reference, call, output.as_ref()),
        Subject::Resource(name, key) => resource(evaluator, site, reference, name, key),
        Subject::Builtin(root, name) => builtin(evaluator.context, site, reference, root, name),
        Subject::Own => site.self_value.clone().ok_or_else(|| {
            let detail = "Only provisioners, connections and postconditions can use \"self\".";
            reference.span.error("Invalid \"self\" reference", detail).into()
        }),
    }
}

fn undeclared<'a>(
    reference: &Reference,
    what: &str,
    name: &str,
    known: impl IntoIterator<Item = &'a Name>,
) -> Fallible<Value> {
    let hint = did_you_mean(name, known.into_iter().map(|name| &**name));
    let detail = format!("This module declares no {what} named {name:?}.{hint}");
    fail_at(&reference.span, format!("Reference to undeclared {what}"), detail)
}

fn variable(evaluator: &Evaluator, site: &Site, reference: &Reference, name: &Name) -> Fallible<Value> {
    let variables = &evaluator.context.config.modules[site.module].module.variables;
    let Some(variable) = variables.get(name) else {
        return undeclared(reference, "input variable", name, variables.keys());
    };
    // Validation must hold for any value of a variable. Only the variable's own conditions see the given one.
    if evaluator.context.phase == Phase::Validate && site.validating.as_ref() != Some(name) {
        return Ok(Value::unknown(variable.ty()).with_marks(variable.marks()));
    }
    Ok(evaluator
        .values()
        .variables
        .get(&(site.path.clone(), name.clone()))
        .cloned()
        .unwrap_or_else(untyped_unknown))
}

fn local(evaluator: &Evaluator, site: &Site, reference: &Reference, name: &Name) -> Fallible<Value> {
    let locals = &evaluator.context.config.modules[site.module].module.locals;
    if !locals.contains_key(name) {
        return undeclared(reference, "local value", name, locals.keys());
    }
    Ok(evaluator
        .values()
        .locals
        .get(&(site.path.clone(), name.clone()))
        .cloned()
        .unwrap_or_else(untyped_unknown))
}

fn builtin(context: &Context, site: &Site, reference: &Reference, root: &str, name: &str) -> Fallible<Value> {
    let span = &reference.span;
    match (root, name, &site.each) {
        ("count", "index", Each::Index(index)) => Ok(index.clone()),
        ("count", "index", _) => fail_at(
            span,
            "Reference to \"count\" in non-counted context",
            "Only a block with the count argument can use count.index.",
        ),
        ("each", "key", Each::Entry { key, .. }) => Ok(key.clone()),
        ("each", "key", _) => fail_at(
            span,
            "Reference to \"each\" in context without for_each",
            "Only a block with the for_each argument can use each.key.",
        ),
        ("each", "value", Each::Entry { value: Some(value), .. }) => Ok(value.clone()),
        ("each", "value", _) => fail_at(
            span,
            "each.value cannot be used in this context",
            "Only a block with the for_each argument can use each.value, and not while it is destroyed.",
        ),
        ("path", "module", _) => Ok(context.config.modules[site.module].directory.as_str().into()),
        ("path", "root", _) => Ok(".".into()),
        ("path", "cwd", _) => Ok(context.operation.root.to_string_lossy().into_owned().into()),
        ("terraform", "workspace", _) => Ok("default".into()),
        ("terraform", "applying", _) => {
            Ok(Value::from(context.phase.is_apply()).with_marks(Marks::EPHEMERAL))
        }
        _ => fail_at(
            span,
            format!("Invalid {root:?} attribute"),
            format!("The {root:?} object has no attribute named {name:?}."),
        ),
    }
}

fn module(
    evaluator: &Evaluator,
    site: &Site,
    reference: &Reference,
    name: &Name,
    output: Option<&Name>,
) -> Fallible<Value> {
    let context = evaluator.context;
    let caller = &context.config.modules[site.module];
    let Some((call, child)) = caller.module.calls.get(name).zip(caller.children.get(name)) else {
        return undeclared(reference, "module", name, caller.module.calls.keys());
    };
    if context.phase != Phase::Validate {
        return Ok(evaluator.values().call(&site.path, call).unwrap_or_else(untyped_unknown));
    }
    let outputs = &context.config.modules[*child].module.outputs;
    if let Some(why) = output.and_then(|name| outputs.get(name)?.deprecated.as_ref()) {
        context.operation.report([reference.span.warning("Deprecated value used", why)]);
    }
    let instance = Type::object(outputs.keys().map(|name| (&**name, Type::Dynamic)));
    Ok(Value::unknown(match call.repetition {
        Repetition::Single => instance,
        Repetition::Count(_) => Type::list(instance),
        Repetition::ForEach(_) => Type::map(instance),
    }))
}

fn resource(
    evaluator: &Evaluator,
    site: &Site,
    reference: &Reference,
    name: &ResourceName,
    key: &Key,
) -> Fallible<Value> {
    let context = evaluator.context;
    let module = &context.config.modules[site.module].module;
    let Some(resource) = module.resources.get(name) else {
        let known: Vec<Name> = module.resources.keys().map(|name| name.to_string().into()).collect();
        return undeclared(reference, "resource", &name.to_string(), &known);
    };
    if resource.check.is_some() && resource.check != site.check {
        let detail = format!("Only its own check block can use {name}.");
        return fail_at(&reference.span, "Reference to scoped resource", detail);
    }
    let marks = if name.mode == Mode::Ephemeral { Marks::EPHEMERAL } else { Marks::NONE };
    let address = ResourceAddress { module: site.path.clone(), name: name.clone() };
    let value = evaluator.values().resource(&address, &resource.repetition);
    if matches!(context.phase, Phase::Validate | Phase::Evaluate) {
        check_key(reference, resource, key)?;
        let ty = check_attributes(context, site, reference, resource)?;
        if value.is_none() && resource.repetition.is_single() {
            return Ok(Value::unknown(ty).with_marks(marks));
        }
    }
    Ok(value.unwrap_or_else(untyped_unknown).with_marks(marks))
}

fn check_key(reference: &Reference, resource: &Resource, key: &Key) -> Fallible {
    let name = &resource.name;
    match (&resource.repetition, key) {
        (Repetition::Single, Key::Index(_) | Key::Name(_)) => {
            let detail = format!("{name} has neither count nor for_each, so it takes no key.");
            fail_at(&reference.span, "Unexpected resource instance key", detail)
        }
        (Repetition::Count(_) | Repetition::ForEach(_), Key::None) if !reference.rest.is_empty() => {
            let detail = format!(
                "{name} has count or for_each, so its attributes must be read from one instance, as in {name}[KEY]."
            );
            fail_at(&reference.span, "Missing resource instance key", detail)
        }
        _ => Ok(()),
    }
}

/// Holds the steps of a reference against the schema, which catches mistakes also where there is no instance.
/// Gives the type of an instance.
fn check_attributes(
    context: &Context,
    site: &Site,
    reference: &Reference,
    resource: &Resource,
) -> Fallible<Type> {
    let name = &resource.name;
    let span = &reference.span;
    let source = context.config.modules[site.module].module.source_of(&resource.provider.name);
    let kind = context
        .inputs
        .schemas
        .kind(&source, name)
        .map_err(|errors| with_default_place(errors, None, Some(span)))?;
    if let Some(attribute) = reference.rest.first().and_then(Selector::name) {
        let declared = kind.block.attributes.get(&**attribute);
        if &**attribute == "count" && declared.is_none() {
            let detail = format!("Use length({name}) to count the instances.");
            return fail_at(span, "Invalid resource count attribute", detail);
        }
        if let Some(why) = declared.and_then(|declared| declared.deprecated.as_ref()) {
            let detail = format!("{name}.{attribute} is deprecated. {why}");
            context.operation.report([span.warning("Deprecated value used", detail)]);
        }
    }
    let mut value = Value::unknown(kind.ty.clone());
    for step in &reference.rest {
        value = step.select(&value, span)?;
    }
    Ok(kind.ty.clone())
}
