//! How the threads, descriptors and processes that the operating system shows are named and grouped.

use super::tally::{Group, Tally, UNNAMED};
use crate::kind::Kind;
use crate::os::{self, Descriptor, ProcessInfo, Socket, SocketKind, Target, Thread};

/// The name of a thread of the process `pid`. One with no name of its own has its creator's, which says nothing.
pub(crate) fn thread_name(pid: u32, thread: &Thread) -> &str {
    match &thread.name {
        Some(name) if !os::is_tag(name) && os::thread_name(pid, pid).as_ref() != Some(name) => name,
        _ => UNNAMED,
    }
}

/// The group of a descriptor that is no socket.
pub(crate) fn file_group<'a>(tally: &'a mut Tally, descriptor: &Descriptor) -> &'a mut Group {
    file_group_at(tally, descriptor, None)
}

pub(crate) fn file_group_at<'a>(
    tally: &'a mut Tally,
    descriptor: &Descriptor,
    site: Option<&str>,
) -> &'a mut Group {
    let name = match &descriptor.target {
        Target::File(path) => &path.to_string_lossy(),
        Target::Socket { .. } => "socket",
        Target::Pipe { .. } => super::tally::PIPE,
        Target::Poller => "eventpoll",
        Target::Process => "pidfd",
        Target::Other(name) => name,
    };
    tally.group(Kind::File, name, site)
}

pub(crate) fn socket_group<'a>(tally: &'a mut Tally, socket: &Socket, site: Option<&str>) -> &'a mut Group {
    let name = match socket.kind {
        SocketKind::TcpListener => "TCP listener",
        SocketKind::TcpConnection => "TCP connection",
        SocketKind::Udp => "UDP socket",
        SocketKind::UnixListener => "Unix listener",
        SocketKind::UnixConnection => "Unix connection",
        SocketKind::Unknown => UNNAMED,
    };
    tally.group(Kind::Socket, name, site).note(&socket.whereabouts())
}

/// The group of a socket that nothing is known to serve. A connection of that sort may be idle in a pool.
pub(crate) fn bare_socket_group<'a>(tally: &'a mut Tally, socket: &Socket) -> &'a mut Group {
    let group = socket_group(tally, socket, None);
    group.survivor.evidence.pooled = socket.is_connection();
    group
}

pub(crate) fn process_group<'a>(tally: &'a mut Tally, process: &ProcessInfo) -> &'a mut Group {
    process_group_at(tally, process, None)
}

pub(crate) fn process_group_at<'a>(
    tally: &'a mut Tally,
    process: &ProcessInfo,
    site: Option<&str>,
) -> &'a mut Group {
    let state = if process.dead { ", ended but never waited for" } else { "" };
    tally.group(Kind::Process, &process.name, site).note(&format!("pid {}{state}", process.pid))
}
