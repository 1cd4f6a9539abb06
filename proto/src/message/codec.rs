//! How each kind of field crosses the wire.

use std::time::{Duration, SystemTime};

use bytes::Bytes;
use tfacc_value::{Diagnostic, Diagnostics, Error, Path, Type, Value};

use super::{ChunkSize, ClientCapabilities, Deferred, FunctionError, Imported, StoredState};
use crate::rpc::Subject;
use crate::wire::value::{
    read_diagnostics, read_path, read_value, write_diagnostics, write_path, write_value,
};
use crate::wire::{Timestamp, pack, unpack, v6};
use crate::{Rpc, Schemas};

/// Knows the types of one call's values. A field that fails becomes empty, so the others are still read.
pub(crate) struct Codec<'a> {
    schemas: &'a Schemas,
    subject: Subject,
    name: &'a str,
    ty: Option<Type>,
    error: Option<Error>,
}

impl<'a> Codec<'a> {
    pub fn new(schemas: &'a Schemas, rpc: Rpc, name: &'a str) -> Self {
        Self { schemas, subject: rpc.subject(), name, ty: None, error: None }
    }

    pub fn encode<M: Message>(mut self, message: &M) -> Result<Bytes, Error> {
        let wire = message.write(&mut self);
        match self.error {
            Some(error) => Err(error),
            None => Ok(pack(&wire)),
        }
    }

    /// As much of the message as could be read, and the first fault.
    pub fn decode_leniently<M: Message>(mut self, bytes: &[u8]) -> (M, Option<Error>) {
        match unpack(bytes) {
            Ok(wire) => (M::read(wire, &mut self), self.error),
            Err(error) => (M::default(), Some(Error::new(error))),
        }
    }

    pub fn decode<M: Message>(self, bytes: &[u8]) -> Result<M, Error> {
        match self.decode_leniently(bytes) {
            (_, Some(error)) => Err(error),
            (message, None) => Ok(message),
        }
    }

    /// Keeps the first error for the end, and goes on with an empty field.
    pub(super) fn or_empty<T: Empty>(&mut self, outcome: Result<T, Error>) -> T {
        outcome.unwrap_or_else(|error| {
            self.error.get_or_insert(error);
            T::empty()
        })
    }

    pub(super) fn refuse(&mut self, reason: impl std::fmt::Display) {
        self.error.get_or_insert(Error::new(reason));
    }

    fn lacks(&self, what: &str) -> Error {
        Error::new(format_args!("the provider has no {what} {:?}", self.name))
    }

    /// The type of the call's configuration, state or result.
    pub fn ty(&mut self) -> Result<Type, Error> {
        if let Some(ty) = &self.ty {
            return Ok(ty.clone());
        }
        let schemas = self.schemas;
        let name = self.name;
        let (schema, what) = match self.subject {
            Subject::Provider => (Some(&schemas.provider), ""),
            Subject::Resource => (schemas.resources.get(name), "resource type"),
            Subject::DataSource => (schemas.data_sources.get(name), "data source"),
            Subject::Ephemeral => (schemas.ephemeral_resources.get(name), "ephemeral resource type"),
            Subject::Action => (schemas.actions.get(name), "action type"),
            Subject::List => (schemas.list_resources.get(name), "list resource type"),
            Subject::StateStore => (schemas.state_stores.get(name), "state store"),
            Subject::Function => {
                let function = schemas.functions.get(name).ok_or_else(|| self.lacks("function"))?;
                return Ok(function.returns.without_optional());
            }
        };
        let ty = schema.ok_or_else(|| self.lacks(what))?.block.implied_type();
        Ok(self.ty.insert(ty).clone())
    }

    fn identity_type(&self) -> Result<Type, Error> {
        let schema = self.schemas.identities.get(self.name);
        Ok(schema.ok_or_else(|| self.lacks("identity schema for"))?.block.implied_type())
    }

    fn argument_type(&self, index: usize) -> Result<Type, Error> {
        let function = self.schemas.functions.get(self.name).ok_or_else(|| self.lacks("function"))?;
        let parameter = function.parameter(index).ok_or_else(|| Error::new("too many arguments"))?;
        Ok(parameter.ty.without_optional())
    }

