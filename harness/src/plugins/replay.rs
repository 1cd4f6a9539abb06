//! Makes a process's read-only calls again, past the engine and the tap.

use std::collections::BTreeMap;
use std::sync::Arc;

use tfacc_proto::Schemas;
use tfacc_proto::host::{Call as Wire, Connection};
use tfacc_value::Diagnostic;

use super::call_log::{CallLog, Class, Instance, is_remote};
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
    breakdown: Option<String>,
}

/// Stands for one connection of the engine's.
struct Line {
    connection: Connection,
    schemas: Option<Arc<Schemas>>,
    /// Until it has been sent on this connection.
    configure: Option<Wire>,
    reads: Vec<Read>,
}

struct Read {
    wire: Wire,
    has_succeeded: bool,
}

impl Replay {
    /// Connects. An SDK provider makes a new instance for that; in any other, the reads reach the one that is there.
    pub async fn connect(&mut self, served: &Served, choice: &Choice<'_>) -> Result<(), String> {
        for instance in served.calls.instances() {
            let reads = self.choose(instance, choice, &served.calls);
            let has_own_instance = served.process.keeps_connections_apart() && !served.process.is_attached();
            let needs_instance = has_own_instance && instance.configure.is_some();
            if reads.is_empty() && !needs_instance {
                continue;
            }
            let connection =
                Connection::open(&served.process.endpoint).await.map_err(|error| error.detail)?;
            // Parallel tests may share the one object behind an attached provider.
            let configure = instance.configure.clone().filter(|_| !served.process.is_attached());
            self.lines.push(Line { connection, schemas: served.schemas.clone(), configure, reads });
            if needs_instance && let Some(line) = self.lines.last_mut() {
                line.configure().await?;
            }
        }
        Ok(())
    }

    /// Of a class with too many reads it takes every second, or third, and so on.
    fn choose(&mut self, instance: &Instance, choice: &Choice, calls: &CallLog) -> Vec<Read> {
        let mut reads = Vec::new();
        let mut met = BTreeMap::<&Class, usize>::new();
        for (class, wire) in instance.reads.iter().filter(|(class, _)| (choice.wanted)(class)) {
            let stride = calls.count(class).div_ceil(choice.most_of_a_class).max(1);
            let position = met.entry(class).or_default();
            if position.is_multiple_of(stride) {
                *self.calls_by_class.entry(class.clone()).or_default() += 1;
                reads.push(Read { wire: wire.clone(), has_succeeded: false });
            }
            *position += 1;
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
            self.breakdown = line.round().await?;
            if self.breakdown.is_some() {
                break;
            }
        }
        Ok(())
    }

    /// The error of a read that had succeeded before, as when a pool or a quota has run out. It ends its round.
    pub fn breakdown(&self) -> Option<&str> {
        self.breakdown.as_deref()
    }

    pub async fn close(&self) {
        for line in &self.lines {
            line.connection.close().await;
        }
    }
}

impl Line {
    /// Returns the breakdown, if there is one.
    async fn round(&mut self) -> Result<Option<String>, String> {
        for position in 0..self.reads.len() {
            let mut error = self.send(&self.reads[position].wire).await?;
            // A provider may keep its connections apart without saying so. This one then has no instance yet.
            let may_lack_instance = self.configure.is_some() && !self.has_reached_the_api();
            if error.is_some() && may_lack_instance {
                self.configure().await?;
                error = self.send(&self.reads[position].wire).await?;
            }
            match error {
                None => self.reads[position].has_succeeded = true,
                Some(error) if self.reads[position].has_succeeded => return Ok(Some(error.summary)),
                Some(_) => {}
            }
        }
        Ok(None)
    }

    fn has_reached_the_api(&self) -> bool {
        self.reads.iter().any(|read| read.has_succeeded && is_remote(read.wire.rpc))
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
