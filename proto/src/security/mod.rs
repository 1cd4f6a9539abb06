//! Plaintext or AutoMTLS, behind one type.

#[cfg(not(feature = "tls"))]
#[path = "without_tls.rs"]
mod pinned;
#[cfg(feature = "tls")]
mod pinned;
#[cfg(feature = "tls")]
mod short_rsa;

use std::io;
use std::sync::Arc;

pub(crate) use self::pinned::Identity;
use self::pinned::Tls;
use crate::grpc::Stream;

/// The variable in which a host gives a plugin its certificate, and so asks for AutoMTLS.
pub(crate) const HOST_CERTIFICATE: &str = "PLUGIN_CLIENT_CERT";

/// How the connections of one plugin are protected. The default is plaintext.
#[derive(Clone, Default)]
pub(crate) struct Security {
    tls: Option<Arc<Tls>>,
}

impl Security {
    /// A plugin's side, which trusts only the holder of `host`, a PEM certificate.
    pub fn of_plugin(own: &Identity, host: &str) -> Result<Self, String> {
        Ok(Self { tls: Some(Tls::trusting_pem(own, host)?.into()) })
    }

    /// A host's side, which trusts only the holder of `plugin`, the certificate in a handshake line.
    pub fn of_host(own: &Identity, plugin: &str) -> Result<Self, String> {
        Ok(Self { tls: Some(Tls::trusting_base64(own, plugin)?.into()) })
    }

    pub async fn accept(&self, stream: Stream) -> io::Result<Stream> {
        match &self.tls {
            Some(tls) => Box::pin(tls.accept(stream)).await,
            None => Ok(stream),
        }
    }

    pub async fn connect(&self, stream: Stream) -> io::Result<Stream> {
        match &self.tls {
            Some(tls) => Box::pin(tls.connect(stream)).await,
            None => Ok(stream),
        }
    }
}
