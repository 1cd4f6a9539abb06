//! The processes that a plugin leaves behind. The worker is a subreaper, so they become its children.

use rustix::process::{
    Pid, Signal, WaitId, WaitIdOptions, WaitOptions, kill_process, kill_process_group, waitid, waitpid,
};

#[derive(Default)]
pub(crate) struct Orphans {
    group: Option<Pid>,
    /// Parents come before their children.
    members: Vec<Pid>,
}

impl Orphans {
    /// What is left of the plugin that led `group` and had these `descendants`.
    pub fn of(group: u32, descendants: Vec<u32>) -> Self {
        let mut members = Vec::new();
        for pid in descendants.into_iter().filter(|pid| *pid != group).filter_map(pid_of) {
            let has_ended = matches!(waitpid(Some(pid), WaitOptions::NOHANG), Ok(Some(_)));
            if !has_ended {
                members.push(pid);
            }
        }
        Self { group: pid_of(group), members }
    }

    pub fn ids(&self) -> Vec<u32> {
        self.members.iter().map(|pid| pid.as_raw_nonzero().get().cast_unsigned()).collect()
    }

    /// An id is signalled only while it belongs to a child of ours, since any other may have been given out again.
    pub fn kill(self) {
        if let Some(group) = self.group.filter(|group| has_child(WaitId::Pgid(Some(*group)))) {
            let _ = kill_process_group(group, Signal::KILL);
        }
        for pid in self.members {
            if has_child(WaitId::Pid(pid)) && kill_process(pid, Signal::KILL).is_ok() {
                // Its own children become ours only once it has ended.
                let _ = waitpid(Some(pid), WaitOptions::empty());
            }
        }
    }
}

/// Ends a Go program, which writes the stacks of its goroutines as it dies.
pub(crate) fn ask_for_dump(id: u32) {
    if let Some(pid) = pid_of(id) {
        let _ = kill_process(pid, Signal::QUIT);
    }
}

pub(super) fn pid_of(id: u32) -> Option<Pid> {
    Pid::from_raw(id.try_into().ok()?)
}

/// Whether this process has such a child, alive or not yet waited for.
pub(super) fn has_child(which: WaitId) -> bool {
    waitid(which, WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT).is_ok()
}
