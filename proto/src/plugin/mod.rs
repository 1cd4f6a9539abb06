//! The plugin's side: serving a provider or a provisioner, in a process of its own or in a test's.
//!
//! This is the level of the wire. Providers for real use are written with `tfacc-sdk`, which sits on it.

mod context;
mod process;
mod provider;
mod provisioner;
mod server;
mod stdio;

pub use context::{Context, Signal};
pub use provider::Provider;
pub use provisioner::{Output, Provisioner};
pub use server::Server;
