//! The Terraform plugin protocol, versions 5 and 6.
//!
//! A program that embeds `tfacc-engine` [launches](host::Launch) a plugin, and gives the engine
//! [connections](host::Connection) to it. Providers are written with `tfacc-sdk`, which exports the rest of this page.
//!
//! ```no_run
//! use tfacc_proto::host::{Connection, Launch};
//!
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let plugin = Launch::new("./terraform-provider-random").start_async().await?;
//! let connection = Connection::open(plugin.endpoint()).await?;
//! connection.close().await;
//! # Ok(())
//! # }
//! ```
//!
//! A host runs on Unix. A plugin runs on Windows too.
// The messages have both directions in one place, and only a host uses one of them.
#![cfg_attr(windows, allow(dead_code, unused_imports))]

#[cfg(not(any(unix, windows)))]
compile_error!("tfacc-proto runs only on Unix and Windows");

mod broker;
mod census;
#[doc(hidden)]
pub mod grpc;
mod handshake;
#[cfg(unix)]
pub mod host;
#[doc(hidden)]
pub mod message;
mod os;
#[doc(hidden)]
pub mod plugin;
mod rpc;
mod schemas;
mod security;
mod support;
mod wire;

pub use broker::{Broker, Offer};
#[doc(inline)]
pub use grpc::Stream;
pub use handshake::Protocol;
#[doc(inline)]
pub use plugin::Signal;
use support::lock;
#[doc(hidden)]
pub use {
    bytes::Bytes,
    handshake::{Handshake, HandshakeError},
    rpc::Rpc,
    schemas::{Capabilities, Function, Parameter, Schemas},
    support::BoxFuture,
};
