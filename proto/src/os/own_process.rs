//! What a plugin does to its own process.

use std::fs::File;
use std::io;
pub(crate) use std::os::unix::process::parent_id as parent_pid;

pub(crate) use tokio::net::unix::pipe::Receiver as AsyncPipe;
use tokio::signal::unix::{Signal, SignalKind, signal};

/// Requests to end the process. From now on, they no longer end it by themselves.
///
/// Unlike SIG_IGN, this is not inherited by the programs that a provider runs.
pub(crate) struct Signals {
    interrupt: Signal,
    terminate: Signal,
}

impl Signals {
    pub fn catch() -> io::Result<Self> {
        Ok(Self { interrupt: signal(SignalKind::interrupt())?, terminate: signal(SignalKind::terminate())? })
    }

    pub async fn terminated(&mut self) {
        self.terminate.recv().await;
    }

    pub async fn interrupted_or_terminated(&mut self) {
        tokio::select! {
            _ = self.interrupt.recv() => {}
            _ = self.terminate.recv() => {}
        }
    }
}

pub(crate) struct DivertedStdout {
    /// Where standard output went before.
    pub original: File,
    /// Where it goes now.
    pub pipe: AsyncPipe,
}

/// Sends all that this process prints from now on into a pipe. It needs a runtime.
pub(crate) fn divert_stdout() -> io::Result<DivertedStdout> {
    let original = rustix::io::fcntl_dupfd_cloexec(io::stdout(), 3)?.into();
    let (reader, writer) = io::pipe()?;
    rustix::stdio::dup2_stdout(writer)?;
    Ok(DivertedStdout { original, pipe: AsyncPipe::from_owned_fd(reader.into())? })
}
