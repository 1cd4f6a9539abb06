//! Makes a process's read-only calls again, past the engine and the tap.

use std::collections::BTreeMap;
use std::sync::Arc;

use tfacc_proto::Schemas;
use tfacc_proto::host::{Call as Wire, Connection};
use tfacc_value::Diagnostic;

use super::call_log::{CallLog, Class, Instance};
use super::contents::error_in;
use super::process::PluginProcess;

/// A process, and the calls that it answered in one operation.
pub(crate) struct Served {
    pub process: Arc<PluginProcess>,
    pub schemas: Option<Arc<Schemas>>,
    pub calls: CallLog,
}

/// Which reads to make again.
pub(crate) struct Choice<'a> {
    pub wanted: &'a dyn Fn(&Class) -> bool,
    pub most_of_a_class: usize,
}

impl Choice<'_> {
    pub const ALL: Choice<'static> = Choice { wanted: &|_| true, most_of_a_class: usize::MAX };
}

/// Connections on which reads can be made again. Close it, or they show in the census.
#[derive(Default)]
pub(crate) struct Replay {
    lines: Vec<Line>,
    calls_by_class: BTreeMap<Class, usize>,
}

/// Stands for one connection of the engine's.
struct Line {
    connection: Connection,
    schemas: Option<Arc<Schemas>>,
    /// Until it has been sent on this connection.
    configure: Option<Wire>,
    reads: Vec<Wire>,
}

impl Replay {
    /// Connects. An SDK provider makes a new instance for that; in any other, the reads reach the one that is there.
    pub async fn connect(&mut self, served: &Served, choice: &Choice<'_>) -> Result<(), String> {
        for instance in served.calls.instances() {
            let reads = self.choose(instance, choice);
            let needs_instance = served.process.keeps_connections_apart() && instance.configure.is_some();
            if reads.is_empty() && !needs_instance {
                continue;
            }
            let connection =
                Connection::open(&served.process.endpoint).await.map_err(|error| error.detail)?;
            let configure = instance.configure.clone();
            self.lines.push(Line { connection, schemas: served.schemas.clone(), configure, reads });
            if needs_instance && let Some(line) = self.lines.last_mut() {
                line.configure().await?;
            }
        }
        Ok(())
    }

    fn choose(&mut self, instance: &Instance, choice: &Choice) -> Vec<Wire> {
        let mut reads = Vec::new();
        for (class, wire) in instance.reads.iter().filter(|(class, _)| (choice.wanted)(class)) {
            let chosen = self.calls_by_class.entry(class.clone()).or_default();
            if *chosen < choice.most_of_a_class {
                *chosen += 1;
                reads.push(wire.clone());
            }
        }
        reads
    }

    pub fn calls_in_a_round(&self) -> usize {
        self.calls_by_class.values().sum()
    }

    /// How often a round makes its commonest class of call.
    pub fn most_of_one_class(&self) -> usize {
        self.calls_by_class.values().copied().max().unwrap_or(0)
    }

    /// Makes each read once, one after another.
    pub async fn round(&mut self) -> Result<(), String> {
        for line in &mut self.lines {
            line.round().await?;
        }
        Ok(())
    }

    pub async fn close(&self) {
        for line in &self.lines {
            line.connection.close().await;
        }
    }
}

impl Line {
    async fn round(&mut self) -> Result<(), String> {
        for position in 0..self.reads.len() {
            let error = self.send(&self.reads[position]).await?;
            // A provider may keep its connections apart without saying so. This one then has no instance yet.
            if error.is_some() && self.configure.is_some() {
                self.configure().await?;
                self.send(&self.reads[position]).await?;
            }
        }
        Ok(())
    }

    async fn configure(&mut self) -> Result<(), String> {
        let Some(wire) = self.configure.take() else { return Ok(()) };
        match self.send(&wire).await? {
            Some(error) => Err(format!("the provider could not be configured again: {}", error.summary)),
            None => Ok(()),
        }
    }

    /// Returns the first error among the answer's diagnostics.
    async fn send(&self, wire: &Wire) -> Result<Option<Diagnostic>, String> {
        let connection = match &wire.address {
            Some(address) => self.connection.about(address),
            None => self.connection.clone(),
        };
        let reply = connection.send(wire.rpc, wire.bytes.clone()).await;
        let reply = reply.map_err(|status| format!("{} failed: {}", wire.rpc, status.message()))?;
        let Some(schemas) = &self.schemas else { return Ok(None) };
        Ok(error_in(wire, &reply, schemas))
    }
}
