//! What the worker itself listens on: providers that are linked into the test, and the proxies for a CLI.

use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use leakcheck::{Process, Runtime};
use tfacc_proto::grpc::{Address, Listener};
use tfacc_proto::host::Endpoint;
use tfacc_proto::plugin::Server;

use super::echo;
use super::logs::Logs;
use super::process::{Host, PluginProcess, Role};
use crate::case::provider::{Origin, Place, Provider};
use crate::support::event_loop::EventLoop;
use crate::support::{guarded, say};

/// Each method takes the census of this process, from which what it opens is exempt.
pub(super) struct Servers {
    /// The providers whose code the test binary has.
    linked: Vec<Provider>,
    events: Rc<EventLoop>,
    logs: Logs,
    sockets: PathBuf,
    sockets_made: usize,
    /// The engine's runtime is another, so that a provider that blocks cannot stall a deadline.
    runtime: Option<Runtime>,
}

impl Servers {
    pub fn new(linked: Vec<Provider>, events: Rc<EventLoop>, logs: Logs, sockets: PathBuf) -> Self {
        Self { linked, events, logs, sockets, sockets_made: 0, runtime: None }
    }

    pub fn serve(&mut self, origin: &Origin, census: &mut Process) -> Result<Arc<PluginProcess>, String> {
        let make_server = self.maker_of(origin)?;
        let runtime = self.runtime(origin, census)?;
        let server = guarded(|| Ok(make_server()))
            .map_err(|error| format!("cannot register the provider {}\n{error}", origin.name))?;
        let listener = self.listen(census)?;
        let endpoint = Endpoint::new(listener.address(), server.protocol()).named(&origin.name);
        let accepting = server.clone();
        self.events.keep_accepting(async move {
            if let Err(error) = accepting.accept(&listener, runtime.handle()).await {
                say(&format!("tfacc: a provider's listener failed: {error}"));
            }
        });
        Ok(PluginProcess::new(&origin.name, Role::Provider, endpoint, Host::InProcess(server)))
    }

    /// Gives an address at which a CLI reaches `endpoint`.
    pub fn proxy(&mut self, endpoint: Endpoint, census: &mut Process) -> Result<Address, String> {
        let listener = self.listen(census)?;
        let address = listener.address();
        let runtime = self.events.runtime.handle().clone();
        self.events.keep_accepting(async move {
            let error = endpoint.proxy(&listener, &runtime).await;
            say(&format!("tfacc: a proxy failed: {error}"));
        });
        Ok(address)
    }

    fn maker_of(&self, origin: &Origin) -> Result<fn() -> Server, String> {
        let linked = self.linked.iter().find(|provider| provider.origin.place == origin.place);
        match linked.and_then(|provider| provider.served) {
            Some(served) => Ok(served.0),
            None if origin.place == Place::Echo => Ok(echo::server),
            None if origin.place == Place::Attached => Err(format!(
                "a Go test served the provider {0}\nbuild it, and name it with --provider {0}=PATH",
                origin.name
            )),
            None => Err(format!(
                "the provider {} runs within a test binary that no longer has it\nbuild that test, and run it with TFACC_CLEANUP=1",
                origin.name
            )),
        }
    }

    fn runtime(&mut self, origin: &Origin, census: &mut Process) -> Result<Runtime, String> {
        if let Some(runtime) = &self.runtime {
            return Ok(runtime.clone());
        }
        let workers = std::thread::available_parallelism().map_or(2, |cores| cores.get().clamp(2, 4));
        let built = census.exempt(|| Runtime::multi_thread(workers));
        let runtime = built.map_err(|error| format!("cannot start a runtime: {error}"))?;
        census.watch(&runtime);
        tfacc_sdk::internal::route_logs(&origin.name, self.logs.sink());
        Ok(self.runtime.insert(runtime).clone())
    }

    fn listen(&mut self, census: &mut Process) -> Result<Listener, String> {
        self.sockets_made += 1;
        let path = self.sockets.join(format!("{}-{}", std::process::id(), self.sockets_made));
        census.exempt(|| Listener::bind(path)).map_err(|error| format!("cannot {error}"))
    }
}
