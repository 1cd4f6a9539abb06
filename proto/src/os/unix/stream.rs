//! A connected Unix socket that wakes its task only for what it waits for.
//!
//! Tokio's own asks to hear of free space at all times, so each read by the peer wakes the writer for nothing. That
//! doubles the context switches of a call.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::unix::AsyncFd;
use tokio::io::{AsyncRead, AsyncWrite, Interest, ReadBuf};

pub(crate) struct LocalStream {
    socket: AsyncFd<UnixStream>,
    /// A duplicate that waits for free space, for as long as there is none.
    stalled: Option<AsyncFd<UnixStream>>,
}

#[allow(deprecated, reason = "the descriptor is owned, and so stays open while it is registered")]
fn register(socket: UnixStream, interest: Interest) -> io::Result<AsyncFd<UnixStream>> {
    AsyncFd::with_interest(socket, interest)
}

impl LocalStream {
    /// `socket` must not block.
    pub(super) fn new(socket: UnixStream) -> io::Result<Self> {
        Ok(Self { socket: register(socket, Interest::READABLE)?, stalled: None })
    }
}

pub(crate) async fn connect_local(path: &Path) -> io::Result<LocalStream> {
    let socket = super::system::connect(path).await?;
    leakcheck::begun_here(|| LocalStream::new(socket))
}

impl AsyncRead for LocalStream {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        loop {
            let mut ready = ready!(self.socket.poll_read_ready(cx))?;
            let wanted = buf.remaining().min(16 << 10);
            let Ok(read) = ready.try_io(|socket| socket.get_ref().read(buf.initialize_unfilled_to(wanted)))
            else {
                continue;
            };
            let count = read?;
            // A short read has emptied the socket, which saves the call that would say so.
            if 0 < count && count < wanted {
                ready.clear_ready();
            }
            buf.advance(count);
            return Poll::Ready(Ok(()));
        }
    }
}

impl AsyncWrite for LocalStream {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        loop {
            match self.socket.get_ref().write(buf) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                written => return Poll::Ready(written),
            }
            match &self.stalled {
                Some(stalled) => ready!(stalled.poll_write_ready(cx))?.clear_ready(),
                None => {
                    self.stalled = Some(register(self.socket.get_ref().try_clone()?, Interest::WRITABLE)?)
                }
            }
        }
    }

    fn poll_flush(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stalled = None;
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(self.socket.get_ref().shutdown(Shutdown::Write))
    }
}
