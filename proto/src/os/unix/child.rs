//! Starting a child, waiting for it and killing it.

use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, kill_process_group};

use super::system;

/// How often to ask whether the child has ended, where the system cannot wake us for it.
const EXIT_POLL: Timespec = Timespec { tv_sec: 0, tv_nsec: 10_000_000 };

/// A pipe for a child to print to. Reading it never blocks.
pub(crate) fn output_pipe() -> io::Result<(PipeReader, PipeWriter)> {
    let (reader, writer) = io::pipe()?;
    rustix::io::ioctl_fionbio(&reader, true)?;
    Ok((reader, writer))
}

pub(crate) fn descriptor_of(pipe: &PipeReader) -> RawFd {
    pipe.as_raw_fd()
}

/// Keeps a terminal's Ctrl-C from the child. Where the system can, the child dies with the thread that starts it.
pub(crate) fn tie_to_this_thread(command: &mut Command) {
    command.process_group(0);
    system::die_with_this_thread(command);
}

pub(crate) fn kill_with_group(child: &mut Child) {
    let _ = kill_process_group(Pid::from_child(child), Signal::KILL);
    let _ = child.kill();
}

/// Wakes a thread when a child ends.
pub(crate) struct ExitWatch(Option<OwnedFd>);

impl ExitWatch {
    pub fn of(child: &Child) -> Self {
        Self(system::readable_at_exit(child))
    }

    pub fn descriptor(&self) -> Option<RawFd> {
        self.0.as_ref().map(AsRawFd::as_raw_fd)
    }

    /// Waits until one of `pipes` has output, or the child may have ended. Returns whether it may have.
    pub fn wait<'a>(&'a self, pipes: impl Iterator<Item = &'a PipeReader>) -> bool {
        let mut watched: Vec<_> = pipes.map(|pipe| PollFd::new(pipe, PollFlags::IN)).collect();
        let Some(exit) = &self.0 else {
            let _ = poll(&mut watched, Some(&EXIT_POLL));
            return true;
        };
        watched.push(PollFd::new(exit, PollFlags::IN));
        let _ = poll(&mut watched, None);
        watched.last().is_some_and(|exit| !exit.revents().is_empty())
    }
}
