//! The processes of one provider, and which of them serves each connection.
//!
//! Terraform starts a process for each provider configuration in each phase. A pool uses one again only where the
//! provider could not tell: for an equal configuration, after an instance that left nothing behind, and never after
//! Stop. The census retires a process that holds anything.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use leakcheck::{Probe, Rules};
use tfacc_proto::grpc::Status;
use tfacc_proto::host::{Call as Wire, Connection, Endpoint, Reply, Router};
use tfacc_proto::message::Request;
use tfacc_proto::{BoxFuture, Bytes, Rpc, Schemas};
use tfacc_value::Value;

use super::calls::Calls;
use super::launcher::Launcher;
use super::process::{PluginProcess, Role};
use super::shared_answers::Question;
use super::spares::Spares;
use super::validations::Validations;
use crate::case::provider::{Origin, Place};
use crate::support::lock;

/// How long the instance of a phase that has just ended has to wind down, before the next phase's is configured.
const HANDOVER: Duration = Duration::from_millis(20);
const CLOSING: Duration = Duration::from_secs(2);

/// How many configurations of a provider an operation may use.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Configurations {
    /// So a second Configure means that the engine has gone on to its next phase.
    One,
    #[default]
    Several,
}

pub(super) struct Pool {
    origin: Origin,
    launcher: Arc<Launcher>,
    calls: Arc<Calls>,
    schemas: OnceLock<Arc<Schemas>>,
    /// Their message, if it was slow to come. It is offered to other cases once it is known to be sound.
    slow_schemas: Mutex<Option<Bytes>>,
    pub validations: Validations,
    pub spares: Option<Spares>,
    state: Mutex<State>,
    /// Held while a process is chosen, so that calls which arrive together start only one.
    choosing: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct State {
    members: Vec<Member>,
    routes: HashMap<u64, Arc<PluginProcess>>,
    configurations: Configurations,
    /// Those of retired processes. A successor inherits one, since a plan may name a file in it.
    free_temp_dirs: Vec<PathBuf>,
    /// Set once the provider has shown that it cannot be configured twice in one process.
    single_use: bool,
    /// Whether a process that is not on our SDK has been configured twice.
    has_reused: bool,
}

struct Member {
    process: Arc<PluginProcess>,
    configuration: Option<Value>,
    times_configured: usize,
    /// Whether a connection of the operation under way has configured it.
    taken: bool,
    used_in_step: bool,
    /// Whether it may have cached something that is no longer true.
    is_stale: bool,
}

impl Pool {
    pub fn new(origin: Origin, launcher: Arc<Launcher>, calls: Arc<Calls>) -> Self {
        Self {
            spares: Spares::of(&origin, &launcher, &calls),
            origin,
            launcher,
            calls,
            schemas: OnceLock::new(),
            slow_schemas: Mutex::default(),
            validations: Validations::default(),
            state: Mutex::default(),
            choosing: tokio::sync::Mutex::default(),
        }
    }

    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    pub fn schemas(&self) -> Option<&Arc<Schemas>> {
        self.schemas.get()
    }

    pub fn note_slow_schemas(&self, answer: &Bytes) {
        if self.schemas().is_none() {
            *lock(&self.slow_schemas) = Some(answer.clone());
        }
    }

    pub fn learn(&self, schemas: Arc<Schemas>) {
        let slow = lock(&self.slow_schemas).take();
        if let Some(answer) = slow.filter(|_| schemas.capabilities.get_provider_schema_optional) {
            let question = Question { origin: &self.origin, rpc: Rpc::GetProviderSchema, request: &[] };
            self.calls.shared_answers.offer(&question, &answer);
        }
        let _ = self.schemas.set(schemas);
    }

    pub fn expect(&self, configurations: Configurations) {
        lock(&self.state).configurations = configurations;
    }

    pub fn processes(&self) -> Vec<Arc<PluginProcess>> {
        lock(&self.state).members.iter().map(|member| Arc::clone(&member.process)).collect()
    }

    pub fn add(&self, process: Arc<PluginProcess>) {
        if process.role == Role::Provider && process.keeps_connections_apart() && !process.hold_instances() {
            self.calls.note_unchecked(format!(
                "in the provider {}, what an instance holds until it closes: its SDK is older than this tfacc",
                process.name
            ));
        }
        let member = Member {
            process,
            configuration: None,
            times_configured: 0,
            taken: false,
            used_in_step: false,
            is_stale: false,
        };
        lock(&self.state).members.push(member);
    }

