//! Deletes objects of the inventory by asking their providers, with no engine, configuration or state.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use tfacc_proto::host::{Connection, Endpoint};
use tfacc_proto::message::{ApplyRequest, ReadRequest};
use tfacc_value::{Diagnostic, Diagnostics, Value};
use tokio_util::sync::CancellationToken;

use super::wiring::door_of;
use super::{Halt, Testbed};
use crate::driver::Outcome;
use crate::plugins::calls::Calls;
use crate::plugins::set::Configurations;
use crate::report::Phase;
use crate::store::inventory::{Entry, Fate, Object, ObjectId, Setup, SetupId};

/// Deletes `objects`, the newest first. Each is reached with the provider configuration that made it.
pub(crate) fn remove(testbed: &mut Testbed, mut objects: Vec<ObjectId>) -> Result<(), Halt> {
    objects.retain(|id| !retire_if_remade(testbed.calls(), *id));
    if objects.is_empty() {
        return Ok(());
    }
    testbed.clock.enter(Phase::Destroy);
    let mut doors = BTreeMap::new();
    for (id, setup) in setups_of(testbed.calls(), &objects) {
        doors.insert(id, (door_of(testbed, setup.origin.clone())?.endpoint, setup));
    }
    testbed.plugins.expect(Configurations::Several);

    let calls = testbed.plugins.calls().clone();
    let stop = CancellationToken::new();
    // An object that is gone already, or that another still needs, is no fault of the provider's.
    let a_delete_had_failed = calls.a_delete_failed.load(Ordering::Relaxed);
    let diagnostics = testbed.wait_for(remove_all(&calls, doors, objects, &stop), &stop);
    calls.a_delete_failed.store(a_delete_had_failed, Ordering::Relaxed);
    let outcome =
        diagnostics.and_then(|diagnostics| testbed.record(Outcome { diagnostics, ..Outcome::default() }));
    testbed.examine_after(&outcome);
    outcome.map(drop)
}

fn retire_if_remade(calls: &Calls, id: ObjectId) -> bool {
    let mut inventory = calls.inventory();
    let is_gone = inventory.was_remade_and_deleted(id);
    if is_gone {
        inventory.note(Entry::Became(id, Fate::Deleted));
    }
    is_gone
}

pub(super) fn setups_of(calls: &Calls, objects: &[ObjectId]) -> BTreeMap<SetupId, Setup> {
    let inventory = calls.inventory();
    let mut setups = BTreeMap::new();
    for (object, _) in objects.iter().filter_map(|id| inventory.object(*id)) {
        if let Some(setup) = inventory.setup(object.setup) {
            setups.entry(object.setup).or_insert_with(|| setup.clone());
        }
    }
    setups
}

/// Returns the errors of the last round. An update may have made an old object depend on a newer one, so rounds go
/// on for as long as each deletes something.
async fn remove_all(
    calls: &Calls,
    doors: BTreeMap<SetupId, (Endpoint, Setup)>,
    mut waiting: Vec<ObjectId>,
    stop: &CancellationToken,
) -> Vec<Diagnostic> {
    let mut connections = BTreeMap::new();
    for (id, (endpoint, setup)) in doors {
        connections.insert(id, connect(&endpoint, &setup).await);
    }
    waiting.reverse();
    let mut errors = Vec::new();
    while !waiting.is_empty() {
        errors.clear();
        let mut failed = Vec::new();
        for &id in waiting.iter().take_while(|_| !stop.is_cancelled()) {
            if let Err(more) = remove_one(calls, &connections, id).await {
                errors.extend(more);
                failed.push(id);
            }
        }
        if failed.len() == waiting.len() {
            break;
        }
        waiting = failed;
    }
    for connection in connections.values().flatten() {
        connection.close().await;
    }
    errors
}

