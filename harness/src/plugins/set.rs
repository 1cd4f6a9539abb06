//! The plugins of one case.

use std::rc::Rc;
use std::sync::Arc;

use leakcheck::Process;
use leakcheck::internal::ProcessExt;
use tfacc_proto::grpc::Address;
use tfacc_proto::host::{Connection, Endpoint, Launch};

use super::calls::Calls;
use super::in_process::Servers;
use super::launcher::Launcher;
pub(crate) use super::pool::Configurations;
use super::pool::Pool;
use super::process::{PluginProcess, Role};
use super::replay::Served;
use super::tap::ProviderTap;
use crate::case::provider::{Origin, Place, Provider};
use crate::support::event_loop::EventLoop;
use crate::view::typing::Typing;

pub(crate) struct PluginSet {
    launcher: Arc<Launcher>,
    calls: Arc<Calls>,
    servers: Servers,
    plugins: Vec<Plugin>,
}

struct Plugin {
    pool: Arc<Pool>,
    /// None for a provisioner.
    door: Option<Door>,
    /// Whether the current configuration uses it.
    in_use: bool,
}

/// Where an engine reaches a provider, whichever processes serve it.
#[derive(Clone)]
pub(crate) struct Door {
    pub endpoint: Endpoint,
    /// For a CLI.
    pub proxy: Option<Address>,
}

impl PluginSet {
    pub fn new(launcher: Launcher, calls: Calls, linked: Vec<Provider>, events: Rc<EventLoop>) -> Self {
        let servers = Servers::new(linked, events, launcher.logs.clone(), launcher.scratch.clone());
        Self { launcher: Arc::new(launcher), calls: Arc::new(calls), servers, plugins: Vec::new() }
    }

    pub fn calls(&self) -> &Arc<Calls> {
        &self.calls
    }

    /// Marks every plugin as unused, before those of another configuration are asked for.
    pub fn use_none(&mut self) {
        for plugin in &mut self.plugins {
            plugin.in_use = false;
        }
    }

    /// The door of a provider that has been started before, which is now in use again.
    pub fn use_again(&mut self, origin: &Origin) -> Option<Door> {
        let plugin = self.plugins.iter_mut().find(|plugin| plugin.pool.origin() == origin)?;
        plugin.in_use = true;
        plugin.door.clone()
    }

    /// Starts a provider, and learns its schemas. `census` is that of this process.
    pub async fn start_provider(&mut self, origin: Origin, census: &mut Process) -> Result<Door, String> {
        let pool = self.new_pool(origin.clone());
        let first = match origin.place {
            Place::Binary(_) => pool.start(Role::Provider).await?,
            _ => {
                let process = self.servers.serve(&origin, census)?;
                pool.add(Arc::clone(&process));
                process
            }
        };
        let tap = ProviderTap::new(Arc::clone(&pool), Arc::clone(&self.calls));
        let routed = Endpoint::routed(first.endpoint.name(), first.endpoint.protocol(), pool.clone());
        let endpoint = routed.tapped(Arc::new(tap));
        let schemas = async {
            let connection = Connection::open(&endpoint).await?;
            let schemas = connection.schemas().await;
            connection.close().await;
            schemas
        };
        let failed = |errors| format!("cannot get the schemas of the provider {}\n{errors}", origin.name);
        pool.learn(schemas.await.map_err(failed)?);
        let proxy =
            if self.calls.proxied { Some(self.servers.proxy(endpoint.clone(), census)?) } else { None };
        let door = Door { endpoint, proxy };
        self.plugins.push(Plugin { pool, door: Some(door.clone()), in_use: true });
        Ok(door)
    }

    /// Starts a provisioner, unless it is running.
    pub async fn start_provisioner(&mut self, origin: Origin) -> Result<Endpoint, String> {
        let known = self.plugins.iter().find(|plugin| *plugin.pool.origin() == origin);
        let pool = match known {
            Some(plugin) => Arc::clone(&plugin.pool),
            None => {
                let pool = self.new_pool(origin);
                self.plugins.push(Plugin { pool: Arc::clone(&pool), door: None, in_use: false });
                pool
            }
        };
        let process = match pool.processes().pop() {
            Some(process) => process,
            None => pool.start(Role::Provisioner).await?,
        };
        Ok(process.endpoint.clone())
    }

    fn new_pool(&self, origin: Origin) -> Arc<Pool> {
        Arc::new(Pool::new(origin, Arc::clone(&self.launcher), Arc::clone(&self.calls)))
    }

    fn pools(&self) -> impl Iterator<Item = &Pool> {
        self.plugins.iter().map(|plugin| &*plugin.pool)
    }

