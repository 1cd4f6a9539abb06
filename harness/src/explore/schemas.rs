//! Asks providers for their schemas, without configuring them.

use std::sync::{Arc, Mutex};

use tfacc_proto::Schemas;
use tfacc_proto::host::{Connection, Launch};

use crate::case::provider::{Origin, Place};
use crate::settings::Settings;
use crate::supervisor::socket_dir;
use crate::support::event_loop::EventLoop;
use crate::support::lock;
use crate::support::wait::Deadline;

/// A large provider takes seconds to answer, so each is asked once for all examples.
#[derive(Default)]
pub(crate) struct Library(Mutex<Vec<(Origin, Arc<Schemas>)>>);

impl Library {
    /// None for a provider that is part of tfacc.
    pub fn schemas_of(&self, origin: &Origin, settings: &Settings) -> Result<Option<Arc<Schemas>>, String> {
        let Place::Binary(binary) = &origin.place else { return Ok(None) };
        let mut known = lock(&self.0);
        if let Some((_, schemas)) = known.iter().find(|(other, _)| other == origin) {
            return Ok(Some(Arc::clone(schemas)));
        }
        let scratch = socket_dir()?;
        let launch = Launch::new(binary)
            .current_dir(scratch.path())
            .sockets_in(scratch.path())
            .temp_dir(scratch.path())
            .timeout(settings.start_timeout);
        let schemas = ask(launch, Deadline::after(settings.step_timeout))
            .map_err(|error| format!("cannot get the schemas of the provider {}\n{error}", origin.name))?;
        known.push((origin.clone(), Arc::clone(&schemas)));
        Ok(Some(schemas))
    }
}

fn ask(launch: Launch, deadline: Deadline) -> Result<Arc<Schemas>, String> {
    let events = EventLoop::new().map_err(|error| error.to_string())?;
    let plugin = launch.start().map_err(|error| error.to_string())?;
    let asking = async {
        let connection = Connection::open(plugin.endpoint()).await.map_err(|error| error.to_string())?;
        let schemas = connection.schemas().await;
        connection.close().await;
        schemas.map_err(|errors| errors.to_string())
    };
    let answer = events.until(asking, deadline.reached());
    plugin.kill();
    answer.unwrap_or_else(|| Err("it did not answer within the time for a step".into()))
}
