//! A process's open descriptors.

use std::collections::BTreeSet;
use std::fs::{self, FileType};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileTypeExt;

use rustix::fs::{Mode, OFlags, RawDir, open, readlinkat};
use rustix::io::Errno;

use super::{read, word_after};
use crate::os::{Descriptor, Target};

/// Reads each link from the open folder, since finding that anew for each takes as long as the reading.
pub(crate) fn descriptors(pid: u32) -> io::Result<BTreeSet<Descriptor>> {
    let folder = open(format!("/proc/{pid}/fd"), OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
    let is_this_listing = |number: i32| number == folder.as_raw_fd() && pid == std::process::id();
    let mut descriptors = BTreeSet::new();
    let mut buffer = [MaybeUninit::uninit(); 4096];
    let mut entries = RawDir::new(&folder, &mut buffer);
    while let Some(entry) = entries.next() {
        let entry = entry?;
        let Ok(number) = entry.file_name().to_string_lossy().parse() else { continue };
        if is_this_listing(number) {
            continue;
        }
        match readlinkat(&folder, entry.file_name(), Vec::new()) {
            Ok(link) => {
                descriptors.insert(Descriptor { number, target: target(&link.to_string_lossy()) });
            }
            Err(error @ (Errno::ACCESS | Errno::PERM)) => return Err(error.into()),
            Err(_closed_since) => {}
        }
    }
    Ok(descriptors)
}

/// What one descriptor is open on.
pub(crate) fn target_of(pid: u32, descriptor: i32) -> Option<Target> {
    Some(target(&fs::read_link(format!("/proc/{pid}/fd/{descriptor}")).ok()?.to_string_lossy()))
}

fn target(link: &str) -> Target {
    if link.starts_with('/') {
        // A file that is removed while open is still the same file.
        return Target::File(link.trim_end_matches(" (deleted)").into());
    }
    let (kind, detail) = link.split_once(':').unwrap_or((link, ""));
    let detail = detail.trim_matches(['[', ']']);
    match (kind, detail, detail.parse()) {
        ("socket", _, Ok(inode)) => Target::Socket { inode },
        ("pipe", _, Ok(inode)) => Target::Pipe { inode },
        ("anon_inode", "eventpoll", _) => Target::Poller,
        ("anon_inode", "pidfd", _) | ("pidfd", ..) => Target::Process,
        ("anon_inode", name, _) => Target::Other(name.into()),
        _ => Target::Other(link.into()),
    }
}

/// How many descriptors are open, for the price of one system call. Linux tells from version 6.2 on.
pub(crate) fn descriptor_count(pid: u32) -> Option<usize> {
    let count = fs::metadata(format!("/proc/{pid}/fd")).ok()?.len();
    usize::try_from(count).ok().filter(|count| *count > 0)
}

pub(crate) fn is_nonblocking(pid: u32, descriptor: i32) -> bool {
    let info = read(&format!("/proc/{pid}/fdinfo/{descriptor}")).unwrap_or_default();
    let flags = word_after(&info, "flags:").and_then(|octal| u32::from_str_radix(octal, 8).ok());
    flags.is_some_and(|flags| OFlags::from_bits_retain(flags).contains(OFlags::NONBLOCK))
}

pub(crate) fn is_socket_file(kind: FileType) -> bool {
    kind.is_socket()
}
