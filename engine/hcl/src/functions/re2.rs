//! Rewriting a pattern from RE2's syntax, which Terraform has, to that of the regex crate.

/// The name of each group. They are kept apart from the regex, since RE2 lets them repeat or start with a digit.
pub(super) type Names = Vec<Option<String>>;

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

pub(super) fn translate(mut rest: &str) -> Result<(String, Names), &'static str> {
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
