//! Carrying out one planned change.

mod actions;
mod provision;
mod send;

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use tfacc_value::Value;

use self::provision::provision;
use self::send::{Sent, send};
use crate::address::{InstanceAddress, Mode, Name};
use crate::config::{Resource, When};
use crate::graph::Graph;
use crate::object::apply_faults;
use crate::plan::{Action, Change, Plan, PlanMode};
use crate::state::{CURRENT, Deposed, Object};
use crate::support::{Fallible, all_succeeded, fail, known_equal, lock};
use crate::walk::calls::{Bug, Instance, Providers, data, diff, refresh};

pub(super) struct Applier<'a> {
    providers: &'a Providers<'a>,
    plan: &'a Plan,
    /// The instances that a resource with `create_before_destroy` waits for, and that so get the flag too.
    created_first: HashSet<InstanceAddress>,
    /// The key under which `create_before_destroy` has put each object that it replaces.
    deposed: Mutex<HashMap<InstanceAddress, Name>>,
}

impl<'a> Applier<'a> {
    pub fn new(providers: &'a Providers<'a>, plan: &'a Plan, graph: &Graph) -> Self {
        if plan.mode != PlanMode::Destroy {
            // Until an instance is applied, expressions see it as it was planned.
            let mut values = providers.evaluator.values();
            for ((address, _), change) in plan.changes.iter().filter(|((_, deposed), _)| deposed.is_none()) {
                if matches!(change.action, Action::Delete | Action::Forget) || change.after.is_null() {
                    values.remove_instance(address);
                } else {
                    values.set_instance(address, change.after.clone());
                }
            }
            for (address, (_, change)) in &plan.deferred {
                if !change.after.is_null() {
                    values.set_instance(address, change.after.clone());
                }
            }
        }
        Self { providers, plan, created_first: graph.instances_created_first(), deposed: Mutex::default() }
    }

    fn planned(&self, address: &InstanceAddress, deposed: &Deposed) -> Option<&'a Change> {
        self.plan.changes.get(&(address.clone(), deposed.clone())).map(Arc::as_ref)
    }

    /// The value of one of the root's outputs, if the plan knows all of it.
    pub fn settled_output(&self, name: &str) -> Option<&'a Value> {
        let planned = &self.plan.outputs.get(name)?.after;
        (planned.is_wholly_known() && self.plan.mode == PlanMode::Normal).then_some(planned)
    }

    /// Invokes the action at this position among the plan's invocations.
    pub async fn invoke(&self, position: usize) -> Fallible {
        actions::invoke(self.providers, &self.plan.invocations[position]).await
    }

    /// Creates, updates or reads an instance.
    pub async fn apply(&self, address: &InstanceAddress) -> Fallible {
        let instance = self.providers.instance(address)?;
        match (self.planned(address, CURRENT), instance.block) {
            // A generated block is for its author to review, so no change is made by it.
            (_, Some(resource)) if resource.awaits_generation() => {
                let detail = format!(
                    "The graph node for {address} has no configuration attached to it. This suggests a bug in \
                     Terraform's apply graph builder; please report it!"
                );
                fail("Resource node has no configuration attached", detail)
            }
            (Some(planned), Some(resource)) if instance.evaluator.expansions.has_instance(address) => self
                .apply_declared(&instance, resource, planned)
                .await
                .map_err(|errors| instance.locate(errors)),
            _ => {
                let detail =
                    format!("{address} was planned, but count or for_each has given another result since.");
                fail("Resource instance is no longer declared", detail)
            }
        }
    }

    async fn apply_declared(
        &self,
        instance: &Instance<'_>,
        resource: &Resource,
        planned: &Change,
    ) -> Fallible {
        instance.test_preconditions().await?;
        let value = match planned.action {
            Action::NoOp => planned.after.clone(),
            Action::Read => data::read(instance, resource, &instance.configuration(resource).await?).await?,
            _ => self.create_or_update(instance, resource, planned).await?,
        };
        instance.finish(value).await
    }

    /// Gives the object's new value.
    async fn create_or_update(
        &self,
        instance: &Instance<'_>,
        resource: &Resource,
        planned: &Change,
    ) -> Fallible<Value> {
        let prior = match planned.action {
            Action::Update => refresh::upgrade(instance, CURRENT).await?,
            _ => None,
        };
        // The change is planned once more, now that all of its configuration is known.
        let config = instance.configuration(resource).await?;
        let change = diff::to_match(instance, resource, &config, prior.as_deref(), None).await?;
        check_final_plan(instance, planned, &change)?;
        if change.action == Action::NoOp {
            return Ok(change.after);
        }
        let Sent { object, result } = match &prior {
            // At most the marks have changed, and those are no matter for the provider.
            Some(prior) if known_equal(&change.before, &change.after) => {
                let object = instance.new_object(
                    change.after.clone(),
                    change.before_identity.as_ref(),
                    prior.private.clone(),
                )?;
                Sent { object: Some(object), result: Ok(()) }
            }
            _ => send(instance, &change, config.unmarked_deep()).await?,
        };
        let Some(mut object) = object else { return Err(result.err().unwrap_or_default()) };

        object.dependencies = match &prior {
            Some(prior) if result.is_err() => prior.dependencies.clone(),
            _ => instance.relations.dependencies().clone(),
        };
        object.create_before_destroy =
            resource.create_before_destroy || self.created_first.contains(&instance.address);
        let is_new = prior.is_none();
        let needs_provisioning = is_new && resource.provisioners.any_run(When::Create);
        // Until its provisioners have run, a new object is not to be trusted.
        object.tainted = needs_provisioning || (is_new && result.is_err());
        if planned.action == Action::CreateThenDelete {
            self.depose(instance);
        }
        let stored = instance.store(CURRENT, Some(Arc::new(object.clone())));
        all_succeeded([result, stored])?;

        let value = instance.value_of(Some(&object));
        if needs_provisioning {
            instance.publish(value.clone());
            Box::pin(provision(instance, &resource.provisioners, &value, When::Create)).await?;
            instance.store(CURRENT, Some(Arc::new(Object { tainted: false, ..object })))?;
        }
        Ok(value)
    }

    /// Sets the current object aside, to be destroyed later.
    fn depose(&self, instance: &Instance) {
        let key = Name::from(&tfacc_hcl::random_uuid()[..8]);
        lock(&self.deposed).insert(instance.address.clone(), key.clone());
        let state = &mut instance.context.ledger.results().state;
        let object = state.take(&instance.address, CURRENT);
        state.set(&instance.address, &Some(key), &instance.provider_address, object);
    }

    pub async fn destroy(&self, address: &InstanceAddress, deposed: &Deposed) -> Fallible {
        let Some(planned) = self.planned(address, deposed) else { return Ok(()) };
        if address.mode() == Mode::Data || planned.action == Action::Forget {
            return self.providers.context.ledger.change_state(|state| {
                state.take(address, deposed);
            });
        }
        let deposed = match planned.action {
            Action::CreateThenDelete => lock(&self.deposed).get(address).cloned(),
            _ => deposed.clone(),
        };
        let instance = self.providers.instance(address)?;
        destroy_object(&instance, &deposed, planned).await.map_err(|errors| instance.locate(errors))
    }
}

