//! During which calls a child's descriptors, threads and processes appeared.
//!
//! There is a glance at the end of nearly every call, so a glance lists as little as it can.

use crate::calls::{Calls, FirstSeen, Window};
use crate::os::{self, Baseline, Descriptor, Fresh};
use crate::report::cause::Cause;

#[derive(Debug)]
pub(super) struct Appearances {
    pid: u32,
    descriptors: FirstSeen<Descriptor>,
    /// How many were open when they were last listed between calls.
    descriptors_at_rest: Option<usize>,
    /// Threads and processes, which draw their ids from one counter.
    ids: FirstSeen<u32>,
    /// The ids that were given out in each window since the last look.
    id_ranges: Vec<IdRange>,
    newest_id: Option<u32>,
}

#[derive(Debug)]
struct IdRange {
    after: u32,
    last: u32,
    window: Window,
}

impl IdRange {
    fn contains(&self, id: u32) -> bool {
        let has_wrapped = self.last < self.after;
        if has_wrapped { self.after < id || id <= self.last } else { self.after < id && id <= self.last }
    }
}

impl Appearances {
    pub fn new(pid: u32) -> Self {
        Self {
            pid,
            descriptors: FirstSeen::default(),
            descriptors_at_rest: None,
            ids: FirstSeen::default(),
            id_ranges: Vec::new(),
            newest_id: os::newest_process_id(),
        }
    }

    /// Notes what has appeared in `window`, which a call has just closed.
    pub fn glance(&mut self, window: &Window, calls: &Calls) {
        self.close_id_range(window);
        let count = os::descriptor_count(self.pid);
        if count.is_some() && count == self.descriptors_at_rest {
            return;
        }
        let Ok(open) = os::descriptors(self.pid) else { return };
        // A call in flight may close one of these and leak another, which would leave the count as it is.
        self.descriptors_at_rest = (!calls.are_in_flight()).then_some(open.len());
        self.descriptors.update(open, window);
    }

    /// Returns all that is new since the `baseline`, and notes when it appeared.
    pub fn look(&mut self, baseline: &mut Baseline, window: &Window) -> Result<Fresh, String> {
        self.close_id_range(window);
        let fresh = baseline.fresh()?;
        self.descriptors.update(fresh.descriptors.iter().cloned(), window);
        self.descriptors_at_rest = None;

        let threads = fresh.threads.iter().map(|thread| thread.id);
        let ids: Vec<_> = threads.chain(fresh.processes.iter().map(|child| child.process.pid)).collect();
        for &id in &ids {
            if let Some(range) = self.id_ranges.iter().rfind(|range| range.contains(id)) {
                self.ids.add(id, &range.window);
            }
        }
        self.ids.update(ids, window);
        self.id_ranges.clear();
        Ok(fresh)
    }

    pub fn of_descriptor(&self, descriptor: &Descriptor) -> Cause {
        self.descriptors.cause_of(descriptor)
    }

    /// The cause of a thread or a process.
    pub fn of_id(&self, id: u32) -> Cause {
        self.ids.cause_of(&id)
    }

    fn close_id_range(&mut self, window: &Window) {
        let newest = os::newest_process_id();
        if let (Some(after), Some(last)) = (self.newest_id, newest)
            && after != last
        {
            self.id_ranges.push(IdRange { after, last, window: window.clone() });
        }
        self.newest_id = newest;
    }
}
