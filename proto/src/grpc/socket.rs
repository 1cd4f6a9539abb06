//! Addresses, listeners and the private directories that hold them.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::{env, fmt, fs, io};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::runtime::Handle;

use crate::os::{self, LocalListener, LocalStream};

/// Where a plugin listens.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Address {
    /// A unix socket.
    Unix(PathBuf),
    /// A port on this machine.
    Tcp(SocketAddr),
}

impl Address {
    /// Reads go-plugin's pair of network and address. A plugin is local, so other hosts are refused.
    #[doc(hidden)]
    pub fn parse(network: &str, address: &str) -> Result<Self, String> {
        match network {
            "unix" if address.is_empty() => Err("the socket path is empty".into()),
            "unix" => Ok(Self::Unix(address.into())),
            "tcp" => match address.parse::<SocketAddr>() {
                Ok(address) if address.ip().is_loopback() => Ok(Self::Tcp(address)),
                _ => Err(format!("{address:?} is not a loopback address with a port")),
            },
            _ => Err(format!("the network {network:?} is neither unix nor tcp")),
        }
    }

    /// `unix` or `tcp`.
    pub fn network(&self) -> &'static str {
        match self {
            Self::Unix(_) => "unix",
            Self::Tcp(_) => "tcp",
        }
    }

    /// Connects.
    pub async fn dial(&self) -> io::Result<Stream> {
        match self {
            Self::Unix(path) => LocalStream::connect(path).await.map(Stream::new),
            Self::Tcp(address) => {
                let stream = TcpStream::connect(address).await?;
                stream.set_nodelay(true)?;
                Ok(Stream::new(stream))
            }
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unix(path) => path.display().fmt(f),
            Self::Tcp(address) => address.fmt(f),
        }
    }
}

trait Io: AsyncRead + AsyncWrite + Send {}
impl<T: AsyncRead + AsyncWrite + Send> Io for T {}

/// A connected socket, with or without TLS.
pub struct Stream(Pin<Box<dyn Io>>);

impl Stream {
    /// Wraps any byte stream.
    #[doc(hidden)]
    pub fn new(io: impl AsyncRead + AsyncWrite + Send + 'static) -> Self {
        Self(Box::pin(io))
    }
}

impl AsyncRead for Stream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.0.as_mut().poll_read(cx, buf)
    }
}

impl AsyncWrite for Stream {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        self.0.as_mut().poll_write(cx, buf)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0.as_mut().poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0.as_mut().poll_shutdown(cx)
    }
}

/// A directory for sockets that only its owner can enter. Dropping it removes it.
#[derive(Debug)]
pub struct SocketDir(tempfile::TempDir);

impl SocketDir {
    /// A socket's path may have 103 bytes on macOS and 107 on Linux. This leaves room for our folder and a name.
    const LONGEST_PARENT: usize = 64;

    /// Makes one in the temporary directory, or in `/tmp` if a socket's path would not fit there.
    pub fn new() -> io::Result<Self> {
        Self::new_in(&env::temp_dir())
    }

    /// Makes one in `parent`, or in `/tmp` if a socket's path would not fit there.
    pub fn new_in(parent: &Path) -> io::Result<Self> {
        let parent = std::path::absolute(parent)?;
        let parent = if Self::fits_in(&parent) { &parent } else { Path::new("/tmp") };
        tempfile::Builder::new().prefix("tfacc-").permissions(os::owner_only()).tempdir_in(parent).map(Self)
    }

    /// Whether a socket a little below `folder` has a path that can be bound, and told in a handshake.
    pub(crate) fn fits_in(folder: &Path) -> bool {
        folder.to_str().is_some_and(|text| text.len() <= Self::LONGEST_PARENT && !text.contains(['|', '\n']))
    }

    /// The directory.
    pub fn path(&self) -> &Path {
        self.0.path()
    }
}

/// A bound unix socket. Clients can connect as soon as it exists. Dropping it removes the socket's file.
#[derive(Debug)]
pub struct Listener {
    socket: LocalListener,
    path: PathBuf,
    _folder: Option<SocketDir>,
}

impl Listener {
    /// Listens at `path`. It needs no runtime.
    pub fn bind(path: impl Into<PathBuf>) -> io::Result<Self> {
        let path = path.into();
        let socket = LocalListener::bind(&path).map_err(|error| {
            io::Error::new(error.kind(), format!("listen at {}: {error}", path.display()))
        })?;
        Ok(Self { socket, path, _folder: None })
    }

    /// Listens in a [`SocketDir`] of its own, under `PLUGIN_UNIX_SOCKET_DIR` if the host has set that.
    pub fn private() -> io::Result<Self> {
        let parent = env::var_os("PLUGIN_UNIX_SOCKET_DIR").filter(|parent| !parent.is_empty());
        let folder = SocketDir::new_in(&parent.map_or_else(env::temp_dir, PathBuf::from))?;
        let mut listener = Self::bind(folder.path().join("plugin"))?;
        listener._folder = Some(folder);
        Ok(listener)
    }

    /// Where clients connect.
    pub fn address(&self) -> Address {
        Address::Unix(self.path.clone())
    }

    /// Waits for one client.
    pub async fn accept(&self) -> io::Result<Stream> {
        self.socket.accept().await.map(Stream::new)
    }

    /// Hands each client to `serve`, its socket registered with `runtime`. Returns only on an error.
    pub(crate) async fn accept_all(&self, runtime: &Handle, mut serve: impl FnMut(Stream)) -> io::Error {
        let Err(error) = self.socket.accept_all(runtime, |client| serve(Stream::new(client))).await;
        error
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
