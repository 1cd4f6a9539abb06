//! Small types that several messages share.

use std::collections::BTreeMap;

/// The optional parts of the protocol that a host has. The default has write-only attributes and no deferral.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ClientCapabilities {
    /// The provider may put a change off.
    pub deferral_allowed: bool,
    /// The host keeps write-only attributes out of plan and state.
    pub write_only_attributes_allowed: bool,
}

impl Default for ClientCapabilities {
    fn default() -> Self {
        Self { deferral_allowed: false, write_only_attributes_allowed: true }
    }
}

/// Why a provider puts a change off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Deferred {
    /// It does not say.
    Unknown = 0,
    /// Part of the resource's configuration is unknown.
    ResourceConfigUnknown = 1,
    /// Part of the provider's configuration is unknown.
    ProviderConfigUnknown = 2,
    /// Something that it needs does not exist yet.
    AbsentPrerequisite = 3,
}

/// State as the state file has it, in a schema that only the provider knows.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StoredState {
    /// The attributes as JSON.
    pub json: Vec<u8>,
    /// The attributes as Terraform 0.11 stored them.
    pub flatmap: BTreeMap<String, String>,
}

impl StoredState {
    /// State stored as JSON.
    pub fn json(json: impl Into<Vec<u8>>) -> Self {
        Self { json: json.into(), flatmap: BTreeMap::new() }
    }
}

/// Why a function has no result.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FunctionError {
    /// The message.
    pub text: String,
    /// The argument at fault, from 0.
    pub argument: Option<usize>,
}
