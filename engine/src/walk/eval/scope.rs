//! Evaluating expressions at a place in the configuration.

use std::collections::BTreeMap;
use std::sync::Arc;

use tfacc_hcl::{Body, CallError, Environment, Expr, ProviderCall, Scope, Selector, Traversal, did_you_mean};
use tfacc_proto::message::FunctionRequest;
use tfacc_value::{Block, Diagnostic, Marks, Type, Value};

use crate::address::reference::{Reference, Subject};
use crate::address::{Key, Mode, ModulePath, Name, ResourceAddress, ResourceName};
use crate::config::{ModuleId, Repetition};
use crate::operation::Operation;
use crate::plan::Inputs;
use crate::support::{Fallible, anything, lock, unless};
use crate::walk::eval::expand::Each;
use crate::walk::eval::values::whole;
use crate::walk::{Phase, Walk};

/// Where an expression is evaluated.
#[derive(Clone, Debug, Default)]
pub(crate) struct Site {
    pub(crate) module: ModuleId,
    pub(crate) path: ModulePath,
    pub(crate) each: Each,
    /// What `self` is.
    pub(crate) own: Option<Value>,
    /// The `check` block around the expression.
    pub(crate) check: Option<Name>,
    /// The variable whose `validation` block is around the expression.
    pub(crate) validating: Option<Name>,
    /// For a module instance, `count` or `each` of the call that made it.
    pub(crate) call: Each,
}

impl Site {
    pub fn root() -> Self {
        Self::default()
    }
}

pub(crate) fn environments(operation: &Operation, inputs: &Inputs, phase: Phase) -> Vec<Arc<Environment>> {
    let environment = |placed: &crate::config::Placed| {
        let mut environment = Environment::new(&operation.root);
        environment.pure_only = matches!(phase, Phase::Validate | Phase::Plan(_));
        environment.plan_timestamp = (phase != Phase::Validate).then(|| inputs.timestamp.clone());
        for (local, requirement) in &placed.module.settings.required {
            let signatures = inputs
                .schemas
                .providers
                .get(&requirement.source)
                .into_iter()
                .flat_map(|catalog| catalog.signatures());
            environment.provider_functions.extend(
                signatures
                    .map(|(name, signature)| (format!("provider::{local}::{name}"), Arc::new(signature))),
            );
        }
        Arc::new(environment)
    };
    inputs.config.modules.iter().map(environment).collect()
}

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

    fn into_value(self) -> Value {
        match self {
            Self::Leaf(value) => value,
            Self::Branch(children) => Value::object(
                children.into_iter().map(|(name, child)| (name.to_string(), child.into_value())),
            ),
        }
    }
}

fn undeclared<'a>(
    reference: &Reference,
    what: &str,
    name: &str,
    known: impl IntoIterator<Item = &'a Name>,
) -> Diagnostic {
    let hint = did_you_mean(name, known.into_iter().map(|name| &**name));
    reference.span.error(
        format!("Reference to undeclared {what}"),
        format!("This module declares no {what} named {name:?}.{hint}"),
    )
}

