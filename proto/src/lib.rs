//! The Terraform plugin protocol, versions 5 and 6, as host and as plugin.
//!
//! A host [launches](host::Launch) a plugin, which tells it an [`Endpoint`](host::Endpoint), and calls it over a
//! [`Connection`](host::Connection). A plugin implements [`plugin::Provider`] and hands it to a
//! [`Server`](plugin::Server). Both sides speak in the same [`message`]s, whichever version is on the wire.
//!
//! ```
//! use tfacc_proto::grpc::Listener;
//! use tfacc_proto::host::{Connection, Endpoint};
//! use tfacc_proto::message::PlanRequest;
//! use tfacc_proto::plugin::{Provider, Server};
//! use tfacc_proto::{Protocol, Schemas};
//! use tfacc_value::{Attribute, Block, Schema, Type, Value};
//!
//! struct Echo;
//! impl Provider for Echo {}
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let mut schemas = Schemas::default();
//! let block = Block::new([("text", Attribute::required(Type::String))]);
//! schemas.resources.insert("echo_text".into(), Schema::new(0, block));
//!
//! let (server, listener) = (Server::provider(schemas, || Echo), Listener::private()?);
//! let endpoint = Endpoint::new(listener.address(), Protocol::V6);
//! tokio::spawn(async move { server.accept(&listener, &tokio::runtime::Handle::current()).await });
//!
//! let connection = Connection::open(&endpoint).await?;
//! let config = Value::object([("text", "hello".into())]);
//! let request = PlanRequest {
//!     type_name: "echo_text".into(),
//!     proposed_new_state: config.clone(),
//!     config: config.clone(),
//!     ..Default::default()
//! };
//! assert_eq!(connection.plan(request).await.planned_state, config);
//! connection.close().await;
//! # Ok(())
//! # }
//! ```
//!
//! Messages are prost's, and tonic splits streams into messages and reads statuses and metadata. Connections are
//! driven on `h2` directly. tonic's transport detaches the tasks of its connections and calls, so closing a
//! client could not wait for them, and a census taken just afterwards would find them. Its server also drops a
//! handler whose client has hung up, and with it the news of what a create has made.
//!
//! It runs on Unix.

#[cfg(not(unix))]
compile_error!("tfacc-proto needs Unix sockets and signals, so it does not run on this system");

mod broker;
mod census;
pub mod grpc;
mod handshake;
pub mod host;
pub mod message;
pub mod plugin;
mod rpc;
mod schemas;
mod security;
mod support;
mod wire;

pub use broker::{Broker, Offer};
pub use bytes::Bytes;
pub use handshake::{Handshake, HandshakeError, Protocol};
pub use rpc::Rpc;
pub use schemas::{Capabilities, Function, Parameter, Schemas};
pub use support::BoxFuture;
use support::lock;
