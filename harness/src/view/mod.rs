//! Gives plans and states types.

pub(crate) mod action;
pub(crate) mod address;
pub(crate) mod deferral;
pub(crate) mod diff;
pub(crate) mod document;
pub(crate) mod events;
pub(crate) mod plan;
pub(crate) mod portable;
pub(crate) mod state;
pub(crate) mod typing;
