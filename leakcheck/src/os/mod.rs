//! What Linux's `/proc` shows of a process. Elsewhere there is no baseline, and so nothing is checked.

mod baseline;
mod descriptors;
mod epoll;
mod fresh;
mod sockets;
mod threads;

use std::fs;
use std::io::Read;

pub(crate) use baseline::Baseline;
pub(crate) use epoll::{epoll_of, registered_with, registrations};
pub(crate) use fresh::Fresh;
pub(crate) use sockets::Socket;
pub(crate) use threads::{
    ThreadTag, disown_thread, forget_thread, has_other_threads, is_disowned, is_main_thread, new_tag,
    thread_name, time_queued,
};

/// The text of a file under `/proc`. Names in it are arbitrary bytes.
fn read(path: &str) -> Option<String> {
    let file = if cfg!(target_os = "linux") { fs::File::open(path).ok()? } else { return None };
    // These files claim to be empty, so `fs::read` would ask their size and then read them in crumbs.
    let mut bytes = Vec::with_capacity(4096);
    file.take(u64::MAX).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into()))
}

/// The entries of a folder whose names are numbers.
fn numbered<T: std::str::FromStr>(folder: &str) -> std::io::Result<Vec<T>> {
    Ok(fs::read_dir(folder)?.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()).collect())
}

/// Anonymous memory only: pages of the program file come and go with the page cache.
pub(crate) fn resident_bytes(pid: u32) -> Option<u64> {
    let status = read(&format!("/proc/{pid}/status"))?;
    let kibibytes = status.split_once("\nRssAnon:")?.1.split_whitespace().next()?;
    kibibytes.parse::<u64>().ok()?.checked_mul(1024)
}

/// Whether the orphans among this process's descendants become its children, and not those of init.
#[cfg_attr(not(all(target_os = "linux", feature = "os")), allow(unused_variables))]
pub(crate) fn adopt_orphans(adopt: bool) {
    #[cfg(all(target_os = "linux", feature = "os"))]
    let _ = rustix::process::set_child_subreaper(adopt.then(rustix::process::getpid));
}
