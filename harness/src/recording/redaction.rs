//! Puts a placeholder wherever a secret stands in some messages, in any of its usual encodings.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};
use base64::prelude::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD, Engine};
use hudsucker::hyper::Uri;
use regex::Regex;
use tfacc_value::Json;

use super::message::{Body, Header, Request, Response, is_local};
use super::syntax::{self, Part};
use super::{credentials, placeholder};
use crate::report::secrets::{Secrets, forms_of, is_long, stands_alone};

/// A shorter secret may be part of a common word.
const DISTINCT: usize = 8;
/// A shorter secret may be the name of a field too, as `password` is.
const UNLIKE_A_NAME: usize = 12;

static BASE64_RUN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("[A-Za-z0-9+/_-]{11,}").expect("a constant"));
static PERCENT_RUN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?:[A-Za-z0-9_.~+*!$'(),;:@-]*%[0-9A-Fa-f]{2})+[A-Za-z0-9_.~+*!$'(),;:@-]*")
        .expect("a constant")
});

/// Whether what looks like a credential is taken for one.
type Counts = fn(Part, &str) -> bool;

pub(super) struct Redactor {
    searcher: AhoCorasick,
    /// Each secret's number, in the order in which they were replaced.
    numbers: BTreeMap<String, usize>,
    binaries_with_credentials: Vec<Vec<u8>>,
}

impl Redactor {
    /// Knows the `declared` secrets, the credentials `of_variables`, and those that the messages hold.
    pub fn new(
        declared: &Secrets,
        of_variables: &[String],
        requests: &[&Request],
        responses: &[&Response],
    ) -> Result<Self, String> {
        let mut found: Vec<String> =
            of_variables.iter().filter(|value| value.len() >= DISTINCT).cloned().collect();
        let mut texts = BTreeSet::new();
        let mut look = |part: Part, text: &str, counts: Counts| {
            found.extend(credentials::within(part, text).into_iter().filter(|it| counts(part, it)));
            texts.insert(text.to_owned());
            text.to_owned()
        };
        for request in requests {
            syntax::change_request(&mut Request::clone(request), &mut |part, text| {
                look(part, text, may_be_chosen)
            });
        }
        for response in responses {
            syntax::change_response(&mut Response::clone(response), &mut |part, text| {
                look(part, text, may_be_made)
            });
        }

        let mut binaries_with_credentials = Vec::new();
        let sent = requests.iter().map(|it| (&it.headers, &it.body, may_be_chosen as Counts));
        let received = responses.iter().map(|it| (&it.headers, &it.body, may_be_made as Counts));
        for (headers, body, counts) in sent.chain(received) {
            let Some(Body::Binary(bytes)) = body else { continue };
            let credentials = within_binary(headers, bytes, counts);
            if !credentials.is_empty() {
                binaries_with_credentials.push(bytes.clone());
            }
            found.extend(credentials);
            texts.insert(String::from_utf8_lossy(bytes).into());
        }

        let secrets = found.into_iter().chain(with_their_parts(declared));
        let mut forms: BTreeSet<String> = secrets.flat_map(|secret| encodings_of(&secret)).collect();
        let plain = searcher_for(&forms)?;
        for text in texts {
            forms.extend(runs_that_decode_to_a_secret(&text, &plain));
        }
        Ok(Self { searcher: searcher_for(&forms)?, numbers: BTreeMap::new(), binaries_with_credentials })
    }

    pub fn redact_request(&mut self, request: &mut Request) {
        syntax::change_request(request, &mut |part, text| self.redact(part, text));
    }

    pub fn redact_response(&mut self, response: &mut Response) {
        syntax::change_response(response, &mut |part, text| self.redact(part, text));
    }

    /// A placeholder of another length would ruin such a body.
    pub fn is_binary_with_a_secret(&self, body: Option<&Body>) -> bool {
        let Some(Body::Binary(bytes)) = body else { return false };
        self.binaries_with_credentials.contains(bytes) || holds_distinct(bytes, &self.searcher)
    }

    fn redact(&mut self, part: Part, text: &str) -> String {
        let mut ranges = credentials::by_position(part, text);
        if ranges.is_empty() {
            ranges = self.searcher.find_iter(text).map(|found| found.range()).collect();
            ranges.retain(|range| counts(part, text, range));
        }
        let mut redacted = String::new();
        let mut copied = 0;
        for range in ranges {
            let next = self.numbers.len() + 1;
            let number = *self.numbers.entry(text[range.clone()].into()).or_insert(next);
            redacted += &text[copied..range.start];
            redacted += &match part {
                Part::Number(_) => placeholder::of_number(number),
                _ => placeholder::of_text(number),
            };
            copied = range.end;
        }
        redacted + &text[copied..]
    }
}

/// A server makes no short credentials.
fn may_be_made(_: Part, credential: &str) -> bool {
    credential.len() >= DISTINCT
}

/// A person does.
fn may_be_chosen(part: Part, credential: &str) -> bool {
    let is_switch = matches!(credential, "true" | "false" | "null" | "none");
    let is_cookie = matches!(part, Part::Header("cookie"));
    may_be_made(part, credential) || (is_long(credential) && !is_switch && !is_cookie)
}

