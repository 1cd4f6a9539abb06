//! Hands a program's sockets to the goroutines that serve them.

use std::collections::BTreeMap;

use super::goroutine::Goroutine;
use crate::os::Socket;
use crate::report::cause::Cause;
use crate::report::tally::{Group, Part, Tally};
use crate::report::things;

#[derive(Clone, Debug)]
pub(crate) struct OpenSocket {
    pub socket: Socket,
    /// By the calls during which it appeared.
    pub cause: Cause,
}

/// The sockets that no goroutine has claimed yet, by descriptor.
pub(super) struct Unclaimed(BTreeMap<i32, OpenSocket>);

impl Unclaimed {
    pub fn new(sockets: Vec<OpenSocket>) -> Self {
        Self(sockets.into_iter().map(|open| (open.socket.descriptor.number, open)).collect())
    }

    /// Takes the socket that `goroutine` waits for.
    pub fn take_awaited(&mut self, goroutine: &Goroutine) -> Option<Socket> {
        self.0.remove(&goroutine.descriptor?).map(|open| open.socket)
    }

    /// Gives `group` a connection, for a goroutine that has one and is not seen to wait for it.
    pub fn give_any_connection(&mut self, group: &mut Group) {
        let connections = self.0.values().map(|open| &open.socket).filter(|socket| socket.is_connection());
        let Some(chosen) = connections.clone().next_back() else { return };
        // It may be another's, so its address is given only when all of them share it.
        if connections.clone().all(|other| other.remote == chosen.remote) {
            group.note(&chosen.whereabouts());
        }
        group.add_part(Part::Socket, 0, None);
        let number = chosen.descriptor.number;
        self.0.remove(&number);
    }

    pub fn count(self, tally: &mut Tally) {
        for open in self.0.values() {
            things::bare_socket_group(tally, &open.socket).add_caused_by(&open.cause);
        }
    }
}
