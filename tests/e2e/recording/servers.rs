//! Servers to record from. Each stops when it is dropped.

use std::net::Ipv4Addr;
use std::sync::Arc;

use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs;

use super::mock::Api;

/// The mock of the bookmarks API, which also answers by TLS.
pub struct Bookmarks {
    pub api: Api,
    pub tls_port: u16,
    /// As PEM, for `127.0.0.1` and `api.localhost`.
    pub certificate: String,
    _runtime: Runtime,
}

impl Bookmarks {
    pub fn start() -> Self {
        let runtime = Runtime::new().unwrap();
        let api = runtime.block_on(Api::start());
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".into(), "api.localhost".into()]).unwrap();
        let certificate = made.cert.pem();
        let config = ServerConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()));
        let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let config = config.with_single_cert(vec![made.cert.into()], made.signing_key.into()).unwrap();
        let acceptor = TlsAcceptor::from(Arc::new(config));
        let listener = runtime.block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))).unwrap();
        let tls_port = listener.local_addr().unwrap().port();
        let plain = api.endpoint().replace("http://", "");
        runtime.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(relay(acceptor.accept(client), plain.clone()));
            }
        });
        Self { api, tls_port, certificate, _runtime: runtime }
    }
}

async fn relay(handshake: tokio_rustls::Accept<TcpStream>, plain: String) -> std::io::Result<()> {
    let mut client = handshake.await?;
    tokio::io::copy_bidirectional(&mut client, &mut TcpStream::connect(plain).await?).await?;
    Ok(())
}

/// A port that takes connections and never answers, to show that nothing has come.
pub struct Tripwire(std::net::TcpListener);

impl Tripwire {
    pub fn new() -> Self {
        let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        listener.set_nonblocking(true).unwrap();
        Self(listener)
    }

    pub fn port(&self) -> u16 {
        self.0.local_addr().unwrap().port()
    }

    #[track_caller]
    pub fn assert_untouched(&self) {
        assert_eq!(self.0.accept().unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
    }
}
