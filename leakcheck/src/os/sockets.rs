//! What a socket is and where it leads, from the tables under `/proc/PID/net`.

use std::collections::BTreeSet;
use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};

use super::fresh::Descriptor;
use super::read;
use crate::report::tally::{Tally, UNNAMED};
use crate::{Detail, Kind};

const TCP_LISTENING: &str = "0A";
const UNIX_LISTENING: &str = "00010000";

#[derive(Clone, Debug)]
pub(crate) struct Socket {
    pub inode: u64,
    pub name: &'static str,
    /// Such as `to 127.0.0.1:4010`. May be empty.
    pub address: String,
}

impl Socket {
    #[cfg_attr(not(feature = "go"), allow(dead_code))]
    pub fn may_be_connection(&self) -> bool {
        self.name.ends_with("connection")
    }

    pub fn count(&self, tally: &mut Tally) {
        tally.group(Kind::Socket, self.name, None).add(1, None).note(&self.address);
    }
}

/// The kernel walks all of its sockets for each table, so no more tables are read than needed.
pub(super) fn describe(
    pid: u32,
    descriptors: &[Descriptor],
    detail: Detail,
    listeners: &[PathBuf],
) -> Vec<Socket> {
    let mut inodes: BTreeSet<_> = descriptors.iter().filter_map(Descriptor::inode).collect();
    let mut sockets = Vec::new();
    if !inodes.is_empty() && (detail == Detail::Names || !listeners.is_empty()) {
        for UnixRow { inode, listening, path } in table(pid, "unix").lines().filter_map(UnixRow::parse) {
            if inodes.remove(&inode)
                && (listening || !listeners.iter().any(|listener| listener == Path::new(path)))
            {
                let address = if path.is_empty() { String::new() } else { format!("on {path}") };
                sockets.push(Socket {
                    inode,
                    name: if listening { "Unix listener" } else { "Unix connection" },
                    address,
                });
            }
        }
    }
    for protocol in ["tcp", "tcp6", "udp", "udp6"] {
        if !inodes.is_empty() && detail == Detail::Names {
            let rows = table(pid, protocol);
            sockets.extend(rows.lines().filter_map(|row| internet_socket(protocol, row, &mut inodes)));
        }
    }
    for descriptor in descriptors {
        if let Some(inode) = descriptor.inode().filter(|inode| inodes.remove(inode)) {
            sockets.push(Socket { inode, name: unlisted_name(pid, descriptor), address: String::new() });
        }
    }
    sockets
}

/// A connection leaves the tables when both sides have shut it down, but must keep its name.
#[cfg(all(target_os = "linux", feature = "os"))]
fn unlisted_name(pid: u32, descriptor: &Descriptor) -> &'static str {
    let (path, mut protocol) = (format!("/proc/{pid}/fd/{}", descriptor.number), [0_u8; 32]);
    match rustix::fs::getxattr(path, "system.sockprotoname", &mut protocol) {
        Ok(_) if protocol.starts_with(b"TCP") => "TCP connection",
        Ok(_) if protocol.starts_with(b"UDP") => "UDP socket",
        _ => UNNAMED,
    }
}

#[cfg(not(all(target_os = "linux", feature = "os")))]
fn unlisted_name(_: u32, _: &Descriptor) -> &'static str {
    UNNAMED
}

pub(super) fn unix_listeners(pid: u32, inodes: BTreeSet<u64>) -> Vec<PathBuf> {
    let table = table(pid, "unix");
    let rows = table.lines().filter_map(UnixRow::parse);
    rows.filter(|row| row.listening && inodes.contains(&row.inode)).map(|row| row.path.into()).collect()
}

fn table(pid: u32, name: &str) -> String {
    read(&format!("/proc/{pid}/net/{name}")).unwrap_or_default()
}

struct UnixRow<'a> {
    inode: u64,
    listening: bool,
    path: &'a str,
}

impl<'a> UnixRow<'a> {
    fn parse(row: &'a str) -> Option<Self> {
        let mut fields = row.splitn(7, ' ');
        let listening = fields.nth(3)? == UNIX_LISTENING;
        let rest = fields.nth(2)?.trim_start();
        let (inode, path) = rest.split_once(' ').unwrap_or((rest, ""));
        Some(Self { inode: inode.parse().ok()?, listening, path })
    }
}

fn internet_socket(protocol: &str, row: &str, wanted: &mut BTreeSet<u64>) -> Option<Socket> {
    let fields: Vec<_> = row.split_ascii_whitespace().take(10).collect();
    let inode = wanted.get(&fields.get(9)?.parse().ok()?).copied()?;
    let (local, remote) = (address(fields[1])?, address(fields[2])?);
    let name = match (protocol.starts_with("tcp"), fields[3]) {
        (true, TCP_LISTENING) => "TCP listener",
        (true, _) => "TCP connection",
        (false, _) => "UDP socket",
    };
    wanted.remove(&inode);
    let address = if remote.port() == 0 { format!("on {local}") } else { format!("to {remote}") };
    Some(Socket { inode, name, address })
}

/// The address is written as 32-bit words in the machine's byte order.
fn address(text: &str) -> Option<SocketAddr> {
    let (host, port) = text.split_once(':')?;
    let mut bytes = Vec::new();
    for start in (0..host.len()).step_by(8) {
        bytes.extend(u32::from_str_radix(host.get(start..start + 8)?, 16).ok()?.to_ne_bytes());
    }
    let host =
        <[u8; 4]>::try_from(&*bytes).map(IpAddr::from).or(<[u8; 16]>::try_from(&*bytes).map(IpAddr::from));
    Some(SocketAddr::new(host.ok()?.to_canonical(), u16::from_str_radix(port, 16).ok()?))
}
