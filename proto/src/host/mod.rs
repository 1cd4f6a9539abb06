//! The host's side: launching a plugin, calling it, and watching its calls.

mod connection;
mod endpoint;
mod launch;
mod log;
mod process;
mod provisioner;
mod proxy;
mod tap;

pub use connection::Connection;
pub use endpoint::Endpoint;
pub use launch::{Launch, LaunchError, Plugin};
pub use log::Log;
pub use provisioner::ProvisionerConnection;
pub use tap::{Call, Reply, Tap};

#[cfg(feature = "census")]
pub use crate::census::client::CensusProbe;
