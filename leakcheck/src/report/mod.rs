//! What a census finds, how it is judged and how it reads. Plain data only.

pub(crate) mod allowance;
pub(crate) mod cause;
pub(crate) mod evidence;
pub(crate) mod render;
pub(crate) mod rules;
pub(crate) mod snapshot;
pub(crate) mod tally;
pub(crate) mod things;
