//! What planning and invoking an action have in common.

use tfacc_hcl::{Expr, convert};
use tfacc_proto::message::ActionRequest;
use tfacc_value::{Diagnostic, Diagnostics, Span, Type, Value};

use super::{Instance, Providers};
use crate::address::InstanceAddress;
use crate::address::reference::{Reference, Subject};
use crate::config::{ActionTrigger, ModuleId, Resource};
use crate::support::{Fallible, fail_at, in_one_text};
use crate::walk::eval::{Each, Site, expand};

/// Evaluates the configuration of each instance of an action. Gives the instances.
pub(crate) async fn declare(
    providers: &Providers<'_>,
    module: ModuleId,
    action: &Resource,
) -> Fallible<Vec<InstanceAddress>> {
    let addresses = expand::resource(providers.evaluator, module, action).await?;
    for address in &addresses {
        let instance = providers.instance(address)?;
        let config = if action.has_body {
            instance.configuration(action).await.map_err(|errors| instance.locate(errors))?
        } else {
            instance.kind.null()
        };
        instance.publish(config);
    }
    Ok(addresses)
}

/// What [`declare`] has found for this instance.
pub(crate) fn configuration(action: &Instance) -> Option<Value> {
    action.evaluator.values().instance(&action.address)
}

pub(crate) fn request(action: &Instance, config: &Value) -> ActionRequest {
    ActionRequest {
        action_type: action.type_name(),
        config: config.unmarked_deep(),
        client_capabilities: action.context.client_capabilities(),
    }
}

/// Whether the trigger's condition holds for the instance at `site`.
pub(crate) async fn condition_holds(
    providers: &Providers<'_>,
    site: &Site,
    trigger: &ActionTrigger,
) -> Fallible<bool> {
    let Some(condition) = &trigger.condition else { return Ok(true) };
    let is_before = trigger.moments.iter().any(|moment| moment.is_before());
    refuse_own_references(condition, is_before)?;
    let site = Site { each: if is_before { Each::None } else { site.each.clone() }, ..site.clone() };
    let value = providers.evaluator.evaluate(&site, condition).await?;
    let span = condition.span();
    match convert(&value, &Type::Bool) {
        Err(error) => fail_at(span, "Incorrect value type", format!("Invalid expression value: {error}.")),
        Ok(value) if !value.is_known() => fail_at(
            span,
            "Condition must be known",
            "The condition expression resulted in an unknown value, but it must be a known boolean value.",
        ),
        Ok(value) => Ok(value.as_bool() == Some(true)),
    }
}

fn refuse_own_references(condition: &Expr, is_before: bool) -> Fallible {
    for used in Reference::all(condition.references()) {
        let (word, limit) = match (&used.subject, &*used.root) {
            (Subject::Own, _) => ("Self", ""),
            (_, "count") if is_before => ("Count", " if the action is run before the resource is applied"),
            (_, "each") if is_before => ("Each", " if the action is run before the resource is applied"),
            _ => continue,
        };
        let detail = format!("The condition expression cannot reference {:?}{limit}.", used.root);
        return fail_at(condition.span(), format!("{word} reference not allowed"), detail);
    }
    Ok(())
}

/// The summaries under which a provider's diagnostics about an action are told.
pub(crate) struct Headings {
    pub error: &'static str,
    pub warning: &'static str,
}

/// Tells all of `said` as one diagnostic at `span`.
pub(crate) fn warn_or_fail(
    action: &Instance,
    said: &Diagnostics,
    headings: Headings,
    span: Option<&Span>,
) -> Fallible {
    if said.is_empty() {
        return Ok(());
    }
    let mut whole = if said.has_errors() {
        Diagnostic::error(headings.error, in_one_text(said))
    } else {
        Diagnostic::warning(headings.warning, in_one_text(said))
    };
    whole.span = span.cloned();
    action.context.operation.warn_or_fail([whole])
}
