//! Finds the sensitive values of a configuration before any engine runs, and so before anything can quote them.
//!
//! It evaluates what needs no provider: variables, locals, and the arguments of modules and resources.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use tfacc_hcl::{Block, Body, Environment, Expr, Scope, Selector, Shape, Traversal, TypeConstraint};
use tfacc_value::{Diagnostics, Marks, Type, Value};

use crate::config::files::{self, Dialect, Directory};
use crate::config::{FILE_SHAPE, variables};
use crate::support::EnvironmentVariables;

/// Modules that call each other, or that have a vast `for_each`, are followed no further.
const MOST_MODULE_INSTANCES: usize = 2_000;
const DEEPEST_MODULE: usize = 32;

/// What is secret in a configuration.
#[derive(Debug, Default)]
pub struct Secrets {
    /// Their sensitive parts are marked.
    pub values: Vec<Value>,
    /// The names in variables' object types. Unlike a map's keys, these are no secret.
    pub attribute_names: BTreeSet<String>,
}

type Values = BTreeMap<String, Value>;

struct Search<'a> {
    root: &'a Path,
    environment: Arc<Environment>,
    instances_left: usize,
    found: Secrets,
}

/// One instance of a module.
struct Module {
    directory: String,
    depth: usize,
    blocks: Vec<Block>,
    variables: Values,
    local_expressions: BTreeMap<String, Expr>,
    /// Those that have been needed so far.
    locals: Values,
    /// The module calls that have not been visited yet.
    calls: BTreeMap<String, Block>,
    /// The outputs of those that have.
    outputs: Values,
}

/// `values` has the final value of each variable of the root module.
pub(super) fn find(root: &Path, values: Values) -> Secrets {
    let environment = Arc::new(Environment::new(root));
    let mut search =
        Search { root, environment, instances_left: MOST_MODULE_INSTANCES, found: Secrets::default() };
    let module = search.load(".".into(), 0, values);
    search.note_overridden_values(&module);
    search.visit(module);
    search.found
}

/// Whether a `variable` or an `output` block calls its value sensitive or ephemeral.
pub(super) fn is_declared_secret(block: &Block) -> bool {
    let is_set = |name| {
        let flag = block.body.argument(name).and_then(|expr| expr.constant().ok());
        flag.and_then(|flag| tfacc_hcl::convert(&flag, &Type::Bool).ok()?.as_bool()) == Some(true)
    };
    is_set("sensitive") || is_set("ephemeral")
}

