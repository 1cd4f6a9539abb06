//! Starting a plugin binary, and reading its handshake.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io, thread};

use super::Endpoint;
use super::log::{Log, Sink, printable};
use super::process::{Process, State};
use super::running::{Plugin, Running};
use super::starting::Starting;
use crate::grpc::SocketDir;
use crate::handshake::COOKIE;
use crate::security::{HOST_CERTIFICATE, Identity, Security};
use crate::{Handshake, Protocol, os};

/// How to start a provider or provisioner binary.
#[derive(Clone)]
#[must_use]
pub struct Launch {
    program: PathBuf,
    args: Vec<OsString>,
    current_dir: Option<PathBuf>,
    env: Vec<(OsString, OsString)>,
    protocols: Vec<Protocol>,
    timeout: Duration,
    socket_parent: Option<PathBuf>,
    temp_dir: Option<PathBuf>,
    sink: Option<Sink>,
    census: bool,
}

/// Why a plugin did not start. It names the binary and shows the end of its standard error.
#[derive(Clone, Debug)]
pub struct LaunchError(String);

impl fmt::Display for LaunchError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for LaunchError {}

impl Launch {
    /// The name of the one thread that each running [`Plugin`] keeps in the host.
    #[doc(hidden)]
    pub const THREAD: &str = "tfacc-plugin";

    /// Starts `program` with the host's environment, offering protocols 5 and 6.
    ///
    /// It speaks plaintext unless the plugin insists on AutoMTLS, which costs a Go plugin a key at each start. A
    /// plugin insists by putting a certificate in its handshake, or by giving no handshake: it is then started once
    /// more, with the host's certificate. Both need the `tls` feature.
    pub fn new(program: impl Into<PathBuf>) -> Self {
        Self {
            program: program.into(),
            args: Vec::new(),
            current_dir: None,
            env: Vec::new(),
            protocols: vec![Protocol::V5, Protocol::V6],
            timeout: Duration::from_secs(60),
            socket_parent: None,
            temp_dir: None,
            sink: None,
            census: false,
        }
    }

    /// Adds an argument. Terraform passes none.
    pub fn arg(mut self, arg: impl Into<OsString>) -> Self {
        self.args.push(arg.into());
        self
    }

    /// Sets the plugin's working directory. A relative program is still found from the host's.
    pub fn current_dir(mut self, dir: impl Into<PathBuf>) -> Self {
        self.current_dir = Some(dir.into());
        self
    }

    /// Adds a variable to the plugin's environment.
    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    /// Offers only this version.
    pub fn protocol(mut self, protocol: Protocol) -> Self {
        self.protocols = vec![protocol];
        self
    }

    /// Sets how long to wait for the handshake. The default is Terraform's, 60 s.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Puts the plugin's [`SocketDir`] in `parent`, where it can be found if the host is killed.
    #[doc(hidden)]
    pub fn sockets_in(mut self, parent: impl Into<PathBuf>) -> Self {
        self.socket_parent = Some(parent.into());
        self
    }

