//! Mutual TLS in which each side trusts exactly one certificate.
//!
//! go-plugin's certificates are self-signed with `CA:TRUE`, which the stock verifiers refuse as a leaf.

use std::io;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{WebPkiSupportedAlgorithms, aws_lc_rs, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::version::{TLS12, TLS13};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, DistinguishedName, ServerConfig, SignatureScheme,
};
use tokio_rustls::{TlsAcceptor, TlsConnector};

use super::{HOST_CERTIFICATE, short_rsa};
use crate::grpc::Stream;

const HOST: &str = "localhost";

/// A key and its self-signed certificate, made for one plugin process.
pub(crate) struct Identity {
    certificate: CertificateDer<'static>,
    key: PrivateKeyDer<'static>,
}

impl Identity {
    pub fn generate() -> Result<Self, String> {
        let made = rcgen::generate_simple_self_signed([HOST.into()])
            .map_err(|error| format!("cannot make a TLS certificate: {error}"))?;
        let key = PrivateKeyDer::Pkcs8(made.signing_key.serialize_der().into());
        Ok(Self { certificate: made.cert.der().clone(), key })
    }

    /// The certificate as a plugin's handshake line has it.
    pub fn base64(&self) -> String {
        STANDARD_NO_PAD.encode(&self.certificate)
    }

    /// The certificate as a host gives it to a plugin.
    pub fn pem(&self) -> String {
        // PEM has 64 characters on a line.
        let lines: Vec<_> = self.certificate.chunks(48).map(|bytes| STANDARD.encode(bytes)).collect();
        format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n", lines.join("\n"))
    }
}

/// Both roles, since the broker has each side listen and dial.
pub(super) struct Tls {
    acceptor: TlsAcceptor,
    connector: TlsConnector,
}

impl Tls {
    pub fn trusting_pem(own: &Identity, peer: &str) -> Result<Self, String> {
        let peer = CertificateDer::from_pem_slice(peer.as_bytes())
            .map_err(|error| format!("{HOST_CERTIFICATE} is not a PEM certificate: {error}"))?;
        Self::pinning(own, peer).map_err(|error| format!("cannot set up TLS: {error}"))
    }

    pub fn trusting_base64(own: &Identity, peer: &str) -> Result<Self, String> {
        let peer = STANDARD_NO_PAD
            .decode(peer.trim_end_matches('='))
            .map_err(|error| format!("its certificate is not base64: {error}"))?;
        Self::pinning(own, peer.into()).map_err(|error| format!("its certificate cannot be used: {error}"))
    }

    fn pinning(own: &Identity, peer: CertificateDer<'static>) -> Result<Self, rustls::Error> {
        let crypto = Arc::new(aws_lc_rs::default_provider());
        let has_short_key = short_rsa::is_key_of(&ParsedCertificate::try_from(&peer)?);
        let versions: &[_] = if has_short_key { &[&TLS12] } else { &[&TLS13, &TLS12] };
        let algorithms =
            if has_short_key { short_rsa::ALGORITHMS } else { crypto.signature_verification_algorithms };
        let pinned = Arc::new(Pinned { peer, algorithms });
        let chain = vec![own.certificate.clone()];

        let mut server = ServerConfig::builder_with_provider(crypto.clone())
            .with_protocol_versions(versions)?
            .with_client_cert_verifier(pinned.clone())
            .with_single_cert(chain.clone(), own.key.clone_key())?;
        server.alpn_protocols = vec![b"h2".into()];
        let mut client = ClientConfig::builder_with_provider(crypto)
            .with_protocol_versions(versions)?
            .dangerous()
            .with_custom_certificate_verifier(pinned)
            .with_client_auth_cert(chain, own.key.clone_key())?;
        client.alpn_protocols = server.alpn_protocols.clone();

        Ok(Self { acceptor: Arc::new(server).into(), connector: Arc::new(client).into() })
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
