//! Sockets between two processes of this machine.

use std::os::unix::fs::FileTypeExt;
pub(crate) use std::os::unix::net::{UnixListener as Listener, UnixStream as Socket};
use std::path::Path;

pub(crate) fn is_socket(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| found.file_type().is_socket())
}
