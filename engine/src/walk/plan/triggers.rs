//! `replace_triggered_by`.

use std::sync::Arc;

use tfacc_hcl::Expr;
use tfacc_value::Value;

use crate::address::reference::{Reference, Subject};
use crate::address::{InstanceAddress, Key, ResourceAddress};
use crate::config::Resource;
use crate::plan::{Change, Changes};
use crate::support::{Fallible, fail_at};
use crate::walk::calls::Instance;

pub(super) async fn any_has_changed(instance: &Instance<'_>, resource: &Resource) -> Fallible<bool> {
    for expr in &resource.replace_triggered_by {
        let summary = "Invalid replace_triggered_by expression";
        let address = instance.evaluator.evaluate_address(&instance.site, expr, summary).await?;
        if has_changed(instance, expr, &Reference::parse(&address)?)? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn has_changed(instance: &Instance, expr: &Expr, trigger: &Reference) -> Fallible<bool> {
    let Subject::Resource(name, key) = &trigger.subject else { return Ok(false) };
    let ledger = &instance.context.ledger;
    let resource = ResourceAddress { module: instance.site.path.clone(), name: name.clone() };
    let is_whole_resource = *key == Key::None && trigger.rest.is_empty();
    let found = first_change_from(&ledger.results().changes, resource.instance(key.clone()));
    let Some((_, change)) = found.filter(|(found_key, _)| is_whole_resource || found_key == key) else {
        let module = resource.module.in_words();
        let summary = format!("no change found for {name}{key} in {module}");
        return fail_at(expr.span(), summary, "");
    };
    if is_whole_resource {
        return Ok(ledger.is_updated_or_replaced(&resource));
    }
    let part_of = |object: &Value| {
        trigger
            .rest
            .iter()
            .try_fold(object.unmarked_deep(), |value, step| step.select(&value, expr.span()))
            .ok()
    };
    Ok(change.action.is_update_or_replace()
        && (trigger.rest.is_empty() || part_of(&change.before) != part_of(&change.after)))
}

/// The change to `start`, or else to the next instance of the same resource, with that instance's key.
fn first_change_from(changes: &Changes, start: InstanceAddress) -> Option<(Key, Arc<Change>)> {
    let ((address, _), change) = changes.range((start.clone(), None)..).next()?;
    (address.resource == start.resource).then(|| (address.key.clone(), change.clone()))
}
