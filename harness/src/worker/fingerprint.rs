//! Tells whether a test built the same case in both of its processes.

use std::hash::{DefaultHasher, Hash, Hasher};

use crate::case::builder::Case;

/// A hash of the data in a case, to tell when the test's two runs built different ones.
pub(crate) fn fingerprint(case: &Case) -> u64 {
    let mut hasher = DefaultHasher::new();
    let origins = |providers: &[crate::case::provider::Provider]| {
        format!("{:?}", providers.iter().map(|p| &p.origin).collect::<Vec<_>>())
    };
    (format!("{:?}{:?}", case.variables, case.initial_state), origins(&case.providers)).hash(&mut hasher);
    for step in &case.steps {
        (format!("{:?}{:?}", step.config, step.variables), origins(&step.providers)).hash(&mut hasher);
    }
    hasher.finish()
}