    pub fn expect(&self, configurations: Configurations) {
        for pool in self.pools() {
            pool.expect(configurations);
        }
    }

    /// Call it when the world may have changed behind the providers' backs.
    pub fn distrust_processes(&self) {
        for pool in self.pools() {
            pool.distrust_processes();
        }
    }

    pub fn forget_validations(&self) {
        for pool in self.pools() {
            pool.validations.forget();
        }
    }

    pub fn start_spares(&self, operations: usize) {
        for plugin in self.plugins.iter().filter(|plugin| plugin.in_use) {
            plugin.pool.start_spares(operations);
        }
    }

    pub fn may_have_spares(&self) -> bool {
        self.pools().any(|pool| pool.spares.is_some())
    }

    pub async fn dismiss_spares(&self) {
        for spares in self.pools().filter_map(|pool| pool.spares.as_ref()) {
            spares.dismiss().await;
        }
    }

    /// Returns whether that changes anything.
    pub fn stop_reusing(&self) -> bool {
        self.pools().filter(|pool| pool.stop_reusing()).count() > 0
    }

    /// The schemas of the providers in use.
    pub fn typing(&self) -> Typing {
        let in_use = self.plugins.iter().filter(|plugin| plugin.in_use);
        Typing(in_use.filter_map(|plugin| plugin.pool.schemas().cloned()).collect())
    }

    /// Those that are alive.
    pub fn processes(&self) -> Vec<Arc<PluginProcess>> {
        self.pools().flat_map(Pool::processes).filter(|process| !process.has_exited()).collect()
    }

    /// Each live process, with the calls that it has answered since they were last taken.
    pub fn served(&self) -> Vec<Served> {
        self.served_by(PluginProcess::calls)
    }

    /// Frees the processes for the next operation, and takes their calls.
    pub fn end_operation(&self) -> Vec<Served> {
        for pool in self.pools() {
            pool.end_operation();
        }
        self.served_by(PluginProcess::take_calls)
    }

    fn served_by(&self, calls_of: fn(&PluginProcess) -> super::call_log::CallLog) -> Vec<Served> {
        let mut served = Vec::new();
        for pool in self.pools() {
            for process in pool.processes().into_iter().filter(|process| !process.has_exited()) {
                served.push(Served { calls: calls_of(&process), schemas: pool.schemas().cloned(), process });
            }
        }
        served
    }

    /// Returns the processes of configurations that the step has replaced.
    pub fn end_step(&self) -> Vec<Arc<PluginProcess>> {
        self.pools().flat_map(Pool::end_step).collect()
    }

    /// Tells the census of this process what belongs to plugins, which have a census of their own.
    pub fn exempt_from(&self, census: &mut Process) {
        census.exempt_threads_named(Launch::THREAD);
        for plugin in self.launcher.children.plugins() {
            census.exempt_plugin(plugin.pid(), &plugin.fds());
        }
        for spare in self.launcher.children.spares() {
            census.exempt_plugin(spare.pid(), &spare.fds());
        }
        for orphan in self.launcher.children.orphan_ids() {
            census.exempt_plugin(orphan, &[]);
        }
    }

    /// Sends Stop to every process that has had calls in the operation under way.
    pub async fn stop_busy(&self) {
        for process in self.processes() {
            if process.role == Role::Provisioner || !process.calls().is_empty() {
                let _ = process.stop().await;
            }
        }
    }

    /// Ends a child in good order. Its provider gets another when it next needs one.
    pub async fn retire(&self, process: &PluginProcess) {
        if process.child().is_some() && self.pools().any(|pool| pool.remove(process)) {
            self.launcher.children.adopt(process.shut_down().await);
        }
    }

    /// Forgets the children that have ended by themselves, and says how each did.
    pub fn remove_exited(&self) -> Vec<String> {
        let mut obituaries = Vec::new();
        for pool in self.pools() {
            for process in pool.processes() {
                if let Some(obituary) = process.obituary() {
                    obituaries.push(obituary);
                    self.kill(&process);
                }
            }
        }
        obituaries
    }

    pub fn kill(&self, process: &PluginProcess) {
        if process.child().is_some() && self.pools().any(|pool| pool.remove(process)) {
            self.launcher.children.adopt(process.kill());
        }
    }

    /// Kills every child and closes every instance, so that what follows gets new ones.
    pub fn start_over(&self) {
        for process in self.pools().flat_map(Pool::processes) {
            self.kill(&process);
        }
        for served in self.end_operation() {
            served.process.release_instances(std::time::Duration::ZERO);
        }
    }
}
