//! What exists, or may, by the state and the inventory together.

use std::collections::BTreeSet;

use super::inventory::{Inventory, ObjectId};
use super::journal;
use super::run_dir::RunDir;
use super::state_file::{StateFile, Stored};

#[derive(Default)]
pub(crate) struct Remains {
    /// What can still be destroyed.
    pub objects: Vec<String>,
    /// The creates that never returned.
    pub unconfirmed: Vec<String>,
}

impl Remains {
    pub fn on_disk(run: &RunDir) -> Self {
        match Inventory::read(&run.inventory()) {
            Ok(inventory) => Self::of(run, &inventory),
            Err(error) => {
                Self { objects: vec![format!("whatever the case created ({error})")], ..Self::default() }
            }
        }
    }

    pub fn of(run: &RunDir, inventory: &Inventory) -> Self {
        let mut objects = Vec::new();
        let mut states = Vec::new();
        for (workspace, state) in run.read_states() {
            let place = if workspace.is_default() {
                String::new()
            } else {
                format!(" (in the workspace {workspace})")
            };
            let state = state.unwrap_or_else(|error| {
                if !inventory.is_complete() {
                    objects.push(format!("whatever the state holds ({error})"));
                }
                StateFile::default()
            });
            for stored in state.managed() {
                // A state that could not be saved still lists what has been deleted.
                if !(inventory.is_complete()
                    && inventory.has_deleted(stored.type_name(), stored.attributes()))
                {
                    objects.push(stored.label() + &place);
                }
            }
            states.push(state);
        }
        for (object, _) in
            Strays::of(inventory, &states).all.into_iter().filter_map(|id| inventory.object(id))
        {
            objects.push(format!("{} (created, but not in the state)", object.label));
        }
        objects.extend(journal::unrecorded(run, &states[0]).iter().map(ToString::to_string));
        Self { objects, unconfirmed: [inventory.unanswered(), journal::unanswered(run)].concat() }
    }
}

/// The objects that may exist and are in no state, the oldest first. No engine would destroy them.
pub(crate) struct Strays {
    pub all: Vec<ObjectId>,
    /// Those that were made after everything in the state, and so may depend on it.
    pub newest: Vec<ObjectId>,
}

impl Strays {
    pub fn of(inventory: &Inventory, states: &[StateFile]) -> Self {
        let mut all = inventory.existing();
        let mut in_state = BTreeSet::new();
        for stored in states.iter().flat_map(StateFile::managed).filter(|_| !all.is_empty()) {
            in_state.extend(counterpart(stored, inventory, &in_state));
        }
        all.retain(|id| !in_state.contains(id));
        let newest = all.iter().copied().filter(|id| Some(id) > in_state.last()).collect();
        Self { all, newest }
    }
}

/// Of equal objects the state has the newest, since an engine makes one again only when it has lost the first.
fn counterpart(stored: Stored, inventory: &Inventory, taken: &BTreeSet<ObjectId>) -> Option<ObjectId> {
    inventory.candidates(stored.type_name(), stored.attributes()).into_iter().rfind(|id| !taken.contains(id))
}
