//! This process's threads: which are ours, and which test each descends from.

use std::collections::BTreeSet;
use std::fs;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use super::fresh::Thread;
use super::{numbered, read};
use crate::marks::lock;

/// Linux keeps 15 bytes of a thread's name, which leaves ten for the number.
const TAG_PREFIX: &str = "leak-";

/// Our own threads and those of watched runtimes. A runtime's counters speak for the latter.
static DISOWNED: Mutex<BTreeSet<u32>> = Mutex::new(BTreeSet::new());

#[cfg(all(target_os = "linux", feature = "os"))]
fn current() -> Option<u32> {
    rustix::thread::gettid().as_raw_pid().try_into().ok()
}

#[cfg(not(all(target_os = "linux", feature = "os")))]
fn current() -> Option<u32> {
    fs::read_link("/proc/thread-self").ok()?.file_name()?.to_str()?.parse().ok()
}

pub(crate) fn disown_thread() {
    let id = current();
    lock(&DISOWNED).extend(id);
}

/// Undoes [`disown_thread`] as the thread ends, since its id will be reused.
pub(crate) fn forget_thread() {
    if let Some(id) = current() {
        lock(&DISOWNED).remove(&id);
    }
}

pub(crate) fn is_disowned(id: u32) -> bool {
    lock(&DISOWNED).contains(&id)
}

pub(crate) fn is_main_thread() -> bool {
    current() == Some(std::process::id())
}

/// Whether there is a thread besides the main one, this one and ours.
pub(crate) fn has_other_threads() -> bool {
    let own = [current(), Some(std::process::id())];
    let is_other = |id| !own.contains(&Some(id)) && !is_disowned(id);
    numbered("/proc/self/task").map_or(true, |ids| ids.into_iter().any(is_other))
}

pub(crate) fn thread_name(id: u32) -> Option<String> {
    Thread::read(std::process::id(), id).map(|thread| thread.name)
}

/// How long this thread has waited for a processor, in all.
pub(crate) fn time_queued() -> Option<Duration> {
    let nanoseconds = read("/proc/thread-self/schedstat")?.split(' ').nth(1)?.parse().ok()?;
    Some(Duration::from_nanos(nanoseconds))
}

/// A thread name that no other runtime or census has.
pub(crate) fn new_tag() -> String {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    format!("{TAG_PREFIX}{}", NEXT.fetch_add(1, Ordering::Relaxed))
}

pub(super) fn is_tag(name: &str) -> bool {
    name.strip_prefix(TAG_PREFIX).is_some_and(|number| number.parse::<u64>().is_ok())
}

/// Renames this thread, in the kernel only, until it is dropped. Unnamed threads inherit the name.
#[derive(Debug)]
pub(crate) struct ThreadTag(Option<(u32, String)>);

impl ThreadTag {
    pub fn set(tag: &str) -> Self {
        let earlier = current().and_then(|id| Some((id, thread_name(id)?)));
        Self(earlier.inspect(|(id, _)| rename(*id, tag)))
    }
}

impl Drop for ThreadTag {
    fn drop(&mut self) {
        if let Some((id, name)) = &self.0 {
            rename(*id, name);
        }
    }
}

/// If this fails, fewer threads are attributed, and the rest show as not checked.
fn rename(id: u32, name: &str) {
    let _ = fs::write(format!("/proc/self/task/{id}/comm"), name);
}
