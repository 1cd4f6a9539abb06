//! Unix, where a process can be a host or a plugin.
//!
//! `linux.rs` and `other.rs` have the same functions. The remaining files work on every Unix.

mod child;
#[cfg(target_os = "linux")]
mod linux;
mod listener;
#[cfg(not(target_os = "linux"))]
mod other;
mod own_process;
mod stream;

#[cfg(target_os = "linux")]
use linux as system;
#[cfg(not(target_os = "linux"))]
use other as system;

pub(crate) use std::os::fd::RawFd as Descriptor;
pub(crate) use std::os::unix::fs::symlink;
#[cfg(feature = "census")]
pub(crate) use std::os::unix::net::{UnixListener as BlockingListener, UnixStream as BlockingStream};

pub(crate) use child::{ExitWatch, descriptor_of, kill_with_group, output_pipe, tie_to_this_thread};
pub(crate) use listener::{LocalListener, owner_only};
pub(crate) use own_process::{DivertedStdout, Parent, Signals, shell_assignment};
pub(crate) use stream::{LocalStream, connect_local};
pub(crate) use system::{ProcessHandle, descends_from, tcp_listener_pid, unix_listener_pid};