    /// Runs `work` on behalf of another resource type.
    fn about<T>(&mut self, name: &str, work: impl FnOnce(&mut Codec<'_>) -> T) -> T {
        self.on_behalf(self.subject, name, work)
    }

    /// Runs `work` on behalf of another kind of thing that has the same name.
    pub(super) fn as_subject<T>(&mut self, subject: Subject, work: impl FnOnce(&mut Codec<'_>) -> T) -> T {
        self.on_behalf(subject, self.name, work)
    }

    fn on_behalf<T>(&mut self, subject: Subject, name: &str, work: impl FnOnce(&mut Codec<'_>) -> T) -> T {
        let mut other = Codec { schemas: self.schemas, subject, name, ty: None, error: None };
        let outcome = work(&mut other);
        self.error = self.error.take().or(other.error);
        outcome
    }
}

/// A request or a response, and the protobuf message that carries it.
pub(crate) trait Message: Default {
    type Wire: prost::Message + Default;
    fn write(&self, codec: &mut Codec<'_>) -> Self::Wire;
    fn read(wire: Self::Wire, codec: &mut Codec<'_>) -> Self;
}

/// A field of a message, which has the type `Wire` in protobuf.
pub(crate) trait Field<Wire> {
    fn write(&self, codec: &mut Codec<'_>) -> Wire;
    fn read(wire: Wire, codec: &mut Codec<'_>) -> Self;
}

/// `Default`, and null for a value.
pub(crate) trait Empty {
    fn empty() -> Self;
}

impl Empty for Value {
    fn empty() -> Self {
        Self::null(Type::Dynamic)
    }
}

impl<T> Empty for Option<T> {
    fn empty() -> Self {
        None
    }
}

impl<T> Empty for Vec<T> {
    fn empty() -> Self {
        Self::new()
    }
}

macro_rules! empty_by_default {
    ($($ty:ty),*) => { $(impl Empty for $ty { fn empty() -> Self { Self::default() } })* };
}

empty_by_default!(bool, i64, String, Diagnostics, StoredState, ClientCapabilities, ChunkSize);

/// Each entry is `OurType as WireType { how to write it, how to read it, }`.
macro_rules! fields {
    ($($ty:ty as $wire:ty { |$own:pat_param, $writer:pat_param| $write:expr, |$read_from:pat_param, $reader:pat_param| $read:expr, })*) => {
        $(impl Field<$wire> for $ty {
            fn write(&self, $writer: &mut Codec<'_>) -> $wire {
                let $own = self;
                $write
            }

            fn read($read_from: $wire, $reader: &mut Codec<'_>) -> Self {
                $read
            }
        })*
    };
}

fields! {
    bool as bool { |own, _| *own, |wire, _| wire, }
    i64 as i64 { |own, _| *own, |wire, _| wire, }
    String as String { |own, _| own.clone(), |wire, _| wire, }
    Vec<u8> as Vec<u8> { |own, _| own.clone(), |wire, _| wire, }
    Vec<String> as Vec<String> { |own, _| own.clone(), |wire, _| wire, }
    ChunkSize as Option<v6::StateStoreClientCapabilities> {
        |own, _| Some(v6::StateStoreClientCapabilities { chunk_size: own.to_wire() }),
        |wire, _| Self::from_wire(wire.map(|wire| wire.chunk_size)),
    }
    ChunkSize as Option<v6::StateStoreServerCapabilities> {
        |own, _| Some(v6::StateStoreServerCapabilities { chunk_size: own.to_wire() }),
        |wire, _| Self::from_wire(wire.map(|wire| wire.chunk_size)),
    }
    Vec<u8> as Option<Vec<u8>> {
        |own, _| (!own.is_empty()).then(|| own.clone()),
        |wire, _| wire.unwrap_or_default(),
    }
    Diagnostics as Vec<v6::Diagnostic> { |own, _| write_diagnostics(own), |wire, _| read_diagnostics(wire), }
    Vec<Path> as Vec<v6::AttributePath> {
        |own, _| own.iter().map(write_path).collect(),
        |wire, _| wire.into_iter().map(read_path).collect(),
    }
    StoredState as Option<v6::RawState> {
        |own, _| (*own != Self::default()).then(|| v6::RawState { json: own.json.clone(), flatmap: own.flatmap.clone() }),
        |wire, _| wire.map(|v6::RawState { json, flatmap }| Self { json, flatmap }).unwrap_or_default(),
    }
    ClientCapabilities as Option<v6::ClientCapabilities> {
        |own, _| Some(v6::ClientCapabilities {
            deferral_allowed: own.deferral_allowed,
            write_only_attributes_allowed: own.write_only_attributes_allowed,
        }),
        |wire, _| Self {
            deferral_allowed: wire.is_some_and(|wire| wire.deferral_allowed),
            write_only_attributes_allowed: wire.is_some_and(|wire| wire.write_only_attributes_allowed),
        },
    }
    Option<Deferred> as Option<v6::Deferred> {
        |own, _| own.map(|reason| v6::Deferred { reason: reason as i32 }),
        |wire, _| wire.map(|wire| match wire.reason() {
            v6::deferred::Reason::Unknown => Deferred::Unknown,
            v6::deferred::Reason::ResourceConfigUnknown => Deferred::ResourceConfigUnknown,
            v6::deferred::Reason::ProviderConfigUnknown => Deferred::ProviderConfigUnknown,
            v6::deferred::Reason::AbsentPrereq => Deferred::AbsentPrerequisite,
        }),
    }
    Option<FunctionError> as Option<v6::FunctionError> {
        |own, _| own.as_ref().map(|error| v6::FunctionError {
            text: error.text.clone(),
            function_argument: error.argument.and_then(|index| index.try_into().ok()),
        }),
        |wire, _| wire.map(|error| FunctionError {
            text: error.text,
            argument: error.function_argument.and_then(|index| index.try_into().ok()),
        }),
    }
    Option<SystemTime> as Option<Timestamp> {
        |own, _| own.map(|time| {
            let since = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
            Timestamp { seconds: since.as_secs().try_into().unwrap_or(i64::MAX), nanos: since.subsec_nanos() as i32 }
        }),
        |wire, _| wire.and_then(|time| {
            let since = Duration::new(time.seconds.max(0) as u64, time.nanos.clamp(0, 999_999_999) as u32);
            SystemTime::UNIX_EPOCH.checked_add(since)
        }),
    }
    Vec<Imported> as Vec<v6::import_resource_state::ImportedResource> {
        |own, codec| own.iter().map(|one| codec.about(&one.type_name, |codec| Message::write(one, codec))).collect(),
        |wire, codec| {
            let read = |one: v6::import_resource_state::ImportedResource| {
                codec.about(&one.type_name.clone(), |codec| Message::read(one, codec))
            };
            wire.into_iter().map(read).collect()
        },
    }
}

/// A configuration, a state or a result.
impl Field<Option<v6::DynamicValue>> for Value {
    fn write(&self, codec: &mut Codec<'_>) -> Option<v6::DynamicValue> {
        // A failure's null needs no type, so that even a request for an unknown type can be answered.
        let ty = codec.ty().or_else(|error| if self.is_null() { Ok(self.ty()) } else { Err(error) });
        let written = ty.and_then(|ty| write_value(self, &ty)).map(Some);
        codec.or_empty(written)
    }

    fn read(wire: Option<v6::DynamicValue>, codec: &mut Codec<'_>) -> Self {
        let read = codec.ty().and_then(|ty| read_value(wire, &ty));
        codec.or_empty(read)
    }
}

/// The `provider_meta` block. Terraform sends a null for it whenever the provider has a schema for one.
impl Field<Option<v6::DynamicValue>> for Option<Value> {
    fn write(&self, codec: &mut Codec<'_>) -> Option<v6::DynamicValue> {
        let ty = codec.schemas.provider_meta.as_ref()?.block.implied_type();
        codec.or_empty(write_value(self.as_ref().unwrap_or(&Value::empty()), &ty).map(Some))
    }

    fn read(wire: Option<v6::DynamicValue>, codec: &mut Codec<'_>) -> Self {
        let ty = codec.schemas.provider_meta.as_ref()?.block.implied_type();
        Some(codec.or_empty(read_value(wire, &ty))).filter(|meta| !meta.is_null())
    }
}

/// A resource's identity.
impl Field<Option<v6::ResourceIdentityData>> for Option<Value> {
    fn write(&self, codec: &mut Codec<'_>) -> Option<v6::ResourceIdentityData> {
        let identity = self.as_ref().filter(|identity| !identity.is_null())?;
        let written = codec.identity_type().and_then(|ty| write_value(identity, &ty));
        codec.or_empty(written.map(|data| Some(v6::ResourceIdentityData { identity_data: Some(data) })))
    }

    fn read(wire: Option<v6::ResourceIdentityData>, codec: &mut Codec<'_>) -> Self {
        let data = wire?.identity_data?;
        let read = codec.identity_type().and_then(|ty| read_value(Some(data), &ty));
        Some(codec.or_empty(read)).filter(|identity| !identity.is_null())
    }
}

/// A function's arguments.
impl Field<Vec<v6::DynamicValue>> for Vec<Value> {
    fn write(&self, codec: &mut Codec<'_>) -> Vec<v6::DynamicValue> {
        let written =
            self.iter().enumerate().map(|(index, value)| write_value(value, &codec.argument_type(index)?));
        codec.or_empty(written.collect())
    }

    fn read(wire: Vec<v6::DynamicValue>, codec: &mut Codec<'_>) -> Self {
        let read = wire
            .into_iter()
            .enumerate()
            .map(|(index, wire)| read_value(Some(wire), &codec.argument_type(index)?));
        codec.or_empty(read.collect())
    }
}

/// A response, which can carry a failure that did not come from the provider's own code.
pub(crate) trait Answer: Message {
    fn fail(&mut self, diagnostic: Diagnostic);

    fn failed(diagnostics: impl IntoIterator<Item = Diagnostic>) -> Self {
        let mut answer = Self::default();
        for diagnostic in diagnostics {
            answer.fail(diagnostic);
        }
        answer
    }
}
