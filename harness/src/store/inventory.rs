//! Every object that a case has asked a provider to create, until a provider confirms that it is gone.
//!
//! It is a file of entries that only grows, and it depends on no engine and no state. A create is entered before it
//! is sent, so whatever dies or fills up later, the object can still be named.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tfacc_value::Json;

use super::likeness::{self, Key};
use crate::case::provider::{Origin, Place};
use crate::os::files::append_privately;
use crate::support::files::write_private;

/// Objects are numbered in the order of their creates.
pub(crate) type ObjectId = usize;
pub(crate) type SetupId = usize;

/// A provider with its configuration: all that is needed to reach an object again.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Setup {
    pub origin: Origin,
    /// The message of the Configure call, in base64.
    pub configure: String,
    /// The arguments that are set, as text. The message has more, which differs from phase to phase.
    pub arguments: String,
}

impl Setup {
    /// Whether both look for objects in the same place. They may be two releases of the provider.
    pub fn is_same_place(&self, other: &Self) -> bool {
        self.origin.name == other.origin.name
            && self.origin.env == other.origin.env
            && self.arguments == other.arguments
    }
}

/// An object as its provider last wrote it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Object {
    pub setup: SetupId,
    pub type_name: String,
    /// For people. It holds no secret.
    pub label: String,
    /// As a state file has them, but as text, since they may be nested deeper than an entry can be.
    pub attributes: String,
    /// In base64.
    pub private: String,
}

