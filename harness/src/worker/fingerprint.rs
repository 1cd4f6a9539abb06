//! Tells whether a test built the same case in both of its processes.

use std::hash::{DefaultHasher, Hash, Hasher};

use crate::case::builder::Case;

/// A hash of the data in a case, to tell when the test's two runs built different ones.
pub(crate) fn fingerprint(case: &Case) -> u64 {
    let mut hasher = DefaultHasher::new();
    format!("{:?}", case.variables).hash(&mut hasher);
    case.initial_state.hash(&mut hasher);
    for step in &case.steps {
        format!("{:?}{:?}", step.config, step.variables).hash(&mut hasher);
    }
    for provider in case.all_providers() {
        format!("{:?}", provider.origin).hash(&mut hasher);
    }
    hasher.finish()
}
