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

pub(super) fn translate(mut pattern: &str) -> Result<(String, Names), &'static str> {
    const LONGEST: usize = 64 << 10;
    if pattern.len() > LONGEST {
        return Err("it is longer than the limit of 64 KiB");
    }
    let rest = &mut pattern;
    let mut result = String::new();
    let mut names = Names::new();
    let mut follows_repetition = false;
    while let Some(character) = next(rest) {
        let repetition = match character {
            '*' | '+' | '?' => Some(character.to_string()),
            '{' => counts(rest)?,
            _ => None,
        };
        match &repetition {
            Some(_) if follows_repetition => return Err("invalid nested repetition operator"),
            Some(repetition) => {
                result += repetition;
                if eat(rest, "?") {
                    result.push('?');
                }
            }
            None => result += &atom(character, rest, &mut names)?,
        }
        follows_repetition = repetition.is_some();
    }
    Ok((result, names))
}

/// What starts with `first`, and is no repetition.
fn atom(first: char, rest: &mut &str, names: &mut Names) -> Result<String, &'static str> {
    Ok(match first {
        '.' | '^' | '$' | '|' | ')' => first.into(),
        '(' => group(rest, names)?,
        '[' => class(rest)?,
        '\\' if eat(rest, "Q") => {
            until(rest, "\\E").unwrap_or_else(|| std::mem::take(rest)).chars().map(literal).collect()
        }
        '\\' if rest.starts_with(['b', 'B', 'A', 'z']) => {
            format!("(?-u:\\{})", next(rest).unwrap_or_default())
        }
        '\\' => match named_class(rest) {
            Some(class) => class,
            None => literal(escaped(rest)?),
        },
        _ => literal(first),
    })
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
    let is_small = |count: &str| count.is_empty() || count.parse::<u16>().is_ok_and(|count| count <= 1000);
    if !is_small(least) || !is_small(most) {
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
            members += &format!("[:{name}:]");
            *rest = ahead;
        } else if eat(&mut ahead, "\\")
            && let Some(class) = named_class(&mut ahead)
        {
            members += &class;
            *rest = ahead;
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
    const INVALID: &str = "invalid escape sequence";
    let octal_digits = rest.bytes().take(3).take_while(|byte| (b'0'..=b'7').contains(byte)).count();
    if octal_digits >= 2 {
        return take_code(rest, octal_digits, 8).ok_or(INVALID);
    }
    match next(rest).ok_or("trailing backslash at end of expression")? {
        'x' if eat(rest, "{") => until(rest, "}").and_then(|digits| from_code(digits, 16)).ok_or(INVALID),
        'x' => take_code(rest, 2, 16).ok_or(INVALID),
        '0' => Ok('\0'),
        'a' => Ok('\x07'),
        'f' => Ok('\x0c'),
        'n' => Ok('\n'),
        'r' => Ok('\r'),
        't' => Ok('\t'),
        'v' => Ok('\x0b'),
        other if other.is_ascii() && !other.is_ascii_alphanumeric() => Ok(other),
        _ => Err(INVALID),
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
