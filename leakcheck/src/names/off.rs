//! Stands in for the allocator wrapper when its feature is off.

use std::ops::Range;

use tokio::runtime::Handle;

use super::{Beginning, Holding, ThreadPool, Traced};
use crate::scope::Scope;

pub(crate) fn start() {}

pub(crate) fn skip_next_thread() {}

pub(crate) fn beginning_of(_: Holding) -> Option<Beginning> {
    None
}

pub(crate) fn untraced<T>(work: impl FnOnce() -> T) -> T {
    work()
}

pub(crate) fn next_serial() -> u64 {
    0
}

pub(crate) fn inherited_scope() -> Scope {
    Scope::default()
}

pub(crate) fn tasks(_: &Handle, _first_serial: u64) -> Result<Vec<Traced>, &'static str> {
    Err("leakcheck's `names` feature is off")
}

pub(crate) fn blocking_tasks(_: &Handle) -> Vec<Traced> {
    Vec::new()
}

pub(crate) fn registration(_token: usize) -> Option<Traced> {
    None
}

pub(crate) fn rayon_pool(_exempt: &[Range<u64>]) -> Option<ThreadPool> {
    None
}
