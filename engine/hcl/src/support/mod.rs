//! Small helpers that the whole crate uses.

pub(crate) mod base64;
pub(crate) mod graphemes;
pub mod limits;
pub(crate) mod moment;
pub(crate) mod place;
pub(crate) mod suggest;
pub(crate) mod unknown;
