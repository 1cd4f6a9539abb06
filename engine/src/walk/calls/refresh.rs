//! Bringing a stored object up to date: first with its schema, then with the real thing.

use std::sync::Arc;

use tfacc_proto::message::{ReadRequest, StoredState, UpgradeIdentityRequest, UpgradeRequest};
use tfacc_value::Value;

use crate::object::with_empty_blocks;
use crate::operation::event::Activity;
use crate::state::{Deposed, Object};
use crate::support::{Fallible, fail};
use crate::walk::calls::instance::Instance;
use crate::walk::{Phase, Walk};

impl Instance<'_> {
    /// The value of an object that has been upgraded or was just made; null for none.
    pub fn value_of(&self, object: Option<&Object>) -> Value {
        object.and_then(|object| object.value.clone()).unwrap_or_else(|| self.kind.null())
    }
}

impl Walk<'_> {
    /// The stored object, in the provider's current schema.
    pub(crate) async fn upgraded(
        &self,
        instance: &Instance<'_>,
        deposed: &Deposed,
    ) -> Fallible<Option<Arc<Object>>> {
        const INVALID: &str = "Invalid resource state upgrade";
        let (Some(stored), kind) = (self.stored_object(&instance.address, deposed), &instance.kind) else {
            return Ok(None);
        };
        if stored.schema_version > kind.version {
            let detail = format!(
                "{} was stored with schema version {}, and the provider has only {}.",
                instance.name, stored.schema_version, kind.version
            );
            return fail("Resource instance managed by newer provider version", detail);
        }
        let raw_state = StoredState::json(stored.stored_for(kind));
        let response = instance
            .provider
            .upgrade_state(UpgradeRequest {
                type_name: instance.type_name(),
                version: stored.schema_version,
                raw_state,
            })
            .await;
        self.heed(instance, response.diagnostics)?;
        if !response.upgraded_state.is_wholly_known() {
            return Err(instance.blame(INVALID, "upgraded the state to one with unknown values").into());
        }
        instance.refuse_write_only(INVALID, &response.upgraded_state)?;
        let value = stored.with_marks(kind, &with_empty_blocks(&kind.block, &response.upgraded_state));
        if value.is_null() || stored.value.as_ref() == Some(&value) {
            return Ok((!value.is_null()).then_some(stored));
        }
        let identity = self.upgraded_identity(instance, &stored).await?;
        Ok(Some(Arc::new(
            instance.object(value, identity.as_ref(), stored.private.clone())?.succeeding(&stored),
        )))
    }

    async fn upgraded_identity(&self, instance: &Instance<'_>, stored: &Object) -> Fallible<Option<Value>> {
        let Some((identity, schema)) = stored.identity.as_ref().zip(instance.kind.identity.as_ref()) else {
            return Ok(None);
        };
        if stored.identity_version == schema.version {
            return Ok(stored.identity(&instance.kind));
        }
        if stored.identity_version > schema.version {
            let detail = format!(
                "The identity of {} was stored with version {}, and the provider has only {}.",
                instance.name, stored.identity_version, schema.version
            );
            return fail("Resource instance managed by newer provider version", detail);
        }
        let request = UpgradeIdentityRequest {
            type_name: instance.type_name(),
            version: stored.identity_version,
            raw_identity: StoredState::json(identity.to_string()),
        };
        let response = instance.provider.upgrade_identity(request).await;
        self.heed(instance, response.diagnostics).map(|()| response.upgraded_identity)
    }

    /// The object as the provider finds it now; `None` if it is gone.
    pub(crate) async fn read(
        &self,
        instance: &Instance<'_>,
        object: Arc<Object>,
    ) -> Fallible<Option<Arc<Object>>> {
        let (kind, before) = (&instance.kind, instance.value_of(Some(&object)));
        let request = ReadRequest {
            type_name: instance.type_name(),
            current_state: before.unmarked_deep(),
            private: object.private.clone(),
            current_identity: object.identity(kind),
            provider_meta: self.provider_meta(instance).await?,
            ..Default::default()
        };
        let reading = async {
            let response = instance.provider.read(request).await;
            self.heed(instance, response.diagnostics)?;
            instance.refuse_deferral(response.deferred)?;
            instance.refuse_write_only("Provider produced invalid object", &response.new_state)?;
            let value = kind.marked_like(&with_empty_blocks(&kind.block, &response.new_state), &before);
            if value.is_null()
                || (value == before
                    && response.private == object.private
                    && response.new_identity == object.identity(kind))
            {
                return Ok((!value.is_null()).then(|| object.clone()));
            }
            Ok(Some(Arc::new(
                instance.object(value, response.new_identity.as_ref(), response.private)?.succeeding(&object),
            )))
        };
        self.during(instance, Activity::Refresh, reading).await
    }

    /// Upgrades a stored object and, if the plan refreshes and `read` allows it, reads it.
    pub(crate) async fn refreshed(
        &self,
        instance: &Instance<'_>,
        deposed: &Deposed,
        read: bool,
    ) -> Fallible<Option<Arc<Object>>> {
        let upgraded = self.upgraded(instance, deposed).await?;
        self.shared().results.previous.set(
            &instance.address,
            deposed,
            &instance.provider_address,
            upgraded.clone(),
        );
        let current = match upgraded {
            Some(object) if read && matches!(self.phase, Phase::Plan(planning) if planning.refresh) => {
                self.read(instance, object).await?
            }
            other => other,
        };
        self.store(instance, deposed, current.clone()).map(|()| current)
    }
}
