//! The counters of one runtime, on which every verdict about tasks rests.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, Mutex, Once, PoisonError, Weak};
use std::time::Duration;

use tokio::runtime::{Handle, RuntimeFlavor};

use super::incidents::{self, Incidents};
use crate::marks::{self, lock};
use crate::names;

static WATCHES: Mutex<Vec<Weak<Watch>>> = Mutex::new(Vec::new());
static CHANGES: Mutex<Changes> = Mutex::new(Changes { count: 0, waiters: 0 });
static CHANGED: Condvar = Condvar::new();

struct Changes {
    count: u64,
    /// A notification costs a system call even with nobody to hear it.
    waiters: usize,
}

#[derive(Debug)]
pub(crate) struct Watch {
    pub handle: Handle,
    /// The name of the runtime's threads, which unnamed threads inherit.
    pub tag: String,
    pub incidents: Mutex<Incidents>,
    /// `None` for a runtime that someone else built.
    threads: Option<Arc<Threads>>,
}

/// A runtime's workers and blocking threads.
#[derive(Debug, Default)]
pub(crate) struct Threads {
    pub started: AtomicUsize,
    pub stopped: AtomicUsize,
}

impl Watch {
    pub fn new(handle: Handle, tag: String, threads: Option<Arc<Threads>>) -> Arc<Self> {
        let watch = Arc::new(Self { handle, tag, incidents: Mutex::default(), threads });
        let mut watches = lock(&WATCHES);
        watches.retain(|watch| watch.strong_count() > 0);
        watches.push(Arc::downgrade(&watch));
        watch
    }

    /// The watches of the runtime that this thread is in.
    pub fn current() -> Vec<Arc<Self>> {
        let runtime = marks::current_runtime();
        let all: Vec<_> = lock(&WATCHES).iter().filter_map(Weak::upgrade).collect();
        all.into_iter().filter(|watch| Some(watch.handle.id()) == runtime).collect()
    }

    pub fn is_foreign(&self) -> bool {
        self.threads.is_none()
    }

    pub fn has_workers(&self) -> bool {
        self.handle.runtime_flavor() != RuntimeFlavor::CurrentThread
    }

    pub fn tasks(&self) -> usize {
        self.handle.metrics().num_alive_tasks()
    }

    pub fn blocking_tasks(&self) -> usize {
        self.counts().1
    }

    /// The tasks, and the blocking tasks that were alive at any time while those were counted.
    ///
    /// So both are zero only if they were at one moment, even when each kind keeps spawning the other.
    pub fn counts(&self) -> (usize, usize) {
        let Some(threads) = &self.threads else { return (self.tasks(), 0) };
        let workers = if self.has_workers() { self.handle.metrics().num_workers() } else { 0 };
        let stopped = threads.stopped.load(Ordering::SeqCst);
        let tasks = self.tasks();
        (tasks, threads.started.load(Ordering::SeqCst).saturating_sub(stopped + workers))
    }
}

/// Switches on the labels, the panic hook and the allocator wrapper, all of which are idle until now.
pub(crate) fn begin_recording() {
    static BEGUN: Once = Once::new();
    BEGUN.call_once(|| {
        marks::start_recording();
        incidents::hook_panics();
        names::start();
    });
}

pub(crate) fn announce_change() {
    let mut changes = lock(&CHANGES);
    changes.count += 1;
    if changes.waiters > 0 {
        CHANGED.notify_all();
    }
}

pub(crate) fn changes() -> u64 {
    lock(&CHANGES).count
}

pub(crate) fn wait_for_change(seen: u64, at_most: Duration) {
    let mut changes = lock(&CHANGES);
    changes.waiters += 1;
    let waited = CHANGED.wait_timeout_while(changes, at_most, |changes| changes.count == seen);
    waited.unwrap_or_else(PoisonError::into_inner).0.waiters -= 1;
}
