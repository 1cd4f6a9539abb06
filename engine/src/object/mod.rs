//! Terraform's rules about the values of one resource: what to propose, and which answers to accept.

mod compatible;
mod go_syntax;
mod ignore;
mod proposed;
mod valid;

use std::collections::BTreeMap;

use tfacc_value::{
    Attribute, AttributeType, Block, Error, NestedBlock, NestedType, Nesting, Path, Step, Type, Value,
};

pub use self::compatible::apply_faults;
pub(crate) use self::go_syntax::go_path;
pub(crate) use self::ignore::ignore_changes;
pub(crate) use self::proposed::{proposed_new, unread_data};
pub use self::valid::plan_faults;

/// The members of a block, or of the objects in a nested attribute.
#[derive(Clone, Copy)]
struct Members<'a> {
    attributes: &'a BTreeMap<String, Attribute>,
    blocks: &'a BTreeMap<String, NestedBlock>,
}

impl<'a> Members<'a> {
    fn of(block: &'a Block) -> Self {
        Self { attributes: &block.attributes, blocks: &block.blocks }
    }

    fn of_nested(nested: &'a NestedType) -> Self {
        static NONE: BTreeMap<String, NestedBlock> = BTreeMap::new();
        Self { attributes: &nested.attributes, blocks: &NONE }
    }

    /// How the objects inside the member `name` are collected, and what they hold.
    fn inside(self, name: &str) -> Option<(Nesting, Self)> {
        match self.attributes.get(name).map(|attribute| &attribute.ty) {
            Some(AttributeType::Nested(nested)) => Some((nested.nesting, Self::of_nested(nested))),
            Some(AttributeType::Plain(_)) => None,
            None => self.blocks.get(name).map(|nested| (nested.nesting, Self::of(&nested.block))),
        }
    }

    fn any(self, chosen: fn(&Attribute) -> bool) -> bool {
        let mut names = self.attributes.keys().chain(self.blocks.keys());
        self.attributes.values().any(chosen)
            || names.any(|name| self.inside(name).is_some_and(|(_, inner)| inner.any(chosen)))
    }
}

/// Whether `chosen` holds for an attribute at any depth.
pub(crate) fn any_attribute(block: &Block, chosen: fn(&Attribute) -> bool) -> bool {
    Members::of(block).any(chosen)
}

/// Whether `path` is a write-only attribute, or leads into one.
pub(crate) fn is_write_only(block: &Block, path: &Path) -> bool {
    let mut members = Members::of(block);
    for step in path.steps() {
        let Step::Attribute(name) = step else { continue };
        if members.attributes.get(name).is_some_and(|attribute| attribute.write_only) {
            return true;
        }
        let Some((_, inner)) = members.inside(name) else { break };
        members = inner;
    }
    false
}

/// A member of an object: unknown if the object is, and null if it is null.
fn member(object: &Value, name: &str) -> Value {
    if let Some(found) = object.get(name) {
        return found.clone();
    }
    let ty = object.ty().attributes().and_then(|types| types.get(name)).cloned().unwrap_or(Type::Dynamic);
    if object.is_known() { Value::null(ty) } else { Value::unknown(ty) }
}

/// The objects in a nested block or attribute.
fn objects(nesting: Nesting, value: &Value) -> Vec<&Value> {
    match nesting {
        Nesting::Single | Nesting::Group => vec![value],
        _ => value.children().collect(),
    }
}

/// The elements or entries of a value, each with the step to it. A set's members count as a list's.
fn parts(value: &Value) -> impl Iterator<Item = (Step, &Value)> {
    let elements =
        value.elements().into_iter().flatten().enumerate().map(|(index, part)| (Step::Index(index), part));
    elements.chain(value.entries().into_iter().flatten().map(|(key, part)| (Step::Key(key.clone()), part)))
}

/// `value` with null collections of blocks made empty, since older providers mix the two up.
pub(crate) fn with_empty_blocks(block: &Block, value: &Value) -> Value {
    if block.blocks.is_empty() {
        return value.clone();
    }
    value.map_children(|step, part| match step {
        Some(Step::Attribute(name)) if let Some(nested) = block.blocks.get(name) => match nested.nesting {
            Nesting::Single if part.is_null() => part.clone(),
            _ if part.is_null() => nested.empty_value(),
            nesting => nesting.map_objects(part, |object| with_empty_blocks(&nested.block, object)),
        },
        _ => part.clone(),
    })
}

/// What is wrong with an answer, and where.
#[derive(Default)]
struct Faults {
    path: Path,
    found: Vec<Error>,
}

impl Faults {
    /// What `check` finds.
    fn of(check: impl FnOnce(&mut Self)) -> Vec<Error> {
        let mut faults = Self::default();
        check(&mut faults);
        faults.found
    }

    fn add(&mut self, message: impl std::fmt::Display) {
        let mut error = Error::new(message);
        error.path = self.path.clone();
        self.found.push(error);
    }

    fn within(&mut self, step: Step, check: impl FnOnce(&mut Self)) {
        self.path.push(step);
        check(self);
        self.path.pop();
    }
}
