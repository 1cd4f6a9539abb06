//! A request as lines, which are the same for requests that mean the same.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::message::{Body, Request, TELLING_HEADERS};
use super::placeholder::{self, Bindings};
use super::syntax::Syntax;

/// The first line has the method and the place. The order of a query, a form or an object makes no difference.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Lines(pub Vec<String>);

impl Lines {
    pub fn of(request: &Request) -> Self {
        let (place, query) = request.place_and_query();
        let mut lines = vec![format!("{} {place}", request.method)];
        add_form(&mut lines, "query", query);
        for header in request.headers.iter().filter(|header| TELLING_HEADERS.contains(&header.name.as_str()))
        {
            lines.push(format!("header {} = {}", header.name, header.value));
        }
        match &request.body {
            None => {}
            Some(Body::Binary(bytes)) => {
                lines.push(format!("body in base64 = {}", BASE64_STANDARD.encode(bytes)))
            }
            Some(Body::Text(text)) => {
                match (Syntax::of(&request.headers, text), serde_json::from_str(text)) {
                    (Syntax::Json, Ok(json)) => add_json(&mut lines, "body", &json),
                    (Syntax::Form, _) => add_form(&mut lines, "body", text),
                    _ => lines.push(format!("body = {text}")),
                }
            }
        }
        Self(lines)
    }

    /// The same for recorded requests that differ only in their secrets.
    pub fn outline(&self) -> Self {
        Self(self.0.iter().map(|line| placeholder::fill(line, |_| String::new())).collect())
    }

    /// What the placeholders of these recorded lines stand for, if `sent` is the same request.
    pub fn bind(&self, sent: &Self, known: &Bindings) -> Option<Bindings> {
        if self.0.len() != sent.0.len() {
            return None;
        }
        let mut bindings = placeholder::bind(&self.0[0], &sent.0[0])?;
        // A signature or a password may be new each time. A secret in the path says which object is meant.
        if bindings.iter().any(|(name, value)| known.get(name).is_some_and(|old| old != value)) {
            return None;
        }
        for (recorded, sent) in self.0.iter().zip(&sent.0).skip(1) {
            bindings.extend(placeholder::bind(recorded, sent)?);
        }
        Some(bindings)
    }
}

fn add_form(lines: &mut Vec<String>, whole: &str, form: &str) {
    let mut pairs: Vec<_> = form_urlencoded::parse(form.as_bytes()).collect();
    pairs.sort_by(|one, other| one.0.cmp(&other.0));
    lines.extend(pairs.iter().map(|(name, value)| format!("{whole} {name} = {value}")));
}

fn add_json(lines: &mut Vec<String>, path: &str, json: &Value) {
    match json {
        Value::Object(members) if !members.is_empty() => {
            let mut members: Vec<_> = members.iter().collect();
            // Another crate may have asked serde_json to keep their order.
            members.sort_by_key(|(name, _)| *name);
            for (name, member) in members {
                add_json(lines, &format!("{path}.{name}"), member);
            }
        }
        Value::Array(items) if !items.is_empty() => {
            for (index, item) in items.iter().enumerate() {
                add_json(lines, &format!("{path}[{index}]"), item);
            }
        }
        Value::String(text) if placeholder::is_of_number(text) => lines.push(format!("{path} = {text}")),
        Value::String(text) => lines.push(format!("{path} = \"{text}\"")),
        other => lines.push(format!("{path} = {other}")),
    }
}
