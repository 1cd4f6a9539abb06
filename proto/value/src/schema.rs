//! Schemas as a provider declares them.

use std::collections::BTreeMap;

use crate::{Error, Marks, Step, Type, Value};

/// The shape of a provider's configuration, a resource or a data source.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Schema {
    /// Stored with a resource, so that its provider can upgrade older state.
    pub version: i64,
    /// The attributes and nested blocks.
    pub block: Block,
}

/// The contents of a configuration block.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Block {
    /// The attributes, by name.
    pub attributes: BTreeMap<String, Attribute>,
    /// The nested blocks, by type name.
    pub blocks: BTreeMap<String, NestedBlock>,
    /// Documentation.
    pub description: String,
    /// How the documentation is written.
    pub description_kind: TextKind,
    /// Why the block should not be used; the text may be empty.
    pub deprecated: Option<String>,
}

/// One attribute of a block or of a nested attribute.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Attribute {
    /// What it holds.
    pub ty: AttributeType,
    /// The configuration must set it.
    pub required: bool,
    /// The configuration may set it.
    pub optional: bool,
    /// The provider may set it.
    pub computed: bool,
    /// It must not be shown.
    pub sensitive: bool,
    /// It reaches the provider, but neither plan nor state.
    pub write_only: bool,
    /// Documentation.
    pub description: String,
    /// How the documentation is written.
    pub description_kind: TextKind,
    /// Why the attribute should not be used; the text may be empty.
    pub deprecated: Option<String>,
}

/// How a description is written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TextKind {
    /// As plain text.
    #[default]
    Plain,
    /// As Markdown, which the registry and editors render.
    Markdown,
}

/// What an attribute holds.
#[derive(Clone, Debug, PartialEq)]
pub enum AttributeType {
    /// A value of this type.
    Plain(Type),
    /// Objects whose attributes have flags of their own. Protocol 6 only.
    Nested(NestedType),
}

/// The objects in a nested attribute.
#[derive(Clone, Debug, PartialEq)]
pub struct NestedType {
    /// How they are collected.
    pub nesting: Nesting,
    /// The attributes of each.
    pub attributes: BTreeMap<String, Attribute>,
}

/// A type of block within a block.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct NestedBlock {
    /// How the blocks are collected.
    pub nesting: Nesting,
    /// The contents of each.
    pub block: Block,
    /// The fewest that may be written.
    pub min_items: usize,
    /// The most that may be written; 0 for no limit.
    pub max_items: usize,
}

/// How nested blocks, or the objects of a nested attribute, are collected.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nesting {
    /// One, or null.
    Single,
    /// One, which is empty if it is not written. Blocks only.
    Group,
    /// A list.
    List,
    /// A set.
    Set,
    /// A map, keyed by each block's label.
    Map,
}

impl Nesting {
    fn collect(self, object: Type) -> Type {
        match self {
            Self::Single | Self::Group => object,
            Self::List => Type::list(object),
            Self::Set => Type::set(object),
            Self::Map => Type::map(object),
        }
    }

    /// `value` with `replace` applied to each nested object in it.
    #[doc(hidden)]
    pub fn map_objects(self, value: &Value, mut replace: impl FnMut(&Value) -> Value) -> Value {
        match self {
            Self::Single | Self::Group => replace(value),
            Self::List | Self::Set | Self::Map => value.map_children(|_, object| replace(object)),
        }
    }
}

impl Schema {
    /// A schema.
    pub fn new(version: i64, block: Block) -> Self {
        Self { version, block }
    }
}

impl Attribute {
    /// An attribute with no flag set.
    pub fn new(ty: impl Into<AttributeType>) -> Self {
        Self {
            ty: ty.into(),
            required: false,
            optional: false,
            computed: false,
            sensitive: false,
            write_only: false,
            description: String::new(),
            description_kind: TextKind::Plain,
            deprecated: None,
        }
    }

    /// An attribute that the configuration must set.
    pub fn required(ty: impl Into<AttributeType>) -> Self {
        Self { required: true, ..Self::new(ty) }
    }

    /// An attribute that the configuration may set.
    pub fn optional(ty: impl Into<AttributeType>) -> Self {
        Self { optional: true, ..Self::new(ty) }
    }

    /// An attribute that only the provider sets.
    pub fn computed(ty: impl Into<AttributeType>) -> Self {
        Self { computed: true, ..Self::new(ty) }
    }

    /// The type of the attribute's value.
    pub fn implied_type(&self) -> Type {
        match &self.ty {
            AttributeType::Plain(ty) => ty.without_optional(),
            AttributeType::Nested(nested) => nested.nesting.collect(Type::object(
                nested.attributes.iter().map(|(name, attribute)| (name, attribute.implied_type())),
            )),
        }
    }

    fn replace_where(&self, value: &Value, chosen: Chosen, replace: Replace) -> Value {
        match &self.ty {
            _ if chosen(self) => replace(value),
            AttributeType::Plain(_) => value.clone(),
            AttributeType::Nested(nested) => nested.nesting.map_objects(value, |object| {
                replace_members(object, &nested.attributes, &BTreeMap::new(), chosen, replace)
            }),
        }
    }

    fn check(&self) -> Result<(), Error> {
        if !(self.required || self.optional || self.computed) {
            return Err(Error::new("must be required, optional or computed"));
        }
        if self.required && (self.optional || self.computed) {
            return Err(Error::new("cannot be required and also optional or computed"));
        }
        match &self.ty {
            AttributeType::Plain(_) => Ok(()),
            AttributeType::Nested(nested)
                if nested.nesting == Nesting::Set && self.implied_type().has_dynamic() =>
            {
                Err(Error::new("a set cannot hold attributes of dynamic type"))
            }
            AttributeType::Nested(nested) => check_each(&nested.attributes, |_, attribute| attribute.check()),
        }
    }
}

