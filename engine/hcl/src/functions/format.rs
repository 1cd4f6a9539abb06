//! `format` and `formatlist`.

use tfacc_value::{Data, Number, Type, Value};

use super::json;
use crate::call::{Call, CallError, Function, Outcome, Parameter, check_size, push_text};
use crate::convert::convert;
use crate::support::graphemes::graphemes;
use crate::support::unknown::{known_length, starting_with, unknown_not_null};

pub(super) fn functions() -> Vec<Function> {
    let values = || Parameter::dynamic("args").allow_null().allow_unknown().allow_untyped();
    vec![
        Function::textual("format", &["format"], format).variadic(values()),
        Function::new("formatlist", [Parameter::text("format")], Type::list(Type::String), format_list)
            .variadic(values()),
    ]
}

fn format(call: &mut Call) -> Outcome {
    if call.wholly_known() {
        return render(call.text(0), &call.arguments[1..]).map(Value::from);
    }
    match call.text(0).split_once('%') {
        Some((prefix, _)) => Ok(starting_with(prefix)),
        None => call.unknown(),
    }
}

/// How many lines `formatlist` gives: the length that its sequences share. `None` while that is unknown.
fn line_count(arguments: &[Value]) -> Result<Option<usize>, CallError> {
    let mut shared = None;
    let mut is_known = true;
    for (position, argument) in arguments.iter().enumerate().skip(1) {
        let may_be_sequence =
            matches!(argument.ty(), Type::List(_) | Type::Set(_) | Type::Tuple(_) | Type::Dynamic);
        if argument.is_null() || !may_be_sequence {
            continue;
        }
        let length = known_length(argument);
        is_known &= length.is_some() && argument.is_known();
        let Some(length) = length else { continue };
        let (first, earlier) = *shared.get_or_insert((position, length));
        if earlier != length {
            let message = format!(
                "argument {position} has length {length}, which is inconsistent with argument {first} of \
                 length {earlier}"
            );
            return Err(CallError::argument(position, message));
        }
    }
    Ok(is_known.then_some(shared.map_or(1, |(_, length)| length)))
}

fn format_list(call: &mut Call) -> Outcome {
    let Some(count) = line_count(call.arguments)? else { return call.unknown() };
    let mut lines = Vec::new();
    let mut bytes = 0;
    for index in 0..count {
        let row: Vec<_> = call.arguments[1..]
            .iter()
            .map(|argument| argument.elements().map_or(argument, |items| &items[index]).clone())
            .collect();
        if !row.iter().all(Value::is_wholly_known) {
            lines.push(unknown_not_null(Type::String));
            continue;
        }
        let line = render(call.text(0), &row).map_err(|error| CallError {
            argument: None,
            message: format!("error on format iteration {index}: {}", error.message),
            ..error
        })?;
        bytes += line.len();
        check_size(0, bytes)?;
        lines.push(line.into());
    }
    Ok(call.sequence(lines))
}

fn render(format: &str, values: &[Value]) -> Result<String, CallError> {
    let mut result = String::new();
    let mut rest = format;
    // Values are numbered from one.
    let mut number = 0;
    let mut highest = 0;
    while let Some((literal, after)) = rest.split_once('%') {
        result.push_str(literal);
        if let Some(after) = after.strip_prefix('%') {
            result.push('%');
            rest = after;
            continue;
        }
        let offset = format.len() - after.len() - 1;
        let (verb, after_verb) = Verb::parse(after).map_err(|unread| not_a_verb(format, unread))?;
        let written = &format[offset..format.len() - after_verb.len()];
        rest = after_verb;
        number = verb.index.unwrap_or(number + 1);
        highest = highest.max(number);
        let place = format_args!("{written:?} at {offset}");
        let value = values.get(number - 1).ok_or_else(|| {
            CallError::new(format_args!(
                "not enough arguments for {place}: need index {number} but have {} total",
                values.len()
            ))
        })?;
        if !"vtbdoxXeEfgGsq".contains(verb.letter) {
            let message =
                format!("unsupported format verb {:?} in {written:?} at offset {offset}", verb.letter);
            return Err(CallError::new(message));
        }
        check_size(0, verb.width)?;
        let text = verb.apply(value).map_err(|error| CallError {
            message: format!("unsupported value for {place}: {}", error.message),
            ..error
        })?;
        push_text(&mut result, &text)?;
    }
    if highest < values.len() {
        let used = match highest {
            0 => "no verbs in format string".into(),
            _ => format!("only {highest} used by format string"),
        };
        return Err(CallError::argument(highest + 1, format_args!("too many arguments; {used}")));
    }
    Ok(result + rest)
}

