//! The traits that an author implements, and the answer to each call about what they register.
//!
//! Handlers are kept as plain function pointers over values. All else is free of generics, and so is compiled
//! once with this crate rather than again at each edit of a provider.

pub(crate) mod action;
pub(crate) mod catalog;
pub(crate) mod function;
pub(crate) mod list;
pub(crate) mod lookup;
pub(crate) mod registry;
pub(crate) mod resource;
pub(crate) mod traits;
