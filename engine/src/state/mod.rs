//! The state: which objects exist, as their providers last described them.

pub(crate) mod checks;
pub(crate) mod file;
mod object;
mod workspace;
mod writer;

use std::collections::BTreeMap;
use std::sync::Arc;

use tfacc_value::Value;

pub(crate) use self::object::Object;
pub use self::object::storable;
pub(crate) use self::workspace::Workspace;
pub(crate) use self::writer::Writer;
use crate::address::{InstanceAddress, Key, Name, ProviderAddress, ResourceAddress};
use crate::state::checks::Checks;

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

/// Selects an instance's current object.
pub(crate) const CURRENT: &Deposed = &None;

/// An object with its place in the state.
pub(crate) struct Entry<'a> {
    pub address: InstanceAddress,
    pub deposed: &'a Deposed,
    pub object: &'a Object,
    pub provider: &'a ProviderAddress,
}

impl State {
    /// The address of each resource instance, data sources included.
    pub fn addresses(&self) -> Vec<String> {
        let mut addresses: Vec<_> = self.entries().map(|entry| entry.address.to_string()).collect();
        addresses.dedup();
        addresses
    }

    pub(crate) fn is_blank(&self) -> bool {
        self.resources.is_empty() && self.outputs.is_empty()
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        self.resources.iter().flat_map(|(resource, stored)| {
            stored.objects.iter().map(|((key, deposed), object)| Entry {
                address: resource.instance(key.clone()),
                deposed,
                object,
                provider: &stored.provider,
            })
        })
    }

    pub(crate) fn current_mut(&mut self, address: &InstanceAddress) -> Option<&mut Object> {
        let stored = self.resources.get_mut(&address.resource)?;
        stored.objects.get_mut(&(address.key.clone(), None)).map(Arc::make_mut)
    }

    pub(crate) fn get(&self, address: &InstanceAddress, deposed: &Deposed) -> Option<&Arc<Object>> {
        self.resources.get(&address.resource)?.objects.get(&(address.key.clone(), deposed.clone()))
    }

    /// The current and the deposed objects that an instance has.
    pub(crate) fn generations(&self, address: &InstanceAddress) -> Vec<Deposed> {
        let Some(stored) = self.resources.get(&address.resource) else { return Vec::new() };
        stored
            .objects
            .range((address.key.clone(), None)..)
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
        let Some(object) = object else {
            self.take(address, deposed);
            return;
        };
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
