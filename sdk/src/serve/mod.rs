//! Makes a provider or a provisioner a plugin, and hands each of the protocol's calls to what answers it.

pub(crate) mod entry;
mod instance;
mod provisioner;
