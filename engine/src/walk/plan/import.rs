//! Importing objects, by `import` block or by command. The key of an import is an id or an identity.

use std::collections::HashMap;
use std::sync::Arc;

use tfacc_proto::message::{ImportRequest, Imported};
use tfacc_value::{Diagnostic, Diagnostics, Value};

use crate::address::{InstanceAddress, ResourceAddress};
use crate::config::Import;
use crate::object::with_empty_blocks;
use crate::operation::Activity;
use crate::state::{CURRENT, Object};
use crate::support::{Fallible, fail};
use crate::walk::calls::{Bug, Instance, Providers, Stage, import_key, refresh};
use crate::walk::eval::{Evaluator, Site};

/// The key that `import` blocks give for each instance of a resource of the configuration.
pub(super) async fn keys_for(
    providers: &Providers<'_>,
    resource: &ResourceAddress,
) -> Fallible<HashMap<InstanceAddress, Value>> {
    let mut keys = HashMap::new();
    if providers.context.phase.is_before_destroy() {
        return Ok(keys);
    }
    for import in &providers.context.config.root().imports {
        if import.resource != *resource {
            continue;
        }
        for each in import_key::repetitions(providers.evaluator, import).await? {
            let site = Site { each, ..Site::root() };
            let address = destination(providers.evaluator, &site, import).await?;
            let key = import_key::evaluate(&providers.instance(&address)?, &site, import).await?;
            keys.insert(address, key);
        }
    }
    Ok(keys)
}

async fn destination(evaluator: &Evaluator<'_>, site: &Site, import: &Import) -> Fallible<InstanceAddress> {
    let target = import_key::target(evaluator, site, import).await?;
    match target.instance() {
        Some(address) if evaluator.expansions.may_have_instance(&address) => Ok(address),
        _ => {
            let detail = format!(
                "The configuration for the given import {target} does not exist. All target instances must \
                 have an associated configuration to be imported."
            );
            fail("Configuration for import target does not exist", detail)
        }
    }
}

/// What `terraform import` does. The provider may give several objects, also of other types.
pub(crate) async fn import_by_id(providers: &Providers<'_>, address: &InstanceAddress, id: &str) -> Fallible {
    let asked = providers.instance(address)?;
    let key = Value::from(id);
    let all = find(&asked, &key).await.map_err(|errors| asked.locate(errors))?;
    let addresses = addresses_of(address, &all);
    if let Some(taken) =
        addresses.iter().find(|address| providers.context.ledger.object(address, CURRENT).is_some())
    {
        return Err(already_managed(taken));
    }
    for (address, found) in addresses.iter().zip(all) {
        let instance = providers.instance_with(address, Some(asked.provider_address.clone()))?;
        let object = read(&instance, &key, found).await.map_err(|errors| instance.locate(errors))?;
        instance.store(CURRENT, Some(object))?;
    }
    Ok(())
}

pub(crate) fn already_managed(address: &InstanceAddress) -> Diagnostics {
    let detail = format!(
        "Terraform is already managing a remote object for {address}. To import to this address you must \
         first remove the existing object from the state."
    );
    Diagnostic::error("Resource already managed by Terraform", detail).into()
}

/// Each object has the name that was asked for. Later ones of one type get `-1`, `-2` and so on after it.
fn addresses_of(asked: &InstanceAddress, objects: &[Imported]) -> Vec<InstanceAddress> {
    let mut counts = HashMap::<&str, usize>::new();
    let mut addresses = Vec::new();
    for object in objects {
        let mut address = asked.clone();
        let name = &mut address.resource.name;
        if !object.type_name.is_empty() {
            name.kind = object.type_name.as_str().into();
        }
        let earlier = counts.entry(&object.type_name).or_default();
        if *earlier > 0 {
            name.name = format!("{}-{earlier}", name.name).into();
        }
        *earlier += 1;
        addresses.push(address);
    }
    addresses
}

/// What an `import` block does. `None` if the provider puts the import off.
pub(super) async fn find_and_read(instance: &Instance<'_>, key: &Value) -> Fallible<Option<Arc<Object>>> {
    let mut all = find(instance, key).await?;
    if all.len() > 1 {
        let detail = format!(
            "While attempting to import with ID {}, the provider returned multiple resource instance \
             states. This is not currently supported.",
            key_in_words(key)
        );
        return fail("Multiple import states not supported", detail);
    }
    match all.pop().filter(|_| !instance.is_deferred_by_provider()) {
        Some(found) => read(instance, key, found).await.map(Some),
        None => Ok(None),
    }
}

async fn read(instance: &Instance<'_>, key: &Value, found: Imported) -> Fallible<Arc<Object>> {
    if found.state.is_null() {
        return instance.blame(Bug::NullImported(key_in_words(key)));
    }
    instance.refuse_write_only(Stage::Import, &found.state)?;
    let value =
        instance.kind.marked(&with_empty_blocks(&instance.kind.block, &found.state.unknown_as_null()));
    let object = instance.new_object(value, found.identity.as_ref(), found.private)?;
    let Some(object) = refresh::read(instance, Arc::new(object)).await? else {
        return instance.blame(Bug::ImportedIsGone);
    };
    Ok(object)
}

fn key_in_words(key: &Value) -> String {
    key.as_str().map_or_else(|| key.to_string(), str::to_owned)
}

async fn find(instance: &Instance<'_>, key: &Value) -> Fallible<Vec<Imported>> {
    let mut request = ImportRequest {
        type_name: instance.type_name(),
        client_capabilities: instance.context.client_capabilities(),
        ..Default::default()
    };
    match key.as_str() {
        Some(id) => request.id = id.to_owned(),
        None => request.identity = Some(key.clone()),
    }
    let importing = async {
        let response = instance.provider.import(request).await;
        instance.warn_or_fail(response.diagnostics)?;
        instance.accept_deferral(response.deferred)?;
        if response.imported_resources.is_empty() && response.deferred.is_none() {
            return instance.blame(Bug::NothingImported(key_in_words(key)));
        }
        Ok(response.imported_resources)
    };
    instance.during(Activity::Import, importing).await
}
