//! Unix systems other than Linux. They cannot say who listens, so the child is taken to be the server.

use std::net::SocketAddr;
use std::os::fd::RawFd;
use std::path::Path;
use std::time::Duration;

pub(crate) fn unix_listener_pid(_: &Path) -> Option<u32> {
    None
}

pub(crate) fn tcp_listener_pid(_: SocketAddr, _: u32) -> Option<u32> {
    None
}

pub(crate) fn descends_from(pid: u32, ancestor: u32) -> bool {
    pid == ancestor
}

/// There is no way to hold a process, so there is no value of this type.
pub(crate) enum ProcessHandle {}

impl ProcessHandle {
    pub fn open(_: u32) -> Option<Self> {
        None
    }

    pub fn descriptor(&self) -> RawFd {
        match *self {}
    }

    pub fn kill(&self, _: Duration) {
        match *self {}
    }
}
