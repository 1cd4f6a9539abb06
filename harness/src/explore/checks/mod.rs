//! The trials of each check, and what their endings mean.

pub(super) mod changes;
mod comparison;
mod import;
pub(super) mod lifecycle;
mod secrets;
mod subject;
pub(super) mod unknowns;

use super::lab::{Ending, Lab, Outcome};
use super::scenario::Planned;
use super::trial::Stage;
use crate::report::Check;

/// `older` is the stage that applies the example with an older release. `destroyed` is judged with the example.
pub(super) fn run(lab: &mut Lab, planned: &Planned, older: Option<Stage>) -> Outcome {
    let resource = planned.resource;
    match (planned.check, &planned.argument, older) {
        (Check::Import, ..) => import::run(lab, resource),
        (Check::Disappears, ..) => lifecycle::disappears(lab, resource),
        (Check::Upgrade, _, Some(older)) => lifecycle::upgrade(lab, resource, older),
        (Check::SecretInLog, ..) => secrets::run(lab),
        (Check::UnknownProviderConfig, argument, _) => {
            unknowns::in_provider(lab, resource, argument.as_ref())
        }
        (Check::UnknownInput, Some(argument), _) => unknowns::in_resource(lab, resource, argument),
        (Check::Update, Some(argument), _) => changes::update(lab, resource, argument),
        (Check::OmitOptional, Some(argument), _) => changes::omit(lab, resource, argument),
        (Check::EmptyVsNull, Some(argument), _) => changes::empty(lab, resource, argument),
        _ => Err(Ending::Skipped("there is nothing to try".into())),
    }
}

/// How the trials of one scenario have gone. It passes if any of them has.
#[derive(Default)]
struct Tally {
    has_passed: bool,
    first_excuse: Option<String>,
}

impl Tally {
    /// Returns whether the trial has passed. A finding ends the scenario.
    fn add(&mut self, outcome: Outcome) -> Result<bool, Ending> {
        match outcome {
            Ok(()) => self.has_passed = true,
            Err(Ending::Skipped(why)) => {
                self.first_excuse.get_or_insert(why);
                return Ok(false);
            }
            Err(ending) => return Err(ending),
        }
        Ok(true)
    }

    fn outcome(self) -> Outcome {
        if self.has_passed {
            return Ok(());
        }
        Err(Ending::Skipped(self.first_excuse.unwrap_or_else(|| "no other value can be derived".into())))
    }
}
