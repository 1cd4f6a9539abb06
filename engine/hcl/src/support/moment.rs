//! Timestamps as Terraform reads and writes them.

use std::sync::LazyLock;

use jiff::civil::DateTime;
use regex::{Captures, Regex};

/// A time of day on a date, and how many minutes that clock is ahead of UTC.
pub(crate) struct Moment {
    pub local: DateTime,
    pub offset: i32,
}

impl Moment {
    /// Reads the groups of a match: year, month, day, hour, minute, second, fraction, and the offset's sign,
    /// hours and minutes. Those that are missing are zero.
    pub fn from_groups(groups: &Captures) -> Option<Self> {
        let text = |group| groups.get(group).map_or("0", |found| found.as_str());
        let small = |group| text(group).parse::<i8>().ok();
        let nanoseconds = format!("{:0<9.9}", text(7)).parse().ok()?;
        let local = DateTime::new(
            text(1).parse().ok()?,
            small(2)?,
            small(3)?,
            small(4)?,
            small(5)?,
            small(6)?,
            nanoseconds,
        );
        let offset_hours = small(9).filter(|hours| *hours <= 24)?;
        let offset_minutes = small(10).filter(|minutes| *minutes <= 60)?;
        let offset = i32::from(offset_hours) * 60 + i32::from(offset_minutes);
        Some(Self { local: local.ok()?, offset: if text(8) == "-" { -offset } else { offset } })
    }

    pub fn parse(text: &str) -> Option<Self> {
        static FORM: LazyLock<Regex> = LazyLock::new(|| {
            let form = r"(?-u)^(\d{4})-(\d\d)-(\d\d)T(\d\d):(\d\d):(\d\d)(?:\.(\d+))?(?:Z|([+-])([01]\d|2[0-3]):([0-5]\d))$";
            Regex::new(form).expect("the pattern is valid")
        });
        Self::from_groups(&FORM.captures(text)?)
    }

    /// `timecmp` takes a little more than the other functions do.
    pub fn parse_leniently(text: &str) -> Option<Self> {
        static FORM: LazyLock<Regex> = LazyLock::new(|| {
            let form =
                r"(?-u)^(\d{4})-(\d\d)-(\d\d)T(\d\d?):(\d\d):(\d\d)(?:[.,](\d+))?(?:Z|([+-])(\d\d):(\d\d))$";
            Regex::new(form).expect("the pattern is valid")
        });
        Self::from_groups(&FORM.captures(text)?)
    }

    /// The offset as text. `utc` is the word for an offset of zero, if it has one.
    fn zone(&self, separator: &str, utc: Option<&str>) -> String {
        if let Some(word) = utc
            && self.offset == 0
        {
            return word.to_owned();
        }
        let sign = if self.offset < 0 { '-' } else { '+' };
        let minutes = self.offset.abs();
        format!("{sign}{:02}{separator}{:02}", minutes / 60, minutes % 60)
    }

    /// RFC 3339, to the second.
    pub fn text(&self) -> String {
        self.text_with_year(self.local.year())
    }

    pub fn text_with_year(&self, year: i16) -> String {
        let sign = if year < 0 { "-" } else { "" };
        format!(
            "{sign}{:04}{}{}",
            year.abs(),
            self.local.strftime("-%m-%dT%H:%M:%S"),
            self.zone(":", Some("Z"))
        )
    }

    /// What `count` times `letter` stands for in a `formatdate` format.
    pub fn field(&self, letter: char, count: usize) -> Option<String> {
        let local = self.local;
        let named = |format| local.strftime(format).to_string();
        let number = |number: i8| format!("{number:0count$}");
        Some(match (letter, count) {
            ('Y', 2) => format!("{:02}", local.year() % 100),
            ('Y', 4) => format!("{:04}", local.year()),
            ('M', 1 | 2) => number(local.month()),
            ('M', 3) => named("%b"),
            ('M', 4) => named("%B"),
            ('D', 1 | 2) => number(local.day()),
            ('E', 3) => named("%a"),
            ('E', 4) => named("%A"),
            ('h', 1 | 2) => number(local.hour()),
            ('H', 1 | 2) => number((local.hour() + 11) % 12 + 1),
            ('A', 2) => named("%p"),
            ('a', 2) => named("%P"),
            ('m', 1 | 2) => number(local.minute()),
            ('s', 1 | 2) => number(local.second()),
            ('Z', 1) => self.zone(":", Some("Z")),
            ('Z', 3) => self.zone("", Some("UTC")),
            ('Z', 4) => self.zone("", None),
            ('Z', 5) => self.zone(":", None),
            _ => return None,
        })
    }
}
