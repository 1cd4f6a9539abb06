//! Processes: their children, their memory and their programs.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::LazyLock;

use procfs::FromRead;
use procfs::process::{Process, Stat};
use rustix::io::Errno;
use rustix::process::{WaitId, WaitIdOptions, getpid, set_child_subreaper, waitid};

use super::{numbered_entries, read, read_line};
use crate::os::{Descendant, ProcessInfo};

/// Some kernels are built without `children` files.
static LISTS_CHILDREN: LazyLock<bool> = LazyLock::new(|| Path::new("/proc/thread-self/children").exists());

pub(crate) fn process_info(pid: u32) -> Option<ProcessInfo> {
    let stat = Stat::from_file(format!("/proc/{pid}/stat")).ok()?;
    Some(ProcessInfo {
        pid,
        parent: stat.ppid.try_into().ok()?,
        // A process whose first thread has ended shows as dead while its other threads live.
        dead: matches!(stat.state, 'Z' | 'X') && stat.num_threads <= 1,
        name: stat.comm,
        started: stat.starttime,
    })
}

/// The children of `pid`, whose threads are `threads`.
pub(crate) fn children(pid: u32, threads: &[u32]) -> Vec<Descendant> {
    if pid == std::process::id() && is_childless() {
        return Vec::new();
    }
    if !*LISTS_CHILDREN {
        let everyone = numbered_entries("/proc").unwrap_or_default().into_iter().filter_map(process_info);
        let children = everyone.filter(|process| process.parent == pid);
        return children.map(|process| Descendant { process, through_thread: None }).collect();
    }
    let mut children = Vec::new();
    for &thread in threads {
        let listed = read(&format!("/proc/{pid}/task/{thread}/children")).unwrap_or_default();
        for process in listed.split_whitespace().filter_map(|child| process_info(child.parse().ok()?)) {
            children.push(Descendant { process, through_thread: Some(thread) });
        }
    }
    // A child moves to another thread when its own ends, and so may be listed twice.
    children.sort_by_key(|child| child.process.pid);
    children.dedup_by_key(|child| child.process.pid);
    children
}

/// Whether this process has no child. It takes one system call, where the lists take four for each thread.
fn is_childless() -> bool {
    /// `__WALL`: also those that were cloned to end without SIGCHLD.
    const OF_EVERY_KIND: WaitIdOptions = WaitIdOptions::from_bits_retain(0x4000_0000);
    let only_looking = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    waitid(WaitId::All, only_looking | OF_EVERY_KIND).is_err_and(|error| error == Errno::CHILD)
}

/// The id that the system gave out last. While it stays the same, nothing has started a process.
pub(crate) fn newest_process_id() -> Option<u32> {
    read_line("/proc/loadavg")?.split_whitespace().last()?.parse().ok()
}

/// Makes the orphans among this process's descendants its children, and not those of init.
pub(crate) fn adopt_orphans() {
    let _ = set_child_subreaper(Some(getpid()));
}

pub(crate) fn stop_adopting_orphans() {
    let _ = set_child_subreaper(None);
}

/// Anonymous memory only: pages of the program file come and go with the page cache.
pub(crate) fn resident_bytes(pid: u32) -> Option<u64> {
    let sizes = read_line(&format!("/proc/{pid}/statm"))?;
    let mut pages = sizes.split(' ').skip(1).map(str::parse::<u64>);
    let resident = pages.next()?.ok()?;
    let backed_by_files = pages.next()?.ok()?;
    resident.checked_sub(backed_by_files)?.checked_mul(rustix::param::page_size() as u64)
}

pub(crate) fn open_program(pid: u32) -> io::Result<File> {
    File::open(format!("/proc/{pid}/exe"))
}

/// A file whose offsets are the process's addresses.
pub(crate) fn open_memory(pid: u32) -> io::Result<File> {
    File::open(format!("/proc/{pid}/mem"))
}

/// Fills all of `buffer`, or fails.
pub(crate) fn read_at(file: &File, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
    // An offset is signed, and no address of a process is that high.
    i64::try_from(offset).map_err(|_| io::ErrorKind::InvalidInput)?;
    file.read_exact_at(buffer, offset)
}

/// Where the kernel placed the program's entry point.
pub(crate) fn entry_point(pid: u32) -> Option<u64> {
    const AT_ENTRY: u64 = 9;
    let process = Process::new(pid.try_into().ok()?).ok()?;
    process.auxv().ok()?.get(&AT_ENTRY).copied()
}
