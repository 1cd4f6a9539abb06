//! Which event loop waits for which descriptors.

use std::os::fd::AsRawFd;

use tokio::net::UnixDatagram;
use tokio::runtime::Handle;

use super::{descriptors, read, word_after};
use crate::os::{Registration, Target};

pub(crate) fn registrations(pid: u32, poller: i32) -> Vec<Registration> {
    let info = read(&format!("/proc/{pid}/fdinfo/{poller}")).unwrap_or_default();
    info.lines().filter_map(parse_registration).collect()
}

fn parse_registration(line: &str) -> Option<Registration> {
    Some(Registration {
        number: word_after(line, "tfd:")?.parse().ok()?,
        inode: u64::from_str_radix(word_after(line, " ino:")?, 16).ok()?,
        token: usize::from_str_radix(word_after(line, " data:")?, 16).ok()?,
    })
}

/// Finds a runtime's poller by registering a socket with it.
///
/// # Panics
/// If the runtime has no I/O driver. Tokio offers no way to ask first.
pub(crate) fn poller_of(runtime: &Handle) -> Option<i32> {
    let _entered = runtime.enter();
    let sentinel = UnixDatagram::unbound().ok()?;
    let pid = std::process::id();
    let open = descriptors(pid).ok()?;
    let sentinel = open.iter().find(|descriptor| descriptor.number == sentinel.as_raw_fd())?;
    let pollers = open.iter().filter(|descriptor| descriptor.target == Target::Poller);
    pollers
        .map(|poller| poller.number)
        .find(|&poller| registrations(pid, poller).iter().any(|registration| registration.is_of(sentinel)))
}
