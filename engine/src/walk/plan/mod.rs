//! Planning the instances that the configuration declares.

pub(crate) mod import;
pub(crate) mod orphans;

use std::sync::Arc;

use tfacc_hcl::Expr;
use tfacc_value::Value;

use crate::address::reference::{Reference, Subject};
use crate::address::{InstanceAddress, Key, Mode, ResourceAddress};
use crate::config::{ModuleId, Resource};
use crate::operation::event::Activity;
use crate::plan::{Action, Change};
use crate::state::Object;
use crate::support::{Fallible, anything, fail, unless};
use crate::walk::calls::instance::Instance;
use crate::walk::{Planning, Walk};

impl Walk<'_> {
    pub(crate) async fn plan_resource(
        &self,
        module: ModuleId,
        resource: &Resource,
        planning: Planning,
    ) -> Fallible {
        let address =
            ResourceAddress { module: self.config.modules[module].path.clone(), name: resource.name.clone() };
        let instances = self.expand_resource(module, resource).await?;
        let imports =
            if planning.before_destroy { Default::default() } else { self.imports_into(&address).await? };

        if let Some(first) = instances.first() {
            self.check_self_reference(resource, resource.body.references(&self.instance(first)?.kind.block))?;
        }
        let (imports, aimed) = (&imports, self.aimed.contains(&address));
        let declared = self.each(instances, |address| async move {
            let instance = self.instance(&address)?;
            let result = match resource.name.mode {
                _ if aimed && !self.inputs.is_targeted(&address) => {
                    let stored =
                        self.stored_object(&address, &None).and_then(|object| object.decode(&instance.kind));
                    self.shared().values.set_instance(&address, Some(stored.unwrap_or_else(anything)));
                    Ok(())
                }
                Mode::Managed => {
                    self.plan_managed(&instance, resource, imports.get(&address), planning).await
                }
                _ => self.plan_data(&instance, resource).await,
            };
            result.map_err(|errors| instance.locate(errors))
        });
        let results = [declared.await, self.plan_orphans(&address).await];
        unless(results.into_iter().filter_map(Result::err).flatten())
    }

    async fn plan_managed(
        &self,
        instance: &Instance<'_>,
        resource: &Resource,
        import: Option<&Value>,
        planning: Planning,
    ) -> Fallible {
        let import = import.filter(|_| self.stored_object(&instance.address, &None).is_none());
        let object = match import {
            Some(by) => Some(Box::pin(self.import(instance, by)).await?),
            None => self.refreshed(instance, &None, true).await?,
        };
        self.preconditions(instance).await?;
        if self.is_refresh_only() {
            self.store_related(instance, object.as_ref(), true)?;
            return self
                .conclude(instance, object.and_then(|object| object.value.clone()).unwrap_or_else(anything))
                .await;
        }
        let forced = match self.is_triggered(instance, resource).await? {
            true => Some("replace_by_triggers"),
            false => self.inputs.replace.contains(&instance.address).then_some("replace_by_request"),
        };
        let config = self.configuration(instance, resource).await?;
        let change = self
            .during(
                instance,
                Activity::Plan,
                self.diff(instance, resource, &config, object.as_deref(), forced),
            )
            .await?;
        if !planning.before_destroy {
            self.check_prevent_destroy(instance, &change)?;
        }
        self.store_related(instance, object.as_ref(), change.action == Action::NoOp)?;
        let after = change.after.clone();
        self.record(&instance.address, &None, Change { importing: import.cloned(), ..change });
        self.conclude(instance, after).await
    }

    /// Stores the object with what the configuration now says of its order. One that is yet to change also
    /// keeps its old dependencies, which order its destruction.
    fn store_related(&self, instance: &Instance, object: Option<&Arc<Object>>, settled: bool) -> Fallible {
        let (Some(mut object), relations) = (object.cloned(), &instance.relations) else { return Ok(()) };
        if object.dependencies != relations.dependencies
            || object.create_before_destroy != relations.create_before_destroy
        {
            let object = Arc::make_mut(&mut object);
            let old =
                object.dependencies.iter().filter(|old| !settled && !relations.dependencies.contains(old));
            let new = relations
                .dependencies
                .iter()
                .filter(|new| settled || self.is_refreshing() || object.dependencies.contains(new));
            object.dependencies = old.chain(new).cloned().collect();
            object.create_before_destroy = relations.create_before_destroy;
        }
        self.store(instance, &None, Some(object))
    }

    fn is_refreshing(&self) -> bool {
        matches!(self.phase, crate::walk::Phase::Plan(planning) if planning.refresh)
    }

    pub(crate) fn check_prevent_destroy(&self, instance: &Instance, change: &Change) -> Fallible {
        if instance.config.is_some_and(|resource| resource.prevent_destroy)
            && (change.action == Action::Delete || change.action.is_replace())
        {
            return fail(
                "Instance cannot be destroyed",
                format!(
                    "{} has lifecycle.prevent_destroy set, but the plan calls for it to be destroyed.",
                    instance.name
                ),
            );
        }
        Ok(())
    }

    async fn is_triggered(&self, instance: &Instance<'_>, resource: &Resource) -> Fallible<bool> {
        for expr in &resource.replace_triggered_by {
            let reference = Reference::parse(
                &self.address_in(&instance.site, expr, "Invalid replace_triggered_by expression").await?,
            )?;
            if self.has_changed(instance, expr, &reference)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn has_changed(&self, instance: &Instance, expr: &Expr, reference: &Reference) -> Fallible<bool> {
        let Subject::Resource(name, key) = &reference.subject else { return Ok(false) };
        let resource = ResourceAddress { module: instance.site.path.clone(), name: name.clone() };
        let (shared, whole) = (self.shared(), *key == Key::None && reference.rest.is_empty());
        let found = shared.results.changes.range((resource.instance(key.clone()), None)..).next();
        let fits = |address: &InstanceAddress| address.resource == resource && (whole || address.key == *key);
        let Some((_, change)) = found.filter(|((address, _), _)| fits(address)) else {
            let place = if resource.module.is_root() {
                "the root module".to_owned()
            } else {
                resource.module.to_string()
            };
            return Err(expr
                .span()
                .error(
                    format!("no change found for {name}{key} in {place}"),
                    "replace_triggered_by must name a managed resource instance.",
                )
                .into());
        };
        if whole {
            return Ok(shared.updated.contains(&resource));
        }
        let part = |value: &Value| {
            reference
                .rest
                .iter()
                .try_fold(value.unmarked_deep(), |value, step| step.select(&value, expr.span()))
                .ok()
        };
        Ok((change.action == Action::Update || change.action.is_replace())
            && (reference.rest.is_empty() || part(&change.before) != part(&change.after)))
    }
}
