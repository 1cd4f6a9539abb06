//! What a socket is and where it leads, from the tables under `/proc/PID/net`.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use procfs::net::{TcpNetEntry, TcpState, UdpNetEntry};
use procfs::process::Process;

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

type ReadTable = fn(&Process) -> Option<Vec<Row>>;

const UNIX_TABLES: &[ReadTable] = &[unix_rows];
const ALL_TABLES: &[ReadTable] = &[
    unix_rows,
    |process| Some(process.tcp().ok()?.iter().map(tcp_row).collect()),
    |process| Some(process.tcp6().ok()?.iter().map(tcp_row).collect()),
    |process| Some(process.udp().ok()?.iter().map(udp_row).collect()),
    |process| Some(process.udp6().ok()?.iter().map(udp_row).collect()),
];

/// Describes the sockets among `descriptors`. Of several descriptors of one socket, it keeps the first.
pub(crate) fn describe_sockets(pid: u32, descriptors: Vec<Descriptor>, families: Families) -> Vec<Socket> {
    let mut wanted = BTreeMap::new();
    for descriptor in descriptors {
        if let Target::Socket { inode } = descriptor.target {
            wanted.entry(inode).or_insert(descriptor);
        }
    }
    let tables = match families {
        Families::None => &[],
        Families::Unix => UNIX_TABLES,
        Families::All => ALL_TABLES,
    };
    let mut sockets = Vec::new();
    for read_table in tables {
        if wanted.is_empty() {
            break;
        }
        let Ok(process) = Process::new(pid.cast_signed()) else { break };
        for Row { inode, kind, local, remote } in read_table(&process).unwrap_or_default() {
            if let Some(descriptor) = wanted.remove(&inode) {
                sockets.push(Socket { descriptor, kind, local, remote });
            }
        }
    }
    for descriptor in wanted.into_values() {
        let kind = unlisted_kind(pid, &descriptor);
        sockets.push(Socket { descriptor, kind, local: None, remote: None });
    }
    sockets
}

/// A connection leaves the tables when both sides have shut it down, but must keep its name.
fn unlisted_kind(pid: u32, descriptor: &Descriptor) -> SocketKind {
    let path = format!("/proc/{pid}/fd/{}", descriptor.number);
    let mut protocol = [0_u8; 32];
    match rustix::fs::getxattr(path, "system.sockprotoname", &mut protocol) {
        Ok(_) if protocol.starts_with(b"TCP") => SocketKind::TcpConnection,
        Ok(_) if protocol.starts_with(b"UDP") => SocketKind::Udp,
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
fn unix_rows(process: &Process) -> Option<Vec<Row>> {
    let table = read(&format!("/proc/{}/net/unix", process.pid))?;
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
