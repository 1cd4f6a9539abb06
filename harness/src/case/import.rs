//! What an import step is to do.

use tfacc_value::{Json, Path};

use crate::support::Callback;
use crate::view::state::State;

#[derive(Clone)]
pub(crate) struct ImportSpec {
    pub address: String,
    pub key: Key,
    pub by_block: bool,
    /// Whether the engine writes the resource block. That implies `by_block`.
    pub generate_config: bool,
    pub persist: bool,
    pub verify: bool,
    pub ignored: Vec<Path>,
}

/// What tells the provider which object to import.
#[derive(Clone)]
pub(crate) enum Key {
    /// An attribute of the resource in the state.
    Attribute(Path),
    Id(Callback<State, String>),
    /// The given identity, or else the one in the state.
    Identity(Option<Json>),
}

impl ImportSpec {
    pub fn new(address: String) -> Self {
        let key = Key::Attribute(Path::attribute("id"));
        Self {
            address,
            key,
            by_block: false,
            generate_config: false,
            persist: false,
            verify: true,
            ignored: Vec::new(),
        }
    }
}
