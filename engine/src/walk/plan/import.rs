//! Importing objects, by `import` block or by command. The key of an import is an id or an identity.

use std::collections::HashMap;
use std::sync::Arc;

use tfacc_hcl::{Expr, convert};
use tfacc_proto::message::{ImportRequest, Imported};
use tfacc_value::{Cause, Data, Diagnostic, Marks, Type, Value};

use crate::address::{InstanceAddress, ResourceAddress, Target};
use crate::config::{Import, Repetition};
use crate::object::with_empty_blocks;
use crate::operation::Activity;
use crate::state::{CURRENT, Object};
use crate::support::{Fallible, fail, fail_at};
use crate::walk::calls::{Instance, Providers, refresh};
use crate::walk::eval::{Each, Evaluator, Site, expand};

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
        for each in repetitions(providers.evaluator, import).await? {
            let site = Site { each, ..Site::root() };
            let address = destination(providers.evaluator, &site, import).await?;
            let key = evaluate_key(&providers.instance(&address)?, &site, import).await?;
            if keys.insert(address.clone(), key).is_some() {
                let summary = format!("Duplicate import configuration for \"{address}\"");
                return fail_at(&import.span, summary, "An instance can have one import block.");
            }
        }
    }
    Ok(keys)
}

async fn repetitions(evaluator: &Evaluator<'_>, import: &Import) -> Fallible<Vec<Each>> {
    let Some(expr) = &import.for_each else { return Ok(vec![Each::None]) };
    let collection = evaluator.evaluate(&Site::root(), expr).await?;
    // Unlike a resource, an import block can go over a list, or a set of anything.
    if let Some(elements) = collection.elements()
        && collection.is_wholly_known()
        && collection.marks().is_empty()
    {
        let is_set = matches!(collection.data(), Data::Set(..));
        let entry = |(index, element): (usize, &Value)| Each::Entry {
            key: if is_set { element.clone() } else { index.into() },
            value: Some(element.clone()),
        };
        return Ok(elements.iter().enumerate().map(entry).collect());
    }
    let repetition = Repetition::ForEach(Expr::literal(collection, expr.span().clone()));
    Ok(expand::instances(evaluator, &Site::root(), &repetition).await?.into_values().collect())
}

async fn destination(evaluator: &Evaluator<'_>, site: &Site, import: &Import) -> Fallible<InstanceAddress> {
    let summary = "Import block 'to' address contains an invalid key";
    let target = Target::from_traversal(&evaluator.evaluate_address(site, &import.to, summary).await?)?;
    match target.instance() {
        Some(address) if evaluator.expansions.has_instance(&address) => Ok(address),
        _ => {
            let detail = format!("The configuration has no instance {target}.");
            fail_at(import.to.span(), "Configuration for import target does not exist", detail)
        }
    }
}

async fn evaluate_key(instance: &Instance<'_>, site: &Site, import: &Import) -> Fallible<Value> {
    let summary =
        if import.by_identity { "Invalid import identity argument" } else { "Invalid import id argument" };
    let refuse = |why: &str| fail_at(import.key.span(), summary, format!("The value {why}."));
    let ty = match (import.by_identity, &instance.kind.identity) {
        (false, _) => Type::String,
        (true, Some(identity)) => identity.type_to_import_by(),
        (true, None) => return refuse("is an identity, which this resource type does not have"),
    };
    match convert(&instance.evaluator.evaluate(site, &import.key).await?, &ty) {
        Err(error) => refuse(&format!("is unsuitable: {error}")),
        Ok(key) if key.is_null() || key.as_str() == Some("") => refuse("cannot be null or empty"),
        Ok(key) if !key.is_wholly_known() => refuse("depends on values that are not known until apply"),
        Ok(key) if key.marks_deep().has(Marks::EPHEMERAL) => refuse("cannot be ephemeral"),
        Ok(key) => Ok(key.unmarked_deep()),
    }
}

/// What `terraform import` does.
pub(crate) async fn import_by_id(providers: &Providers<'_>, address: &InstanceAddress, id: &str) -> Fallible {
    let instance = providers.instance(address)?;
    let object = find_and_read(&instance, &id.into()).await.map_err(|errors| instance.locate(errors))?;
    instance.store(CURRENT, Some(object))
}

pub(super) async fn find_and_read(instance: &Instance<'_>, key: &Value) -> Fallible<Arc<Object>> {
    let found = instance.during(Activity::Import, find(instance, key)).await?;
    instance
        .refuse_write_only("Import returned a non-null value for a write-only attribute", &found.state)?;
    let value =
        instance.kind.marked(&with_empty_blocks(&instance.kind.block, &found.state.unknown_as_null()));
    let object = instance.new_object(value, found.identity.as_ref(), found.private)?;
    let Some(object) = refresh::read(instance, Arc::new(object)).await? else {
        let name = &instance.name;
        let detail = format!(
            "The provider found no object with {key} to import as {name}. Only what exists can be imported."
        );
        return fail("Cannot import non-existent remote object", detail);
    };
    Ok(object)
}

async fn find(instance: &Instance<'_>, key: &Value) -> Fallible<Imported> {
    let mut request = ImportRequest { type_name: instance.type_name(), ..Default::default() };
    match key.as_str() {
        Some(id) => request.id = id.to_owned(),
        None => request.identity = Some(key.clone()),
    }
    let mut response = instance.provider.import(request).await;
    instance.warn_or_fail(response.diagnostics)?;
    instance.refuse_deferral(response.deferred)?;
    if response.imported_resources.len() > 1 {
        if instance.context.phase.is_passive() {
            let summary = "The embedded engine does not support imports of several objects at once";
            let refusal = Diagnostic::error(summary, "Use `--engine terraform` for this import.");
            return Err(refusal.with_cause(Cause::Unsupported).into());
        }
        let detail = format!("The provider found several objects for {key}, and an import block takes one.");
        return fail("Multiple import states not supported", detail);
    }
    match response.imported_resources.pop() {
        None => instance.provider_bug("Import returned no resources", format!("found nothing for {key}")),
        Some(found) if found.state.is_null() => {
            instance.provider_bug("Import returned null resource", format!("found null for {key}"))
        }
        Some(found) => Ok(found),
    }
}
