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
//! It runs on Unix.

#[cfg(not(unix))]
compile_error!("tfacc-proto needs Unix sockets and signals, so it does not run on this system");

mod broker;
mod census;
#[doc(hidden)]
pub mod grpc;
mod handshake;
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
