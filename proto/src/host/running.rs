//! A plugin that has been started, and how it is ended.

use std::path::Path;
use std::process::ExitStatus;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use leakcheck::{Kind, Label};

use super::Endpoint;
use super::log::Log;
use super::process::Process;
use crate::grpc::{Address, SocketDir};
use crate::security::{Identity, Security};
use crate::{Handshake, os, wire};

/// How long a killed server may take to end. Only one that is stuck in the kernel needs more than a moment.
const KILL_PATIENCE: Duration = Duration::from_secs(10);

/// A started process, before and after its handshake. Dropping it ends the process.
pub(super) struct Running {
    pub process: Arc<Process>,
    pub thread: Option<JoinHandle<()>>,
    /// The process that serves, where our child is only a script or a `go run` that started it.
    pub server: Option<os::ProcessHandle>,
    pub sockets: SocketDir,
    /// The host's, if the plugin was given its certificate.
    pub identity: Option<Identity>,
}

impl Running {
    /// A plugin that ends, or complains, in place of its handshake may only miss the host's certificate.
    pub fn identity_for_second_try(&self) -> Option<Identity> {
        let has_refused = self.process.with(|state| match &state.first_line {
            Some(line) => line.parse::<Handshake>().is_err(),
            None => state.ended && state.start_error.is_none(),
        });
        if has_refused { Identity::generate().ok() } else { None }
    }

    pub fn trust(&mut self, certificate: &str) -> Result<Security, String> {
        // A plugin that was given no certificate cannot ask for a particular one.
        let identity = match self.identity.take() {
            Some(identity) => identity,
            None => Identity::generate()?,
        };
        Security::of_host(&identity, certificate)
    }

    /// Gives the id of the process that listens at `address`, and takes hold of it if it is ours to end.
    pub fn find_server(&mut self, address: Option<&Address>) -> u32 {
        let child = self.process.with(|state| state.pid);
        let listener = match address {
            Some(Address::Unix(path)) => os::unix_listener_pid(path),
            Some(Address::Tcp(port)) => os::tcp_listener_pid(*port, child),
            None => None,
        };
        let Some(pid) = listener.filter(|&pid| pid != child) else { return child };
        // A script may also name a server that was there before, such as one under a debugger.
        let is_in_our_folder =
            matches!(address, Some(Address::Unix(path)) if path.starts_with(self.sockets.path()));
        if is_in_our_folder || os::descends_from(pid, child) {
            self.server = os::ProcessHandle::open(pid);
        }
        pid
    }

    fn kill(&self) {
        self.process.kill();
        if let Some(server) = &self.server {
            server.kill(KILL_PATIENCE);
        }
    }

    pub fn end(&mut self) {
        self.kill();
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.end();
    }
}

/// A running plugin. Dropping it kills the process, waits for it, and removes its sockets.
///
/// It has a process group of its own, so a terminal's Ctrl-C does not reach it, and its `TMPDIR` is its
/// socket directory. On Linux it dies with the host, however that ends. In the host it keeps one thread and three
/// descriptors; it needs no runtime and has no task.
pub struct Plugin {
    pub(super) endpoint: Endpoint,
    pub(super) serving_pid: u32,
    pub(super) running: Running,
}

impl Plugin {
    /// Where to connect.
    pub fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    /// The process id.
    pub fn pid(&self) -> u32 {
        self.running.process.with(|state| state.pid)
    }

    /// The id of the process at the other end of the socket, whatever script started it.
    ///
    /// Where the system cannot tell, it is [`pid`](Self::pid).
    #[doc(hidden)]
    pub fn serving_pid(&self) -> u32 {
        self.serving_pid
    }

    /// What it has printed.
    #[doc(hidden)]
    pub fn log(&self) -> &Log {
        &self.running.process.log
    }

    /// The host's descriptors for it: two pipes and, on Linux, a pidfd for the child and one for another server.
    #[doc(hidden)]
    pub fn fds(&self) -> Vec<os::Descriptor> {
        let mut fds = self.running.process.with(|state| state.fds.clone());
        fds.extend(self.running.server.as_ref().map(os::ProcessHandle::descriptor));
        fds
    }

    /// The directory that holds its sockets, and by default is its `TMPDIR`.
    #[doc(hidden)]
    pub fn socket_dir(&self) -> &Path {
        self.running.sockets.path()
    }

    /// How it ended, if it has.
    pub fn exit_status(&self) -> Option<ExitStatus> {
        self.wait(Duration::ZERO)
    }

    /// Waits up to `limit` for it to end. After that, all its output has been read.
    pub fn wait(&self, limit: Duration) -> Option<ExitStatus> {
        self.running.process.wait(limit, |state| state.ended);
        self.running.process.with(|state| state.status.filter(|_| state.ended))
    }

    /// Kills it with its process group and the server that it started, and waits for it.
    pub fn kill(&self) -> Option<ExitStatus> {
        self.running.kill();
        self.wait(Duration::MAX)
    }

    /// Asks it to exit, and kills it if it has not within `grace`. Returns as soon as it has ended.
    pub fn shutdown(&self, grace: Duration) -> Option<ExitStatus> {
        let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build();
        let asking = || runtime().map(|runtime| runtime.block_on(self.shutdown_async(grace)));
        // On a thread of its own, in case the caller's is inside a runtime.
        let _ = thread::scope(|scope| {
            thread::Builder::new().spawn_scoped(scope, asking).map(|thread| thread.join())
        });
        self.kill()
    }

    /// [`shutdown`](Self::shutdown) for async code.
    pub async fn shutdown_async(&self, grace: Duration) -> Option<ExitStatus> {
        let process = &self.running.process;
        if self.exit_status().is_none() {
            let asking = async {
                let label = Label::new(Kind::RpcClient, "gRPC client");
                if let Ok(channel) = self.endpoint.open_channel(label).await {
                    // A Go plugin stops before it answers, so a failure means nothing.
                    let _ = channel.unary(wire::SHUTDOWN, &[]).await;
                    channel.close().await;
                }
            };
            let _ = tokio::join!(
                tokio::time::timeout(grace, asking),
                process.wait_async(grace, |state| state.ended)
            );
        }
        self.kill()
    }
}
