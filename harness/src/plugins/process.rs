//! One running plugin: a child, a server within this process, or one that a Go test serves.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use leakcheck::internal::ChildExt;
use tfacc_proto::host::{Call as Wire, Connection, Endpoint, Plugin, ProvisionerConnection};
use tfacc_proto::plugin::Server;
use tfacc_proto::{BoxFuture, Rpc};
use tfacc_value::Diagnostic;

use super::call_log::{self, CallLog, Class};
use super::view::View;
use crate::case::step_kinds::Call;
use crate::os;
use crate::report::log::readable;
use crate::support::lock;

/// How long Terraform gives a plugin to exit.
const SHUTDOWN: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Provider,
    Provisioner,
}

pub(crate) struct PluginProcess {
    /// Unique in this worker.
    pub id: usize,
    pub name: String,
    pub role: Role,
    /// Reaches this process alone, and past the tap.
    pub endpoint: Endpoint,
    pub host: Host,
    activity: Mutex<Activity>,
}

pub(crate) enum Host {
    InProcess(Server),
    Child(Box<ChildHost>),
    /// It is not ours to stop, to end or to configure again.
    Attached(Arc<dyn Usher>),
}

/// Lets calls through to an attached provider, whose process other tests share.
pub(crate) trait Usher: Send + Sync {
    /// Returns when the call may be sent.
    fn admit<'a>(&'a self, wire: &'a Wire, class: Class, sender: Sender) -> BoxFuture<'a, ()>;
    /// It is also told of calls that were never admitted.
    fn ended(&self, id: u64);
}

/// Who makes a call.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Sender {
    Engine,
    /// It repeats a read.
    Census,
}

pub(crate) struct ChildHost {
    pub plugin: Arc<Plugin>,
    pub temp_dir: PathBuf,
    view: Mutex<View>,
    has_census_service: bool,
}

impl ChildHost {
    pub fn new(plugin: Arc<Plugin>, binary: &Path, temp_dir: PathBuf) -> Self {
        let view = View::of(&plugin, binary, temp_dir.clone());
        Self { has_census_service: view.within.is_some(), view: Mutex::new(view), plugin, temp_dir }
    }

    pub fn view(&self) -> MutexGuard<'_, View> {
        lock(&self.view)
    }
}

#[derive(Default)]
struct Activity {
    in_flight: BTreeSet<u64>,
    log: CallLog,
    got_stop: bool,
}

impl PluginProcess {
    pub fn new(name: &str, role: Role, endpoint: Endpoint, host: Host) -> Arc<Self> {
        static NEXT_ID: AtomicUsize = AtomicUsize::new(0);
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        Arc::new(Self { id, name: name.into(), role, endpoint, host, activity: Mutex::default() })
    }

    pub fn child(&self) -> Option<&ChildHost> {
        match &self.host {
            Host::Child(child) => Some(child),
            Host::InProcess(_) | Host::Attached(_) => None,
        }
    }

    pub fn is_attached(&self) -> bool {
        matches!(self.host, Host::Attached(_))
    }

    /// Whether every configuration may use it. On our SDK each connection has an instance of its own, with a close
    /// hook. An attached provider is all that there is, also under Terraform.
    pub fn keeps_connections_apart(&self) -> bool {
        self.child().is_none_or(|child| child.has_census_service)
    }

    pub fn has_exited(&self) -> bool {
        self.child().is_some_and(|child| child.plugin.exit_status().is_some())
    }

    /// How a child ended and what it last said, if it has ended.
    pub fn obituary(&self) -> Option<String> {
        let plugin = &self.child()?.plugin;
        let status = plugin.exit_status()?;
        let last_words = plugin.log().crash().unwrap_or_else(|| plugin.log().tail());
        Some(format!("the plugin {} has ended ({status})\n{}", self.name, readable(&last_words)))
    }

    /// Whether it is a child that got Stop, and so must get no further call.
    pub fn is_spent(&self) -> bool {
        self.child().is_some() && self.got_stop()
    }

