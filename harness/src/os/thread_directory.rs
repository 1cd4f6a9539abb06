//! A working directory for one thread alone.

use std::io;
use std::path::Path;

/// Changes the working directory of this thread, and of no other. A container may forbid it.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
pub(crate) fn enter(directory: &Path) -> io::Result<()> {
    use rustix::thread::{UnshareFlags, unshare_unsafe};
    // SAFETY: only to unshare the table of descriptors is unsound, and this flag leaves that table shared.
    unsafe { unshare_unsafe(UnshareFlags::FS) }?;
    std::env::set_current_dir(directory)
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn enter(_: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
