//! The environment variables that an engine sees.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

#[derive(Clone, Default)]
pub(crate) enum EnvironmentVariables {
    /// Those of this process.
    #[default]
    Inherited,
    Given(Arc<BTreeMap<String, String>>),
}

impl EnvironmentVariables {
    pub fn get(&self, name: &str) -> Option<String> {
        match self {
            Self::Inherited => std::env::var(name).ok(),
            Self::Given(variables) => variables.get(name).cloned(),
        }
    }

    /// What `~` stands for in a path.
    pub fn home(&self) -> Option<PathBuf> {
        match self {
            Self::Inherited => std::env::home_dir(),
            Self::Given(variables) => {
                variables.get("HOME").filter(|home| !home.is_empty()).map(PathBuf::from)
            }
        }
    }
}