    /// Makes `folder` the plugin's `TMPDIR`, in place of its socket directory. The caller makes and removes it.
    ///
    /// Some plugins put their socket there. So a path that is too long for one is given as a link to `folder`.
    #[doc(hidden)]
    pub fn temp_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.temp_dir = Some(folder.into());
        self
    }

    /// Passes each line of the plugin's output to `sink` as it comes. It must not block.
    pub fn log_to(mut self, sink: impl Fn(&str) + Send + Sync + 'static) -> Self {
        self.sink = Some(Arc::new(sink));
        self
    }

    /// Asks the plugin to offer the census service. Only one built on this crate will.
    #[doc(hidden)]
    pub fn with_census(mut self) -> Self {
        self.census = true;
        self
    }

    /// Starts the plugin and blocks until it has said where it listens.
    pub fn start(self) -> Result<Plugin, LaunchError> {
        let mut running = self.spawn(None)?;
        running.process.wait(self.timeout, has_spoken);
        if let Some(identity) = running.identity_for_second_try() {
            running.end();
            running = self.spawn(Some(identity))?;
            running.process.wait(self.timeout, has_spoken);
        }
        self.read_handshake(running)
    }

    /// [`start`](Self::start) for async code.
    pub async fn start_async(self) -> Result<Plugin, LaunchError> {
        let running = self.spawn(None)?;
        self.complete(running).await
    }

    /// Starts the plugin, and leaves its handshake for later.
    #[doc(hidden)]
    pub fn begin(self) -> Result<Starting, LaunchError> {
        let running = self.spawn(None)?;
        running.process.wait(self.timeout, |state| state.pid != 0 || state.ended);
        Ok(Starting { launch: self, running })
    }

    pub(super) async fn complete(&self, mut running: Running) -> Result<Plugin, LaunchError> {
        running.process.wait_async(self.timeout, has_spoken).await;
        if let Some(identity) = running.identity_for_second_try() {
            running.end();
            running = self.spawn(Some(identity))?;
            running.process.wait_async(self.timeout, has_spoken).await;
        }
        self.read_handshake(running)
    }

    fn spawn(&self, identity: Option<Identity>) -> Result<Running, LaunchError> {
        let spawning = || {
            let sockets = self.socket_parent.as_deref().map_or_else(SocketDir::new, SocketDir::new_in)?;
            let command = self.command(sockets.path(), identity.as_ref())?;
            let name = self.program.display().to_string();
            let process = Arc::new(Process::new(name, Log::new(self.sink.clone())));
            let supervised = process.clone();
            let thread =
                thread::Builder::new().name(Self::THREAD.into()).spawn(move || supervised.run(command))?;
            Ok(Running { process, thread: Some(thread), server: None, sockets, identity })
        };
        spawning().map_err(|error| self.cannot_start(error))
    }

    fn command(&self, sockets: &Path, identity: Option<&Identity>) -> io::Result<Command> {
        let versions: Vec<_> = self.protocols.iter().map(|protocol| protocol.number().to_string()).collect();
        let mut command = Command::new(std::path::absolute(&self.program)?);
        command.args(&self.args).envs(self.env.iter().cloned());
        command.env(COOKIE.0, COOKIE.1).env("PLUGIN_PROTOCOL_VERSIONS", versions.join(","));
        command.env("PLUGIN_MIN_PORT", "10000").env("PLUGIN_MAX_PORT", "25000");
        // Old versions of go-plugin obey only TMPDIR.
        command.env("PLUGIN_UNIX_SOCKET_DIR", sockets).env("TMPDIR", self.prepare_temp_dir(sockets)?);
        match identity {
            Some(identity) => command.env(HOST_CERTIFICATE, identity.pem()),
            None => command.env_remove(HOST_CERTIFICATE),
        };
        command.env_remove(crate::census::VARIABLE);
        if self.census {
            command.env(crate::census::VARIABLE, sockets.join(crate::census::SOCKET));
        }
        if let Some(dir) = &self.current_dir {
            command.current_dir(dir);
        }
        Ok(command)
    }

    fn prepare_temp_dir(&self, sockets: &Path) -> io::Result<PathBuf> {
        let Some(folder) = &self.temp_dir else { return Ok(sockets.to_owned()) };
        let folder = std::path::absolute(folder)?;
        if SocketDir::fits_in(&folder) {
            return Ok(folder);
        }
        let link = sockets.join("t");
        os::symlink(folder, &link)?;
        Ok(link)
    }

    fn cannot_start(&self, error: io::Error) -> LaunchError {
        let hint = match &self.current_dir {
            Some(dir) if !dir.is_dir() => format!("; its working directory {} is missing", dir.display()),
            _ if self.program.is_dir() => "; it is a directory".into(),
            _ => String::new(),
        };
        LaunchError(format!("cannot start the plugin {}: {error}{hint}", self.program.display()))
    }

    fn read_handshake(&self, mut running: Running) -> Result<Plugin, LaunchError> {
        let process = running.process.clone();
        if let Some(error) = process.with(|state| state.start_error.take()) {
            return Err(self.cannot_start(error));
        }
        match self.endpoint_of(&mut running) {
            Ok(endpoint) => {
                let serving_pid = running.find_server(endpoint.address());
                Ok(Plugin { endpoint, serving_pid, running })
            }
            Err(fault) => {
                running.end();
                Err(LaunchError(format!("the plugin {} {fault}\n{}", process.name, process.last_words())))
            }
        }
    }

    /// An error completes "the plugin ...".
    fn endpoint_of(&self, running: &mut Running) -> Result<Endpoint, String> {
        let line = running.process.with(|state| self.first_line(state))?;
        let Handshake { protocol, address, certificate } = line.parse().map_err(|error| {
            format!("printed \"{}\" in place of its handshake: {error}", printable(&line))
        })?;
        if !self.protocols.contains(&protocol) {
            return Err(format!("speaks protocol {}, which it was not offered", protocol.number()));
        }
        let security = match certificate {
            Some(certificate) => {
                running.trust(&certificate).map_err(|error| format!("insists on TLS, but {error}"))?
            }
            None => Security::default(),
        };
        Ok(Endpoint::of_child(address, protocol, security, running.process.clone()))
    }

    fn first_line(&self, state: &State) -> Result<String, String> {
        if let Some(line) = &state.first_line {
            return Ok(line.clone());
        }
        Err(match state.status {
            _ if !state.ended => format!("printed no handshake within {:?}", self.timeout),
            Some(status) => format!("ended before its handshake ({status})"),
            None => "ended before its handshake".into(),
        })
    }
}

fn has_spoken(state: &State) -> bool {
    state.first_line.is_some() || state.ended
}
