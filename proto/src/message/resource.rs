//! The messages about managed resources.

use tfacc_value::{Diagnostics, Path, Value};

use super::{ClientCapabilities, Deferred, StoredState};

messages! {
    /// Asks whether a resource block is valid.
    ValidateResourceRequest as validate_resource_config::Request {
        /// The type's name.
        type_name: String,
        /// The configuration, which may hold unknowns.
        config: Value,
        /// What the host can do.
        client_capabilities: ClientCapabilities,
    }

    /// Brings stored state to the current schema.
    UpgradeRequest as upgrade_resource_state::Request {
        /// The type's name.
        type_name: String,
        /// The schema version that it was stored with.
        version: i64,
        /// The state.
        raw_state: StoredState,
    }

    /// State in the current schema.
    UpgradeResponse as upgrade_resource_state::Response {
        /// The state.
        upgraded_state: Value,
        /// Errors and warnings.
        diagnostics: Diagnostics,
    }

    /// Brings a stored identity to the current identity schema.
    UpgradeIdentityRequest as upgrade_resource_identity::Request {
        /// The type's name.
        type_name: String,
        /// The version that it was stored with.
        version: i64,
        /// The identity.
        raw_identity: StoredState,
    }

    /// An identity in the current identity schema.
    UpgradeIdentityResponse as upgrade_resource_identity::Response {
        /// The identity.
        upgraded_identity: Option<Value>,
        /// Errors and warnings.
        diagnostics: Diagnostics,
    }

    /// Refreshes a resource.
    ReadRequest as read_resource::Request {
        /// The type's name.
        type_name: String,
        /// Its last known state.
        current_state: Value,
        /// Its private bytes.
        private: Vec<u8>,
        /// Its identity.
        current_identity: Option<Value>,
        /// The module's `provider_meta` block.
        provider_meta: Option<Value>,
        /// What the host can do.
        client_capabilities: ClientCapabilities,
    }

    /// A resource as it is now.
    ReadResponse as read_resource::Response {
        /// Its state; null if it is gone.
        new_state: Value,
        /// Replaces its private bytes.
        private: Vec<u8>,
        /// Its identity.
        new_identity: Option<Value>,
        /// Why the provider puts this off.
        deferred: Option<Deferred>,
        /// Errors and warnings.
        diagnostics: Diagnostics,
    }

    /// Asks what a change would result in.
    PlanRequest as plan_resource_change::Request {
        /// The type's name.
        type_name: String,
        /// The state; null to create.
        prior_state: Value,
        /// The configuration merged with the state; null to destroy.
        proposed_new_state: Value,
        /// The configuration; null to destroy.
        config: Value,
        /// The private bytes.
        prior_private: Vec<u8>,
        /// The identity.
        prior_identity: Option<Value>,
        /// The module's `provider_meta` block.
        provider_meta: Option<Value>,
        /// What the host can do.
        client_capabilities: ClientCapabilities,
    }

    /// A planned change.
    PlanResponse as plan_resource_change::Response {
        /// The state after apply, with unknowns.
        planned_state: Value,
        /// The attributes that cannot change in place.
        requires_replace: Vec<Path>,
        /// Bytes to pass to apply.
        planned_private: Vec<u8>,
        /// The identity after apply.
        planned_identity: Option<Value>,
        /// Asks the host to excuse some inconsistencies, as SDKv2 does.
        legacy_type_system: bool,
        /// Why the provider puts this off.
        deferred: Option<Deferred>,
        /// Errors and warnings.
        diagnostics: Diagnostics,
    }

    /// Creates, updates or destroys a resource.
    ApplyRequest as apply_resource_change::Request {
        /// The type's name.
        type_name: String,
        /// The state; null to create.
        prior_state: Value,
        /// The plan; null to destroy.
        planned_state: Value,
        /// The configuration; null to destroy.
        config: Value,
        /// The plan's private bytes.
        planned_private: Vec<u8>,
        /// The plan's identity.
        planned_identity: Option<Value>,
        /// The module's `provider_meta` block.
        provider_meta: Option<Value>,
    }

    /// What exists after a change, also after a failed one.
    ApplyResponse as apply_resource_change::Response {
        /// The state. Null beside an error means that nothing changed.
        new_state: Value,
        /// Replaces the private bytes.
        private: Vec<u8>,
        /// The identity.
        new_identity: Option<Value>,
        /// Asks the host to excuse some inconsistencies, as SDKv2 does.
        legacy_type_system: bool,
        /// Errors and warnings.
        diagnostics: Diagnostics,
    }

    /// Finds an existing object, by id or by identity.
    ImportRequest as import_resource_state::Request {
        /// The type's name.
        type_name: String,
        /// The id that the user gave.
        id: String,
        /// The identity that the user gave.
        identity: Option<Value>,
        /// What the host can do.
        client_capabilities: ClientCapabilities,
    }

    /// One imported object.
    Imported as import_resource_state::ImportedResource {
        /// The type's name.
        type_name: String,
        /// Enough of its state to read it.
        state: Value,
        /// Its private bytes.
        private: Vec<u8>,
        /// Its identity.
        identity: Option<Value>,
    }

    /// What an import found.
    ImportResponse as import_resource_state::Response {
        /// The objects.
        imported_resources: Vec<Imported>,
        /// Why the provider puts this off.
        deferred: Option<Deferred>,
        /// Errors and warnings.
        diagnostics: Diagnostics,
    }

    /// Takes over another resource type's state.
    MoveRequest as move_resource_state::Request {
        /// The provider that it belongs to, with host and namespace.
        source_provider_address: String,
        /// Its type.
        source_type_name: String,
        /// Its schema version.
        source_schema_version: i64,
        /// Its state.
        source_state: StoredState,
        /// Its private bytes.
        source_private: Vec<u8>,
        /// Its identity; empty if it has none.
        source_identity: StoredState,
        /// Its identity's version.
        source_identity_schema_version: i64,
        /// The type that it becomes.
        target_type_name: String,
    }

    /// State as the new type has it.
    MoveResponse as move_resource_state::Response {
        /// The state.
        target_state: Value,
        /// The private bytes.
        target_private: Vec<u8>,
        /// The identity.
        target_identity: Option<Value>,
        /// Errors and warnings.
        diagnostics: Diagnostics,
    }
}
