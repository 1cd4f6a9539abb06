//! Tells credentials by their names and their shapes. No schema marks a token that a server hands back.

use std::ops::Range;
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use regex::{Captures, Regex};

use super::syntax::Part;
use crate::report::secrets::is_long;

/// Of a name in lower case, without its separators.
const ENDINGS: [&str; 24] = [
    "accesskey",
    "accesskeyid",
    "apikey",
    "appkey",
    "applicationkey",
    "assertion",
    "authkey",
    "authorization",
    "clientkey",
    "cookie",
    "credential",
    "credentials",
    "jwt",
    "passphrase",
    "passwd",
    "password",
    "privatekey",
    "secret",
    "secretid",
    "secretkey",
    "sessionid",
    "signature",
    "token",
    "tokens",
];

/// Under one of these names, only a long value is taken for a credential.
const VAGUE_NAMES: [&str; 5] = ["auth", "code", "key", "session", "sig"];
const LONG: usize = 20;

/// The ways in which a name and its value stand in a text. The first group is the name, and one other the value.
static NAMED: LazyLock<[Regex; 4]> = LazyLock::new(|| {
    let name = "([A-Za-z][A-Za-z0-9_-]*)";
    let word = format!(r#"{name}(?:>|="?|":\s*"|: )([^\s<>&?"',;=\\]+=*)"#);
    // An attribute in XML, or JSON that is itself within a string.
    let quoted = format!(r#"{name}(?:\s*=|"\s*:)\s*(?:"((?:[^"\\\n]|\\.)+)"|'([^'\n]+)')"#);
    let attributes = r"(?:\s(?:[^<>]*[^<>/])?)?";
    let contents = r"(?:<!\[CDATA\[((?s:.*?))\]\]>|([^<]+)</)";
    let element = format!(r"<(?:[A-Za-z0-9_.-]+:)?{name}{attributes}>\s*(?:<[Vv]alue>\s*)?{contents}");
    let part_of_form = r#"; ?name="([^"\r\n]+)"(?:\r\n[^\r\n]+)*\r\n\r\n([^\r\n]+)"#.into();
    [word, quoted, element, part_of_form].map(|pattern| Regex::new(&pattern).expect("a constant"))
});

static XML_ESCAPE: LazyLock<Regex> = LazyLock::new(|| Regex::new("&(#?[A-Za-z0-9]+);").expect("a constant"));

/// A private key, a JSON web token, and the password in a URL.
static SHAPED: LazyLock<Regex> = LazyLock::new(|| {
    let key = r"(-----BEGIN [A-Z ]*PRIVATE KEY-----[^.]+?-----END [A-Z ]*PRIVATE KEY-----)";
    let token = r"(eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]*)";
    let password = r#"://[^\s:/@"]*:([^\s/@"]+)@"#;
    Regex::new(&[key, token, password].join("|")).expect("a constant")
});

fn bare(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).collect::<String>().to_lowercase()
}

pub(super) fn is_credential(name: &str, value: &str) -> bool {
    let name = bare(name);
    let is_vague = VAGUE_NAMES.contains(&name.as_str());
    let looks_random = value.len() >= LONG && !value.contains([' ', '.']) && value.contains(char::is_numeric);
    ENDINGS.iter().any(|ending| name.ends_with(ending)) || (is_vague && looks_random)
}

pub(super) fn is_credential_header(name: &str) -> bool {
    let name = bare(name);
    // A rate limit may count `tokens`.
    ENDINGS.iter().chain(&["auth", "key", "session"]).any(|ending| name.ends_with(ending))
        && !name.ends_with("tokens")
}

/// The parts of `text` that are credentials because of where they stand, in order.
pub(super) fn by_position(part: Part, text: &str) -> Vec<Range<usize>> {
    let from = |start: usize| start..text.len();
    let mut ranges = match part {
        Part::Header("cookie") => cookie_values(text).collect(),
        Part::Header("set-cookie") => cookie_values(text).take(1).collect(),
        Part::Header(name) if is_credential_header(name) => vec![from(after_scheme(text))],
        Part::Value(name) if is_credential(name, text) => vec![from(0)],
        Part::Number(name) if is_credential(name, text) && !is_count(name, text) => vec![from(0)],
        _ => Vec::new(),
    };
    ranges.retain(|range| !range.is_empty());
    ranges
}

/// Such as `"max_tokens": 4096`, or `"has_password": 1`.
fn is_count(name: &str, number: &str) -> bool {
    bare(name).ends_with("tokens") || !is_long(number)
}

/// Where the value of a header such as `Bearer abc` begins.
fn after_scheme(value: &str) -> usize {
    let is_scheme =
        |word: &str| ["basic", "bearer", "digest", "token"].contains(&word.to_lowercase().as_str());
    value.split_once(' ').filter(|(word, _)| is_scheme(word)).map_or(0, |(word, _)| word.len() + 1)
}

fn cookie_values(header: &str) -> impl Iterator<Item = Range<usize>> {
    let mut next = 0;
    header.split(';').map(move |cookie| {
        let start = next;
        next += cookie.len() + 1;
        start + cookie.find('=').map_or(0, |sign| sign + 1)..start + cookie.len()
    })
}

/// All the credentials that `text` is seen to hold.
pub(super) fn within(part: Part, text: &str) -> Vec<String> {
    let mut found: Vec<String> =
        by_position(part, text).into_iter().map(|range| text[range].into()).collect();
    if matches!(part, Part::Header(name) if is_credential_header(name)) {
        // Under a scheme of the API's own, such as `SSWS abc`.
        found.extend(
            text.rsplit([' ', '='])
                .find(|word| !word.is_empty())
                .filter(|_| !text.contains(';'))
                .map(Into::into),
        );
        found.extend(of_basic_scheme(text));
    }
    for named in NAMED.iter().flat_map(|pattern| pattern.captures_iter(text)) {
        let value = named.iter().skip(2).flatten().next().map_or("", |value| value.as_str().trim());
        if is_credential(&named[1], value) {
            found.extend([value.into(), without_xml_escapes(value)]);
        }
    }
    for shaped in SHAPED.captures_iter(text) {
        found.extend(shaped.iter().skip(1).flatten().map(|credential| credential.as_str().into()));
    }
    found
}

fn without_xml_escapes(text: &str) -> String {
    let character = |name: &str| match name {
        "amp" => Some('&'),
        "apos" => Some('\''),
        "gt" => Some('>'),
        "lt" => Some('<'),
        "quot" => Some('"'),
        _ => match name.strip_prefix("#x") {
            Some(hex) => char::from_u32(u32::from_str_radix(hex, 16).ok()?),
            None => char::from_u32(name.strip_prefix('#')?.parse().ok()?),
        },
    };
    let replace =
        |escape: &Captures| character(&escape[1]).map_or_else(|| escape[0].to_owned(), String::from);
    XML_ESCAPE.replace_all(text, replace).into()
}

/// The password, or the user's name where that is the key.
fn of_basic_scheme(header: &str) -> Option<String> {
    let pair = String::from_utf8(BASE64_STANDARD.decode(header.strip_prefix("Basic ")?).ok()?).ok()?;
    let (user, password) = pair.split_once(':')?;
    Some(if password.len() > 1 { password } else { user }.into())
}
