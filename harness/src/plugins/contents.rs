//! What a provider's messages hold: objects, diagnostics and secrets.

use tfacc_proto::host::Call as Wire;
use tfacc_proto::message::{Request, Response};
use tfacc_proto::{Rpc, Schemas};
use tfacc_value::{Attribute, AttributeType, Block, Diagnostic, Marks, Value};

use crate::case::step_kinds::Call;
use crate::report::progress::SharedSecrets;

/// The schema of the object that a call is about.
pub(super) fn block_of<'a>(wire: &Wire, schemas: &'a Schemas) -> Option<&'a Block> {
    let by_type = match wire.rpc {
        Rpc::ValidateProviderConfig | Rpc::ConfigureProvider => return Some(&schemas.provider.block),
        Rpc::ValidateDataResourceConfig | Rpc::ReadDataSource => &schemas.data_sources,
        Rpc::ValidateEphemeralResourceConfig | Rpc::OpenEphemeralResource => &schemas.ephemeral_resources,
        Rpc::ValidateActionConfig | Rpc::PlanAction | Rpc::InvokeAction => &schemas.actions,
        Rpc::ValidateListResourceConfig | Rpc::ListResource => &schemas.list_resources,
        Rpc::ValidateStateStoreConfig | Rpc::ConfigureStateStore => &schemas.state_stores,
        _ => &schemas.resources,
    };
    Some(&by_type.get(wire.type_name.as_ref()?)?.block)
}

/// What a call does to its object. Only an apply needs its `request` for that.
pub(super) fn action_of(wire: &Wire, request: Option<&Request>) -> Option<Call> {
    match request {
        Some(Request::ApplyResourceChange(apply)) if apply.planned_state.is_null() => Some(Call::Delete),
        Some(Request::ApplyResourceChange(apply)) if apply.prior_state.is_null() => Some(Call::Create),
        Some(Request::ApplyResourceChange(_)) => Some(Call::Update),
        _ if matches!(wire.rpc, Rpc::ReadResource | Rpc::ReadDataSource) => Some(Call::Read),
        _ => None,
    }
}

pub(super) fn configuration_in(request: &Request) -> Option<&Value> {
    match request {
        Request::ApplyResourceChange(apply) => Some(&apply.config),
        Request::PlanResourceChange(plan) => Some(&plan.config),
        Request::ConfigureProvider(configure) => Some(&configure.config),
        Request::ValidateProviderConfig(validate) => Some(&validate.config),
        Request::ValidateResourceConfig(validate) => Some(&validate.config),
        Request::ValidateDataResourceConfig(validate)
        | Request::ValidateEphemeralResourceConfig(validate)
        | Request::ValidateActionConfig(validate)
        | Request::ValidateStateStoreConfig(validate) => Some(&validate.config),
        Request::PlanAction(action) | Request::InvokeAction(action) => Some(&action.config),
        Request::ValidateListResourceConfig(validate) => Some(&validate.config),
        Request::ListResource(list) => Some(&list.config),
        Request::ConfigureStateStore(configure) => Some(&configure.config),
        _ => None,
    }
}

pub(super) fn object_in(response: &Response) -> Option<&Value> {
    match response {
        Response::ReadResource(it) => Some(&it.new_state),
        Response::PlanResourceChange(it) => Some(&it.planned_state),
        Response::ApplyResourceChange(it) => Some(&it.new_state),
        Response::ReadDataSource(it) => Some(&it.state),
        Response::OpenEphemeralResource(it) => Some(&it.result),
        _ => None,
    }
}

/// Notes the secrets of each object that an import or a list has found. They have schemas of their own.
pub(super) fn note_found(wire: &Wire, response: &Response, schemas: &Schemas, secrets: &SharedSecrets) {
    let note = |type_name: &str, object: &Value| {
        if let Some(schema) = schemas.resources.get(type_name) {
            note_secrets(&schema.block, object, secrets);
        }
    };
    match (response, &wire.type_name) {
        (Response::ImportResourceState(import), _) => {
            for imported in &import.imported_resources {
                note(&imported.type_name, &imported.state);
            }
        }
        (Response::ListResource(list), Some(type_name)) => {
            for object in list.results.iter().filter_map(|listed| listed.resource_object.as_ref()) {
                note(type_name, object);
            }
        }
        _ => {}
    }
}

pub(super) fn diagnostics_in(response: &Response) -> &[Diagnostic] {
    match response {
        Response::ValidateProviderConfig(it) => &it.diagnostics,
        Response::ConfigureProvider(it)
        | Response::ValidateResourceConfig(it)
        | Response::ValidateDataResourceConfig(it)
        | Response::ValidateEphemeralResourceConfig(it)
        | Response::ValidateActionConfig(it)
        | Response::ValidateListResourceConfig(it)
        | Response::ValidateStateStoreConfig(it) => &it.diagnostics,
        Response::PlanAction(it) => &it.diagnostics,
        Response::InvokeAction(it) => &it.diagnostics,
        Response::ListResource(it) => &it.diagnostics,
        Response::GenerateResourceConfig(it) => &it.diagnostics,
        Response::ConfigureStateStore(it) => &it.diagnostics,
        Response::ImportResourceState(it) => &it.diagnostics,
        Response::ReadResource(it) => &it.diagnostics,
        Response::PlanResourceChange(it) => &it.diagnostics,
        Response::ApplyResourceChange(it) => &it.diagnostics,
        Response::ReadDataSource(it) => &it.diagnostics,
        Response::OpenEphemeralResource(it) => &it.diagnostics,
        _ => &[],
    }
}

/// The first error among the diagnostics of a reply to `wire`.
pub(super) fn error_in(wire: &Wire, reply: &[u8], schemas: &Schemas) -> Option<Diagnostic> {
    let response = wire.response(reply, schemas).ok()??;
    diagnostics_in(&response).iter().find(|diagnostic| diagnostic.is_error()).cloned()
}

fn is_secret(attribute: &Attribute) -> bool {
    attribute.sensitive || attribute.write_only
}

fn holds_secret(attribute: &Attribute) -> bool {
    match &attribute.ty {
        _ if is_secret(attribute) => true,
        AttributeType::Nested(nested) => nested.attributes.values().any(holds_secret),
        _ => false,
    }
}

pub(crate) fn has_secrets(block: &Block) -> bool {
    block.attributes.values().any(holds_secret)
        || block.blocks.values().any(|nested| has_secrets(&nested.block))
}

/// A call that fails leaves no plan or state to learn its secrets from, and its error may quote them.
pub(super) fn note_secrets(block: &Block, value: &Value, secrets: &SharedSecrets) {
    if has_secrets(block) {
        let marked =
            block.replace_where(value, &is_secret, &|secret| secret.clone().with_marks(Marks::SENSITIVE));
        secrets.with(|secrets| secrets.add_marked(&marked, &|_| true));
    }
}
