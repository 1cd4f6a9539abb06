//! Mutual TLS in which each side trusts exactly one certificate.
//!
//! go-plugin's certificates are self-signed with `CA:TRUE`, which the stock verifiers refuse as a leaf.

use std::error::Error;
use std::io;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{WebPkiSupportedAlgorithms, aws_lc_rs, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, DistinguishedName, ServerConfig, SignatureScheme,
};
use tokio_rustls::{TlsAcceptor, TlsConnector};

use crate::grpc::Stream;

const HOST: &str = "localhost";

pub(super) struct Tls {
    acceptor: TlsAcceptor,
    connector: TlsConnector,
}

impl Tls {
    pub fn new(peer: &str) -> Result<(Self, String), String> {
        let peer = CertificateDer::from_pem_slice(peer.as_bytes())
            .map_err(|error| format!("PLUGIN_CLIENT_CERT is not a PEM certificate: {error}"))?;
        Self::pinning(peer).map_err(|error| format!("cannot set up TLS: {error}"))
    }

    fn pinning(peer: CertificateDer<'static>) -> Result<(Self, String), Box<dyn Error>> {
        let crypto = Arc::new(aws_lc_rs::default_provider());
        let pinned = Arc::new(Pinned { peer, algorithms: crypto.signature_verification_algorithms });
        let own = rcgen::generate_simple_self_signed([HOST.into()])?;
        let chain = vec![own.cert.der().clone()];
        let key = PrivateKeyDer::Pkcs8(own.signing_key.serialize_der().into());

        let mut server = ServerConfig::builder_with_provider(crypto.clone())
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(pinned.clone())
            .with_single_cert(chain.clone(), key.clone_key())?;
        server.alpn_protocols = vec![b"h2".into()];
        let mut client = ClientConfig::builder_with_provider(crypto)
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(pinned)
            .with_client_auth_cert(chain, key)?;
        client.alpn_protocols = server.alpn_protocols.clone();

        let tls = Self { acceptor: Arc::new(server).into(), connector: Arc::new(client).into() };
        Ok((tls, STANDARD_NO_PAD.encode(own.cert.der())))
    }

    pub async fn accept(&self, stream: Stream) -> io::Result<Stream> {
        Ok(Stream::new(self.acceptor.accept(stream).await?))
    }

    pub async fn connect(&self, stream: Stream) -> io::Result<Stream> {
        let host = ServerName::try_from(HOST).map_err(io::Error::other)?;
        Ok(Stream::new(self.connector.connect(host, stream).await?))
    }
}

#[derive(Debug)]
struct Pinned {
    peer: CertificateDer<'static>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Pinned {
    fn check(&self, shown: &CertificateDer<'_>) -> Result<(), rustls::Error> {
        if *shown == self.peer { Ok(()) } else { Err(CertificateError::UnknownIssuer.into()) }
    }
}

/// A certificate is public, so the peer must also prove that it holds the key. Both roles check that alike.
macro_rules! verify_signatures {
    ($($verify:ident),*) => {
        $(fn $verify(
            &self,
            message: &[u8],
            certificate: &CertificateDer<'_>,
            signature: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, rustls::Error> {
            $verify(message, certificate, signature, &self.algorithms)
        })*

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            self.algorithms.supported_schemes()
        }
    };
}

impl ClientCertVerifier for Pinned {
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        shown: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: UnixTime,
    ) -> Result<ClientCertVerified, rustls::Error> {
        self.check(shown).map(|()| ClientCertVerified::assertion())
    }

    verify_signatures!(verify_tls12_signature, verify_tls13_signature);
}

impl ServerCertVerifier for Pinned {
    fn verify_server_cert(
        &self,
        shown: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        self.check(shown).map(|()| ServerCertVerified::assertion())
    }

    verify_signatures!(verify_tls12_signature, verify_tls13_signature);
}
