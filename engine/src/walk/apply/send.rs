//! Having a provider make a change, and holding its answer to the plan.

use tfacc_proto::message::{ApplyRequest, ApplyResponse};
use tfacc_value::{Data, Value};

use crate::object::apply_faults;
use crate::operation::Activity;
use crate::plan::{Action, Change};
use crate::state::{Object, storable};
use crate::support::Fallible;
use crate::walk::calls::{Bug, Instance, Stage};

/// What came of a change that the provider was given.
pub(super) struct Sent {
    /// The object that exists afterwards, if the provider tells of one, even beside errors.
    pub object: Option<Object>,
    pub result: Fallible,
}

/// Fails only if the provider was never asked.
pub(super) async fn send(instance: &Instance<'_>, change: &Change, config: Value) -> Fallible<Sent> {
    let request = ApplyRequest {
        type_name: instance.type_name(),
        prior_state: change.before.unmarked_deep(),
        planned_state: change.after.unmarked_deep(),
        config,
        planned_private: change.private.clone(),
        planned_identity: change.after_identity.clone(),
        provider_meta: instance.provider_meta().await?,
    };
    instance.context.operation.fail_if_stopping()?;
    let activity = match change.action {
        Action::Create => Activity::Create,
        Action::Delete => Activity::Delete,
        _ => Activity::Update,
    };
    let mut object = None;
    let sending = async {
        let sent = read_response(instance, change, instance.provider.apply(request).await);
        object = sent.object;
        sent.result
    };
    let result = instance.during(activity, sending).await;
    Ok(Sent { object, result })
}

fn read_response(instance: &Instance, change: &Change, mut response: ApplyResponse) -> Sent {
    let diagnostics = std::mem::take(&mut response.diagnostics);
    let result = instance.warn_or_fail(diagnostics).and_then(|()| check_result(instance, change, &response));
    if response.new_state.is_null() {
        return Sent { object: None, result };
    }
    // Whatever is wrong with the answer, the object exists, and must not be lost.
    let kind = &instance.kind;
    let value =
        kind.marked_like(&kind.without_write_only(&response.new_state.unknown_as_null()), &change.after);
    match instance.new_object(value.clone(), response.new_identity.as_ref(), response.private.clone()) {
        Ok(object) => Sent { object: Some(object), result },
        Err(errors) => {
            let salvaged = instance.new_object(storable(&value), None, response.private);
            Sent { object: salvaged.ok(), result: result.and(Err(errors)) }
        }
    }
}

fn check_result(instance: &Instance, change: &Change, response: &ApplyResponse) -> Fallible {
    let value = &response.new_state;
    instance.refuse_write_only(Stage::Apply, value)?;
    refuse_unknowns(instance, value)?;
    if change.action == Action::Delete {
        if !value.is_null() {
            return instance.blame(Bug::DeletedObjectRemains);
        }
        return Ok(());
    }
    if !response.legacy_type_system {
        let faults = apply_faults(&instance.kind.block, &change.after, value);
        instance.blame_each(faults.into_iter().map(Bug::ResultDiffers))?;
    }
    if value.is_null() {
        return instance.blame(Bug::ResultIsNull(change.action));
    }
    Ok(())
}

fn refuse_unknowns(instance: &Instance, value: &Value) -> Fallible {
    let mut bugs = Vec::new();
    value.walk(&mut |path, part| {
        let holds_unknown = !part.is_wholly_known();
        // The members of a set have no paths, so the set is blamed for them.
        if !part.is_known() || (holds_unknown && matches!(part.data(), Data::Set(..))) {
            bugs.push(Bug::ResultIsUnknown(path.clone()));
        }
        holds_unknown
    });
    instance.blame_each(bugs)
}
