//! Starts, taps and stops providers.

mod bookkeeper;
pub(crate) mod call_log;
pub(crate) mod calls;
pub(crate) mod contents;
mod echo;
pub(crate) mod exposure;
mod in_process;
pub(crate) mod launcher;
mod legacy;
pub(crate) mod logs;
pub(crate) mod member;
pub(crate) mod mirror;
mod pool;
pub(crate) mod process;
pub(crate) mod replay;
pub(crate) mod resolve;
pub(crate) mod set;
pub(crate) mod shared_answers;
mod spares;
mod tap;
mod validations;
pub(crate) mod view;
