//! The built-in provider's one resource type, `terraform_data`.

use std::sync::{Arc, LazyLock};

use tfacc_proto::Schemas;
use tfacc_proto::message::*;
use tfacc_value::{Attribute, Block, Diagnostic, Json, Refinements, Schema, Type, Value};

use super::{Catalog, functions};
use crate::support::nothing;

static BLOCK: LazyLock<Block> = LazyLock::new(|| {
    Block::new([
        ("id", Attribute::computed(Type::String)),
        ("input", Attribute::optional(Type::Dynamic)),
        ("output", Attribute::computed(Type::Dynamic)),
        ("triggers_replace", Attribute::optional(Type::Dynamic)),
    ])
});

static TYPE: LazyLock<Type> = LazyLock::new(|| BLOCK.implied_type());

pub(super) fn catalog() -> Arc<Catalog> {
    static CATALOG: LazyLock<Arc<Catalog>> = LazyLock::new(|| {
        let mut schemas = Schemas::default();
        schemas.resources.insert("terraform_data".into(), Schema::new(0, BLOCK.clone()));
        schemas.functions = functions::declared();
        schemas.capabilities.move_resource_state = true;
        Catalog::new(Arc::new(schemas))
    });
    CATALOG.clone()
}

fn member(object: &Value, name: &str) -> Value {
    object.get(name).cloned().unwrap_or_else(nothing)
}

fn with(object: &Value, changes: impl IntoIterator<Item = (&'static str, Value)>) -> Value {
    let mut members = object.entries().cloned().unwrap_or_default();
    members.extend(changes.into_iter().map(|(name, value)| (name.to_owned(), value)));
    Value::object(members)
}

pub(super) fn validate(request: ValidateResourceRequest) -> Verdict {
    let written = ["id", "output"].into_iter().filter(|name| !member(&request.config, name).is_null());
    Verdict {
        diagnostics: written
            .map(|name| {
                Diagnostic::error(format!("{name:?} attribute is read-only"), "").with_attribute(name)
            })
            .collect(),
    }
}

pub(super) fn upgrade(request: UpgradeRequest) -> UpgradeResponse {
    match Json::from_slice(&request.raw_state.json).and_then(|json| Value::from_stored_json(&json, &TYPE)) {
        Ok(upgraded_state) => UpgradeResponse { upgraded_state, ..Default::default() },
        Err(error) => {
            let diagnostics = Diagnostic::error("Invalid resource state", error.to_string()).into();
            UpgradeResponse { diagnostics, ..Default::default() }
        }
    }
}

pub(super) fn read(request: ReadRequest) -> ReadResponse {
    ReadResponse { new_state: request.current_state, ..Default::default() }
}

pub(super) fn plan(request: PlanRequest) -> PlanResponse {
    let (prior, proposed) = (&request.prior_state, &request.proposed_new_state);
    let changed = |name| member(prior, name) != member(proposed, name);
    let input = member(proposed, "input");
    let new_id = ("id", Value::refined(Type::String, Refinements::not_null()));
    let replace = !prior.is_null() && changed("triggers_replace");
    let planned_state = match () {
        () if proposed.is_null() => proposed.clone(),
        () if (prior.is_null() || replace) && input.is_null() => {
            with(proposed, [new_id, ("output", nothing())])
        }
        () if prior.is_null() || replace => with(proposed, [new_id, ("output", Value::unknown(input.ty()))]),
        () if changed("input") => with(proposed, [("output", Value::unknown(input.ty()))]),
        () => proposed.clone(),
    };
    let requires_replace = replace.then(|| "triggers_replace".into()).into_iter().collect();
    PlanResponse { planned_state, requires_replace, ..Default::default() }
}

pub(super) fn apply(request: ApplyRequest) -> ApplyResponse {
    let planned = request.planned_state;
    let output = (!member(&planned, "output").is_known()).then(|| ("output", member(&planned, "input")));
    let id = (!member(&planned, "id").is_known()).then(|| ("id", tfacc_hcl::random_uuid().into()));
    let new_state = if planned.is_null() { planned } else { with(&planned, output.into_iter().chain(id)) };
    ApplyResponse { new_state, ..Default::default() }
}

pub(super) fn import(request: ImportRequest) -> ImportResponse {
    let state = with(&BLOCK.empty_value(), [("id", request.id.into())]);
    let imported = Imported { type_name: request.type_name, state, ..Default::default() };
    ImportResponse { imported_resources: vec![imported], ..Default::default() }
}

pub(super) fn move_state(request: MoveRequest) -> MoveResponse {
    let refuse = |summary: &str, detail: String| MoveResponse {
        diagnostics: Diagnostic::error(summary, detail).into(),
        ..Default::default()
    };
    if !request.source_provider_address.ends_with("/hashicorp/null")
        || request.source_type_name != "null_resource"
    {
        let detail =
            format!("Only a null_resource can become a terraform_data, not a {}.", request.source_type_name);
        return refuse("Unsupported source resource type for move operation", detail);
    }
    let ty = Type::object([("id", Type::String), ("triggers", Type::map(Type::String))]);
    match Json::from_slice(&request.source_state.json).and_then(|json| Value::from_stored_json(&json, &ty)) {
        Ok(source) => {
            // An object, since that is what the same braces give in the new block.
            let triggers = member(&source, "triggers").entries().cloned().map_or_else(nothing, Value::object);
            let target_state =
                with(&BLOCK.empty_value(), [("id", member(&source, "id")), ("triggers_replace", triggers)]);
            MoveResponse { target_state, ..Default::default() }
        }
        Err(error) => refuse("Invalid resource state", error.to_string()),
    }
}