impl Object {
    pub fn attributes(&self) -> Json {
        self.attributes.parse().unwrap_or_default()
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Fate {
    Alive,
    /// Another configuration than its own did not find it, and may have looked in another place.
    MissedElsewhere,
    /// Another configuration than its own has deleted it, or something of the same name.
    DeletedElsewhere,
    NotFound,
    Deleted,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Entry {
    /// The case begins, and nothing exists yet.
    Began,
    /// The state may from now on hold objects that the case did not create.
    Adopted,
    Setup(SetupId, Setup),
    /// A create is about to be sent. The text names its object.
    Sent(ObjectId, String),
    /// The create has returned, and made nothing.
    MadeNothing(ObjectId),
    /// A create or an update has returned.
    Written(ObjectId, Object),
    /// The object has been seen with these values too.
    Seen(ObjectId, Key),
    Became(ObjectId, Fate),
}

struct Tracked {
    object: Object,
    fate: Fate,
}

impl Tracked {
    fn may_exist(&self) -> bool {
        !matches!(self.fate, Fate::NotFound | Fate::Deleted)
    }
}

#[derive(Default)]
pub(crate) struct Inventory {
    path: PathBuf,
    /// Whether the file lacks an entry, because a write has failed.
    is_behind: bool,
    has_begun: bool,
    has_adopted: bool,
    next_id: ObjectId,
    setups: BTreeMap<SetupId, Setup>,
    unanswered: BTreeMap<ObjectId, String>,
    objects: BTreeMap<ObjectId, Tracked>,
    /// Under all the values that each has had.
    by_key: HashMap<Key, BTreeSet<ObjectId>>,
}

impl Inventory {
    /// A missing file is an empty inventory.
    pub fn read(path: &Path) -> Result<Self, String> {
        let bytes = match fs::read(path) {
            Ok(bytes) => bytes,
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            Err(error) => return Err(format!("cannot read {}: {error}", path.display())),
        };
        let mut inventory = Self { path: path.into(), ..Self::default() };
        // A line that does not parse is one whose write was cut short.
        for entry in bytes.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()) {
            inventory.apply(entry);
        }
        Ok(inventory)
    }

    /// Enters what has happened. If the file cannot take it, this process still knows.
    pub fn note(&mut self, entry: Entry) {
        self.is_behind |= self.append(&entry).is_err();
        self.apply(entry);
    }

    /// Enters a create. If that fails, the create must not be sent.
    pub fn note_create(&mut self, label: String) -> io::Result<ObjectId> {
        let id = self.next_id;
        let entry = Entry::Sent(id, label);
        self.append(&entry)?;
        self.apply(entry);
        Ok(id)
    }

    pub fn note_adoption(&mut self) {
        if !self.has_adopted {
            self.note(Entry::Adopted);
        }
    }

    /// Enters `setup`, if it is new.
    pub fn id_of(&mut self, setup: &Setup) -> SetupId {
        let is_same = |known: &Setup| known.origin == setup.origin && known.is_same_place(setup);
        if let Some((id, _)) = self.setups.iter().find(|(_, known)| is_same(known)) {
            return *id;
        }
        let id = self.setups.last_key_value().map_or(0, |(last, _)| last + 1);
        self.note(Entry::Setup(id, setup.clone()));
        id
    }

    /// Enters that the provider `name` is now to be found in another place.
    pub fn move_provider(&mut self, name: &str, place: &Place) {
        for (id, mut setup) in self.setups.clone() {
            if setup.origin.name.eq_ignore_ascii_case(name) {
                setup.origin.place = place.clone();
                self.note(Entry::Setup(id, setup));
            }
        }
    }

    pub fn setup(&self, id: SetupId) -> Option<&Setup> {
        self.setups.get(&id)
    }

    /// The setup that made an object.
    pub fn setup_of(&self, id: ObjectId) -> Option<&Setup> {
        self.setup(self.objects.get(&id)?.object.setup)
    }

    pub fn is_in_place_of(&self, id: ObjectId, setup: &Setup) -> bool {
        self.setup_of(id).is_some_and(|own| own.is_same_place(setup))
    }

    /// Whether a state can hold no real object that is not here.
    pub fn is_complete(&self) -> bool {
        self.has_begun && !self.has_adopted
    }

    /// The creates that never returned. Nobody can know whether they made anything.
    pub fn unanswered(&self) -> Vec<String> {
        self.unanswered.values().cloned().collect()
    }

    /// The objects that may exist, the oldest first.
    pub fn existing(&self) -> Vec<ObjectId> {
        self.objects.iter().filter(|(_, tracked)| tracked.may_exist()).map(|(id, _)| *id).collect()
    }

    /// The objects whose delete has returned without an error.
    pub fn deleted(&self) -> Vec<ObjectId> {
        self.objects.iter().filter(|(_, tracked)| tracked.fate == Fate::Deleted).map(|(id, _)| *id).collect()
    }

    pub fn object(&self, id: ObjectId) -> Option<(&Object, Fate)> {
        self.objects.get(&id).map(|tracked| (&tracked.object, tracked.fate))
    }

    /// The object that a call under `setup` is about.
    pub fn find(&self, type_name: &str, attributes: &Json, setup: &Setup) -> Option<ObjectId> {
        let candidates = self.candidates(type_name, attributes);
        if let [only] = candidates[..] {
            return Some(only);
        }
        let text = attributes.to_string();
        candidates.into_iter().max_by_key(|id| {
            let Tracked { object, fate } = &self.objects[id];
            (self.is_in_place_of(*id, setup), *fate == Fate::Alive, object.attributes == text)
        })
    }

    /// The objects that may exist, and may be the one with these values.
    pub fn candidates(&self, type_name: &str, attributes: &Json) -> Vec<ObjectId> {
        if let Some(same) = self.by_key.get(&Key::of(type_name, attributes)) {
            return same.iter().copied().filter(|id| self.objects[id].may_exist()).collect();
        }
        // An upgrade or an import may have changed its values unseen.
        let resembles = |tracked: &Tracked| {
            tracked.may_exist()
                && tracked.object.type_name == type_name
                && likeness::resembles(&tracked.object.attributes(), attributes)
        };
        self.objects.iter().filter(|(_, tracked)| resembles(tracked)).map(|(id, _)| *id).collect()
    }

    /// Whether every object that had these values has been deleted, and there was one.
    pub fn has_deleted(&self, type_name: &str, attributes: &Json) -> bool {
        let same = self.by_key.get(&Key::of(type_name, attributes));
        same.is_some_and(|same| same.iter().all(|id| self.objects[id].fate == Fate::Deleted))
    }

    /// Whether a later create made this very object again, and that has been deleted since.
    pub fn was_remade_and_deleted(&self, id: ObjectId) -> bool {
        let Some(Tracked { object: old, .. }) = self.objects.get(&id) else { return false };
        let attributes = old.attributes();
        self.objects.range(id + 1..).any(|(_, new)| {
            new.fate == Fate::Deleted
                && self.setup(new.object.setup).is_some_and(|setup| self.is_in_place_of(id, setup))
                && new.object.type_name == old.type_name
                && likeness::is_part_of(&attributes, &new.object.attributes())
        })
    }

    /// Writes the file anew if it is behind, with only what may still exist.
    pub fn catch_up(&mut self) -> io::Result<()> {
        if !self.is_behind {
            return Ok(());
        }
        let existing = self.existing();
        if existing.is_empty() && self.unanswered.is_empty() {
            // Even a full disk allows this.
            return File::create(&self.path).map(drop);
        }
        let mut entries = vec![Entry::Adopted];
        entries.extend(self.setups.iter().map(|(id, setup)| Entry::Setup(*id, setup.clone())));
        entries.extend(self.unanswered.iter().map(|(id, label)| Entry::Sent(*id, label.clone())));
        entries.extend(existing.into_iter().map(|id| Entry::Written(id, self.objects[&id].object.clone())));
        let lines: io::Result<Vec<_>> = entries.iter().map(line_of).collect();
        write_private(&self.path, &lines?.concat())
    }

    /// The file is not kept open, since the census would find it.
    fn append(&self, entry: &Entry) -> io::Result<()> {
        append_privately(&self.path)?.write_all(&line_of(entry)?)
    }

    fn apply(&mut self, entry: Entry) {
        match entry {
            Entry::Began => self.has_begun = true,
            Entry::Adopted => self.has_adopted = true,
            Entry::Setup(id, setup) => {
                self.setups.insert(id, setup);
            }
            Entry::Sent(id, label) => {
                self.next_id = self.next_id.max(id + 1);
                self.unanswered.insert(id, label);
            }
            Entry::MadeNothing(id) => {
                self.unanswered.remove(&id);
            }
            Entry::Written(id, object) => self.apply_write(id, object),
            Entry::Seen(id, key) => {
                if self.objects.contains_key(&id) {
                    self.by_key.entry(key).or_default().insert(id);
                }
            }
            Entry::Became(id, fate) => {
                // The answer to its create may be the entry that the file lacks.
                if matches!(fate, Fate::Deleted | Fate::NotFound) {
                    self.unanswered.remove(&id);
                }
                if let Some(tracked) = self.objects.get_mut(&id) {
                    tracked.fate = fate;
                }
            }
        }
    }

    fn apply_write(&mut self, id: ObjectId, object: Object) {
        self.next_id = self.next_id.max(id + 1);
        self.unanswered.remove(&id);
        self.by_key.entry(Key::of(&object.type_name, &object.attributes())).or_default().insert(id);
        self.objects.insert(id, Tracked { object, fate: Fate::Alive });
    }
}

/// The line break comes first, so that an entry which was cut short cannot spoil the next.
fn line_of(entry: &Entry) -> io::Result<Vec<u8>> {
    let mut line = vec![b'\n'];
    serde_json::to_writer(&mut line, entry)?;
    Ok(line)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn setup(region: usize) -> Setup {
        Setup {
            origin: crate::case::provider::echo().origin,
            configure: String::new(),
            arguments: region.to_string(),
        }
    }

    fn create(inventory: &mut Inventory, region: usize, attributes: &str) -> ObjectId {
        let id = inventory.note_create("t.a".into()).unwrap();
        let setup = inventory.id_of(&setup(region));
        let attributes = attributes.into();
        let object =
            Object { setup, type_name: "t".into(), label: "t.a".into(), attributes, private: String::new() };
        inventory.note(Entry::Written(id, object));
        id
    }

    fn find(inventory: &Inventory, region: usize, attributes: &str) -> Option<ObjectId> {
        inventory.find("t", &attributes.parse().unwrap(), &setup(region))
    }

    #[test]
    fn a_file_that_is_cut_anywhere_loses_no_create_whose_entry_is_whole() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("objects");
        let mut inventory = Inventory::read(&path).unwrap();
        create(&mut inventory, 0, r#"{"id":"é"}"#);
        let whole = fs::read(&path).unwrap();
        let sent = line_of(&Entry::Sent(0, "t.a".into())).unwrap().len();
        for length in sent..=whole.len() {
            fs::write(&path, &whole[..length]).unwrap();
            create(&mut Inventory::read(&path).unwrap(), 0, r#"{"id":"later"}"#);
            let read = Inventory::read(&path).unwrap();
            assert_eq!(read.unanswered().len() + read.existing().len(), 2, "cut at {length}");
        }
    }

    #[test]
    fn a_call_is_about_the_object_of_its_own_configuration_and_values() {
        let folder = tempfile::tempdir().unwrap();
        let mut inventory = Inventory::read(&folder.path().join("objects")).unwrap();
        let east = create(&mut inventory, 0, r#"{"id":"x","path":"a"}"#);
        let west = create(&mut inventory, 1, r#"{"id":"x","path":"a"}"#);
        let other = create(&mut inventory, 1, r#"{"id":"x","path":"b"}"#);
        assert_eq!(find(&inventory, 0, r#"{"id":"x","path":"a"}"#), Some(east));
        assert_eq!(find(&inventory, 1, r#"{"id":"x","path":"a"}"#), Some(west));
        assert_eq!(find(&inventory, 1, r#"{"id":"y","path":"b"}"#), None);

        inventory.note(Entry::Became(other, Fate::Deleted));
        assert_eq!(
            find(&inventory, 1, r#"{"id":"x","path":"b"}"#),
            None,
            "a second delete retires no namesake"
        );
    }
}
