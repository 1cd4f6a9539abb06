//! What a socket is and where it leads, from the tables under `/proc/PID/net`.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use procfs::net::{TcpNetEntry, TcpState, UdpNetEntry};
use procfs::process::Process;
use rustix::fs::getxattr;
use rustix::io::Errno;

use super::read;
use crate::os::{Address, Descriptor, Families, Socket, SocketKind, Target};

const UNIX_LISTENING: &str = "00010000";

/// One socket in a table.
struct Row {
    inode: u64,
    kind: SocketKind,
    local: Option<Address>,
    remote: Option<SocketAddr>,
}

/// One of the kernel's tables.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Table {
    Unix,
    Tcp,
    Tcp6,
    Udp,
    Udp6,
}

impl Table {
    const ALL: &[Self] = &[Self::Unix, Self::Tcp, Self::Tcp6, Self::Udp, Self::Udp6];

    fn rows(self, pid: u32) -> Option<Vec<Row>> {
        let process = || Process::new(pid.cast_signed()).ok();
        Some(match self {
            Self::Unix => unix_rows(pid)?,
            Self::Tcp => process()?.tcp().ok()?.iter().map(tcp_row).collect(),
            Self::Tcp6 => process()?.tcp6().ok()?.iter().map(tcp_row).collect(),
            Self::Udp => process()?.udp().ok()?.iter().map(udp_row).collect(),
            Self::Udp6 => process()?.udp6().ok()?.iter().map(udp_row).collect(),
        })
    }
}

/// The tables that may list a socket. It is asked for its protocol, since a TCP table takes milliseconds to read.
fn tables_of(pid: u32, descriptor: i32) -> &'static [Table] {
    let mut buffer = [0_u8; 32];
    let asked = getxattr(format!("/proc/{pid}/fd/{descriptor}"), "system.sockprotoname", &mut buffer[..]);
    match asked.map(|length| &buffer[..length]) {
        Ok(protocol) if protocol.starts_with(b"UNIX") => &[Table::Unix],
        Ok(b"TCP\0") => &[Table::Tcp],
        Ok(b"TCPv6\0") => &[Table::Tcp6],
        Ok(b"UDP\0") => &[Table::Udp],
        Ok(b"UDPv6\0") => &[Table::Udp6],
        Err(Errno::NOENT) => &[],
        Ok(_) | Err(_) => Table::ALL,
    }
}

pub(crate) fn is_unix_socket(pid: u32, descriptor: i32) -> bool {
    tables_of(pid, descriptor) == [Table::Unix]
}

/// Describes the sockets among `descriptors`. Of several descriptors of one socket, it keeps the first.
pub(crate) fn describe_sockets(pid: u32, descriptors: Vec<Descriptor>, families: Families) -> Vec<Socket> {
    let mut wanted = BTreeMap::new();
    for descriptor in descriptors {
        if let Target::Socket { inode } = descriptor.target {
            wanted.entry(inode).or_insert_with(|| (tables_of(pid, descriptor.number), descriptor));
        }
    }
    let tables = match families {
        Families::None => &[],
        Families::Unix => &[Table::Unix][..],
        Families::Internet => &[Table::Tcp, Table::Tcp6, Table::Udp, Table::Udp6],
        Families::All => Table::ALL,
    };
    let mut sockets = Vec::new();
    for table in tables {
        if !wanted.values().any(|(its_tables, _)| its_tables.contains(table)) {
            continue;
        }
        for Row { inode, kind, local, remote } in table.rows(pid).unwrap_or_default() {
            if let Some((_, descriptor)) = wanted.remove(&inode) {
                sockets.push(Socket { descriptor, kind, local, remote });
            }
        }
    }
    for (its_tables, descriptor) in wanted.into_values() {
        sockets.push(Socket { descriptor, kind: unlisted_kind(its_tables), local: None, remote: None });
    }
    sockets
}

/// A connection leaves the tables when both sides have shut it down, but must keep its name.
fn unlisted_kind(its_tables: &[Table]) -> SocketKind {
    match its_tables {
        [Table::Tcp | Table::Tcp6] => SocketKind::TcpConnection,
        [Table::Udp | Table::Udp6] => SocketKind::Udp,
        _ => SocketKind::Unknown,
    }
}

fn tcp_row(entry: &TcpNetEntry) -> Row {
    let kind =
        if entry.state == TcpState::Listen { SocketKind::TcpListener } else { SocketKind::TcpConnection };
    internet_row(entry.inode, kind, entry.local_address, entry.remote_address)
}

fn udp_row(entry: &UdpNetEntry) -> Row {
    internet_row(entry.inode, SocketKind::Udp, entry.local_address, entry.remote_address)
}

fn internet_row(inode: u64, kind: SocketKind, local: SocketAddr, remote: SocketAddr) -> Row {
    let canonical = |address: SocketAddr| SocketAddr::new(address.ip().to_canonical(), address.port());
    let remote = (remote.port() != 0).then(|| canonical(remote));
    Row { inode, kind, local: Some(Address::Internet(canonical(local))), remote }
}

/// `procfs` drops the flag that marks a listener, and cuts a path at its first space.
fn unix_rows(pid: u32) -> Option<Vec<Row>> {
    let table = read(&format!("/proc/{pid}/net/unix"))?;
    Some(table.lines().filter_map(unix_row).collect())
}

fn unix_row(line: &str) -> Option<Row> {
    let fields: Vec<_> = line.splitn(7, ' ').collect();
    let [_slot, _references, _protocol, flags, _type, _state, rest] = fields[..] else { return None };
    let rest = rest.trim_start();
    let (inode, path) = rest.split_once(' ').unwrap_or((rest, ""));
    Some(Row {
        inode: inode.parse().ok()?,
        kind: if flags == UNIX_LISTENING { SocketKind::UnixListener } else { SocketKind::UnixConnection },
        local: (!path.is_empty()).then(|| Address::Path(path.into())),
        remote: None,
    })
}
