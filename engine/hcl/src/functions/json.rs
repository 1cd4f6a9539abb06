//! `jsonencode` and `jsondecode`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use tfacc_value::{Data, Number, Refinements, Type, Value};

use super::json_fault::first_fault;
use crate::call::{Call, CallError, Function, Outcome, Parameter, check_depth, check_size, push_text};
use crate::support::unknown::never_null;

pub(super) fn functions() -> Vec<Function> {
    let value = Parameter::dynamic("val").allow_null().allow_unknown().allow_untyped();
    vec![
        Function::new("jsonencode", [value], Type::String, json_encode),
        Function::new("jsondecode", [Parameter::text("str")], Type::Dynamic, json_decode)
            .returning(decoded_type)
            .nullable(),
    ]
}

fn json_encode(call: &mut Call) -> Outcome {
    let value = &call.arguments[0];
    if value.is_wholly_known() {
        return encode(value).map(Value::from);
    }
    let mut known = Refinements::default();
    known.prefix = match value.ty() {
        _ if !never_null(value) => "",
        Type::String => "\"",
        Type::Object(_) | Type::Map(_) => "{",
        Type::Tuple(_) | Type::List(_) | Type::Set(_) => "[",
        _ => "",
    }
    .into();
    Ok(Value::refined(Type::String, known))
}

/// Compact JSON, with the characters that matter to HTML escaped.
pub(super) fn encode(value: &Value) -> Result<String, CallError> {
    let mut text = String::new();
    write(value, &mut text)?;
    Ok(text)
}

fn write(value: &Value, text: &mut String) -> Result<(), CallError> {
    match value.data() {
        Data::String(string) => write_string(string, text),
        Data::Number(number) if number.is_infinite() => {
            Err(CallError::new("cannot serialize infinity as JSON"))
        }
        Data::Map(_, entries) | Data::Object(entries) => {
            text.push('{');
            for (position, (key, member)) in entries.iter().enumerate() {
                text.push_str(if position == 0 { "" } else { "," });
                write_string(key, text)?;
                text.push(':');
                write(member, text)?;
            }
            push_text(text, "}")
        }
        Data::List(_, items) | Data::Set(_, items) | Data::Tuple(items) => {
            text.push('[');
            for (position, item) in items.iter().enumerate() {
                text.push_str(if position == 0 { "" } else { "," });
                write(item, text)?;
            }
            push_text(text, "]")
        }
        _ => push_text(text, &value.to_string()),
    }
}

fn write_string(string: &str, text: &mut String) -> Result<(), CallError> {
    text.push('"');
    for character in string.chars() {
        match character {
            '"' | '\\' => text.extend(['\\', character]),
            '\x08' => text.push_str("\\b"),
            '\t' => text.push_str("\\t"),
            '\n' => text.push_str("\\n"),
            '\x0c' => text.push_str("\\f"),
            '\r' => text.push_str("\\r"),
            ..' ' | '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => {
                push_text(text, &format!("\\u{:04x}", character as u32))?
            }
            _ => text.push(character),
        }
    }
    push_text(text, "\"")
}

/// The start of an unknown document may tell its type already.
fn decoded_type(arguments: &[Value]) -> Result<Type, CallError> {
    match arguments[0].refinements().and_then(|known| known.prefix.trim().chars().next()) {
        None | Some('{' | '[' | 'n') => Ok(Type::Dynamic),
        Some('"') => Ok(Type::String),
        Some('t' | 'f') => Ok(Type::Bool),
        Some('-' | '.' | '0'..='9') => Ok(Type::Number),
        Some(_) => Err(CallError::argument(0, "a JSON document cannot begin with this character")),
    }
}

fn json_decode(call: &mut Call) -> Outcome {
    // Half of a surrogate pair is no error to Terraform, but a replacement character.
    static ESCAPES: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"\\\\|\\u[dD][89abAB][[:xdigit:]]{2}\\u[dD][c-fC-F][[:xdigit:]]{2}|\\u[dD][89a-fA-F][[:xdigit:]]{2}";
        Regex::new(pattern).expect("the pattern is valid")
    });
    let mend = |escape: &Captures| if escape[0].len() == 6 { r"\ufffd" } else { &escape[0] }.to_owned();
    let text = call.text(0);
    let text = if text.contains("\\u") { ESCAPES.replace_all(text, mend) } else { text.into() };
    check_shape(&text)?;
    let mut documents = serde_json::Deserializer::from_str(&text).into_iter();
    let Some(Ok(first)) = documents.next() else { return Err(CallError::quoting(first_fault(&text))) };
    // Terraform stops reading at a stray closing bracket.
    match text[documents.byte_offset()..].trim_start_matches([' ', '\t', '\r', '\n']).chars().next() {
        None | Some(']' | '}') => decode(first),
        Some(_) => Err(CallError::new("extraneous data after JSON object")),
    }
}

/// Refuses a document that is too large or too deep, before any of it is built.
fn check_shape(text: &str) -> Result<(), CallError> {
    let mut commas = 0;
    let mut opened = 0;
    let mut depth = 0usize;
    let mut quoted = false;
    let mut escaped = false;
    for byte in text.bytes() {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => quoted = !quoted,
            _ if quoted => {}
            b',' => commas += 1,
            b'[' | b'{' => {
                opened += 1;
                depth += 1;
                check_depth(depth)?;
            }
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    check_size(commas.max(opened), 0)
}

/// serde_json hands over a number's digits only as a raw value, so this goes one level at a time.
fn decode(raw: &RawValue) -> Outcome {
    let text = raw.get();
    match text.as_bytes().first() {
        Some(b'n') => Ok(Value::null(Type::Dynamic)),
        Some(b't' | b'f') => Ok((text == "true").into()),
        Some(b'"') => serde_json::from_str::<String>(text).map(Value::from).map_err(CallError::new),
        Some(b'[') => {
            let items: Vec<&RawValue> = serde_json::from_str(text).map_err(CallError::new)?;
            items.into_iter().map(decode).collect::<Result<Vec<_>, _>>().map(Value::tuple)
        }
        Some(b'{') => {
            let mut members = BTreeMap::<String, Value>::new();
            for (key, raw) in
                serde_json::Deserializer::from_str(text).deserialize_map(Members).map_err(CallError::new)?
            {
                let member = decode(raw)?;
                if members.get(&key).is_some_and(|earlier| earlier.ty() != member.ty()) {
                    return Err(CallError::quoting(format_args!(
                        "duplicate {key:?} property in JSON object"
                    )));
                }
                if Value::string(&key).as_str() != Some(&key) {
                    return Err(CallError::new("a property's name is not in Unicode form NFC"));
                }
                members.insert(key, member);
            }
            Ok(Value::object(members))
        }
        _ => text.parse::<Number>().map(Value::from).map_err(CallError::new),
    }
}

/// Reads an object's members in order, repeats included.
struct Members;

impl<'de> Visitor<'de> for Members {
    type Value = Vec<(String, &'de RawValue)>;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| members.next_entry().transpose()).collect()
    }
}
