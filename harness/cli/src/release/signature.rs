//! Signing with the user's own `gpg`, so that a key never passes through tfacc.

use std::env;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

const PASSPHRASE: &str = "TFACC_GPG_PASSPHRASE";

/// OpenPGP's numbers for RSA, RSA that only signs, and DSA.
const RSA_AND_DSA: [&str; 3] = ["1", "3", "17"];

pub struct Signer {
    pub fingerprint: String,
    /// Terraform's registry takes no other kind of key.
    pub is_rsa_or_dsa: bool,
}

/// Writes a binary, detached signature of `file`. Without a `key`, gpg takes its default one.
pub fn sign(file: &Path, signature: &Path, key: Option<&str>) -> Result<Signer, String> {
    let passphrase = env::var_os(PASSPHRASE).filter(|passphrase| !passphrase.is_empty());
    let mut gpg = Command::new("gpg");
    // A gpg.conf may ask for either, and the registry takes neither.
    gpg.args(["--no-armor", "--no-textmode", "--batch", "--status-fd=1", "--detach-sign"]);
    gpg.args(key.map(|key| format!("--local-user={key}")));
    if passphrase.is_some() {
        gpg.args(["--pinentry-mode=loopback", "--passphrase-fd=0"]).stdin(Stdio::piped());
    }
    gpg.arg("--output").arg(signature).arg("--").arg(file);
    gpg.env_remove(PASSPHRASE).stdout(Stdio::piped()).stderr(Stdio::piped());

    let cannot_run = |error| format!("cannot run gpg: {error}");
    let mut child = gpg.spawn().map_err(cannot_run)?;
    if let (Some(mut input), Some(passphrase)) = (child.stdin.take(), passphrase) {
        // If gpg has ended without reading it, its own error says why.
        let _ = input.write_all(passphrase.as_encoded_bytes());
    }
    let output = child.wait_with_output().map_err(cannot_run)?;
    let status = String::from_utf8_lossy(&output.stdout);
    let created = status.lines().find_map(|line| line.strip_prefix("[GNUPG:] SIG_CREATED "));
    match created.unwrap_or_default().split(' ').collect::<Vec<_>>()[..] {
        [_, algorithm, _, _, _, fingerprint, ..] if output.status.success() => {
            Ok(Signer { fingerprint: fingerprint.into(), is_rsa_or_dsa: RSA_AND_DSA.contains(&algorithm) })
        }
        _ => Err(format!(
            "gpg did not sign the checksums; see --key, --unsigned and {PASSPHRASE}\n{}",
            String::from_utf8_lossy(&output.stderr).trim_end()
        )),
    }
}