impl NestedType {
    /// Objects with these attributes, held as `nesting` says.
    pub fn new(nesting: Nesting, attributes: impl IntoIterator<Item = (String, Attribute)>) -> Self {
        Self { nesting, attributes: attributes.into_iter().collect() }
    }
}

impl From<Type> for AttributeType {
    fn from(ty: Type) -> Self {
        Self::Plain(ty)
    }
}

impl From<NestedType> for AttributeType {
    fn from(nested: NestedType) -> Self {
        Self::Nested(nested)
    }
}

impl NestedBlock {
    /// Any number of blocks that `nesting` allows.
    pub fn new(nesting: Nesting, block: Block) -> Self {
        Self { nesting, block, min_items: 0, max_items: 0 }
    }

    /// The type of the value that holds all the blocks.
    pub fn implied_type(&self) -> Type {
        let object = self.block.implied_type();
        // Blocks with dynamic parts differ in type, so they need a tuple or an object to hold them.
        if matches!(self.nesting, Nesting::List | Nesting::Map) && object.has_dynamic() {
            return Type::Dynamic;
        }
        self.nesting.collect(object)
    }

    /// The value when no block is written.
    pub fn empty_value(&self) -> Value {
        let object = self.block.implied_type();
        let no_entries = std::iter::empty::<(String, Value)>();
        match self.nesting {
            Nesting::Single => Value::null(object),
            Nesting::Group => self.block.empty_value(),
            Nesting::List if object.has_dynamic() => Value::tuple([]),
            Nesting::List => Value::list(object, []),
            Nesting::Set => Value::set(object, []),
            Nesting::Map if object.has_dynamic() => Value::object(no_entries),
            Nesting::Map => Value::map(object, no_entries),
        }
    }
}

type Chosen<'a> = &'a dyn Fn(&Attribute) -> bool;
type Replace<'a> = &'a dyn Fn(&Value) -> Value;

impl Block {
    /// A block with these attributes and no nested block.
    pub fn new<K: Into<String>>(attributes: impl IntoIterator<Item = (K, Attribute)>) -> Self {
        Self {
            attributes: attributes.into_iter().map(|(name, a)| (name.into(), a)).collect(),
            ..Self::default()
        }
    }

    /// The object type of the block's value. It is built anew on each call.
    pub fn implied_type(&self) -> Type {
        let attributes = self.attributes.iter().map(|(name, attribute)| (name, attribute.implied_type()));
        Type::object(attributes.chain(self.blocks.iter().map(|(name, block)| (name, block.implied_type()))))
    }

    /// Whether the [implied type](Self::implied_type) has a dynamic part, without building it.
    fn has_dynamic(&self) -> bool {
        self.attributes.values().any(|attribute| attribute.implied_type().has_dynamic())
            || self.blocks.values().any(|nested| nested.block.has_dynamic())
    }

    /// The value of a block in which nothing is written.
    pub fn empty_value(&self) -> Value {
        let attributes = self.attributes.iter().map(|(name, a)| (name, Value::null(a.implied_type())));
        Value::object(attributes.chain(self.blocks.iter().map(|(name, block)| (name, block.empty_value()))))
    }

    /// `value` with `replace` applied to each attribute, at any depth, for which `chosen` holds.
    pub fn replace_where(&self, value: &Value, chosen: Chosen, replace: Replace) -> Value {
        replace_members(value, &self.attributes, &self.blocks, chosen, replace)
    }

    /// `value` with its sensitive attributes marked.
    pub fn mark_sensitive(&self, value: &Value) -> Value {
        self.replace_where(value, &|a| a.sensitive, &|part| part.clone().with_marks(Marks::SENSITIVE))
    }

    /// Finds the first thing that Terraform would refuse in this schema.
    pub fn check(&self) -> Result<(), Error> {
        check_each(&self.attributes, |_, attribute| attribute.check())?;
        check_each(&self.blocks, |name, nested| {
            if self.attributes.contains_key(name) {
                return Err(Error::new("is both an attribute and a block"));
            }
            if nested.nesting == Nesting::Set && nested.block.has_dynamic() {
                return Err(Error::new("a set of blocks cannot hold attributes of dynamic type"));
            }
            if nested.max_items != 0 && nested.min_items > nested.max_items {
                return Err(Error::new("min_items is more than max_items"));
            }
            nested.block.check()
        })
    }
}

fn replace_members(
    object: &Value,
    attributes: &BTreeMap<String, Attribute>,
    blocks: &BTreeMap<String, NestedBlock>,
    chosen: Chosen,
    replace: Replace,
) -> Value {
    object.map_children(|step, member| {
        let Some(Step::Attribute(name)) = step else { return member.clone() };
        match (attributes.get(name), blocks.get(name)) {
            (Some(attribute), _) => attribute.replace_where(member, chosen, replace),
            (_, Some(nested)) => {
                nested.nesting.map_objects(member, |inner| nested.block.replace_where(inner, chosen, replace))
            }
            _ => member.clone(),
        }
    })
}

fn check_each<T>(
    members: &BTreeMap<String, T>,
    check: impl Fn(&str, &T) -> Result<(), Error>,
) -> Result<(), Error> {
    for (name, member) in members {
        let at_member = |error: Error| error.within(Step::Attribute(name.clone()));
        if name.is_empty() || !name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_')) {
            return Err(at_member(Error::new("a name may hold only a-z, 0-9 and _")));
        }
        check(name, member).map_err(at_member)?;
    }
    Ok(())
}
