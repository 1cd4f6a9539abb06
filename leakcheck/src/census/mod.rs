//! Taking a census: of this process, of one test in it, or of a child.

mod activity;
#[cfg(feature = "macros")]
pub(crate) mod attribute;
pub(crate) mod child;
mod driver;
pub(crate) mod environment;
pub(crate) mod guard;
pub(crate) mod incidents;
mod neighbours;
pub(crate) mod probe;
pub(crate) mod process;
pub(crate) mod runtime;
pub(crate) mod stall;
mod tasks;
mod watch;
