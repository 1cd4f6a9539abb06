//! The schemas of providers and provisioners.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use tfacc_hcl::{Parameter, Signature, did_you_mean};
use tfacc_value::{
    Attribute, Block, Cause, Diagnostic, Marks, NestedBlock, Nesting, ObjectType, Path, Schema, Type, Value,
};

use crate::address::{Mode, Name, ResourceName, Source};
use crate::object::any_attribute;
use crate::support::{Fallible, lock};

#[derive(Default)]
pub(crate) struct Schemas {
    pub providers: HashMap<Source, Arc<Catalog>>,
    pub provisioners: HashMap<Name, Block>,
}

impl Schemas {
    pub fn kind(&self, source: &Source, resource: &ResourceName) -> Fallible<Arc<Kind>> {
        let ResourceName { mode, kind: type_name, .. } = resource;
        let catalog = self.providers.get(source);
        if let Some(kind) = catalog.and_then(|catalog| catalog.kind(*mode, type_name)) {
            return Ok(kind);
        }
        let noun = mode.noun();
        let hint = catalog.map(|catalog| catalog.hint(*mode, type_name)).unwrap_or_default();
        let detail = format!("The provider {} does not support {noun} {type_name:?}.{hint}", source.short());
        Err(Diagnostic::error(format!("Invalid {noun}"), detail).with_cause(Cause::Configuration).into())
    }
}

/// A provider's schemas, with what is derived from them.
#[derive(Debug)]
pub(crate) struct Catalog {
    pub schemas: Arc<tfacc_proto::Schemas>,
    kinds: Mutex<HashMap<(Mode, Name), Arc<Kind>>>,
}

/// One type of resource, data source, ephemeral resource, action or list.
#[derive(Debug)]
pub(crate) struct Kind {
    pub block: Block,
    pub version: i64,
    pub ty: Type,
    pub identity: Option<Identity>,
    has_sensitive: bool,
    has_write_only: bool,
}

#[derive(Debug)]
pub(crate) struct Identity {
    pub block: Block,
    pub version: i64,
    pub ty: Type,
}

impl Catalog {
    pub(super) fn new(schemas: Arc<tfacc_proto::Schemas>) -> Arc<Self> {
        Arc::new(Self { schemas, kinds: Mutex::default() })
    }

    fn types(&self, mode: Mode) -> &BTreeMap<String, Schema> {
        match mode {
            Mode::Action => &self.schemas.actions,
            Mode::List => &self.schemas.list_resources,
            Mode::Data => &self.schemas.data_sources,
            Mode::Ephemeral => &self.schemas.ephemeral_resources,
            Mode::Managed => &self.schemas.resources,
        }
    }

    pub fn kind(&self, mode: Mode, name: &Name) -> Option<Arc<Kind>> {
        let schema = self.types(mode).get(&**name)?;
        let identity = if mode == Mode::Managed { self.schemas.identities.get(&**name) } else { None };
        let mut kinds = lock(&self.kinds);
        Some(
            kinds
                .entry((mode, name.clone()))
                .or_insert_with(|| match mode {
                    Mode::List => Arc::new(Kind::new(&list_schema(&schema.block), None)),
                    _ => Arc::new(Kind::new(schema, identity)),
                })
                .clone(),
        )
    }

    pub fn block(&self, resource: &ResourceName) -> Option<&Block> {
        Some(&self.types(resource.mode).get(&*resource.kind)?.block)
    }

    /// What may have been meant by a type that the provider does not have.
    fn hint(&self, mode: Mode, name: &str) -> String {
        let (other, noun, block, instead_of) = match mode {
            Mode::Managed => (Mode::Data, "data source", "data", "resource"),
            Mode::Action | Mode::List => return String::new(),
            _ => (Mode::Managed, "managed resource type", "resource", "data"),
        };
        if mode == Mode::Ephemeral || !self.types(other).contains_key(name) {
            return did_you_mean(name, self.types(mode).keys().map(String::as_str));
        }
        format!(
            "\n\nDid you intend to use the {noun} {name:?}? If so, declare this using a {block:?} block \
             instead of a {instead_of:?} block."
        )
    }

