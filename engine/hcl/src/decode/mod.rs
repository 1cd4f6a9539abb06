//! Reading a body against a provider's schema, `dynamic` blocks included.

use std::collections::BTreeMap;
use std::sync::Arc;

use tfacc_value::{
    Attribute, AttributeType, Block as Schema, Diagnostic, Diagnostics, NestedBlock, Nesting, ObjectType,
    Path, Span, Step, Type, Value,
};

use crate::convert::convert;
use crate::eval::Evaluator;
use crate::eval::collections::{is_iterable, iterate};
use crate::scope::Scope;
use crate::syntax::body::{Block, Body, Content, Shape, unsupported_block};
use crate::syntax::expr::Expr;
use crate::syntax::traversal::Traversal;
use crate::unknown::anything;

impl Body {
    /// The object that the body gives under `schema`.
    pub fn decode(&self, schema: &Schema, scope: &Scope) -> Result<Value, Diagnostics> {
        Evaluator::run(Some(scope), |evaluator| evaluator.body(self, schema))
    }

    /// Every use of a variable in the body, less the iterators of `dynamic` blocks.
    pub fn references(&self, schema: &Schema) -> Vec<Traversal> {
        let layout = Layout::of(self, schema);
        let content = layout.read(self, &mut Vec::new());
        let mut found: Vec<_> =
            content.attributes.iter().flat_map(|attribute| attribute.expr.references()).collect();
        for block in &content.blocks {
            let Some(nested) = layout.nested(block.generated_kind()) else { continue };
            if !block.is_dynamic() {
                found.extend(block.body.references(&nested.block));
            } else if let Some(dynamic) = Dynamic::read(block, nested, &mut Vec::new()) {
                found.extend(dynamic.for_each.references());
                let inner = dynamic
                    .labels
                    .iter()
                    .flat_map(Expr::references)
                    .chain(dynamic.content.references(&nested.block));
                found.extend(inner.filter(|reference| reference.root != dynamic.iterator));
            }
        }
        found
    }

    /// The arguments and blocks of the body that `schema` knows, unevaluated.
    pub fn content_under(&self, schema: &Schema) -> Content {
        Layout::of(self, schema).read(self, &mut Vec::new())
    }

    /// Where the part at `path` of the decoded value was written, as nearly as can be told.
    pub fn locate(&self, schema: &Schema, path: &Path) -> Option<Span> {
        let [Step::Attribute(name), rest @ ..] = path.steps() else { return None };
        let content = self.content_under(schema);
        if let Some(expr) = content.get(name) {
            return Some(expr.span().clone());
        }
        let mut blocks = content.blocks.iter().filter(|block| block.generated_kind() == name);
        let (block, rest) = match rest {
            [Step::Index(index), rest @ ..] => (blocks.nth(*index)?, rest),
            [Step::Key(key), rest @ ..] => {
                (blocks.find(|block| block.labels.iter().any(|l| *l.text == **key))?, rest)
            }
            _ => (blocks.next()?, rest),
        };
        let inner = schema
            .blocks
            .get(name)
            .and_then(|nested| block.body.locate(&nested.block, &rest.iter().cloned().collect()));
        inner.or_else(|| Some(block.span.clone()))
    }
}

impl Block {
    fn is_dynamic(&self) -> bool {
        &*self.kind == "dynamic"
    }
}

/// A schema as it applies to one body.
struct Layout<'a> {
    schema: &'a Schema,
    /// Attributes that this body writes as blocks. Terraform allows that for lists and sets of objects, in
    /// schemas that the old Go SDK could have made.
    as_blocks: BTreeMap<&'a str, NestedBlock>,
}

impl<'a> Layout<'a> {
    fn of(body: &Body, schema: &'a Schema) -> Self {
        let written =
            schema.attributes.iter().filter(|(name, _)| body.has_block(name) && could_be_legacy(schema));
        let as_blocks = written.filter_map(|(name, attribute)| {
            let (nesting, element) = match attribute.implied_type() {
                Type::List(element) => (Nesting::List, element),
                Type::Set(element) => (Nesting::Set, element),
                _ => return None,
            };
            let attributes =
                element.attributes()?.iter().map(|(name, ty)| (name, Attribute::optional(ty.clone())));
            Some((name.as_str(), NestedBlock::new(nesting, Schema::new(attributes))))
        });
        Self { schema, as_blocks: as_blocks.collect() }
    }

    fn attributes(&self) -> impl Iterator<Item = (&'a String, &'a Attribute)> {
        self.schema.attributes.iter().filter(|(name, _)| !self.as_blocks.contains_key(name.as_str()))
    }

    fn blocks(&self) -> impl Iterator<Item = (&str, &NestedBlock)> {
        let declared = self.schema.blocks.iter().map(|(name, nested)| (name.as_str(), nested));
        declared.chain(self.as_blocks.iter().map(|(name, nested)| (*name, nested)))
    }

