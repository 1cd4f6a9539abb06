//! Plans, states and values in a form that another process can read, with their types, unknowns and marks.

use serde::{Deserialize, Serialize};
use tfacc_value::{Error, Json, Marks, Path, Type, Value, msgpack};

use super::plan::Plan;
use super::state::{Entry, Role, State};

#[derive(Serialize, Deserialize)]
pub(crate) struct PortableValue {
    msgpack: Vec<u8>,
    sensitive: Vec<Path>,
}

impl PortableValue {
    pub fn new(value: &Value) -> Result<Self, Error> {
        Ok(Self {
            msgpack: msgpack::encode(value, &Type::Dynamic)?,
            sensitive: value.paths_marked(Marks::SENSITIVE),
        })
    }

    pub fn to_value(&self) -> Result<Value, Error> {
        Ok(msgpack::decode(&self.msgpack, &Type::Dynamic)?.mark_paths(&self.sensitive, Marks::SENSITIVE))
    }
}

/// A state, or the [values](Plan::values) of a plan. The entries are typed already, so the reader needs no schema.
#[derive(Serialize, Deserialize)]
pub(crate) struct PortableState {
    json: Json,
    entries: Vec<(String, Role, PortableValue)>,
}

impl PortableState {
    pub fn new(state: &State) -> Result<Self, Error> {
        let mut entries = Vec::new();
        for entry in state.entries() {
            entries.push((entry.address.clone(), entry.role, PortableValue::new(&entry.value)?));
        }
        Ok(Self { json: state.json().clone(), entries })
    }

    pub fn into_state(self) -> Result<State, Error> {
        let mut entries = Vec::new();
        for (address, role, value) in self.entries {
            entries.push(Entry { address, role, value: value.to_value()? });
        }
        Ok(State::with_entries(self.json, entries))
    }

    pub fn into_plan(self) -> Result<Plan, Error> {
        self.into_state().map(Plan::with_values)
    }
}
