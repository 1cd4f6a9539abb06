//! One stored object.

use super::file;
use crate::address::ResourceAddress;
use crate::provider::Kind;
use crate::support::limits::MAX_STORED_DEPTH;
use serde_json::value::RawValue;
use std::collections::BTreeMap;
use std::sync::Arc;
use tfacc_proto::message::StoredState;
use tfacc_value::{Error, Json, Marks, Path, Type, Value};

#[derive(Clone, Debug)]
pub(crate) struct Object {
    pub attributes: Arc<RawValue>,
    /// In place of `attributes`, until a provider has upgraded an object from Terraform 0.11.
    pub flat: BTreeMap<String, String>,
    /// `attributes` with their marks, once a schema has been at hand.
    pub value: Option<Value>,
    pub schema_version: i64,
    pub sensitive: Vec<Path>,
    pub identity: Option<Json>,
    pub identity_version: i64,
    pub private: Vec<u8>,
    pub dependencies: Arc<[ResourceAddress]>,
    pub tainted: bool,
    pub create_before_destroy: bool,
}

fn stored_json(value: &Value, ty: &Type) -> Result<Json, Error> {
    if value.depth() > MAX_STORED_DEPTH {
        return Err(Error::new(format_args!("it nests deeper than the limit of {MAX_STORED_DEPTH} levels")));
    }
    value.to_stored_json(ty)
}

/// The object `value`, with null for each attribute that a state cannot hold, such as an infinite number.
pub fn storable(value: &Value) -> Value {
    value.unknown_as_null().map_children(|_, part| {
        let can_be_stored = part.depth() < MAX_STORED_DEPTH && part.to_json().is_ok();
        if can_be_stored { part.clone() } else { Value::null(part.ty()) }
    })
}

impl Object {
    /// An object with this value, which must be wholly known, and with no history.
    pub fn new(kind: &Kind, value: Value, identity: Option<&Value>, private: Vec<u8>) -> Result<Self, Error> {
        let attributes =
            serde_json::value::to_raw_value(&stored_json(&value, &kind.ty)?).map_err(Error::new)?;
        let identity = match (identity, &kind.identity) {
            (Some(identity), Some(schema)) if !identity.is_null() => {
                Some(identity.to_stored_json(&schema.ty)?)
            }
            _ => None,
        };
        Ok(Self {
            attributes: attributes.into(),
            flat: BTreeMap::new(),
            schema_version: kind.version,
            sensitive: value.paths_marked(Marks::SENSITIVE),
            value: Some(value),
            identity,
            identity_version: kind.identity.as_ref().map_or(0, |schema| schema.version),
            private,
            dependencies: Arc::default(),
            tainted: false,
            create_before_destroy: false,
        })
    }

    /// This object with what the engine, rather than the provider, knew about `earlier`.
    pub fn with_history_of(self, earlier: &Self) -> Self {
        Self {
            dependencies: earlier.dependencies.clone(),
            tainted: earlier.tainted,
            create_before_destroy: earlier.create_before_destroy,
            ..self
        }
    }

    pub fn json(&self) -> Json {
        self.attributes.get().parse().unwrap_or_default()
    }

    /// The value, unless it was stored under a schema that differs too much.
    pub fn decode(&self, kind: &Kind) -> Option<Value> {
        if self.value.is_some() {
            return self.value.clone();
        }
        let json = file::known_attributes(self.json(), &kind.ty);
        let value = Value::from_stored_json(&json, &kind.ty).ok()?;
        Some(self.with_marks(kind, &value))
    }

    pub fn with_marks(&self, kind: &Kind, value: &Value) -> Value {
        kind.marked(&value.mark_paths(&self.sensitive, Marks::SENSITIVE))
    }

    /// The attributes as a provider is given them to upgrade.
    pub fn attributes_to_upgrade(&self, kind: &Kind) -> StoredState {
        if !self.flat.is_empty() {
            return StoredState { json: Vec::new(), flatmap: self.flat.clone() };
        }
        if self.value.is_some() || self.schema_version != kind.version {
            return StoredState::json(self.attributes.get());
        }
        StoredState::json(file::known_attributes(self.json(), &kind.ty).to_string())
    }

    pub fn identity(&self, kind: &Kind) -> Option<Value> {
        Value::from_stored_json(self.identity.as_ref()?, &kind.identity.as_ref()?.ty).ok()
    }
}
