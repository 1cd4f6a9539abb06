//! Planning an instance of a managed resource that the configuration declares.

use std::collections::HashSet;
use std::sync::Arc;

use tfacc_value::{Cause, Diagnostic, Value};

use super::{generate, import, triggers};
use crate::address::Mode;
use crate::config::Resource;
use crate::operation::Activity;
use crate::plan::{Action, Change, Reason};
use crate::state::{CURRENT, Deposed, Object};
use crate::support::{Fallible, untyped_unknown};
use crate::walk::calls::{Instance, diff, refresh};

/// `import_key` is the id or identity that an `import` block gives for the instance.
pub(super) async fn plan(
    instance: &Instance<'_>,
    resource: &Resource,
    import_key: Option<&Value>,
) -> Fallible {
    let context = instance.context;
    let importing = if instance.stored(CURRENT).is_none() { import_key } else { None };
    if resource.awaits_generation() && (importing.is_none() || context.inputs.generated_file.is_none()) {
        return if context.phase.is_before_destroy() { Ok(()) } else { generate::undeclared(instance) };
    }
    let object = match importing {
        Some(key) => Box::pin(import::find_and_read(instance, key)).await?,
        None => upgrade_and_refresh(instance, CURRENT).await?,
    };
    let generated = match importing.filter(|_| resource.awaits_generation() && object.is_some()) {
        Some(key) => Some(Box::new(
            Box::pin(generate::block(instance, key, &instance.value_of(object.as_deref()))).await?,
        )),
        None => None,
    };
    let resource = generated.as_deref().unwrap_or(resource);
    instance.test_preconditions().await?;
    if context.phase.is_refresh_only() {
        let value = object.as_ref().and_then(|object| object.value.clone());
        store_with_relations(instance, object, Action::NoOp)?;
        return instance.finish(value.unwrap_or_else(untyped_unknown)).await;
    }
    let forced = if triggers::any_has_changed(instance, resource).await? {
        Some(Reason::ReplaceByTriggers)
    } else if context.inputs.replace.contains(&instance.address) {
        Some(Reason::ReplaceByRequest)
    } else {
        None
    };
    let config = instance.configuration(resource).await?;
    let planning = diff::to_match(instance, resource, &config, object.as_deref(), forced);
    let change = Change { importing: importing.cloned(), ..instance.during(Activity::Plan, planning).await? };
    if let Some(deferral) = instance.deferral() {
        instance.defer(deferral, change);
        return Ok(());
    }
    if !context.phase.is_before_destroy() {
        check_prevent_destroy(instance, change.action)?;
    }
    store_with_relations(instance, object, change.action)?;
    let after = change.after.clone();
    context.ledger.record_change(&instance.address, CURRENT, change);
    instance.finish(after).await
}

/// Only refreshes an object, since it is not known yet whether the configuration still has it.
pub(super) async fn keep(instance: &Instance<'_>) -> Fallible {
    if instance.address.mode() != Mode::Managed {
        return Ok(());
    }
    let object = upgrade_and_refresh(instance, CURRENT).await.map_err(|errors| instance.locate(errors))?;
    store_with_relations(instance, object, Action::NoOp)
}

/// Upgrades a stored object, in both states of the plan.
pub(super) async fn upgrade(instance: &Instance<'_>, deposed: &Deposed) -> Fallible<Option<Arc<Object>>> {
    let upgraded = refresh::upgrade(instance, deposed).await?;
    let provider = &instance.provider_address;
    instance.context.ledger.results().previous.set(&instance.address, deposed, provider, upgraded.clone());
    instance.store(deposed, upgraded.clone())?;
    Ok(upgraded)
}

/// Upgrades a stored object and, if the plan refreshes, reads it.
pub(super) async fn upgrade_and_refresh(
    instance: &Instance<'_>,
    deposed: &Deposed,
) -> Fallible<Option<Arc<Object>>> {
    match upgrade(instance, deposed).await? {
        Some(object) if instance.context.phase.refreshes() => {
            let found = refresh::read(instance, object).await?;
            instance.store(deposed, found.clone())?;
            Ok(found)
        }
        upgraded => Ok(upgraded),
    }
}

/// Stores the object with what the configuration now says of its order. One that is yet to change also keeps
/// its old dependencies, which order its destruction.
fn store_with_relations(instance: &Instance, object: Option<Arc<Object>>, action: Action) -> Fallible {
    let Some(mut object) = object else { return Ok(()) };
    let declared = &instance.relations;
    let dependencies = declared.dependencies();
    if object.dependencies != *dependencies || object.create_before_destroy != declared.create_before_destroy
    {
        let object = Arc::make_mut(&mut object);
        let will_change = action != Action::NoOp;
        let takes_new = !will_change || instance.context.phase.refreshes();
        let is_declared: HashSet<_> = dependencies.iter().collect();
        let is_stored: HashSet<_> = object.dependencies.iter().collect();
        let old = object.dependencies.iter().filter(|old| will_change && !is_declared.contains(old));
        let new = dependencies.iter().filter(|new| takes_new || is_stored.contains(new));
        object.dependencies = old.chain(new).cloned().collect();
        object.create_before_destroy = declared.create_before_destroy;
    }
    instance.store(CURRENT, Some(object))
}

pub(super) fn check_prevent_destroy(instance: &Instance, action: Action) -> Fallible {
    if action.destroys() && instance.block.is_some_and(|block| block.prevent_destroy) {
        let name = &instance.name;
        let detail = format!(
            "Resource {name} has lifecycle.prevent_destroy set, but the plan calls for this resource to be \
             destroyed. To avoid this error and continue with the plan, either disable \
             lifecycle.prevent_destroy or reduce the scope of the plan using the -target option."
        );
        return Err(Diagnostic::error("Instance cannot be destroyed", detail)
            .with_cause(Cause::Protected)
            .into());
    }
    Ok(())
}
