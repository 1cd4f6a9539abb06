//! Checks on what a plan does besides changing resources: the actions that it invokes, and what it puts off.

use tfacc_value::Path;

use super::failure;
use crate::report::Failure;
use crate::support::text::listed;
use crate::view::address;
use crate::view::deferral::Deferral;
use crate::view::plan::Plan;

/// With no `action`, the plan must invoke none.
pub(super) fn check_invoked(plan: &Plan, action: Option<&Path>) -> Result<(), Failure> {
    let invoked = plan.invoked();
    let summary = match action {
        Some(path) if invoked.iter().any(|address| address::same(address, path)) => return Ok(()),
        Some(path) => format!("the plan does not invoke {path}"),
        None if invoked.is_empty() => return Ok(()),
        None => "the plan invokes an action".into(),
    };
    Err(failure(summary, format!("it invokes {}", listed(invoked))))
}

/// With nothing `wanted`, the plan must put nothing off.
pub(super) fn check_deferred(plan: &Plan, wanted: Option<&(Path, Deferral)>) -> Result<(), Failure> {
    let deferred = plan.deferred();
    let summary = match wanted {
        Some((path, reason)) => {
            // Instances that are not known yet have the key `[*]`.
            let is_it = |address: &str| address::same(&address.replace("[*]", ""), path);
            if deferred.iter().any(|it| is_it(it.address) && it.reason == reason.name()) {
                return Ok(());
            }
            format!("the plan does not defer {path} for {reason}")
        }
        None if deferred.is_empty() => return Ok(()),
        None => "the plan defers a change".into(),
    };
    let all = deferred.iter().map(|it| format!("{} for {}", it.address, it.reason));
    Err(failure(summary, format!("it defers {}", listed(all))))
}
