//! Reading a data source.

use std::sync::Arc;

use tfacc_proto::message::ReadDataRequest;
use tfacc_value::{Severity, Value};

use super::Bug;
use super::instance::Instance;
use crate::config::Resource;
use crate::object::unread_data;
use crate::operation::Activity;
use crate::state::{CURRENT, Object};
use crate::support::Fallible;
use crate::walk::eval::conditions;

/// Reads and stores the data. Inside a check, a failure is only a warning, and leaves the results unknown.
pub(crate) async fn read(instance: &Instance<'_>, resource: &Resource, config: &Value) -> Fallible<Value> {
    let mut errors = match instance.during(Activity::Read, ask_provider(instance, config)).await {
        Ok(None) => return Ok(unread_value(instance, config)),
        Ok(Some(object)) => {
            let value = instance.value_of(Some(&object));
            instance.store(CURRENT, Some(Arc::new(object)))?;
            return Ok(value);
        }
        Err(errors) => errors,
    };
    let Some(check) = &resource.check else { return Err(errors) };
    conditions::note_unread(instance.evaluator, &instance.site.path, check, &errors);
    for error in errors.iter_mut() {
        error.severity = Severity::Warning;
    }
    instance.warn_or_fail(errors)?;
    let value = unread_value(instance, config);
    let object = instance.new_object(value.unknown_as_null(), None, Vec::new())?;
    instance.store(CURRENT, Some(Arc::new(object)))?;
    Ok(value)
}

/// The configuration, with unknowns for what the provider would fill in.
pub(crate) fn unread_value(instance: &Instance, config: &Value) -> Value {
    instance.kind.marked_like(&unread_data(&instance.kind.block, &config.unmarked_deep()), config)
}

/// `None` if the provider puts the read off.
async fn ask_provider(instance: &Instance<'_>, config: &Value) -> Fallible<Option<Object>> {
    instance.validate(config).await?;
    let request = ReadDataRequest {
        provider_meta: instance.provider_meta().await?,
        type_name: instance.type_name(),
        config: config.unmarked_deep(),
        client_capabilities: instance.context.client_capabilities(),
    };
    let response = instance.provider.read_data_source(request).await;
    instance.warn_or_fail(response.diagnostics)?;
    instance.accept_deferral(response.deferred)?;
    if response.deferred.is_some() {
        return Ok(None);
    }
    if response.state.is_null() {
        return instance.blame(Bug::DataIsNull);
    }
    if !response.state.is_wholly_known() {
        return instance.blame(Bug::DataIsUnknown);
    }
    instance.new_object(instance.kind.marked_like(&response.state, config), None, Vec::new()).map(Some)
}
