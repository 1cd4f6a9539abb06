//! What functions depend on besides their arguments.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::Signature;

/// What functions depend on besides their arguments.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Environment {
    /// The directory that relative paths start from.
    pub root: PathBuf,
    /// What `~` stands for in a path.
    pub home: Option<PathBuf>,
    /// Makes `timestamp`, `uuid` and `bcrypt` unknown, as they are before apply.
    pub pure_only: bool,
    /// What `plantimestamp` gives, in RFC 3339; it is unknown without one.
    pub plan_timestamp: Option<String>,
    /// Provider functions by their full name, such as `provider::time::rfc3339_parse`.
    pub provider_functions: HashMap<String, Arc<Signature>>,
}

impl Environment {
    /// An environment in which relative paths start from `root`.
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into(), home: std::env::home_dir(), ..Self::default() }
    }
}
