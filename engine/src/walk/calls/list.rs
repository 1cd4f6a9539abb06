//! The arguments of a `list` block, as a provider is given them.

use tfacc_hcl::{Expr, convert};
use tfacc_proto::message::{ListRequest, ValidateListRequest};
use tfacc_value::{Diagnostics, Type, Value};

use super::Instance;
use crate::support::{Fallible, fail_at};
use crate::walk::context::Phase;

const DEFAULT_LIMIT: i64 = 100;

/// Has the provider validate a list, whose whole block has the value `block`. Gives the request for its results.
pub(crate) async fn validate(list: &Instance<'_>, block: Value) -> Fallible<ListRequest> {
    let config = match (block.get("config"), list.kind.block.blocks.get("config")) {
        (Some(config), _) if !config.is_null() => config.clone(),
        (_, schema) => schema.map_or_else(|| list.kind.null(), |schema| schema.block.empty_value()),
    };
    let extent = list.block.map(|block| &block.extent);
    let limit = extent.and_then(|extent| extent.limit.as_ref());
    let limit = argument(list, limit, "limit", DEFAULT_LIMIT.into()).await?;
    let include = extent.and_then(|extent| extent.include_resource.as_ref());
    let include = argument(list, include, "include_resource", false.into()).await?;

    // Terraform leaves those two arguments out of this call.
    let validation =
        ValidateListRequest { type_name: list.type_name(), config: config.clone(), ..Default::default() };
    warn_or_fail(list, list.provider.validate_list(validation).await.diagnostics)?;
    Ok(ListRequest {
        type_name: list.type_name(),
        config,
        include_resource_object: include.as_bool() == Some(true)
            || list.context.inputs.generated_file.is_some(),
        limit: limit.as_number().and_then(|number| number.to_i64()).unwrap_or(DEFAULT_LIMIT),
    })
}

/// A provider's paths start inside the `config` block, so its diagnostics point at the list itself.
pub(crate) fn warn_or_fail(list: &Instance, mut diagnostics: Diagnostics) -> Fallible {
    for diagnostic in diagnostics.iter_mut() {
        diagnostic.span = list.block.map(|block| block.span.clone());
        diagnostic.address = Some(list.name.clone());
    }
    list.warn_or_fail(diagnostics)
}

/// The value of `limit` or `include_resource`, which has the type of its `default`.
async fn argument(list: &Instance<'_>, expr: Option<&Expr>, name: &str, default: Value) -> Fallible<Value> {
    let ty = default.ty();
    let is_validation = list.context.phase == Phase::Validate;
    let Some(expr) = expr else { return Ok(default) };
    let span = expr.span();
    let refuse =
        |why: &str| fail_at(span, format!("Invalid {name:?} argument"), format!("The given {name:?} {why}."));
    let value = match convert(&list.evaluator.evaluate(&list.site, expr).await?.unmarked_deep(), &ty) {
        Ok(value) => value,
        Err(error) => {
            return fail_at(span, "Incorrect value type", format!("Invalid expression value: {error}."));
        }
    };
    if !value.is_known() {
        return if is_validation {
            Ok(value)
        } else {
            refuse("argument value is unknown. A known value is required")
        };
    }
    if value.is_null() {
        return refuse(&format!("argument value is null. A {ty} is required"));
    }
    if ty != Type::Number {
        return Ok(value);
    }
    match value.as_number().and_then(|number| number.to_i64()) {
        None => refuse(&format!(
            "argument value is unsuitable: value must be a whole number, between {} and {}",
            i64::MIN,
            i64::MAX
        )),
        Some(0..) => Ok(value),
        Some(_) => {
            let detail =
                "The given \"limit\" argument value is unsuitable: must be greater than or equal to zero.";
            fail_at(span, "Invalid limit argument", detail)
        }
    }
}
