//! Preconditions, postconditions, validations and assertions.

use tfacc_hcl::{convert, place};
use tfacc_value::{Diagnostic, Diagnostics, Severity, Type, Value};

use super::site::Validating;
use super::{Evaluator, Site};
use crate::address::{ModulePath, Name};
use crate::config::{Check, Condition, ROOT};
use crate::graph::Node;
use crate::state::checks::{Checked, CheckedKind, Status};
use crate::support::{Fallible, fail_at, lock, secrecy};
use crate::walk::context::{Context, Phase};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ConditionKind {
    /// In a `variable` block.
    Validation,
    /// In a `check` block.
    Assertion,
    OutputPrecondition,
    Precondition,
    Postcondition,
}

impl ConditionKind {
    fn summary_of_failure(self) -> &'static str {
        match self {
            Self::Validation => "Invalid value for variable",
            Self::Assertion => "Check block assertion failed",
            Self::OutputPrecondition => "Module output value precondition failed",
            Self::Precondition => "Resource precondition failed",
            Self::Postcondition => "Resource postcondition failed",
        }
    }

    fn severity_of_failure(self, phase: Phase) -> Severity {
        // A walk that only refreshes must be able to record objects that break a condition.
        let only_refreshes = phase.is_before_destroy() || phase.is_refresh_only() || phase.is_passive();
        match self {
            Self::Validation => Severity::Error,
            Self::Assertion => Severity::Warning,
            _ if only_refreshes => Severity::Warning,
            _ => Severity::Error,
        }
    }
}

/// Tests each condition, and records the results as those of `checked`.
pub(crate) async fn test_all(
    evaluator: &Evaluator<'_>,
    site: &Site,
    conditions: &[Condition],
    kind: ConditionKind,
    checked: &Checked,
) -> Fallible {
    let context = evaluator.context;
    let mut diagnostics = Diagnostics::new();
    for condition in conditions {
        let (status, message) = test(evaluator, site, condition, kind).await.unwrap_or_else(|errors| {
            diagnostics.extend(errors);
            (Status::Error, None)
        });
        // Validation only looks for mistakes in a condition, except that it holds constant arguments to theirs.
        if context.phase == Phase::Validate && kind != ConditionKind::Validation {
            continue;
        }
        let span = condition.test.span();
        if let Some(message) = &message {
            let mut failure = match &site.validating {
                Some(Validating { given_at, .. }) => {
                    let rule = place(&condition.span);
                    let detail = format!("{message}\n\nThis was checked by the validation rule at {rule}.");
                    given_at.error(kind.summary_of_failure(), detail)
                }
                None => span.error(kind.summary_of_failure(), message),
            };
            failure.severity = kind.severity_of_failure(context.phase);
            diagnostics.push(failure);
        } else if status == Status::Unknown && kind == ConditionKind::Assertion && context.phase.is_plan() {
            let detail = "The condition could not be evaluated at this time, a result will be known when \
                          this plan is applied.";
            diagnostics.push(span.warning("Check block assertion known after apply", detail));
        }
        if !context.phase.is_passive() {
            context.ledger.results().checks.record(checked, status, message);
        }
    }
    context.operation.warn_or_fail(diagnostics)
}

/// The status, and with a failure its message.
async fn test(
    evaluator: &Evaluator<'_>,
    site: &Site,
    condition: &Condition,
    kind: ConditionKind,
) -> Fallible<(Status, Option<String>)> {
    let result = evaluator.evaluate(site, &condition.test).await?;
    let message = evaluator.evaluate(site, &condition.message).await;
    let result = as_bool(&result, condition, kind)?;
    let message = as_text(&message?, condition);
    // Terraform checks the type of a validation's message only when it is needed.
    if kind != ConditionKind::Validation {
        message.clone()?;
    }
    match result.as_bool() {
        None => Ok((Status::Unknown, None)),
        Some(true) => Ok((Status::Pass, None)),
        Some(false) => Ok((Status::Fail, Some(shown_message(evaluator.context, condition, kind, message)))),
    }
}

fn as_text(message: &Value, condition: &Condition) -> Fallible<Value> {
    let fault = match convert(message, &Type::String) {
        Ok(text) if !text.is_null() => return Ok(text),
        Ok(_) => "must not be null".to_owned(),
        Err(error) => error.to_string(),
    };
    let detail = format!("Unsuitable value for error message: {fault}.");
    Err(condition.message.span().error("Invalid error message", detail).into())
}

fn as_bool(result: &Value, condition: &Condition, kind: ConditionKind) -> Fallible<Value> {
    let (summary, noun, capitalised) = match kind {
        ConditionKind::Validation => {
            ("Invalid variable validation result", "validation condition", "Validation condition")
        }
        _ => ("Invalid condition result", "condition", "Condition"),
    };
    let detail = match convert(result, &Type::Bool) {
        Ok(result) if !result.is_null() => return Ok(result),
        Ok(_) => format!("{capitalised} expression must return either true or false, not null."),
        Err(error) => format!("Invalid {noun} result value: {error}."),
    };
    fail_at(condition.test.span(), summary, detail)
}

