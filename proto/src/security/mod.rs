//! Plaintext or AutoMTLS, behind one type.

#[cfg(feature = "tls")]
mod pinned;

use std::io;

use crate::grpc::Stream;

/// How the connections of one plugin are protected. The default is plaintext.
#[derive(Clone, Default)]
pub(crate) struct Security {
    #[cfg(feature = "tls")]
    tls: Option<std::sync::Arc<pinned::Tls>>,
}

impl Security {
    /// Trusts only the holder of `peer`, a PEM certificate. Also gives our own, as the handshake line wants it.
    #[cfg(feature = "tls")]
    pub fn trusting(peer: &str) -> Result<(Self, String), String> {
        let (tls, certificate) = pinned::Tls::new(peer)?;
        Ok((Self { tls: Some(tls.into()) }, certificate))
    }

    #[cfg(not(feature = "tls"))]
    pub fn trusting(_: &str) -> Result<(Self, String), String> {
        Err("this plugin was built without the `tls` feature; set TF_DISABLE_PLUGIN_TLS=1".into())
    }

    pub async fn accept(&self, stream: Stream) -> io::Result<Stream> {
        #[cfg(feature = "tls")]
        if let Some(tls) = &self.tls {
            return tls.accept(stream).await;
        }
        Ok(stream)
    }

    pub async fn connect(&self, stream: Stream) -> io::Result<Stream> {
        #[cfg(feature = "tls")]
        if let Some(tls) = &self.tls {
            return tls.connect(stream).await;
        }
        Ok(stream)
    }
}
