//! Reads objects of the inventory by asking their providers. The answers change neither the state nor the inventory.

use std::collections::BTreeMap;

use tfacc_proto::host::Connection;
use tfacc_proto::message::ReadRequest;
use tfacc_value::{Block, Value};
use tokio_util::sync::CancellationToken;

use super::removal::{Target, connect, setups_of};
use super::wiring::door_of;
use super::{Halt, Testbed};
use crate::plugins::calls::ASIDE;
use crate::plugins::set::Configurations;
use crate::store::inventory::{Object, ObjectId};

/// One object, and the provider that made it.
pub(crate) struct Reader<'a> {
    pub block: &'a Block,
    target: Target<'a>,
}

pub(crate) enum Answer {
    Gone,
    Found(Value),
    Error(String),
}

impl Reader<'_> {
    /// The object as its provider last wrote it.
    pub fn state(&self) -> &Value {
        &self.target.state
    }

    /// What a read answers when the state holds `state`.
    pub async fn read(&self, state: Value) -> Answer {
        let request = ReadRequest {
            type_name: self.target.type_name.into(),
            current_state: state,
            private: self.target.private.clone(),
            ..ReadRequest::default()
        };
        let answer = self.target.connection.about(ASIDE).read(request).await;
        match answer.diagnostics.iter().find(|diagnostic| diagnostic.is_error()) {
            Some(error) => Answer::Error(error.summary.clone()),
            None if answer.new_state.is_null() => Answer::Gone,
            None => Answer::Found(answer.new_state),
        }
    }
}

/// An object with the outcome of a question, which is an error if its provider could not be asked.
type Asked<T> = (Object, Result<T, String>);

/// Puts `question` about each of `objects`.
pub(crate) fn ask<T>(
    testbed: &mut Testbed,
    objects: &[ObjectId],
    question: impl AsyncFn(&Reader) -> T,
) -> Result<Vec<Asked<T>>, Halt> {
    testbed.report_exits();
    let mut doors = BTreeMap::new();
    for (id, setup) in setups_of(testbed.calls(), objects) {
        doors.insert(id, (door_of(testbed, setup.origin.clone())?.endpoint, setup));
    }
    testbed.plugins.expect(Configurations::Several);
    let inventory = testbed.calls().inventory();
    let objects: Vec<Object> =
        objects.iter().filter_map(|id| Some(inventory.object(*id)?.0.clone())).collect();
    drop(inventory);

    let asking = async {
        let mut outcomes = Vec::new();
        for (id, (endpoint, setup)) in doors {
            let connection = connect(&endpoint, &setup).await;
            for object in objects.iter().filter(|object| object.setup == id) {
                let outcome = match &connection {
                    Ok(connection) => ask_one(connection, object, &question).await,
                    Err(errors) => Err(errors.to_string()),
                };
                outcomes.push((object.clone(), outcome));
            }
            if let Ok(connection) = connection {
                connection.close().await;
            }
        }
        outcomes
    };
    let outcomes = testbed.wait_for(asking, &CancellationToken::new());
    testbed.examine_after(&outcomes);
    // No engine would send such a state, so a provider that dies of it is not to blame.
    testbed.plugins.remove_exited();
    let inspection = &testbed.workspace.inspection;
    if !inspection.has_aliases && !inspection.partial {
        testbed.plugins.expect(Configurations::One);
    }
    outcomes
}

async fn ask_one<T>(
    connection: &Connection,
    object: &Object,
    question: &impl AsyncFn(&Reader) -> T,
) -> Result<T, String> {
    let target = Target::new(connection, object).await.map_err(|errors| errors.to_string())?;
    let schemas = connection.schemas().await.map_err(|error| error.to_string())?;
    let schema = schemas.resources.get(&object.type_name).ok_or("its provider no longer has that type")?;
    Ok(question(&Reader { block: &schema.block, target }).await)
}
