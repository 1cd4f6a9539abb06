//! The messages about the provider itself, data sources, ephemeral resources and functions.

use std::time::SystemTime;

use tfacc_value::{Diagnostics, Value};

use super::{ClientCapabilities, Deferred, FunctionError};

messages! {
    /// Asks whether a provider block is valid.
    ValidateProviderRequest as validate_provider_config::Request {
        /// The configuration, which may hold unknowns.
        config: Value,
    }

    /// Whether a provider block is valid.
    ValidateProviderResponse as validate_provider_config::Response {
        /// Errors and warnings.
        diagnostics: Diagnostics,
    }

    /// Gives the provider its configuration.
    ConfigureRequest as configure_provider::Request {
        /// The host's version.
        terraform_version: String,
        /// The configuration.
        config: Value,
        /// What the host can do.
        client_capabilities: ClientCapabilities,
    }

    /// An answer that holds only diagnostics.
    Verdict as validate_resource_config::Response {
        /// Errors and warnings.
        diagnostics: Diagnostics,
    }

    /// Asks whether a data source, an ephemeral resource, an action or a state store is valid.
    ValidateRequest as validate_data_resource_config::Request {
        /// The type's name.
        type_name: String,
        /// The configuration, which may hold unknowns.
        config: Value,
    }

    /// Reads a data source.
    ReadDataRequest as read_data_source::Request {
        /// The type's name.
        type_name: String,
        /// The configuration.
        config: Value,
        /// The module's `provider_meta` block.
        provider_meta: Option<Value>,
        /// What the host can do.
        client_capabilities: ClientCapabilities,
    }

    /// What a data source found.
    ReadDataResponse as read_data_source::Response {
        /// The result.
        state: Value,
        /// Why the provider puts this off.
        deferred: Option<Deferred>,
        /// Errors and warnings.
        diagnostics: Diagnostics,
    }

    /// Opens an ephemeral resource.
    OpenRequest as open_ephemeral_resource::Request {
        /// The type's name.
        type_name: String,
        /// The configuration.
        config: Value,
        /// What the host can do.
        client_capabilities: ClientCapabilities,
    }

    /// An open ephemeral resource.
    OpenResponse as open_ephemeral_resource::Response {
        /// Its value.
        result: Value,
        /// Bytes to pass to renew and close.
        private: Vec<u8>,
        /// When to renew it, if ever.
        renew_at: Option<SystemTime>,
        /// Why the provider puts this off.
        deferred: Option<Deferred>,
        /// Errors and warnings.
        diagnostics: Diagnostics,
    }

    /// Renews or closes an ephemeral resource.
    LeaseRequest as renew_ephemeral_resource::Request {
        /// The type's name.
        type_name: String,
        /// The bytes from the last open or renew.
        private: Vec<u8>,
    }

    /// A renewed ephemeral resource.
    RenewResponse as renew_ephemeral_resource::Response {
        /// Bytes to pass to the next renew or close.
        private: Vec<u8>,
        /// When to renew it, if ever.
        renew_at: Option<SystemTime>,
        /// Errors and warnings.
        diagnostics: Diagnostics,
    }

    /// Calls a function.
    FunctionRequest as call_function::Request {
        /// The function's name.
        name: String,
        /// The arguments, each of its parameter's type.
        arguments: Vec<Value>,
    }

    /// A function's result or error.
    FunctionResponse as call_function::Response {
        /// The result; null after an error.
        result: Value,
        /// Why there is no result.
        error: Option<FunctionError>,
    }
}
