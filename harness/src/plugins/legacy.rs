//! The faults that Terraform forgives a provider on the legacy SDK, and mentions only in its log.

use tfacc_proto::message::{Request, Response};
use tfacc_value::Block;

use super::calls::Calls;

/// Makes one note for each attribute of each type.
pub(crate) fn note_faults(
    calls: &Calls,
    type_name: &str,
    block: &Block,
    request: &Request,
    response: &Response,
) {
    let (what, mut faults) = match (request, response) {
        (Request::PlanResourceChange(asked), Response::PlanResourceChange(answer))
            if answer.legacy_type_system && !asked.config.is_null() =>
        {
            (
                "an invalid plan",
                tfacc_engine::plan_faults(block, &asked.prior_state, &asked.config, &answer.planned_state),
            )
        }
        (Request::ApplyResourceChange(asked), Response::ApplyResourceChange(answer))
            if answer.legacy_type_system && !answer.new_state.is_null() =>
        {
            (
                "a result unlike its plan",
                tfacc_engine::apply_faults(block, &asked.planned_state, &answer.new_state),
            )
        }
        _ => return,
    };
    faults.retain(|fault| calls.is_news(format!("{what} {type_name} {}", fault.path)));
    if !faults.is_empty() {
        let faults: String = faults.iter().map(|fault| format!("\n{fault}")).collect();
        calls.note(format!("{type_name} gave {what}, which Terraform forgives only the legacy SDK{faults}"));
    }
}
