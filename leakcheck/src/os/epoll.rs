//! Which runtime a socket is registered with, and where tokio keeps that registration.

use std::collections::BTreeMap;

use tokio::runtime::Handle;

use super::baseline::descriptors;
use super::read;

fn epolls() -> impl Iterator<Item = i32> {
    let all = descriptors(std::process::id()).unwrap_or_default().into_iter();
    all.filter(|descriptor| descriptor.target == "anon_inode:[eventpoll]").map(|descriptor| descriptor.number)
}

/// The inodes that one epoll watches, each with its token: the address of tokio's record of it.
pub(crate) fn registered_with(epoll: i32) -> BTreeMap<u64, usize> {
    let hex = |line: &str, key: &str| {
        u64::from_str_radix(line.split_once(key)?.1.split_whitespace().next()?, 16).ok()
    };
    let entry = |line| Some((hex(line, " ino:")?, usize::try_from(hex(line, " data:")?).ok()?));
    read(&format!("/proc/self/fdinfo/{epoll}")).unwrap_or_default().lines().filter_map(entry).collect()
}

/// Like [`registered_with`], for every epoll of this process.
pub(crate) fn registrations() -> BTreeMap<u64, usize> {
    epolls().flat_map(registered_with).collect()
}

/// Finds a runtime's epoll by registering a socket with it.
#[cfg(target_os = "linux")]
pub(crate) fn epoll_of(runtime: &Handle) -> Option<i32> {
    use std::os::fd::AsRawFd;
    use std::os::unix::fs::MetadataExt;

    // Tokio panics if the runtime has no I/O driver, and offers no way to ask first.
    let _entered = runtime.enter();
    let register = || crate::scope::while_catching(tokio::net::UnixDatagram::unbound);
    let sentinel = std::panic::catch_unwind(register).ok()?.ok()?;
    let inode = std::fs::metadata(format!("/proc/self/fd/{}", sentinel.as_raw_fd())).ok()?.ino();
    epolls().find(|&epoll| registered_with(epoll).contains_key(&inode))
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn epoll_of(_: &Handle) -> Option<i32> {
    None
}
