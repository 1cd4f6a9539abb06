//! What began one survivor.

use std::collections::BTreeSet;
use std::sync::Arc;

/// What is known of the call behind one member of a group.
#[derive(Clone, Debug, Default)]
pub(crate) struct Cause {
    pub during: Option<String>,
    /// The labels of all the calls that it may have been.
    pub candidates: Arc<BTreeSet<String>>,
    /// It has one of these. Empty if they are not known.
    pub sources: Vec<Source>,
    /// Whether it was traced, and the trace has no frame of the author's.
    pub library_only: bool,
    /// Whether it was begun under a `sync.Once` of the author's.
    pub under_once: bool,
}

/// Something that may begin many survivors. A group's `origins` is the number of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(not(feature = "go"), allow(dead_code))]
pub(crate) enum Source {
    /// A call that was in flight, by its serial number.
    Call(u64),
    /// The goroutine that answered a call, by its id.
    Handler(u64),
    /// A Go `Transport`, by its address.
    Transport(u64),
}
