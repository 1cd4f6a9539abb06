//! Data sources: read while planning if that is safe, and else while applying.

use tfacc_value::Value;

use crate::config::Resource;
use crate::plan::{Action, Change, Deferral, Reason};
use crate::state::CURRENT;
use crate::support::Fallible;
use crate::walk::calls::{Instance, data};

pub(super) async fn plan(instance: &Instance<'_>, resource: &Resource) -> Fallible {
    instance.test_preconditions().await?;
    let config = instance.configuration(resource).await?;
    let is_refresh_only = instance.context.phase.is_refresh_only();
    if let Some(deferral) = instance.deferral() {
        defer(instance, deferral, &config);
        return Ok(());
    }
    let reason_to_wait = if !config.is_wholly_known() {
        Some(Reason::ReadBecauseConfigUnknown)
    } else if instance.has_pending_dependencies() {
        Some(Reason::ReadBecauseDependencyPending)
    } else {
        None
    };
    let value = match reason_to_wait {
        None => data::read(instance, resource, &config).await?,
        Some(_) if is_refresh_only => instance.stored_value(),
        Some(_) => {
            instance.store(CURRENT, None)?;
            data::unread_value(instance, &config)
        }
    };
    if let Some(deferral) = instance.deferral() {
        defer(instance, deferral, &config);
        return Ok(());
    }
    // A check is about the result of the apply, so its data source is read again then.
    let reason = reason_to_wait.or(resource.check.is_some().then_some(Reason::ReadBecauseCheckNested));
    if reason.is_some() && !is_refresh_only {
        let change =
            Change { reason, ..instance.new_change(Action::Read, instance.kind.null(), value.clone()) };
        instance.context.ledger.record_change(&instance.address, CURRENT, change);
    }
    instance.finish(value).await
}

fn defer(instance: &Instance, deferral: Deferral, config: &Value) {
    let reason = match deferral {
        Deferral::InstanceCountUnknown => Reason::ReadBecauseConfigUnknown,
        _ if config.is_wholly_known() => Reason::ReadBecauseDependencyPending,
        _ => Reason::ReadBecauseConfigUnknown,
    };
    let change =
        instance.new_change(Action::Read, instance.kind.null(), data::unread_value(instance, config));
    instance.defer(deferral, Change { reason: Some(reason), ..change });
}
