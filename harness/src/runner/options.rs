//! Where the options of `tfacc run` meet what a case says. Neither gives way in silence.

use crate::case::Sited;
use crate::case::builder::Case;
use crate::case::provider::{Origin, Place, Provider};
use crate::case::step::{StepSpec, Task};

/// An option that sets a time, for which a case may have its own.
#[derive(Clone, Copy, PartialEq)]
pub enum TimeOption {
    /// `--grace`.
    Grace,
    /// `--step-timeout`.
    StepTimeout,
    /// `--case-timeout`.
    CaseTimeout,
}

/// The case's own time holds, since it knows how slow its API is.
pub(super) fn warn_of_overruled(case: &mut Case, given: &[TimeOption]) {
    for option in given {
        let (flag, is_overruled) = match option {
            TimeOption::Grace => ("--grace", case.grace.is_some()),
            TimeOption::StepTimeout => {
                ("--step-timeout", case.steps.iter().any(|step| step.timeout.is_some()))
            }
            TimeOption::CaseTimeout => ("--case-timeout", case.timeout.is_some()),
        };
        if is_overruled {
            case.warnings.push(format!("a time in tfacc.hcl holds in place of {flag}"));
        }
    }
}

/// Makes the binaries among `given` the ones under test. A step may still have its own, such as an older release.
pub(super) fn put_under_test(case: &mut Case, given: &[Origin]) {
    for origin in given.iter().filter(|origin| matches!(origin.place, Place::Binary(_))) {
        let name = &origin.name;
        let is_rival = |provider: &Provider| {
            provider.origin.name.eq_ignore_ascii_case(name) && provider.origin.place != origin.place
        };
        if !case.steps.is_empty() && case.steps.iter().all(|step| step.providers.iter().any(is_rival)) {
            let fault = format!(
                "every step has its own provider {name}, so the one given with --provider would not be tested"
            );
            case.faults.push(Sited::at(&case.site, fault));
        }
        if case.providers.iter().any(is_rival) {
            case.warnings
                .push(format!("--provider {name} is tested in place of the one that tfacc.hcl names"));
            case.providers.push(Provider { origin: origin.clone(), served: None });
        }
    }
}

pub(super) fn add_growth_step(case: &mut Case, rounds: usize) {
    if !case.steps.iter().any(|step| step.config.is_some() && !step.expects_error()) {
        return case.warnings.push("--growth has nothing to plan, since every step expects an error".into());
    }
    let step = StepSpec::new("--growth".into(), Task::Growth { rounds, max_bytes_per_round: None }, None);
    case.steps.push(StepSpec { name: Some("--growth".into()), ..step });
}
