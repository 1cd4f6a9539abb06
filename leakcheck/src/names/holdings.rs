//! Where the descriptors, threads and processes began that descend from a named call.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use super::origin::{Origin, Parent};
use super::{Beginning, Holding, allocator, symbols};
use crate::marks::lock;
use crate::os::observer::{Observer, ThreadStart};
use crate::scope::{self, Scope};

const MOST_DESCRIPTORS: usize = 1 << 16;

static RECORDS: Mutex<BTreeMap<Holding, Record>> = Mutex::new(BTreeMap::new());
/// Whether a descriptor's record is of what is open under that number now.
static IS_CURRENT: [AtomicBool; MOST_DESCRIPTORS] = [const { AtomicBool::new(false) }; MOST_DESCRIPTORS];

thread_local! {
    static THIS_THREAD: RefCell<Option<TracedThread>> = const { RefCell::new(None) };
    static SKIP_NEXT_THREAD: Cell<bool> = const { Cell::new(false) };
}

#[derive(Clone)]
struct Record {
    origin: Arc<Origin>,
    during: Arc<str>,
}

impl Record {
    /// None outside a call and what descends from one, so that a harness's own files cost no stack walk.
    fn here() -> Option<Self> {
        if allocator::is_untraced() {
            return None;
        }
        allocator::untraced(|| {
            let parent = Parent::current();
            let inherited = || Some(scope::call_at_work(parent.as_ref()?.origin.call.as_ref()?));
            let during = Scope::entered().during.or_else(inherited)?;
            Some(Self { origin: Arc::new(Origin::here(parent)), during })
        })
    }
}

/// Takes its record with it when the thread ends, since the id will be used again.
struct TracedThread {
    id: u32,
    origin: Arc<Origin>,
}

impl Drop for TracedThread {
    fn drop(&mut self) {
        lock(&RECORDS).remove(&Holding::Thread(self.id));
    }
}

/// Where the calling thread began, if a call began it.
pub(super) fn origin_of_this_thread() -> Option<Arc<Origin>> {
    THIS_THREAD.try_with(|thread| Some(thread.try_borrow().ok()?.as_ref()?.origin.clone())).ok()?
}

/// Says that the next thread which this one starts is a watched runtime's, and needs no name.
pub(crate) fn skip_next_thread() {
    SKIP_NEXT_THREAD.set(true);
}

pub(crate) fn beginning_of(holding: Holding) -> Option<Beginning> {
    if let Holding::Descriptor(number) = holding
        && !flag_of(number)?.load(Ordering::Relaxed)
    {
        return None;
    }
    let Record { origin, during } = lock(&RECORDS).get(&holding)?.clone();
    Some(Beginning { during, place: symbols::place(&origin) })
}

fn flag_of(descriptor: i32) -> Option<&'static AtomicBool> {
    IS_CURRENT.get(usize::try_from(descriptor).ok()?)
}

pub(super) struct Recorder;

#[allow(unsafe_code)]
impl Observer for Recorder {
    unsafe fn allocated(&self, block: *mut u8) {
        if !allocator::is_wrapped() {
            // SAFETY: our caller vouches for the same.
            unsafe { allocator::record(block) };
        }
    }

    fn freeing(&self, block: usize) {
        if !allocator::is_wrapped() {
            allocator::forget(block);
        }
    }

    fn opened(&self, descriptor: i32) {
        let Some(is_current) = flag_of(descriptor) else { return };
        is_current.store(false, Ordering::Relaxed);
        if let Some(record) = Record::here() {
            lock(&RECORDS).insert(Holding::Descriptor(descriptor), record);
            is_current.store(true, Ordering::Relaxed);
        }
    }

    fn closing(&self, descriptor: i32) {
        if let Some(is_current) = flag_of(descriptor) {
            is_current.store(false, Ordering::Relaxed);
        }
    }

    fn starting_thread(&self) -> Option<ThreadStart> {
        if SKIP_NEXT_THREAD.replace(false) {
            return None;
        }
        let record = Record::here()?;
        Some(Box::new(move |id| {
            THIS_THREAD.set(Some(TracedThread { id, origin: record.origin.clone() }));
            lock(&RECORDS).insert(Holding::Thread(id), record);
        }))
    }

    fn started_process(&self, pid: u32) {
        if allocator::is_untraced() {
            return;
        }
        match Record::here() {
            Some(record) => lock(&RECORDS).insert(Holding::Process(pid), record),
            None => lock(&RECORDS).remove(&Holding::Process(pid)),
        };
    }

    fn is_forked_child(&self) {
        allocator::stop_on_this_thread();
    }
}
