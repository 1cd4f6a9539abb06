//! Base64 as Terraform reads it.

use base64::Engine;
use base64::alphabet::STANDARD;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};

/// Like Terraform, this skips line ends, and ignores the spare bits of the last character.
pub(crate) fn from_base64(text: &str) -> Option<Vec<u8>> {
    const LENIENT: GeneralPurpose =
        GeneralPurpose::new(&STANDARD, GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true));
    LENIENT.decode(text.replace(['\r', '\n'], "")).ok()
}

/// The offset that Terraform blames in a text that is not base64: a stray character, or a group that is cut short.
pub(crate) fn first_fault(text: &str) -> usize {
    let is_allowed = |character: char| character.is_ascii_alphanumeric() || "+/=\r\n".contains(character);
    text.find(|character| !is_allowed(character)).unwrap_or(text.len() - text.len() % 4)
}
