//! The proxy: it ends TLS with a certificate of its own, and hands each request to a [`Responder`].

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::{Arc, Mutex};

use hudsucker::certificate_authority::CertificateAuthority;
use hudsucker::hyper::http::uri::Authority;
use hudsucker::hyper::{Method, Request, Response, Uri};
use hudsucker::hyper_util::client::legacy::connect::HttpConnector;
use hudsucker::rustls::ServerConfig;
use hudsucker::rustls::crypto::aws_lc_rs;
use hudsucker::rustls::server::ResolvesServerCertUsingSni;
use hudsucker::{Body, HttpContext, HttpHandler, RequestOrResponse};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};
use tfacc_proto::BoxFuture;
use tokio::runtime::{self, Runtime};

use crate::support::lock;

pub(super) trait Responder: Send + Sync + 'static {
    fn respond(&self, request: Request<Body>) -> BoxFuture<'_, Response<Vec<u8>>>;
}

/// It stops when it is dropped.
pub(super) struct Proxy {
    pub address: SocketAddr,
    /// What a client must trust, as PEM. Its key never leaves this process.
    pub certificate: String,
    tunnels: Arc<Mutex<Tunnels>>,
    runtime: Option<Runtime>,
}

/// By host and port.
#[derive(Default)]
struct Tunnels {
    opened: BTreeSet<String>,
    used: BTreeSet<String>,
}

impl Proxy {
    pub fn start(responder: Arc<dyn Responder>) -> Result<Self, Box<dyn Error>> {
        let signer = Signer::new()?;
        let certificate = signer.issuer.pem();
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let address = listener.local_addr()?;
        let tunnels = Arc::<Mutex<Tunnels>>::default();
        let handler = Handler { responder, tunnels: Arc::clone(&tunnels), tunnel: None };

        let runtime = runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .thread_name("tfacc-proxy")
            .enable_all()
            .build()?;
        let _entered = runtime.enter();
        let proxy = hudsucker::Proxy::builder()
            .with_listener(tokio::net::TcpListener::from_std(listener)?)
            .with_ca(signer)
            // It is never used, since the handler answers every request.
            .with_http_connector(HttpConnector::new())
            .with_http_handler(handler)
            .build()?;
        runtime.spawn(proxy.start());
        Ok(Self { address, certificate, tunnels, runtime: Some(runtime) })
    }

    /// The servers that a client has asked for, and then sent no request to.
    pub fn silent_tunnels(&self) -> Vec<String> {
        let tunnels = lock(&self.tunnels);
        tunnels.opened.difference(&tunnels.used).cloned().collect()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        // A plain drop would panic within an async test.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

/// The copy that sees a CONNECT is the one that the requests within that tunnel get copies of.
#[derive(Clone)]
struct Handler {
    responder: Arc<dyn Responder>,
    tunnels: Arc<Mutex<Tunnels>>,
    tunnel: Option<Authority>,
}

impl HttpHandler for Handler {
    async fn handle_request(&mut self, _: &HttpContext, mut request: Request<Body>) -> RequestOrResponse {
        if request.method() == Method::CONNECT {
            self.tunnel = request.uri().authority().cloned();
            lock(&self.tunnels).opened.extend(self.tunnel.as_ref().map(Authority::to_string));
            // hudsucker passes on what is not HTTP. Without a port it cannot, and does not even look the name up.
            *request.uri_mut() = request.uri().host().and_then(|host| host.parse().ok()).unwrap_or_default();
            return request.into();
        }
        if let Some(server) = &self.tunnel {
            lock(&self.tunnels).used.insert(server.to_string());
            let mut parts = request.uri().clone().into_parts();
            parts.authority = Some(server.clone());
            *request.uri_mut() = Uri::from_parts(parts).unwrap_or_default();
        }
        self.responder.respond(request).await.map(Body::from).into()
    }
}

/// Makes a certificate for each host that is asked for.
struct Signer {
    issuer: CertifiedIssuer<'static, KeyPair>,
    made: Mutex<BTreeMap<String, Arc<ServerConfig>>>,
    /// It has no certificate, and so fails the handshake.
    refusing: Arc<ServerConfig>,
}

impl Signer {
    fn new() -> Result<Self, Box<dyn Error>> {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, "tfacc's proxy");
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let refusing = server()?.with_cert_resolver(Arc::new(ResolvesServerCertUsingSni::new()));
        Ok(Self {
            issuer: CertifiedIssuer::self_signed(params, KeyPair::generate()?)?,
            made: Mutex::default(),
            refusing: Arc::new(refusing),
        })
    }

    fn sign(&self, host: &str) -> Result<Arc<ServerConfig>, Box<dyn Error>> {
        let mut params = CertificateParams::new([host.trim_matches(['[', ']']).into()])?;
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        params.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        let certificate = params.signed_by(&key, &self.issuer)?;
        Ok(Arc::new(server()?.with_single_cert(vec![certificate.into()], key.into())?))
    }
}

type ServerBuilder =
    hudsucker::rustls::ConfigBuilder<ServerConfig, hudsucker::rustls::server::WantsServerCert>;

fn server() -> Result<ServerBuilder, Box<dyn Error>> {
    let builder = ServerConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()));
    Ok(builder.with_safe_default_protocol_versions()?.with_no_client_auth())
}

impl CertificateAuthority for Signer {
    async fn gen_server_config(&self, authority: &Authority) -> Arc<ServerConfig> {
        let host = authority.host();
        let sign = || self.sign(host).unwrap_or_else(|_| Arc::clone(&self.refusing));
        Arc::clone(lock(&self.made).entry(host.into()).or_insert_with(sign))
    }
}
