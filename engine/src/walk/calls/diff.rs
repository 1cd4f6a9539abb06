//! Asking a provider what a configuration means for an object, and choosing the action.

use tfacc_proto::message::{PlanRequest, PlanResponse};
use tfacc_value::{Marks, Path, Value};

use super::instance::Instance;
use super::{Bug, Stage};
use crate::config::Resource;
use crate::object::{ignore_changes, is_write_only, plan_faults, proposed_new};
use crate::plan::{Action, Change, Reason};
use crate::state::Object;
use crate::support::{Fallible, known_equal};

/// What the provider knows of an object as it is.
struct Prior {
    value: Value,
    private: Vec<u8>,
    identity: Option<Value>,
}

/// The change that makes `object` match `config`. `forced` is a reason to replace it in any case.
pub(crate) async fn to_match(
    instance: &Instance<'_>,
    resource: &Resource,
    config: &Value,
    object: Option<&Object>,
    forced: Option<Reason>,
) -> Fallible<Change> {
    let kind = &instance.kind;
    instance.validate(config).await?;
    let untainted = object.filter(|object| !object.tainted);
    let prior = Prior {
        value: instance.value_of(untainted).unmarked_deep(),
        private: untainted.map(|object| object.private.clone()).unwrap_or_default(),
        identity: untainted.and_then(|object| object.identity(kind)),
    };
    let written = config.unmarked_deep();
    let ignored = &resource.ignore_changes;
    let wanted = ignore_changes(ignored, Some(&kind.block), &prior.value, &written);
    let mut planned = propose(instance, &prior, wanted).await?;
    if planned.legacy_type_system {
        // The old SDK may alter even what it was given as unchanged.
        planned.planned_state = ignore_changes(ignored, None, &prior.value, &planned.planned_state);
    }

    let replace_paths = paths_that_force_replacement(instance, &prior.value, &planned)?;
    let replace = if instance.relations.create_before_destroy {
        Action::CreateThenDelete
    } else {
        Action::DeleteThenCreate
    };
    // Terraform gives this reason before any other, and even where there is nothing to replace.
    let triggered = forced.filter(|reason| *reason == Reason::ReplaceByTriggers);
    let (mut action, reason) = match object {
        None => (Action::Create, triggered),
        Some(object) if object.tainted => (replace, triggered.or(Some(Reason::ReplaceBecauseTainted))),
        Some(_) if forced.is_some() => (replace, forced),
        Some(_) if !replace_paths.is_empty() => (replace, Some(Reason::ReplaceBecauseCannotUpdate)),
        Some(_) if known_equal(&planned.planned_state, &prior.value) => (Action::NoOp, None),
        Some(_) => (Action::Update, None),
    };
    if action.is_replace() && untainted.is_some() {
        // The replacement is planned anew, as an object with no past.
        let blank = Prior {
            value: kind.null(),
            private: planned.planned_private,
            identity: planned.planned_identity,
        };
        planned = propose(instance, &blank, written).await?;
    }
    let creates = action == Action::Create || action.is_replace();
    if !creates && planned.planned_identity.as_ref().is_some_and(|identity| !identity.is_wholly_known()) {
        return instance.blame(Bug::UnknownIdentity);
    }

    let before = instance.value_of(object);
    let after = kind.marked_like(&planned.planned_state, &kind.without_write_only(config));
    if action == Action::NoOp && after.paths_marked(Marks::SENSITIVE) != before.paths_marked(Marks::SENSITIVE)
    {
        action = Action::Update;
    }
    Ok(Change {
        reason,
        before_identity: prior.identity,
        after_identity: planned.planned_identity,
        private: planned.planned_private,
        replace_paths,
        ..instance.new_change(action, before, after)
    })
}

async fn propose(instance: &Instance<'_>, prior: &Prior, config: Value) -> Fallible<PlanResponse> {
    let schema = &instance.kind.block;
    let request = PlanRequest {
        type_name: instance.type_name(),
        proposed_new_state: proposed_new(schema, &prior.value, &config),
        prior_state: prior.value.clone(),
        config: config.clone(),
        prior_private: prior.private.clone(),
        prior_identity: prior.identity.clone(),
        provider_meta: instance.provider_meta().await?,
        client_capabilities: instance.context.client_capabilities(),
    };
    let mut response = instance.provider.plan(request).await;
    instance.warn_or_fail(std::mem::take(&mut response.diagnostics))?;
    instance.accept_deferral(response.deferred)?;
    instance.refuse_write_only(Stage::Plan, &response.planned_state)?;
    let is_exempt = response.legacy_type_system || response.deferred.is_some();
    if !is_exempt || response.planned_state.is_null() {
        let faults = plan_faults(schema, &prior.value, &config, &response.planned_state);
        instance.blame_each(faults.into_iter().map(Bug::InvalidPlan))?;
    }
    Ok(response)
}

/// The change that destroys `object`. Only some providers want to be asked.
pub(crate) async fn to_destroy(instance: &Instance<'_>, object: &Object) -> Fallible<Change> {
    let kind = &instance.kind;
    let change = Change {
        before_identity: object.identity(kind),
        private: object.private.clone(),
        ..instance.new_change(Action::Delete, instance.value_of(Some(object)), kind.null())
    };
    let catalog = &instance.context.inputs.schemas.providers[&instance.provider_address.source];
    if !catalog.schemas.capabilities.plan_destroy {
        return Ok(change);
    }
    let request = PlanRequest {
        type_name: instance.type_name(),
        prior_state: change.before.unmarked_deep(),
        proposed_new_state: kind.null(),
        config: kind.null(),
        prior_private: change.private,
        prior_identity: change.before_identity.clone(),
        provider_meta: instance.provider_meta().await?,
        client_capabilities: instance.context.client_capabilities(),
    };
    let response = instance.provider.plan(request).await;
    instance.warn_or_fail(response.diagnostics)?;
    instance.accept_deferral(response.deferred)?;
    if !response.planned_state.is_null() {
        return instance.blame(Bug::DestroyPlanIsNotNull);
    }
    Ok(Change { private: response.planned_private, after_identity: response.planned_identity, ..change })
}

/// Of the paths that the provider cannot update, those whose values do change.
fn paths_that_force_replacement(
    instance: &Instance,
    prior: &Value,
    planned: &PlanResponse,
) -> Fallible<Vec<Path>> {
    let mut changed = Vec::new();
    if prior.is_null() {
        return Ok(changed);
    }
    for path in &planned.requires_replace {
        let differs = match (part_at(prior, path), part_at(&planned.planned_state, path)) {
            (None, None) => return instance.blame(Bug::NoSuchPathToReplace(path.clone())),
            (Some(before), Some(after)) => !known_equal(before, after),
            (Some(only), None) | (None, Some(only)) => !only.is_null(),
        };
        if differs || is_write_only(&instance.kind.block, path) {
            changed.push(path.clone());
        }
    }
    changed.sort();
    changed.dedup();
    Ok(changed)
}

/// The part at `path`, which is unknown inside an unknown.
fn part_at<'a>(mut value: &'a Value, path: &Path) -> Option<&'a Value> {
    for step in path.steps() {
        if value.is_known() {
            value = value.child(step)?;
        }
    }
    Some(value)
}
