//! Functions over RFC 3339 timestamps.

use jiff::SignedDuration;
use tfacc_value::Type;

use super::time_fault::{Strictness, first_fault};
use crate::call::{Call, CallError, Function, Outcome, Parameter, push_text};
use crate::support::moment::Moment;

pub(super) fn functions() -> Vec<Function> {
    vec![
        Function::textual("formatdate", &["format", "time"], format_date),
        Function::textual("timeadd", &["timestamp", "duration"], add).nullable(),
        Function::new("timecmp", ["timestamp_a", "timestamp_b"].map(Parameter::text), Type::Number, compare),
    ]
}

fn moment(text: &str, strictness: Strictness) -> Result<Moment, CallError> {
    const INVALID: &str = "not a valid RFC3339 timestamp";
    let parsed = match strictness {
        Strictness::Strict => Moment::parse(text),
        Strictness::Lenient => Moment::parse_leniently(text),
    };
    parsed.ok_or_else(|| {
        CallError::new(format_args!("{INVALID}: {}", first_fault(text, strictness))).or_if_sensitive(INVALID)
    })
}

fn not_a_verb(verb: &str) -> CallError {
    let rule = match verb.chars().next() {
        Some('Y') => r#": year must either be "YY" or "YYYY""#,
        Some('M') => r#": month must be "M", "MM", "MMM", or "MMMM""#,
        Some('D') => r#": day of month must either be "D" or "DD""#,
        Some('E') => r#": day of week must either be "EEE" or "EEEE""#,
        Some('h') => r#": 24-hour must either be "h" or "hh""#,
        Some('H') => r#": 12-hour must either be "H" or "HH""#,
        Some('A') => r#": must be "AA""#,
        Some('a') => r#": must be "aa""#,
        Some('m') => r#": minute must either be "m" or "mm""#,
        Some('s') => r#": second must either be "s" or "ss""#,
        Some('Z') => ": timezone must be Z, ZZZZ, or ZZZZZ",
        _ => "",
    };
    CallError::quoting(format_args!("invalid date format verb {verb:?}{rule}")).at(0)
}

fn format_date(call: &mut Call) -> Outcome {
    let moment = moment(call.text(1), Strictness::Strict).map_err(|error| error.at(1))?;
    let mut result = String::new();
    let mut rest = call.text(0);
    while let Some(first) = rest.chars().next() {
        if let Some(after) = rest.strip_prefix("''") {
            result.push('\'');
            rest = after;
        } else if first == '\'' {
            result +=
                &take_quoted(&mut rest).ok_or_else(|| CallError::argument(0, "unterminated literal '"))?;
        } else if first.is_ascii_alphabetic() {
            let after = rest.trim_start_matches(first);
            let verb = &rest[..rest.len() - after.len()];
            let field = moment.field(first, verb.len()).ok_or_else(|| not_a_verb(verb))?;
            push_text(&mut result, &field)?;
            rest = after;
        } else {
            result.push(first);
            rest = &rest[first.len_utf8()..];
        }
    }
    Ok(result.into())
}

/// Takes a literal in single quotes. A doubled quote reads as the end of one piece and the start of the next.
fn take_quoted(rest: &mut &str) -> Option<String> {
    let mut pieces = Vec::new();
    while let Some(inside) = rest.strip_prefix('\'') {
        // Terraform lets a doubled quote end the format.
        let ends_doubled = inside.is_empty() && !pieces.is_empty();
        let (piece, after) = if ends_doubled { ("", "") } else { inside.split_once('\'')? };
        pieces.push(piece);
        *rest = after;
    }
    Some(pieces.join("'"))
}

const SECOND: i128 = 1_000_000_000;

fn nanoseconds_in(unit: &str) -> Option<i128> {
    Some(match unit {
        "ns" => 1,
        "us" | "\u{b5}s" | "\u{3bc}s" => 1000,
        "ms" => 1_000_000,
        "s" => SECOND,
        "m" => 60 * SECOND,
        "h" => 3600 * SECOND,
        _ => return None,
    })
}

/// A duration such as `-1h30.5m`, in nanoseconds.
fn parse_duration(text: &str) -> Option<i64> {
    let mut rest = text.strip_prefix(['-', '+']).unwrap_or(text);
    let numeric = |character: char| character.is_ascii_digit() || character == '.';
    let mut total = 0i128;
    if rest == "0" {
        return Some(0);
    }
    loop {
        let (number, after) = rest.split_at(rest.find(|character| !numeric(character))?);
        let (unit, after) = after.split_at(after.find(numeric).unwrap_or(after.len()));
        rest = after;
        let unit = nanoseconds_in(unit)?;
        let (units, fraction) = number.split_once('.').unwrap_or((number, ""));
        if fraction.contains('.') || units.len() + fraction.len() == 0 {
            return None;
        }
        let fraction = format!("{fraction:0<18.18}").parse::<i128>().ok()?;
        total +=
            i128::from(format!("0{units}").parse::<u64>().ok()?) * unit + fraction * unit / SECOND.pow(2);
        let signed = i64::try_from(if text.starts_with('-') { -total } else { total }).ok()?;
        if rest.is_empty() {
            return Some(signed);
        }
    }
}

fn not_a_duration(text: &str) -> CallError {
    let is_numeric = |character: char| character.is_ascii_digit() || character == '.';
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let mut units = unsigned.split(is_numeric).filter(|unit| !unit.is_empty());
    let fault = match units.find(|unit| nanoseconds_in(unit).is_none()) {
        _ if !unsigned.starts_with(is_numeric) => "invalid".into(),
        Some(unit) => format!("unknown unit {unit:?} in"),
        None if unsigned.ends_with(is_numeric) => "missing unit in".into(),
        None => "invalid".into(),
    };
    CallError::quoting(format_args!("time: {fault} duration {text:?}"))
}

fn add(call: &mut Call) -> Outcome {
    /// The calendar repeats after this many years. Adding that much earlier reaches past jiff's year 9999.
    const CYCLE: i16 = 400;
    let moment = moment(call.text(0), Strictness::Strict)?;
    let duration = parse_duration(call.text(1)).ok_or_else(|| not_a_duration(call.text(1)))?;
    let earlier = moment.local.with().year(moment.local.year() - CYCLE).build().map_err(CallError::new)?;
    let local = earlier.checked_add(SignedDuration::from_nanos(duration)).map_err(CallError::new)?;
    Ok(Moment { local, ..moment }.text_with_year(local.year() + CYCLE).into())
}

fn compare(call: &mut Call) -> Outcome {
    let argument =
        |position| moment(call.text(position), Strictness::Lenient).map_err(|error| error.at(position));
    let a = argument(0)?;
    let b = argument(1)?;
    let apart = a.local.duration_since(b.local) - SignedDuration::from_mins((a.offset - b.offset).into());
    Ok(apart.signum().into())
}
