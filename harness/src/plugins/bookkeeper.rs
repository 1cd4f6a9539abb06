//! Keeps the inventory in step with the calls to one provider.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use tfacc_proto::host::Call as Wire;
use tfacc_proto::message::{ApplyRequest, ApplyResponse, ReadRequest, ReadResponse, StoredState};
use tfacc_value::{Block, Json, Value, quote};

use super::calls::Calls;
use crate::case::provider::Origin;
use crate::store::inventory::{Entry, Fate, Inventory, Object, ObjectId, Setup};
use crate::store::likeness::Key;
use crate::support::lock;

/// A label shows no more attributes, and none that is longer.
const MOST_HINTS: usize = 3;
const LONGEST_HINT: usize = 200;

pub(super) struct Bookkeeper {
    origin: Origin,
    calls: Arc<Calls>,
    /// By connection.
    setups: Mutex<HashMap<u64, Arc<Setup>>>,
    /// The objects of the creates in flight, by call.
    creating: Mutex<HashMap<u64, ObjectId>>,
}

/// A call about one resource, and that resource's schema.
#[derive(Clone, Copy)]
pub(super) struct ResourceCall<'a> {
    pub wire: &'a Wire,
    pub type_name: &'a str,
    pub block: &'a Block,
}

impl ResourceCall<'_> {
    /// `value` as a state file would have it.
    fn attributes(&self, value: &Value) -> Option<Json> {
        let kept = self.block.replace_where(value, &|it| it.write_only, &|it| Value::null(it.ty()));
        tfacc_engine::storable(&kept).to_stored_json(&self.block.implied_type()).ok()
    }
}

impl Bookkeeper {
    pub fn new(origin: Origin, calls: Arc<Calls>) -> Self {
        Self { origin, calls, setups: Mutex::default(), creating: Mutex::default() }
    }

    pub fn configuring(&self, wire: &Wire, config: Option<&Value>) {
        let configure = STANDARD.encode(&wire.bytes);
        let arguments = config.map_or_else(|| configure.clone(), arguments_in);
        let setup = Setup { origin: self.origin.clone(), configure, arguments };
        lock(&self.setups).insert(wire.connection, Arc::new(setup));
    }

    /// An error means that the create must not be sent.
    pub fn creating(&self, call: ResourceCall, planned: Option<&Value>) -> io::Result<()> {
        let label = match (&call.wire.address, planned) {
            (Some(address), _) => address.clone(),
            (None, Some(planned)) => self.label(call, planned),
            (None, None) => call.type_name.into(),
        };
        let id = self.calls.inventory().note_create(label)?;
        lock(&self.creating).insert(call.wire.id, id);
        Ok(())
    }

    /// An answer that cannot be stored leaves its create on record as unanswered.
    pub fn applied(&self, call: ResourceCall, asked: Option<&ApplyRequest>, answer: &ApplyResponse) {
        let created = lock(&self.creating).remove(&call.wire.id);
        let Some(setup) = self.setup_of(call) else { return };
        let changed = || find(&self.calls.inventory(), call, &asked?.prior_state, &setup);
        let Some(id) = created.or_else(changed) else { return };
        if !answer.new_state.is_null() {
            self.written(id, call, &setup, answer);
        } else if created.is_some() {
            self.calls.inventory().note(Entry::MadeNothing(id));
        } else if asked.is_some_and(|asked| asked.planned_state.is_null()) && !answer.diagnostics.has_errors()
        {
            gone(&mut self.calls.inventory(), id, &setup, Fate::Deleted, Fate::DeletedElsewhere);
        }
    }

    pub fn read(&self, call: ResourceCall, asked: &ReadRequest, answer: &ReadResponse) {
        let Some(setup) = self.setup_of(call) else { return };
        if answer.new_state == asked.current_state
            || answer.diagnostics.has_errors()
            || answer.deferred.is_some()
        {
            return;
        }
        let mut inventory = self.calls.inventory();
        let Some(id) = find(&inventory, call, &asked.current_state, &setup) else { return };
        if answer.new_state.is_null() {
            gone(&mut inventory, id, &setup, Fate::NotFound, Fate::MissedElsewhere);
        } else if let Some(attributes) = call.attributes(&answer.new_state) {
            inventory.note(Entry::Seen(id, Key::of(call.type_name, &attributes)));
        }
    }

