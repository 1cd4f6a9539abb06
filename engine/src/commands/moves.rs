//! Moving stored objects before a plan.

use std::sync::Arc;

use tfacc_proto::message::{MoveRequest, MoveResponse, StoredState};
use tfacc_value::Diagnostics;

use crate::address::{InstanceAddress, Source};
use crate::operation::Operation;
use crate::plan::{Inputs, Origins, moves};
use crate::provider::Kind;
use crate::state::{Object, State};
use crate::support::{Fallible, fail};

pub(super) async fn move_objects(
    operation: &Operation,
    inputs: &Inputs,
    state: &mut State,
) -> Fallible<Origins> {
    let mut warnings = Diagnostics::new();
    let moved = moves::apply(&inputs.config, state, &mut warnings)?;
    operation.report(warnings);
    let missed = moved.iter().flat_map(|(to, from)| [to, from]).find(|address| !inputs.is_targeted(address));
    if let Some(missed) = missed {
        let detail = format!("The targets must include {missed}, which takes part in a move.");
        return fail("Moved resource instances excluded by targeting", detail);
    }
    for (to, from) in &moved {
        if to.kind() != from.kind() {
            change_type(operation, inputs, state, from, to).await?;
        }
    }
    Ok(moved)
}

/// Has the provider of `to` take over an object that was stored with the type of `from`.
async fn change_type(
    operation: &Operation,
    inputs: &Inputs,
    state: &mut State,
    from: &InstanceAddress,
    to: &InstanceAddress,
) -> Fallible {
    let Some(stored) = state.resources.get(&to.resource) else { return Ok(()) };
    let old_source = stored.provider.source.clone();
    let Some(new_provider) = inputs.config.provider_of(&to.resource) else {
        return fail("Resource type not found", format!("{from} moves to {to}, which is not declared."));
    };
    let new_source = &new_provider.source;
    let kind = inputs.schemas.kind(new_source, &to.resource.name)?;
    if !inputs.schemas.providers[new_source].schemas.capabilities.move_resource_state {
        let detail = format!(
            "The provider \"{new_source}\" does not support moved operations across resource types and \
             providers."
        );
        return fail("Unsupported `moved` across resource types", detail);
    }
    let name = to.to_string();
    let provider = operation.session.unconfigured(new_source).await?.about(&name);
    for deposed in state.generations(to) {
        let Some(old) = state.get(to, &deposed).cloned() else { continue };
        let mut response = provider.move_state(request(&old_source, from, to, &old)).await;
        let diagnostics = std::mem::take(&mut response.diagnostics);
        operation.warn_or_fail(diagnostics)?;
        let Some(new) = moved_object(&kind, response) else {
            let detail = format!(
                "In moving {from} to {to}, the provider gave a null, an unknown or a write-only value."
            );
            return fail("Provider returned invalid value", detail);
        };
        state.set(to, &deposed, &new_provider, Some(Arc::new(new.with_history_of(&old))));
    }
    Ok(())
}

fn request(
    old_source: &Source,
    from: &InstanceAddress,
    to: &InstanceAddress,
    object: &Object,
) -> MoveRequest {
    let identity = object.identity.as_ref().map(|identity| StoredState::json(identity.to_string()));
    MoveRequest {
        source_provider_address: old_source.to_string(),
        source_type_name: from.kind().into(),
        source_schema_version: object.schema_version,
        source_state: StoredState::json(object.attributes.get()),
        source_private: object.private.clone(),
        source_identity: identity.unwrap_or_default(),
        source_identity_schema_version: object.identity_version,
        target_type_name: to.kind().into(),
    }
}

fn moved_object(kind: &Kind, response: MoveResponse) -> Option<Object> {
    let value = kind.marked(&response.target_state);
    if value.is_null() || !kind.write_only_paths(&value).is_empty() {
        return None;
    }
    Object::new(kind, value, response.target_identity.as_ref(), response.target_private).ok()
}
