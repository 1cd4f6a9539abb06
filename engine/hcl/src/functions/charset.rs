//! Character encodings.

use crate::call::{Call, CallError, Outcome};
use crate::support::base64::{first_fault, from_base64};
use base64::prelude::{BASE64_STANDARD, Engine};
use encoding_rs::Encoding;

#[derive(Clone, Copy)]
enum Charset {
    /// The characters up to this one, a byte each.
    Bytes(u8),
    Utf16(ByteOrder),
    /// A byte a character, with no characters where the web's version has control codes.
    Page(&'static Encoding),
    /// A part of ISO 8859 that the web has only as a Windows code page.
    Iso(&'static Encoding),
    Web(&'static Encoding),
}

#[derive(Clone, Copy)]
enum ByteOrder {
    /// A mark at the start gives it. Without one, it is big-endian.
    Marked,
    Little,
    Big,
}

/// Terraform goes by IANA's names, some of which the web's standard, and so encoding_rs, reads otherwise.
fn charset(given: &str) -> Result<Charset, CallError> {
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
    let name = given.trim().to_ascii_lowercase();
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
        ("utf-16", _) => Charset::Utf16(ByteOrder::Marked),
        ("utf-16le", _) => Charset::Utf16(ByteOrder::Little),
        ("utf-16be", _) => Charset::Utf16(ByteOrder::Big),
        (_, Some(found)) if found.is_single_byte() => Charset::Page(found),
        (_, Some(found)) => Charset::Web(found),
        _ if ["ibm", "cp", "ebcdic", "hz-"].iter().any(|start| name.starts_with(start)) => {
            let message = "the embedded engine has no DOS or EBCDIC code pages; use `--engine terraform`";
            return Err(CallError::argument(1, message));
        }
        _ => {
            let message =
                format!("{given:?} is not a supported IANA encoding name or alias in this Terraform version");
            return Err(CallError::quoting(message).at(1));
        }
    })
}

fn is_upper_control(character: char) -> bool {
    ('\u{80}'..='\u{9f}').contains(&character)
}

impl Charset {
    /// The name under which IANA registers it.
    fn name(self) -> &'static str {
        const DATED: [&str; 7] = [
            "ISO_8859-2:1987",
            "ISO_8859-3:1988",
            "ISO_8859-4:1988",
            "ISO_8859-5:1988",
            "ISO_8859-6:1987",
            "ISO_8859-7:1987",
            "ISO_8859-8:1988",
        ];
        match self {
            Self::Bytes(0x7f) => "US-ASCII",
            Self::Bytes(_) => "ISO_8859-1:1987",
            Self::Iso(_) => "ISO_8859-9:1989",
            Self::Utf16(ByteOrder::Marked) => "UTF-16",
            Self::Utf16(ByteOrder::Little) => "UTF-16LE",
            Self::Utf16(ByteOrder::Big) => "UTF-16BE",
            Self::Page(encoding) | Self::Web(encoding) => {
                let undated = encoding.name().replace("ISO-", "ISO_") + ":";
                DATED.into_iter().find(|dated| dated.starts_with(&undated)).unwrap_or(encoding.name())
            }
        }
    }

    /// `None` if the text has a character that the charset lacks.
    fn encode(self, text: &str) -> Option<Vec<u8>> {
        let units = text.encode_utf16();
        match self {
            Self::Bytes(last) => text
                .chars()
                .map(|character| u8::try_from(character).ok().filter(|byte| *byte <= last))
                .collect(),
            Self::Utf16(ByteOrder::Marked) => {
                Some([0xfeff].into_iter().chain(units).flat_map(u16::to_be_bytes).collect())
            }
            Self::Utf16(ByteOrder::Big) => Some(units.flat_map(u16::to_be_bytes).collect()),
            Self::Utf16(ByteOrder::Little) => Some(units.flat_map(u16::to_le_bytes).collect()),
            Self::Page(_) if text.contains(is_upper_control) => None,
            Self::Page(encoding) | Self::Web(encoding) => encode_by(encoding, text),
            Self::Iso(encoding) => encode_by(encoding, text)
                .filter(|bytes| !bytes.iter().any(|byte| is_upper_control((*byte).into()))),
        }
    }

    /// Bytes that stand for no character give `None`, or a replacement character.
    fn decode(self, bytes: &[u8]) -> Option<String> {
        match (self, bytes) {
            (Self::Bytes(last), _) => {
                bytes.iter().map(|byte| (*byte <= last).then_some(char::from(*byte))).collect()
            }
            (Self::Utf16(ByteOrder::Marked), [0xff, 0xfe, rest @ ..])
            | (Self::Utf16(ByteOrder::Little), rest) => Some(decode_by(encoding_rs::UTF_16LE, rest)),
            (Self::Utf16(ByteOrder::Marked), [0xfe, 0xff, rest @ ..]) | (Self::Utf16(_), rest) => {
                Some(decode_by(encoding_rs::UTF_16BE, rest))
            }
            (Self::Page(encoding), _) => {
                Some(decode_by(encoding, bytes)).filter(|text| !text.contains(is_upper_control))
            }
            (Self::Iso(encoding), _) => {
                let on_the_web = decode_by(encoding, bytes);
                let pairs = on_the_web.chars().zip(bytes.iter().copied().map(char::from));
                Some(pairs.map(|(web, byte)| if is_upper_control(byte) { byte } else { web }).collect())
            }
            (Self::Web(encoding), _) => Some(decode_by(encoding, bytes)),
        }
    }
}

fn encode_by(encoding: &'static Encoding, text: &str) -> Option<Vec<u8>> {
    let (bytes, _, failed) = encoding.encode(text);
    (!failed).then(|| bytes.into_owned())
}

fn decode_by(encoding: &'static Encoding, bytes: &[u8]) -> String {
    let (text, _failed) = encoding.decode_without_bom_handling(bytes);
    text.into_owned()
}

pub(super) fn encode_text(call: &mut Call) -> Outcome {
    let charset = charset(call.text(1))?;
    let Some(bytes) = charset.encode(call.text(0)) else {
        let name = charset.name();
        let message = format!("the given string contains characters that cannot be represented in {name}");
        return Err(CallError::argument(0, message));
    };
    Ok(BASE64_STANDARD.encode(bytes).into())
}

pub(super) fn decode_text(call: &mut Call) -> Outcome {
    let charset = charset(call.text(1))?;
    let Some(bytes) = from_base64(call.text(0)) else {
        let offset = first_fault(call.text(0));
        let message = format!("the given value is has an invalid base64 symbol at offset {offset}");
        return Err(CallError::argument(0, message));
    };
    match charset.decode(&bytes) {
        Some(text) if !text.contains(char::REPLACEMENT_CHARACTER) => Ok(text.into()),
        _ => {
            let name = charset.name();
            let message = format!("the given string contains symbols that are not defined for {name}");
            Err(CallError::argument(0, message))
        }
    }
}