    pub fn takes_calls(&self) -> bool {
        !self.is_spent() && !self.has_exited()
    }

    fn got_stop(&self) -> bool {
        lock(&self.activity).got_stop
    }

    /// Returns when an engine's call may be sent.
    pub async fn admit(&self, wire: &Wire, action: Option<Call>) {
        if let Host::Attached(usher) = &self.host
            && let Some(class) = Class::of(wire, action)
        {
            usher.admit(wire, class, Sender::Engine).await;
        }
    }

    pub fn call_began(&self, wire: &Wire, action: Option<Call>) {
        let mut activity = lock(&self.activity);
        activity.in_flight.insert(wire.id);
        activity.got_stop |= wire.rpc == Rpc::StopProvider && self.child().is_some();
        let in_flight = activity.in_flight.len();
        activity.log.add(wire, action, in_flight);
        if let Some(child) = self.child() {
            child.view().outside.call_began(wire.id, &call_log::label(wire));
        }
    }

    /// Returns whether the call was this process's.
    pub fn call_ended(&self, id: u64) -> bool {
        let was_here = lock(&self.activity).in_flight.remove(&id);
        if was_here && let Some(child) = self.child() {
            child.view().outside.call_ended(id);
        }
        if let Host::Attached(usher) = &self.host {
            usher.ended(id);
        }
        was_here
    }

    /// The calls since they were last taken.
    pub fn calls(&self) -> CallLog {
        lock(&self.activity).log.clone()
    }

    pub fn take_calls(&self) -> CallLog {
        std::mem::take(&mut lock(&self.activity).log)
    }

    /// Has an SDK provider keep its instances until they are released. Returns whether it can.
    pub fn hold_instances(&self) -> bool {
        match &self.host {
            Host::InProcess(server) => {
                server.holding().begin();
                true
            }
            Host::Child(child) => {
                child.view().within.as_ref().is_some_and(|service| service.hold_instances())
            }
            Host::Attached(_) => true,
        }
    }

    /// Closes the instances that are held. Returns whether their close hooks returned within `limit`.
    pub fn release_instances(&self, limit: Duration) -> bool {
        match &self.host {
            Host::InProcess(server) => server.holding().release(limit),
            Host::Child(child) => {
                child.view().within.as_ref().is_none_or(|service| service.release_instances(limit))
            }
            Host::Attached(_) => true,
        }
    }

    /// Sends Stop. A child gets no further call after it.
    pub async fn stop(&self) -> Result<(), Diagnostic> {
        if let Host::InProcess(server) = &self.host {
            server.stop();
            return Ok(());
        }
        lock(&self.activity).got_stop = true;
        match self.role {
            _ if self.has_exited() => Ok(()),
            Role::Provider => {
                let connection = Connection::open(&self.endpoint).await?;
                let stopped = connection.stop().await;
                connection.close().await;
                stopped
            }
            Role::Provisioner => {
                let connection = ProvisionerConnection::open(&self.endpoint).await?;
                let stopped = connection.stop().await;
                connection.close().await;
                stopped
            }
        }
    }

    /// Asks a child to exit as a CLI does, so that one built for coverage writes its counts.
    ///
    /// What it started lives on, as under Terraform. The result is those processes, to be ended with the case.
    pub async fn shut_down(&self) -> os::Orphans {
        let Some(child) = self.child() else { return os::Orphans::default() };
        let mut descendants = child.view().outside.descendants();
        descendants.push(child.plugin.serving_pid());
        child.plugin.shutdown_async(SHUTDOWN).await;
        os::Orphans::of(child.plugin.pid(), descendants)
    }

    /// Kills a child with its process group.
    pub fn kill(&self) -> os::Orphans {
        let Some(child) = self.child() else { return os::Orphans::default() };
        let mut descendants = child.view().outside.descendants();
        descendants.push(child.plugin.serving_pid());
        child.plugin.kill();
        os::Orphans::of(child.plugin.pid(), descendants)
    }
}
