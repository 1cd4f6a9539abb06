//! Ends every process that descends from this one, also those that left their group or their session.

use std::collections::BTreeSet;

use leakcheck::internal::children_of_this_process;
use rustix::process::{Signal, WaitOptions, kill_process, waitpid};

use super::orphans::pid_of;

/// A process that starts its successors faster than they are killed is given up on after this many.
const MOST_GENERATIONS: usize = 10_000;

/// Kills each child but the `spared`. This process must adopt orphans, so that their children come next.
pub(crate) fn end_all(mut spared: BTreeSet<u32>) {
    for _ in 0..MOST_GENERATIONS {
        let mut children = children_of_this_process();
        children.retain(|child| !spared.contains(child));
        if children.is_empty() {
            return;
        }
        for child in children {
            let Some(pid) = pid_of(child) else { continue };
            if kill_process(pid, Signal::KILL).is_ok() {
                let _ = waitpid(Some(pid), WaitOptions::empty());
            } else {
                spared.insert(child);
            }
        }
    }
}

/// Adopts the descendants of workers that die, and ends them when it is dropped.
pub(crate) struct Guardian(());

impl Guardian {
    /// None if this process has children already. Their orphans could not be told from a worker's.
    pub fn begin() -> Option<Self> {
        if !children_of_this_process().is_empty() {
            return None;
        }
        #[cfg(target_os = "linux")]
        rustix::process::set_child_subreaper(Some(rustix::process::getpid())).ok()?;
        Some(Self(()))
    }
}

impl Drop for Guardian {
    fn drop(&mut self) {
        end_all(BTreeSet::new());
    }
}
