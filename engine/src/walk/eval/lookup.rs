//! The values of the names in an expression.

use std::collections::BTreeMap;

use tfacc_hcl::{Scope, Traversal, did_you_mean};
use tfacc_value::{Diagnostics, Marks, Type, Value};

use super::{Each, Evaluator, Site, misused};
use crate::address::reference::{Reference, Subject};
use crate::address::{Key, Mode, Name, ResourceAddress, ResourceName};
use crate::config::Repetition;
use crate::support::{Fallible, fail_at, fail_if_any, ok_or_report, untyped_unknown, with_default_place};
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
    let mut references = Vec::new();
    let mut errors = Diagnostics::new();
    for used in uses {
        references.extend(ok_or_report(Reference::parse(used), &mut errors));
    }
    fail_if_any(errors)?;
    // Terraform tells of no mistake in another name while one of these is wrong.
    let names_a_block = |used: &&Reference| {
        matches!(used.subject, Subject::Resource(..) | Subject::Module { .. } | Subject::Own)
    };
    for is_about_blocks in [true, false] {
        let mut errors = Diagnostics::new();
        for reference in references.iter().filter(|used| names_a_block(used) == is_about_blocks) {
            if let Some(value) = ok_or_report(look_up(evaluator, site, reference), &mut errors) {
                tree.insert_referenced(reference, value);
            }
        }
        fail_if_any(errors)?;
    }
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
        Subject::Module { call, .. } => module(evaluator, site, reference, call),
        Subject::Resource(name, key) => resource(evaluator, site, reference, name, key),
        Subject::Builtin(root, name) => builtin(evaluator.context, site, reference, root, name),
        Subject::Own => site.self_value.clone().ok_or_else(|| {
            let detail = "The \"self\" object is not available in this context. This object can be used \
                          only in resource provisioner, connection, and postcondition blocks.";
            reference.span.error("Invalid \"self\" reference", detail).into()
        }),
    }
}

fn hint<'a>(name: &str, known: impl IntoIterator<Item = &'a Name>) -> String {
    did_you_mean(name, known.into_iter().map(|name| &**name))
}

fn variable(evaluator: &Evaluator, site: &Site, reference: &Reference, name: &Name) -> Fallible<Value> {
    let variables = &evaluator.context.config.modules[site.module].module.variables;
    let Some(variable) = variables.get(name) else {
        let mut advice = hint(name, variables.keys());
        if advice.is_empty() {
            advice = format!(" This variable can be declared with a variable {name:?} {{}} block.");
        }
        let detail = format!("An input variable with the name {name:?} has not been declared.{advice}");
        return fail_at(&reference.span, "Reference to undeclared input variable", detail);
    };
    // Validation must hold for any value of a variable. Only the variable's own conditions see the given one.
    if evaluator.context.phase == Phase::Validate
        && site.validating.as_ref().is_none_or(|own| own.variable != *name)
    {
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
        let detail = format!(
            "A local value with the name {name:?} has not been declared.{}",
            hint(name, locals.keys())
        );
        return fail_at(&reference.span, "Reference to undeclared local value", detail);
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
        ("each", "key", Each::Entry { key, .. }) => Ok(key.clone()),
        ("each", "value", Each::Entry { value: Some(value), .. }) => Ok(value.clone()),
        ("path", "module", _) => Ok(context.config.modules[site.module].directory.as_str().into()),
        ("path", "root", _) => Ok(".".into()),
        ("path", "cwd", _) => Ok(context.operation.root.to_string_lossy().into_owned().into()),
        ("terraform", "workspace", _) => Ok(context.operation.storage.workspace.name().into()),
        ("terraform", "applying", _) => {
            Ok(Value::from(context.phase.is_apply()).with_marks(Marks::EPHEMERAL))
        }
        _ => Err(misused::builtin(root, name, span).into()),
    }
}

fn module(evaluator: &Evaluator, site: &Site, reference: &Reference, name: &Name) -> Fallible<Value> {
    let context = evaluator.context;
    let caller = &context.config.modules[site.module];
    let Some((call, child)) = caller.module.calls.get(name).zip(caller.children.get(name)) else {
        let hint = hint(name, caller.module.calls.keys());
        let detail =
            format!("No module call named {name:?} is declared in {}.{hint}", caller.path.in_words());
        return fail_at(&reference.span, "Reference to undeclared module", detail);
    };
    if context.phase != Phase::Validate {
        return Ok(evaluator.values().call(&site.path, call).unwrap_or_else(untyped_unknown));
    }
    let outputs = &context.config.modules[*child].module.outputs;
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
    let Some(resource) = module.resources.get(name).filter(|resource| !resource.awaits_generation()) else {
        return Err(misused::undeclared_resource(
            &context.config.modules[site.module],
            name,
            &reference.span,
        )
        .into());
    };
    if resource.check.is_some() && resource.check != site.check {
        let detail = format!(
            "The referenced {} resource {:?} {:?} is not available from this context.",
            name.mode.name(),
            name.kind,
            name.name
        );
        return fail_at(&reference.span, "Reference to scoped resource", detail);
    }
    let marks = if name.mode == Mode::Ephemeral { Marks::EPHEMERAL } else { Marks::NONE };
    let address = ResourceAddress { module: site.path.clone(), name: name.clone() };
    let value = evaluator.values().resource(&address, &resource.repetition);
    if matches!(context.phase, Phase::Validate | Phase::Evaluate) {
        misused::check_key(reference, resource, key)?;
        let source = module.source_of(&resource.provider.name);
        let kind = context.inputs.schemas.kind(&source, name);
        let kind = kind.map_err(|errors| with_default_place(errors, None, Some(&reference.span)))?;
        misused::check_attributes(reference, name, &kind.block)?;
        if value.is_none() && resource.repetition.is_single() {
            return Ok(Value::unknown(kind.ty.clone()).with_marks(marks));
        }
    }
    Ok(value.unwrap_or_else(untyped_unknown).with_marks(marks))
}
