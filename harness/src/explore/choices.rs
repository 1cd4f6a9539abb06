//! What the user asks of `tfacc explore`.

use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use crate::report::Check;
use crate::settings::parse_duration;

/// How much to spend on each example.
#[derive(Clone, Copy)]
pub enum Budget {
    /// This many scenarios are run.
    Scenarios(usize),
    /// No scenario begins after this time.
    Time(Duration),
}

impl FromStr for Budget {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.parse() == Ok(0_usize) {
            return Err("a budget of no scenarios would explore nothing".into());
        }
        let budget = text.parse().map(Self::Scenarios).or_else(|_| parse_duration(text).map(Self::Time));
        budget.map_err(|_| format!("{text:?} is neither a number of scenarios nor a time such as 10m"))
    }
}

/// The options that `tfacc explore` has beyond those of `tfacc run`.
#[derive(Default)]
pub struct Choices {
    /// The checks to derive. All, if it is empty.
    pub checks: Vec<Check>,
    /// The limit for each example.
    pub budget: Option<Budget>,
    /// An older release for `upgrade`, and the provider's name if it was given.
    pub from: Option<(Option<String>, PathBuf)>,
    /// The folder for the cases that repeat findings.
    pub out: Option<PathBuf>,
    /// Whether to only list the scenarios.
    pub list: bool,
}

impl Choices {
    pub(super) fn include(&self, check: Check) -> bool {
        let is_possible = check != Check::Upgrade || self.from.is_some();
        is_possible && (self.checks.is_empty() || self.checks.contains(&check))
    }
}
