//! The built-in provider's one resource type, `terraform_data`.

use std::sync::{Arc, LazyLock};

use tfacc_proto::Schemas;
use tfacc_proto::message::*;
use tfacc_value::{Attribute, Block, Diagnostic, Json, Refinements, Schema, Type, Value};

use super::{Catalog, functions};
use crate::support::untyped_null;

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
    object.get(name).cloned().unwrap_or_else(untyped_null)
}

fn with(object: &Value, changes: impl IntoIterator<Item = (&'static str, Value)>) -> Value {
    let mut members = object.entries().cloned().unwrap_or_default();
    members.extend(changes.into_iter().map(|(name, value)| (name.to_owned(), value)));
    Value::object(members)
}

pub(super) fn validate(request: ValidateResourceRequest) -> Verdict {
    let written = ["id", "output"].into_iter().filter(|name| !member(&request.config, name).is_null());
    let error = |name| Diagnostic::error(format!("{name:?} attribute is read-only"), "").with_attribute(name);
    Verdict { diagnostics: written.map(error).collect() }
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
    let PlanRequest { prior_state: prior, proposed_new_state: proposed, .. } = &request;
    let changed = |name| member(prior, name) != member(proposed, name);
    let input = member(proposed, "input");
    let replaces = !prior.is_null() && changed("triggers_replace");
    let planned_state = if proposed.is_null() {
        proposed.clone()
    } else if prior.is_null() || replaces {
        let id = Value::refined(Type::String, Refinements::not_null());
        let output = if input.is_null() { input } else { Value::unknown(input.ty()) };
        with(proposed, [("id", id), ("output", output)])
    } else if changed("input") {
        with(proposed, [("output", Value::unknown(input.ty()))])
    } else {
        proposed.clone()
    };
    let requires_replace = if replaces { vec!["triggers_replace".into()] } else { Vec::new() };
    PlanResponse { planned_state, requires_replace, ..Default::default() }
}

pub(super) fn apply(request: ApplyRequest) -> ApplyResponse {
    let mut new_state = request.planned_state;
    if !member(&new_state, "output").is_known() {
        new_state = with(&new_state, [("output", member(&new_state, "input"))]);
    }
    if !member(&new_state, "id").is_known() {
        new_state = with(&new_state, [("id", tfacc_hcl::random_uuid().into())]);
    }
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
    if !request.source_provider_address.ends_with("/hashicorp/null") {
        let detail = "Only moving from the official hashicorp/null provider to terraform_data is supported.";
        return refuse("Unsupported source provider for move operation", detail.into());
    }
    if request.source_type_name != "null_resource" {
        let detail = "Only moving from the null_resource managed resource to terraform_data is supported.";
        return refuse("Unsupported source resource type for move operation", detail.into());
    }
    let ty = Type::object([("id", Type::String), ("triggers", Type::map(Type::String))]);
    match Json::from_slice(&request.source_state.json).and_then(|json| Value::from_stored_json(&json, &ty)) {
        Ok(source) => {
            // An object, since that is what the same braces give in the new block.
            let triggers =
                member(&source, "triggers").entries().cloned().map_or_else(untyped_null, Value::object);
            let target_state =
                with(&BLOCK.empty_value(), [("id", member(&source, "id")), ("triggers_replace", triggers)]);
            MoveResponse { target_state, ..Default::default() }
        }
        Err(error) => refuse("Invalid resource state", error.to_string()),
    }
}
