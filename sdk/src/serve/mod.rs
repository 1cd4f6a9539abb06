//! Answers the protocol's calls with the author's handlers.
//!
//! Handlers are kept as plain function pointers over values. All else is free of generics, and so is compiled
//! once with this crate rather than again at each edit of a provider.

pub(crate) mod call;
pub(crate) mod catalog;
pub(crate) mod entry;
pub(crate) mod function;
mod instance;
pub(crate) mod lookup;
pub(crate) mod panics;
pub(crate) mod provisioner;
pub(crate) mod resource;
