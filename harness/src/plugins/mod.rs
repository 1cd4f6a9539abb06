//! Starts, taps and stops providers.

pub(crate) mod calls;
pub(crate) mod echo;
pub(crate) mod legacy;
pub(crate) mod logs;
pub(crate) mod mirror;
pub(crate) mod providers;
pub(crate) mod tap;
