//! A child that leads a process group of its own.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus};

use rustix::process::{Pid, Signal, WaitId, kill_process_group};

use super::local_socket::Socket;
use super::orphans::has_child;

/// A terminal's Ctrl-C does not reach it. Dropping it kills the whole group.
pub(crate) struct Leader(Child);

impl Leader {
    pub fn spawn(mut command: Command, input: Socket) -> io::Result<Self> {
        command.stdin(OwnedFd::from(input)).process_group(0).spawn().map(Self)
    }

    /// Kills whatever is left of the group, and returns how its leader ended.
    pub fn kill(&mut self) -> Option<ExitStatus> {
        let pid = Pid::from_child(&self.0);
        // The id is sure to be the leader's only until that has been waited for.
        if has_child(WaitId::Pid(pid)) {
            let _ = kill_process_group(pid, Signal::KILL);
        }
        self.0.wait().ok()
    }
}

impl Drop for Leader {
    fn drop(&mut self) {
        self.kill();
    }
}
