//! The things that a process holds, as plain data.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

#[derive(Debug)]
pub(crate) struct Thread {
    pub id: u32,
    /// `None` if it ended before it could be read.
    pub name: Option<String>,
}

impl Thread {
    pub fn is_named(&self, name: &str) -> bool {
        self.name.as_deref() == Some(name)
    }

    /// Whether it has tokio's default name. Tokio's blocking threads linger for ten seconds after their work.
    pub fn is_tokios(&self) -> bool {
        self.is_named("tokio-rt-worker") || self.is_named("tokio-runtime-w")
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Descriptor {
    pub number: i32,
    pub target: Target,
}

/// What a descriptor is open on.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Target {
    File(PathBuf),
    Socket {
        inode: u64,
    },
    Pipe {
        inode: u64,
    },
    /// An event loop's set of descriptors to wait for.
    Poller,
    /// A handle on a process.
    Process,
    /// Anything else, by the system's name for it.
    Other(String),
}

impl Descriptor {
    pub fn is_socket(&self) -> bool {
        matches!(self.target, Target::Socket { .. })
    }

    /// A process's handle is reported as its process. Libraries open the random devices once, and keep them.
    pub fn is_incidental(&self) -> bool {
        match &self.target {
            Target::Process => true,
            Target::File(path) => path == Path::new("/dev/urandom") || path == Path::new("/dev/random"),
            _ => false,
        }
    }
}

/// A descriptor that a poller waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Registration {
    pub number: i32,
    pub inode: u64,
    /// What the event loop is told when it is ready. For tokio, the address of its record of the descriptor.
    pub token: usize,
}

impl Registration {
    /// The inode alone is not enough: every tokio runtime registers its own copy of one socket, for signals.
    pub fn is_of(&self, descriptor: &Descriptor) -> bool {
        let same_inode = match descriptor.target {
            Target::Socket { inode } | Target::Pipe { inode } => inode == self.inode,
            _ => true,
        };
        self.number == descriptor.number && same_inode
    }

    /// Whether this is of the socket, under any of its descriptors.
    pub fn is_of_socket(&self, descriptor: &Descriptor) -> bool {
        descriptor.target == Target::Socket { inode: self.inode }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Socket {
    pub descriptor: Descriptor,
    pub kind: SocketKind,
    pub local: Option<Address>,
    pub remote: Option<SocketAddr>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SocketKind {
    TcpListener,
    TcpConnection,
    Udp,
    UnixListener,
    UnixConnection,
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Address {
    Internet(SocketAddr),
    Path(PathBuf),
}

/// Which sockets to describe. The kernel walks all of its sockets for each family, so ask for no more than needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Families {
    None,
    Unix,
    Internet,
    All,
}

impl Socket {
    pub fn is_connection(&self) -> bool {
        matches!(self.kind, SocketKind::TcpConnection | SocketKind::UnixConnection)
    }

    /// Where it listens, if it is a listener.
    pub fn listens_on(&self) -> Option<&Address> {
        let is_listener = matches!(self.kind, SocketKind::TcpListener | SocketKind::UnixListener);
        self.local.as_ref().filter(|_| is_listener)
    }

    /// Whether this is the server's end of a connection to a listener on `listener`.
    pub fn was_accepted_on(&self, listener: &Address) -> bool {
        let same_address = match (&self.local, listener) {
            (Some(Address::Internet(local)), Address::Internet(listener))
                if listener.ip().is_unspecified() =>
            {
                local.port() == listener.port()
            }
            (local, listener) => local.as_ref() == Some(listener),
        };
        self.is_connection() && same_address
    }

    /// Such as `to 127.0.0.1:4010`. May be empty.
    pub fn whereabouts(&self) -> String {
        match (&self.remote, &self.local) {
            (Some(remote), _) => format!("to {remote}"),
            (None, Some(Address::Internet(local))) => format!("on {local}"),
            (None, Some(Address::Path(path))) => format!("on {}", path.display()),
            (None, None) => String::new(),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct ProcessInfo {
    pub pid: u32,
    pub parent: u32,
    pub name: String,
    /// Whether it has ended, and nothing has waited for it.
    pub dead: bool,
    /// When it started, which tells it from a later process with the same id.
    pub started: u64,
}

#[derive(Debug)]
pub(crate) struct Descendant {
    pub process: ProcessInfo,
    /// The thread of the watched process that started this one or its ancestor, where the system tells.
    pub through_thread: Option<u32>,
}
