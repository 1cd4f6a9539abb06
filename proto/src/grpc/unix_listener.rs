//! Where a plugin listens on Unix: on a socket in a private directory.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use tokio::runtime::Handle;

use super::{Address, Stream};
use crate::os::{self, LocalListener};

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
