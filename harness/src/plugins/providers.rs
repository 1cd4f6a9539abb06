//! Starts the providers that a configuration needs. Each lives for the rest of the case.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use leakcheck::{Child, Probe, Rules, Runtime};
use tfacc_proto::Schemas;
use tfacc_proto::grpc::{Address, Listener};
use tfacc_proto::host::{CensusProbe, Connection, Endpoint, Launch, Plugin, ProvisionerConnection};
use tfacc_proto::plugin::Server;
use tokio_util::sync::CancellationToken;

use super::tap::ProviderTap;
use super::{echo, mirror};
use crate::case::provider::{Origin, Place};
use crate::driver::{Attachment, Operation, Provisioner, Wiring};
use crate::report::Phase;
use crate::store::scan::Need;
use crate::support::guarded;
use crate::support::text::listed;
use crate::testbed::{Halt, Session};
use crate::view::typing::Typing;
use crate::worker::link;
use crate::worker::messages::Event;

#[derive(Default)]
pub(crate) struct Providers {
    running: Vec<Running>,
    /// For in-process providers. The engine's is apart, so a provider that blocks cannot stall a deadline.
    runtime: Option<Runtime>,
    sockets_made: usize,
}

struct Running {
    origin: Origin,
    host: Host,
    /// None for a provisioner.
    attached: Option<Attached>,
    /// Whether the current configuration uses it.
    active: bool,
}

struct Attached {
    tapped: Endpoint,
    proxy: Option<Address>,
    schemas: Arc<Schemas>,
}

enum Host {
    InProcess(Server),
    Child(Box<ChildPlugin>),
}

pub(crate) struct ChildPlugin {
    pub name: String,
    pub plugin: Arc<Plugin>,
    pub view: View,
    pub rules: Rules,
}

pub(crate) enum View {
    Within(CensusProbe),
    Outside(Box<Child>),
}

impl View {
    pub fn probe(&mut self) -> &mut dyn Probe {
        match self {
            Self::Within(probe) => probe,
            Self::Outside(child) => &mut **child,
        }
    }
}

impl ChildPlugin {
    pub fn probe(&mut self) -> &mut dyn Probe {
        self.view.probe()
    }
}

impl Providers {
    /// The children in use that are still alive.
    pub fn children(&mut self) -> impl Iterator<Item = &mut ChildPlugin> {
        self.running.iter_mut().filter(|running| running.active).filter_map(|running| {
            match &mut running.host {
                Host::Child(child) if child.plugin.exit_status().is_none() => Some(&mut **child),
                _ => None,
            }
        })
    }

    pub fn in_process_names(&self) -> Vec<&str> {
        let served = self
            .running
            .iter()
            .filter(|running| running.active && matches!(running.host, Host::InProcess(_)));
        served.map(|running| &*running.origin.name).collect()
    }

    pub fn activate_all(&mut self) {
        self.running.iter_mut().for_each(|running| running.active = true);
    }

    pub fn typing(&self) -> Typing {
        let attached = self
            .running
            .iter()
            .filter(|running| running.active)
            .filter_map(|running| running.attached.as_ref());
        Typing(attached.map(|attached| Arc::clone(&attached.schemas)).collect())
    }

    /// Sends Stop to each one in use, and returns what went wrong.
    pub async fn stop(&self) -> Vec<String> {
        let mut errors = Vec::new();
        for running in self.running.iter().filter(|running| running.active) {
            match &running.host {
                Host::InProcess(server) => server.stop(),
                Host::Child(child) if child.plugin.exit_status().is_some() => {}
                Host::Child(child) => {
                    errors.extend(stop_child(child.plugin.endpoint(), running.attached.is_some()).await.err())
                }
            }
        }
        errors.iter().map(|error| format!("{}\n{}", error.summary, error.detail)).collect()
    }

    /// Forgets the children that have ended, and says how each did.
    pub fn bury(&mut self) -> Vec<String> {
        let mut deaths = Vec::new();
        self.running.retain(|running| {
            let Host::Child(child) = &running.host else { return true };
            let Some(status) = child.plugin.exit_status() else { return true };
            let last_words = child.plugin.log().crash().unwrap_or_else(|| child.plugin.log().tail());
            deaths.push(format!(
                "the plugin {} has ended ({status})\n{}",
                child.name,
                crate::report::log::readable(&last_words)
            ));
            false
        });
        deaths
    }

    /// Kills every child, so that what follows gets new ones.
    pub fn end_children(&mut self) {
        self.running.retain(|running| match &running.host {
            Host::Child(child) => {
                child.plugin.kill();
                false
            }
            Host::InProcess(_) => true,
        });
    }

    /// Asks every child to exit, as a CLI does, so that one built for coverage writes its counts.
    pub async fn shut_down(&self) {
        for running in &self.running {
            if let Host::Child(child) = &running.host {
                child.plugin.shutdown_async(Duration::from_secs(2)).await;
            }
        }
    }
}

