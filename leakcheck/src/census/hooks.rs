//! Tells what descends from a user's hook or check, such as a mock server, from what the provider began meanwhile.
//!
//! Threads and processes inherit a mark from the hook's thread. A descriptor has no lineage. It is a hook's if it
//! appeared while the hook ran and no watched runtime waits for it, or if a hook's thread or event loop does.

use std::collections::BTreeSet;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering};

use super::tasks::Tasks;
use crate::os::{
    self, Address, Baseline, Descriptor, Families, Fresh, HookMark, Lineage, Registration, Target,
};

static ANY_MARKED_ITSELF: AtomicBool = AtomicBool::new(false);

/// Makes the calling thread a hook's for good, whoever started it.
pub fn mark_as_hooks_thread() {
    ANY_MARKED_ITSELF.store(true, Ordering::Relaxed);
    os::set_lineage(Lineage::Hook);
}

#[derive(Debug)]
pub(super) struct Hooks {
    pid: u32,
    any_has_run: bool,
    /// The hooks' event loops.
    pollers: BTreeSet<Descriptor>,
}

impl Hooks {
    /// `None` if a mark cannot be read back, or if this process was started with one, so that every thread has it.
    pub fn new() -> Option<Self> {
        if os::own_lineage()? != Lineage::Plain {
            return None;
        }
        let _mark = HookMark::set();
        let hooks = Self { pid: std::process::id(), any_has_run: false, pollers: BTreeSet::new() };
        (os::own_lineage()? == Lineage::Hook).then_some(hooks)
    }

    /// Runs a hook. Returns its result, and the descriptors that it has left open.
    pub fn run<T>(
        &mut self,
        hook: impl FnOnce() -> T,
        watched: &[Tasks],
        baseline: &Baseline,
    ) -> (T, Vec<Descriptor>) {
        let before = self.open_descriptors(&baseline.descriptors);
        let mark = HookMark::set();
        let result = hook();
        drop(mark);
        self.any_has_run = true;

        let Ok(before) = before else { return (result, Vec::new()) };
        let Ok(after) = self.open_descriptors(&before) else { return (result, Vec::new()) };
        let mut opened: Vec<_> = after.difference(&before).cloned().collect();
        if !opened.is_empty() {
            let pollers = watched.iter().filter_map(|tasks| os::poller_of(&tasks.watch.handle));
            let providers: Vec<_> = pollers.flat_map(|poller| os::registrations(self.pid, poller)).collect();
            opened.retain(|descriptor| !is_among(&providers, descriptor));
        }
        (result, opened)
    }

    /// They are listed only if they are not the `expected` ones.
    fn open_descriptors(&self, expected: &BTreeSet<Descriptor>) -> io::Result<BTreeSet<Descriptor>> {
        if os::has_only_descriptors(self.pid, expected) {
            return Ok(expected.clone());
        }
        os::descriptors(self.pid)
    }

    /// Moves a hook's descriptors into the baseline. Returns the addresses on which they listen.
    pub fn adopt(&mut self, descriptors: Vec<Descriptor>, baseline: &mut Baseline) -> Vec<Address> {
        self.pollers.extend(descriptors.iter().filter(|descriptor| is_poller(descriptor)).cloned());
        baseline.descriptors.extend(descriptors.iter().cloned());
        os::listeners_among(self.pid, descriptors, Families::All)
    }

    /// Takes what is a hook's out of `fresh`. Returns the addresses on which any of that listens.
    pub fn remove_theirs(&mut self, fresh: &mut Fresh, baseline: &mut Baseline) -> Vec<Address> {
        self.pollers.retain(|poller| baseline.descriptors.contains(poller));
        let mut threads = Vec::new();
        if self.any_has_run || ANY_MARKED_ITSELF.load(Ordering::Relaxed) {
            let theirs = fresh.threads.extract_if(.., |thread| is_marked(self.pid, thread.id));
            threads.extend(theirs.map(|thread| thread.id));
            fresh.processes.retain(|descendant| !is_marked(descendant.process.pid, descendant.process.pid));
        }
        if fresh.descriptors.is_empty() {
            return Vec::new();
        }
        let mut awaited: BTreeSet<_> = threads.into_iter().filter_map(os::awaited_descriptor).collect();
        awaited.extend(pollers_of_earlier_threads(fresh, baseline));
        let theirs = fresh.descriptors.extract_if(.., |descriptor| awaited.contains(&descriptor.number));
        let mut listeners = self.adopt(theirs.collect(), baseline);
        let theirs = self.take_registered(fresh);
        listeners.extend(self.adopt(theirs, baseline));
        listeners
    }

    /// Takes out of `fresh` what the hooks' event loops wait for, and the copies of their pollers.
    fn take_registered(&self, fresh: &mut Fresh) -> Vec<Descriptor> {
        let registered_with = |poller: &Descriptor| os::registrations(self.pid, poller.number);
        let registrations: Vec<_> = self.pollers.iter().flat_map(registered_with).collect();
        if registrations.is_empty() {
            return Vec::new();
        }
        let is_theirs = |descriptor: &mut Descriptor| {
            if is_poller(descriptor) {
                registered_with(descriptor).iter().any(|entry| registrations.contains(entry))
            } else {
                is_among(&registrations, descriptor)
            }
        };
        fresh.descriptors.extract_if(.., is_theirs).collect()
    }
}

/// A mock server that the test began just before the baseline may have built its event loop just after.
fn pollers_of_earlier_threads(fresh: &Fresh, baseline: &Baseline) -> Vec<i32> {
    let pollers = fresh.descriptors.iter().filter(|descriptor| is_poller(descriptor));
    let pollers: Vec<_> = pollers.map(|poller| poller.number).collect();
    if pollers.is_empty() {
        return Vec::new();
    }
    let threads = baseline.threads.iter().copied().filter(|&thread| !os::is_uncounted(thread));
    threads.filter_map(os::awaited_descriptor).filter(|awaited| pollers.contains(awaited)).collect()
}

fn is_marked(pid: u32, thread: u32) -> bool {
    os::lineage(pid, thread) == Some(Lineage::Hook)
}

fn is_poller(descriptor: &Descriptor) -> bool {
    descriptor.target == Target::Poller
}

fn is_among(registrations: &[Registration], descriptor: &Descriptor) -> bool {
    registrations.iter().any(|registration| registration.is_of(descriptor))
}
