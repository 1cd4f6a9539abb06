//! What providers confirmed during the operation under way.
//!
//! A process can die between a provider's answer and the engine's writing of the state. So each answer to an
//! apply is noted here before the engine hears it, and the notes are dropped once the state is known to have them.

use std::collections::BTreeMap;
use std::fmt;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use serde::{Deserialize, Serialize};
use tfacc_value::Json;

use crate::run_dir::RunDir;
use crate::state_file::StateFile;

/// An object that a provider said that it had created.
#[derive(Clone, Serialize, Deserialize)]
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
    crate::messages::send(File::options().append(true).create(true).mode(0o600).open(file)?, entry)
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

pub(crate) fn clear(run: &RunDir) {
    let _ = fs::remove_file(run.journal());
}

/// The objects in the journal that `state` does not hold.
pub(crate) fn unrecorded(run: &RunDir, state: &StateFile) -> Vec<Created> {
    let Ok(text) = fs::read_to_string(run.journal()) else { return Vec::new() };
    let key = |type_name: &str, attributes: &Json| format!("{type_name} {attributes}");
    let mut recorded = std::collections::HashMap::<_, usize>::new();
    for stored in state.objects() {
        *recorded
            .entry(key(stored.resource["type"].as_str().unwrap_or_default(), &stored.instance["attributes"]))
            .or_default() += 1;
    }
    let mut created: Vec<Created> = text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    created.retain(|created| {
        let unclaimed =
            recorded.get_mut(&key(&created.type_name, &created.attributes)).filter(|count| **count > 0);
        unclaimed.map(|count| *count -= 1).is_none()
    });
    created
}

/// The objects in the journal of which an engine that ended in order has kept nothing, as Terraform does with an
/// answer that it cannot store. One that it kept in other words must not be destroyed twice.
pub(crate) fn dropped(run: &RunDir) -> Vec<Created> {
    let Some(state) = run.journal().exists().then(|| run.read_state().ok()).flatten() else {
        return Vec::new();
    };
    let mut created = unrecorded(run, &state);
    created.retain(|created| {
        let mut of_its_type =
            state.objects().filter(|stored| stored.resource["type"].as_str() == Some(&created.type_name));
        !of_its_type.any(|stored| agree(&stored.instance["attributes"], &created.attributes))
    });
    created
}

/// Whether each primitive attribute of a stored object is as it was created.
fn agree(stored: &Json, created: &Json) -> bool {
    let is_primitive = |value: &Json| matches!(value, Json::Bool(_) | Json::Number(_) | Json::String(_));
    stored.members().iter().all(|(name, value)| !is_primitive(value) || created[name.as_str()] == *value)
}