async fn stop_child(endpoint: &Endpoint, is_provider: bool) -> Result<(), tfacc_value::Diagnostic> {
    if is_provider {
        let connection = Connection::open(endpoint).await?;
        let stopped = connection.stop().await;
        connection.close().await;
        stopped
    } else {
        let connection = ProvisionerConnection::open(endpoint).await?;
        let stopped = connection.stop().await;
        connection.close().await;
        stopped
    }
}

/// The provider `name`, from the first group that has it. In a group, the last given wins, and mirrors come last.
fn resolve(name: &str, need: &Need, groups: &[Vec<Origin>]) -> Result<Origin, String> {
    for group in groups {
        let with_name = |wanted: &'_ str| {
            group.iter().rev().filter(|origin| origin.name.eq_ignore_ascii_case(wanted)).collect::<Vec<_>>()
        };
        for origin in [with_name(name), with_name("")].concat() {
            let place = match &origin.place {
                Place::Mirror(directory) => mirror::find(directory, name, need)?.map(Place::Binary),
                place => Some(place.clone()),
            };
            if let Some(place) = place {
                return Ok(Origin { name: name.into(), place, env: origin.env.clone() });
            }
        }
    }
    let describe = |origin: &Origin| match &origin.place {
        Place::Mirror(directory) => format!("the mirror {}", directory.display()),
        _ => origin.name.clone(),
    };
    let given = listed(groups.iter().flatten().map(describe));
    let missing = format!(
        "the case has no provider {name:?}\nit was given {given}; name one with --provider or --plugin-dir, or with `provider` in Rust"
    );
    if name == "echo" { Ok(crate::case::provider::echo().origin) } else { Err(missing) }
}

