//! What `tfacc explore` adds to a report.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::support::text::listed;

/// More about a case that `tfacc explore` has derived. In JSON its fields stand beside the case's own.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Scenario {
    /// The example's directory, as given.
    pub example: String,
    /// What it tries. None for the example itself, which is reported only if it cannot be explored.
    pub check: Option<Check>,
    /// The address of the resource or provider that it is about.
    pub resource: Option<String>,
    /// The argument that it varies, or the attribute at fault, such as `rule.port`.
    pub attribute: Option<String>,
    /// If it failed, what a user of the provider would suffer.
    pub harm: Option<String>,
    /// The directory of a case that repeats the failure.
    pub written_to: Option<PathBuf>,
    /// The name of an earlier scenario that failed for the same cause.
    pub same_as: Option<String>,
}

/// A kind of bug that `tfacc explore` looks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Check {
    /// A read still finds the object after its delete.
    Destroyed,
    /// An import differs from what was created, or plans a change.
    Import,
    /// The read of a deleted object fails, or keeps it in the state.
    Disappears,
    /// A sensitive value reaches a log or a diagnostic.
    SecretInLog,
    /// The state of an older release plans a change.
    Upgrade,
    /// The provider fails while its own configuration is unknown.
    UnknownProviderConfig,
    /// A changed argument is not stored, or changes another.
    Update,
    /// Leaving an argument out crashes, never settles or leaves the old value.
    OmitOptional,
    /// An empty value gives an inconsistent result, or never settles.
    EmptyVsNull,
    /// The provider fails while an argument is unknown.
    UnknownInput,
}

const NAMES: [(Check, &str); 10] = [
    (Check::Destroyed, "destroyed"),
    (Check::Import, "import"),
    (Check::Disappears, "disappears"),
    (Check::SecretInLog, "secret-in-log"),
    (Check::Upgrade, "upgrade"),
    (Check::UnknownProviderConfig, "unknown-provider-config"),
    (Check::Update, "update"),
    (Check::OmitOptional, "omit-optional"),
    (Check::EmptyVsNull, "empty-vs-null"),
    (Check::UnknownInput, "unknown-input"),
];

impl FromStr for Check {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match NAMES.iter().find(|(_, name)| *name == text) {
            Some((check, _)) => Ok(*check),
            None => {
                Err(format!("{text:?} is not a check; there are {}", listed(NAMES.map(|(_, name)| name))))
            }
        }
    }
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let named = NAMES.iter().find(|(check, _)| check == self);
        f.write_str(named.map_or("", |(_, name)| name))
    }
}
