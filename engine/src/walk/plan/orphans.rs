//! Planning the end of objects: those that the configuration no longer has, and all in a destroy.

use super::managed::{check_prevent_destroy, upgrade, upgrade_and_refresh};
use crate::address::{InstanceAddress, Key, Mode};
use crate::config::Repetition;
use crate::operation::Activity;
use crate::plan::{Action, Change, Origins, Reason};
use crate::state::{CURRENT, Deposed};
use crate::support::{Fallible, untyped_null};
use crate::walk::calls::{Instance, Providers, diff};
use crate::walk::context::Context;

pub(super) async fn plan(
    providers: &Providers<'_>,
    address: &InstanceAddress,
    deposed: &Deposed,
    moved: &Origins,
) -> Fallible {
    if address.mode() == Mode::Data {
        drop_data(providers.context, address);
        return Ok(());
    }
    let instance = providers.instance(address)?;
    plan_managed(&instance, deposed, moved).await.map_err(|errors| instance.locate(errors))
}

fn drop_data(context: &Context, address: &InstanceAddress) {
    // In a destroy, a provider's configuration may need the data until the end.
    if context.phase.is_passive()
        && let Some(provider) = context.ledger.provider_of(&address.resource)
        && let Ok(kind) = context.inputs.schemas.kind(&provider.source, &address.resource.name)
    {
        let change = Change::new(provider, kind, Action::Delete, untyped_null(), untyped_null());
        context.ledger.record_change(address, CURRENT, change);
    } else {
        context.ledger.results().state.take(address, CURRENT);
    }
}

async fn plan_managed(instance: &Instance<'_>, deposed: &Deposed, moved: &Origins) -> Fallible {
    let Context { config, phase, ledger, .. } = instance.context;
    let forgets = config.removed_block(&instance.address.resource).is_some_and(|removed| !removed.destroy);
    let object = if forgets {
        upgrade(instance, deposed).await?
    } else {
        upgrade_and_refresh(instance, deposed).await?
    };
    let Some(object) = object else { return Ok(()) };
    if phase.is_refresh_only() {
        return Ok(());
    }
    let mut change = if forgets {
        instance.new_change(Action::Forget, instance.value_of(Some(&object)), instance.kind.null())
    } else {
        instance.during(Activity::Plan, diff::to_destroy(instance, &object)).await?
    };
    if deposed.is_none() && !phase.is_before_destroy() {
        check_prevent_destroy(instance, change.action)?;
        if !phase.is_passive() {
            change.reason = reason(instance, moved);
        }
    }
    match instance.deferral() {
        Some(deferral) => ledger.record_deferral(&instance.address, deferral, change),
        None => ledger.record_change(&instance.address, deposed, change),
    }
    Ok(())
}

fn reason(instance: &Instance, moved: &Origins) -> Option<Reason> {
    let address = &instance.address;
    let Some(block) = instance.block else {
        let was_moved = moved.contains_key(address);
        return Some(if was_moved {
            Reason::DeleteBecauseNoMoveTarget
        } else {
            Reason::DeleteBecauseNoResourceConfig
        });
    };
    if !instance.evaluator.expansions.has_resource(&address.resource) {
        return Some(Reason::DeleteBecauseNoModule);
    }
    match (&block.repetition, &address.key) {
        (Repetition::Single, Key::None) => None,
        (Repetition::Count(_), Key::Index(_)) => Some(Reason::DeleteBecauseCountIndex),
        (Repetition::ForEach(_), Key::Name(_)) => Some(Reason::DeleteBecauseEachKey),
        _ => Some(Reason::DeleteBecauseWrongRepetition),
    }
}
