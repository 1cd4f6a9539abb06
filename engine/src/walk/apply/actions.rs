//! Invoking an action.

use tfacc_value::{Diagnostic, Span};

use crate::operation::{Activity, Event};
use crate::plan::{Invocation, Trigger};
use crate::support::{Fallible, fail, fail_at, with_default_place};
use crate::walk::calls::actions::{self, Headings};
use crate::walk::calls::{Instance, Providers};
use crate::walk::eval::Site;

pub(super) async fn invoke(providers: &Providers<'_>, invocation: &Invocation) -> Fallible {
    let action = providers.instance(&invocation.action)?;
    let span = match &invocation.trigger {
        Some(trigger) => check_trigger(providers, &action, trigger).await?,
        None => None,
    };
    let operation = providers.context.operation;
    let _permit = operation.permits.acquire().await;
    operation.fail_if_stopping()?;
    let invoked = action.during(Activity::Invoke, send(&action, span)).await;
    invoked.map_err(|errors| with_default_place(errors, None, span))
}

/// Tests the condition once more. Gives the place that names the action.
async fn check_trigger<'a>(
    providers: &Providers<'a>,
    action: &Instance<'_>,
    trigger: &Trigger,
) -> Fallible<Option<&'a Span>> {
    let Some((_, resource)) = providers.context.config.resource(&trigger.resource.resource) else {
        return Ok(None);
    };
    let block = &resource.action_triggers[trigger.block];
    let each = providers.evaluator.expansions.each_of(&trigger.resource).unwrap_or_default();
    let site = Site { each, ..action.site.clone() };
    if let Some(condition) = &block.condition
        && !actions::condition_holds(providers, &site, block).await?
    {
        let detail = "The condition evaluated to false during apply, but was true during planning. This may lead \
                      to unexpected behavior.";
        return fail_at(condition.span(), "Condition changed evaluation during apply", detail);
    }
    Ok(Some(block.actions[trigger.position].expr.span()))
}

async fn send(action: &Instance<'_>, span: Option<&Span>) -> Fallible {
    let name = &action.name;
    let Some(config) = actions::configuration(action) else {
        return fail(
            "Action instance not found",
            format!("Could not find action instance for address {name}"),
        );
    };
    if !config.is_wholly_known() {
        let detail = format!("The action {name} was not fully known during apply.");
        return fail("Action configuration unknown during apply", detail);
    }
    let operation = action.context.operation;
    let pass_on = |message: &str| operation.notify(Event::Progress { address: name, message });
    let mut response = action.provider.invoke_action(actions::request(action, &config), pass_on).await;
    if response.unfinished && !response.diagnostics.has_errors() {
        let warning = Diagnostic::warning("The provider did not say that the action was complete", "");
        response.diagnostics.push(warning);
    }
    let headings = Headings { error: "Error when invoking action", warning: "Warning when invoking action" };
    actions::warn_or_fail(action, &response.diagnostics, headings, span)
}
