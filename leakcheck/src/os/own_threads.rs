//! This process's threads: which are the census's own, and which test each descends from.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use super::current_thread;
use crate::marks::lock;

/// Linux keeps 15 bytes of a thread's name, which leaves ten for the number.
const TAG_PREFIX: &str = "leak-";

/// Our own threads and those of watched runtimes. A runtime's counters speak for the latter.
static UNCOUNTED: Mutex<BTreeSet<u32>> = Mutex::new(BTreeSet::new());

/// Leaves the calling thread out of every census. What it starts still counts.
pub(crate) fn stop_counting_thread() {
    super::set_lineage(Lineage::Plain);
    let id = current_thread();
    lock(&UNCOUNTED).extend(id);
}

/// Undoes [`stop_counting_thread`] as the thread ends, since its id will be reused.
pub(crate) fn release_thread_id() {
    if let Some(id) = current_thread() {
        lock(&UNCOUNTED).remove(&id);
    }
}

pub(crate) fn is_uncounted(thread: u32) -> bool {
    lock(&UNCOUNTED).contains(&thread)
}

pub(crate) fn is_main_thread() -> bool {
    current_thread() == Some(std::process::id())
}

/// Whether there may be a thread besides the main one, this one and ours.
pub(crate) fn has_other_threads() -> bool {
    let main = std::process::id();
    let this = current_thread();
    let Ok(ids) = super::thread_ids(main) else { return true };
    ids.into_iter().any(|id| id != main && Some(id) != this && !is_uncounted(id))
}

/// A mark on a thread. The threads and processes that it starts inherit the mark, whatever their names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lineage {
    /// As all threads are at first.
    Plain,
    /// It runs a user's hook, or descends from one.
    Hook,
}

/// The lineage of the calling thread, where the system tells.
pub(crate) fn own_lineage() -> Option<Lineage> {
    super::lineage(std::process::id(), current_thread()?)
}

/// Marks the calling thread as a hook's, until it is dropped.
pub(crate) struct HookMark(());

impl HookMark {
    pub fn set() -> Self {
        super::set_lineage(Lineage::Hook);
        Self(())
    }
}

impl Drop for HookMark {
    fn drop(&mut self) {
        super::set_lineage(Lineage::Plain);
    }
}

/// A thread name that no other runtime or census has.
pub(crate) fn new_tag() -> String {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    format!("{TAG_PREFIX}{}", NEXT.fetch_add(1, Ordering::Relaxed))
}

pub(crate) fn is_tag(name: &str) -> bool {
    name.strip_prefix(TAG_PREFIX).is_some_and(|number| number.parse::<u64>().is_ok())
}

/// Renames this thread, in the kernel only, until it is dropped. Unnamed threads inherit the name.
#[derive(Debug)]
pub(crate) struct ThreadTag {
    thread: u32,
    earlier_name: String,
}

impl ThreadTag {
    pub fn set(tag: &str) -> Option<Self> {
        let thread = current_thread()?;
        let earlier_name = super::thread_name(std::process::id(), thread)?;
        super::rename_thread(thread, tag);
        Some(Self { thread, earlier_name })
    }
}

impl Drop for ThreadTag {
    fn drop(&mut self) {
        super::rename_thread(self.thread, &self.earlier_name);
    }
}
