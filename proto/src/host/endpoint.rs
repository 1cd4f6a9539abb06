//! Where a plugin is, and what its connections share.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use leakcheck::Label;
use tfacc_value::{Diagnostic, Error};
use tokio::sync::OnceCell;

use super::Tap;
use super::log::{Lines, Log};
use super::process::Process;
use crate::grpc::{Address, Channel, Code, Receiver, Status};
use crate::wire::plugin::{StdioData, stdio_data};
use crate::wire::{self, unpack};
use crate::{Broker, Protocol, Schemas};

/// How long a lost connection waits for the plugin to end, so that the error can show its last words.
const DYING: Duration = Duration::from_secs(1);

/// A plugin that is listening. Clones share its schemas, which are fetched once.
#[derive(Clone)]
pub struct Endpoint {
    address: Address,
    protocol: Protocol,
    name: Arc<str>,
    tap: Option<Arc<dyn Tap>>,
    process: Option<Arc<Process>>,
    pub(super) schemas: Arc<OnceCell<Arc<Schemas>>>,
}

impl Endpoint {
    /// A plugin that was not started by [`Launch`](super::Launch).
    #[doc(hidden)]
    pub fn new(address: Address, protocol: Protocol) -> Self {
        let name = format!("at {address}").into();
        Self { address, protocol, name, tap: None, process: None, schemas: Arc::default() }
    }

    pub(super) fn of_child(address: Address, protocol: Protocol, process: Arc<Process>) -> Self {
        Self { name: process.name.as_str().into(), process: Some(process), ..Self::new(address, protocol) }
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

    /// Where it listens.
    #[doc(hidden)]
    pub fn address(&self) -> &Address {
        &self.address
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

    /// Connects as Terraform does. The broker is given if this connection has opened it.
    pub(super) async fn connect(&self, label: Label) -> Result<(Channel, Option<Broker>), Diagnostic> {
        let channel = match Channel::open(label, self.address.dial()).await {
            Ok(channel) => channel,
            Err(error) => {
                return Err(self.failure("connection", Status::unavailable(error.to_string())).await);
            }
        };
        let Some(process) = &self.process else { return Ok((channel, None)) };
        // A Go plugin blocks in `print` once its pipe is full, unless someone subscribes.
        if let Ok(output) = channel.subscribe(wire::STDIO, &[]).await {
            channel.attach(copy_output(output, process.log.clone())).await;
        }
        // Its idle broker receiver ends only with its first broker stream.
        let first = !process.broker_opened.swap(true, Ordering::Relaxed);
        let broker = if first { Broker::open(&channel).await.ok() } else { None };
        Ok((channel, broker))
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
        if let Some(process) = &self.process
            && status.code() != Code::Unimplemented
        {
            if status.code() == Code::Unavailable
                && process.wait_async(DYING, |state| state.ended).await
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
        if let Some(process) = &self.process {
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
        fields.field("address", &self.address).field("protocol", &self.protocol).finish_non_exhaustive()
    }
}

async fn copy_output(mut output: Receiver, log: Log) {
    let (mut stdout, mut stderr) = (Lines::new(&log), Lines::new(&log));
    while let Ok(Some(message)) = output.next().await
        && let Ok(chunk) = unpack::<StdioData>(&message)
    {
        if chunk.channel() == stdio_data::Channel::Stdout { &mut stdout } else { &mut stderr }
            .write(&chunk.data);
    }
}
