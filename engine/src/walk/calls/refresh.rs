//! Bringing a stored object up to date: first with its schema, then with the real thing.

use std::sync::Arc;

use tfacc_proto::message::{ReadRequest, StoredState, UpgradeIdentityRequest, UpgradeRequest};
use tfacc_value::Value;

use super::{Bug, Instance, Stage};
use crate::object::with_empty_blocks;
use crate::operation::Activity;
use crate::state::{Deposed, Object};
use crate::support::{Fallible, fail};

const TOO_NEW: &str = "Resource instance managed by newer provider version";

/// The stored object, in the provider's current schema.
pub(crate) async fn upgrade(instance: &Instance<'_>, deposed: &Deposed) -> Fallible<Option<Arc<Object>>> {
    let Some(stored) = instance.stored(deposed) else { return Ok(None) };
    let kind = &instance.kind;
    if stored.schema_version > kind.version {
        let detail = format!(
            "The current state of {} was created by a newer provider version than is currently selected. \
             Upgrade the {} provider to work with this state.",
            instance.name,
            instance.provider_address.source.type_name()
        );
        return fail(TOO_NEW, detail);
    }
    let request = UpgradeRequest {
        type_name: instance.type_name(),
        version: stored.schema_version,
        raw_state: stored.attributes_to_upgrade(kind),
    };
    let response = instance.provider.upgrade_state(request).await;
    instance.warn_or_fail(response.diagnostics)?;
    if !response.upgraded_state.is_wholly_known() {
        return instance.blame(Bug::UnknownAfterUpgrade);
    }
    instance.refuse_write_only(Stage::Upgrade, &response.upgraded_state)?;
    let value = stored.with_marks(kind, &with_empty_blocks(&kind.block, &response.upgraded_state));
    if value.is_null() {
        return Ok(None);
    }
    if stored.value.as_ref() == Some(&value) {
        return Ok(Some(stored));
    }
    let identity = upgrade_identity(instance, &stored).await?;
    let upgraded = instance.new_object(value, identity.as_ref(), stored.private.clone())?;
    Ok(Some(Arc::new(upgraded.with_history_of(&stored))))
}

async fn upgrade_identity(instance: &Instance<'_>, stored: &Object) -> Fallible<Option<Value>> {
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
        return fail(TOO_NEW, detail);
    }
    let request = UpgradeIdentityRequest {
        type_name: instance.type_name(),
        version: stored.identity_version,
        raw_identity: StoredState::json(identity.to_string()),
    };
    let response = instance.provider.upgrade_identity(request).await;
    instance.warn_or_fail(response.diagnostics)?;
    Ok(response.upgraded_identity)
}

/// The object as the provider finds it now; `None` if it is gone. If the provider puts the read off, it is as it was.
pub(crate) async fn read(instance: &Instance<'_>, object: Arc<Object>) -> Fallible<Option<Arc<Object>>> {
    let kind = &instance.kind;
    let before = instance.value_of(Some(&object));
    let request = ReadRequest {
        type_name: instance.type_name(),
        current_state: before.unmarked_deep(),
        private: object.private.clone(),
        current_identity: object.identity(kind),
        provider_meta: instance.provider_meta().await?,
        client_capabilities: instance.context.client_capabilities(),
    };
    let reading = async {
        let response = instance.provider.read(request).await;
        instance.warn_or_fail(response.diagnostics)?;
        instance.accept_deferral(response.deferred)?;
        if response.deferred.is_some() {
            return Ok(Some(object.clone()));
        }
        instance.refuse_write_only(Stage::Refresh, &response.new_state)?;
        if !response.new_state.is_wholly_known() {
            return instance.blame(Bug::UnknownAfterRefresh);
        }
        let value = kind.marked_like(&with_empty_blocks(&kind.block, &response.new_state), &before);
        if value.is_null() {
            return Ok(None);
        }
        if value == before
            && response.private == object.private
            && response.new_identity == object.identity(kind)
        {
            return Ok(Some(object.clone()));
        }
        let found = instance.new_object(value, response.new_identity.as_ref(), response.private)?;
        Ok(Some(Arc::new(found.with_history_of(&object))))
    };
    instance.during(Activity::Refresh, reading).await
}
