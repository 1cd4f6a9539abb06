//! Which runtime a socket is registered with, and where tokio keeps that registration.

use std::collections::BTreeMap;

use tokio::runtime::Handle;

use super::descriptors::descriptors;
use super::read;

fn epolls() -> impl Iterator<Item = i32> {
    let all = descriptors(std::process::id()).unwrap_or_default().into_iter();
    all.filter(|descriptor| descriptor.target == "anon_inode:[eventpoll]").map(|descriptor| descriptor.number)
}

/// The descriptors that one epoll watches, by number and inode, each with its token.
///
/// The inode alone is not enough: every runtime registers its own copy of one socket, for signals.
pub(crate) fn registered_with(epoll: i32) -> BTreeMap<(i32, u64), usize> {
    fn entry(line: &str) -> Option<((i32, u64), usize)> {
        let field = |key| line.split_once(key)?.1.split_whitespace().next();
        let descriptor = (field("tfd:")?.parse().ok()?, u64::from_str_radix(field(" ino:")?, 16).ok()?);
        Some((descriptor, usize::from_str_radix(field(" data:")?, 16).ok()?))
    }
    read(&format!("/proc/self/fdinfo/{epoll}")).unwrap_or_default().lines().filter_map(entry).collect()
}

/// The token of each inode that any epoll of this process watches: the address of tokio's record of it.
pub(crate) fn registrations() -> BTreeMap<u64, usize> {
    epolls().flat_map(registered_with).map(|((_, inode), token)| (inode, token)).collect()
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
    epolls().find(|&epoll| registered_with(epoll).contains_key(&(sentinel.as_raw_fd(), inode)))
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn epoll_of(_: &Handle) -> Option<i32> {
    None
}
