//! The life of a plugin's process.

use std::error::Error;
use std::io::{self, Write};
use std::process::{self, ExitCode};
use std::time::Duration;
use std::{env, future};

use tokio::runtime::{Builder, Handle, Runtime};

use super::Server;
use super::stdio::Stdout;
use crate::grpc::Listener;
use crate::handshake::COOKIE;
use crate::os::{self, DivertedStdout, Parent, Signals};
use crate::security::{HOST_CERTIFICATE, Identity, Security};
use crate::{Handshake, Protocol};

/// How long instances have to close after a shutdown. Terraform kills a plugin after 2 s.
const CLOSING: Duration = Duration::from_millis(1800);

/// How often to look whether the host is still there.
const HOST_POLL: Duration = Duration::from_millis(200);

type Outcome = Result<(), Box<dyn Error>>;

impl Server {
    /// Is a plugin's whole `main`: shakes hands with the host that started it, and serves until told to exit.
    ///
    /// It uses AutoMTLS if the host asks, ignores SIGINT, and shuts down on SIGTERM or when the host has died.
    /// With the argument `-debug` it needs no host: it prints the `TF_REATTACH_PROVIDERS` line for `source`,
    /// such as `hashicorp/notes`, and serves until SIGINT.
    pub fn run(self, source: &str) -> ExitCode {
        let Err(error) = self.run_as_asked(source) else { return ExitCode::SUCCESS };
        let _ = writeln!(io::stderr(), "{error}");
        ExitCode::FAILURE
    }

    fn run_as_asked(self, source: &str) -> Outcome {
        // The provider has a runtime of its own. This one has no task, and only the main thread.
        let control = Builder::new_current_thread().enable_all().build()?;
        if env::args_os().skip(1).any(|arg| arg == "-debug" || arg == "--debug") {
            control.block_on(self.run_for_debugger(source))
        } else if env::var(COOKIE.0).is_ok_and(|cookie| cookie == COOKIE.1) {
            control.block_on(self.run_for_host())
        } else {
            Err("This program is a plugin: Terraform or OpenTofu starts it when a configuration needs it.\n\
                 To start it yourself, for example under a debugger, pass -debug."
                .into())
        }
    }

    /// The newest version that both sides have. Failing that our oldest, for the host to refuse by name.
    fn negotiate(&self) -> Protocol {
        let offered = env::var("PLUGIN_PROTOCOL_VERSIONS").unwrap_or_default();
        let common =
            offered.split(',').filter_map(Protocol::parse).filter(|offer| self.protocols.contains(offer));
        common.max().or(self.protocols.iter().copied().min()).unwrap_or(Protocol::V6)
    }

    async fn run_for_host(mut self) -> Outcome {
        let host = Parent::find();
        let mut signals = Signals::catch()?;
        let mut certificate = None;
        if let Some(peer) = env::var(HOST_CERTIFICATE).ok().filter(|peer| !peer.is_empty()) {
            let own =
                Identity::generate().map_err(|error| format!("{error}; set TF_DISABLE_PLUGIN_TLS=1"))?;
            self.security = Security::of_plugin(&own, &peer)?;
            certificate = Some(own.base64());
        }
        let (printed, mut original) = DivertedStdout::begin()?;
        let stdout = Stdout::new();
        self.stdout = Some(stdout.clone());
        let listener = Listener::private()?;
        let runtime = Workers::start(&self)?;
        let handshake = Handshake { protocol: self.negotiate(), address: listener.address(), certificate };
        original.write_all(format!("{handshake}\n").as_bytes())?;

        let orphaned = async {
            while !host.has_ended() {
                tokio::time::sleep(HOST_POLL).await;
            }
        };
        let ending = async {
            tokio::select! {
                () = signals.terminated() => {}
                () = orphaned => {}
            }
        };
        let pumping = async {
            stdout.pump(printed).await;
            future::pending().await
        };
        tokio::select! {
            outcome = self.serve_until(&listener, runtime, ending) => outcome,
            never = pumping => never,
        }
    }

    async fn run_for_debugger(self, source: &str) -> Outcome {
        let mut signals = Signals::catch()?;
        let listener = Listener::private()?;
        let address = listener.address();
        let attach = serde_json::json!({
            "Protocol": "grpc",
            "ProtocolVersion": self.protocol().number(),
            "Pid": process::id(),
            "Test": true,
            "Addr": {"Network": address.network(), "String": address.to_string()},
        });
        let providers: serde_json::Value =
            full_addresses(source).into_iter().map(|address| (address, attach.clone())).collect();
        let setting = os::shell_assignment("TF_REATTACH_PROVIDERS", &providers.to_string());
        let advice = "The provider is running. Set this where you run Terraform or OpenTofu:";
        writeln!(io::stdout(), "{advice}\n\n\t{setting}\n")?;
        let ending = signals.interrupted_or_terminated();
        self.serve_until(&listener, Workers::start(&self)?, ending).await
    }

    async fn serve_until(
        &self,
        listener: &Listener,
        runtime: Workers,
        ending: impl Future<Output = ()>,
    ) -> Outcome {
        let overdue = async {
            tokio::select! {
                () = ending => self.shutdown(),
                () = self.shutting_down() => {}
            }
            tokio::time::sleep(CLOSING).await;
        };
        tokio::select! {
            outcome = self.accept(listener, &runtime.handle) => outcome.map_err(Into::into),
            () = overdue => Err(format!("a call or a close hook still ran {CLOSING:?} after the shutdown").into()),
        }
    }
}

/// The addresses that a CLI may know the provider by. A `source` without a host gets each CLI's default.
fn full_addresses(source: &str) -> Vec<String> {
    if source.split('/').count() == 3 {
        return vec![source.to_owned()];
    }
    vec![format!("registry.terraform.io/{source}"), format!("registry.opentofu.org/{source}")]
}

/// The provider's runtime: a watched one if the host wants a census.
struct Workers {
    handle: Handle,
    plain: Option<Runtime>,
}

impl Workers {
    #[cfg_attr(not(all(unix, feature = "census")), allow(unused_variables))]
    fn start(server: &Server) -> io::Result<Self> {
        // The service's thread keeps this runtime alive.
        #[cfg(all(unix, feature = "census"))]
        if let Some(watched) = super::census::offer(server.holding().clone())? {
            return Ok(Self { handle: watched.handle().clone(), plain: None });
        }
        let runtime = Builder::new_multi_thread().enable_all().build()?;
        Ok(Self { handle: runtime.handle().clone(), plain: Some(runtime) })
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        // A handler that blocks its thread must not keep the process alive.
        if let Some(runtime) = self.plain.take() {
            runtime.shutdown_background();
        }
    }
}
