//! Carrying out one planned change.

pub(crate) mod provision;

use std::sync::Arc;

use tfacc_proto::message::{ApplyRequest, ApplyResponse};
use tfacc_value::{Diagnostics, Value};

use crate::address::{InstanceAddress, Mode, Name};
use crate::config::Resource;
use crate::object::apply_faults;
use crate::operation::event::Activity;
use crate::plan::{Action, Change};
use crate::state::{Deposed, Object, storable};
use crate::support::{Fallible, fail, same, unless};
use crate::walk::Walk;
use crate::walk::calls::instance::Instance;

const INCONSISTENT_PLAN: &str = "Provider produced inconsistent final plan";
const INVALID_RESULT: &str = "Provider returned invalid result object after apply";

impl Walk<'_> {
    fn planned(&self, address: &InstanceAddress, deposed: &Deposed) -> Option<Arc<Change>> {
        self.shared().results.changes.get(&(address.clone(), deposed.clone())).cloned()
    }

    pub(crate) async fn apply(&self, address: &InstanceAddress) -> Fallible {
        let instance = self.instance(address)?;
        let Some((planned, resource)) =
            self.planned(address, &None).zip(instance.config).filter(|_| self.declared(address).is_some())
        else {
            return fail(
                "Resource instance is no longer declared",
                format!("{address} was planned, but count or for_each has given another result since."),
            );
        };
        let applying = async {
            self.preconditions(&instance).await?;
            match planned.action {
                Action::NoOp => self.conclude(&instance, planned.after.clone()).await,
                Action::Read => self.apply_data(&instance, resource).await,
                _ => self.apply_managed(&instance, resource, &planned).await,
            }
        };
        applying.await.map_err(|errors| instance.locate(errors))
    }

    async fn apply_managed(
        &self,
        instance: &Instance<'_>,
        resource: &Resource,
        planned: &Change,
    ) -> Fallible {
        let prior =
            if planned.action == Action::Update { self.upgraded(instance, &None).await? } else { None };
        let config = self.configuration(instance, resource).await?;
        let change = self.diff(instance, resource, &config, prior.as_deref(), None).await?;
        if planned.action == Action::Update && !matches!(change.action, Action::Update | Action::NoOp) {
            return Err(instance
                .blame(
                    INCONSISTENT_PLAN,
                    format_args!(
                        "changed the planned action from update to {}",
                        change.action.words().join(" and ")
                    ),
                )
                .into());
        }
        instance.blame_each(
            INCONSISTENT_PLAN,
            "planned another value than before",
            apply_faults(&instance.kind.block, &planned.after, &change.after),
        )?;
        if change.action == Action::NoOp {
            return self.conclude(instance, change.after).await;
        }
        let (object, mut errors) = match &prior {
            // At most the marks have changed, and those are no matter for the provider.
            Some(prior) if same(&change.before, &change.after) => (
                Some(instance.object(
                    change.after.clone(),
                    change.before_identity.as_ref(),
                    prior.private.clone(),
                )?),
                Diagnostics::new(),
            ),
            _ => self.send(instance, &change, config.unmarked_deep()).await?,
        };
        let Some(mut object) = object else { return Err(errors) };
        object.dependencies = prior
            .as_ref()
            .filter(|_| !errors.is_empty())
            .map_or(&instance.relations.dependencies, |prior| &prior.dependencies)
            .clone();
        object.create_before_destroy =
            resource.create_before_destroy || self.eager.contains(&instance.address);
        // Until its provisioners have run, a new object is not to be trusted.
        let provisioning = prior.is_none()
            && errors.is_empty()
            && resource.provisioners.all.iter().any(|provisioner| !provisioner.on_destroy);
        object.tainted = prior.is_none() && (provisioning || !errors.is_empty());
        if planned.action == Action::CreateThenDelete {
            self.depose(instance);
        }
        errors
            .extend(self.store(instance, &None, Some(Arc::new(object.clone()))).err().into_iter().flatten());
        unless(errors)?;
        let value = instance.value_of(Some(&object));
        if provisioning {
            self.shared().values.set_instance(&instance.address, Some(value.clone()));
            Box::pin(self.provision(instance, &resource.provisioners, &value, false)).await?;
            self.store(instance, &None, Some(Arc::new(Object { tainted: false, ..object })))?;
        }
        self.conclude(instance, value).await
    }

    /// Sets the current object aside, to be destroyed later.
    fn depose(&self, instance: &Instance) {
        let (mut shared, key) = (self.shared(), Name::from(&tfacc_hcl::random_uuid()[..8]));
        let object = shared.results.state.take(&instance.address, &None);
        shared.results.state.set(&instance.address, &Some(key.clone()), &instance.provider_address, object);
        shared.deposed.insert(instance.address.clone(), key);
    }

    /// Has the provider make a change. It gives the object that exists afterwards, if the provider tells of
    /// one, even beside errors.
    async fn send(
        &self,
        instance: &Instance<'_>,
        change: &Change,
        config: Value,
    ) -> Fallible<(Option<Object>, Diagnostics)> {
        let request = ApplyRequest {
            type_name: instance.type_name(),
            prior_state: change.before.unmarked_deep(),
            planned_state: change.after.unmarked_deep(),
            config,
            planned_private: change.private.clone(),
            planned_identity: change.after_identity.clone(),
            provider_meta: self.provider_meta(instance).await?,
        };
        if self.operation.is_stopping() {
            return Err(crate::walk::halted().into());
        }
        let activity = match change.action {
            Action::Create => Activity::Create,
            Action::Delete => Activity::Delete,
            _ => Activity::Update,
        };
        let mut object = None;
        let sending = async {
            let mut response = instance.provider.apply(request).await;
            let verdict = self
                .heed(instance, std::mem::take(&mut response.diagnostics))
                .and_then(|()| check_result(instance, change, &response));
            if response.new_state.is_null() {
                return verdict;
            }
            // Whatever is wrong with the answer, the object exists, and must not be lost.
            let value = instance.kind.marked_like(
                &instance.kind.without_write_only(&response.new_state.unknown_as_null()),
                &change.after,
            );
            let made =
                instance.object(value.clone(), response.new_identity.as_ref(), response.private.clone());
            object = made.clone().or_else(|_| instance.object(storable(&value), None, response.private)).ok();
            verdict.and(made.map(drop))
        };
        let errors = self.during(instance, activity, sending).await.err().unwrap_or_default();
        Ok((object, errors))
    }

    pub(crate) async fn destroy(&self, address: &InstanceAddress, deposed: &Deposed) -> Fallible {
        let Some(planned) = self.planned(address, deposed) else { return Ok(()) };
        if address.mode() == Mode::Data || planned.action == Action::Forget {
            self.shared().results.state.take(address, deposed);
            return self.state_changed();
        }
        let deposed = if planned.action == Action::CreateThenDelete {
            self.shared().deposed.get(address).cloned()
        } else {
            deposed.clone()
        };
        let instance = self.instance(address)?;
        self.destroy_object(&instance, &deposed, &planned).await.map_err(|errors| instance.locate(errors))
    }

    async fn destroy_object(&self, instance: &Instance<'_>, deposed: &Deposed, planned: &Change) -> Fallible {
        let Some(object) = self.upgraded(instance, deposed).await? else {
            return self.store(instance, deposed, None);
        };
        let before = instance.value_of(Some(&object));
        let removed = || self.removed(&instance.address.resource).map(|removed| &removed.provisioners);
        let provisioners = instance.config.map(|resource| &resource.provisioners).or_else(removed);
        if let Some(provisioners) = provisioners.filter(|_| !object.tainted && deposed.is_none()) {
            Box::pin(self.provision(instance, provisioners, &before, true)).await?;
        }
        let change = match deposed {
            // Terraform plans the end of a deposed object anew.
            Some(_) => self.diff_destroy(instance, &object).await?,
            None => Change {
                private: planned.private.clone(),
                after_identity: planned.after_identity.clone().filter(|_| planned.action == Action::Delete),
                ..instance.change(Action::Delete, before, instance.kind.null())
            },
        };
        let (left, mut errors) = self.send(instance, &change, instance.kind.null()).await?;
        if left.is_some() || errors.is_empty() {
            errors.extend(
                self.store(instance, deposed, left.map(|left| Arc::new(left.succeeding(&object))))
                    .err()
                    .into_iter()
                    .flatten(),
            );
        }
        unless(errors)
    }
}

fn check_result(instance: &Instance, change: &Change, response: &ApplyResponse) -> Fallible {
    let (value, mut unknown) = (&response.new_state, Vec::new());
    instance.refuse_write_only("Provider produced invalid object", value)?;
    value.walk(&mut |path, part| {
        let here = !part.is_known()
            || (!part.is_wholly_known() && matches!(part.data(), tfacc_value::Data::Set(..)));
        unknown.extend(here.then(|| {
            instance.blame(INVALID_RESULT, format_args!("left {path} unknown")).with_attribute(path.clone())
        }));
        !part.is_wholly_known()
    });
    unless(unknown)?;
    if change.action != Action::Delete && !response.legacy_type_system {
        let faults = apply_faults(&instance.kind.block, &change.after, value);
        instance.blame_each(
            "Provider produced inconsistent result after apply",
            "produced an unexpected new value",
            faults,
        )?;
    }
    match (change.action == Action::Delete, value.is_null()) {
        (true, false) => Err(instance.blame(INVALID_RESULT, "returned an object after destroying it").into()),
        (false, true) => {
            Err(instance.blame(INVALID_RESULT, "returned null for an object that should exist").into())
        }
        _ => Ok(()),
    }
}