    fn nested(&self, kind: &str) -> Option<&NestedBlock> {
        self.schema.blocks.get(kind).or_else(|| self.as_blocks.get(kind))
    }

    fn read(&self, body: &Body, errors: &mut Vec<Diagnostic>) -> Content {
        let names = |required| {
            self.attributes().filter(move |(_, a)| a.required == required).map(|(name, _)| name.as_str())
        };
        let (required, optional): (Vec<_>, Vec<_>) = (names(true).collect(), names(false).collect());
        let blocks: Vec<_> =
            self.blocks().map(|(name, nested)| (name, label_count(nested))).chain([("dynamic", 1)]).collect();
        let shape = Shape { required: &required, optional: &optional, blocks: &blocks };
        let content = body.content(&shape, errors);
        let strays = content.blocks.iter().filter(|block| self.nested(block.generated_kind()).is_none());
        errors.extend(strays.map(|block| unsupported_block(block.generated_kind(), &block.span, &shape)));
        content
    }
}

fn could_be_legacy(schema: &Schema) -> bool {
    schema
        .attributes
        .values()
        .all(|attribute| matches!(&attribute.ty, AttributeType::Plain(ty) if !ty.has_dynamic()))
        && schema.blocks.values().all(|nested| {
            matches!(nested.nesting, Nesting::List | Nesting::Set) && could_be_legacy(&nested.block)
        })
}

fn label_count(nested: &NestedBlock) -> usize {
    usize::from(nested.nesting == Nesting::Map)
}

/// The type that an argument converts to: the members of a nested attribute need not all be written.
fn written_type(attribute: &Attribute) -> Type {
    let nested = match &attribute.ty {
        AttributeType::Plain(ty) => return ty.clone(),
        AttributeType::Nested(nested) => nested,
    };
    let attributes =
        nested.attributes.iter().map(|(name, member)| (name.clone(), written_type(member))).collect();
    let optional = nested
        .attributes
        .iter()
        .filter(|(_, member)| !member.required)
        .map(|(name, _)| name.clone())
        .collect();
    let object = Type::Object(Arc::new(ObjectType { attributes, optional }));
    match nested.nesting {
        Nesting::Single | Nesting::Group => object,
        Nesting::List => Type::list(object),
        Nesting::Set => Type::set(object),
        Nesting::Map => Type::map(object),
    }
}

/// The parts of a `dynamic` block.
struct Dynamic {
    for_each: Expr,
    iterator: Arc<str>,
    labels: Vec<Expr>,
    content: Arc<Body>,
}

impl Dynamic {
    fn read(block: &Block, nested: &NestedBlock, errors: &mut Vec<Diagnostic>) -> Option<Self> {
        let required = &["for_each", "labels"][..=label_count(nested)];
        let parts = block
            .body
            .content(&Shape { required, optional: &["iterator"], blocks: &[("content", 0)] }, errors);
        let for_each = parts.get("for_each")?.clone();
        let iterator = parts.get("iterator").map_or(Some(block.generated_kind().into()), Expr::keyword);
        let labels = parts.get("labels").map_or(Some(&[][..]), Expr::list);
        let (summary, detail) = match (iterator, labels, &parts.blocks[..]) {
            (None, ..) => ("Invalid dynamic iterator name", "The iterator must be a single variable name."),
            (_, None, _) => ("Invalid expression", "A static list expression is required for the labels."),
            (_, Some(labels), _) if labels.len() > label_count(nested) => {
                ("Extraneous dynamic block label", "There are too many labels.")
            }
            (_, Some(labels), _) if labels.len() < label_count(nested) => {
                ("Insufficient dynamic block labels", "A label is missing.")
            }
            (_, _, []) => (
                "Missing dynamic content block",
                "A dynamic block must have a nested block of type \"content\".",
            ),
            (Some(iterator), Some(labels), [content]) => {
                return Some(Self {
                    for_each,
                    iterator,
                    labels: labels.to_vec(),
                    content: content.body.clone(),
                });
            }
            _ => (
                "Extraneous dynamic content block",
                "Only one nested content block is allowed for each dynamic block.",
            ),
        };
        errors.push(block.span.error(summary, detail));
        None
    }
}

/// One block, written or generated.
struct Instance {
    label: String,
    value: Value,
    span: Span,
}

