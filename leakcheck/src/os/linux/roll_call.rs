//! Tells that a process holds just what it is known to, for far less than a listing costs.
//!
//! The kernel counts at one instant. If the count is right, and each known thing is there afterwards, it has no other.
#![allow(unsafe_code)]

use std::collections::BTreeSet;
use std::os::fd::BorrowedFd;

use rustix::fs::{Dev, FileType, fstat};
use rustix::process::{Pid, getpriority_process};

use super::{descriptor_count, target_of, thread_count};
use crate::os::{Descriptor, Target};

/// Its major number is 1, and its minor number 3.
const NULL_DEVICE: Dev = 0x0103;

pub(crate) fn has_only_threads(pid: u32, known: &[u32]) -> bool {
    thread_count(pid) == Some(known.len()) && known.iter().copied().all(is_alive)
}

fn is_alive(thread: u32) -> bool {
    Pid::from_raw(thread.cast_signed()).is_some_and(|thread| getpriority_process(Some(thread)).is_ok())
}

/// Only this process can be asked. Of any other the answer is no.
pub(crate) fn has_only_descriptors(pid: u32, known: &BTreeSet<Descriptor>) -> bool {
    pid == std::process::id()
        && known.iter().is_sorted_by(|one, next| one.number < next.number)
        && descriptor_count(pid) == Some(known.len())
        && known.iter().all(|descriptor| is_still_open(pid, descriptor))
}

fn is_still_open(pid: u32, Descriptor { number, target }: &Descriptor) -> bool {
    // SAFETY: the number came from a listing, so it is not -1. If it has been closed or reused since, `fstat` fails
    // or describes the successor, and changes nothing.
    let Ok(status) = fstat(unsafe { BorrowedFd::borrow_raw(*number) }) else { return false };
    let kind = FileType::from_raw_mode(status.st_mode);
    match target {
        Target::Socket { inode } => kind == FileType::Socket && status.st_ino == *inode,
        Target::Pipe { inode } => kind == FileType::Fifo && status.st_ino == *inode,
        // Pollers, event counters and their like share one inode, which has no type.
        Target::Poller | Target::Other(_) => kind == FileType::Unknown,
        Target::File(path) if path.as_os_str() == "/dev/null" => {
            kind == FileType::CharacterDevice && status.st_rdev == NULL_DEVICE
        }
        // A file system gives a removed file's inode to the next file.
        Target::File(_) | Target::Process => target_of(pid, *number).as_ref() == Some(target),
    }
}