impl Search<'_> {
    fn load(&mut self, directory: String, depth: usize, arguments: Values) -> Module {
        let blocks = read_blocks(&self.root.join(&directory));
        let mut local_expressions = BTreeMap::new();
        for block in blocks.iter().filter(|block| &*block.kind == "locals") {
            let attributes = block.body.attributes(&mut Vec::new()).into_iter();
            local_expressions
                .extend(attributes.map(|attribute| (attribute.name.to_string(), attribute.expr)));
        }
        let calls = blocks.iter().filter(|block| &*block.kind == "module");
        let calls = calls.map(|call| (label(call).to_owned(), call.clone())).collect();
        let mut module = Module {
            directory,
            depth,
            blocks,
            variables: arguments,
            local_expressions,
            locals: Values::new(),
            calls,
            outputs: Values::new(),
        };
        let secret_names = module.secret_variables();
        for block in module.blocks.iter().rev().filter(|block| &*block.kind == "variable") {
            let name = label(block);
            let marks = if secret_names.contains(name) { Marks::SENSITIVE } else { Marks::NONE };
            if let Some(Ok(constraint)) = block.body.argument("type").as_ref().map(TypeConstraint::from_expr)
            {
                add_attribute_names(constraint.ty(), &mut self.found.attribute_names);
            }
            if let Some(Ok(default)) = block.body.argument("default").map(|expr| expr.constant()) {
                self.note(default.clone().with_marks(marks));
                module.variables.entry(name.into()).or_insert(default);
            }
            if let Some(value) = module.variables.get_mut(name) {
                *value = value.clone().with_marks(marks);
                self.note(value.clone());
            }
        }
        module
    }

    /// An error may quote a value that a later source replaces, or the text of one that does not parse.
    fn note_overridden_values(&mut self, root: &Module) {
        let secret_names = root.secret_variables();
        for assignment in variables::in_files(self.root, &mut Diagnostics::new()) {
            if secret_names.contains(&*assignment.name)
                && let Ok(value) = assignment.expr.constant()
            {
                self.note(value.with_marks(Marks::SENSITIVE));
            }
        }
        for text in secret_names
            .iter()
            .filter_map(|name| variables::environment_text(&EnvironmentVariables::Inherited, name))
        {
            let in_quotes = text.split('"').skip(1).step_by(2);
            for piece in in_quotes.chain([text.as_str()]) {
                if !self.found.attribute_names.contains(piece) {
                    self.note(Value::from(piece).with_marks(Marks::SENSITIVE));
                }
            }
        }
    }

    fn note(&mut self, value: Value) {
        if is_secret(&value) {
            self.found.values.push(value);
        }
    }

    /// Returns the module's outputs.
    fn visit(&mut self, mut module: Module) -> Value {
        let mut outputs = Values::new();
        for block in module.blocks.clone() {
            match &*block.kind {
                "variable" | "terraform" => continue,
                "module" => drop(self.outputs_of(&mut module, label(&block))),
                _ => self.visit_block(&mut module, &block),
            }
            if let Some(value) = block.body.argument("value").filter(|_| &*block.kind == "output") {
                let marks = if is_declared_secret(&block) { Marks::SENSITIVE } else { Marks::NONE };
                let value = self.evaluate(&mut module, &value, &Values::new()).with_marks(marks);
                self.note(value.clone());
                outputs.insert(label(&block).into(), value);
            }
        }
        Value::object(outputs)
    }

    fn visit_block(&mut self, module: &mut Module, block: &Block) {
        let mut repetitions = None;
        for expr in block.body.all_expressions() {
            let markings = expr.markings();
            let references = expr.references();
            if markings.is_empty()
                && !references.iter().any(|reference| is_secret(&self.look_up(module, reference)))
            {
                continue;
            }
            let is_repeated = references.iter().any(|reference| matches!(&*reference.root, "each" | "count"));
            let once = vec![Values::new()];
            let repetitions = if is_repeated {
                repetitions.get_or_insert_with(|| self.repetitions(module, block))
            } else {
                &once
            };
            for repetition in repetitions {
                // The whole may be unknown, and a marked part known.
                for part in markings.iter().chain([&expr]) {
                    let value = self.evaluate(module, part, repetition);
                    self.note(value);
                }
            }
        }
    }

    fn outputs_of(&mut self, module: &mut Module, name: &str) -> Value {
        // Taking the call out ends a cycle.
        if let Some(call) = module.calls.remove(name) {
            self.visit_block(module, &call);
            let outputs = self.visit_call(module, &call);
            module.outputs.extend(outputs.map(|outputs| (name.into(), outputs)));
        }
        module.outputs.get(name).cloned().unwrap_or_else(unknown)
    }

    /// Returns the outputs of a local module that has no `count` and no `for_each`.
    fn visit_call(&mut self, module: &mut Module, call: &Block) -> Option<Value> {
        let arguments = call.body.attributes(&mut Vec::new());
        let source = call.body.argument("source").and_then(|source| source.constant().ok());
        let source = source.as_ref().and_then(Value::as_str).filter(|source| files::is_local_source(source));
        let source = source.filter(|_| module.depth < DEEPEST_MODULE)?;
        let mut outputs = None;
        for repetition in self.repetitions(module, call) {
            self.instances_left = self.instances_left.checked_sub(1)?;
            let mut values = Values::new();
            for argument in &arguments {
                values.insert(argument.name.to_string(), self.evaluate(module, &argument.expr, &repetition));
            }
            let callee = self.load(files::join(&module.directory, source), module.depth + 1, values);
            outputs = Some(self.visit(callee));
        }
        outputs.filter(|_| call.body.argument("count").or(call.body.argument("for_each")).is_none())
    }

    /// What `each` or `count` is in each instance of a module or a resource.
    fn repetitions(&mut self, module: &mut Module, call: &Block) -> Vec<Values> {
        let mut argument = |name| Some(self.evaluate(module, &call.body.argument(name)?, &Values::new()));
        let each = |key: Value, value: &Value| {
            Values::from([("each".into(), Value::object([("key", key), ("value", value.clone())]))])
        };
        let mut repetitions = Vec::new();
        if let Some(collection) = argument("for_each") {
            let entries = collection.entries().into_iter().flatten();
            repetitions.extend(entries.map(|(key, value)| each(key.as_str().into(), value)));
            let members = collection.elements().into_iter().flatten();
            repetitions.extend(members.map(|member| each(member.clone(), member)));
        }
        let count = argument("count").and_then(|count| count.as_number()?.to_i64());
        for index in (0..count.unwrap_or(0)).take(MOST_MODULE_INSTANCES) {
            repetitions.push(Values::from([("count".into(), Value::object([("index", index.into())]))]));
        }
        if repetitions.is_empty() { vec![Values::new()] } else { repetitions }
    }

    /// Unknown if it fails, or needs a provider.
    fn evaluate(&mut self, module: &mut Module, expr: &Expr, repetition: &Values) -> Value {
        let mut known = BTreeMap::<Arc<str>, Values>::new();
        let mut scope = Scope::new(Arc::clone(&self.environment));
        for reference in expr.references() {
            match (&*reference.root, first_name(&reference)) {
                ("var" | "local" | "path" | "module", Some(name)) => {
                    let value = self.look_up(module, &reference);
                    known.entry(reference.root.clone()).or_default().insert(name.into(), value);
                }
                (root, _) => scope.define(root, repetition.get(root).cloned().unwrap_or_else(unknown)),
            }
        }
        for (root, members) in known {
            scope.define(&*root, Value::object(members));
        }
        expr.evaluate(&scope).unwrap_or_else(|_| unknown())
    }

    fn look_up(&mut self, module: &mut Module, reference: &Traversal) -> Value {
        match (&*reference.root, first_name(reference)) {
            ("var", Some(name)) => module.variables.get(name).cloned().unwrap_or_else(unknown),
            ("module", Some(name)) => self.outputs_of(module, name),
            ("path", Some("module")) => module.directory.as_str().into(),
            ("path", Some("root")) => ".".into(),
            ("local", Some(name)) => {
                // Taking the expression out ends a cycle of locals.
                if let Some(expr) = module.local_expressions.remove(name) {
                    let value = self.evaluate(module, &expr, &Values::new());
                    module.locals.insert(name.into(), value);
                }
                module.locals.get(name).cloned().unwrap_or_else(unknown)
            }
            _ => unknown(),
        }
    }
}