impl Evaluator<'_> {
    fn body(&mut self, body: &Body, schema: &Schema) -> Value {
        let layout = Layout::of(body, schema);
        let content = layout.read(body, &mut self.errors);
        let mut members = Vec::with_capacity(schema.attributes.len() + schema.blocks.len());
        for (name, attribute) in layout.attributes() {
            let value = content.get(name).map(|expr| self.argument(name, expr, attribute));
            members.push((name.as_str(), value.unwrap_or_else(|| Value::null(attribute.implied_type()))));
        }
        for (kind, nested) in layout.blocks() {
            let (mut instances, mut known) = (Vec::new(), true);
            for block in content.blocks.iter().filter(|block| block.generated_kind() == kind) {
                known &= self.block(block, nested, &mut instances);
            }
            let value = known.then(|| self.collect_blocks(kind, nested, instances, body.span()));
            members.push((kind, value.unwrap_or_else(|| Value::unknown(nested.implied_type()))));
        }
        Value::object(members)
    }

    fn argument(&mut self, name: &str, expr: &Expr, attribute: &Attribute) -> Value {
        convert(&self.eval(expr), &written_type(attribute)).unwrap_or_else(|error| {
            let detail = format!("Inappropriate value for attribute {name:?}: {error}.");
            self.errors
                .push(expr.span().error("Incorrect attribute value type", detail).with_attribute(name));
            Value::unknown(attribute.implied_type())
        })
    }

    /// Adds what `block` stands for, and says whether their number is known.
    fn block(&mut self, block: &Block, nested: &NestedBlock, instances: &mut Vec<Instance>) -> bool {
        if !block.is_dynamic() {
            let label = block.labels.first().map(|label| label.text.to_string()).unwrap_or_default();
            instances.push(Instance {
                label,
                value: self.body(&block.body, &nested.block),
                span: block.span.clone(),
            });
            return true;
        }
        let Some(dynamic) = Dynamic::read(block, nested, &mut self.errors) else { return false };
        let collection = self.eval(&dynamic.for_each);
        if !is_iterable(&collection) {
            let what = if collection.is_null() { "null".to_owned() } else { collection.ty().to_string() };
            let detail =
                format!("Cannot use a {what} value in for_each. An iterable collection is required.");
            self.fail(dynamic.for_each.span(), "Invalid dynamic for_each value", detail);
            return false;
        }
        // With no elements to go by, the content is still checked, once.
        let (stand_in, marks) = (anything(), collection.marks());
        for (key, value) in
            iterate(&collection).chain((!collection.is_known()).then_some((anything(), &stand_in)))
        {
            let iterator =
                Value::object([("key", key.with_marks(marks)), ("value", value.clone().with_marks(marks))]);
            self.charge(&iterator);
            self.bound.push((dynamic.iterator.clone(), iterator));
            let label =
                dynamic.labels.first().filter(|_| collection.is_known()).map(|label| self.label(label));
            let value = self.body(&dynamic.content, &nested.block).with_marks(marks);
            instances.push(Instance { label: label.unwrap_or_default(), value, span: block.span.clone() });
            self.bound.pop();
            if self.gave_up() {
                break;
            }
        }
        collection.is_known()
    }

    fn label(&mut self, expr: &Expr) -> String {
        let label = convert(&self.eval(expr), &Type::String).ok().filter(|label| label.marks().is_empty());
        label.as_ref().and_then(Value::as_str).map(str::to_owned).unwrap_or_else(|| {
            let detail = "A label must be a string that is known, not null and not sensitive.";
            self.fail(expr.span(), "Invalid dynamic block label", detail);
            String::new()
        })
    }

    fn collect_blocks(
        &mut self,
        kind: &str,
        nested: &NestedBlock,
        instances: Vec<Instance>,
        span: &Span,
    ) -> Value {
        self.check_count(kind, nested, &instances, span);
        let element = nested.block.implied_type();
        let (labels, mut values): (Vec<_>, Vec<_>) =
            instances.into_iter().map(|block| (block.label, block.value)).unzip();
        match nested.nesting {
            Nesting::Single | Nesting::Group => values.pop().unwrap_or_else(|| nested.empty_value()),
            Nesting::List if element.has_dynamic() => Value::tuple(values),
            Nesting::List => Value::list(element, values),
            Nesting::Set => Value::set(element, values),
            Nesting::Map if element.has_dynamic() => Value::object(labels.into_iter().zip(values)),
            Nesting::Map => Value::map(element, labels.into_iter().zip(values)),
        }
    }

    fn check_count(&mut self, kind: &str, nested: &NestedBlock, instances: &[Instance], span: &Span) {
        let (min, max) = (nested.min_items, nested.max_items);
        let error = match nested.nesting {
            Nesting::List | Nesting::Set if instances.len() < min => Some(span.error(
                format!("Insufficient {kind} blocks"),
                format!("At least {min} {kind:?} blocks are required."),
            )),
            Nesting::List | Nesting::Set => instances.get(max).filter(|_| max > 0).map(|extra| {
                extra.span.error(
                    format!("Too many {kind} blocks"),
                    format!("No more than {max} {kind:?} blocks are allowed."),
                )
            }),
            Nesting::Single | Nesting::Group if instances.is_empty() && min == 1 => Some(span.error(
                format!("Missing {kind} block"),
                format!("A block of type {kind:?} is required here."),
            )),
            _ => {
                let mut labels = std::collections::HashSet::new();
                let repeat = instances.iter().find(|instance| !labels.insert(&instance.label));
                repeat.map(|repeat| {
                    repeat.span.error(format!("Duplicate {kind} block"), "Only one such block is allowed.")
                })
            }
        };
        self.errors.extend(error);
    }
}
