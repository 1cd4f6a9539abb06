//! Evaluating a body to the object that a provider is sent.

use std::collections::HashSet;
use std::sync::Arc;

use tfacc_value::{
    Attribute, AttributeType, Diagnostic, Marks, NestedBlock, Nesting, ObjectType, Span, Type, Value,
};

use super::dynamic::Dynamic;
use super::layout::Layout;
use crate::call::Evaluation;
use crate::convert::convert;
use crate::eval::Evaluator;
use crate::eval::collections::{is_iterable, iterate};
use crate::support::place::place;
use crate::support::unknown::untyped_unknown;
use crate::syntax::body::{Block, Content};
use crate::syntax::expr::Expr;

pub(super) struct Decoder<'e, 's> {
    evaluator: &'e mut Evaluator<'s>,
    enclosing: Enclosing,
    skips_dynamic_blocks: bool,
}

/// What the `dynamic` blocks around a body mean for it.
#[derive(Clone, Copy, Default)]
struct Enclosing {
    /// One of them has an unknown `for_each`, so arguments are unknown, and are not evaluated.
    unknown: bool,
    /// The marks of the `for_each` that generated this very body. They go on each of its arguments.
    marks: Marks,
}

/// One block, written or generated.
struct Instance {
    label: String,
    value: Value,
    span: Span,
    /// The marks of the `for_each` that generated it.
    marks: Marks,
}

/// The blocks of one type.
#[derive(Default)]
struct Instances {
    all: Vec<Instance>,
    /// Some block stands for a number of them that is not known.
    count_is_unknown: bool,
}

impl<'e, 's> Decoder<'e, 's> {
    pub fn new(evaluator: &'e mut Evaluator<'s>) -> Self {
        Self { evaluator, enclosing: Enclosing::default(), skips_dynamic_blocks: false }
    }

    pub fn skipping_dynamic(evaluator: &'e mut Evaluator<'s>) -> Self {
        Self { skips_dynamic_blocks: true, ..Self::new(evaluator) }
    }

    pub fn object(&mut self, layout: &Layout) -> Value {
        let content = layout.read(&mut self.evaluator.errors);
        let mut members = Vec::new();
        for (name, attribute) in layout.arguments() {
            let value = match content.get(name) {
                Some(expr) => self.argument(name, expr, attribute),
                None => Value::null(attribute.implied_type()),
            };
            members.push((name, value));
        }
        for (kind, nested) in layout.declared_blocks() {
            let instances = self.instances(layout, &content, kind, nested);
            if instances.count_is_unknown {
                members.push((kind, Value::unknown(nested.implied_type())));
            } else {
                self.evaluator.errors.extend(count_error(kind, nested, &instances.all, layout.body.span()));
                members.push((kind, blocks_value(nested, instances.all)));
            }
        }
        for (name, nested) in layout.attributes_as_blocks() {
            let instances = self.instances(layout, &content, name, nested);
            members.push((name, attribute_value(nested, instances.all)));
        }
        Value::object(members)
    }

    fn argument(&mut self, name: &str, expr: &Expr, attribute: &Attribute) -> Value {
        if self.enclosing.unknown {
            return Value::unknown(attribute.implied_type()).with_marks(self.enclosing.marks);
        }
        match convert(&self.evaluator.eval(expr), &written_type(attribute)) {
            Ok(value) => value.with_marks(self.enclosing.marks),
            Err(error) => {
                let detail = format!("Inappropriate value for attribute {name:?}: {}.", error.message);
                let error = expr.span().error("Incorrect attribute value type", detail);
                self.evaluator.errors.push(error.with_attribute(name));
                Value::unknown(attribute.implied_type())
            }
        }
    }

    fn instances(
        &mut self,
        layout: &Layout,
        content: &Content,
        kind: &str,
        nested: &NestedBlock,
    ) -> Instances {
        let mut instances = Instances::default();
        for block in content.blocks.iter().filter(|block| block.generated_kind() == kind) {
            instances.count_is_unknown |= self.enclosing.unknown;
            if !block.is_dynamic() {
                let outer = self.enclosing;
                self.enclosing.marks = Marks::NONE;
                instances.all.push(Instance {
                    label: block.labels.first().map(|label| label.text.to_string()).unwrap_or_default(),
                    value: self.object(&layout.inside(kind, nested, &block.body)),
                    span: block.span.clone(),
                    marks: Marks::NONE,
                });
                self.enclosing = outer;
            } else if self.skips_dynamic_blocks {
                continue;
            } else if let Some(dynamic) = Dynamic::read(block, nested, &mut self.evaluator.errors) {
                let inner = layout.inside(kind, nested, &dynamic.content);
                self.generate(block, &dynamic, &inner, &mut instances);
            } else {
                instances.count_is_unknown = true;
            }
        }
        // Terraform marks a generated block as a whole, but not in a schema that SDKv2 could have made.
        if layout.allows_attributes_as_blocks {
            for instance in &mut instances.all {
                instance.marks = Marks::NONE;
            }
        }
        instances
    }

