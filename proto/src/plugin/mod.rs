//! The plugin's side: serving a provider or a provisioner, in a process of its own or in a test's.
//!
//! This is the level of the wire. Providers for real use are written with `tfacc-sdk`, which sits on it.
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
//! let server = Server::provider(schemas, || Echo);
//! let listener = Listener::private()?;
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

#[cfg(all(unix, feature = "census"))]
mod census;
mod context;
mod holding;
mod process;
mod provider;
mod provisioner;
mod server;
mod stdio;

pub use context::{Context, Signal};
#[doc(hidden)]
pub use holding::{CLOSE_HOOK, Holding};
pub use provider::Provider;
pub use provisioner::{Output, Provisioner};
pub use server::Server;
