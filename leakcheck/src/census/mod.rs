//! Taking a census: of this process, or of one test in it.

mod activity;
#[cfg(feature = "macros")]
pub(crate) mod attribute;
mod driver;
pub(crate) mod guard;
mod holdings;
pub(crate) mod hooks;
pub(crate) mod incidents;
mod neighbours;
pub(crate) mod probe;
pub(crate) mod process;
pub(crate) mod runtime;
pub(crate) mod stall;
mod tasks;
mod watch;
