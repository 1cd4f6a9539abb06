//! Threads: their ids, names and lineage.

use std::os::unix::fs::MetadataExt;
use std::time::Duration;
use std::{fs, io};

use procfs::FromRead;
use procfs::process::{Stat, StatFlags};
use rustix::process::{
    MachineCheckMemoryCorruptionKillPolicy, set_machine_check_memory_corruption_kill_policy,
};

use super::{numbered_entries, read, read_line};
use crate::os::Lineage;

pub(crate) fn current_thread() -> Option<u32> {
    rustix::thread::gettid().as_raw_pid().try_into().ok()
}

pub(crate) fn thread_ids(pid: u32) -> io::Result<Vec<u32>> {
    numbered_entries(&format!("/proc/{pid}/task"))
}

/// How many threads there are at one instant. Their folder has a link for each, and two more.
pub(crate) fn thread_count(pid: u32) -> Option<usize> {
    let links = fs::metadata(format!("/proc/{pid}/task")).ok()?.nlink();
    usize::try_from(links).ok()?.checked_sub(2)
}

pub(crate) fn thread_name(pid: u32, thread: u32) -> Option<String> {
    let name = read_line(&format!("/proc/{pid}/task/{thread}/comm"))?;
    Some(name.trim_end_matches('\n').into())
}

/// What [`thread_name`] gives for a thread that was named `name`.
pub(crate) fn name_as_kept(name: &str) -> String {
    const BYTES_KEPT: usize = 15;
    String::from_utf8_lossy(&name.as_bytes()[..name.len().min(BYTES_KEPT)]).into()
}

/// Renames a thread of this process. If that fails, fewer threads are attributed, and the rest are not checked.
pub(crate) fn rename_thread(thread: u32, name: &str) {
    let _ = fs::write(format!("/proc/self/task/{thread}/comm"), name);
}

/// How long this thread has waited for a processor, in all.
pub(crate) fn time_queued() -> Option<Duration> {
    let statistics = read_line("/proc/thread-self/schedstat")?;
    let nanoseconds = statistics.split(' ').nth(1)?.parse().ok()?;
    Some(Duration::from_nanos(nanoseconds))
}

/// Marks the calling thread.
///
/// The mark is the thread's policy for faulty memory chips. That policy is inherited by threads and programs,
/// shows in `/proc`, can be taken back, and changes nothing: "late" is what the system does by default.
pub(crate) fn set_lineage(lineage: Lineage) {
    let policy = match lineage {
        Lineage::Hook => Some(MachineCheckMemoryCorruptionKillPolicy::Late),
        Lineage::Plain => None,
    };
    // A caller that depends on the mark reads it back.
    let _ = set_machine_check_memory_corruption_kill_policy(policy);
}

pub(crate) fn lineage(pid: u32, thread: u32) -> Option<Lineage> {
    let stat = Stat::from_file(format!("/proc/{pid}/task/{thread}/stat")).ok()?;
    let has_own_policy = StatFlags::from_bits_retain(stat.flags).contains(StatFlags::PF_MCE_PROCESS);
    Some(if has_own_policy { Lineage::Hook } else { Lineage::Plain })
}

/// The first argument of the system call in which a thread of this process waits.
///
/// For the calls that wait on a socket, a pipe or a poller, that is the descriptor. For most others it is an address.
pub(crate) fn awaited_descriptor(thread: u32) -> Option<i32> {
    let call = read(&format!("/proc/self/task/{thread}/syscall"))?;
    let first_argument = call.split_whitespace().nth(1)?.strip_prefix("0x")?;
    i32::from_str_radix(first_argument, 16).ok()
}
