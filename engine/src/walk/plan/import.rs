//! Importing objects, by `import` block or by command. The key of an import is an id or an identity.

use std::collections::HashMap;
use std::sync::Arc;

use tfacc_hcl::{Expr, convert};
use tfacc_proto::message::{ImportRequest, Imported};
use tfacc_value::{Cause, Data, Diagnostic, Type, Value};

use crate::address::{InstanceAddress, ResourceAddress, Target};
use crate::config::{Import, Repetition};
use crate::object::with_empty_blocks;
use crate::operation::Activity;
use crate::state::{CURRENT, Object};
use crate::support::{Fallible, fail, fail_at};
use crate::walk::calls::{Bug, Instance, Providers, Stage, refresh};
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
            keys.insert(address, key);
        }
    }
    Ok(keys)
}

async fn repetitions(evaluator: &Evaluator<'_>, import: &Import) -> Fallible<Vec<Each>> {
    let Some(expr) = &import.for_each else { return Ok(vec![Each::None]) };
    let collection = evaluator.evaluate(&Site::root(), expr).await?;
    let refuse = |detail| fail_at(expr.span(), "Invalid for_each argument", detail);
    if !collection.is_wholly_known() {
        return refuse(
            "The \"for_each\" expression includes values derived from other resource attributes that cannot \
             be determined until apply, and so Terraform cannot determine the full set of values that \
             might be used to import this resource.",
        );
    }
    if collection.ty().is_primitive() {
        return refuse("The \"for_each\" expression must be a collection.");
    }
    // Unlike a resource, an import block can go over a list, or a set of anything.
    if let Some(elements) = collection.elements().filter(|_| collection.marks().is_empty()) {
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
            let detail = format!(
                "The configuration for the given import {target} does not exist. All target instances must \
                 have an associated configuration to be imported."
            );
            fail("Configuration for import target does not exist", detail)
        }
    }
}

async fn evaluate_key(instance: &Instance<'_>, site: &Site, import: &Import) -> Fallible<Value> {
    let (argument, noun) = if import.by_identity { ("identity", "identity") } else { ("id", "ID") };
    let span = import.key.span();
    let refuse = |detail: String| fail_at(span, format!("Invalid import {argument} argument"), detail);
    let ty = match (import.by_identity, &instance.kind.identity) {
        (false, _) => Type::String,
        (true, Some(identity)) => identity.type_to_import_by(),
        (true, None) => {
            return refuse(format!(
                "The resource type {} has no identity to import by.",
                instance.type_name()
            ));
        }
    };
    match convert(&instance.evaluator.evaluate(site, &import.key).await?, &ty) {
        Err(error) => {
            fail_at(span, "Incorrect value type", format!("Invalid expression value: {}.", error.message))
        }
        Ok(key) if key.is_null() => refuse(format!("The import {noun} cannot be null.")),
        Ok(key) if key.as_str() == Some("") => refuse(
            "The import ID value evaluates to an empty string, please provide a non-empty value.".into(),
        ),
        Ok(key) if !key.is_wholly_known() => refuse(format!(
            "The import block {argument:?} argument depends on resource attributes that cannot be \
             determined until apply, so Terraform cannot plan to import this resource."
        )),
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
        let detail = format!(
            "While attempting to import with ID {}, the provider returned multiple resource instance \
             states. This is not currently supported.",
            key_in_words(key)
        );
        return fail("Multiple import states not supported", detail);
    }
    match response.imported_resources.pop() {
        None => instance.blame(Bug::NothingImported(key_in_words(key))),
        Some(found) if found.state.is_null() => instance.blame(Bug::NullImported(key_in_words(key))),
        Some(found) => Ok(found),
    }
}
