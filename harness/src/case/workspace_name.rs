//! The name of one of Terraform's workspaces, each of which has a state of its own.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

const DEFAULT: &str = "default";

/// It is safe as the name of a folder.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct WorkspaceName(String);

impl WorkspaceName {
    pub fn is_default(&self) -> bool {
        self.0 == DEFAULT
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl Default for WorkspaceName {
    fn default() -> Self {
        Self(DEFAULT.into())
    }
}

impl FromStr for WorkspaceName {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "-_.".contains(letter);
        if (1..=90).contains(&name.len()) && !name.starts_with('.') && name.chars().all(is_allowed) {
            return Ok(Self(name.into()));
        }
        Err(format!(
            "{name:?} is not a workspace's name: use up to 90 letters, digits, - and _, and dots between them"
        ))
    }
}

impl TryFrom<String> for WorkspaceName {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.parse()
    }
}

impl fmt::Display for WorkspaceName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
