//! Asking a provider what a configuration means for an object, and choosing the action.

use tfacc_proto::message::{PlanRequest, PlanResponse};
use tfacc_value::{Marks, Path, Value};

use crate::config::Resource;
use crate::object::{ignore_changes, is_write_only, plan_faults, proposed_new};
use crate::plan::{Action, Change};
use crate::state::Object;
use crate::support::{Fallible, same};
use crate::walk::Walk;
use crate::walk::calls::instance::Instance;

const INVALID: &str = "Provider produced invalid plan";

/// What the provider knows of an object as it is.
struct Prior {
    value: Value,
    private: Vec<u8>,
    identity: Option<Value>,
}

impl Walk<'_> {
    /// The change that makes `object` match `config`. `forced` is a reason to replace it in any case.
    pub(crate) async fn diff(
        &self,
        instance: &Instance<'_>,
        resource: &Resource,
        config: &Value,
        object: Option<&Object>,
        forced: Option<&'static str>,
    ) -> Fallible<Change> {
        let (kind, before) = (&instance.kind, instance.value_of(object));
        self.validate_config(instance, config).await?;
        let usable = object.filter(|object| !object.tainted);
        let prior = Prior {
            value: instance.value_of(usable).unmarked_deep(),
            private: usable.map(|object| object.private.clone()).unwrap_or_default(),
            identity: usable.and_then(|object| object.identity(kind)),
        };
        let (written, ignored) = (config.unmarked_deep(), &resource.ignore_changes);
        let mut planned = self
            .propose(instance, &prior, ignore_changes(ignored, Some(&kind.block), &prior.value, &written))
            .await?;
        if planned.legacy_type_system {
            // The old SDK may alter even what it was given as unchanged.
            planned.planned_state = ignore_changes(ignored, None, &prior.value, &planned.planned_state);
        }
        let replace_paths = changed_paths(instance, &prior.value, &planned)?;
        let replace = if instance.relations.create_before_destroy {
            Action::CreateThenDelete
        } else {
            Action::DeleteThenCreate
        };
        // Terraform gives this reason before any other, and even where there is nothing to replace.
        let triggered = forced.filter(|reason| *reason == "replace_by_triggers");
        let (mut action, reason) = match () {
            () if object.is_none() => (Action::Create, triggered),
            () if usable.is_none() => (replace, triggered.or(Some("replace_because_tainted"))),
            () if forced.is_some() => (replace, forced),
            () if !replace_paths.is_empty() => (replace, Some("replace_because_cannot_update")),
            () if same(&planned.planned_state, &prior.value) => (Action::NoOp, None),
            () => (Action::Update, None),
        };
        if action.is_replace() && usable.is_some() {
            let blank = Prior {
                value: kind.null(),
                private: planned.planned_private,
                identity: planned.planned_identity,
            };
            planned = self.propose(instance, &blank, written).await?;
        }
        let creates = action == Action::Create || action.is_replace();
        if !creates && planned.planned_identity.as_ref().is_some_and(|identity| !identity.is_wholly_known()) {
            return Err(instance
                .blame("Provider produced invalid identity", "planned an identity with unknown values")
                .into());
        }
        let after = kind.marked_like(&planned.planned_state, &kind.without_write_only(config));
        if action == Action::NoOp
            && after.paths_marked(Marks::SENSITIVE) != before.paths_marked(Marks::SENSITIVE)
        {
            action = Action::Update;
        }
        Ok(Change {
            reason,
            before_identity: prior.identity,
            after_identity: planned.planned_identity,
            private: planned.planned_private,
            replace_paths,
            ..instance.change(action, before, after)
        })
    }

    async fn propose(&self, instance: &Instance<'_>, prior: &Prior, config: Value) -> Fallible<PlanResponse> {
        let request = PlanRequest {
            type_name: instance.type_name(),
            proposed_new_state: proposed_new(&instance.kind.block, &prior.value, &config),
            prior_state: prior.value.clone(),
            config: config.clone(),
            prior_private: prior.private.clone(),
            prior_identity: prior.identity.clone(),
            provider_meta: self.provider_meta(instance).await?,
            client_capabilities: self.capabilities(),
        };
        let mut response = instance.provider.plan(request).await;
        self.heed(instance, std::mem::take(&mut response.diagnostics))?;
        instance.refuse_deferral(response.deferred)?;
        instance.refuse_write_only(INVALID, &response.planned_state)?;
        if !response.legacy_type_system || response.planned_state.is_null() {
            instance.blame_each(
                INVALID,
                "planned an invalid value",
                plan_faults(&instance.kind.block, &prior.value, &config, &response.planned_state),
            )?;
        }
        Ok(response)
    }

    /// The change that destroys `object`. Only some providers want to be asked.
    pub(crate) async fn diff_destroy(&self, instance: &Instance<'_>, object: &Object) -> Fallible<Change> {
        let kind = &instance.kind;
        let mut change = instance.change(Action::Delete, instance.value_of(Some(object)), kind.null());
        (change.before_identity, change.private) = (object.identity(kind), object.private.clone());
        if self.inputs.schemas.providers[&instance.provider_address.source].schemas.capabilities.plan_destroy
        {
            let request = PlanRequest {
                type_name: instance.type_name(),
                prior_state: change.before.unmarked_deep(),
                proposed_new_state: kind.null(),
                config: kind.null(),
                prior_private: change.private,
                prior_identity: change.before_identity.clone(),
                provider_meta: self.provider_meta(instance).await?,
                client_capabilities: self.capabilities(),
            };
            let response = instance.provider.plan(request).await;
            self.heed(instance, response.diagnostics)?;
            instance.refuse_deferral(response.deferred)?;
            if !response.planned_state.is_null() {
                return Err(instance.blame(INVALID, "planned a non-null destroy value").into());
            }
            (change.private, change.after_identity) = (response.planned_private, response.planned_identity);
        }
        Ok(change)
    }
}

/// The part at `path`, which is unknown inside an unknown.
fn part_at(value: &Value, path: &Path) -> Option<Value> {
    path.steps()
        .iter()
        .try_fold(value, |value, step| if value.is_known() { value.child(step) } else { Some(value) })
        .cloned()
}

/// Those of the paths that force a replacement whose values do change.
fn changed_paths(instance: &Instance, prior: &Value, planned: &PlanResponse) -> Fallible<Vec<Path>> {
    let mut changed = Vec::new();
    for path in planned.requires_replace.iter().filter(|_| !prior.is_null()) {
        let differs = match (part_at(prior, path), part_at(&planned.planned_state, path)) {
            (None, None) => {
                return Err(instance
                    .blame(INVALID, format_args!("requires replacement for {path}, which does not exist"))
                    .into());
            }
            (Some(before), Some(after)) => !same(&before, &after),
            (Some(only), None) | (None, Some(only)) => !only.is_null(),
        };
        changed.extend((differs || is_write_only(&instance.kind.block, path)).then(|| path.clone()));
    }
    changed.sort();
    changed.dedup();
    Ok(changed)
}
