//! Evaluating the configuration.

pub(crate) mod conditions;
pub(crate) mod expand;
pub(crate) mod named;
pub(crate) mod scope;
pub(crate) mod values;