/// The message, or what stands in for one that is unsuitable, secret or unknown.
fn shown_message(
    context: &Context,
    condition: &Condition,
    kind: ConditionKind,
    message: Fallible<Value>,
) -> String {
    const UNUSABLE: &str = "Failed to evaluate condition error message.";
    let message = match message {
        Ok(message) => message,
        Err(errors) => {
            context.operation.report(errors);
            return UNUSABLE.into();
        }
    };
    let Some(secrecy) = secrecy(message.marks()) else {
        return message.as_str().map_or(UNUSABLE, str::trim).to_owned();
    };
    context.operation.report([withheld(condition, kind, secrecy)]);
    match (kind, secrecy) {
        (ConditionKind::Validation, "sensitive") => {
            "The error message included a sensitive value, so it will not be displayed."
        }
        (ConditionKind::Validation, _) => {
            "The error message included an ephemeral value, so it will not be displayed."
        }
        _ => {
            "This check failed, but has an invalid error message as described in the other accompanying \
              messages."
        }
    }
    .into()
}

fn withheld(condition: &Condition, kind: ConditionKind, secrecy: &str) -> Diagnostic {
    let is_validation = kind == ConditionKind::Validation;
    let link = if is_validation { "." } else { ", so" };
    let remedy = match secrecy {
        "sensitive" => {
            "carefully using the nonsensitive() function if the expression will not reveal the sensitive data"
        }
        _ => {
            "carefully using the ephemeralasnull() function if the expression will not reveal the ephemeral \
             data"
        }
    };
    let detail = format!(
        "The error expression used to explain this condition refers to {secrecy} values{link} Terraform \
         will not display the resulting message.\n\nYou can correct this by removing references to \
         {secrecy} values, or by {remedy}."
    );
    let mut notice =
        condition.message.span().warning(format!("Error message refers to {secrecy} values"), detail);
    if is_validation {
        notice.severity = Severity::Error;
    }
    notice
}

pub(crate) async fn check_block(evaluator: &Evaluator<'_>, site: Site, check: &Check) -> Fallible {
    if evaluator.context.phase.is_before_destroy() {
        return Ok(());
    }
    let checked = Checked::named(CheckedKind::Check, &site.path, &check.name);
    let unread = lock(&evaluator.unread_checks).remove(&(site.path.clone(), check.name.clone()));
    if let Some(cause) = unread {
        evaluator.context.ledger.results().checks.record(&checked, Status::Fail, Some(cause));
        return Ok(());
    }
    let site = Site { check: Some(check.name.clone()), ..site };
    test_all(evaluator, &site, &check.assertions, ConditionKind::Assertion, &checked).await
}

/// Makes a `check` block fail, because its data source could not be read.
pub(crate) fn note_unread(evaluator: &Evaluator, module: &ModulePath, check: &Name, errors: &Diagnostics) {
    let causes: Vec<_> = errors.iter().map(|error| format!("{}: {}", error.summary, error.detail)).collect();
    lock(&evaluator.unread_checks).insert((module.clone(), check.clone()), causes.join("; "));
}

/// Notes all that has conditions, so that what the walk does not reach is recorded as unknown.
pub(super) fn declare_all(context: &Context) {
    let checks = &mut context.ledger.results().checks;
    for node in &context.inputs.graph.nodes {
        let Some(checked) = checked_by(context, node) else { continue };
        checks.declare(&checked);
        if matches!(node, Node::Output(ROOT, _)) && context.phase.is_passive() {
            checks.record(&checked, Status::Unknown, None);
        }
    }
}

/// Notes that a node has succeeded, so that its conditions pass even if it has no instance.
pub(crate) fn mark_reached(context: &Context, node: &Node) {
    if !context.phase.is_passive()
        && let Some(checked) = checked_by(context, node)
    {
        context.ledger.results().checks.mark_reached(&checked);
    }
}

/// What a node declares, if that has conditions.
fn checked_by(context: &Context, node: &Node) -> Option<Checked> {
    let named =
        |kind, module: &usize, name| Checked::named(kind, &context.config.modules[*module].path, name);
    match node {
        Node::Variable(module, variable) if !variable.validations.is_empty() => {
            Some(named(CheckedKind::Variable, module, &variable.name))
        }
        Node::Output(module, output) if !output.preconditions.is_empty() => {
            Some(named(CheckedKind::Output, module, &output.name))
        }
        Node::Check(module, check) => Some(named(CheckedKind::Check, module, &check.name)),
        Node::Resource(module, resource) if resource.has_conditions() => {
            Some(Checked::resource(&context.config.address_of(*module, resource).into()))
        }
        _ => None,
    }
}