/// `unread` is the end of `format`, from where it stopped making sense.
fn not_a_verb(format: &str, unread: &str) -> CallError {
    let offset = format.len() - unread.len();
    match unread.chars().next() {
        Some(found) => {
            CallError::quoting(format_args!("unrecognized format character {found:?} at offset {offset}"))
        }
        None => CallError::new(format_args!("invalid format string starting at offset {offset}")),
    }
}

#[derive(Clone, Copy)]
enum Padding {
    Zeros,
    Spaces,
}

/// A `%` with its flags, width, precision, index and letter.
struct Verb<'a> {
    flags: &'a str,
    width: usize,
    precision: Option<usize>,
    index: Option<usize>,
    letter: char,
}

/// The number that `text` starts with, which is zero if there is none, and the rest.
fn leading_number(text: &str) -> (usize, &str) {
    let rest = text.trim_start_matches(|character: char| character.is_ascii_digit());
    let mut number = 0usize;
    for digit in text[..text.len() - rest.len()].bytes() {
        number = number.saturating_mul(10).saturating_add((digit - b'0').into());
    }
    (number, rest)
}

impl<'a> Verb<'a> {
    /// Reads what follows a `%`, and gives the text after the verb too. A failure gives the text that is left.
    fn parse(text: &'a str) -> Result<(Self, &'a str), &'a str> {
        let rest = text.trim_start_matches(['0', '#', '-', '+', ' ']);
        let flags = &text[..text.len() - rest.len()];
        let (width, mut rest) = leading_number(rest);
        let mut precision = None;
        let mut index = None;
        if let Some((number, after)) = rest.strip_prefix('.').map(leading_number) {
            precision = Some(number);
            rest = after;
        }
        if let Some(inside) = rest.strip_prefix('[') {
            if inside.starts_with(['0', ']']) {
                return Err(inside);
            }
            let (number, after) = leading_number(inside);
            index = Some(number);
            rest = after.strip_prefix(']').ok_or(after)?;
        }
        let letter = rest.chars().next().filter(char::is_ascii_alphabetic).ok_or(rest)?;
        Ok((Self { flags, width, precision, index, letter }, &rest[1..]))
    }

    fn has(&self, flag: char) -> bool {
        self.flags.contains(flag)
    }

    fn apply(&self, value: &Value) -> Result<String, CallError> {
        let converted = |ty| match value.data() {
            Data::Null(_) => Err(CallError::new("null value cannot be formatted")),
            _ => convert(value, &ty).map_err(CallError::new),
        };
        let number = || Ok(converted(Type::Number)?.as_number().cloned().unwrap_or_else(|| 0.into()));
        match (self.letter, value.data()) {
            ('v', Data::String(text)) if !self.has('#') => Ok(self.pad_text(text)),
            ('v', Data::Number(number)) if !self.has('#') => {
                Ok(self.pad_text(&number.to_shortest_general(SHORTEST_FIXED)))
            }
            ('v', _) => Ok(self.pad_text(&json::encode(value)?)),
            ('t', _) => Ok(converted(Type::Bool)?.to_string()),
            ('b' | 'd' | 'o' | 'x' | 'X', _) => self.integer(&number()?),
            ('e' | 'E' | 'f' | 'g' | 'G', _) => self.float(&number()?),
            _ => {
                let text = converted(Type::String)?;
                let text = text.as_str().unwrap_or_default();
                let kept = self.precision.filter(|precision| *precision > 0);
                let text =
                    &text[..kept.map_or(text.len(), |kept| graphemes(text).take(kept).map(str::len).sum())];
                Ok(if self.letter == 'q' {
                    self.pad_text(&json::encode(&text.into())?)
                } else {
                    self.pad_text(text)
                })
            }
        }
    }

    fn pad_text(&self, text: &str) -> String {
        let filler = if self.has('0') { "0" } else { " " };
        let padding = filler.repeat(self.width - graphemes(text).take(self.width).count());
        if self.has('-') { format!("{text}{padding}") } else { padding + text }
    }

    /// What the flags put before a number that is not negative.
    fn plus_sign(&self) -> &'static str {
        if self.has('+') {
            "+"
        } else if self.has(' ') {
            " "
        } else {
            ""
        }
    }

    /// `lead` is the sign and the prefix of the radix.
    fn pad_number(&self, lead: &str, digits: &str, padding: Padding) -> String {
        let missing = self.width.saturating_sub(lead.len() + digits.len());
        let text = match padding {
            Padding::Zeros => [lead, &"0".repeat(missing), digits].concat(),
            Padding::Spaces if self.has('-') => [lead, digits, &" ".repeat(missing)].concat(),
            Padding::Spaces => [&" ".repeat(missing), lead, digits].concat(),
        };
        match self.letter {
            'X' => text.to_uppercase(),
            'E' | 'G' => text.replace('e', "E"),
            _ => text,
        }
    }

    fn integer(&self, number: &Number) -> Result<String, CallError> {
        let (radix, prefix) = match self.letter {
            'b' => (2, "0b"),
            'o' => (8, "0"),
            'd' => (10, ""),
            _ => (16, "0x"),
        };
        let digits =
            number.abs().to_str_radix(radix).ok_or_else(|| CallError::new("an integer is required"))?;
        if self.precision == Some(0) && number.is_zero() {
            return Ok(String::new());
        }
        let missing = self.precision.unwrap_or(0).saturating_sub(digits.len());
        check_size(0, missing)?;
        let sign = if number.is_sign_negative() && !number.is_zero() { "-" } else { self.plus_sign() };
        let prefix = if self.has('#') { prefix } else { "" };
        let wants_zeros = self.has('0') && !self.has('-') && self.precision.is_none();
        let padding = if wants_zeros { Padding::Zeros } else { Padding::Spaces };
        Ok(self.pad_number(&[sign, prefix].concat(), &("0".repeat(missing) + &digits), padding))
    }

    fn float(&self, number: &Number) -> Result<String, CallError> {
        let precision = self
            .precision
            .map(u16::try_from)
            .transpose()
            .map_err(|_| CallError::new("the precision is above the limit of 65535"))?;
        let magnitude = number.abs();
        let digits = match (self.letter, precision) {
            _ if number.is_infinite() => "Inf".into(),
            ('f', _) => magnitude.to_fixed(precision.unwrap_or(6)),
            ('e' | 'E', _) => magnitude.to_scientific(precision.unwrap_or(6)),
            (_, Some(precision)) => magnitude.to_general(precision),
            (_, None) => magnitude.to_shortest_general(SHORTEST_FIXED),
        };
        let sign = match self.plus_sign() {
            _ if number.is_sign_negative() => "-",
            "" if number.is_infinite() => "+",
            sign => sign,
        };
        let padding = if self.has('0') && !number.is_infinite() { Padding::Zeros } else { Padding::Spaces };
        Ok(self.pad_number(sign, &digits, padding))
    }
}

/// From ten to this power on, `%v` and `%g` write an exponent.
const SHORTEST_FIXED: u16 = 6;