impl Session<'_> {
    /// Starts what the configuration and the state need, and tells the engine. `fallback` is for teardown.
    pub fn attach_providers(&mut self, fallback: &[Vec<Origin>]) -> Result<(), Halt> {
        let (kept, state) = (self.workspace.current(), self.run.read_state());
        let (groups, state) = ([&kept.providers, fallback].concat(), self.or_fail(state)?);
        let mut stored = crate::store::scan::Scan {
            providers: self.workspace.scan.providers.clone(),
            ..Default::default()
        };
        let named =
            groups.iter().flatten().filter(|origin| self.workspace.scan.partial && !origin.name.is_empty());
        for source in
            state.objects().filter_map(|object| object.provider()).chain(named.map(|origin| &*origin.name))
        {
            stored.need(source);
        }
        self.providers.running.iter_mut().for_each(|running| running.active = false);
        let mut wiring = Wiring {
            has_modules: self.workspace.scan.has_modules,
            has_backend: self.workspace.scan.has_backend,
            ..Wiring::default()
        };
        for (name, need) in stored.providers {
            let origin = self.or_fail(resolve(&name, &need, &groups))?;
            if let Some(Attached { tapped, proxy, .. }) = &self.activate(origin, true)?.attached {
                wiring.providers.push(Attachment {
                    name,
                    sources: need.sources.into_iter().collect(),
                    endpoint: tapped.clone(),
                    proxy: proxy.clone(),
                });
            }
        }
        for (name, binary) in kept.provisioners {
            let mut endpoint = None;
            if self.job.engine.cli.is_none() && self.workspace.scan.provisioners.contains(&name) {
                let origin = crate::case::provider::binary(&binary).named(&name).origin;
                if let Host::Child(child) = &self.activate(origin, false)?.host {
                    endpoint = Some(child.plugin.endpoint().clone());
                }
            }
            wiring.provisioners.push(Provisioner { name, binary, endpoint });
        }
        let wired = self.driver.wire(wiring);
        self.or_fail(wired)?;
        self.perform(Phase::Setup, Operation::Init).map(drop)
    }

    fn activate(&mut self, origin: Origin, is_provider: bool) -> Result<&Running, Halt> {
        let position = match self.providers.running.iter().position(|running| running.origin == origin) {
            Some(position) => position,
            None => self.start_plugin(origin, is_provider)?,
        };
        self.providers.running[position].active = true;
        Ok(&self.providers.running[position])
    }

    fn start_plugin(&mut self, origin: Origin, is_provider: bool) -> Result<usize, Halt> {
        let (host, endpoint) = match &origin.place {
            Place::Binary(binary) => self.launch(&origin, binary)?,
            _ => {
                let served = self.serve_in_process(&origin);
                self.or_fail(served)?
            }
        };
        let child = if let Host::Child(child) = &host { Some(Arc::downgrade(&child.plugin)) } else { None };
        let tap = Arc::new(ProviderTap::new(&origin.name, Arc::clone(&self.calls), child));
        let position = self.providers.running.len();
        self.providers.running.push(Running { origin, host, attached: None, active: true });
        if is_provider {
            link::send(Event::Started(tap.name.clone()));
            let attached = self.attach(endpoint, tap);
            self.providers.running[position].attached =
                Some(attached.inspect_err(|_| drop(self.providers.running.pop()))?);
        }
        Ok(position)
    }

    fn attach(&mut self, endpoint: Endpoint, tap: Arc<ProviderTap>) -> Result<Attached, Halt> {
        let tapped = endpoint.tapped(tap.clone());
        let fetching = async {
            let connection = Connection::open(&tapped).await?;
            let schemas = connection.schemas().await;
            connection.close().await;
            schemas
        };
        let schemas = self.wait_for(fetching, &CancellationToken::new())?;
        let schemas = self
            .or_fail(schemas.map_err(|errors| {
                format!("cannot get the schemas of the provider {}\n{errors}", tap.name)
            }))?;
        tap.learn(&schemas);
        let listener = self.job.engine.cli.is_some().then(|| self.listen()).transpose();
        let proxy = self.or_fail(listener)?.map(|listener| {
            let (address, tapped, runtime) =
                (listener.address(), tapped.clone(), self.pilot.runtime.handle().clone());
            self.pilot.keep_accepting(async move {
                crate::support::say(&format!(
                    "tfacc: a proxy failed: {}",
                    tapped.proxy(&listener, &runtime).await
                ))
            });
            address
        });
        Ok(Attached { tapped, proxy, schemas })
    }

    fn listen(&mut self) -> Result<Listener, String> {
        self.providers.sockets_made += 1;
        let path = self.job.sockets.join(format!("{}-{}", std::process::id(), self.providers.sockets_made));
        self.census.own.exempt(|| Listener::bind(path)).map_err(|error| format!("cannot {error}"))
    }

    fn serve_in_process(&mut self, origin: &Origin) -> Result<(Host, Endpoint), String> {
        let mut given =
            self.case.providers.iter().chain(self.case.steps.iter().flat_map(|step| &step.providers));
        let make = match given
            .find(|provider| provider.origin.place == origin.place)
            .and_then(|provider| provider.served)
        {
            Some(served) => served.0,
            None if origin.place == Place::Echo => echo::server,
            None => {
                return Err(format!(
                    "the provider {} runs within a test binary that no longer has it\nbuild that test, and run it with TFACC_CLEANUP=1",
                    origin.name
                ));
            }
        };
        if self.providers.runtime.is_none() {
            let workers = std::thread::available_parallelism().map_or(2, |cores| cores.get().clamp(2, 4));
            let runtime = self
                .census
                .own
                .exempt(|| Runtime::multi_thread(workers))
                .map_err(|error| format!("cannot start a runtime: {error}"))?;
            self.census.own.watch(&runtime);
            self.providers.runtime = Some(runtime);
            tfacc_sdk::internal::route_logs(&origin.name, self.logs.sink());
        }
        let server = guarded(|| Ok(make()))
            .map_err(|error| format!("cannot register the provider {}\n{error}", origin.name))?;
        let (listener, runtime, accepting) = (self.listen()?, self.providers.runtime.clone(), server.clone());
        let endpoint = Endpoint::new(listener.address(), server.protocol()).named(&origin.name);
        self.pilot.keep_accepting(async move {
            if let Some(runtime) = runtime
                && let Err(error) = accepting.accept(&listener, runtime.handle()).await
            {
                crate::support::say(&format!("tfacc: a provider's listener failed: {error}"));
            }
        });
        Ok((Host::InProcess(server), endpoint))
    }

    fn launch(&mut self, origin: &Origin, binary: &Path) -> Result<(Host, Endpoint), Halt> {
        let launch = Launch::new(binary)
            .current_dir(self.run.work())
            .sockets_in(&self.job.sockets)
            .log_to(self.logs.sink());
        let launch =
            self.logs.child_environment().fold(launch, |launch, (name, value)| launch.env(name, value));
        let launch = origin.env.iter().fold(launch, |launch, (name, value)| launch.env(name, value));
        let (starting, time_is_up) =
            (launch.with_census().timeout(self.job.settings.start_timeout).start_async(), self.time_is_up());
        let started = self.census.own.exempt(|| {
            let plugin = Arc::new(match self.pilot.until(starting, time_is_up)? {
                Ok(plugin) => plugin,
                Err(error) => return Some(Err(error.to_string())),
            });
            let view = plugin
                .census()
                .map_or_else(|| View::Outside(Box::new(Child::new(plugin.pid()))), View::Within);
            Some(Ok((plugin, view)))
        });
        let Some(started) = started else {
            self.time_up();
            return Err(
                self.fail(format!("the plugin {} had not yet printed its handshake", binary.display()))
            );
        };
        let (plugin, view) = self.or_fail(started)?;
        link::adopt(&plugin);
        let endpoint = plugin.endpoint().clone();
        Ok((
            Host::Child(Box::new(ChildPlugin {
                name: origin.name.clone(),
                plugin,
                view,
                rules: self.census.fresh_rules(),
            })),
            endpoint,
        ))
    }
}