impl Walk<'_> {
    pub async fn evaluate(&self, site: &Site, expr: &Expr) -> Fallible<Value> {
        let scope = self.scope(site, &expr.references())?;
        self.with_functions(site, &scope, || expr.evaluate(&scope)).await
    }

    pub(crate) async fn decode(&self, site: &Site, body: &Body, schema: &Block) -> Fallible<Value> {
        let scope = self.scope(site, &body.references(schema))?;
        self.with_functions(site, &scope, || body.decode(schema, &scope)).await
    }

    /// Evaluates again until every provider function that is needed has answered.
    async fn with_functions(
        &self,
        site: &Site,
        scope: &Scope,
        evaluate: impl Fn() -> Fallible<Value>,
    ) -> Fallible<Value> {
        loop {
            self.shared().computed.check()?;
            let (result, calls) = (evaluate(), scope.pending_calls());
            if calls.is_empty() {
                return result.and_then(|value| self.shared().computed.add(&value).map(|()| value));
            }
            for call in calls {
                scope.answer(&call, Box::pin(self.call_function(site, &call)).await?);
            }
        }
    }

    async fn call_function(&self, site: &Site, call: &ProviderCall) -> Fallible<Result<Value, CallError>> {
        let (local, name) = call.name.trim_start_matches("provider::").split_once("::").unwrap_or_default();
        let source = self.config.modules[site.module].module.source_of(local);
        let declared = self
            .inputs
            .schemas
            .providers
            .get(&source)
            .and_then(|catalog| catalog.schemas.functions.get(name));
        if let Some(function) = declared {
            let too_early = |(position, argument): (usize, &Value)| {
                !argument.is_wholly_known() && function.parameter(position).is_some_and(|p| !p.allow_unknown)
            };
            if call.arguments.iter().enumerate().any(too_early) {
                return Ok(Ok(Value::unknown(function.returns.clone())));
            }
        }
        let request = FunctionRequest { name: name.into(), arguments: call.arguments.clone() };
        let response = self.operation.session.unconfigured(&source).await?.call_function(request).await;
        Ok(match response.error {
            Some(error) => Err(error.argument.map_or_else(
                || CallError::new(&error.text),
                |position| CallError::argument(position, &error.text),
            )),
            None if !response.result.is_wholly_known() => Ok(response.result),
            None => {
                let mut results = lock(&self.inputs.function_results);
                let first = results
                    .entry(format!("{source} {name}{:?}", call.arguments))
                    .or_insert_with(|| response.result.clone());
                if *first == response.result {
                    Ok(response.result)
                } else {
                    Err(CallError::new("function returned an inconsistent result"))
                }
            }
        })
    }

    pub(crate) fn scope(&self, site: &Site, uses: &[Traversal]) -> Fallible<Scope> {
        let (mut tree, mut errors) = (Tree::Branch(BTreeMap::new()), Vec::new());
        for used in uses {
            let found =
                Reference::parse(used).and_then(|reference| Ok((self.look_up(site, &reference)?, reference)));
            let Ok((value, Reference { subject, root, .. })) = found.map_err(|found| errors.extend(found))
            else {
                continue;
            };
            match &subject {
                Subject::Own => tree.insert(&[&root], value),
                Subject::Variable(name)
                | Subject::Local(name)
                | Subject::Builtin(_, name)
                | Subject::Module { call: name, .. } => {
                    tree.insert(&[&root, name], value);
                }
                Subject::Resource(name, _) if name.mode == Mode::Managed && &*root != "resource" => {
                    tree.insert(&[&root, &name.name], value)
                }
                Subject::Resource(name, _) => tree.insert(&[&root, &name.kind, &name.name], value),
            }
        }
        unless(errors)?;
        let mut scope = Scope::new(self.environments[site.module].clone());
        if let Tree::Branch(roots) = tree {
            roots.into_iter().for_each(|(name, tree)| scope.define(&*name, tree.into_value()));
        }
        Ok(scope)
    }

    fn look_up(&self, site: &Site, reference: &Reference) -> Fallible<Value> {
        let module = &self.config.modules[site.module].module;
        let here = |name: &Name| (site.path.clone(), name.clone());
        match &reference.subject {
            // Validation must hold for any value of a variable. Only the variable's own conditions see the given one.
            Subject::Variable(name)
                if self.phase == Phase::Validate
                    && site.validating.as_ref() != Some(name)
                    && let Some(variable) = module.variables.get(name) =>
            {
                Ok(Value::unknown(variable.ty())
                    .with_marks(crate::walk::eval::named::marks(variable.sensitive, variable.ephemeral)))
            }
            Subject::Variable(name) if module.variables.contains_key(name) => {
                Ok(self.shared().values.variables.get(&here(name)).cloned().unwrap_or_else(anything))
            }
            Subject::Variable(name) => {
                Err(undeclared(reference, "input variable", name, module.variables.keys()).into())
            }
            Subject::Local(name) if module.locals.contains_key(name) => {
                Ok(self.shared().values.locals.get(&here(name)).cloned().unwrap_or_else(anything))
            }
            Subject::Local(name) => {
                Err(undeclared(reference, "local value", name, module.locals.keys()).into())
            }
            Subject::Module { call, output, .. } => self.module_value(site, reference, call, output.as_ref()),
            Subject::Resource(name, key) => self.resource_value(site, reference, name, key),
            Subject::Builtin(root, name) => self
                .builtin(site, root, name)
                .map_err(|(summary, detail)| reference.span.error(summary, detail).into()),
            Subject::Own => site.own.clone().ok_or_else(|| {
                reference
                    .span
                    .error(
                        "Invalid \"self\" reference",
                        "Only provisioners, connections and postconditions can use \"self\".",
                    )
                    .into()
            }),
        }
    }

    /// The error is a summary and a detail.
    fn builtin(&self, site: &Site, root: &str, name: &str) -> Result<Value, (String, String)> {
        let refuse = |summary: &str, detail: &str| Err((summary.to_owned(), detail.to_owned()));
        match (root, name, &site.each) {
            ("count", "index", Each::Index(index)) => Ok(index.clone()),
            ("count", "index", _) => refuse(
                "Reference to \"count\" in non-counted context",
                "Only a block with the count argument can use count.index.",
            ),
            ("each", "key", Each::Entry(key, _)) | ("each", "value", Each::Entry(_, Some(key))) => {
                Ok(key.clone())
            }
            ("each", "value", _) => refuse(
                "each.value cannot be used in this context",
                "Only a block with the for_each argument can use each.value, and not while it is destroyed.",
            ),
            ("each", "key", _) => refuse(
                "Reference to \"each\" in context without for_each",
                "Only a block with the for_each argument can use each.key.",
            ),
            ("path", "module", _) => Ok(self.config.modules[site.module].directory.as_str().into()),
            ("path", "root", _) => Ok(".".into()),
            ("path", "cwd", _) => Ok(self.operation.root.to_string_lossy().into_owned().into()),
            ("terraform", "workspace", _) => Ok("default".into()),
            ("terraform", "applying", _) => {
                Ok(Value::from(matches!(self.phase, Phase::Apply { .. })).with_marks(Marks::EPHEMERAL))
            }
            _ => Err((
                format!("Invalid {root:?} attribute"),
                format!("The {root:?} object has no attribute named {name:?}."),
            )),
        }
    }

    fn module_value(
        &self,
        site: &Site,
        reference: &Reference,
        name: &Name,
        output: Option<&Name>,
    ) -> Fallible<Value> {
        let placed = &self.config.modules[site.module];
        let Some((call, child)) = placed.module.calls.get(name).zip(placed.children.get(name)) else {
            return Err(undeclared(reference, "module", name, placed.module.calls.keys()).into());
        };
        if self.phase != Phase::Validate {
            return Ok(whole(
                &mut self.shared().values.calls,
                &(site.path.clone(), name.clone()),
                &call.repetition,
            )
            .unwrap_or_else(anything));
        }
        let outputs = &self.config.modules[*child].module.outputs;
        let deprecated = output.and_then(|name| outputs.get(name)?.deprecated.as_ref());
        self.operation.report(deprecated.map(|why| reference.span.warning("Deprecated value used", why)));
        let instance = Type::object(outputs.keys().map(|name| (&**name, Type::Dynamic)));
        Ok(Value::unknown(match call.repetition {
            Repetition::Single => instance,
            Repetition::Count(_) => Type::list(instance),
            Repetition::ForEach(_) => Type::map(instance),
        }))
    }

    fn resource_value(
        &self,
        site: &Site,
        reference: &Reference,
        name: &ResourceName,
        key: &Key,
    ) -> Fallible<Value> {
        let module = &self.config.modules[site.module].module;
        let Some(resource) = module.resources.get(name) else {
            let known: Vec<Name> = module.resources.keys().map(|name| name.to_string().into()).collect();
            return Err(undeclared(reference, "resource", &name.to_string(), &known).into());
        };
        if resource.check.is_some() && resource.check != site.check {
            return Err(reference
                .span
                .error("Reference to scoped resource", format!("Only its own check block can use {name}."))
                .into());
        }
        let marks = if name.mode == Mode::Ephemeral { Marks::EPHEMERAL } else { Marks::NONE };
        if matches!(self.phase, Phase::Validate | Phase::Evaluate) {
            self.check_steps(site, reference, resource, key)?;
        }
        let address = ResourceAddress { module: site.path.clone(), name: name.clone() };
        let absent = self.phase == Phase::Validate
            || (self.phase == Phase::Evaluate && !self.shared().values.resources.contains_key(&address));
        if absent && matches!(resource.repetition, Repetition::Single) {
            let kind = self.inputs.schemas.kind(&module.source_of(&resource.provider.name), name)?;
            return Ok(Value::unknown(kind.ty.clone()).with_marks(marks));
        }
        Ok(whole(&mut self.shared().values.resources, &address, &resource.repetition)
            .unwrap_or_else(anything)
            .with_marks(marks))
    }

    /// Holds the steps of a reference against the schema, which catches mistakes also where there is no instance.
    fn check_steps(
        &self,
        site: &Site,
        reference: &Reference,
        resource: &crate::config::Resource,
        key: &Key,
    ) -> Fallible {
        let (name, span) = (&resource.name, &reference.span);
        match (&resource.repetition, key) {
            (Repetition::Single, Key::Index(_) | Key::Name(_)) => {
                return Err(span
                    .error(
                        "Unexpected resource instance key",
                        format!("{name} has neither count nor for_each, so it takes no key."),
                    )
                    .into());
            }
            (Repetition::Count(_) | Repetition::ForEach(_), Key::None) if !reference.rest.is_empty() => {
                let detail = format!(
                    "{name} has count or for_each, so its attributes must be read from one instance, as in {name}[KEY]."
                );
                return Err(span.error("Missing resource instance key", detail).into());
            }
            _ => {}
        }
        let source = self.config.modules[site.module].module.source_of(&resource.provider.name);
        let kind = self
            .inputs
            .schemas
            .kind(&source, name)
            .map_err(|errors| crate::walk::calls::instance::placed(errors, None, Some(span)))?;
        if let Some(attribute) = reference.rest.first().and_then(Selector::name) {
            if &**attribute == "count" && !kind.block.attributes.contains_key("count") {
                return Err(span
                    .error(
                        "Invalid resource count attribute",
                        format!("Use length({name}) to count the instances."),
                    )
                    .into());
            }
            let deprecated =
                kind.block.attributes.get(&**attribute).and_then(|attribute| attribute.deprecated.as_ref());
            self.operation.report(deprecated.map(|why| {
                span.warning("Deprecated value used", format!("{name}.{attribute} is deprecated. {why}"))
            }));
        }
        reference
            .rest
            .iter()
            .try_fold(Value::unknown(kind.ty.clone()), |value, step| step.select(&value, span))
            .map(drop)
    }
}
