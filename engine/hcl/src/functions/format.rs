//! `format` and `formatlist`.

use tfacc_value::{Data, Number, Type, Value};

use super::json;
use crate::call::{Call, CallError, Function, Outcome, Parameter, check_size, push_text};
use crate::convert::convert;
use crate::support::graphemes::graphemes;
use crate::support::unknown::{known_length, present, starting_with};

pub(super) fn functions() -> Vec<Function> {
    let values = || Parameter::dynamic("args").allow_null().allow_unknown().allow_untyped();
    vec![
        Function::textual("format", &["format"], format).variadic(values()),
        Function::new("formatlist", [Parameter::text("format")], Type::list(Type::String), format_list)
            .variadic(values()),
    ]
}

fn format(call: &mut Call) -> Outcome {
    match call.text(0).split_once('%') {
        _ if call.wholly_known() => render(call.text(0), &call.arguments[1..]).map(Value::from),
        Some((prefix, _)) => Ok(starting_with(prefix)),
        None => call.unknown(),
    }
}

fn format_list(call: &mut Call) -> Outcome {
    let (mut length, mut awaited) = (None, false);
    for (position, argument) in call.arguments.iter().enumerate().skip(1) {
        let ty = argument.ty();
        if argument.is_null() || !matches!(ty, Type::List(_) | Type::Set(_) | Type::Tuple(_) | Type::Dynamic)
        {
            continue;
        }
        let own = known_length(argument);
        awaited |= own.is_none() || !argument.is_known();
        if let Some(own) = own
            && let Some(earlier) = length.replace(own).filter(|earlier| *earlier != own)
        {
            return Err(CallError::argument(
                position,
                format_args!(
                    "argument {position} has length {own}, which is inconsistent with an earlier one of length {earlier}"
                ),
            ));
        }
    }
    if awaited {
        return call.unknown();
    }
    let (mut lines, mut bytes) = (Vec::new(), 0);
    for index in 0..length.unwrap_or(1) {
        let row: Vec<_> = call.arguments[1..]
            .iter()
            .map(|argument| argument.elements().map_or(argument, |items| &items[index]).clone())
            .collect();
        if !row.iter().all(Value::is_wholly_known) {
            lines.push(present(Type::String));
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
    let (mut result, mut rest, mut previous, mut highest) = (String::new(), format, 0, 0);
    while let Some((literal, after)) = rest.split_once('%') {
        result.push_str(literal);
        if let Some(after) = after.strip_prefix('%') {
            result.push('%');
            rest = after;
            continue;
        }
        let offset = format.len() - after.len() - 1;
        let verb;
        (verb, rest) = Verb::parse(after).ok_or_else(|| {
            CallError::new(format_args!("invalid format string starting at offset {offset}"))
        })?;
        previous = verb.index.unwrap_or(previous + 1);
        highest = highest.max(previous);
        let place = format_args!("\"%{}\" at {offset}", verb.letter);
        let value = values.get(previous - 1).ok_or_else(|| {
            CallError::new(format_args!(
                "not enough arguments for {place}: need index {previous} but have {} total",
                values.len()
            ))
        })?;
        check_size(0, verb.width)?;
        let text = verb.apply(value).map_err(|error| CallError {
            message: format!("unsupported value for {place}: {}", error.message),
            ..error
        })?;
        push_text(&mut result, &text)?;
    }
    if highest < values.len() {
        return Err(CallError::argument(
            highest + 1,
            format_args!("too many arguments; only {highest} used by format string"),
        ));
    }
    Ok(result + rest)
}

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
    let digits = text[..text.len() - rest.len()].bytes();
    (
        digits.fold(0usize, |number, digit| number.saturating_mul(10).saturating_add((digit - b'0').into())),
        rest,
    )
}

impl<'a> Verb<'a> {
    /// Reads what follows a `%`, and gives the text after the verb too.
    fn parse(text: &'a str) -> Option<(Self, &'a str)> {
        let rest = text.trim_start_matches(['0', '#', '-', '+', ' ']);
        let flags = &text[..text.len() - rest.len()];
        let (width, mut rest) = leading_number(rest);
        let (mut precision, mut index) = (None, None);
        if let Some((number, after)) = rest.strip_prefix('.').map(leading_number) {
            (precision, rest) = (Some(number), after);
        }
        if let Some(inside) = rest.strip_prefix('[').filter(|inside| !inside.starts_with(['0', ']'])) {
            let (number, after) = leading_number(inside);
            (index, rest) = (Some(number), after.strip_prefix(']')?);
        }
        let letter = rest.chars().next().filter(char::is_ascii_alphabetic)?;
        Some((Self { flags, width, precision, index, letter }, &rest[1..]))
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
            ('s' | 'q', _) => {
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
            _ => Err(CallError::new("unsupported format verb")),
        }
    }

    fn pad_text(&self, text: &str) -> String {
        let padding = if self.has('0') { "0" } else { " " }
            .repeat(self.width - graphemes(text).take(self.width).count());
        if self.has('-') { format!("{text}{padding}") } else { padding + text }
    }

    fn sign(&self, negative: bool) -> &'static str {
        [(negative, "-"), (self.has('+'), "+"), (self.has(' '), " ")]
            .into_iter()
            .find(|(applies, _)| *applies)
            .map_or("", |(_, sign)| sign)
    }

    fn pad_number(&self, lead: &str, digits: &str, zeros: bool) -> String {
        let missing = self.width.saturating_sub(lead.len() + digits.len());
        let text = match () {
            () if zeros => [lead, &"0".repeat(missing), digits].concat(),
            () if self.has('-') => [lead, digits, &" ".repeat(missing)].concat(),
            () => [&" ".repeat(missing), lead, digits].concat(),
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
        let lead = [
            self.sign(number.is_sign_negative() && !number.is_zero()),
            if self.has('#') { prefix } else { "" },
        ];
        let zeros = self.has('0') && !self.has('-') && self.precision.is_none();
        Ok(self.pad_number(&lead.concat(), &("0".repeat(missing) + &digits), zeros))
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
        let sign = match self.sign(number.is_sign_negative()) {
            "" if number.is_infinite() => "+",
            sign => sign,
        };
        Ok(self.pad_number(sign, &digits, self.has('0') && !number.is_infinite()))
    }
}

/// From ten to this power on, `%v` and `%g` write an exponent.
const SHORTEST_FIXED: u16 = 6;
