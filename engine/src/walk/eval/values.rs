//! The values that expressions can refer to, as far as the walk has got.

use std::collections::{BTreeMap, HashMap};

use tfacc_value::Value;

use crate::address::{InstanceAddress, Key, ModulePath, Name, ResourceAddress};
use crate::config::{ModuleCall, Repetition};
use crate::provider::Schemas;
use crate::state::State;
use crate::support::limits::MAX_INSTANCES;
use crate::support::untyped_unknown;

#[derive(Default)]
pub(crate) struct Values {
    pub variables: HashMap<(ModulePath, Name), Value>,
    pub locals: HashMap<(ModulePath, Name), Value>,
    /// Each instance of a call is an object of its outputs.
    calls: HashMap<(ModulePath, Name), Repeated>,
    resources: HashMap<ResourceAddress, Repeated>,
}

impl Values {
    pub fn of_state(state: &State, schemas: &Schemas) -> Self {
        let mut values = Self::default();
        for entry in state.entries().filter(|entry| entry.deposed.is_none()) {
            let kind = schemas.kind(&entry.provider.source, &entry.address.resource.name).ok();
            let value = kind.and_then(|kind| entry.object.decode(&kind));
            values.set_instance(&entry.address, value.unwrap_or_else(untyped_unknown));
        }
        values
    }

    /// The value of a resource, if it has any instances or has been expanded.
    pub fn resource(&mut self, address: &ResourceAddress, repetition: &Repetition) -> Option<Value> {
        Some(self.resources.get_mut(address)?.whole(repetition))
    }

    pub fn instance(&self, address: &InstanceAddress) -> Option<Value> {
        self.resources.get(&address.resource)?.instances.get(&address.key).cloned()
    }

    /// Makes a resource known, even if it gets no instance.
    pub fn declare_resource(&mut self, address: &ResourceAddress) -> &mut Repeated {
        self.resources.entry(address.clone()).or_default()
    }

    pub fn set_instance(&mut self, address: &InstanceAddress, value: Value) {
        self.declare_resource(&address.resource).set(&address.key, value);
    }

    pub fn remove_instance(&mut self, address: &InstanceAddress) {
        self.declare_resource(&address.resource).remove(&address.key);
    }

    /// The value of a call in the module instance `caller`, if it has been expanded.
    pub fn call(&mut self, caller: &ModulePath, call: &ModuleCall) -> Option<Value> {
        Some(self.calls.get_mut(&(caller.clone(), call.name.clone()))?.whole(&call.repetition))
    }

    pub fn has_call(&self, caller: &ModulePath, name: &Name) -> bool {
        self.calls.contains_key(&(caller.clone(), name.clone()))
    }

    /// Makes a call known, even if it gets no instance.
    pub fn declare_call(&mut self, caller: &ModulePath, name: &Name) -> &mut Repeated {
        self.calls.entry((caller.clone(), name.clone())).or_default()
    }

    pub fn set_output(&mut self, module: &ModulePath, name: &str, value: Value) {
        let Some((call, key)) = module.steps().last() else { return };
        let repeated = self.declare_call(&module.parent(), call);
        let mut outputs = repeated.instances.get(key).and_then(Value::entries).cloned().unwrap_or_default();
        outputs.insert(name.to_owned(), value);
        repeated.set(key, Value::object(outputs));
    }
}

/// The instances of a resource or module call.
#[derive(Default)]
pub(crate) struct Repeated {
    instances: BTreeMap<Key, Value>,
    /// All instances as one value. It is kept, so that many instances can refer to many others in linear time.
    whole: Option<Value>,
}

impl Repeated {
    pub fn set(&mut self, key: &Key, value: Value) {
        self.whole = None;
        self.instances.insert(key.clone(), value);
    }

    fn remove(&mut self, key: &Key) {
        self.whole = None;
        self.instances.remove(key);
    }

    fn whole(&mut self, repetition: &Repetition) -> Value {
        self.whole.get_or_insert_with(|| assemble(&self.instances, repetition)).clone()
    }
}

fn assemble(instances: &BTreeMap<Key, Value>, repetition: &Repetition) -> Value {
    let at = |key| instances.get(&key).cloned().unwrap_or_else(untyped_unknown);
    match repetition {
        _ if instances.contains_key(&Key::Unknown) => untyped_unknown(),
        Repetition::Single => at(Key::None),
        Repetition::Count(_) => {
            let last = instances.keys().rev().find_map(Key::index);
            let count = last.map_or(0, |last| last.min(MAX_INSTANCES) + 1);
            Value::tuple((0..count).map(|index| at(Key::Index(index))))
        }
        Repetition::ForEach(_) => {
            Value::object(instances.iter().filter_map(|(key, value)| Some((key.name()?, value.clone()))))
        }
    }
}
