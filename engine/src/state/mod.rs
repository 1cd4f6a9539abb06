//! The state: which objects exist, as their providers last described them.

pub(crate) mod checks;
mod file;
mod writer;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::value::RawValue;
use tfacc_value::{Error, Json, Marks, Path, Type, Value};

pub(crate) use self::writer::Writer;
use crate::address::{InstanceAddress, Key, Name, ProviderAddress, ResourceAddress};
use crate::provider::Kind;
use crate::state::checks::Checks;
use crate::support::limits::MAX_STORED_DEPTH;

/// The objects and outputs that a state file held at one moment.
#[derive(Clone, Debug, Default)]
pub struct State {
    pub(crate) lineage: String,
    pub(crate) serial: u64,
    pub(crate) resources: BTreeMap<ResourceAddress, Stored>,
    /// The root module's. A sensitive one carries the mark.
    pub(crate) outputs: BTreeMap<Name, Value>,
    pub(crate) checks: Checks,
}

#[derive(Clone, Debug)]
pub(crate) struct Stored {
    pub provider: ProviderAddress,
    pub objects: BTreeMap<(Key, Deposed), Arc<Object>>,
}

/// Names an object that has been replaced but not yet destroyed. The current object has none.
pub(crate) type Deposed = Option<Name>;

#[derive(Clone, Debug)]
pub(crate) struct Object {
    pub attributes: Arc<RawValue>,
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

impl State {
    /// The address of each resource instance, data sources included.
    pub fn addresses(&self) -> Vec<String> {
        let mut addresses: Vec<_> = self.objects().map(|(address, ..)| address.to_string()).collect();
        addresses.dedup();
        addresses
    }

    /// The state as `terraform show -json` prints it.
    pub fn to_json(&self) -> Json {
        crate::show::state(self)
    }

    pub(crate) fn objects(
        &self,
    ) -> impl Iterator<Item = (InstanceAddress, &Deposed, &Arc<Object>, &ProviderAddress)> {
        self.resources.iter().flat_map(|(resource, stored)| {
            stored.objects.iter().map(|((key, deposed), object)| {
                (resource.instance(key.clone()), deposed, object, &stored.provider)
            })
        })
    }

    pub(crate) fn get(&self, address: &InstanceAddress, deposed: &Deposed) -> Option<&Arc<Object>> {
        self.resources.get(&address.resource)?.objects.get(&(address.key.clone(), deposed.clone()))
    }

    /// The current and the deposed objects that an instance has.
    pub(crate) fn generations(&self, address: &InstanceAddress) -> Vec<Deposed> {
        let objects = self
            .resources
            .get(&address.resource)
            .into_iter()
            .flat_map(|stored| stored.objects.range((address.key.clone(), None)..));
        objects
            .take_while(|((key, _), _)| *key == address.key)
            .map(|((_, deposed), _)| deposed.clone())
            .collect()
    }

    /// Stores an object, or with `None` removes it.
    pub(crate) fn set(
        &mut self,
        address: &InstanceAddress,
        deposed: &Deposed,
        provider: &ProviderAddress,
        object: Option<Arc<Object>>,
    ) {
        let Some(object) = object else { return drop(self.take(address, deposed)) };
        let empty = || Stored { provider: provider.clone(), objects: BTreeMap::new() };
        let stored = self.resources.entry(address.resource.clone()).or_insert_with(empty);
        stored.provider.clone_from(provider);
        stored.objects.insert((address.key.clone(), deposed.clone()), object);
    }

    pub(crate) fn take(&mut self, address: &InstanceAddress, deposed: &Deposed) -> Option<Arc<Object>> {
        let stored = self.resources.get_mut(&address.resource)?;
        let object = stored.objects.remove(&(address.key.clone(), deposed.clone()));
        if stored.objects.is_empty() {
            self.resources.remove(&address.resource);
        }
        object
    }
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
        match part.depth() < MAX_STORED_DEPTH && part.to_json().is_ok() {
            true => part.clone(),
            false => Value::null(part.ty()),
        }
    })
}

impl Object {
    /// An object with this value, which must be wholly known, and with no history.
    pub fn new(kind: &Kind, value: Value, identity: Option<&Value>, private: Vec<u8>) -> Result<Self, Error> {
        let identity = identity.filter(|identity| !identity.is_null()).zip(kind.identity.as_ref());
        Ok(Self {
            attributes: serde_json::value::to_raw_value(&stored_json(&value, &kind.ty)?)
                .map_err(Error::new)?
                .into(),
            schema_version: kind.version,
            sensitive: value.paths_marked(Marks::SENSITIVE),
            value: Some(value),
            identity: identity.map(|(identity, schema)| identity.to_stored_json(&schema.ty)).transpose()?,
            identity_version: kind.identity.as_ref().map_or(0, |schema| schema.version),
            private,
            dependencies: Arc::default(),
            tainted: false,
            create_before_destroy: false,
        })
    }

    /// This object with what the engine, rather than the provider, knew about `earlier`.
    pub fn succeeding(self, earlier: &Self) -> Self {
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
        self.value.clone().or_else(|| {
            let value =
                Value::from_stored_json(&file::known_attributes(self.json(), &kind.ty), &kind.ty).ok()?;
            Some(self.with_marks(kind, &value))
        })
    }

    pub fn with_marks(&self, kind: &Kind, value: &Value) -> Value {
        kind.marked(&value.mark_paths(&self.sensitive, Marks::SENSITIVE))
    }

    /// The attributes as a provider is given them to upgrade.
    pub fn stored_for(&self, kind: &Kind) -> Vec<u8> {
        if self.value.is_some() || self.schema_version != kind.version {
            return self.attributes.get().into();
        }
        file::known_attributes(self.json(), &kind.ty).to_string().into_bytes()
    }

    pub fn identity(&self, kind: &Kind) -> Option<Value> {
        Value::from_stored_json(self.identity.as_ref()?, &kind.identity.as_ref()?.ty).ok()
    }
}
