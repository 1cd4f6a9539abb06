//! What the operating system shows of a process.
//!
//! Each system has a module with the same functions. Where there is none, `other` answers that it cannot tell.
// Only the Go reader calls some of the functions, and `other` makes none of the things.
#![cfg_attr(not(all(target_os = "linux", feature = "go")), allow(dead_code))]

mod baseline;
#[cfg(all(target_os = "linux", feature = "os"))]
mod linux;
#[cfg(feature = "names")]
pub(crate) mod observer;
#[cfg(not(all(target_os = "linux", feature = "os")))]
mod other;
mod own_threads;
mod things;

pub(crate) use baseline::{Baseline, Fresh, descendants, listeners_among};
#[cfg(all(target_os = "linux", feature = "os"))]
pub(crate) use linux::*;
#[cfg(not(all(target_os = "linux", feature = "os")))]
pub(crate) use other::*;
pub(crate) use own_threads::*;
pub(crate) use things::*;

/// What every event loop of a process waits for.
pub(crate) fn all_registrations(pid: u32) -> Vec<Registration> {
    let open = descriptors(pid).unwrap_or_default();
    let pollers = open.iter().filter(|descriptor| descriptor.target == Target::Poller);
    pollers.flat_map(|poller| registrations(pid, poller.number)).collect()
}
