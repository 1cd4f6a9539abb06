//! RSA keys of fewer than 2048 bits, which rustls refuses and Terraform accepts.
//!
//! Every provider on the Python package `tf` has one of 1024 bits. AWS-LC verifies such a key's signatures only with
//! PKCS#1 padding, which TLS 1.3 does not allow, so these peers are spoken to in TLS 1.2.

use aws_lc_rs::signature::{RSA_PKCS1_1024_8192_SHA256_FOR_LEGACY_USE_ONLY, UnparsedPublicKey};
use rustls::SignatureScheme;
use rustls::crypto::WebPkiSupportedAlgorithms;
use rustls::pki_types::{AlgorithmIdentifier, InvalidSignature, SignatureVerificationAlgorithm, alg_id};
use rustls::server::ParsedCertificate;

pub(super) const ALGORITHMS: WebPkiSupportedAlgorithms = WebPkiSupportedAlgorithms {
    all: &[&ShortRsa],
    mapping: &[(SignatureScheme::RSA_PKCS1_SHA256, &[&ShortRsa])],
};

pub(super) fn is_key_of(certificate: &ParsedCertificate) -> bool {
    let key = aws_lc_rs::rsa::PublicKey::from_der(&certificate.subject_public_key_info());
    key.is_ok_and(|key| key.modulus_len() * 8 < 2048)
}

#[derive(Debug)]
struct ShortRsa;

impl SignatureVerificationAlgorithm for ShortRsa {
    fn verify_signature(&self, key: &[u8], message: &[u8], signature: &[u8]) -> Result<(), InvalidSignature> {
        let key = UnparsedPublicKey::new(&RSA_PKCS1_1024_8192_SHA256_FOR_LEGACY_USE_ONLY, key);
        key.verify(message, signature).map_err(|_| InvalidSignature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        alg_id::RSA_ENCRYPTION
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        alg_id::RSA_PKCS1_SHA256
    }
}
