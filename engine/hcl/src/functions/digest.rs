//! Hashes of strings and of files.

use std::io::Read;

use base64::prelude::{BASE64_STANDARD, Engine};
use md5::Md5;
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha512};

use super::files;
use super::impure::uuid_text;
use crate::call::{Call, CallError, Function, Outcome};
use crate::syntax::source::open_regular;

pub(super) fn functions() -> Vec<Function> {
    let text = |name, run| Function::textual(name, &["str"], run);
    let file = |name, run| Function::textual(name, &["path"], run);
    vec![
        text("md5", |call| hex(&Md5::digest(call.text(0)))),
        text("sha1", |call| hex(&Sha1::digest(call.text(0)))),
        text("sha256", |call| hex(&Sha256::digest(call.text(0)))),
        text("sha512", |call| hex(&Sha512::digest(call.text(0)))),
        text("base64sha256", |call| base64(&Sha256::digest(call.text(0)))),
        text("base64sha512", |call| base64(&Sha512::digest(call.text(0)))),
        file("filemd5", |call| hex(&of_file::<Md5>(call)?)),
        file("filesha1", |call| hex(&of_file::<Sha1>(call)?)),
        file("filesha256", |call| hex(&of_file::<Sha256>(call)?)),
        file("filesha512", |call| hex(&of_file::<Sha512>(call)?)),
        file("filebase64sha256", |call| base64(&of_file::<Sha256>(call)?)),
        file("filebase64sha512", |call| base64(&of_file::<Sha512>(call)?)),
        Function::textual("uuidv5", &["namespace", "name"], uuid_v5),
    ]
}

fn hex(bytes: &[u8]) -> Outcome {
    Ok(bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>().into())
}

fn base64(bytes: &[u8]) -> Outcome {
    Ok(BASE64_STANDARD.encode(bytes).into())
}

/// Reads the file in pieces, so that it may be of any size.
fn of_file<D: Digest>(call: &Call) -> Result<Vec<u8>, CallError> {
    let failure = |error| CallError::quoting(files::explain(call, &error));
    let mut file = open_regular(&files::resolve(call, call.text(0))?).map_err(failure)?;
    let mut digest = D::new();
    let mut buffer = vec![0; 1 << 16];
    loop {
        match file.read(&mut buffer).map_err(failure)? {
            0 => return Ok(digest.finalize().to_vec()),
            length => digest.update(&buffer[..length]),
        }
    }
}

fn uuid_v5(call: &mut Call) -> Outcome {
    const DNS: u128 = 0x6ba7b810_9dad_11d1_80b4_00c04fd430c8;
    let namespace = match call.text(0) {
        "dns" => DNS,
        "url" => DNS + (1 << 96),
        "oid" => DNS + (2 << 96),
        "x500" => DNS + (4 << 96),
        other => parse_uuid(other).ok_or_else(|| not_a_namespace(other))?,
    };
    let hash = Sha1::new().chain_update(namespace.to_be_bytes()).chain_update(call.text(1)).finalize();
    let bits = hash[..16].iter().fold(0, |bits, byte| bits << 8 | u128::from(*byte));
    let with_version = bits & !(0xf << 76) | 5 << 76;
    let with_variant = with_version & !(0b11 << 62) | 0b10 << 62;
    Ok(uuid_text(with_variant).into())
}

fn not_a_namespace(text: &str) -> CallError {
    let reason = match (text.len(), text.get(..9)) {
        (45, Some(prefix)) if !prefix.eq_ignore_ascii_case("urn:uuid:") => {
            format!("invalid urn prefix: {prefix:?}")
        }
        (32 | 36 | 38 | 45, _) => "invalid UUID format".into(),
        (length, _) => format!("invalid UUID length: {length}"),
    };
    CallError::quoting(format_args!("uuidv5() doesn't support namespace {text} ({reason})"))
}

fn parse_uuid(text: &str) -> Option<u128> {
    let text = text.to_ascii_lowercase();
    let bare = match text.len() {
        45 => text.strip_prefix("urn:uuid:")?,
        38 => text.get(1..37)?,
        _ => &text,
    };
    let bits = u128::from_str_radix(&bare.replace('-', ""), 16).ok()?;
    (bare == uuid_text(bits) || bare == format!("{bits:032x}")).then_some(bits)
}