pub(super) async fn connect(endpoint: &Endpoint, setup: &Setup) -> Result<Connection, Diagnostics> {
    let unusable =
        |why: String| Diagnostic::error(format!("Cannot configure {} again", setup.origin.name), why);
    let message = STANDARD.decode(&setup.configure).map_err(|error| unusable(error.to_string()))?;
    let connection = Connection::open(endpoint).await?;
    if let Err(error) = connection.configure_with(message.into()).await {
        connection.close().await;
        return Err(error);
    }
    Ok(connection)
}

async fn remove_one(
    calls: &Calls,
    connections: &BTreeMap<SetupId, Result<Connection, Diagnostics>>,
    id: ObjectId,
) -> Result<(), Diagnostics> {
    let found = calls.inventory().object(id).map(|(object, fate)| (object.clone(), fate));
    let Some((object, fate)) = found.filter(|(_, fate)| !matches!(fate, Fate::NotFound | Fate::Deleted))
    else {
        return Ok(());
    };
    let Some(connection) = connections.get(&object.setup) else { return Ok(()) };
    let target = match connection {
        Ok(connection) => Target::new(connection, &object).await,
        Err(errors) => Err(errors.clone()),
    };
    let exists = match &target {
        Ok(target) if fate != Fate::Alive => target.exists().await,
        _ => None,
    };
    let new_fate = match (exists, fate) {
        (Some(false), _) => Fate::NotFound,
        // Its own configuration may have had credentials for one operation only. Nothing speaks against the delete.
        (None, Fate::DeletedElsewhere) => Fate::Deleted,
        _ => target?.delete().await?,
    };
    calls.inventory().note(Entry::Became(id, new_fate));
    Ok(())
}

/// An object, and a connection to its provider.
pub(super) struct Target<'a> {
    pub connection: &'a Connection,
    pub type_name: &'a str,
    pub state: Value,
    pub private: Vec<u8>,
}

impl<'a> Target<'a> {
    pub async fn new(connection: &'a Connection, object: &'a Object) -> Result<Self, Diagnostics> {
        let unusable = |why: String| Diagnostic::error(format!("Cannot delete {}", object.label), why);
        let schemas = connection.schemas().await?;
        let schema = schemas.resources.get(&object.type_name);
        let schema = schema.ok_or_else(|| unusable("Its provider no longer has that type.".into()))?;
        let state = Value::from_stored_json(&object.attributes(), &schema.block.implied_type());
        Ok(Self {
            connection,
            type_name: &object.type_name,
            state: state.map_err(|error| unusable(error.to_string()))?,
            private: STANDARD.decode(&object.private).map_err(|error| unusable(error.to_string()))?,
        })
    }

    /// None if the provider cannot tell.
    async fn exists(&self) -> Option<bool> {
        let request = ReadRequest {
            type_name: self.type_name.into(),
            current_state: self.state.clone(),
            private: self.private.clone(),
            ..ReadRequest::default()
        };
        let answer = self.connection.read(request).await;
        (!answer.diagnostics.has_errors()).then(|| !answer.new_state.is_null())
    }

    async fn delete(&self) -> Result<Fate, Diagnostics> {
        let request = ApplyRequest {
            type_name: self.type_name.into(),
            prior_state: self.state.clone(),
            planned_state: Value::null(self.state.ty()),
            config: Value::null(self.state.ty()),
            planned_private: self.private.clone(),
            ..ApplyRequest::default()
        };
        let mut answer = self.connection.apply(request).await;
        if !answer.diagnostics.has_errors() && answer.new_state.is_null() {
            return Ok(Fate::Deleted);
        }
        if self.exists().await == Some(false) {
            return Ok(Fate::NotFound);
        }
        if !answer.diagnostics.has_errors() {
            let detail = format!("The provider answered the delete of a {} with an object.", self.type_name);
            answer.diagnostics.push(Diagnostic::error("The object was not deleted", detail));
        }
        Err(answer.diagnostics)
    }
}
