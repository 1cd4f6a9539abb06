//! A state that a provider keeps: fetched and locked at the start of an operation, and sent back at its end.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use tfacc_hcl::{Body, Environment, Scope};
use tfacc_proto::message::{
    ChunkSize, ConfigureRequest, ConfigureStoreRequest, LockRequest, StateRequest, UnlockRequest,
    ValidateProviderRequest, ValidateRequest, WriteStateRequest,
};
use tfacc_value::{Block, Cause, Diagnostic, Value};

use crate::config::{Config, StateStore};
use crate::operation::{OpenStore, Operation};
use crate::support::{Fallible, TERRAFORM_VERSION, all_succeeded, fail, fail_at, in_one_text};

/// Where Terraform too leaves a state that it could not send.
const UNSENT: &str = "errored.tfstate";

/// What an operation does with the state.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Access {
    Read,
    Plan,
    Change,
}

/// Does nothing if the configuration names no store, or the operation has opened it already.
pub(super) async fn open(operation: &Operation, config: &Config, access: Access) -> Fallible {
    if operation.storage.store().is_some() {
        return Ok(());
    }
    let Some(mut store) = Box::pin(connect(operation, config)).await? else { return Ok(()) };
    store.lock_id = take_lock(operation, &store, access).await?;
    *operation.storage.store() = Some(store.clone());
    store.pulled = pull(operation, &store).await?;
    let copy = copy_of(&operation.root, &store.pulled).or_else(|error| {
        fail("Failed to load state", format!("A copy of the state could not be written: {error}."))
    })?;
    store.copy = Some(copy);
    *operation.storage.store() = Some(store);
    Ok(())
}

/// The configured store, with no state yet.
async fn connect(operation: &Operation, config: &Config) -> Fallible<Option<OpenStore>> {
    let Some(declared) = &config.root().settings.state_store else { return Ok(None) };
    let StateStore { type_name, span, .. } = declared;
    let source = config.root().source_of(&declared.provider);
    let catalog = operation.session.catalog(&source).await?;
    let Some(schema) = catalog.schemas.state_stores.get(&**type_name) else {
        let detail = format!(
            "State store {type_name:?} is not implemented by provider {} (\"{source}\")",
            source.type_name()
        );
        return fail_at(span, "State store not implemented by the provider", detail);
    };
    let provider_config = constant(&declared.provider_body, &catalog.schemas.provider.block)?;
    let store_config = constant(&declared.body, &schema.block)?;

    let provider = operation.session.connect(&source).await?;
    let request = ValidateProviderRequest { config: provider_config.clone() };
    operation.warn_or_fail(provider.validate_provider(request).await.diagnostics)?;
    let request = ConfigureRequest {
        terraform_version: TERRAFORM_VERSION.into(),
        config: provider_config,
        ..Default::default()
    };
    operation.warn_or_fail(provider.configure(request).await.diagnostics)?;

    let type_name = type_name.to_string();
    let request = ValidateRequest { type_name: type_name.clone(), config: store_config.clone() };
    operation.warn_or_fail(provider.validate_state_store(request).await.diagnostics)?;
    let capabilities = ChunkSize::default();
    let request = ConfigureStoreRequest { type_name: type_name.clone(), config: store_config, capabilities };
    let response = provider.configure_state_store(request).await;
    operation.warn_or_fail(response.diagnostics)?;
    let chunk_size = response.capabilities;
    Ok(Some(OpenStore { provider, type_name, chunk_size, lock_id: None, copy: None, pulled: Vec::new() }))
}

fn state_id(operation: &Operation) -> String {
    operation.storage.workspace.name().to_owned()
}

fn constant(body: &Body, schema: &Block) -> Fallible<Value> {
    body.decode(schema, &Scope::new(Environment::default()))
}

async fn take_lock(operation: &Operation, store: &OpenStore, access: Access) -> Fallible<Option<String>> {
    let purpose = match access {
        Access::Read => return Ok(None),
        Access::Plan => "OperationTypePlan",
        Access::Change => "OperationTypeApply",
    };
    let request = LockRequest {
        type_name: store.type_name.clone(),
        state_id: state_id(operation),
        operation: purpose.to_owned(),
    };
    let response = store.provider.lock_state(request).await;
    if let Err(errors) = operation.warn_or_fail(response.diagnostics) {
        return fail("Error acquiring the state lock", format!("Error message: {}", in_one_text(&errors)));
    }
    Ok(Some(response.lock_id).filter(|id| !id.is_empty()))
}

async fn pull(operation: &Operation, store: &OpenStore) -> Fallible<Vec<u8>> {
    let request = StateRequest { type_name: store.type_name.clone(), state_id: state_id(operation) };
    let response = store.provider.read_state(request).await;
    operation.warn_or_fail(response.diagnostics)?;
    Ok(response.bytes)
}

async fn push(operation: &Operation, store: &OpenStore, bytes: Vec<u8>) -> Fallible {
    let request = WriteStateRequest {
        type_name: store.type_name.clone(),
        state_id: state_id(operation),
        bytes,
        chunk_size: store.chunk_size,
    };
    operation.warn_or_fail(store.provider.write_state(request).await.diagnostics)
}

/// The copy outlives a killed run, since it may be the only record of an object.
fn copy_of(root: &Path, state: &[u8]) -> std::io::Result<PathBuf> {
    let mut file = tempfile::Builder::new().prefix("unsent-").suffix(".tfstate").tempfile_in(root)?;
    file.write_all(state)?;
    Ok(file.into_temp_path().keep()?)
}

/// Sends the state back if it has changed, and unlocks it.
pub(super) async fn close(operation: &Operation) -> Fallible {
    let Some(store) = operation.storage.store().take() else { return Ok(()) };
    let sent = send_copy(operation, &store).await;
    let Some(lock_id) = store.lock_id else { return sent };
    let state_id = state_id(operation);
    let response =
        store.provider.unlock_state(UnlockRequest { type_name: store.type_name, state_id, lock_id }).await;
    let unlocked = operation.warn_or_fail(response.diagnostics).or_else(|errors| {
        fail("Error releasing the state lock", format!("Error message: {}", in_one_text(&errors)))
    });
    all_succeeded([sent, unlocked])
}

async fn send_copy(operation: &Operation, store: &OpenStore) -> Fallible {
    let Some(copy) = &store.copy else { return Ok(()) };
    let bytes = fs::read(copy).map_err(|error| {
        let detail = format!("Error saving state: cannot read {}: {error}", copy.display());
        Diagnostic::error("Failed to save state", detail).with_cause(Cause::StateNotSaved)
    })?;
    if bytes != store.pulled
        && let Err(errors) = push(operation, store, bytes).await
    {
        let unsent = operation.root.join(UNSENT);
        let was_moved = !unsent.exists() && fs::rename(copy, &unsent).is_ok();
        let kept = if was_moved { &unsent } else { copy };
        let detail = format!(
            "Error saving state: {}\n\nThe state has been written to {}.",
            in_one_text(&errors),
            kept.display()
        );
        return Err(Diagnostic::error("Failed to save state", detail)
            .with_cause(Cause::StateNotSaved)
            .into());
    }
    let _ = fs::remove_file(copy);
    Ok(())
}
