//! Where a plugin is, and what its connections share.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;
use std::{fmt, io};

use leakcheck::Label;
use tfacc_value::{Diagnostic, Error};
use tokio::sync::OnceCell;

use super::log::{Lines, Log};
use super::process::Process;
use super::{Router, Tap};
use crate::grpc::{Address, Channel, Code, Receiver, Status};
use crate::security::Security;
use crate::wire::plugin::{StdioData, stdio_data};
use crate::wire::{self, unpack};
use crate::{Broker, Protocol, Schemas};

/// How long a lost connection waits for the plugin to end, so that the error can show its last words.
const EXIT_PATIENCE: Duration = Duration::from_secs(1);

/// A plugin that is listening. Clones share its schemas, which are fetched once.
#[derive(Clone)]
pub struct Endpoint {
    place: Place,
    protocol: Protocol,
    security: Security,
    name: Arc<str>,
    tap: Option<Arc<dyn Tap>>,
    pub(super) schemas: Arc<OnceCell<Arc<Schemas>>>,
}

#[derive(Clone)]
enum Place {
    /// One socket, and the child behind it if we started one.
    Socket(Arc<Address>, Option<Arc<Process>>),
    Routed(Arc<dyn Router>),
}

/// An open socket to a plugin.
pub(super) struct Dialled {
    pub channel: Channel,
    /// Set once the broker's stream is open on this socket.
    pub broker: OnceCell<Broker>,
}

impl Endpoint {
    /// A plugin that was not started by [`Launch`](super::Launch).
    #[doc(hidden)]
    pub fn new(address: Address, protocol: Protocol) -> Self {
        let name = format!("at {address}");
        Self::at(Place::Socket(address.into(), None), &name, protocol)
    }

    /// One provider that several processes serve. `router` chooses among them before every rpc.
    #[doc(hidden)]
    pub fn routed(name: &str, protocol: Protocol, router: Arc<dyn Router>) -> Self {
        Self::at(Place::Routed(router), name, protocol)
    }

    pub(super) fn of_child(
        address: Address,
        protocol: Protocol,
        security: Security,
        process: Arc<Process>,
    ) -> Self {
        let name = process.name.clone();
        Self { security, ..Self::at(Place::Socket(address.into(), Some(process)), &name, protocol) }
    }

    fn at(place: Place, name: &str, protocol: Protocol) -> Self {
        Self {
            place,
            protocol,
            security: Security::default(),
            name: name.into(),
            tap: None,
            schemas: Arc::default(),
        }
    }

    /// Sets what errors call the plugin. The default is its binary, or else its address.
    #[must_use]
    pub fn named(self, name: &str) -> Self {
        Self { name: name.into(), ..self }
    }

    /// Shows `tap` every provider call made through this endpoint and its later clones.
    #[must_use]
    #[doc(hidden)]
    pub fn tapped(self, tap: Arc<dyn Tap>) -> Self {
        Self { tap: Some(tap), ..self }
    }

    /// Takes these for the plugin's schemas, so that no connection asks for them.
    #[must_use]
    #[doc(hidden)]
    pub fn knowing(self, schemas: Arc<Schemas>) -> Self {
        Self { schemas: Arc::new(OnceCell::from(schemas)), ..self }
    }

    /// Where it listens. A routed endpoint has no address of its own.
    #[doc(hidden)]
    pub fn address(&self) -> Option<&Address> {
        match &self.place {
            Place::Socket(address, _) => Some(address),
            Place::Routed(_) => None,
        }
    }

    /// The version that it speaks.
    pub fn protocol(&self) -> Protocol {
        self.protocol
    }

