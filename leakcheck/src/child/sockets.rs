//! The sockets of a child, less the connections of its host.

use std::collections::{BTreeMap, BTreeSet};

use crate::os::{self, Address, Descriptor, Families, Socket};

#[derive(Debug)]
pub(crate) struct Sockets {
    pid: u32,
    /// Where the child listened at the baseline. Only its host connects there.
    listeners: Vec<Address>,
    /// The connections of the last look. The system takes milliseconds to describe one, and it does not change.
    connections: BTreeMap<Descriptor, Socket>,
}

impl Sockets {
    pub fn new(pid: u32, listeners: Vec<Address>) -> Self {
        Self { pid, listeners, connections: BTreeMap::new() }
    }

    /// Describes those of the `open` sockets that are not the host's.
    pub fn describe(&mut self, mut open: Vec<Descriptor>) -> Vec<Socket> {
        let mut sockets: Vec<_> =
            open.iter().filter_map(|descriptor| self.connections.remove(descriptor)).collect();
        let known: BTreeSet<_> = sockets.iter().map(|socket| &socket.descriptor.target).collect();
        open.retain(|descriptor| !known.contains(&descriptor.target));
        sockets.extend(os::describe_sockets(self.pid, open, Families::All));

        let is_hosts =
            |socket: &Socket| self.listeners.iter().any(|listener| socket.was_accepted_on(listener));
        let connected = sockets.iter().filter(|socket| is_hosts(socket) || socket.remote.is_some());
        self.connections = connected.map(|socket| (socket.descriptor.clone(), socket.clone())).collect();
        sockets.retain(|socket| !is_hosts(socket));
        sockets
    }
}
