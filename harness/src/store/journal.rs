//! What providers confirmed during the operation under way.
//!
//! A process can die between a provider's answer and the engine's writing of the state. So each answer to an
//! apply is noted here before the engine hears it, and the notes are dropped once the state is known to have them.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::fs;
use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};
use tfacc_value::Json;

use super::run_dir::RunDir;
use super::state_file::StateFile;
use crate::os::files::append_privately;
use crate::support::files::write_json_line;

/// An object that a provider said that it had created.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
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

pub(crate) fn note(run: &RunDir, created: &Created) -> io::Result<()> {
    append(&run.journal(), created)
}

fn append(file: &Path, entry: &impl Serialize) -> io::Result<()> {
    write_json_line(append_privately(file)?, entry)
}

/// Notes that the create `call` for `subject` is being sent or, without a subject, that it has been answered.
pub(crate) fn note_create(run: &RunDir, call: u64, subject: Option<&str>) -> io::Result<()> {
    append(&run.creates(), &(call, subject))
}

/// The creates that never returned. Nobody can know whether they made anything.
pub(crate) fn unanswered(run: &RunDir) -> Vec<String> {
    let text = fs::read_to_string(run.creates()).unwrap_or_default();
    let entries = text.lines().filter_map(|line| serde_json::from_str::<(u64, Option<String>)>(line).ok());
    entries.collect::<BTreeMap<_, _>>().into_values().flatten().collect()
}

fn read(run: &RunDir) -> Vec<Created> {
    let text = fs::read_to_string(run.journal()).unwrap_or_default();
    text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}

/// The objects in the journal that `state` does not hold.
pub(crate) fn unrecorded(run: &RunDir, state: &StateFile) -> Vec<Created> {
    unmatched(read(run), state, Json::to_string)
}

/// Those of `created` that are left when each stored object has been paired with at most one, by equal keys.
fn unmatched(mut created: Vec<Created>, state: &StateFile, key: fn(&Json) -> String) -> Vec<Created> {
    if created.is_empty() {
        return created;
    }
    let mut stored = HashMap::<_, usize>::new();
    for object in state.objects() {
        let type_name = object.resource["type"].as_str().unwrap_or_default().to_owned();
        *stored.entry((type_name, key(&object.instance["attributes"]))).or_default() += 1;
    }
    created.retain(|created| {
        let unclaimed = stored.get_mut(&(created.type_name.clone(), key(&created.attributes)));
        unclaimed.filter(|count| **count > 0).map(|count| *count -= 1).is_none()
    });
    created
}

fn primitives(attributes: &Json) -> impl Iterator<Item = (&String, &Json)> {
    attributes
        .members()
        .iter()
        .filter(|(_, value)| matches!(value, Json::Bool(_) | Json::Number(_) | Json::String(_)))
}

/// Empties the journal after an operation that ended in order, except of what was created and never stored, as
/// Terraform does with an answer that it refuses. `dropped` holds those from one operation to the next.
pub(crate) fn settle(run: &RunDir, failed: bool, dropped: &mut Vec<Created>) {
    if failed || !dropped.is_empty() {
        let (mut created, earlier) = (read(run), std::mem::take(dropped));
        created.retain(|created| !earlier.contains(created));
        // One that has been made again is the later object now, and must not be destroyed twice.
        let is_remade = |old: &Created| {
            let agrees = |new: &Created| {
                primitives(&old.attributes).all(|(name, value)| new.attributes[name.as_str()] == *value)
            };
            primitives(&old.attributes).next().is_some()
                && created.iter().any(|new| new.type_name == old.type_name && agrees(new))
        };
        dropped.extend(earlier.into_iter().filter(|old| !is_remade(old)));
        if failed {
            // By primitives alone, since an engine may store blocks and sets in other words.
            let key = |attributes: &Json| {
                format!(
                    "{:?}",
                    primitives(attributes).map(|(name, value)| (name, value.to_string())).collect::<Vec<_>>()
                )
            };
            dropped.extend(unmatched(created, &run.read_state().unwrap_or_default(), key));
        }
    }
    let _ = fs::remove_file(run.journal());
    dropped.iter().for_each(|created| drop(note(run, created)));
}
