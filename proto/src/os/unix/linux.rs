//! What only Linux can do.

use std::net::SocketAddr;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};
use std::time::Duration;
use std::{fs, io, iter};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{AddressFamily, SocketAddrUnix, SocketFlags, SocketType};
use rustix::process::{
    Pid, PidfdFlags, Signal, getpid, getppid, pidfd_open, pidfd_send_signal, set_parent_process_death_signal,
};

#[allow(unsafe_code)]
pub(super) fn die_with_this_thread(command: &mut Command) {
    let host = getpid();
    let arm = move || {
        set_parent_process_death_signal(Some(Signal::KILL))?;
        // The host may have died before the signal was set.
        if getppid() == Some(host) { Ok(()) } else { Err(Errno::SRCH.into()) }
    };
    // SAFETY: between fork and exec the closure makes two system calls, and neither allocates nor locks.
    unsafe { command.pre_exec(arm) };
}

pub(super) fn readable_at_exit(child: &Child) -> Option<OwnedFd> {
    pidfd_open(Pid::from_child(child), PidfdFlags::empty()).ok()
}

/// The socket that is returned does not block.
pub(super) async fn connect(path: &Path) -> io::Result<UnixStream> {
    Ok(connect_at_once(path)?.into())
}

/// A Unix socket connects at once, or not at all.
fn connect_at_once(path: &Path) -> io::Result<OwnedFd> {
    let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
    let socket = rustix::net::socket_with(AddressFamily::UNIX, SocketType::STREAM, flags, None)?;
    rustix::net::connect(&socket, &SocketAddrUnix::new(path)?)?;
    Ok(socket)
}

/// The process that listens on the Unix socket at `path`. It sees a client that hangs up at once.
pub(crate) fn unix_listener_pid(path: &Path) -> Option<u32> {
    let socket = connect_at_once(path).ok()?;
    let peer = rustix::net::sockopt::socket_peercred(&socket).ok()?;
    u32::try_from(peer.pid.as_raw_pid()).ok().filter(|&pid| pid != 0)
}

/// The process, among `ancestor` and its descendants, that listens on a TCP port.
pub(crate) fn tcp_listener_pid(address: SocketAddr, ancestor: u32) -> Option<u32> {
    let sockets = listening_sockets(address.port());
    let processes = fs::read_dir("/proc").ok()?.flatten();
    processes
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .filter(|&pid| descends_from(pid, ancestor) && holds_any(pid, &sockets))
        // A helper that the server forked may have inherited the socket.
        .min_by_key(|&pid| lineage(pid).count())
}

/// The sockets that listen on `port`, spelt as the links in `/proc/PID/fd` spell them.
fn listening_sockets(port: u16) -> Vec<String> {
    const LISTENING: &str = "0A";
    let port = format!(":{port:04X}");
    let mut sockets = Vec::new();
    for table in ["/proc/net/tcp", "/proc/net/tcp6"] {
        for row in fs::read_to_string(table).unwrap_or_default().lines() {
            let columns: Vec<_> = row.split_whitespace().collect();
            if let [_, local, _, LISTENING, _, _, _, _, _, inode, ..] = columns[..]
                && local.ends_with(&port)
            {
                sockets.push(format!("socket:[{inode}]"));
            }
        }
    }
    sockets
}

fn holds_any(pid: u32, sockets: &[String]) -> bool {
    let descriptors = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
    descriptors
        .filter_map(|entry| fs::read_link(entry.path()).ok())
        .any(|link| sockets.iter().any(|socket| link.as_os_str() == socket.as_str()))
}

/// Whether `pid` is `ancestor`, or was started by it, directly or not.
pub(crate) fn descends_from(pid: u32, ancestor: u32) -> bool {
    lineage(pid).any(|pid| pid == ancestor)
}

/// A process, its parent, and so on.
fn lineage(pid: u32) -> impl Iterator<Item = u32> {
    iter::successors(Some(pid), |&pid| parent_of(pid))
}

fn parent_of(pid: u32) -> Option<u32> {
    let status = fs::read(format!("/proc/{pid}/status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().parse().ok()
}

/// A hold on a process that is not our child. It never reaches a later process with the same id.
pub(crate) struct ProcessHandle(OwnedFd);

impl ProcessHandle {
    pub fn open(pid: u32) -> Option<Self> {
        let pid = Pid::from_raw(pid.try_into().ok()?)?;
        pidfd_open(pid, PidfdFlags::empty()).ok().map(Self)
    }

    pub fn descriptor(&self) -> RawFd {
        self.0.as_raw_fd()
    }

    /// Kills the process, and waits up to `limit` for it to end.
    pub fn kill(&self, limit: Duration) {
        let _ = pidfd_send_signal(&self.0, Signal::KILL);
        let limit = Timespec::try_from(limit).ok();
        let _ = retry_on_intr(|| poll(&mut [PollFd::new(&self.0, PollFlags::IN)], limit.as_ref()));
    }
}