    /// Adds the blocks that a `dynamic` block stands for. An unknown `for_each` adds one, with unknown arguments.
    fn generate(&mut self, block: &Block, dynamic: &Dynamic, layout: &Layout, instances: &mut Instances) {
        let collection = self.evaluator.eval(&dynamic.for_each);
        if !is_iterable(&collection) {
            let detail = match collection.ty() {
                ty if ty.is_primitive() => {
                    format!("Cannot use a {ty} value in for_each. An iterable collection is required.")
                }
                _ => "Cannot use a null value in for_each.".into(),
            };
            self.evaluator.fail(dynamic.for_each.span(), "Invalid dynamic for_each value", &detail);
            instances.count_is_unknown = true;
            return;
        }
        let unknown_element = untyped_unknown();
        let mut elements: Vec<_> = iterate(&collection).collect();
        if !collection.is_known() {
            instances.count_is_unknown = true;
            elements.push((untyped_unknown(), &unknown_element));
        }
        let marks = collection.marks();
        let outer = self.enclosing;
        self.enclosing = Enclosing { unknown: outer.unknown || !collection.is_known(), marks };
        for (key, value) in elements {
            let iterator =
                Value::object([("key", key.with_marks(marks)), ("value", value.clone().with_marks(marks))]);
            self.evaluator.count_making(&iterator);
            self.evaluator.bound.push((dynamic.iterator.clone(), iterator));
            let label = match dynamic.labels.first() {
                Some(label) if !self.enclosing.unknown => self.label(label),
                _ => String::new(),
            };
            instances.all.push(Instance {
                label,
                value: self.object(layout),
                span: block.span.clone(),
                marks,
            });
            self.evaluator.bound.pop();
            if self.evaluator.gave_up() {
                break;
            }
        }
        self.enclosing = outer;
    }

    fn label(&mut self, expr: &Expr) -> String {
        if let Ok(label) = convert(&self.evaluator.eval(expr), &Type::String)
            && label.marks().is_empty()
            && let Some(text) = label.as_str()
        {
            return text.to_owned();
        }
        let detail = "A label must be a string that is known, not null and not sensitive.";
        self.evaluator.fail(expr.span(), "Invalid dynamic block label", detail);
        String::new()
    }
}

/// The type that an argument converts to: the members of a nested attribute need not all be written.
fn written_type(attribute: &Attribute) -> Type {
    let nested = match &attribute.ty {
        AttributeType::Plain(ty) => return ty.clone(),
        AttributeType::Nested(nested) => nested,
    };
    let members = nested.attributes.iter();
    let attributes = members.clone().map(|(name, member)| (name.clone(), written_type(member))).collect();
    let optional = members.filter(|(_, member)| !member.required).map(|(name, _)| name.clone()).collect();
    let object = Type::Object(Arc::new(ObjectType { attributes, optional }));
    match nested.nesting {
        Nesting::Single | Nesting::Group => object,
        Nesting::List => Type::list(object),
        Nesting::Set => Type::set(object),
        Nesting::Map => Type::map(object),
    }
}

fn blocks_value(nested: &NestedBlock, instances: Vec<Instance>) -> Value {
    let element = nested.block.implied_type();
    let mut entries = instances.into_iter().map(|block| (block.label, block.value.with_marks(block.marks)));
    match nested.nesting {
        Nesting::Single | Nesting::Group => {
            entries.next_back().map_or_else(|| nested.empty_value(), |(_, value)| value)
        }
        Nesting::List if element.has_dynamic() => Value::tuple(entries.map(|(_, value)| value)),
        Nesting::List => Value::list(element, entries.map(|(_, value)| value)),
        Nesting::Set => Value::set(element, entries.map(|(_, value)| value)),
        Nesting::Map if element.has_dynamic() => Value::object(entries),
        Nesting::Map => Value::map(element, entries),
    }
}

/// The value of an attribute that is written as blocks. Unlike real blocks, none give null, and the stand-in
/// for an unknown `for_each` counts as one element.
fn attribute_value(nested: &NestedBlock, instances: Vec<Instance>) -> Value {
    if instances.is_empty() {
        return Value::null(nested.implied_type());
    }
    blocks_value(nested, instances)
}

/// The error for too few or too many blocks of one type in the body at `body_span`.
fn count_error(
    kind: &str,
    nested: &NestedBlock,
    instances: &[Instance],
    body_span: &Span,
) -> Option<Diagnostic> {
    let min = nested.min_items;
    let max = nested.max_items;
    match nested.nesting {
        Nesting::List | Nesting::Set if instances.len() < min => {
            let detail = format!("At least {min} {kind:?} blocks are required.");
            Some(body_span.error(format!("Insufficient {kind} blocks"), detail))
        }
        Nesting::List | Nesting::Set if max > 0 && instances.len() > max => {
            let detail = format!("No more than {max} {kind:?} blocks are allowed");
            Some(instances[max].span.error(format!("Too many {kind} blocks"), detail))
        }
        Nesting::List | Nesting::Set => None,
        Nesting::Single | Nesting::Group if instances.is_empty() && min == 1 => {
            let detail = format!("A block of type {kind:?} is required here.");
            Some(body_span.error(format!("Missing {kind} block"), detail))
        }
        Nesting::Single | Nesting::Group | Nesting::Map => {
            let mut labels = HashSet::new();
            let repeat = instances.iter().find(|instance| !labels.insert(&instance.label))?;
            let first = place(&instances.iter().find(|instance| instance.label == repeat.label)?.span);
            let detail =
                format!("Only one block of type {kind:?} is allowed. Previous definition was at {first}.");
            Some(repeat.span.error(format!("Duplicate {kind} block"), detail))
        }
    }
}
