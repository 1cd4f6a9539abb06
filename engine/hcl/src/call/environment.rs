//! What functions depend on besides their arguments.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use tfacc_value::Value;

use super::Signature;

/// A hash of the first result of each call.
#[derive(Debug, Default)]
pub struct FileResults(Mutex<HashMap<u64, u64>>);

impl FileResults {
    /// Whether the call has had no other result than this.
    pub(crate) fn agree_with(&self, function: &str, arguments: &[Value], result: &Value) -> bool {
        let hash = |text: String| BuildHasherDefault::<DefaultHasher>::new().hash_one(text);
        let call = hash(format!("{function}{arguments:?}"));
        let result = hash(result.to_string());
        *self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(call).or_insert(result) == result
    }
}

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
    /// What the functions that read files have given, which must hold from a plan to its apply.
    pub file_results: Option<Arc<FileResults>>,
}

impl Environment {
    /// An environment in which relative paths start from `root`.
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into(), home: std::env::home_dir(), ..Self::default() }
    }
}
