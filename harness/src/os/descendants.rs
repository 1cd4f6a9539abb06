//! Ends every process that descends from this one, also those that left their group or their session.

use std::collections::BTreeSet;

use leakcheck::internal::{children_of_this_process, descendants_of};
use rustix::process::{Signal, WaitOptions, kill_process, test_kill_process, waitpid};

use super::orphans::{Orphans, pid_of};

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

/// The descendants of a command, such as the script that a shell has started.
pub(crate) struct Offspring {
    command: u32,
    members: Vec<u32>,
}

impl Offspring {
    /// Sends SIGTERM to them and to `command`, a child that has not been waited for.
    pub fn ask_to_end(command: u32) -> Self {
        let members = descendants_of(command);
        for pid in [command].iter().chain(&members).copied().filter_map(pid_of) {
            let _ = kill_process(pid, Signal::TERM);
        }
        Self { command, members }
    }

    /// This process adopts them as their parents end.
    pub fn have_ended(&mut self) -> bool {
        let is_alive = |pid| {
            let _ = waitpid(Some(pid), WaitOptions::NOHANG);
            test_kill_process(pid).is_ok()
        };
        self.members.retain(|id| pid_of(*id).is_some_and(is_alive));
        self.members.is_empty()
    }

    /// Call it once the command has ended.
    pub fn kill(self) {
        Orphans::of(self.command, self.members).kill();
    }
}
