//! Where a plugin listens on Windows: on a port of the loopback interface, as go-plugin does.
//!
//! Any local user can connect to it. AutoMTLS is what keeps out all but the host.

use std::convert::Infallible;
use std::net::{self, Ipv4Addr, SocketAddr};
use std::{env, io};

use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Handle;

use super::{Address, Stream};

/// A bound port. Clients can connect as soon as it exists.
#[derive(Debug)]
pub struct Listener {
    socket: net::TcpListener,
    address: SocketAddr,
}

impl Listener {
    /// Listens on a free port, between `PLUGIN_MIN_PORT` and `PLUGIN_MAX_PORT` if the host has set those.
    pub fn private() -> io::Result<Self> {
        let lowest = port_in("PLUGIN_MIN_PORT")?;
        let highest = port_in("PLUGIN_MAX_PORT")?;
        let Some(socket) =
            (lowest..=highest).find_map(|port| net::TcpListener::bind((Ipv4Addr::LOCALHOST, port)).ok())
        else {
            let reason = format!("no port of 127.0.0.1 from {lowest} to {highest} is free");
            return Err(io::Error::new(io::ErrorKind::AddrInUse, reason));
        };
        socket.set_nonblocking(true)?;
        Ok(Self { address: socket.local_addr()?, socket })
    }

    /// Where clients connect.
    pub fn address(&self) -> Address {
        Address::Tcp(self.address)
    }

    /// Waits for one client.
    pub async fn accept(&self) -> io::Result<Stream> {
        next_client(&self.registered()?).await.map(Stream::new)
    }

    /// Hands each client to `serve`, its socket registered with `runtime`. Returns only on an error.
    pub(crate) async fn accept_all(&self, runtime: &Handle, serve: impl FnMut(Stream)) -> io::Error {
        let Err(error) = self.accept_until_error(runtime, serve).await;
        error
    }

    async fn accept_until_error(
        &self,
        runtime: &Handle,
        mut serve: impl FnMut(Stream),
    ) -> io::Result<Infallible> {
        let listener = self.registered()?;
        loop {
            let client = next_client(&listener).await?.into_std()?;
            let _entered = runtime.enter();
            serve(Stream::new(TcpStream::from_std(client)?));
        }
    }

    fn registered(&self) -> io::Result<TcpListener> {
        TcpListener::from_std(self.socket.try_clone()?)
    }
}

/// A client that hangs up at once is passed over.
async fn next_client(listener: &TcpListener) -> io::Result<TcpStream> {
    loop {
        match listener.accept().await {
            Ok((client, _)) if client.set_nodelay(true).is_ok() => return Ok(client),
            Ok(_) => {}
            Err(error)
                if matches!(
                    error.kind(),
                    io::ErrorKind::ConnectionAborted | io::ErrorKind::ConnectionReset
                ) => {}
            Err(error) => return Err(error),
        }
    }
}

/// Without the variable it is 0, which lets the system choose.
fn port_in(variable: &str) -> io::Result<u16> {
    let Some(text) = env::var(variable).ok().filter(|text| !text.is_empty()) else { return Ok(0) };
    text.parse().map_err(|_| io::Error::other(format!("{variable} is {text:?}, which is no port")))
}