    /// Starts one more child.
    pub async fn start(&self, role: Role) -> Result<Arc<PluginProcess>, String> {
        let Place::Binary(binary) = &self.origin.place else {
            return Err(format!("the provider {} is no longer served", self.origin.name));
        };
        let inherited = lock(&self.state).free_temp_dirs.pop();
        let temp_dir = inherited.map_or_else(|| self.launcher.new_temp_dir(), Ok)?;
        let process = match self.take_spare(&temp_dir).await {
            Some(spare) => spare,
            None => self.launcher.start(&self.origin, binary, role, temp_dir.clone()).await?,
        };
        if let Some(spares) = &self.spares {
            spares.note_start(&temp_dir);
        }
        self.add(Arc::clone(&process));
        // Terraform asks each process for its schemas, unless the provider says that it does not depend on that.
        if self.schemas().is_some_and(|schemas| !schemas.capabilities.get_provider_schema_optional) {
            let _ = send(&process, Rpc::GetProviderSchema, Bytes::new()).await;
        }
        Ok(process)
    }

    async fn take_spare(&self, temp_dir: &Path) -> Option<Arc<PluginProcess>> {
        self.spares.as_ref()?.take(temp_dir).await
    }

    /// Starts a process for each of the next `operations`, unless one process will serve them all.
    pub fn start_spares(&self, operations: usize) {
        let Some(spares) = &self.spares else { return };
        let state = lock(&self.state);
        if state.configurations == Configurations::Several || (state.has_reused && !state.single_use) {
            return;
        }
        // Each successor inherits the temporary folder.
        let (count, temp_dir) = match &state.members[..] {
            [] => (operations, state.free_temp_dirs.last()),
            [only] if !only.process.keeps_connections_apart() => {
                (operations.saturating_sub(1), only.process.child().map(|child| &child.temp_dir))
            }
            _ => return,
        };
        if let Some(temp_dir) = temp_dir {
            spares.start(count, temp_dir);
        }
    }

    /// Takes a process out of use. Returns whether it was one of this pool's.
    pub fn remove(&self, process: &PluginProcess) -> bool {
        let mut state = lock(&self.state);
        let Some(position) = state.members.iter().position(|member| member.process.id == process.id) else {
            return false;
        };
        state.members.remove(position);
        state.routes.retain(|_, routed| routed.id != process.id);
        state.free_temp_dirs.extend(process.child().map(|child| child.temp_dir.clone()));
        true
    }

    async fn retire(&self, process: &PluginProcess) {
        self.remove(process);
        self.launcher.children.adopt(process.shut_down().await);
    }

    /// Frees the processes for the next operation's connections.
    pub fn end_operation(&self) {
        let mut state = lock(&self.state);
        state.routes.clear();
        for member in &mut state.members {
            member.taken = false;
        }
    }

    /// Returns the stale processes, and those whose configuration the step did not use, though it used another.
    pub fn end_step(&self) -> Vec<Arc<PluginProcess>> {
        let members = &mut lock(&self.state).members;
        let any_used = members.iter().any(|member| member.used_in_step);
        let mut unused = Vec::new();
        for member in members {
            let is_done = member.is_stale || (any_used && !member.used_in_step);
            if is_done {
                unused.push(Arc::clone(&member.process));
            }
            member.used_in_step = false;
        }
        unused
    }

    /// Configures none of today's processes again, since a variable of the whole process may hold a cache.
    pub fn distrust_processes(&self) {
        self.validations.forget();
        for member in &mut lock(&self.state).members {
            member.is_stale = member.times_configured > 0 && !member.process.keeps_connections_apart();
        }
    }

    /// From now on, configures each process once, as Terraform does. Returns whether any had been configured twice.
    pub fn stop_reusing(&self) -> bool {
        let mut state = lock(&self.state);
        let is_news = !state.single_use && state.has_reused;
        state.single_use |= is_news;
        is_news
    }

    /// Returns the process that had the call.
    pub fn call_ended(&self, id: u64) -> Option<Arc<PluginProcess>> {
        self.processes().into_iter().find(|process| process.call_ended(id))
    }

    /// Makes a Configure call that failed in `process` again, as Terraform would have made it.
    ///
    /// Terraform never configures a process twice, nor one that has not validated, so a provider need not bear that.
    pub async fn configure_afresh(&self, process: &PluginProcess, wire: &Wire) -> Option<Reply> {
        let is_reused = |member: &Member| member.process.id == process.id && member.times_configured > 1;
        let was_reused = lock(&self.state).members.iter().any(is_reused);
        let validation = self.validations.latest_of(wire.connection);
        let has_validated = validation.as_ref().is_none_or(|it| it.process == Some(process.id));
        if process.keeps_connections_apart() || (!was_reused && has_validated) {
            return None;
        }
        self.validations.always_ask();
        lock(&self.state).single_use |= was_reused;
        self.retire(process).await;
        let fresh = self.choose(wire.connection, Some(wire)).await.ok()?;
        if let Some(validation) = validation {
            let _ = send(&fresh, Rpc::ValidateProviderConfig, validation.request).await;
        }
        fresh.call_began(wire, None);
        let reply = send(&fresh, wire.rpc, wire.bytes.clone()).await;
        fresh.call_ended(wire.id);
        Some(reply)
    }

