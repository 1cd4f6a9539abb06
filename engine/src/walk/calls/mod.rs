//! Calling providers.

pub(crate) mod data;
pub(crate) mod diff;
pub(crate) mod ephemeral;
pub(crate) mod instance;
pub(crate) mod providers;
pub(crate) mod refresh;
