//! AutoMTLS: whom a plugin serves, and whom a host believes.

use std::env;
use std::error::Error;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, RootCertStore};
use tempfile::TempDir;
use tfacc_peers::{assert_says, write_script};
use tfacc_proto::Handshake;
use tfacc_proto::grpc::{Channel, Stream};
use tfacc_proto::host::{Connection, Launch, Plugin};
use tokio_rustls::TlsConnector;

use crate::citizen::{is_serving, start};
use crate::probe::{self, PATIENCE, block_on};

type Identity<'a> = (&'a CertificateDer<'static>, &'a rcgen::KeyPair);

async fn ask(plugin: &Handshake, identity: Option<Identity<'_>>) -> Result<bool, Box<dyn Error>> {
    let crypto = Arc::new(aws_lc_rs::default_provider());
    let mut roots = RootCertStore::empty();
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

/// Starts a plugin through a script, which has its folder as the working directory.
fn start_script(folder: &TempDir, body: &str) -> Plugin {
    let script = folder.path().join("plugin");
    write_script(&script, body);
    Launch::new(script).current_dir(folder.path()).start().unwrap()
}

/// A script that runs `program` only if the host offers AutoMTLS.
fn insisting(program: &Path, arguments: &str) -> String {
    format!("[ -n \"$PLUGIN_CLIENT_CERT\" ] || exit 1\nexec '{}' {arguments}", program.display())
}

fn assert_refuses_plaintext(plugin: &Plugin) {
    block_on(async {
        let channel = Channel::dial(plugin.endpoint().address().unwrap()).await.unwrap();
        is_serving(&channel).await.expect_err("plaintext");
    });
}

pub fn a_plugin_that_takes_plaintext_is_started_once_and_given_no_certificate() {
    let folder = TempDir::new().unwrap();
    let program = env::current_exe().unwrap();
    let body = format!("echo \"[$PLUGIN_CLIENT_CERT]\" >>starts\nexec '{}' --plugin", program.display());
    let _plugin = start_script(&folder, &body);
    assert_eq!(std::fs::read_to_string(folder.path().join("starts")).unwrap(), "[]\n");
}

pub fn a_host_speaks_tls_to_a_rust_plugin_that_insists() {
    let folder = TempDir::new().unwrap();
    let plugin = start_script(&folder, &insisting(&env::current_exe().unwrap(), "--plugin"));
    assert_refuses_plaintext(&plugin);
    block_on(async {
        let connection = Connection::open(plugin.endpoint()).await.unwrap();
        assert_eq!(probe::plan(&connection, "a").await.planned_state.get("text"), Some(&"a".into()));
    });
    assert!(plugin.shutdown(PATIENCE).unwrap().success());
}

pub fn a_host_speaks_tls_to_a_go_provider_that_insists() {
    let folder = TempDir::new().unwrap();
    let plugin = start_script(&folder, &insisting(&tfacc_peers::provider("random"), ""));
    assert_refuses_plaintext(&plugin);
    block_on(async {
        let connection = Connection::open(plugin.endpoint()).await.unwrap();
        assert!(connection.schemas().await.unwrap().resources.contains_key("random_string"));
    });
    assert!(plugin.shutdown(PATIENCE).unwrap().success());
}

pub fn a_host_refuses_a_server_with_another_certificate_than_its_handshake() {
    let folder = TempDir::new().unwrap();
    let other = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
    let swap = format!("--plugin | sed -u 's#[^|]*$#{}#'", STANDARD_NO_PAD.encode(other.cert.der()));
    let plugin = start_script(&folder, &insisting(&env::current_exe().unwrap(), &swap));
    let error = block_on(Connection::open(plugin.endpoint())).err().expect("a refusal");
    assert_says(&error.to_string(), &["invalid peer certificate"]);
}