    /// An upgrade or a move has given the stored object `old` other values, and perhaps another type.
    pub fn converted(&self, call: ResourceCall, old_type: &str, old: &StoredState, new: &Value) {
        let (Ok(old), Some(new)) = (Json::from_slice(&old.json), call.attributes(new)) else { return };
        let mut inventory = self.calls.inventory();
        // An engine asks an unconfigured provider to move, so nothing tells namesakes apart here.
        for id in inventory.candidates(old_type, &old) {
            inventory.note(Entry::Seen(id, Key::of(call.type_name, &new)));
        }
    }

    fn written(&self, id: ObjectId, call: ResourceCall, writer: &Setup, answer: &ApplyResponse) {
        let Some(attributes) = call.attributes(&answer.new_state) else { return };
        let label = self.label(call, &answer.new_state);
        let mut inventory = self.calls.inventory();
        // An object stays with the configuration that made it, since another may have found a namesake.
        let setup = match inventory.setup_of(id).filter(|own| !own.is_same_place(writer)).cloned() {
            None => inventory.id_of(writer),
            Some(own) if own.origin == writer.origin => inventory.id_of(&own),
            // Its own release of the provider could not read these values.
            Some(_) => return inventory.note(Entry::Seen(id, Key::of(call.type_name, &attributes))),
        };
        let private = STANDARD.encode(&answer.private);
        let type_name = call.type_name.into();
        inventory.note(Entry::Written(
            id,
            Object { setup, type_name, label, attributes: attributes.to_string(), private },
        ));
    }

    fn setup_of(&self, call: ResourceCall) -> Option<Arc<Setup>> {
        lock(&self.setups).get(&call.wire.connection).cloned()
    }

    /// Names an object by its ID, or else by what its configuration had to say. A CLI gives no address.
    fn label(&self, call: ResourceCall, value: &Value) -> String {
        let attributes = &call.block.attributes;
        let hint = |name: &String| {
            let text =
                value.get(name)?.as_str().filter(|text| !text.is_empty() && text.len() <= LONGEST_HINT)?;
            let is_secret = attributes[name].sensitive
                || attributes[name].write_only
                || self.calls.secrets.with(|secrets| secrets.are_in(text));
            (!is_secret).then(|| format!("{name} = {}", quote(text)))
        };
        let with_hints = |wanted: &dyn Fn(&str) -> bool| -> Vec<_> {
            attributes.keys().filter(|name| wanted(name)).filter_map(hint).take(MOST_HINTS).collect()
        };
        let mut hints = with_hints(&|name| name == "id");
        if hints.is_empty() {
            hints = with_hints(&|name| name == "name" || attributes[name].required);
        }
        let subject = call.wire.address.as_deref().unwrap_or(call.type_name);
        if hints.is_empty() { subject.into() } else { format!("{subject} with {}", hints.join(", ")) }
    }
}

fn find(inventory: &Inventory, call: ResourceCall, value: &Value, setup: &Setup) -> Option<ObjectId> {
    inventory.find(call.type_name, &call.attributes(value)?, setup)
}

/// Only the configuration that made an object can confirm that it is gone.
fn gone(inventory: &mut Inventory, id: ObjectId, setup: &Setup, in_its_place: Fate, elsewhere: Fate) {
    let was_deleted = matches!(inventory.object(id), Some((_, Fate::DeletedElsewhere)));
    if inventory.is_in_place_of(id, setup) {
        inventory.note(Entry::Became(id, in_its_place));
    } else if !was_deleted {
        inventory.note(Entry::Became(id, elsewhere));
    }
}

/// Without those that are not set, since each release of a provider has others.
fn arguments_in(config: &Value) -> String {
    let entries = config.entries().into_iter().flatten();
    let set = entries.filter(|(_, value)| !value.is_null() && value.length() != Some(0));
    Value::object(set.map(|(name, value)| (name, value.unmarked_deep()))).to_string()
}
