//! Values as text for people.

use std::fmt::{self, Write};

use crate::{Data, Marks, Value};

/// `text` as a string literal of the Terraform language, which reads back as exactly that text.
pub fn quote(text: &str) -> String {
    let mut quoted = String::with_capacity(text.len() + 2);
    quoted.push('"');
    for (at, character) in text.char_indices() {
        let _ = match character {
            '\n' => quoted.write_str("\\n"),
            '\r' => quoted.write_str("\\r"),
            '\t' => quoted.write_str("\\t"),
            '"' | '\\' => write!(quoted, "\\{character}"),
            '$' | '%' if text[at + 1..].starts_with('{') => write!(quoted, "{character}{character}"),
            _ if is_invisible(character) => write!(quoted, "\\u{:04x}", character as u32),
            _ => quoted.write_char(character),
        };
    }
    quoted.push('"');
    quoted
}

/// `text` as a string literal of Go, which is how Terraform's messages and plans quote it.
pub fn go_quote(text: &str) -> String {
    let mut quoted = String::with_capacity(text.len() + 2);
    quoted.push('"');
    for character in text.chars() {
        let _ = match character {
            '"' | '\\' => write!(quoted, "\\{character}"),
            '\x07'..='\r' => write!(quoted, "\\{}", char::from(b"abtnvfr"[character as usize - 7])),
            _ if character.is_ascii_control() => write!(quoted, "\\x{:02x}", character as u32),
            _ if is_invisible(character) => write!(quoted, "\\u{:04x}", character as u32),
            _ => quoted.write_char(character),
        };
    }
    quoted.push('"');
    quoted
}

/// Controls, spaces other than the plain one, and the common formatting and private characters.
fn is_invisible(character: char) -> bool {
    character.is_control()
        || (character.is_whitespace() && character != ' ')
        || matches!(character, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}')
        || matches!(character, '\u{2060}'..='\u{206f}' | '\u{e000}'..='\u{f8ff}' | '\u{feff}')
}

fn needs_no_quotes(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.chars().all(|character| character.is_ascii_alphanumeric() || character == '_')
}

/// One line in the language's own syntax.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.marks().has(Marks::SENSITIVE) {
            return f.write_str("(sensitive value)");
        }
        if self.marks().has(Marks::EPHEMERAL) {
            return f.write_str("(ephemeral value)");
        }
        let separator = |position| if position == 0 { "" } else { ", " };
        match self.data() {
            Data::Null(_) => f.write_str("null"),
            Data::Unknown(..) => f.write_str("(known after apply)"),
            Data::Bool(value) => write!(f, "{value}"),
            Data::Number(number) => write!(f, "{number}"),
            Data::String(text) => f.write_str(&quote(text)),
            Data::List(_, elements) | Data::Set(_, elements) | Data::Tuple(elements) => {
                f.write_char('[')?;
                for (position, element) in elements.iter().enumerate() {
                    write!(f, "{}{element}", separator(position))?;
                }
                f.write_char(']')
            }
            Data::Map(_, entries) | Data::Object(entries) if entries.is_empty() => f.write_str("{}"),
            Data::Map(_, entries) | Data::Object(entries) => {
                f.write_str("{ ")?;
                for (position, (name, value)) in entries.iter().enumerate() {
                    let name = if needs_no_quotes(name) { name.clone() } else { quote(name) };
                    write!(f, "{}{name} = {value}", separator(position))?;
                }
                f.write_str(" }")
            }
        }
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.marks().is_empty() { self.data().fmt(f) } else { fmt::Display::fmt(self, f) }
    }
}
