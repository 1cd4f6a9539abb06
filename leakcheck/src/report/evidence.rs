//! What is known of a group beyond its size. A harness decides from it whether the group is a pool or a leak.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

/// Facts about a [`Survivor`](crate::Survivor) that bear on its lifetime.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Evidence {
    /// How many distinct calls began the members, where that is known. See also `owners_known`.
    pub origins: Option<usize>,
    /// Whether a healthy pool holds as many of these as it had concurrent users.
    pub pooled: bool,
    /// Whether `origins` counts the Go `Transport`s that own these connections, in place of calls.
    pub owners_known: bool,
    /// The labels of all the calls that may have begun a member.
    pub candidates: BTreeSet<String>,
    /// Whether its origin was traced, and no frame of the author's is in the trace.
    pub library_only: bool,
    /// Whether it was begun under a `sync.Once` of the author's.
    pub under_once: bool,
    /// Whether it is rayon's global pool, or a single pool of hyper's, which may be that of a `static` client.
    pub shared_pool: bool,
    /// Whether its site and calls are only for the report, and bear on no verdict.
    pub origin_is_a_hint: bool,
    /// Whether it is a goroutine in `time.Sleep`.
    pub sleeping: bool,
}

impl Evidence {
    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}
