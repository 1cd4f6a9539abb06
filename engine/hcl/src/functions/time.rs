//! Functions over RFC 3339 timestamps.

use jiff::SignedDuration;
use tfacc_value::Type;

use crate::call::{Call, CallError, Function, Outcome, Parameter, push_text};
use crate::support::moment::Moment;

pub(super) fn functions() -> Vec<Function> {
    vec![
        Function::textual("formatdate", &["format", "time"], format_date),
        Function::textual("timeadd", &["timestamp", "duration"], add).nullable(),
        Function::new("timecmp", ["timestamp_a", "timestamp_b"].map(Parameter::text), Type::Number, compare),
    ]
}

const INVALID: &str = "not a valid RFC3339 timestamp";

fn format_date(call: &mut Call) -> Outcome {
    let moment = Moment::parse(call.text(1)).ok_or_else(|| CallError::argument(1, INVALID))?;
    let format = call.text(0);
    let mut result = String::new();
    let mut rest = format;
    while let Some(first) = rest.chars().next() {
        if let Some(after) = rest.strip_prefix("''") {
            result.push('\'');
            rest = after;
        } else if first == '\'' {
            result +=
                &take_quoted(&mut rest).ok_or_else(|| CallError::argument(0, "unterminated literal '"))?;
        } else if first.is_ascii_alphabetic() {
            let after = rest.trim_start_matches(first);
            let Some(field) = moment.field(first, rest.len() - after.len()) else {
                let offset = format.len() - rest.len();
                return Err(CallError::argument(
                    0,
                    format_args!("invalid date format verb at offset {offset}"),
                ));
            };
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

/// A duration such as `-1h30.5m`, in nanoseconds.
fn parse_duration(text: &str) -> Option<i64> {
    const SECOND: i128 = 1_000_000_000;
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
        let unit = match unit {
            "ns" => 1,
            "us" | "\u{b5}s" | "\u{3bc}s" => 1000,
            "ms" => 1_000_000,
            "s" => SECOND,
            "m" => 60 * SECOND,
            "h" => 3600 * SECOND,
            _ => return None,
        };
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

fn add(call: &mut Call) -> Outcome {
    /// The calendar repeats after this many years. Adding that much earlier reaches past jiff's year 9999.
    const CYCLE: i16 = 400;
    let moment = Moment::parse(call.text(0)).ok_or_else(|| CallError::new(INVALID))?;
    let duration = parse_duration(call.text(1))
        .ok_or_else(|| CallError::new("invalid duration; it must be like \"1h30m\", and under 292 years"))?;
    let earlier = moment.local.with().year(moment.local.year() - CYCLE).build().map_err(CallError::new)?;
    let local = earlier.checked_add(SignedDuration::from_nanos(duration)).map_err(CallError::new)?;
    Ok(Moment { local, ..moment }.text_with_year(local.year() + CYCLE).into())
}

fn compare(call: &mut Call) -> Outcome {
    let moment = |position| {
        Moment::parse_leniently(call.text(position)).ok_or_else(|| CallError::argument(position, INVALID))
    };
    let a = moment(0)?;
    let b = moment(1)?;
    let apart = a.local.duration_since(b.local) - SignedDuration::from_mins((a.offset - b.offset).into());
    Ok(apart.signum().into())
}
