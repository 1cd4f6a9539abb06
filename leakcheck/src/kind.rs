//! The kinds of survivor.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// What a survivor is. Written in kebab-case, in JSON and by `Display`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Kind {
    /// A task or goroutine that reads a plugin's broker stream.
    BrokerReceiver,
    /// A task or goroutine that joins a call's cancellation with a wider stop signal.
    StopMerger,
    /// A client that was never closed, with its tasks and sockets.
    RpcClient,
    /// Any other tokio task.
    Task,
    /// A `spawn_blocking` closure that is still running.
    BlockingTask,
    /// Any other goroutine.
    Goroutine,
    /// An operating system thread.
    Thread,
    /// An open socket.
    Socket,
    /// Any other open descriptor.
    File,
    /// A child process, or a descendant of one.
    Process,
    /// A file or folder left in a child's own temporary folder.
    TempFile,
}

impl Kind {
    const ALL: [Self; 11] = [
        Self::BrokerReceiver,
        Self::StopMerger,
        Self::RpcClient,
        Self::Task,
        Self::BlockingTask,
        Self::Goroutine,
        Self::Thread,
        Self::Socket,
        Self::File,
        Self::Process,
        Self::TempFile,
    ];

    /// The kebab-case name.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::BrokerReceiver => "broker-receiver",
            Self::StopMerger => "stop-merger",
            Self::RpcClient => "rpc-client",
            Self::Task => "task",
            Self::BlockingTask => "blocking-task",
            Self::Goroutine => "goroutine",
            Self::Thread => "thread",
            Self::Socket => "socket",
            Self::File => "file",
            Self::Process => "process",
            Self::TempFile => "temp-file",
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl FromStr for Kind {
    type Err = UnknownKind;

    fn from_str(text: &str) -> Result<Self, UnknownKind> {
        Self::ALL.into_iter().find(|kind| kind.as_str() == text).ok_or_else(|| UnknownKind(text.into()))
    }
}

/// Text that names no [`Kind`]. Its message lists the ones that exist.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnknownKind(String);

impl fmt::Display for UnknownKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "unknown kind {:?}; the kinds are {}", self.0, Kind::ALL.map(Kind::as_str).join(", "))
    }
}

impl std::error::Error for UnknownKind {}
