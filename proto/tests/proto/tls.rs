//! AutoMTLS: whom a plugin serves.

use std::env;
use std::error::Error;
use std::process::Command;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, RootCertStore};
use tfacc_proto::Handshake;
use tfacc_proto::grpc::{Channel, Stream};
use tokio_rustls::TlsConnector;

use crate::citizen::{is_serving, start};
use crate::probe::block_on;

type Identity<'a> = (&'a CertificateDer<'static>, &'a rcgen::KeyPair);

async fn ask(plugin: &Handshake, identity: Option<Identity<'_>>) -> Result<bool, Box<dyn Error>> {
    let (crypto, mut roots) = (Arc::new(aws_lc_rs::default_provider()), RootCertStore::empty());
    roots.add(STANDARD_NO_PAD.decode(plugin.certificate.as_ref().unwrap()).unwrap().into()).unwrap();
    let config = ClientConfig::builder_with_provider(crypto.clone()).with_safe_default_protocol_versions();
    let config = config.unwrap().with_root_certificates(roots);
    let config = match identity {
        Some((certificate, key)) => {
            let key = crypto.key_provider.load_private_key(PrivateKeyDer::Pkcs8(key.serialize_der().into()));
            let shown = CertifiedKey::new(vec![certificate.clone()], key.unwrap());
            config.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(shown)))
        }
        None => config.with_no_client_auth(),
    };
    let socket = plugin.address.dial().await.unwrap();
    let stream =
        TlsConnector::from(Arc::new(config)).connect("localhost".try_into().unwrap(), socket).await?;
    Ok(is_serving(&Channel::over(Stream::new(stream)).await?).await?)
}

pub fn only_the_holder_of_the_pinned_certificate_is_served() {
    let [host, other] = [(); 2].map(|()| rcgen::generate_simple_self_signed(["localhost".into()]).unwrap());
    let pem = format!(
        "-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n",
        STANDARD.encode(host.cert.der())
    );
    let (mut process, plugin) =
        start(Command::new(env::current_exe().unwrap()).env("PLUGIN_CLIENT_CERT", pem));
    block_on(async {
        ask(&plugin, Some((other.cert.der(), &other.signing_key))).await.expect_err("another certificate");
        ask(&plugin, Some((host.cert.der(), &other.signing_key))).await.expect_err("another key");
        ask(&plugin, None).await.expect_err("no certificate");
        is_serving(&Channel::dial(&plugin.address).await.unwrap()).await.expect_err("no TLS");
        assert!(ask(&plugin, Some((host.cert.der(), &host.signing_key))).await.unwrap());
    });
    process.signal("TERM");
    assert!(process.wait().success());
}
