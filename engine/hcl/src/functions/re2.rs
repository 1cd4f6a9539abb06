//! Rewriting a pattern from RE2's syntax, which Terraform has, to that of the regex crate.

/// The name of each group. They are kept apart from the regex, since RE2 lets them repeat or start with a digit.
pub(super) type Names = Vec<Option<String>>;

fn literal(character: char) -> String {
    if character.is_alphanumeric() { character.into() } else { format!("\\x{{{:x}}}", character as u32) }
}

/// Takes the text up to `end`, and `end` too.
fn until<'a>(rest: &mut &'a str, end: &str) -> Option<&'a str> {
    let (taken, after) = rest.split_once(end)?;
    *rest = after;
    Some(taken)
}

fn next(rest: &mut &str) -> Option<char> {
    let first = rest.chars().next()?;
    *rest = &rest[first.len_utf8()..];
    Some(first)
}

/// Takes `prefix`, and tells whether it was there.
fn eat(rest: &mut &str, prefix: &str) -> bool {
    let Some(after) = rest.strip_prefix(prefix) else { return false };
    *rest = after;
    true
}

/// Why a pattern is refused, and the part of it that RE2 blames.
pub(super) struct Fault {
    pub reason: &'static str,
    pub part: String,
}

type Read<T> = Result<T, Fault>;

/// A fault in the text from `start` up to `rest`, which are both ends of the pattern.
fn fault(reason: &'static str, start: &str, rest: &str) -> Fault {
    Fault { reason, part: start[..start.len() - rest.len()].into() }
}

pub(super) fn translate(pattern: &str) -> Read<(String, Names)> {
    const LONGEST: usize = 64 << 10;
    if pattern.len() > LONGEST {
        return Err(fault("it is longer than the limit of 64 KiB", "", ""));
    }
    let rest = &mut &*pattern;
    let mut result = String::new();
    let mut names = Names::new();
    // Where the last thing began, if it was a repetition.
    let mut last_repetition = None;
    let mut has_operand = false;
    let mut open_groups = 0usize;
    loop {
        let start = *rest;
        let Some(character) = next(rest) else { break };
        let repetition = match character {
            '*' | '+' | '?' => Some(character.to_string()),
            '{' => counts(start, rest)?,
            _ => None,
        };
        if let Some(repetition) = &repetition {
            result += repetition;
            if eat(rest, "?") {
                result.push('?');
            }
            if let Some(earlier) = last_repetition {
                return Err(fault("invalid nested repetition operator", earlier, rest));
            }
            if !has_operand {
                return Err(fault("missing argument to repetition operator", start, rest));
            }
        } else {
            let atom = atom(start, rest, &mut names)?;
            let opens = character == '(' && !atom.is_empty() && !atom.ends_with(')');
            open_groups += usize::from(opens);
            if character == ')' {
                open_groups = open_groups.checked_sub(1).ok_or_else(|| fault("unexpected )", pattern, ""))?;
            }
            has_operand = !opens && character != '|';
            result += &atom;
        }
        last_repetition = repetition.map(|_| start);
    }
    if open_groups > 0 {
        return Err(fault("missing closing )", pattern, ""));
    }
    Ok((result, names))
}

/// What begins at `start`, and is no repetition. Its first character has been read.
fn atom(start: &str, rest: &mut &str, names: &mut Names) -> Read<String> {
    let first = start.chars().next().unwrap_or_default();
    Ok(match first {
        '.' | '^' | '$' | '|' | ')' => first.into(),
        '(' => group(start, rest, names)?,
        '[' => class(start, rest)?,
        '\\' if eat(rest, "Q") => {
            until(rest, "\\E").unwrap_or_else(|| std::mem::take(rest)).chars().map(literal).collect()
        }
        '\\' if rest.starts_with(['b', 'B', 'A', 'z']) => {
            format!("(?-u:\\{})", next(rest).unwrap_or_default())
        }
        '\\' => match named_class(start, rest)? {
            Some(class) => class,
            None => literal(escaped(start, rest)?),
        },
        _ => literal(first),
    })
}

/// The repetition that follows a `{`. Where none does, the brace is a character like any other.
fn counts(start: &str, rest: &mut &str) -> Read<Option<String>> {
    let mut after = rest.trim_start_matches(|character: char| character.is_ascii_digit() || character == ',');
    let inside = &rest[..rest.len() - after.len()];
    let (least, most) = inside.split_once(',').unwrap_or((inside, ""));
    let is_count = |text: &str| !text.contains(',') && (text == "0" || !text.starts_with('0'));
    if least.is_empty() || !is_count(least) || !is_count(most) || !eat(&mut after, "}") {
        return Ok(None);
    }
    let is_small = |count: &str| count.is_empty() || count.parse::<u16>().is_ok_and(|count| count <= 1000);
    let is_backward =
        least.parse::<u16>().ok().zip(most.parse().ok()).is_some_and(|(least, most)| least > most);
    if !is_small(least) || !is_small(most) || is_backward {
        return Err(fault("invalid repeat count", start, after));
    }
    *rest = after;
    Ok(Some(format!("{{{inside}}}")))
}

