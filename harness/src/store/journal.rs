//! What a run of format 1 has in place of an inventory: the creates that providers confirmed and the state may lack.

use std::collections::{BTreeMap, HashMap};
use std::{fmt, fs, io};

use serde::{Deserialize, Serialize};
use tfacc_value::Json;

use super::run_dir::RunDir;
use super::state_file::StateFile;
use crate::support::files::{write_json_line, write_private};

/// An object that a provider said that it had created.
#[derive(Serialize, Deserialize)]
pub(crate) struct Created {
    pub provider: String,
    pub type_name: String,
    pub address: Option<String>,
    pub schema_version: i64,
    /// In the state file's form.
    pub attributes: Json,
    /// In base64, as the state file has it.
    pub private: String,
}

impl fmt::Display for Created {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (created, but not in the state", self.address.as_ref().unwrap_or(&self.type_name))?;
        match &self.attributes["id"] {
            Json::Null => f.write_str("; see journal.jsonl)"),
            id => write!(f, "; id {id})"),
        }
    }
}

/// The creates that never returned. Each has a line with its subject when sent, and one without when answered.
pub(super) fn unanswered(run: &RunDir) -> Vec<String> {
    let text = fs::read_to_string(run.creates()).unwrap_or_default();
    let entries = text.lines().filter_map(|line| serde_json::from_str::<(u64, Option<String>)>(line).ok());
    let last_by_call: BTreeMap<_, _> = entries.collect();
    last_by_call.into_values().flatten().collect()
}

/// The objects in the journal that `state` does not hold, the oldest first.
pub(crate) fn unrecorded(run: &RunDir, state: &StateFile) -> Vec<Created> {
    let Ok(text) = fs::read_to_string(run.journal()) else { return Vec::new() };
    let mut stored = HashMap::<_, usize>::new();
    for object in state.objects() {
        *stored.entry((object.type_name().to_owned(), object.attributes().to_string())).or_default() += 1;
    }
    let mut unrecorded = Vec::new();
    for created in text.lines().filter_map(|line| serde_json::from_str::<Created>(line).ok()) {
        match stored.get_mut(&(created.type_name.clone(), created.attributes.to_string())) {
            Some(count) if *count > 0 => *count -= 1,
            _ => unrecorded.push(created),
        }
    }
    unrecorded
}

/// Leaves only these in the journal. The others must be in the state by now.
pub(crate) fn keep_only(run: &RunDir, kept: &[Created]) -> io::Result<()> {
    let mut text = Vec::new();
    for created in kept {
        write_json_line(&mut text, created)?;
    }
    write_private(&run.journal(), &text)
}
