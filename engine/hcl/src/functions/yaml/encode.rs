//! Values as YAML, quoted, escaped and folded just as Terraform does. Today's libyaml differs in all three.

use tfacc_value::{Data, Value};

use crate::call::{Call, CallError, Outcome, check_size};

/// A line that is longer than this is folded at its next space.
const WIDTH: usize = 80;
/// A key of more bytes than this is written after a `?`.
const LONGEST_SIMPLE_KEY: usize = 128;

type Written = Result<(), CallError>;

pub(super) fn encode(call: &mut Call) -> Outcome {
    if !call.wholly_known() {
        return call.unknown();
    }
    let value = &call.arguments[0];
    let mut page = Page { text: String::new(), column: 0, margin: true };
    page.node(value, 0)?;
    page.line(0)?;
    if value.length().is_none() && value.as_str().is_none() {
        page.write("...\n");
    }
    Ok(page.text.into())
}

fn is_break(character: char) -> bool {
    matches!(character, '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

fn is_printable(character: char) -> bool {
    matches!(character, '\n' | ' '..='~' | '\u{a0}'..='\u{fffd}') && character != '\u{feff}'
}

/// Whether the text is written as lines after a `|`, where a space at the end of one would be hard to see.
fn is_literal(text: &str) -> bool {
    text.contains('\n')
        && text.chars().all(is_printable)
        && !text.split(is_break).any(|line| line.ends_with(' '))
}

struct Page {
    text: String,
    column: usize,
    /// Whether the line holds only indentation and the `-`, `?` and `:` that count as such.
    margin: bool,
}

impl Page {
    fn write(&mut self, text: &str) {
        self.text.push_str(text);
        self.column += text.chars().count();
        self.margin = false;
    }

    /// Writes the start of a node, apart from what is before it.
    fn word(&mut self, text: &str) {
        if self.column > 0 && !self.text.ends_with(' ') {
            self.write(" ");
        }
        self.write(text);
    }

    fn end_line(&mut self, with: char) {
        self.text.push(with);
        self.column = 0;
        self.margin = true;
    }

    /// Goes to this column, of a new line unless the present one is still free.
    fn line(&mut self, indent: usize) -> Written {
        if !self.margin || self.column > indent {
            self.end_line('\n');
        }
        self.write(&" ".repeat(indent - self.column));
        self.margin = true;
        check_size(0, self.text.len())
    }

    /// Writes a node after a sign such as `-`.
    fn entry(&mut self, sign: &str, value: &Value, indent: usize) -> Written {
        self.line(indent)?;
        self.write(sign);
        self.margin = true;
        self.node(value, indent + 2)
    }

    fn node(&mut self, value: &Value, indent: usize) -> Written {
        match value.data() {
            Data::String(text) if is_literal(text) => self.literal(text, indent.max(2))?,
            Data::String(text) => self.quoted(text, Some(indent.max(2)))?,
            Data::List(_, items) | Data::Set(_, items) | Data::Tuple(items) if !items.is_empty() => {
                // Under a key, the dashes line up with the key.
                let indent = if self.margin { indent } else { indent - 2 };
                for item in items.iter() {
                    self.entry("-", item, indent)?;
                }
            }
            Data::Map(_, entries) | Data::Object(entries) if !entries.is_empty() => {
                for (key, entry) in entries.iter() {
                    self.pair(key, entry, indent)?;
                }
            }
            _ => self.word(&value.to_string()),
        }
        Ok(())
    }

    fn pair(&mut self, key: &str, value: &Value, indent: usize) -> Written {
        if key.len() > LONGEST_SIMPLE_KEY || key.contains(is_break) {
            self.entry("?", &key.into(), indent)?;
            return self.entry(":", value, indent);
        }
        self.line(indent)?;
        self.quoted(key, None)?;
        self.write(":");
        self.node(value, indent + 2)
    }

    fn literal(&mut self, text: &str, indent: usize) -> Written {
        self.word(if text.starts_with(|first| first == ' ' || is_break(first)) { "|2" } else { "|" });
        self.write(match text.strip_suffix(is_break) {
            None => "-",
            Some(rest) if rest.is_empty() || rest.ends_with(is_break) => "+",
            Some(_) => "",
        });
        self.end_line('\n');
        for character in text.chars() {
            if is_break(character) {
                self.end_line(character);
                continue;
            }
            if self.margin {
                self.line(indent)?;
            }
            self.write(character.encode_utf8(&mut [0; 4]));
        }
        Ok(())
    }

    /// Without an indentation for further lines, it is not folded.
    fn quoted(&mut self, text: &str, indent: Option<usize>) -> Written {
        self.word("\"");
        for (at, character) in text.char_indices() {
            let before = &text[..at];
            let after = &text[at + character.len_utf8()..];
            let folds = character == ' '
                && self.column > WIDTH
                && at > 0
                && !after.is_empty()
                && !before.ends_with(' ');
            if folds && let Some(indent) = indent {
                self.line(indent)?;
                self.write(if after.starts_with(' ') { "\\" } else { "" });
            } else if is_printable(character) && !is_break(character) && !matches!(character, '"' | '\\') {
                self.write(character.encode_utf8(&mut [0; 4]));
            } else {
                self.write(&escape(character));
                check_size(0, self.text.len())?;
            }
        }
        self.write("\"");
        Ok(())
    }
}

fn escape(character: char) -> String {
    let letter = match character {
        '\0' => '0',
        '\x07' => 'a',
        '\x08' => 'b',
        '\t' => 't',
        '\n' => 'n',
        '\x0b' => 'v',
        '\x0c' => 'f',
        '\r' => 'r',
        '\x1b' => 'e',
        '"' | '\\' => character,
        '\u{85}' => 'N',
        '\u{2028}' => 'L',
        '\u{2029}' => 'P',
        ..='\u{ff}' => return format!("\\x{:02X}", u32::from(character)),
        ..='\u{ffff}' => return format!("\\u{:04X}", u32::from(character)),
        _ => return format!("\\U{:08X}", u32::from(character)),
    };
    format!("\\{letter}")
}
