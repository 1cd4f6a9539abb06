//! `rsadecrypt`. It needs one modular power, which is not worth an RSA crate in every user's build. The time
//! that it takes depends on the key, which does no harm in a test.

use dashu_int::UBig;
use dashu_int::fast_div::ConstDivisor;
use dashu_int::ops::BitTest;
use tfacc_value::Value;

use crate::call::{Call, CallError, Function, Outcome};
use crate::support::base64::from_base64;

pub(super) fn functions() -> Vec<Function> {
    vec![Function::textual("rsadecrypt", &["ciphertext", "privatekey"], decrypt)]
}

struct Key {
    modulus: UBig,
    private_exponent: UBig,
}

fn decrypt(call: &mut Call) -> Outcome {
    const MOST_BITS: usize = 16_384;
    let cipher = from_base64(call.text(0)).ok_or_else(|| {
        let input = call.text(0);
        CallError::quoting(format_args!(
            "failed to decode input {input:?}: cipher text must be base64-encoded"
        ))
        .at(0)
    })?;
    let key = read_key(call.text(1))
        .filter(|key| (2..=MOST_BITS).contains(&key.modulus.bit_len()) && key.private_exponent < key.modulus);
    let key = key.ok_or_else(|| {
        let has_block = call.text(1).contains("-----BEGIN ");
        let reason = if has_block { "it must be an unencrypted RSA key" } else { "ssh: no key found" };
        CallError::argument(1, format_args!("invalid private key: {reason}"))
    })?;
    let failure = || CallError::new("failed to decrypt: crypto/rsa: decryption error");
    let length = key.modulus.bit_len().div_ceil(8);
    let number = UBig::from_be_bytes(&cipher);
    if number >= key.modulus {
        return Err(failure());
    }
    call.evaluator.count_work(length.pow(3) / 4096);
    let padded =
        ConstDivisor::new(key.modulus).reduce(number).pow(&key.private_exponent).residue().to_be_bytes();
    // PKCS #1 v1.5: a zero, which the number has lost, a two, at least eight other bytes, a zero, the text.
    let end = padded
        .iter()
        .position(|byte| *byte == 0)
        .filter(|end| *end > 8 && padded[0] == 2 && padded.len() + 1 == length);
    Ok(Value::string(String::from_utf8_lossy(&padded[end.ok_or_else(failure)? + 1..])))
}

fn read_key(pem: &str) -> Option<Key> {
    let (_, begun) = pem.split_once("-----BEGIN ")?;
    let (label, rest) = begun.split_once("-----")?;
    let (encoded, _) = rest.split_once(&format!("-----END {label}-----"))?;
    let bytes = from_base64(&encoded.replace([' ', '\t'], ""))?;
    match label {
        "RSA PRIVATE KEY" => pkcs1(&bytes),
        "PRIVATE KEY" => {
            const RSA: &[u8] = b"\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x01\x01";
            let [_version, algorithm, key] = sequence(&bytes)?;
            if algorithm.starts_with(RSA) { pkcs1(key) } else { None }
        }
        "OPENSSH PRIVATE KEY" => open_ssh(&bytes),
        _ => None,
    }
}

/// Takes one DER element, and gives its contents.
fn element<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = match *rest.split_off(..2)? {
        [_, short @ ..=0x7f] => short.into(),
        [_, long @ 0x81..=0x83] => rest
            .split_off(..usize::from(long - 0x80))?
            .iter()
            .fold(0, |length, byte| length << 8 | usize::from(*byte)),
        _ => return None,
    };
    rest.split_off(..length)
}

/// The contents of the first elements of a DER sequence.
fn sequence<const N: usize>(mut bytes: &[u8]) -> Option<[&[u8]; N]> {
    let mut rest = element(&mut bytes)?;
    (0..N).map(|_| element(&mut rest)).collect::<Option<Vec<_>>>()?.try_into().ok()
}

fn pkcs1(bytes: &[u8]) -> Option<Key> {
    let [_version, modulus, _public_exponent, private_exponent] = sequence(bytes)?.map(UBig::from_be_bytes);
    Some(Key { modulus, private_exponent })
}

/// Takes fields that each start with their length.
fn fields<'a, const N: usize>(rest: &mut &'a [u8]) -> Option<[&'a [u8]; N]> {
    let mut field = || {
        let length = u32::from_be_bytes(rest.split_off(..4)?.try_into().ok()?);
        rest.split_off(..length as usize)
    };
    (0..N).map(|_| field()).collect::<Option<Vec<_>>>()?.try_into().ok()
}

fn open_ssh(bytes: &[u8]) -> Option<Key> {
    let mut rest = bytes.strip_prefix(b"openssh-key-v1\0")?;
    let [cipher, _derivation, _options] = fields(&mut rest)?;
    let [_public, private] = fields(&mut rest.strip_prefix(&1u32.to_be_bytes())?)?;
    let [kind, modulus, _public_exponent, private_exponent] = fields(&mut private.get(8..)?)?;
    (cipher == b"none" && kind == b"ssh-rsa").then(|| Key {
        modulus: UBig::from_be_bytes(modulus),
        private_exponent: UBig::from_be_bytes(private_exponent),
    })
}
