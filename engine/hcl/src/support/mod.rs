//! Small helpers that the whole crate uses.

pub(crate) mod graphemes;
pub mod limits;
pub(crate) mod suggest;
pub(crate) mod unknown;
