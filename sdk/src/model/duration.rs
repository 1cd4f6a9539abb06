//! Durations, as attributes and in a `timeouts` block.

use std::time::Duration;

use tfacc_value::{Error, Type, Value};

use super::convert::Convert;
use super::field::Field;

const UNITS: [(&str, f64); 7] =
    [("µs", 1e-6), ("ns", 1e-9), ("us", 1e-6), ("ms", 1e-3), ("s", 1.0), ("m", 60.0), ("h", 3600.0)];

pub(crate) const EXPECTED: &str = "must be a duration such as \"30s\" or \"1h30m\"";

/// Reads a duration as Go writes it, which is what Terraform's users know.
pub(crate) fn parse(mut text: &str) -> Option<Duration> {
    if text.is_empty() || text.contains('-') {
        return None;
    }
    if text == "0" {
        return Some(Duration::ZERO);
    }
    let mut total = Duration::ZERO;
    while !text.is_empty() {
        let (number, rest) = text.split_at(text.find(char::is_alphabetic)?);
        let (unit, scale) = UNITS.iter().find(|(unit, _)| rest.starts_with(unit))?;
        total = total.checked_add(Duration::try_from_secs_f64(number.parse::<f64>().ok()? * scale).ok()?)?;
        text = &rest[unit.len()..];
    }
    Some(total)
}

/// As people write it: `1h30m`, where Go has `1h30m0s`.
fn write(duration: Duration) -> String {
    let hours = duration.as_secs() / 3600;
    let minutes = duration.as_secs() / 60 % 60;
    let seconds = format!("{}.{:09}", duration.as_secs() % 60, duration.subsec_nanos());
    let seconds = seconds.trim_end_matches('0').trim_end_matches('.');
    let parts = [format!("{hours}h"), format!("{minutes}m"), format!("{seconds}s")];
    let text: String =
        parts.into_iter().filter(|part| !matches!(part.as_str(), "0h" | "0m" | "0s")).collect();
    if text.is_empty() { "0s".into() } else { text }
}

/// A string such as `"1h30m"`. Two spellings of one length of time are no change.
impl Convert for Duration {
    fn ty() -> Type {
        Type::String
    }

    fn field() -> Field {
        Field::new(Type::String).same(Self::eq)
    }

    fn from_value(value: &Value) -> Result<Self, Error> {
        value.as_str().and_then(parse).ok_or_else(|| Error::new(EXPECTED))
    }

    fn to_value(&self) -> Value {
        Value::string(write(*self))
    }
}

#[test]
fn a_duration_that_is_written_reads_back() {
    for text in ["0s", "10s", "0.000000001s", "2m", "1h0.5s", "87600h59m59.999999999s"] {
        assert_eq!(parse(text).map(write).as_deref(), Some(text));
    }
}

#[test]
fn a_duration_is_read_as_go_writes_it() {
    assert_eq!(parse("1h30m"), Some(Duration::from_secs(5400)));
    assert_eq!(parse("1.5s250ms"), Some(Duration::from_millis(1750)));
    for bad in ["", "10", "m", "1d", "-1s", "1h-30m", "1s ", "99999999999999999999h", "é"] {
        assert_eq!(parse(bad), None, "{bad}");
    }
}
