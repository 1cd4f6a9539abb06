//! The goroutines of another process: read from its memory while it runs, or from a dump.
//!
//! | Step | Files |
//! |---|---|
//! | read the program's file | `elf`, `build_info` |
//! | read its goroutines | `scheduler`, with `memory`, `tables`, `objects` and `arch`; or else `dump` |
//! | leave out those of every plugin | `idle`, with `plugin` |
//! | find the line and the call behind each | `origin`, with `author` |
//! | group them | `classify`, with `http` and `grpc` |
//! | in a test binary, find the test behind each | `suite`, with `testing`; and `informant`, if its memory is not read |

pub(crate) mod access;
mod arch;
mod author;
mod build_info;
mod classify;
mod dump;
mod elf;
pub(crate) mod fuzz;
mod goroutine;
mod grpc;
mod http;
mod idle;
pub(crate) mod informant;
mod memory;
mod objects;
mod origin;
mod plugin;
mod program;
mod scheduler;
mod sockets;
mod suite;
mod tables;
mod testing;

pub(crate) use program::{Program, judge_dump};
pub(crate) use sockets::OpenSocket;
pub use suite::{Caller, Runner};
pub(crate) use suite::{Hosted, Instances, Suite};
