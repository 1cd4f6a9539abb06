//! Which names in a body are arguments, and which are blocks.
//!
//! SDKv2 declares some nested blocks as attributes that hold a list or set of objects. Terraform lets a
//! configuration write those either way, in any schema that SDKv2 could have made.

use std::collections::BTreeMap;

use tfacc_value::{Attribute, AttributeType, Block as Schema, Diagnostic, NestedBlock, Nesting, Type};

use crate::syntax::body::{Body, Content, Shape, unsupported_block};

/// A schema as it applies to one body.
pub(super) struct Layout<'a> {
    pub body: &'a Body,
    schema: &'a Schema,
    pub allows_attributes_as_blocks: bool,
    /// The attributes that may be written as blocks, and that the body does not assign.
    as_blocks: BTreeMap<&'a str, NestedBlock>,
    /// Those that an overridden body does assign. The assignment wins over blocks in any of its files.
    assigned_over_blocks: Vec<&'a str>,
}

impl<'a> Layout<'a> {
    pub fn of(body: &'a Body, schema: &'a Schema) -> Self {
        let plain = Self::plain(body, schema);
        if could_be_from_sdkv2(schema) { plain.allowing_attributes_as_blocks() } else { plain }
    }

    fn plain(body: &'a Body, schema: &'a Schema) -> Self {
        Self {
            body,
            schema,
            allows_attributes_as_blocks: false,
            as_blocks: BTreeMap::new(),
            assigned_over_blocks: Vec::new(),
        }
    }

    fn allowing_attributes_as_blocks(mut self) -> Self {
        self.allows_attributes_as_blocks = true;
        for (name, attribute) in &self.schema.attributes {
            let Some(nested) = as_nested_block(attribute) else { continue };
            if !self.body.has_argument(name) {
                self.as_blocks.insert(name, nested);
            } else if self.body.is_overridden() {
                self.assigned_over_blocks.push(name);
            }
        }
        self
    }

    /// The layout of one of this body's blocks.
    pub fn inside<'b>(&self, kind: &str, nested: &'b NestedBlock, body: &'b Body) -> Layout<'b> {
        if self.as_blocks.contains_key(kind) {
            Layout::of(body, &nested.block)
        } else if self.allows_attributes_as_blocks {
            Layout::plain(body, &nested.block).allowing_attributes_as_blocks()
        } else {
            Layout::plain(body, &nested.block)
        }
    }

    /// The attributes that are written as `name = value`.
    pub fn arguments(&self) -> impl Iterator<Item = (&str, &Attribute)> {
        let all = self.schema.attributes.iter().map(|(name, attribute)| (name.as_str(), attribute));
        all.filter(|(name, _)| !self.as_blocks.contains_key(name))
    }

    pub fn attributes_as_blocks(&self) -> impl Iterator<Item = (&str, &NestedBlock)> {
        self.as_blocks.iter().map(|(name, nested)| (*name, nested))
    }

    /// The block types that the schema itself declares.
    pub fn declared_blocks(&self) -> impl Iterator<Item = (&str, &NestedBlock)> {
        self.schema.blocks.iter().map(|(name, nested)| (name.as_str(), nested))
    }

    pub fn nested(&self, kind: &str) -> Option<&NestedBlock> {
        self.schema.blocks.get(kind).or_else(|| self.as_blocks.get(kind))
    }

    /// What the body holds, less its mistakes.
    pub fn content(&self) -> Content {
        self.read(&mut Vec::new())
    }

    pub fn read(&self, errors: &mut Vec<Diagnostic>) -> Content {
        let mut required = Vec::new();
        let mut optional = Vec::new();
        for (name, attribute) in self.arguments() {
            if attribute.required { required.push(name) } else { optional.push(name) }
        }
        let nested = self.declared_blocks().chain(self.attributes_as_blocks());
        let mut blocks: Vec<_> = nested.map(|(name, nested)| (name, label_count(nested))).collect();
        blocks.extend(self.assigned_over_blocks.iter().map(|name| (*name, 0)));
        blocks.push(("dynamic", 1));
        let shape = Shape { required: &required, optional: &optional, blocks: &blocks };
        let mut content = self.body.content(&shape, errors);
        content.blocks.retain(|block| !self.assigned_over_blocks.contains(&block.generated_kind()));
        for block in &content.blocks {
            if self.nested(block.generated_kind()).is_none() {
                // A dynamic block gets no advice.
                let span = block.labels.first().map_or(&block.span, |label| &label.span);
                errors.push(unsupported_block(block.generated_kind(), span, &Shape::default()));
            }
        }
        content
    }
}

pub(super) fn label_count(nested: &NestedBlock) -> usize {
    usize::from(nested.nesting == Nesting::Map)
}

/// A list or set of objects, as a block type whose arguments are all optional.
fn as_nested_block(attribute: &Attribute) -> Option<NestedBlock> {
    let (nesting, element) = match &attribute.ty {
        AttributeType::Plain(Type::List(element)) => (Nesting::List, element),
        AttributeType::Plain(Type::Set(element)) => (Nesting::Set, element),
        _ => return None,
    };
    let members = element.attributes()?.iter().map(|(name, ty)| (name, Attribute::optional(ty.clone())));
    Some(NestedBlock::new(nesting, Schema::new(members)))
}

fn could_be_from_sdkv2(schema: &Schema) -> bool {
    schema.attributes.values().all(is_sdkv2_attribute)
        && schema.blocks.values().all(|nested| could_be_from_sdkv2(&nested.block))
}

fn is_sdkv2_attribute(attribute: &Attribute) -> bool {
    let AttributeType::Plain(ty) = &attribute.ty else { return false };
    match ty {
        Type::Tuple(_) | Type::Object(_) => false,
        Type::Map(element) if element.attributes().is_some() => false,
        _ => ty.element().and_then(Type::element).is_none_or(Type::is_primitive),
    }
}
