//! Runs one call of the author's code: its context, its tasks, its cancellation, its panics and its log.

pub(crate) mod context;
pub(crate) mod life;
pub(crate) mod logs;
pub(crate) mod panics;
pub(crate) mod session;
pub(crate) mod task;
