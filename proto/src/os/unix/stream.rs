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
    /// How much the next read asks for. That much must be zeroed first, and most messages are short.
    read_size: usize,
}

const SHORT_READ: usize = 2 << 10;
const LONG_READ: usize = 16 << 10;

#[allow(deprecated, reason = "the descriptor is owned, and so stays open while it is registered")]
fn register(socket: UnixStream, interest: Interest) -> io::Result<AsyncFd<UnixStream>> {
    AsyncFd::with_interest(socket, interest)
}

impl LocalStream {
    /// `socket` must not block.
    pub(super) fn new(socket: UnixStream) -> io::Result<Self> {
        Ok(Self { socket: register(socket, Interest::READABLE)?, stalled: None, read_size: SHORT_READ })
    }
}

pub(crate) async fn connect_local(path: &Path) -> io::Result<LocalStream> {
    let socket = super::system::connect(path).await?;
    leakcheck::begun_here(|| LocalStream::new(socket))
}

impl AsyncRead for LocalStream {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let Self { socket, read_size, .. } = self.get_mut();
        loop {
            let mut ready = ready!(socket.poll_read_ready(cx))?;
            let wanted = buf.remaining().min(*read_size);
            let Ok(read) = ready.try_io(|socket| socket.get_ref().read(buf.initialize_unfilled_to(wanted)))
            else {
                continue;
            };
            let count = read?;
            // A short read has emptied the socket, which saves the call that would say so.
            if 0 < count && count < wanted {
                ready.clear_ready();
            }
            *read_size = if count < wanted { SHORT_READ } else { LONG_READ };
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
