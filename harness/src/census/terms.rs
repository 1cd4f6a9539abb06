//! What the user has said about leaks, for one case.

use std::time::Duration;

use leakcheck::Allowance;

use super::adoption::Adoption;
use super::lifetime::Reads;
use crate::case::builder::Case;
use crate::settings::Settings;

/// Whether what HashiCorp's Go SDK leaks fails a step.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Strictness {
    Lenient,
    Strict,
}

impl Strictness {
    pub fn of(settings: &Settings) -> Self {
        if settings.strict { Self::Strict } else { Self::Lenient }
    }
}

pub(crate) struct Terms {
    pub(super) grace: Duration,
    pub(super) stop_wait: Duration,
    /// The case's own, then the suite's.
    pub(super) allowances: Vec<Allowance>,
    /// Only these can be called stale by one case.
    pub(super) own_allowances: Vec<Allowance>,
    pub(super) strictness: Strictness,
    pub(super) adoption: Adoption,
    pub(super) reads: Reads,
}

impl Terms {
    pub fn new(case: &Case, name: &str, settings: &Settings) -> Self {
        Self {
            grace: case.grace.unwrap_or(settings.grace),
            stop_wait: settings.stop_wait,
            allowances: [&case.allowances[..], &settings.allowances].concat(),
            own_allowances: case.allowances.clone(),
            strictness: if case.strict { Strictness::Strict } else { Strictness::of(settings) },
            adoption: Adoption::new(settings, name),
            reads: if settings.repeat_reads { Reads::Repeatable } else { Reads::Unrepeatable },
        }
    }
}
