//! Sockets between two processes of this machine.

use std::os::unix::fs::FileTypeExt;
pub(crate) use std::os::unix::net::{UnixListener as Listener, UnixStream as Socket};
use std::path::Path;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

pub(crate) fn is_socket(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| found.file_type().is_socket())
}

/// Waits until the other end has closed, or `limit` has passed. Data does not end the wait.
pub(crate) fn wait_for_close(socket: &Socket, limit: Duration) {
    let limit = Timespec::try_from(limit).unwrap_or_default();
    let _ = poll(&mut [PollFd::new(socket, PollFlags::empty())], Some(&limit));
}

/// Returns when the other end, which has nothing more to say, has closed. It never does if that cannot be watched.
#[allow(deprecated, reason = "the descriptor is owned, and so stays open while it is registered")]
pub(crate) async fn hung_up(socket: Socket) {
    match AsyncFd::with_interest(socket, Interest::READABLE) {
        Ok(watched) => drop(watched.readable().await),
        Err(_) => std::future::pending().await,
    }
}
