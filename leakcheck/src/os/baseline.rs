//! A process's threads, descriptors and children, held by identity so that an old one cannot hide a new one.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use super::descriptors::descriptors;
use super::fresh::{Descendant, Descriptor, Fresh, Thread};
use super::{numbered, read, sockets};
use crate::report::tally::UNNAMED;

/// Some kernels are built without `children` files.
static LISTS_CHILDREN: LazyLock<bool> = LazyLock::new(|| Path::new("/proc/thread-self/children").exists());

const MOST_HANDOVERS: usize = 8;

#[derive(Debug)]
pub(crate) struct Baseline {
    pid: u32,
    threads: BTreeSet<u32>,
    descriptors: BTreeSet<Descriptor>,
    /// Each child's id and start time.
    children: BTreeSet<(u32, u64)>,
}

impl Baseline {
    /// The error says why nothing can be checked.
    pub fn take(pid: u32) -> Result<Self, String> {
        let (mut baseline, children) = Self::list(pid)?;
        baseline.children = children.iter().map(|child| (child.pid, child.started)).collect();
        Ok(baseline)
    }

    fn list(pid: u32) -> Result<(Self, Vec<Descendant>), String> {
        if !cfg!(target_os = "linux") {
            return Err("they are read only on Linux".into());
        }
        if !cfg!(feature = "os") {
            return Err("leakcheck's `os` feature is off".into());
        }
        let unreadable = |error: io::Error| match error.kind() {
            io::ErrorKind::NotFound => "the process has exited".to_owned(),
            _ => format!("/proc cannot be read: {error}"),
        };
        let threads: Vec<u32> = numbered(&format!("/proc/{pid}/task")).map_err(unreadable)?;
        let descriptors = descriptors(pid).map_err(unreadable)?;
        // A process that has not been waited for still has its folders, and they look clean.
        if descriptors.is_empty() && Descendant::read(pid, pid).is_none_or(|process| process.dead) {
            return Err(unreadable(io::ErrorKind::NotFound.into()));
        }
        let children = if is_childless(pid) { Vec::new() } else { children(pid, &threads) };
        Ok((
            Self { pid, threads: threads.into_iter().collect(), descriptors, children: BTreeSet::new() },
            children,
        ))
    }

    pub fn add_all_since(&mut self, before: &Self) {
        let Ok(now) = Self::take(self.pid) else { return };
        self.threads.extend(now.threads.difference(&before.threads));
        self.descriptors.extend(now.descriptors.difference(&before.descriptors).cloned());
        self.children.extend(now.children.difference(&before.children));
    }

    pub fn unix_listeners(&self) -> Vec<PathBuf> {
        sockets::unix_listeners(self.pid, self.descriptors.iter().filter_map(Descriptor::inode).collect())
    }

    /// What is there now and was not before.
    pub fn fresh(&mut self) -> Result<Fresh, String> {
        // Whatever ended during a look may have left a successor that was not yet listed.
        let (mut look, mut dead_before) = (self.look()?, BTreeSet::new());
        for _ in 0..MOST_HANDOVERS {
            let dead =
                look.fresh.processes.iter().filter(|child| child.dead).map(|child| child.pid).collect();
            if !look.missed_a_thread && dead_before.is_superset(&dead) {
                break;
            }
            (look, dead_before) = (self.look()?, dead);
        }
        // Threads that replace each other faster than they can be read.
        look.fresh.threads.extend(look.missed_a_thread.then(|| Thread { id: 0, name: UNNAMED.into() }));
        Ok(look.fresh)
    }

    fn look(&mut self) -> Result<Look, String> {
        let (now, mut processes) = Self::list(self.pid)?;
        // Numbers are reused, so what has gone must not vouch for its successor.
        self.descriptors.retain(|descriptor| now.descriptors.contains(descriptor));
        processes.retain(|child| !self.children.contains(&(child.pid, child.started)));
        let mut next = 0;
        while let Some(&Descendant { pid, through_thread, .. }) = processes.get(next) {
            let below = children(pid, &numbered(&format!("/proc/{pid}/task")).unwrap_or_default());
            processes.extend(below.into_iter().map(|child| Descendant { through_thread, ..child }));
            next += 1;
        }
        // The kernel's count is of one instant, and its list is not.
        let mut missed_a_thread =
            Descendant::read(self.pid, self.pid).is_some_and(|process| process.threads > now.threads.len());
        let read = |&id: &u32| Thread::read(self.pid, id).ok_or_else(|| missed_a_thread = true).ok();
        let threads = now.threads.difference(&self.threads).filter_map(read).collect();
        let descriptors =
            now.descriptors.difference(&self.descriptors).filter(|descriptor| !descriptor.is_incidental());
        let fresh = Fresh { pid: self.pid, threads, descriptors: descriptors.cloned().collect(), processes };
        Ok(Look { fresh, missed_a_thread })
    }
}

struct Look {
    fresh: Fresh,
    /// Whether a thread was not listed, or had ended when it was read.
    missed_a_thread: bool,
}

/// One system call, where the lists take four for each thread.
fn is_childless(pid: u32) -> bool {
    #[cfg(all(target_os = "linux", feature = "os"))]
    if pid == std::process::id() {
        use rustix::process::{WaitId, WaitIdOptions, waitid};
        /// `__WALL`: also those that were cloned to end without SIGCHLD.
        const OF_EVERY_KIND: WaitIdOptions = WaitIdOptions::from_bits_retain(0x4000_0000);
        let looking = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT | OF_EVERY_KIND;
        return waitid(WaitId::All, looking).is_err_and(|error| error == rustix::io::Errno::CHILD);
    }
    let _ = pid;
    false
}

fn children(pid: u32, threads: &[u32]) -> Vec<Descendant> {
    if !*LISTS_CHILDREN {
        let everyone = numbered("/proc").unwrap_or_default().into_iter();
        return everyone
            .filter_map(|other| Descendant::read(other, 0))
            .filter(|other| other.parent == pid)
            .collect();
    }
    let mut children = Vec::new();
    for &thread in threads {
        let listed = read(&format!("/proc/{pid}/task/{thread}/children")).unwrap_or_default();
        children.extend(
            listed.split_whitespace().filter_map(|child| Descendant::read(child.parse().ok()?, thread)),
        );
    }
    // A child moves to another thread when its own ends, and so may be listed twice.
    children.sort_by_key(|child| child.pid);
    children.dedup_by_key(|child| child.pid);
    children
}
