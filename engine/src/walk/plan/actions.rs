//! Planning which actions are invoked.

use tfacc_value::{Marks, Span, Value};

use crate::address::{InstanceAddress, Key, ResourceAddress, Target};
use crate::config::{ActionTrigger, ModuleId, Moment, Resource};
use crate::plan::{Action, Invocation, Trigger};
use crate::support::{Fallible, fail_at};
use crate::walk::calls::actions::{self, Headings};
use crate::walk::calls::{Bug, Instance, Providers};

/// Declares an action, and plans those of its instances that the plan's options name.
pub(super) async fn plan_declared(
    providers: &Providers<'_>,
    module: ModuleId,
    action: &Resource,
) -> Fallible {
    let mut addresses = actions::declare(providers, module, action).await?;
    let context = providers.context;
    let declared = context.config.address_of(module, action);
    let Some(asked) = context.inputs.invoke.as_ref().filter(|asked| asked.resource.in_config() == declared)
    else {
        return Ok(());
    };
    addresses.retain(|address| address.resource == asked.resource && asked.key.selects(&address.key));
    if addresses.is_empty() && asked.key != Key::None {
        let detail = format!("Targeted action does not exist after expansion: {asked}.");
        return fail_at(&action.span, "Invalid action", detail);
    }
    for address in addresses {
        plan_asked(&providers.instance(&address)?, &action.span).await?;
    }
    Ok(())
}

async fn plan_asked(action: &Instance<'_>, span: &Span) -> Fallible {
    let name = &action.name;
    let Some(config) = actions::configuration(action).filter(Value::is_wholly_known) else {
        let detail = format!(
            "The action {name} contains unknown values while planning. This means it is referencing resources \
             that have not yet been created, please run a complete plan/apply cycle to ensure the state \
             matches the configuration before using the -invoke argument."
        );
        return fail_at(span, "Partially applied configuration", detail);
    };
    let response = action.provider.plan_action(actions::request(action, &config)).await;
    action.warn_or_fail(response.diagnostics)?;
    if response.deferred.is_some() {
        let detail = format!(
            "The provider for {name} ordered the action deferred. This likely means you are executing the \
             action against a configuration that hasn't been completely applied."
        );
        return fail_at(span, "Provider deferred an action", detail);
    }
    record(action, &config, None);
    Ok(())
}

/// Plans the actions that the changes to a resource's instances invoke.
pub(crate) async fn plan_triggers(
    providers: &Providers<'_>,
    module: ModuleId,
    resource: &Resource,
) -> Fallible {
    let expansions = &providers.evaluator.expansions;
    let mut addresses = Vec::new();
    for site in expansions.sites(module).iter() {
        let address = ResourceAddress { module: site.path.clone(), name: resource.name.clone() };
        addresses.extend(expansions.keys(&address).into_iter().flatten().map(|key| address.instance(key)));
    }
    let plan_instance = |address: InstanceAddress| async move {
        let planned = providers.context.ledger.results().changes.get(&(address.clone(), None)).cloned();
        let Some(change) = planned else { return Ok(()) };
        let instance = providers.instance(&address)?;
        for (block, trigger) in resource.action_triggers.iter().enumerate() {
            plan_block(providers, &instance, change.action, block, trigger).await?;
        }
        Ok(())
    };
    providers.context.run_each(addresses, plan_instance).await
}

fn comes_about(moment: Moment, change: Action) -> bool {
    if moment.is_of_create() {
        change == Action::Create || change.is_replace()
    } else {
        change == Action::Update
    }
}

async fn plan_block(
    providers: &Providers<'_>,
    resource: &Instance<'_>,
    change: Action,
    block: usize,
    trigger: &ActionTrigger,
) -> Fallible {
    let moments: Vec<_> = trigger.moments.iter().filter(|moment| comes_about(**moment, change)).collect();
    for (position, triggered) in trigger.actions.iter().enumerate() {
        let span = triggered.expr.span();
        let written =
            resource.evaluator.evaluate_address(&resource.site, &triggered.expr, "Invalid action expression");
        let key = Target::action(&written.await?).map(|address| address.key).unwrap_or_default();
        let declared = ResourceAddress { module: resource.site.path.clone(), name: triggered.name.clone() };
        let action = providers.instance(&declared.instance(key))?;
        let config = usable_configuration(&action, resource, span)?;
        if moments.is_empty() || !actions::condition_holds(providers, &resource.site, trigger).await? {
            continue;
        }
        ask_provider(&action, &config, span).await?;
        for &&moment in &moments {
            record(
                &action,
                &config,
                Some(Trigger { resource: resource.address.clone(), block, position, moment }),
            );
        }
    }
    Ok(())
}

fn usable_configuration(action: &Instance, resource: &Instance, span: &Span) -> Fallible<Value> {
    if action.deferral().is_some() {
        let detail = format!(
            "The action {} was marked as deferred, but was triggered by a non-deferred resource {}. To work \
             around this, use the -target argument to first apply only the resources that the action block \
             depends on.",
            action.name, resource.name
        );
        return fail_at(span, "Invalid action deferral", detail);
    }
    let Some(config) = actions::configuration(action) else {
        let detail = "Action instance was not found in the current context.";
        return fail_at(span, "Reference to non-existent action instance", detail);
    };
    Ok(config)
}

async fn ask_provider(action: &Instance<'_>, config: &Value, span: &Span) -> Fallible {
    let mut request = actions::request(action, config);
    // An action is put off only with the change that invokes it.
    request.client_capabilities.deferral_allowed = false;
    let response = action.provider.plan_action(request).await;
    let headings = Headings { error: "Failed to plan action", warning: "Warnings when planning action" };
    actions::warn_or_fail(action, &response.diagnostics, headings, Some(span))?;
    action.blame_each(response.deferred.map(|_| Bug::UnaskedDeferral))
}

fn record(action: &Instance, config: &Value, trigger: Option<Trigger>) {
    let invocation = Invocation {
        action: action.address.clone(),
        provider: action.provider_address.clone(),
        kind: action.kind.clone(),
        config: action.kind.marked(&without_ephemeral(config)),
        trigger,
    };
    action.context.ledger.results().invocations.push(invocation);
}

fn without_ephemeral(value: &Value) -> Value {
    if value.marks().has(Marks::EPHEMERAL) {
        return Value::null(value.ty());
    }
    value.map_children(|_, part| without_ephemeral(part))
}
