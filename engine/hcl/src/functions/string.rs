//! Functions over strings.

use tfacc_value::{Type, Value};

use super::pattern;
use crate::call::{
    Call, CallError, Function, Outcome, Parameter, check_size, push_text, strings, whole_number,
};
use crate::support::graphemes::graphemes;
use crate::support::unknown::maybe_bool;

pub(super) fn functions() -> Vec<Function> {
    let text = Parameter::text;
    let number = Parameter::number;
    let test = |name, part, run| Function::new(name, [text("str"), text(part)], Type::Bool, run);
    let texts = || Type::list(Type::String);
    vec![
        Function::textual("chomp", &["str"], |call| Ok(call.text(0).trim_end_matches(['\r', '\n']).into())),
        Function::textual("lower", &["str"], |call| {
            Ok(Value::string(call.text(0).chars().map(lower).collect::<String>()))
        }),
        Function::textual("upper", &["str"], |call| {
            Ok(Value::string(call.text(0).chars().map(upper).collect::<String>()))
        }),
        Function::textual("title", &["str"], title),
        Function::textual("strrev", &["str"], |call| {
            Ok(Value::string(
                graphemes(call.text(0)).collect::<Vec<_>>().into_iter().rev().collect::<String>(),
            ))
        }),
        Function::textual("trim", &["str", "cutset"], |call| {
            let cutset: std::collections::BTreeSet<char> = call.text(1).chars().collect();
            Ok(call.text(0).trim_matches(|character| cutset.contains(&character)).into())
        }),
        Function::textual("trimspace", &["str"], |call| Ok(call.text(0).trim().into())),
        Function::textual("trimprefix", &["str", "prefix"], |call| {
            Ok(call.text(0).strip_prefix(call.text(1)).unwrap_or(call.text(0)).into())
        }),
        Function::textual("trimsuffix", &["str", "suffix"], |call| {
            Ok(call.text(0).strip_suffix(call.text(1)).unwrap_or(call.text(0)).into())
        }),
        Function::textual("replace", &["str", "substr", "replace"], replace),
        Function::new("indent", [number("spaces"), text("str")], Type::String, indent),
        Function::new("substr", [text("str"), number("offset"), number("length")], Type::String, substring),
        Function::new("join", [text("separator")], Type::String, join)
            .variadic(Parameter::new("lists", texts())),
        Function::new("split", [text("separator"), text("str")], texts(), split),
        Function::new("startswith", [text("str").allow_unknown(), text("prefix")], Type::Bool, starts_with),
        test("endswith", "suffix", |call| Ok(call.text(0).ends_with(call.text(1)).into())),
        test("strcontains", "substr", |call| Ok(call.text(0).contains(call.text(1)).into())),
    ]
}

// Terraform maps one character to one: `ß` has no capital, and a final sigma is like any other.

fn lower(character: char) -> char {
    character.to_lowercase().next().unwrap_or(character)
}

fn upper(character: char) -> char {
    let shifted = |by| char::from_u32(character as u32 + by).unwrap_or(character);
    let mut full = character.to_uppercase();
    match character {
        // Greek with an iota below, whose full capitals are two letters.
        '\u{1f80}'..='\u{1f87}' | '\u{1f90}'..='\u{1f97}' | '\u{1fa0}'..='\u{1fa7}' => shifted(8),
        '\u{1fb3}' | '\u{1fc3}' | '\u{1ff3}' => shifted(9),
        _ if full.len() == 1 => full.next().unwrap_or(character),
        _ => character,
    }
}

fn title(call: &mut Call) -> Outcome {
    let mut starts_word = true;
    let characters = call.text(0).chars().map(|character| {
        let titled = match character {
            // Georgian has capitals, but not at the start of a word.
            _ if !starts_word || ('\u{10d0}'..='\u{10ff}').contains(&character) => character,
            'Ǆ'..='ǆ' => 'ǅ',
            'Ǉ'..='ǉ' => 'ǈ',
            'Ǌ'..='ǌ' => 'ǋ',
            'Ǳ'..='ǳ' => 'ǲ',
            _ => upper(character),
        };
        starts_word = character.is_whitespace()
            || (character.is_ascii() && !character.is_ascii_alphanumeric() && character != '_');
        titled
    });
    Ok(Value::string(characters.collect::<String>()))
}

fn replace(call: &mut Call) -> Outcome {
    let text = call.text(0);
    let old = call.text(1);
    let new = call.text(2);
    if let Some(pattern) = old.strip_prefix('/').and_then(|rest| rest.strip_suffix('/')) {
        return pattern::replace(text, pattern, new);
    }
    let count = text.matches(old).count();
    check_size(0, count.saturating_mul(new.len()).saturating_add(text.len() - count * old.len()))?;
    Ok(text.replace(old, new).into())
}

fn indent(call: &mut Call) -> Outcome {
    let spaces = usize::try_from(whole_number(&call.arguments[0])?);
    let spaces = spaces.map_err(|_| CallError::new("the number of spaces must not be negative"))?;
    let text = call.text(1);
    check_size(0, spaces.saturating_mul(text.split('\n').count()))?;
    Ok(text.replace('\n', &format!("\n{}", " ".repeat(spaces))).into())
}

fn substring(call: &mut Call) -> Outcome {
    let offset = whole_number(&call.arguments[1])?;
    let length = whole_number(&call.arguments[2])?;
    let start = if offset < 0 { offset + graphemes(call.text(0)).count() as i64 } else { offset };
    // After a negative offset, Terraform takes a length of zero to mean the rest.
    let length = usize::try_from(length).ok().filter(|length| *length > 0 || offset >= 0);
    let part =
        graphemes(call.text(0)).skip(usize::try_from(start).unwrap_or(0)).take(length.unwrap_or(usize::MAX));
    Ok(Value::string(part.collect::<String>()))
}

fn join(call: &mut Call) -> Outcome {
    if call.arguments.len() < 2 {
        return Err(CallError::new("at least one list is required"));
    }
    if !call.wholly_known() {
        return call.unknown();
    }
    let mut joined = String::new();
    let mut separator = "";
    for position in 1..call.arguments.len() {
        for (index, item) in call.items(position).iter().enumerate() {
            let Some(text) = item.as_str() else {
                let list =
                    if call.arguments.len() > 2 { format!(" of list {position}") } else { String::new() };
                let message = format!("element {index}{list} is null; cannot concatenate null values");
                return Err(CallError::argument(position, message));
            };
            push_text(&mut joined, separator)?;
            push_text(&mut joined, text)?;
            separator = call.text(0);
        }
    }
    Ok(joined.into())
}

fn split(call: &mut Call) -> Outcome {
    let separator = call.text(0);
    let text = call.text(1);
    let parts = || text.split(separator).filter(|part| !separator.is_empty() || !part.is_empty());
    for (count, _) in parts().enumerate() {
        check_size(count, 0)?;
    }
    Ok(strings(parts()))
}

fn starts_with(call: &mut Call) -> Outcome {
    let prefix = call.text(1);
    Ok(maybe_bool(match call.arguments[0].refinements() {
        Some(known) => (known.prefix.len() >= prefix.len()).then(|| known.prefix.starts_with(prefix)),
        None => Some(call.text(0).starts_with(prefix)),
    }))
}