/// Whether text that equals a secret is taken for it.
fn counts(part: Part, text: &str, found: &Range<usize>) -> bool {
    match part {
        Part::Number(_) => found.len() == text.len(),
        Part::Structure => found.len() >= UNLIKE_A_NAME,
        // A secret `json` must not change how the body is read.
        Part::Header("content-type" | "content-length") => false,
        _ => found.len() >= DISTINCT || stands_alone(&text[..found.start], &text[found.end..]),
    }
}

/// The credentials in a body that is no UTF-8. It may be Latin-1, or a form with a file.
fn within_binary(headers: &[Header], bytes: &[u8], counts: Counts) -> Vec<String> {
    let mut found = Vec::new();
    syntax::changed_body(headers, &String::from_utf8_lossy(bytes), &mut |part, text| {
        found.extend(
            credentials::within(part, text).into_iter().filter(|it| counts(part, it) && is_legible(it)),
        );
        text.to_owned()
    });
    found
}

/// Compressed data spells a name such as `jwt=` by chance, and noise follows.
fn is_legible(text: &str) -> bool {
    let is_noise = |c: &char| *c == char::REPLACEMENT_CHARACTER || (c.is_control() && !c.is_whitespace());
    text.chars().filter(is_noise).count() * 4 <= text.chars().count()
}

/// A provider takes a sensitive JSON document apart, and sends its strings one by one.
fn with_their_parts(declared: &Secrets) -> Vec<String> {
    let mut parts = Secrets::default();
    for document in declared.texts().filter_map(|text| Json::from_slice(text.as_bytes()).ok()) {
        parts.add_json(&document);
    }
    // A mock's address counts as sensitive if it came from the environment, and the links in answers need it.
    let is_local_url = |text: &str| {
        let is_bare = |uri: &Uri| uri.scheme().is_some() && uri.path() == "/" && !text.contains(['@', '?']);
        text.parse::<Uri>().is_ok_and(|uri| is_bare(&uri) && uri.host().is_some_and(is_local))
    };
    declared
        .texts()
        .chain(parts.texts())
        .filter(|text| is_long(text) && !is_local_url(text))
        .map(Into::into)
        .collect()
}

fn encodings_of(secret: &str) -> Vec<String> {
    let mut forms = forms_of(secret);
    // The first and last lines of a PEM file are those of every other.
    forms.retain(|form| !(form.starts_with("-----") && form.matches("-----").count() == 2));
    let json = Json::from(secret).to_string();
    let json = &json[1..json.len() - 1];
    let xml = secret.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let hex: String = secret.bytes().map(|byte| format!("{byte:02x}")).collect();
    forms.extend([
        // As Go and PHP write JSON.
        json.replace('<', r"\u003c").replace('>', r"\u003e").replace('&', r"\u0026"),
        json.replace('/', r"\/"),
        xml.replace('"', "&quot;").replace('\'', "&apos;"),
        xml.replace('"', "&#34;").replace('\'', "&#39;").replace('\n', "&#xA;"),
        xml,
        form_urlencoded::byte_serialize(secret.as_bytes()).collect(),
        BASE64_STANDARD_NO_PAD.encode(secret),
        BASE64_URL_SAFE_NO_PAD.encode(secret),
        hex.to_uppercase(),
        hex,
    ]);
    forms
}

fn searcher_for(forms: &BTreeSet<String>) -> Result<AhoCorasick, String> {
    let built = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(forms);
    built.map_err(|error| format!("there are too many secrets to search for: {error}"))
}

fn holds_distinct(bytes: &[u8], searcher: &AhoCorasick) -> bool {
    searcher.find_iter(bytes).any(|found| found.len() >= DISTINCT)
}

/// A secret within a longer text looks different in base64, and each library escapes other characters in a URL.
fn runs_that_decode_to_a_secret(text: &str, searcher: &AhoCorasick) -> Vec<String> {
    let mut runs = Vec::new();
    let mut rest = String::new();
    searcher.replace_all_with(text, &mut rest, |found, same, rest| {
        *rest += if found.len() >= DISTINCT { " " } else { same };
        true
    });
    for run in BASE64_RUN.find_iter(&rest).map(|run| run.as_str()) {
        let standard = run.replace('-', "+").replace('_', "/");
        // The run may begin with something else, such as a path.
        let decode_from = |start: usize| {
            let padded = standard[start..].to_owned() + "AAA";
            BASE64_STANDARD_NO_PAD.decode(&padded[..padded.len() / 4 * 4]).unwrap_or_default()
        };
        if (0..4).any(|start| holds_distinct(&decode_from(start), searcher)) {
            runs.push(run.into());
        }
    }
    for run in PERCENT_RUN.find_iter(&rest).map(|run| run.as_str()) {
        let decodes = |run: &str| {
            form_urlencoded::parse(run.as_bytes())
                .any(|(decoded, _)| holds_distinct(decoded.as_bytes(), searcher))
        };
        if decodes(run) || decodes(&run.replace('+', "%2B")) {
            runs.push(run.into());
        }
    }
    runs
}

#[cfg(test)]
mod tests;
