//! Finds the texts within a message, and changes some of them. All other bytes stay as they are.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::de::IgnoredAny;

use super::message::{Body, Header, Request, Response};
use super::placeholder;

/// A string, with the colon that makes it a key, or else a number or a brace.
static JSON_TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"("(?:[^"\\]|\\.)*")(\s*:)?|-?[0-9][0-9.eE+-]*|[{}]"#).expect("a constant")
});

/// These names say nothing, so a member that has one goes by the name of its object.
const EMPTY_NAMES: [&str; 8] = ["content", "data", "plaintext", "raw", "string", "text", "value", "values"];

/// Where a text stands.
#[derive(Clone, Copy)]
pub(super) enum Part<'a> {
    Header(&'a str),
    /// Names, with or without their values. Only a long secret is looked for there.
    Structure,
    /// A string under this name, which may be empty.
    Value(&'a str),
    /// A number in JSON, under this name.
    Number(&'a str),
}

/// Gives the text that takes the place of one. Both are without the escapes of JSON or of a form.
pub(super) type Change<'a> = &'a mut dyn FnMut(Part, &str) -> String;

pub(super) enum Syntax {
    Json,
    Form,
    Plain,
}

impl Syntax {
    /// Many clients send JSON under another type, or none.
    pub fn of(headers: &[Header], text: &str) -> Self {
        let is_form =
            |Header { name, value }: &Header| name == "content-type" && value.contains("form-urlencoded");
        if serde_json::from_str::<IgnoredAny>(text).is_ok() {
            Self::Json
        } else if headers.iter().any(is_form) {
            Self::Form
        } else {
            Self::Plain
        }
    }
}

pub(super) fn change_request(request: &mut Request, change: Change) {
    let (place, query) = request.place_and_query();
    let place = change(Part::Value(""), place);
    request.url = if query.is_empty() { place } else { format!("{place}?{}", changed_form(query, change)) };
    change_contents(&mut request.headers, &mut request.body, change);
}

pub(super) fn change_response(response: &mut Response, change: Change) {
    change_contents(&mut response.headers, &mut response.body, change);
}

fn change_contents(headers: &mut [Header], body: &mut Option<Body>, change: Change) {
    if let Some(Body::Text(text)) = body {
        *text = changed_body(headers, text, change);
    }
    for Header { name, value } in headers {
        *value = change(Part::Header(name), value);
    }
}

pub(super) fn changed_body(headers: &[Header], text: &str, change: Change) -> String {
    match Syntax::of(headers, text) {
        Syntax::Json => changed_json(text, change),
        Syntax::Form => changed_form(text, change),
        Syntax::Plain => change(Part::Value(""), text),
    }
}

fn changed_json(json: &str, change: Change) -> String {
    // The strings of an array have the name that comes before it.
    let mut name = String::new();
    let mut names_of_objects = Vec::new();
    let replace = |token: &Captures| {
        if &token[0] == "{" {
            names_of_objects.push(name.clone());
            return "{".into();
        }
        if &token[0] == "}" {
            name = names_of_objects.pop().unwrap_or_default();
            return "}".into();
        }
        let Some(literal) = token.get(1).map(|literal| literal.as_str()) else {
            let new = change(Part::Number(&name), &token[0]);
            return if new == token[0] { new } else { quoted(&new) };
        };
        // Half a surrogate pair is valid JSON, and no valid text.
        let old: String = serde_json::from_str(literal).unwrap_or_else(|_| literal.trim_matches('"').into());
        let colon = token.get(2).map_or("", |colon| colon.as_str());
        let new = change(if colon.is_empty() { Part::Value(&name) } else { Part::Structure }, &old);
        let is_number_again = placeholder::is_of_number(&old) && new.parse::<serde_json::Number>().is_ok();
        if !colon.is_empty() {
            let says_nothing = EMPTY_NAMES.iter().any(|empty| old.eq_ignore_ascii_case(empty));
            name.clone_from(names_of_objects.last().filter(|_| says_nothing).unwrap_or(&old));
        }
        if new == old {
            return token[0].into();
        }
        if is_number_again { new } else { quoted(&new) + colon }
    };
    JSON_TOKEN.replace_all(json, replace).into()
}

fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

fn changed_form(form: &str, change: Change) -> String {
    let mut pairs = Vec::new();
    for pair in form.split('&') {
        let (name, old) = form_urlencoded::parse(pair.as_bytes()).next().unwrap_or_default();
        let new = change(Part::Value(&name), &old);
        pairs.push(if new == old {
            pair.to_owned()
        } else {
            form_urlencoded::Serializer::new(String::new()).append_pair(&name, &new).finish()
        });
    }
    // A secret may be a name, or reach across several pairs if it was not escaped.
    change(Part::Structure, &pairs.join("&"))
}
