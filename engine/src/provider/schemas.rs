//! The schemas of providers and provisioners.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tfacc_hcl::{Parameter, Signature, did_you_mean};
use tfacc_value::{Block, Diagnostic, Type, Value};

use crate::address::{Mode, Name, ResourceName, Source};
use crate::support::{Fallible, lock};

#[derive(Default)]
pub(crate) struct Schemas {
    pub providers: HashMap<Source, Arc<Catalog>>,
    pub provisioners: HashMap<Name, Block>,
}

impl Schemas {
    pub fn kind(&self, source: &Source, resource: &ResourceName) -> Fallible<Arc<Kind>> {
        let (catalog, ResourceName { mode, kind, .. }) = (self.providers.get(source), resource);
        catalog.and_then(|catalog| catalog.kind(*mode, kind)).ok_or_else(|| {
            let other = [Mode::Managed, Mode::Data, Mode::Ephemeral]
                .into_iter()
                .find(|mode| catalog.is_some_and(|c| c.kind(*mode, kind).is_some()));
            let hint = match other {
                Some(other) => format!(" Did you mean its {} of that name?", other.noun()),
                None => did_you_mean(
                    kind,
                    catalog.into_iter().flat_map(|catalog| catalog.types(*mode).keys().map(String::as_str)),
                ),
            };
            let detail = format!("The provider {source} does not support {} {kind:?}.{hint}", mode.noun());
            Diagnostic::error(format!("Invalid {}", mode.noun()), detail).into()
        })
    }
}

/// A provider's schemas, with what is derived from them.
#[derive(Debug)]
pub(crate) struct Catalog {
    pub schemas: Arc<tfacc_proto::Schemas>,
    kinds: Mutex<HashMap<(Mode, Name), Arc<Kind>>>,
}

/// One type of resource, data source or ephemeral resource.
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

    pub fn types(&self, mode: Mode) -> &std::collections::BTreeMap<String, tfacc_value::Schema> {
        match mode {
            Mode::Data => &self.schemas.data_sources,
            Mode::Ephemeral => &self.schemas.ephemeral_resources,
            Mode::Managed => &self.schemas.resources,
        }
    }

    pub fn kind(&self, mode: Mode, name: &Name) -> Option<Arc<Kind>> {
        let schema = self.types(mode).get(&**name)?;
        let describe = || {
            let identity = self.schemas.identities.get(&**name).filter(|_| mode == Mode::Managed);
            Arc::new(Kind {
                block: schema.block.clone(),
                version: schema.version,
                ty: schema.block.implied_type(),
                identity: identity.map(|schema| Identity {
                    block: schema.block.clone(),
                    version: schema.version,
                    ty: schema.block.implied_type(),
                }),
                has_sensitive: crate::object::any_attribute(&schema.block, |attribute| attribute.sensitive),
                has_write_only: crate::object::any_attribute(&schema.block, |attribute| attribute.write_only),
            })
        };
        Some(lock(&self.kinds).entry((mode, name.clone())).or_insert_with(describe).clone())
    }

    pub fn signatures(&self) -> impl Iterator<Item = (&String, Signature)> {
        let parameter = |declared: &tfacc_proto::Parameter| {
            let parameter = Parameter::new(&declared.name, declared.ty.clone());
            let parameter =
                if declared.allow_null { parameter.allow_null().allow_untyped() } else { parameter };
            if declared.allow_unknown { parameter.allow_unknown().allow_untyped() } else { parameter }
        };
        self.schemas.functions.iter().map(move |(name, function)| {
            let variadic = function.variadic.as_ref().map(parameter);
            (
                name,
                Signature::new(function.parameters.iter().map(parameter), variadic, function.returns.clone()),
            )
        })
    }
}

impl Kind {
    pub fn null(&self) -> Value {
        Value::null(self.ty.clone())
    }

    /// `value` with the attributes marked that the schema calls sensitive.
    pub fn marked(&self, value: &Value) -> Value {
        if self.has_sensitive { self.block.mark_sensitive(value) } else { value.clone() }
    }

    /// `value` marked as the schema says, and wherever `model` is sensitive.
    pub fn marked_like(&self, value: &Value, model: &Value) -> Value {
        let sensitive = tfacc_value::Marks::SENSITIVE;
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

    /// Whether a write-only attribute has a value.
    pub fn holds_write_only(&self, value: &Value) -> bool {
        self.has_write_only && self.without_write_only(value).unmarked_deep() != value.unmarked_deep()
    }
}
