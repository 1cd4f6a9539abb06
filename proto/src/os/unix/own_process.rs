//! What a plugin does to its own process.

use std::fs::File;
use std::io;
use std::os::unix::process::parent_id;

use tokio::net::unix::pipe;
use tokio::signal::unix::{Signal, SignalKind, signal};

/// The process that started this one.
pub(crate) struct Parent(u32);

impl Parent {
    pub fn find() -> Self {
        Self(parent_id())
    }

    pub fn has_ended(&self) -> bool {
        parent_id() != self.0
    }
}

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

/// All that this process prints.
pub(crate) struct DivertedStdout(pipe::Receiver);

impl DivertedStdout {
    /// Also returns where standard output went before. It needs a runtime.
    pub fn begin() -> io::Result<(Self, File)> {
        let original = rustix::io::fcntl_dupfd_cloexec(io::stdout(), 3)?.into();
        let (reader, writer) = io::pipe()?;
        rustix::stdio::dup2_stdout(writer)?;
        Ok((Self(pipe::Receiver::from_owned_fd(reader.into())?), original))
    }

    /// The next piece, until standard output is closed.
    pub async fn next(&mut self) -> Option<Vec<u8>> {
        loop {
            self.0.readable().await.ok()?;
            let mut buffer = [0; 16 << 10];
            match self.0.try_read(&mut buffer) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                Ok(0) | Err(_) => return None,
                Ok(count) => return Some(buffer[..count].into()),
            }
        }
    }
}

/// What sets a variable in the user's shell.
pub(crate) fn shell_assignment(name: &str, value: &str) -> String {
    format!("{name}='{}'", value.replace('\'', r"'\''"))
}
