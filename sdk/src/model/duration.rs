//! The durations in a `timeouts` block.

use std::time::Duration;

const UNITS: [(&str, f64); 6] =
    [("ns", 1e-9), ("us", 1e-6), ("ms", 1e-3), ("s", 1.0), ("m", 60.0), ("h", 3600.0)];

pub(crate) const EXPECTED: &str = "must be a duration such as \"30s\" or \"1h30m\"";

/// Reads a duration as Go writes it, which is what Terraform's users know.
pub(crate) fn parse(mut text: &str) -> Option<Duration> {
    if text.is_empty() || text.contains('-') {
        return None;
    }
    let mut seconds = 0.0;
    while !text.is_empty() {
        let (number, rest) = text.split_at(text.find(char::is_alphabetic)?);
        let (unit, scale) = UNITS.iter().find(|(unit, _)| rest.starts_with(unit))?;
        seconds += number.parse::<f64>().ok()? * scale;
        text = &rest[unit.len()..];
    }
    Duration::try_from_secs_f64(seconds).ok()
}

#[test]
fn a_duration_is_read_as_go_writes_it() {
    assert_eq!(parse("1h30m"), Some(Duration::from_secs(5400)));
    assert_eq!(parse("1.5s250ms"), Some(Duration::from_millis(1750)));
    for bad in ["", "10", "m", "1d", "-1s", "1h-30m", "1s ", "99999999999999999999h", "é"] {
        assert_eq!(parse(bad), None, "{bad}");
    }
}
