//! What the `list` blocks of a configuration have found.

use std::collections::BTreeMap;

use tfacc_value::Value;

use crate::address::InstanceAddress;

/// What [`Engine::query`](crate::Engine::query) gives.
#[derive(Clone, Debug, Default)]
pub struct Query {
    pub(crate) lists: BTreeMap<InstanceAddress, Listing>,
}

/// The results of one instance of a `list` block.
#[derive(Clone, Debug)]
pub(crate) struct Listing {
    /// Its `config` block, with marks.
    pub config: Value,
    pub identity_version: i64,
    pub found: Vec<Found>,
}

#[derive(Clone, Debug)]
pub(crate) struct Found {
    pub display_name: String,
    pub identity: Value,
    /// Null unless the block asks for it.
    pub object: Value,
    pub generated: Option<GeneratedImport>,
}

/// The text of the two blocks that would bring a found object under management.
#[derive(Clone, Debug)]
pub(crate) struct GeneratedImport {
    pub resource: String,
    pub import: String,
}
