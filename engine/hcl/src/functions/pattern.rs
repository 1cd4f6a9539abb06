//! Regular expressions.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, PoisonError};

use regex::{Captures, Regex, RegexBuilder};
use tfacc_value::{Type, Value};

use super::re2::{Fault, Names, translate};
use crate::call::{Call, CallError, Function, Outcome, Parameter, check_size, push_text};

pub(super) fn functions() -> Vec<Function> {
    let parameters = || ["pattern", "string"].map(Parameter::text);
    vec![
        Function::new("regex", parameters(), Type::Dynamic, first_match).returning(match_type),
        Function::new("regexall", parameters(), Type::Dynamic, all_matches)
            .returning(|arguments| match_type(arguments).map(Type::list)),
    ]
}

fn argument(text: &str) -> Result<Arc<Pattern>, CallError> {
    Pattern::get(text).map_err(|Fault { reason, part }| {
        CallError::quoting(format_args!("invalid regexp pattern: {reason} in {part}")).at(0)
    })
}

fn match_type(arguments: &[Value]) -> Result<Type, CallError> {
    let Some(text) = arguments[0].as_str() else { return Ok(Type::Dynamic) };
    let names = &argument(text)?.names;
    match names.iter().flatten().count() {
        _ if names.is_empty() => Ok(Type::String),
        0 => Ok(Type::tuple(vec![Type::String; names.len()])),
        named if named == names.len() => {
            Ok(Type::object(names.iter().flatten().map(|name| (name, Type::String))))
        }
        _ => Err(CallError::argument(
            0,
            "invalid regexp pattern: cannot mix both named and unnamed capture groups",
        )),
    }
}

fn first_match(call: &mut Call) -> Outcome {
    let pattern = argument(call.text(0))?;
    let Some(found) = pattern.regex.captures(call.text(1)) else {
        return Err(CallError::new("pattern did not match any part of the given string"));
    };
    pattern.value(&found, &mut 0)
}

fn all_matches(call: &mut Call) -> Outcome {
    let pattern = argument(call.text(0))?;
    let mut matches = Vec::new();
    let mut bytes = 0;
    for found in pattern.regex.captures_iter(call.text(1)) {
        check_size(matches.len() * found.len(), 0)?;
        matches.push(pattern.value(&found, &mut bytes)?);
    }
    Ok(call.sequence(matches))
}

/// Replaces every match. In the template, `$1`, `$name` and `${name}` stand for groups, and `$$` for `$`.
pub(super) fn replace(text: &str, pattern: &str, template: &str) -> Outcome {
    let pattern = Pattern::get(pattern).map_err(|Fault { reason, part }| {
        CallError::quoting(format_args!("error parsing regexp: {reason}: `{part}`"))
    })?;
    let mut result = String::new();
    let mut copied = 0;
    for found in pattern.regex.captures_iter(text) {
        push_text(&mut result, &text[copied..found.get_match().start()])?;
        copied = found.get_match().end();
        let mut rest = template;
        while let Some((literal, after)) = rest.split_once('$') {
            push_text(&mut result, literal)?;
            let (inserted, after) = match reference(after) {
                Some((name, after)) => (pattern.group(&found, name), after),
                None => ("$", after.strip_prefix('$').unwrap_or(after)),
            };
            push_text(&mut result, inserted)?;
            rest = after;
        }
        push_text(&mut result, rest)?;
    }
    Ok((result + &text[copied..]).into())
}

/// The group's name at the start of `text`, and what follows it.
fn reference(text: &str) -> Option<(&str, &str)> {
    let braced = text.strip_prefix('{');
    let start = braced.unwrap_or(text);
    let rest = start.trim_start_matches(|character: char| character.is_alphanumeric() || character == '_');
    let name = Some(&start[..start.len() - rest.len()]).filter(|name| !name.is_empty())?;
    Some((name, if braced.is_some() { rest.strip_prefix('}')? } else { rest }))
}

struct Pattern {
    regex: Regex,
    names: Names,
}

impl Pattern {
    /// Compiling costs far more than matching, and a loop asks for the same few patterns again and again.
    fn get(text: &str) -> Result<Arc<Self>, Fault> {
        const KEPT: usize = 8;
        static RECENT: Mutex<VecDeque<(String, Arc<Pattern>)>> = Mutex::new(VecDeque::new());
        let recent = || RECENT.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, pattern)) = recent().iter().find(|(source, _)| source == text) {
            return Ok(pattern.clone());
        }
        let pattern = Arc::new(Self::compile(text)?);
        let mut recent = recent();
        recent.truncate(KEPT - 1);
        recent.push_front((text.into(), pattern.clone()));
        Ok(pattern)
    }

    fn compile(text: &str) -> Result<Self, Fault> {
        /// Enough for `\p{L}{1000}`, the longest repetition of the largest class.
        const MOST_BYTES: usize = 64 << 20;
        let (translated, names) = translate(text)?;
        let cause = |error| {
            let is_too_large = matches!(error, regex::Error::CompiledTooBig(_));
            let reason =
                if is_too_large { "expression too large" } else { "invalid or unsupported Perl syntax" };
            Fault { reason, part: text.into() }
        };
        Ok(Self {
            regex: RegexBuilder::new(&translated).size_limit(MOST_BYTES).build().map_err(cause)?,
            names,
        })
    }

    fn group<'a>(&self, found: &Captures<'a>, name: &str) -> &'a str {
        let group = match name.parse::<usize>() {
            Ok(number) if name == "0" || !name.starts_with('0') => found.get(number),
            _ => (1..found.len())
                .filter(|number| self.names[number - 1].as_deref() == Some(name))
                .find_map(|number| found.get(number)),
        };
        group.map_or("", |group| group.as_str())
    }

    /// The match as a string, a tuple or an object. `bytes` counts the text of all matches so far.
    fn value(&self, found: &Captures, bytes: &mut usize) -> Outcome {
        let groups = || found.iter().skip(usize::from(!self.names.is_empty()));
        *bytes += groups().flatten().map(|group| group.len()).sum::<usize>();
        *bytes += self.names.iter().flatten().map(String::len).sum::<usize>();
        check_size(0, *bytes)?;
        let groups =
            groups().map(|group| group.map_or(Value::null(Type::String), |group| group.as_str().into()));
        Ok(match self.names.first() {
            None => found[0].into(),
            Some(None) => Value::tuple(groups),
            Some(Some(_)) => {
                Value::object(self.names.iter().flatten().zip(groups).collect::<BTreeMap<_, _>>())
            }
        })
    }
}
