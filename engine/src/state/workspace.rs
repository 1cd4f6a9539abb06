//! Workspaces: several states for one directory.

use std::path::{Path, PathBuf};

use super::file;
use crate::support::{Fallible, fail};

const DEFAULT: &str = "default";
pub(super) const FOLDER: &str = "terraform.tfstate.d";

/// A name that is safe as that of a folder.
#[derive(Clone, Debug)]
pub(crate) struct Workspace(String);

impl Default for Workspace {
    fn default() -> Self {
        Self(DEFAULT.to_owned())
    }
}

impl Workspace {
    pub fn named(name: &str) -> Fallible<Self> {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_.~$&+=:@".contains(c);
        if name.chars().all(is_allowed) && !matches!(name, "" | "." | "..") {
            return Ok(Self(name.to_owned()));
        }
        let detail = format!(
            "The workspace name {name:?} is not allowed. The name must contain only URL safe characters, \
             contain no path separators, and not be an empty string."
        );
        fail("Invalid workspace name", detail)
    }

    pub fn name(&self) -> &str {
        &self.0
    }

    pub fn state_file(&self, root: &Path) -> PathBuf {
        let folder = if self.0 == DEFAULT { root.to_owned() } else { root.join(FOLDER).join(&self.0) };
        folder.join(file::NAME)
    }
}
