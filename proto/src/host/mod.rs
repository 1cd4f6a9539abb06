//! The host's side: launching a plugin, and connecting to it.

#[cfg(feature = "census")]
mod census;
mod connection;
mod endpoint;
mod launch;
mod link;
mod log;
mod process;
mod provisioner;
mod proxy;
mod running;
mod starting;
mod tap;
mod transfer;

pub use connection::Connection;
pub use endpoint::Endpoint;
pub use launch::{Launch, LaunchError};
pub use provisioner::ProvisionerConnection;
pub use running::Plugin;
#[doc(hidden)]
pub use {
    link::Router,
    log::Log,
    starting::Starting,
    tap::{Call, Reply, Tap},
};

#[cfg(feature = "census")]
#[doc(hidden)]
pub use census::CensusProbe;