    /// What errors call it.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn tap(&self) -> Option<&dyn Tap> {
        self.tap.as_deref()
    }

    pub(super) fn router(&self) -> Option<&dyn Router> {
        match &self.place {
            Place::Socket(..) => None,
            Place::Routed(router) => Some(&**router),
        }
    }

    /// The child that we started for it.
    pub(super) fn process(&self) -> Option<&Process> {
        match &self.place {
            Place::Socket(_, process) => process.as_deref(),
            Place::Routed(_) => None,
        }
    }

    /// The address alone does not tell, since a later child may be given the port of an earlier one.
    pub(super) fn is_same_process(&self, other: &Self) -> bool {
        let identity = |endpoint: &Self| endpoint.process().map(std::ptr::from_ref);
        self.address() == other.address() && identity(self) == identity(other)
    }

    /// Opens a socket, and nothing on it.
    pub(super) async fn open_channel(&self, label: Label) -> Result<Channel, Status> {
        let Some(address) = self.address() else {
            return Err(Status::internal(format!("{} is routed, and has no socket to dial", self.name)));
        };
        let dial = async { self.security.connect(address.dial().await?).await };
        let opened = Channel::open(label, dial).await;
        opened.map_err(|error| Status::unavailable(format!("cannot connect to {address}: {error}")))
    }

    /// Connects as Terraform does: to a child, with the streams of go-plugin's stdio and broker.
    pub(super) async fn dial(&self, label: Label) -> Result<Dialled, Status> {
        let channel = self.open_channel(label).await?;
        let mut broker = None;
        if let Some(process) = self.process() {
            // A Go plugin blocks in `print` once its pipe is full, unless someone subscribes.
            if let Ok(output) = channel.subscribe(wire::STDIO, &[]).await {
                channel.attach(copy_output(output, process.log.clone())).await;
            }
            // A Go plugin's idle broker receiver ends only with its first broker stream.
            let is_first = !process.broker_opened.swap(true, Ordering::Relaxed);
            if is_first {
                broker = self.open_broker(&channel).await.ok();
            }
        }
        Ok(Dialled { channel, broker: OnceCell::new_with(broker) })
    }

    /// The broker's further connections are protected as the first one is.
    pub(super) async fn open_broker(&self, channel: &Channel) -> io::Result<Broker> {
        Broker::open_with(channel, self.security.clone()).await
    }

    /// A failed rpc, under Terraform's summary for its status.
    pub(super) async fn failure(&self, call: &str, status: Status) -> Diagnostic {
        let summary = match status.code() {
            Code::Unavailable => "Plugin did not respond",
            Code::Cancelled => "Request cancelled",
            Code::Unimplemented => "Unsupported plugin method",
            _ => "Plugin error",
        };
        let mut detail = format!("The {call} to the plugin {} failed: {}", self.name, status.message());
        if let Some(process) = self.process()
            && status.code() != Code::Unimplemented
        {
            if status.code() == Code::Unavailable
                && process.wait_async(EXIT_PATIENCE, |state| state.ended).await
                && let Some(status) = process.with(|state| state.status)
            {
                detail += &format!("\nThe plugin has ended ({status}).");
            }
            detail += &format!("\n{}", process.last_words());
        }
        Diagnostic::error(summary, detail)
    }

    /// An answer that cannot be decoded. Terraform's summary is the decoder's message, and so is ours.
    pub(super) fn malformed(&self, call: &str, error: &Error) -> Diagnostic {
        let mut detail = format!("The plugin {} gave a malformed answer to {call}: {error}", self.name);
        if let Some(process) = self.process() {
            detail += &format!("\n{}", process.last_words());
        }
        Diagnostic::error(&error.message, detail)
    }

    pub(super) fn unsendable(&self, call: &str, error: &Error) -> Diagnostic {
        Diagnostic::error(
            &error.message,
            format!("Cannot encode {call} for the plugin {}: {error}", self.name),
        )
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Endpoint");
        fields.field("address", &self.address()).field("protocol", &self.protocol).finish_non_exhaustive()
    }
}

async fn copy_output(mut output: Receiver, log: Log) {
    let mut stdout = Lines::new(&log);
    let mut stderr = Lines::new(&log);
    while let Ok(Some(message)) = output.next().await
        && let Ok(chunk) = unpack::<StdioData>(&message)
    {
        match chunk.channel() {
            stdio_data::Channel::Stdout => stdout.write(&chunk.data),
            _ => stderr.write(&chunk.data),
        }
    }
}
