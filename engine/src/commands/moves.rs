//! Moving stored objects before a plan.

use super::plan::Moved;
use crate::address::InstanceAddress;
use crate::operation::Operation;
use crate::plan::Inputs;
use crate::plan::moves;
use crate::state::{Object, State};
use crate::support::{Fallible, fail};
use std::sync::Arc;
use tfacc_proto::message::{MoveRequest, StoredState};
use tfacc_value::Diagnostics;

impl Operation {
    pub(super) async fn move_objects(&self, inputs: &Inputs, state: &mut State) -> Fallible<Moved> {
        let mut warnings = Diagnostics::new();
        let moved = moves::apply(&inputs.config, state, &mut warnings)?;
        self.report(warnings);
        if let Some(missed) =
            moved.iter().flat_map(|(to, from)| [to, from]).find(|address| !inputs.is_targeted(address))
        {
            return fail(
                "Moved resource instances excluded by targeting",
                format!("The targets must include {missed}, which takes part in a move."),
            );
        }
        for (to, from) in &moved {
            if to.kind() != from.kind() {
                self.convert(inputs, state, from, to).await?;
            }
        }
        Ok(moved)
    }

    /// Has the provider of `to` take over an object that was stored with the type of `from`.
    async fn convert(
        &self,
        inputs: &Inputs,
        state: &mut State,
        from: &InstanceAddress,
        to: &InstanceAddress,
    ) -> Fallible {
        let Some(stored) = state.resources.get(&to.resource) else { return Ok(()) };
        let Some((id, resource)) = inputs.config.resource(&to.resource) else {
            return fail("Resource type not found", format!("{from} moves to {to}, which is not declared."));
        };
        let (source, target) =
            (stored.provider.source.to_string(), inputs.config.resolve_provider(id, &resource.provider));
        let kind = inputs.schemas.kind(&target.source, &resource.name)?;
        if !inputs.schemas.providers[&target.source].schemas.capabilities.move_resource_state {
            return fail(
                "Unsupported `moved` across resource types",
                format!("The provider {} cannot take {from} over as {to}.", target.source),
            );
        }
        let provider = self.session.unconfigured(&target.source).await?.about(&to.to_string());
        for deposed in state.generations(to) {
            let Some(old) = state.get(to, &deposed).cloned() else { continue };
            let request = MoveRequest {
                source_provider_address: source.clone(),
                source_type_name: from.kind().into(),
                source_schema_version: old.schema_version,
                source_state: StoredState::json(old.attributes.get()),
                source_private: old.private.clone(),
                source_identity: old
                    .identity
                    .as_ref()
                    .map(|identity| StoredState::json(identity.to_string()))
                    .unwrap_or_default(),
                source_identity_schema_version: old.identity_version,
                target_type_name: to.kind().into(),
            };
            let response = provider.move_state(request).await;
            self.accept(
                response.diagnostics.into_iter().map(|diagnostic| diagnostic.with_address(to.to_string())),
            )?;
            let (value, identity) = (kind.marked(&response.target_state), response.target_identity);
            let usable = !value.is_null() && !kind.holds_write_only(&value);
            let Some(new) =
                Object::new(&kind, value, identity.as_ref(), response.target_private).ok().filter(|_| usable)
            else {
                let detail = format!(
                    "In moving {from} to {to}, the provider gave a null, an unknown or a write-only value."
                );
                return fail("Provider returned invalid value", detail);
            };
            state.set(to, &deposed, &target, Some(Arc::new(new.succeeding(&old))));
        }
        Ok(())
    }
}