/// What follows a `(`.
fn group(start: &str, rest: &mut &str, names: &mut Names) -> Read<String> {
    if eat(rest, "?P<") || eat(rest, "?<") {
        let valid = |name: &&str| {
            !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        };
        let name = until(rest, ">").ok_or_else(|| fault("invalid named capture", start, ""))?;
        if !valid(&name) {
            return Err(fault("invalid named capture", start, rest));
        }
        names.push(Some(name.into()));
    } else if eat(rest, "?") {
        let after = rest.trim_start_matches(['i', 'm', 's', 'U', '-']);
        let flags = &rest[..rest.len() - after.len()];
        *rest = after;
        let Some(end @ (':' | ')')) = next(rest) else {
            return Err(fault("invalid or unsupported Perl syntax", start, rest));
        };
        return Ok(if flags.is_empty() && end == ')' { String::new() } else { format!("(?{flags}{end}") });
    } else {
        names.push(None);
    }
    Ok("(".into())
}

/// What follows a `[`. In RE2 classes do not nest, and have no operators.
fn class(start: &str, rest: &mut &str) -> Read<String> {
    let open = if eat(rest, "^") { "[^" } else { "[" };
    let mut members = String::new();
    let single = |rest: &mut &str| {
        let here = *rest;
        match next(rest).ok_or_else(|| fault("missing closing ]", start, ""))? {
            '\\' => escaped(here, rest),
            character => Ok(character),
        }
    };
    while members.is_empty() || !eat(rest, "]") {
        let member = *rest;
        let mut ahead = *rest;
        let posix = if eat(&mut ahead, "[:") { until(&mut ahead, ":]") } else { None };
        if let Some(name) = posix {
            let known = "alnum alpha ascii blank cntrl digit graph lower print punct space upper word xdigit";
            if !known.split(' ').any(|known| known == name.strip_prefix('^').unwrap_or(name)) {
                return Err(fault(INVALID_RANGE, member, ahead));
            }
            members += &format!("[:{name}:]");
            *rest = ahead;
        } else if eat(&mut ahead, "\\")
            && let Some(class) = named_class(member, &mut ahead)?
        {
            members += &class;
            *rest = ahead;
        } else {
            let low = single(rest)?;
            members += &literal(low);
            if !rest.starts_with("-]") && eat(rest, "-") {
                let high = single(rest)?;
                if high < low {
                    return Err(fault(INVALID_RANGE, member, rest));
                }
                members = members + "-" + &literal(high);
            }
        }
    }
    Ok(format!("{open}{members}]"))
}

const INVALID_RANGE: &str = "invalid character class range";

/// The class that follows the backslash at `start`, if one does.
fn named_class(start: &str, rest: &mut &str) -> Read<Option<String>> {
    let Some(class) = translate_class(rest) else { return Ok(None) };
    if class.contains("\\p") && regex::Regex::new(&class).is_err() {
        return Err(fault(INVALID_RANGE, start, rest));
    }
    Ok(Some(class))
}

/// RE2's `\d`, `\s` and `\w` hold ASCII only.
fn translate_class(rest: &mut &str) -> Option<String> {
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

/// The character that follows the backslash at `start`.
fn escaped(start: &str, rest: &mut &str) -> Read<char> {
    if rest.is_empty() {
        return Err(fault("trailing backslash at end of expression", "", ""));
    }
    escaped_character(rest).ok_or_else(|| fault("invalid escape sequence", start, rest))
}

fn escaped_character(rest: &mut &str) -> Option<char> {
    let octal_digits = rest.bytes().take(3).take_while(|byte| (b'0'..=b'7').contains(byte)).count();
    if octal_digits >= 2 {
        return take_code(rest, octal_digits, 8);
    }
    match next(rest)? {
        'x' if eat(rest, "{") => from_code(until(rest, "}")?, 16),
        'x' => take_code(rest, 2, 16),
        '0' => Some('\0'),
        'a' => Some('\x07'),
        'f' => Some('\x0c'),
        'n' => Some('\n'),
        'r' => Some('\r'),
        't' => Some('\t'),
        'v' => Some('\x0b'),
        other => Some(other).filter(|other| other.is_ascii() && !other.is_ascii_alphanumeric()),
    }
}

fn take_code(rest: &mut &str, length: usize, radix: u32) -> Option<char> {
    let (digits, after) = rest.split_at_checked(length)?;
    *rest = after;
    from_code(digits, radix)
}

fn from_code(digits: &str, radix: u32) -> Option<char> {
    if digits.starts_with('+') {
        return None;
    }
    char::from_u32(u32::from_str_radix(digits, radix).ok()?)
}
