//! How much a walk has computed. Each value is within its own limits, but together they could exhaust memory.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use tfacc_value::{Diagnostics, Span, Value};

use crate::support::limits::{MAX_INSTANCES, MAX_TOTAL_BYTES, MAX_TOTAL_PARTS};
use crate::support::{Fallible, fail};

/// Even a number takes a place in a table.
const LEAST_PARTS: usize = 4;

#[derive(Default)]
pub(crate) struct Budget {
    parts: AtomicUsize,
    size: AtomicUsize,
    instances: AtomicUsize,
}

impl Budget {
    pub fn count_value(&self, value: &Value) -> Fallible {
        self.parts.fetch_add(value.parts().max(LEAST_PARTS), Relaxed);
        self.size.fetch_add(value.size(), Relaxed);
        self.check_values()
    }

    pub fn check_values(&self) -> Fallible {
        if self.parts.load(Relaxed) <= MAX_TOTAL_PARTS
            && self.size.load(Relaxed) <= MAX_TOTAL_BYTES + MAX_TOTAL_PARTS
        {
            return Ok(());
        }
        let mebibytes = MAX_TOTAL_BYTES >> 20;
        let detail =
            format!("Together, its values may have {MAX_TOTAL_PARTS} parts and {mebibytes} MiB of text.");
        fail("Configuration is too large", detail)
    }

    /// Counts the instances of the block at `span`.
    pub fn count_instances(&self, count: usize, span: &Span) -> Fallible {
        self.instances.fetch_add(count, Relaxed);
        if self.has_too_many_instances() { Err(too_many_instances(span)) } else { Ok(()) }
    }

    pub fn is_spent(&self) -> bool {
        self.check_values().is_err() || self.has_too_many_instances()
    }

    fn has_too_many_instances(&self) -> bool {
        self.instances.load(Relaxed) > MAX_INSTANCES
    }
}

pub(crate) fn too_many_instances(span: &Span) -> Diagnostics {
    let detail =
        format!("A configuration may have {MAX_INSTANCES} instances of resources and modules in all.");
    span.error("Too many instances", detail).into()
}
