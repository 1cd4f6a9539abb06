//! Listening on a socket that has a path.

use std::convert::Infallible;
use std::fs::Permissions;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;
use std::path::Path;

use tokio::io::unix::AsyncFd;
use tokio::io::{AsyncRead, AsyncWrite, Interest};
use tokio::runtime::Handle;

use super::LocalStream;

/// The permissions of a directory that only its owner can enter.
pub(crate) fn owner_only() -> Permissions {
    Permissions::from_mode(0o700)
}

/// A listener that belongs to a runtime only while it waits.
#[derive(Debug)]
pub(crate) struct LocalListener(UnixListener);

impl LocalListener {
    pub fn bind(path: &Path) -> io::Result<Self> {
        let socket = UnixListener::bind(path)?;
        socket.set_nonblocking(true)?;
        Ok(Self(socket))
    }

    pub async fn accept(&self) -> io::Result<impl AsyncRead + AsyncWrite + Send + use<>> {
        let listener = tokio::net::UnixListener::from_std(self.0.try_clone()?)?;
        let (stream, _) = listener.accept().await?;
        Ok(stream)
    }

    /// Hands each client to `serve`, within `runtime` and registered with it.
    pub async fn accept_all(
        &self,
        runtime: &Handle,
        mut serve: impl FnMut(LocalStream),
    ) -> io::Result<Infallible> {
        #[allow(deprecated, reason = "a borrowed descriptor cannot be closed while it is registered")]
        let socket = AsyncFd::new(self.0.as_fd())?;
        loop {
            let stream = match socket.async_io(Interest::READABLE, |_| self.0.accept()).await {
                Ok((stream, _)) => stream,
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => continue,
                Err(error) => return Err(error),
            };
            stream.set_nonblocking(true)?;
            let _entered = runtime.enter();
            serve(leakcheck::begun_here(|| LocalStream::new(stream))?);
        }
    }
}
