//! Unix systems other than Linux. They cannot say who listens, so the child is taken to be the server.

use std::io;
use std::net::SocketAddr;
use std::os::fd::{OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, Command};
use std::time::Duration;

pub(super) fn die_with_this_thread(_: &mut Command) {}

pub(super) fn readable_at_exit(_: &Child) -> Option<OwnedFd> {
    None
}

pub(super) async fn connect(path: &Path) -> io::Result<UnixStream> {
    tokio::net::UnixStream::connect(path).await?.into_std()
}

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
