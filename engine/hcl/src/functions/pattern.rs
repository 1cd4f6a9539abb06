//! Regular expressions. Terraform's are RE2's, so a pattern is first rewritten in the regex crate's syntax.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, PoisonError};

use regex::{Captures, Regex, RegexBuilder};
use tfacc_value::{Type, Value};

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
    Pattern::get(text)
        .map_err(|error| CallError::argument(0, format_args!("invalid regexp pattern: {error}")))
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
    let found = pattern.regex.captures(call.text(1));
    pattern.value(
        &found.ok_or_else(|| CallError::new("pattern did not match any part of the given string"))?,
        &mut 0,
    )
}

fn all_matches(call: &mut Call) -> Outcome {
    let (pattern, mut matches, mut bytes) = (argument(call.text(0))?, Vec::new(), 0);
    for found in pattern.regex.captures_iter(call.text(1)) {
        check_size(matches.len() * found.len(), 0)?;
        matches.push(pattern.value(&found, &mut bytes)?);
    }
    Ok(call.sequence(matches))
}

/// Replaces every match. In the template, `$1`, `$name` and `${name}` stand for groups, and `$$` for `$`.
pub(super) fn replace(text: &str, pattern: &str, template: &str) -> Outcome {
    let pattern = Pattern::get(pattern)
        .map_err(|error| CallError::new(format_args!("error parsing regexp: {error}")))?;
    let (mut result, mut copied) = (String::new(), 0);
    for found in pattern.regex.captures_iter(text) {
        push_text(&mut result, &text[copied..found.get_match().start()])?;
        copied = found.get_match().end();
        let mut rest = template;
        while let Some((literal, after)) = rest.split_once('$') {
            push_text(&mut result, literal)?;
            let inserted;
            (inserted, rest) = match reference(after) {
                Some((name, after)) => (pattern.group(&found, name), after),
                None => ("$", after.strip_prefix('$').unwrap_or(after)),
            };
            push_text(&mut result, inserted)?;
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

/// The name of each group. They are kept apart from the regex, since RE2 lets them repeat or start with a digit.
type Names = Vec<Option<String>>;

struct Pattern {
    regex: Regex,
    names: Names,
}

impl Pattern {
    /// Compiling costs far more than matching, and a loop asks for the same few patterns again and again.
    fn get(text: &str) -> Result<Arc<Self>, String> {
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

    fn compile(text: &str) -> Result<Self, String> {
        /// Enough for `\p{L}{1000}`, the longest repetition of the largest class.
        const MOST_BYTES: usize = 64 << 20;
        let (translated, names) = translate(text)?;
        // All but the last line of the error quotes the rewritten pattern.
        let cause = |error: regex::Error| {
            error.to_string().lines().last().unwrap_or_default().trim_start_matches("error: ").to_owned()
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

fn literal(character: char) -> String {
    if character.is_alphanumeric() { character.into() } else { format!("\\x{{{:x}}}", character as u32) }
}

/// Takes the text up to `end`, and `end` too.
fn until<'a>(rest: &mut &'a str, end: &str) -> Option<&'a str> {
    let taken;
    (taken, *rest) = rest.split_once(end)?;
    Some(taken)
}

fn next(rest: &mut &str) -> Option<char> {
    let first = rest.chars().next()?;
    *rest = &rest[first.len_utf8()..];
    Some(first)
}

fn eat(rest: &mut &str, prefix: &str) -> bool {
    rest.strip_prefix(prefix).map(|after| *rest = after).is_some()
}

fn translate(mut rest: &str) -> Result<(String, Names), &'static str> {
    const LONGEST: usize = 64 << 10;
    if rest.len() > LONGEST {
        return Err("it is longer than the limit of 64 KiB");
    }
    let (rest, mut result, mut names, mut repeated) = (&mut rest, String::new(), Names::new(), false);
    while let Some(character) = next(rest) {
        let repetition = match character {
            '*' | '+' | '?' => Some(character.to_string()),
            '{' => counts(rest)?,
            _ => None,
        };
        if std::mem::replace(&mut repeated, repetition.is_some()) && repeated {
            return Err("invalid nested repetition operator");
        }
        result += &match character {
            _ if repeated => repetition.unwrap_or_default() + if eat(rest, "?") { "?" } else { "" },
            '.' | '^' | '$' | '|' | ')' => character.into(),
            '(' => group(rest, &mut names)?,
            '[' => class(rest)?,
            '\\' if eat(rest, "Q") => {
                until(rest, "\\E").unwrap_or_else(|| std::mem::take(rest)).chars().map(literal).collect()
            }
            '\\' if rest.starts_with(['b', 'B', 'A', 'z']) => {
                format!("(?-u:\\{})", next(rest).unwrap_or_default())
            }
            '\\' => named_class(rest).map_or_else(|| escaped(rest).map(literal), Ok)?,
            _ => literal(character),
        };
    }
    Ok((result, names))
}

/// The repetition that follows a `{`. Where none does, the brace is a character like any other.
fn counts(rest: &mut &str) -> Result<Option<String>, &'static str> {
    let mut after = rest.trim_start_matches(|character: char| character.is_ascii_digit() || character == ',');
    let inside = &rest[..rest.len() - after.len()];
    let (least, most) = inside.split_once(',').unwrap_or((inside, ""));
    let is_count = |text: &str| !text.contains(',') && (text == "0" || !text.starts_with('0'));
    if least.is_empty() || !is_count(least) || !is_count(most) || !eat(&mut after, "}") {
        return Ok(None);
    }
    if [least, most]
        .iter()
        .any(|count| !count.is_empty() && !count.parse::<u16>().is_ok_and(|count| count <= 1000))
    {
        return Err("invalid repeat count");
    }
    *rest = after;
    Ok(Some(format!("{{{inside}}}")))
}

/// What follows a `(`.
fn group(rest: &mut &str, names: &mut Names) -> Result<String, &'static str> {
    if eat(rest, "?P<") || eat(rest, "?<") {
        let valid = |name: &&str| {
            !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        };
        names.push(Some(until(rest, ">").filter(valid).ok_or("invalid named capture")?.into()));
    } else if eat(rest, "?") {
        let after = rest.trim_start_matches(['i', 'm', 's', 'U', '-']);
        let flags = &rest[..rest.len() - after.len()];
        *rest = after;
        let end =
            next(rest).filter(|end| matches!(end, ':' | ')')).ok_or("invalid or unsupported Perl syntax")?;
        return Ok(if flags.is_empty() && end == ')' { String::new() } else { format!("(?{flags}{end}") });
    } else {
        names.push(None);
    }
    Ok("(".into())
}

/// What follows a `[`. In RE2 classes do not nest, and have no operators.
fn class(rest: &mut &str) -> Result<String, &'static str> {
    let open = if eat(rest, "^") { "[^" } else { "[" };
    let mut members = String::new();
    let single = |rest: &mut &str| match next(rest).ok_or("missing closing ]")? {
        '\\' => escaped(rest).map(literal),
        character => Ok(literal(character)),
    };
    while members.is_empty() || !eat(rest, "]") {
        let mut ahead = *rest;
        let posix = if eat(&mut ahead, "[:") { until(&mut ahead, ":]") } else { None };
        if let Some(name) = posix {
            let known = "alnum alpha ascii blank cntrl digit graph lower print punct space upper word xdigit";
            if !known.split(' ').any(|known| known == name.strip_prefix('^').unwrap_or(name)) {
                return Err("invalid character class range");
            }
            (members, *rest) = (format!("{members}[:{name}:]"), ahead);
        } else if let Some(class) = eat(&mut ahead, "\\").then(|| named_class(&mut ahead)).flatten() {
            (members, *rest) = (members + &class, ahead);
        } else {
            members += &single(rest)?;
            if !rest.starts_with("-]") && eat(rest, "-") {
                members = members + "-" + &single(rest)?;
            }
        }
    }
    Ok(format!("{open}{members}]"))
}

/// The class that follows a backslash. RE2's `\d`, `\s` and `\w` hold ASCII only.
fn named_class(rest: &mut &str) -> Option<String> {
    let mut after = *rest;
    let letter = next(&mut after)?;
    let mut negated = letter.is_ascii_uppercase();
    let members = match letter.to_ascii_lowercase() {
        'd' => "0-9".into(),
        's' => r"\t\n\f\r ".into(),
        'w' => "0-9A-Za-z_".into(),
        'p' if eat(&mut after, "{") => {
            negated ^= eat(&mut after, "^");
            format!("\\p{{{}}}", until(&mut after, "}")?)
        }
        'p' => format!("\\p{}", next(&mut after)?),
        _ => return None,
    };
    *rest = after;
    Some(format!("[{}{members}]", if negated { "^" } else { "" }))
}

/// The character that follows a backslash.
fn escaped(rest: &mut &str) -> Result<char, &'static str> {
    let code = |digits: &str, radix| {
        char::from_u32(u32::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?)
    };
    let octal = rest.bytes().take(3).take_while(|byte| (b'0'..=b'7').contains(byte)).count();
    let take = |rest: &mut &str, length, radix| {
        let digits;
        (digits, *rest) = rest.split_at_checked(length)?;
        code(digits, radix)
    };
    let character = match octal {
        2.. => take(rest, octal, 8),
        _ => match next(rest).ok_or("trailing backslash at end of expression")? {
            'x' if eat(rest, "{") => until(rest, "}").and_then(|digits| code(digits, 16)),
            'x' => take(rest, 2, 16),
            other if other.is_ascii() && !other.is_ascii_alphanumeric() => Some(other),
            other => "0afnrtv"
                .chars()
                .zip("\0\x07\x0c\n\r\t\x0b".chars())
                .find(|(letter, _)| *letter == other)
                .map(|(_, character)| character),
        },
    };
    character.ok_or("invalid escape sequence")
}
