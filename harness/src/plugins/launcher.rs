//! Starts plugin binaries.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use leakcheck::internal::{Collector, environment};
use tfacc_proto::host::{Launch, Plugin, Starting};

use super::logs::Logs;
use super::process::{ChildHost, Host, PluginProcess, Role};
use crate::case::provider::Origin;
use crate::os::{Orphans, cli, descendants};
use crate::support::lock;

/// Every process that a case's plugins are, or have left behind. Clones share them.
#[derive(Clone, Default)]
pub(crate) struct Children {
    plugins: Arc<Mutex<Vec<Weak<Plugin>>>>,
    spares: Arc<Mutex<Vec<Weak<Starting>>>>,
    orphans: Arc<Mutex<Vec<Orphans>>>,
}

impl Children {
    pub fn adopt(&self, orphans: Orphans) {
        lock(&self.orphans).push(orphans);
    }

    pub fn plugins(&self) -> Vec<Arc<Plugin>> {
        lock(&self.plugins).iter().filter_map(Weak::upgrade).collect()
    }

    pub fn spares(&self) -> Vec<Arc<Starting>> {
        lock(&self.spares).iter().filter_map(Weak::upgrade).collect()
    }

    pub fn orphan_ids(&self) -> Vec<u32> {
        lock(&self.orphans).iter().flat_map(Orphans::ids).collect()
    }

    /// Kills each with all that it started, and whatever else descends from this process.
    pub fn kill_all(&self) {
        for plugin in self.plugins() {
            plugin.kill();
        }
        for spare in self.spares() {
            spare.kill();
        }
        for orphans in lock(&self.orphans).drain(..) {
            orphans.kill();
        }
        // A CLI is interrupted when this process ends, and gets the time to save its state.
        descendants::end_all(cli::running().into_iter().collect());
    }
}

/// What all the children of a case are started with.
pub(crate) struct Launcher {
    pub work: PathBuf,
    /// Holds each child's sockets and temporary folder.
    pub scratch: PathBuf,
    pub logs: Logs,
    pub timeout: Duration,
    pub collector: Collector,
    pub children: Children,
    /// Variables that a later cleanup must not have, unlike those of an origin.
    pub of_this_run: BTreeMap<String, String>,
}

impl Launcher {
    pub fn new_temp_dir(&self) -> Result<PathBuf, String> {
        static NEXT_NUMBER: AtomicUsize = AtomicUsize::new(0);
        let number = NEXT_NUMBER.fetch_add(1, Ordering::Relaxed);
        let folder = self.scratch.join(format!("t{number}"));
        fs::create_dir_all(&folder).map_err(|error| format!("cannot make {}: {error}", folder.display()))?;
        Ok(folder)
    }

    pub async fn start(
        &self,
        origin: &Origin,
        binary: &Path,
        role: Role,
        temp_dir: PathBuf,
    ) -> Result<Arc<PluginProcess>, String> {
        let started = self.launch_of(origin, binary, &temp_dir).start_async().await;
        Ok(self.take_charge(started.map_err(|error| error.to_string())?, origin, binary, role, temp_dir))
    }

    /// Starts a provider, and does not wait for it.
    pub fn begin(&self, origin: &Origin, binary: &Path, temp_dir: &Path) -> Option<Arc<Starting>> {
        let starting = Arc::new(self.launch_of(origin, binary, temp_dir).begin().ok()?);
        lock(&self.children.spares).push(Arc::downgrade(&starting));
        Some(starting)
    }

    /// Takes the baseline of a plugin that has just given its handshake.
    pub fn take_charge(
        &self,
        plugin: Plugin,
        origin: &Origin,
        binary: &Path,
        role: Role,
        temp_dir: PathBuf,
    ) -> Arc<PluginProcess> {
        let plugin = Arc::new(plugin);
        lock(&self.children.plugins).push(Arc::downgrade(&plugin));
        let endpoint = plugin.endpoint().clone();
        let host = Host::Child(Box::new(ChildHost::new(plugin, binary, temp_dir)));
        PluginProcess::new(&origin.name, role, endpoint, host)
    }

    fn launch_of(&self, origin: &Origin, binary: &Path, temp_dir: &Path) -> Launch {
        let mut launch = Launch::new(binary)
            .current_dir(&self.work)
            .sockets_in(&self.scratch)
            .temp_dir(temp_dir)
            .log_to(self.logs.sink())
            .with_census()
            .timeout(self.timeout);
        for (name, value) in self.variables(origin, binary) {
            launch = launch.env(name, value);
        }
        launch
    }

    /// A later variable replaces an earlier one, so the user's come late. They must not lead around a proxy.
    fn variables(&self, origin: &Origin, binary: &Path) -> Vec<(String, String)> {
        let users_tune_collector = origin.env.contains_key("GOGC") || origin.env.contains_key("GOMEMLIMIT");
        let collector = if users_tune_collector { Collector::Free } else { self.collector };
        let mut variables = environment(binary, collector);
        let mut users = origin.env.clone();
        for (name, value) in &mut variables {
            if name == "GODEBUG"
                && let Some(settings) = users.remove("GODEBUG")
            {
                *value = format!("{value},{settings}");
            }
        }
        variables.extend(self.logs.child_environment().map(|(name, value)| (name.into(), value.into())));
        variables.extend(users);
        variables.extend(self.of_this_run.clone());
        variables
    }
}