    /// Its future is made for every call, so those of starting and retiring, which are large and rare, are boxed.
    async fn choose(&self, connection: u64, wire: Option<&Wire>) -> Result<Arc<PluginProcess>, String> {
        let configure = wire.filter(|wire| wire.rpc == Rpc::ConfigureProvider);
        let routed = lock(&self.state).routes.get(&connection).cloned();
        if let (Some(process), None) = (routed, configure) {
            return Ok(process);
        }
        let _choosing = self.choosing.lock().await;
        let process = match configure {
            Some(wire) => self.take_for(self.configuration_in(wire)).await?,
            None => self.any_process().await?,
        };
        lock(&self.state).routes.insert(connection, Arc::clone(&process));
        Ok(process)
    }

    /// For schemas, validation and functions, which need no configuration.
    async fn any_process(&self) -> Result<Arc<PluginProcess>, String> {
        match self.processes().into_iter().find(|process| process.takes_calls()) {
            Some(process) => Ok(process),
            None => Box::pin(self.start(Role::Provider)).await,
        }
    }

    fn configuration_in(&self, wire: &Wire) -> Option<Value> {
        match wire.request(self.schemas()?).ok()?? {
            Request::ConfigureProvider(request) => Some(request.config),
            _ => None,
        }
    }

    async fn take_for(&self, configuration: Option<Value>) -> Result<Arc<PluginProcess>, String> {
        self.end_earlier_phase().await;
        loop {
            if let Some(process) = lock(&self.state).take(&configuration) {
                return Ok(process);
            }
            // A new process suits any configuration.
            let started = Box::pin(self.start(Role::Provider)).await?;
            if let Some(obituary) = started.obituary() {
                return Err(obituary);
            }
        }
    }

    /// Ends the instance of the operation's first phase, which may hold a lock or a port that the next one needs.
    async fn end_earlier_phase(&self) {
        let freed = lock(&self.state).free_earlier_phase();
        for process in freed {
            if process.keeps_connections_apart() {
                process.release_instances(CLOSING);
            } else if !is_clean(&process) {
                Box::pin(self.retire(&process)).await;
            }
        }
    }
}

impl State {
    fn take(&mut self, configuration: &Option<Value>) -> Option<Arc<PluginProcess>> {
        let suits = |member: &&mut Member| {
            let is_new = member.times_configured == 0;
            let is_same = configuration.is_some() && member.configuration == *configuration;
            let is_free = !member.taken && !member.is_stale && !self.single_use;
            let may_configure = is_new || (is_same && is_free) || member.process.keeps_connections_apart();
            may_configure && member.process.takes_calls()
        };
        let member = self.members.iter_mut().find(suits)?;
        member.configuration = configuration.clone();
        member.times_configured += 1;
        self.has_reused |= member.times_configured > 1 && !member.process.keeps_connections_apart();
        member.taken = true;
        member.used_in_step = true;
        Some(Arc::clone(&member.process))
    }

    fn free_earlier_phase(&mut self) -> Vec<Arc<PluginProcess>> {
        let mut freed = Vec::new();
        for member in &mut self.members {
            if member.taken && self.configurations == Configurations::One {
                member.taken = false;
                freed.push(Arc::clone(&member.process));
            }
        }
        freed
    }
}

impl Router for Pool {
    fn route<'a>(
        &'a self,
        connection: u64,
        wire: Option<&'a Wire>,
    ) -> BoxFuture<'a, Result<Endpoint, Status>> {
        Box::pin(async move {
            let process = self.choose(connection, wire).await.map_err(Status::unavailable)?;
            if let Some(wire) = wire {
                let action = self.calls.action_of(wire.id);
                process.admit(wire, action).await;
                process.call_began(wire, action);
            }
            Ok(process.endpoint.clone())
        })
    }
}

fn is_clean(process: &PluginProcess) -> bool {
    process.child().is_none_or(|child| child.view().settle(HANDOVER, &Rules::default()).is_clean())
}

pub(super) async fn send(process: &PluginProcess, rpc: Rpc, message: Bytes) -> Reply {
    let opened = Connection::open(&process.endpoint).await;
    let connection = opened.map_err(|error| Status::unavailable(error.detail))?;
    let reply = connection.send(rpc, message).await;
    connection.close().await;
    reply
}
