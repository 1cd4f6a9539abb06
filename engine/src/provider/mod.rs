//! Providers as the engine calls them: a plugin or the built-in one, and their schemas.

mod builtin;
mod functions;
pub(crate) mod local_exec;
pub(crate) mod plugins;
mod session;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tfacc_hcl::{Parameter, Signature};
use tfacc_proto::Schemas;
use tfacc_proto::host::Connection;
use tfacc_proto::message::*;
use tfacc_value::{Block, Type, Value};

pub(crate) use self::session::Session;
use crate::address::{Mode, Name};
use crate::support::lock;

#[derive(Clone)]
pub(crate) enum Provider {
    Builtin,
    /// With the number by which the session knows the connection.
    Plugin(Connection, usize),
}

macro_rules! calls {
    ($($method:ident($request:ty) -> $response:ty = $builtin:expr;)*) => {
        impl Provider {
            $(pub async fn $method(&self, request: $request) -> $response {
                match self {
                    Self::Builtin => $builtin(request),
                    Self::Plugin(connection, _) => Box::pin(connection.$method(request)).await,
                }
            })*
        }
    };
}

/// The built-in provider's answer where it has nothing to say, or no type that the call could be about.
fn silence<Q, A: Default>(_: Q) -> A {
    A::default()
}

calls! {
    validate_provider(ValidateProviderRequest) -> ValidateProviderResponse = silence;
    configure(ConfigureRequest) -> Verdict = silence;
    validate_resource(ValidateResourceRequest) -> Verdict = builtin::validate;
    upgrade_state(UpgradeRequest) -> UpgradeResponse = builtin::upgrade;
    upgrade_identity(UpgradeIdentityRequest) -> UpgradeIdentityResponse = silence;
    read(ReadRequest) -> ReadResponse = builtin::read;
    plan(PlanRequest) -> PlanResponse = builtin::plan;
    apply(ApplyRequest) -> ApplyResponse = builtin::apply;
    import(ImportRequest) -> ImportResponse = builtin::import;
    move_state(MoveRequest) -> MoveResponse = builtin::move_state;
    validate_data_source(ValidateRequest) -> Verdict = silence;
    read_data_source(ReadDataRequest) -> ReadDataResponse = silence;
    validate_ephemeral(ValidateRequest) -> Verdict = silence;
    open_ephemeral(OpenRequest) -> OpenResponse = silence;
    renew_ephemeral(LeaseRequest) -> RenewResponse = silence;
    close_ephemeral(LeaseRequest) -> Verdict = silence;
    call_function(FunctionRequest) -> FunctionResponse = functions::call;
}

impl Provider {
    pub fn about(&self, address: &str) -> Self {
        match self {
            Self::Builtin => Self::Builtin,
            Self::Plugin(connection, id) => Self::Plugin(connection.about(address), *id),
        }
    }
}

/// A provider's schemas, with what is derived from them.
#[derive(Debug)]
pub(crate) struct Catalog {
    pub schemas: Arc<Schemas>,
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
    fn new(schemas: Arc<Schemas>) -> Arc<Self> {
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