impl Module {
    fn secret_variables(&self) -> BTreeSet<String> {
        let secret =
            self.blocks.iter().filter(|block| &*block.kind == "variable" && is_declared_secret(block));
        secret.map(|block| label(block).to_owned()).collect()
    }
}

fn read_blocks(directory: &Path) -> Vec<Block> {
    let mut blocks = Vec::new();
    for (name, _) in
        Directory::list(directory).unwrap_or_default().configuration_files(Dialect::TerraformOrTofu)
    {
        if let Ok(file) = Body::read(&directory.join(name), name) {
            blocks.extend(file.matching(&Shape { blocks: FILE_SHAPE.blocks, ..Shape::default() }).blocks);
        }
    }
    blocks
}

fn label(block: &Block) -> &str {
    block.labels.first().map_or("", |label| &label.text)
}

fn first_name(reference: &Traversal) -> Option<&str> {
    match reference.steps.first()? {
        Selector::Attribute(name) => Some(name),
        Selector::Index(key) => key.as_str(),
    }
}

fn unknown() -> Value {
    Value::unknown(Type::Dynamic)
}

fn is_secret(value: &Value) -> bool {
    value.marks_deep().has(Marks::SENSITIVE)
}

fn add_attribute_names(ty: &Type, names: &mut BTreeSet<String>) {
    names.extend(ty.attributes().into_iter().flatten().map(|(name, _)| name.clone()));
    for part in ty.attributes().into_iter().flat_map(BTreeMap::values).chain(ty.element()) {
        add_attribute_names(part, names);
    }
}
