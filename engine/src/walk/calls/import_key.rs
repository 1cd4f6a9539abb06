//! What an `import` block says: how often it imports, to where, and by which id or identity.

use tfacc_hcl::convert;
use tfacc_value::{Data, Type, Value};

use super::Instance;
use crate::address::Target;
use crate::config::Import;
use crate::support::{Fallible, fail_at};
use crate::walk::context::Phase;
use crate::walk::eval::{Each, Evaluator, Site, expand};

/// During validation there are none if they are unknown.
pub(crate) async fn repetitions(evaluator: &Evaluator<'_>, import: &Import) -> Fallible<Vec<Each>> {
    let Some(expr) = &import.for_each else { return Ok(vec![Each::None]) };
    let collection = evaluator.evaluate(&Site::root(), expr).await?;
    let refuse = |detail| fail_at(expr.span(), "Invalid for_each argument", detail);
    if !collection.is_wholly_known() {
        if evaluator.context.phase == Phase::Validate {
            return Ok(Vec::new());
        }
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
    Ok(expand::for_each(expr, &collection)?.unwrap_or_default().into_values().collect())
}

pub(crate) async fn target(evaluator: &Evaluator<'_>, site: &Site, import: &Import) -> Fallible<Target> {
    let summary = "Import block 'to' address contains an invalid key";
    Target::from_traversal(&evaluator.evaluate_address(site, &import.to, summary).await?)
}

/// The id or identity. It may be unknown only during validation.
pub(crate) async fn evaluate(instance: &Instance<'_>, site: &Site, import: &Import) -> Fallible<Value> {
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
        Ok(key) if !key.is_wholly_known() && instance.context.phase != Phase::Validate => refuse(format!(
            "The import block {argument:?} argument depends on resource attributes that cannot be \
             determined until apply, so Terraform cannot plan to import this resource."
        )),
        Ok(key) => Ok(key.unmarked_deep()),
    }
}
