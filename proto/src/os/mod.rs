//! Calls to the operating system. Each system has a file with the same functions.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(not(target_os = "linux"))]
mod other;
mod stream;

#[cfg(target_os = "linux")]
pub(crate) use linux::*;
#[cfg(not(target_os = "linux"))]
pub(crate) use other::*;

pub(crate) use stream::Unix;

pub(crate) use std::os::unix::fs::symlink;
