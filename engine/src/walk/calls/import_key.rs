//! The id or the identity that an `import` block gives.

use tfacc_hcl::convert;
use tfacc_value::{Type, Value};

use super::Instance;
use crate::config::Import;
use crate::support::{Fallible, fail_at};
use crate::walk::context::Phase;
use crate::walk::eval::Site;

/// It may be unknown only during validation.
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
