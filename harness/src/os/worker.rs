//! What a worker asks of the system about itself.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;

use rustix::process::{Signal, getpid, getppid, kill_process, kill_process_group};

use super::local_socket::Socket;

/// Standard input, if that is a socket.
pub(crate) fn socket_on_input() -> Option<Socket> {
    let socket = Socket::from(io::stdin().as_fd().try_clone_to_owned().ok()?);
    socket.local_addr().is_ok().then_some(socket)
}

/// Makes standard input empty, for this process and its children.
pub(crate) fn close_input() -> io::Result<()> {
    Ok(rustix::stdio::dup2_stdin(File::open("/dev/null")?)?)
}

pub(crate) fn parent_id() -> Option<u32> {
    getppid().map(|parent| parent.as_raw_nonzero().get().cast_unsigned())
}

pub(crate) fn kill_self() {
    let _ = kill_process(getpid(), Signal::KILL);
}

/// Kills this process and the group that it leads. A group that it merely belongs to is not touched.
pub(crate) fn kill_own_group() {
    let _ = kill_process_group(getpid(), Signal::KILL);
    kill_self();
}

/// Has every thread allocate from the main heap. Call it before any other thread starts.
///
/// glibc grows any further heap by one page for each system call, and a large provider's schemas take many thousands.
#[allow(unsafe_code)]
pub(crate) fn use_one_heap() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes two numbers, and only changes where later blocks come from.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}
