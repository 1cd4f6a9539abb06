//! What a plugin does to its own process.

use std::fs::File;
use std::io;

pub(crate) use tokio::net::unix::pipe::Receiver as AsyncPipe;

pub(crate) struct DivertedStdout {
    /// Where standard output went before.
    pub original: File,
    /// Where it goes now.
    pub pipe: io::PipeReader,
}

/// Sends all that this process prints from now on into a pipe.
pub(crate) fn divert_stdout() -> io::Result<DivertedStdout> {
    let original = rustix::io::fcntl_dupfd_cloexec(io::stdout(), 3)?.into();
    let (pipe, writer) = io::pipe()?;
    rustix::stdio::dup2_stdout(writer)?;
    Ok(DivertedStdout { original, pipe })
}
