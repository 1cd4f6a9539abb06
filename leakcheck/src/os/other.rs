//! Stands in where the system cannot be asked. No baseline can be taken, so nothing is checked.

use std::collections::BTreeSet;
use std::fs::{File, FileType};
use std::io;
use std::time::Duration;

use tokio::runtime::Handle;

use super::{Descendant, Descriptor, Families, Lineage, ProcessInfo, Registration, Socket};

fn unsupported<T>() -> io::Result<T> {
    let reason = if cfg!(target_os = "linux") {
        "leakcheck's `os` feature is off"
    } else {
        "they are read only on Linux"
    };
    Err(io::Error::new(io::ErrorKind::Unsupported, reason))
}

pub(crate) fn descriptors(_pid: u32) -> io::Result<BTreeSet<Descriptor>> {
    unsupported()
}

pub(crate) fn target_of(_pid: u32, _descriptor: i32) -> Option<super::Target> {
    None
}

pub(crate) fn is_unix_socket(_pid: u32, _descriptor: i32) -> bool {
    false
}

pub(crate) fn descriptor_count(_pid: u32) -> Option<usize> {
    None
}

pub(crate) fn is_nonblocking(_pid: u32, _descriptor: i32) -> bool {
    false
}

pub(crate) fn is_socket_file(_: FileType) -> bool {
    false
}

pub(crate) fn registrations(_pid: u32, _poller: i32) -> Vec<Registration> {
    Vec::new()
}

pub(crate) fn poller_of(_: &Handle) -> Option<i32> {
    None
}

pub(crate) fn describe_sockets(_pid: u32, _: Vec<Descriptor>, _: Families) -> Vec<Socket> {
    Vec::new()
}

pub(crate) fn process_info(_pid: u32) -> Option<ProcessInfo> {
    None
}

pub(crate) fn children(_pid: u32, _threads: &[u32]) -> Vec<Descendant> {
    Vec::new()
}

pub(crate) fn newest_process_id() -> Option<u32> {
    None
}

pub(crate) fn adopt_orphans() {}

pub(crate) fn stop_adopting_orphans() {}

pub(crate) fn resident_bytes(_pid: u32) -> Option<u64> {
    None
}

pub(crate) fn open_program(_pid: u32) -> io::Result<File> {
    unsupported()
}

pub(crate) fn open_memory(_pid: u32) -> io::Result<File> {
    unsupported()
}

pub(crate) fn read_at(_: &File, _offset: u64, _buffer: &mut [u8]) -> io::Result<()> {
    unsupported()
}

pub(crate) fn entry_point(_pid: u32) -> Option<u64> {
    None
}

pub(crate) fn current_thread() -> Option<u32> {
    None
}

pub(crate) fn thread_ids(_pid: u32) -> io::Result<Vec<u32>> {
    unsupported()
}

pub(crate) fn thread_count(_pid: u32) -> Option<usize> {
    None
}

pub(crate) fn has_only_threads(_pid: u32, _known: &[u32]) -> bool {
    false
}

pub(crate) fn has_only_descriptors(_pid: u32, _known: &BTreeSet<Descriptor>) -> bool {
    false
}

pub(crate) fn thread_name(_pid: u32, _thread: u32) -> Option<String> {
    None
}

pub(crate) fn name_as_kept(name: &str) -> String {
    name.into()
}

pub(crate) fn rename_thread(_thread: u32, _name: &str) {}

pub(crate) fn time_queued() -> Option<Duration> {
    None
}

pub(crate) fn set_lineage(_: Lineage) {}

pub(crate) fn lineage(_pid: u32, _thread: u32) -> Option<Lineage> {
    None
}

pub(crate) fn awaited_descriptor(_thread: u32) -> Option<i32> {
    None
}
