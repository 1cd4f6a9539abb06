//! Holds a step's diagnostics against the errors and warnings that it expects.

use tfacc_value::Severity;

use super::running::Running;
use crate::case::expected::Expected;
use crate::case::step::Task;
use crate::check::Subject;
use crate::report::{DiagnosticReport, Failure, Phase};
use crate::support::text::counted;
use crate::testbed::Halt;

/// Returns how the step has really ended. Only the engine's own errors can be expected ones.
pub(super) fn judge(step: &mut Running, outcome: Result<(), Halt>) -> Result<(), Halt> {
    let failed_in = match outcome {
        Ok(()) => None,
        Err(Halt::Errors(phase)) => Some(phase),
        Err(halt) => return Err(halt),
    };
    let spec = step.spec;
    let said = step.testbed.findings.diagnostics.clone();
    let missing: Vec<_> =
        spec.expected.iter().filter(|(severity, expected)| !is_said(&said, *severity, expected)).collect();
    let lacks_an_error = missing.iter().any(|(severity, _)| *severity == Severity::Error);
    let failed_as_expected = spec.expects_error() && !lacks_an_error;

    if !failed_as_expected && let Some(phase) = failed_in {
        let excuses = &step.case_run.case.skip_on_errors;
        if let Some(excuse) = excuses.iter().find(|excuse| is_said(&said, Severity::Error, excuse)) {
            return Err(Halt::Skipped(format!("step {} met an error {excuse}", step.report.name)));
        }
        if !spec.expects_error() {
            return Err(step.testbed.note(Failure::new(phase, summary_of_errors(&said))));
        }
    }
    for (severity, expected) in missing {
        let what = if *severity == Severity::Error { "an error" } else { "a warning" };
        let has_others = said.iter().any(|diagnostic| diagnostic.severity == *severity);
        let instead = if has_others { "only others" } else { "none" };
        let summary = format!("expected {what} {expected}, but got {instead}");
        step.testbed.note(Failure::new(failed_in.unwrap_or(Phase::Check), summary).at(&expected.site));
    }
    report_unexpected_warnings(step, &said);
    if failed_as_expected {
        run_remaining_checks(step);
    }
    Ok(())
}

fn is_said(said: &[DiagnosticReport], severity: Severity, expected: &Expected) -> bool {
    said.iter().any(|diagnostic| expected.matches(severity, diagnostic))
}

fn summary_of_errors(said: &[DiagnosticReport]) -> String {
    let errors: Vec<_> = said.iter().filter(|diagnostic| diagnostic.is_error()).collect();
    match errors[..] {
        [only] => only.summary.clone(),
        _ => counted(errors.len(), "error"),
    }
}

fn report_unexpected_warnings(step: &mut Running, said: &[DiagnosticReport]) {
    let spec = step.spec;
    for warning in said.iter().filter(|diagnostic| !diagnostic.is_error()) {
        if spec.expected.iter().any(|(severity, expected)| expected.matches(*severity, warning)) {
            continue;
        }
        if spec.deny_warnings || step.case_run.case.deny_warnings {
            step.testbed
                .note(Failure::new(Phase::Check, format!("warnings are denied: {}", warning.summary)));
        } else if step.testbed.findings.failures.is_empty() {
            // A failed step shows every diagnostic anyway.
            step.testbed.findings.warnings.push(warning.lines().join("\n"));
        }
    }
}

/// After an expected error the state can still be checked. Any other check that is left has failed.
fn run_remaining_checks(step: &mut Running) {
    let spec = step.spec;
    let mut checks = spec.checks.iter().zip(&step.ran);
    let state_is_checked = checks.any(|(check, ran)| *ran && check.item.subject == Subject::Result);
    if !state_is_checked && !matches!(spec.task, Task::Plan | Task::Import(_)) {
        step.check_state();
    }
    for (check, ran) in spec.checks.iter().zip(&step.ran) {
        if !ran {
            let failure = Failure::new(Phase::Check, "a check could not run")
                .detail("the expected error came before there was anything for it to look at");
            step.testbed.note(failure.at(&check.site));
        }
    }
}
