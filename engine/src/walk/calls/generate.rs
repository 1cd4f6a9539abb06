//! Finding the configuration that would keep an existing object as it is.

use tfacc_proto::message::GenerateConfigRequest;
use tfacc_value::{Block, Value};

use super::Instance;
use crate::address::ProviderAddress;
use crate::show::generated;
use crate::support::Fallible;

/// `schema` is that of the resource type. `instance` is the object's, or the list that has found it.
pub(crate) async fn configuration(instance: &Instance<'_>, schema: &Block, state: &Value) -> Fallible<Value> {
    let catalog = &instance.context.inputs.schemas.providers[&instance.provider_address.source];
    if !catalog.schemas.capabilities.generate_resource_config {
        return Ok(generated::configuration_of(schema, state));
    }
    let request = GenerateConfigRequest { type_name: instance.type_name(), state: state.unmarked_deep() };
    let response = instance.provider.generate_config(request).await;
    instance.warn_or_fail(response.diagnostics)?;
    Ok(response.config)
}

/// The value of a generated block's `provider` argument.
pub(crate) fn provider_argument(provider: &ProviderAddress) -> String {
    match &provider.alias {
        Some(alias) => format!("{}.{alias}", provider.source.type_name()),
        None => provider.source.type_name().to_owned(),
    }
}
