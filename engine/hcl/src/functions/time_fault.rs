//! What is wrong with a text that is no RFC 3339 timestamp, in Terraform's words.
//!
//! Where a number is out of range, Terraform quotes what follows the number.

use std::ops::RangeInclusive;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Strictness {
    /// Of `formatdate` and `timeadd`.
    Strict,
    /// Of `timecmp`.
    Lenient,
}

pub(super) fn first_fault(text: &str, strictness: Strictness) -> String {
    let mut reader = Reader { rest: text, strictness };
    // Only the calendar can refuse a text whose every part is right.
    reader.timestamp().err().unwrap_or_else(|| "day out of range".into())
}

type Read = Result<(), String>;

fn unusable(text: &str, part: &str) -> String {
    match text {
        "" => format!("end of string before {part}"),
        _ => format!("cannot use {text:?} as {part}"),
    }
}

struct Reader<'a> {
    rest: &'a str,
    strictness: Strictness,
}

impl Reader<'_> {
    fn timestamp(&mut self) -> Read {
        self.number("year", 4..=4, 0..=9999)?;
        self.separator("-")?;
        self.number("month", 2..=2, 1..=12)?;
        self.separator("-")?;
        self.number("day of month", 2..=2, 0..=99)?;
        self.separator("T").map_err(|_| "missing required time introducer 'T'")?;
        let from_hour = self.rest;
        let hour = self.number("hour", 1..=2, 0..=23);
        self.if_strict(hour, "hour must be between 0 and 23 inclusive")?;
        let has_short_hour = from_hour.len() - self.rest.len() == 1;
        self.separator(":")?;
        let minute = self.number("minute", 2..=2, 0..=59);
        self.if_strict(minute, "minute must have exactly two digits")?;
        self.separator(":")?;
        self.number("second", 2..=2, 0..=59)?;
        let has_comma = self.rest.starts_with(',');
        if let Some(fraction) = self.rest.strip_prefix(['.', ','])
            && fraction.starts_with(|character: char| character.is_ascii_digit())
        {
            self.rest = fraction.trim_start_matches(|character: char| character.is_ascii_digit());
        }
        self.offset()?;
        match self.strictness {
            _ if !self.rest.is_empty() => Err(unusable(self.rest, "timestamp segment")),
            Strictness::Strict if has_short_hour => Err("hour must have exactly two digits".into()),
            Strictness::Strict if has_comma => Err(unusable(",", "timestamp segment")),
            _ => Ok(()),
        }
    }

    fn if_strict(&self, read: Read, instead: &str) -> Read {
        read.map_err(|fault| if self.strictness == Strictness::Strict { instead.into() } else { fault })
    }

    fn number(&mut self, part: &str, digits: RangeInclusive<usize>, allowed: RangeInclusive<u32>) -> Read {
        let count = self.rest.bytes().take(*digits.end()).take_while(u8::is_ascii_digit).count();
        if !digits.contains(&count) {
            return Err(unusable(self.rest, part));
        }
        let (number, after) = self.rest.split_at(count);
        self.rest = after;
        if number.parse().is_ok_and(|number| allowed.contains(&number)) {
            Ok(())
        } else {
            Err(unusable(after, part))
        }
    }

    fn separator(&mut self, wanted: &str) -> Read {
        self.rest = self.rest.strip_prefix(wanted).ok_or_else(|| match self.rest {
            "" => format!("end of string where {wanted:?} is expected"),
            found => format!("found {found:?} where {wanted:?} is expected"),
        })?;
        Ok(())
    }

    fn offset(&mut self) -> Read {
        const PART: &str = "UTC offset";
        let written = self.rest;
        if let Some(after) = written.strip_prefix('Z') {
            self.rest = after;
            return Ok(());
        }
        let two_digits = |start: usize| written.get(start..start + 2)?.parse::<u8>().ok();
        let is_signed = written.starts_with(['+', '-']) && written.get(3..4) == Some(":");
        let (true, Some(hours), Some(minutes)) = (is_signed, two_digits(1), two_digits(4)) else {
            return Err(unusable(written, PART));
        };
        self.rest = &written[6..];
        if hours > 24 || minutes > 60 {
            return Err(unusable(self.rest, PART));
        }
        if self.strictness == Strictness::Strict && (hours == 24 || minutes == 60) {
            return Err(unusable(&written[..6], PART));
        }
        Ok(())
    }
}
