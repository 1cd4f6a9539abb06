//! Fails a test on the tasks, threads, sockets and processes that it leaves behind.

mod kind;
mod label;
mod marks;
mod scope;
mod site;

pub use kind::{Kind, UnknownKind};
pub use label::{Guard, Label, Labelled};
pub use scope::{Scoped, catching, during};
pub use site::library_source;
