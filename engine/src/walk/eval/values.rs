//! The values that expressions can refer to, as far as the walk has got.

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;

use tfacc_value::Value;

use crate::address::{InstanceAddress, Key, ModulePath, Name, ResourceAddress};
use crate::config::Repetition;
use crate::support::limits::{MAX_INSTANCES, MAX_TOTAL_BYTES, MAX_TOTAL_PARTS};
use crate::support::{Fallible, anything, fail};
use crate::walk::Walk;

#[derive(Default)]
pub(crate) struct Values {
    pub variables: HashMap<(ModulePath, Name), Value>,
    pub locals: HashMap<(ModulePath, Name), Value>,
    /// Each instance of a call is an object of its outputs.
    pub calls: HashMap<(ModulePath, Name), Repeated>,
    pub resources: HashMap<ResourceAddress, Repeated>,
}

/// How much a walk has computed. Each value is within its own limits, but together they could exhaust memory.
#[derive(Default)]
pub(crate) struct Computed {
    parts: usize,
    size: usize,
}

impl Computed {
    /// Even a number takes a place in a table.
    const LEAST_PARTS: usize = 4;

    pub fn add(&mut self, value: &Value) -> Fallible {
        self.parts += value.parts().max(Self::LEAST_PARTS);
        self.size += value.size();
        self.check()
    }

    pub fn check(&self) -> Fallible {
        if self.parts <= MAX_TOTAL_PARTS && self.size <= MAX_TOTAL_BYTES + MAX_TOTAL_PARTS {
            return Ok(());
        }
        let mebibytes = MAX_TOTAL_BYTES >> 20;
        let detail =
            format!("Together, its values may have {MAX_TOTAL_PARTS} parts and {mebibytes} MiB of text.");
        fail("Configuration is too large", detail)
    }
}

/// The instances of a resource or module call.
#[derive(Default)]
pub(crate) struct Repeated {
    instances: BTreeMap<Key, Value>,
    /// Kept, so that many instances can refer to many others in linear time.
    whole: Option<Value>,
}

impl Repeated {
    pub fn set(&mut self, key: &Key, value: Option<Value>) {
        self.whole = None;
        match value {
            Some(value) => self.instances.insert(key.clone(), value),
            None => self.instances.remove(key),
        };
    }

    fn whole(&mut self, repetition: &Repetition) -> Value {
        let instances = &self.instances;
        let at = |key| instances.get(&key).cloned().unwrap_or_else(anything);
        let assemble = || match repetition {
            Repetition::Single => at(Key::None),
            Repetition::Count(_) => {
                let last = instances
                    .keys()
                    .rev()
                    .find_map(|key| if let Key::Index(index) = key { Some(*index) } else { None });
                Value::tuple(
                    (0..last.map_or(0, |last| last.min(MAX_INSTANCES) + 1))
                        .map(|index| at(Key::Index(index))),
                )
            }
            Repetition::ForEach(_) => Value::object(instances.iter().filter_map(|(key, value)| match key {
                Key::Name(name) => Some((&**name, value.clone())),
                _ => None,
            })),
        };
        self.whole.get_or_insert_with(assemble).clone()
    }
}

/// The value of a resource or call, if it has any instances or has been expanded.
pub(crate) fn whole<K: Eq + Hash>(
    all: &mut HashMap<K, Repeated>,
    name: &K,
    repetition: &Repetition,
) -> Option<Value> {
    all.get_mut(name).map(|repeated| repeated.whole(repetition))
}

impl Values {
    pub fn set_instance(&mut self, address: &InstanceAddress, value: Option<Value>) {
        self.resources.entry(address.resource.clone()).or_default().set(&address.key, value);
    }

    pub fn set_output(&mut self, module: &ModulePath, name: &str, value: Value) {
        let Some((call, key)) = module.steps().last() else { return };
        let repeated = self.calls.entry((module.parent(), call.clone())).or_default();
        let mut outputs = repeated.instances.get(key).and_then(Value::entries).cloned().unwrap_or_default();
        outputs.insert(name.to_owned(), value);
        repeated.set(key, Some(Value::object(outputs)));
    }
}

impl Walk<'_> {
    pub(crate) fn take_values_from_state(&self) {
        let shared = &mut *self.shared();
        for (address, _, object, provider) in
            shared.results.state.objects().filter(|(_, deposed, ..)| deposed.is_none())
        {
            let kind = self.inputs.schemas.kind(&provider.source, &address.resource.name).ok();
            shared.values.set_instance(
                &address,
                Some(kind.and_then(|kind| object.decode(&kind)).unwrap_or_else(anything)),
            );
        }
    }
}
