//! Schemas as Rust types, and what the SDK does with a value by its schema.

pub(crate) mod attributes;
pub(crate) mod check;
pub(crate) mod computed;
pub(crate) mod convert;
pub(crate) mod duration;
pub(crate) mod environment;
pub(crate) mod error;
pub(crate) mod field;
pub(crate) mod planning;
pub(crate) mod shape;
pub(crate) mod state;
pub mod validate;
pub(crate) mod validation;
