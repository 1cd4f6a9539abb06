//! Character encodings.

use crate::call::{Call, CallError, Outcome};
use crate::support::base64::{NOT_BASE64, from_base64};
use base64::prelude::{BASE64_STANDARD, Engine};
use encoding_rs::Encoding;
use tfacc_value::Value;

#[derive(Clone, Copy)]
enum Charset {
    /// The characters up to this one, a byte each.
    Bytes(u8),
    /// Without an order, a mark at the start gives it.
    Utf16 {
        little_endian: Option<bool>,
    },
    /// A byte a character, with no characters where the web's version has control codes.
    Page(&'static Encoding),
    /// A part of ISO 8859 that the web has only as a Windows code page.
    Iso(&'static Encoding),
    Web(&'static Encoding),
}

/// Terraform goes by IANA's names, some of which the web's standard, and so encoding_rs, reads otherwise.
fn charset(name: &str) -> Result<Charset, CallError> {
    const ASCII: &str =
        "us-ascii us iso-ir-6 ansi_x3.4-1968 ansi_x3.4-1986 iso_646.irv:1991 iso646-us ibm367 cp367 csascii";
    const LATIN_1: &str =
        "iso-8859-1 iso_8859-1 iso_8859-1:1987 iso-ir-100 latin1 l1 ibm819 cp819 csisolatin1";
    const LATIN_5: &str = "iso-8859-9 iso_8859-9 iso_8859-9:1989 iso-ir-148 latin5 l5 csisolatin5";
    const ALIASES: &str =
        "latin2 latin3 latin4 latin6 l2 l3 l4 l6 cyrillic arabic greek hebrew cp866 866 ms_kanji mac";
    const SYNONYMS: [(&str, &str); 9] = [
        ("csutf8", "utf-8"),
        ("csutf16", "utf-16"),
        ("csutf16le", "utf-16le"),
        ("csutf16be", "utf-16be"),
        ("latin-9", "iso-8859-15"),
        ("latin10 l10", "iso-8859-16"),
        ("iso-8859-6-i iso-8859-6-e", "iso-8859-6"),
        ("cp936 ms936 windows-936 csgbk", "gbk"),
        ("csgb18030", "gb18030"),
    ];
    let name = name.trim().to_ascii_lowercase();
    let name = SYNONYMS
        .iter()
        .find(|(synonyms, _)| synonyms.split(' ').any(|synonym| synonym == name))
        .map_or(name, |(_, usual)| (*usual).into());
    let name = name.strip_prefix("cswindows").map(|page| format!("windows-{page}")).unwrap_or(name);
    let among = |names: &str| names.split(' ').any(|known| known == name);
    let web = Encoding::for_label_no_replacement(name.as_bytes()).filter(|found| {
        let registered = found.name().eq_ignore_ascii_case(&name)
            || name.starts_with("iso_")
            || name.starts_with("cs")
            || among(ALIASES);
        registered && !name.starts_with("x-") && found.output_encoding() == *found
    });
    Ok(match (name.as_str(), web) {
        _ if among(ASCII) => Charset::Bytes(0x7f),
        _ if among(LATIN_1) => Charset::Bytes(0xff),
        _ if among(LATIN_5) => Charset::Iso(encoding_rs::WINDOWS_1254),
        ("utf-16", _) => Charset::Utf16 { little_endian: None },
        ("utf-16le" | "utf-16be", _) => Charset::Utf16 { little_endian: Some(name.ends_with("le")) },
        (_, Some(found)) if found.is_single_byte() => Charset::Page(found),
        (_, Some(found)) => Charset::Web(found),
        _ => {
            let message = "this is not an IANA encoding name that the embedded engine knows; for a DOS or EBCDIC code page, use `--engine terraform`";
            return Err(CallError::argument(1, message));
        }
    })
}

fn is_upper_control(character: char) -> bool {
    ('\u{80}'..='\u{9f}').contains(&character)
}

pub(super) fn encode_text(call: &mut Call) -> Outcome {
    let text = call.text(0);
    let by = |encoding: &'static Encoding| {
        Some(encoding.encode(text)).filter(|(.., failed)| !failed).map(|(bytes, ..)| bytes.into_owned())
    };
    let bytes = match charset(call.text(1))? {
        Charset::Bytes(last) => {
            text.chars().map(|character| u8::try_from(character).ok().filter(|byte| *byte <= last)).collect()
        }
        Charset::Utf16 { little_endian } => {
            let units = little_endian.is_none().then_some(0xfeff).into_iter().chain(text.encode_utf16());
            Some(
                units
                    .flat_map(if little_endian == Some(true) { u16::to_le_bytes } else { u16::to_be_bytes })
                    .collect(),
            )
        }
        Charset::Page(encoding) => by(encoding).filter(|_| !text.contains(is_upper_control)),
        Charset::Iso(encoding) => {
            by(encoding).filter(|bytes| !bytes.iter().any(|byte| is_upper_control((*byte).into())))
        }
        Charset::Web(encoding) => by(encoding),
    };
    let bytes = bytes.ok_or_else(|| {
        CallError::argument(
            0,
            "the given string contains characters that cannot be represented in this encoding",
        )
    })?;
    Ok(BASE64_STANDARD.encode(bytes).into())
}

pub(super) fn decode_text(call: &mut Call) -> Outcome {
    let charset = charset(call.text(1))?;
    let bytes = from_base64(call.text(0)).ok_or_else(|| CallError::argument(0, NOT_BASE64))?;
    let by = |encoding: &'static Encoding, bytes: &[u8]| {
        encoding.decode_without_bom_handling(bytes).0.into_owned()
    };
    let text = match (charset, &bytes[..]) {
        (Charset::Bytes(last), _) => {
            bytes.iter().all(|byte| *byte <= last).then(|| bytes.iter().copied().map(char::from).collect())
        }
        (Charset::Utf16 { little_endian: None }, [0xff, 0xfe, rest @ ..])
        | (Charset::Utf16 { little_endian: Some(true) }, rest) => Some(by(encoding_rs::UTF_16LE, rest)),
        (Charset::Utf16 { little_endian: None }, [0xfe, 0xff, rest @ ..]) | (Charset::Utf16 { .. }, rest) => {
            Some(by(encoding_rs::UTF_16BE, rest))
        }
        (Charset::Page(encoding), _) => {
            Some(by(encoding, &bytes)).filter(|text| !text.contains(is_upper_control))
        }
        (Charset::Iso(encoding), _) => {
            let pairs =
                by(encoding, &bytes).chars().zip(bytes.iter().copied().map(char::from)).collect::<Vec<_>>();
            Some(
                pairs
                    .into_iter()
                    .map(|(web, byte)| if is_upper_control(byte) { byte } else { web })
                    .collect(),
            )
        }
        (Charset::Web(encoding), _) => Some(by(encoding, &bytes)),
    };
    let text = text.filter(|text: &String| !text.contains(char::REPLACEMENT_CHARACTER));
    text.map(Value::from).ok_or_else(|| {
        CallError::argument(0, "the given string contains symbols that are not defined for this encoding")
    })
}