fn check_final_plan(instance: &Instance, planned: &Change, last: &Change) -> Fallible {
    if planned.action == Action::Update && !matches!(last.action, Action::Update | Action::NoOp) {
        return instance.blame(Bug::FinalActionDiffers(last.action));
    }
    let faults = apply_faults(&instance.kind.block, &planned.after, &last.after);
    instance.blame_each(faults.into_iter().map(Bug::FinalPlanDiffers))
}

async fn destroy_object(instance: &Instance<'_>, deposed: &Deposed, planned: &Change) -> Fallible {
    let Some(object) = refresh::upgrade(instance, deposed).await? else {
        return instance.store(deposed, None);
    };
    let before = instance.value_of(Some(&object));
    let provisioners = match instance.block {
        Some(block) => Some(&block.provisioners),
        None => instance
            .context
            .config
            .removed_block(&instance.address.resource)
            .map(|removed| &removed.provisioners),
    };
    if let Some(provisioners) = provisioners
        && !object.tainted
        && deposed.is_none()
    {
        Box::pin(provision(instance, provisioners, &before, When::Destroy)).await?;
    }
    let change = match deposed {
        // Terraform plans the end of a deposed object anew.
        Some(_) => diff::to_destroy(instance, &object).await?,
        None => Change {
            private: planned.private.clone(),
            // The planned identity of a replacement is that of the new object.
            after_identity: if planned.action == Action::Delete {
                planned.after_identity.clone()
            } else {
                None
            },
            ..instance.new_change(Action::Delete, before, instance.kind.null())
        },
    };
    let Sent { object: left, result } = send(instance, &change, instance.kind.null()).await?;
    if left.is_none() && result.is_err() {
        // Nothing says that the object is gone, so it stays in the state.
        return result;
    }
    let stored = instance.store(deposed, left.map(|left| Arc::new(left.with_history_of(&object))));
    all_succeeded([result, stored])
}
