//! Data sources: read while planning if that is safe, and else while applying.

use std::sync::Arc;

use tfacc_proto::message::ReadDataRequest;
use tfacc_value::{Severity, Value};

use crate::config::Resource;
use crate::object::unread_data;
use crate::operation::event::Activity;
use crate::plan::{Action, Change};
use crate::support::{Fallible, anything};
use crate::walk::Walk;
use crate::walk::calls::instance::Instance;

impl Walk<'_> {
    pub(crate) async fn plan_data(&self, instance: &Instance<'_>, resource: &Resource) -> Fallible {
        self.preconditions(instance).await?;
        let (kind, config) = (&instance.kind, self.configuration(instance, resource).await?);
        let put_off = match () {
            () if !config.is_wholly_known() => Some("read_because_config_unknown"),
            () if self.has_pending_dependencies(instance) => Some("read_because_dependency_pending"),
            () => None,
        };
        let value = match put_off {
            Some(_) if self.is_refresh_only() => self
                .stored_object(&instance.address, &None)
                .and_then(|object| object.decode(kind))
                .unwrap_or_else(anything),
            Some(_) => {
                self.store(instance, &None, None)?;
                kind.marked_like(&unread_data(&kind.block, &config.unmarked_deep()), &config)
            }
            None => self.read_data(instance, resource, &config).await?,
        };
        // A check is about the result of the apply, so its data source is read again then.
        let reason = put_off.or(resource.check.as_ref().map(|_| "read_because_check_nested"));
        if reason.is_some() && !self.is_refresh_only() {
            self.record(
                &instance.address,
                &None,
                Change { reason, ..instance.change(Action::Read, kind.null(), value.clone()) },
            );
        }
        self.conclude(instance, value).await
    }

    /// Whether a managed resource that the instance waits for is about to change. Other instances of its own
    /// module do not count.
    pub(crate) fn has_pending_dependencies(&self, instance: &Instance) -> bool {
        let (shared, module) = (self.shared(), &instance.address.resource.module);
        instance.relations.waits_for.iter().any(|awaited| {
            shared.pending.get(awaited).is_some_and(|changing| {
                awaited.module != module.without_keys()
                    || changing.contains(&crate::address::ResourceAddress {
                        module: module.clone(),
                        name: awaited.name.clone(),
                    })
            })
        })
    }

    pub(crate) async fn apply_data(&self, instance: &Instance<'_>, resource: &Resource) -> Fallible {
        let config = self.configuration(instance, resource).await?;
        self.conclude(instance, self.read_data(instance, resource, &config).await?).await
    }

    /// Reads and stores the data. Inside a check, a failure is only a warning, and leaves the results unknown.
    async fn read_data(
        &self,
        instance: &Instance<'_>,
        resource: &Resource,
        config: &Value,
    ) -> Fallible<Value> {
        let reading = async {
            self.validate_config(instance, config).await?;
            let provider_meta = self.provider_meta(instance).await?;
            let request = ReadDataRequest {
                type_name: instance.type_name(),
                config: config.unmarked_deep(),
                provider_meta,
                client_capabilities: self.capabilities(),
            };
            let response = instance.provider.read_data_source(request).await;
            self.heed(instance, response.diagnostics)?;
            instance.refuse_deferral(response.deferred)?;
            if response.state.is_null() {
                return Err(instance.blame("Provider produced null object", "read a null value").into());
            }
            instance.object(instance.kind.marked_like(&response.state, config), None, Vec::new())
        };
        match self.during(instance, Activity::Read, reading).await {
            Ok(object) => {
                let value = instance.value_of(Some(&object));
                self.store(instance, &None, Some(Arc::new(object))).map(|()| value)
            }
            Err(mut errors) if resource.check.is_some() => {
                errors.iter_mut().for_each(|error| error.severity = Severity::Warning);
                let causes: Vec<_> =
                    errors.iter().map(|error| format!("{}: {}", error.summary, error.detail)).collect();
                self.shared().unread.extend(
                    resource
                        .check
                        .clone()
                        .map(|check| ((instance.site.path.clone(), check), causes.join("; "))),
                );
                self.heed(instance, errors)?;
                let value = instance
                    .kind
                    .marked_like(&unread_data(&instance.kind.block, &config.unmarked_deep()), config);
                self.store(
                    instance,
                    &None,
                    Some(Arc::new(instance.object(value.unknown_as_null(), None, Vec::new())?)),
                )
                .map(|()| value)
            }
            Err(errors) => Err(errors),
        }
    }
}