    pub fn signatures(&self) -> impl Iterator<Item = (&String, Signature)> {
        self.schemas.functions.iter().map(|(name, function)| {
            let parameters = function.parameters.iter().map(parameter);
            let variadic = function.variadic.as_ref().map(parameter);
            (name, Signature::new(parameters, variadic, function.returns.clone()))
        })
    }
}

/// What a `list` block holds and gives, around the provider's schema of its `config` block.
fn list_schema(config: &Block) -> Schema {
    let has_required_block = config.blocks.values().any(|nested| nested.min_items > 0);
    let mut nested = NestedBlock::new(Nesting::Single, config.clone());
    if has_required_block || config.attributes.values().any(|attribute| attribute.required) {
        nested.min_items = 1;
        nested.max_items = 1;
    }
    let mut block = Block::new([("data", Attribute::computed(Type::Dynamic))]);
    block.blocks.insert("config".to_owned(), nested);
    Schema::new(0, block)
}

fn parameter(declared: &tfacc_proto::Parameter) -> Parameter {
    let mut parameter = Parameter::new(&declared.name, declared.ty.clone());
    if declared.allow_null {
        parameter = parameter.allow_null().allow_untyped();
    }
    if declared.allow_unknown {
        parameter = parameter.allow_unknown().allow_untyped();
    }
    parameter
}

impl Identity {
    /// The type of an identity in an `import` block, which may leave out what is not required.
    pub fn type_to_import_by(&self) -> Type {
        let optional = self.block.attributes.iter().filter(|(_, attribute)| !attribute.required);
        Type::Object(Arc::new(ObjectType {
            attributes: self.ty.attributes().cloned().unwrap_or_default(),
            optional: optional.map(|(name, _)| name.clone()).collect(),
        }))
    }
}

impl Kind {
    fn new(schema: &Schema, identity: Option<&Schema>) -> Self {
        Self {
            block: schema.block.clone(),
            version: schema.version,
            ty: schema.block.implied_type(),
            identity: identity.map(|schema| Identity {
                block: schema.block.clone(),
                version: schema.version,
                ty: schema.block.implied_type(),
            }),
            has_sensitive: any_attribute(&schema.block, |attribute| attribute.sensitive),
            has_write_only: any_attribute(&schema.block, |attribute| attribute.write_only),
        }
    }

    pub fn null(&self) -> Value {
        Value::null(self.ty.clone())
    }

    /// `value` with the attributes marked that the schema calls sensitive.
    pub fn marked(&self, value: &Value) -> Value {
        if self.has_sensitive { self.block.mark_sensitive(value) } else { value.clone() }
    }

    /// `value` marked as the schema says, and wherever `model` is sensitive.
    pub fn marked_like(&self, value: &Value, model: &Value) -> Value {
        let sensitive = Marks::SENSITIVE;
        self.marked(&value.mark_paths(&model.paths_marked(sensitive), sensitive))
    }

    pub fn without_write_only(&self, value: &Value) -> Value {
        if !self.has_write_only {
            return value.clone();
        }
        self.block.replace_where(value, &|attribute| attribute.write_only, &|part| {
            if part.is_null() { part.unmarked_deep() } else { Value::null(part.ty()) }
        })
    }

    /// The write-only attributes that have a value.
    pub fn write_only_paths(&self, value: &Value) -> Vec<Path> {
        if !self.has_write_only {
            return Vec::new();
        }
        let marked =
            self.block.replace_where(&value.unmarked_deep(), &|attribute| attribute.write_only, &|part| {
                if part.is_null() { part.clone() } else { part.clone().with_marks(Marks::EPHEMERAL) }
            });
        marked.paths_marked(Marks::EPHEMERAL)
    }
}
