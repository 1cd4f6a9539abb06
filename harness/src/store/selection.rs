//! Which of Terraform's workspaces a run is in, and where each keeps its state.

use std::fs;
use std::path::PathBuf;

use super::run_dir::RunDir;
use super::state_file::StateFile;
use crate::case::workspace_name::WorkspaceName;
use crate::support::files::{read_json, write_json};

impl RunDir {
    fn selection(&self) -> PathBuf {
        self.0.join("workspaces.json")
    }

    /// Every workspace that the run has been in, the current one first and then by how lately it was left.
    pub fn workspaces(&self) -> Vec<WorkspaceName> {
        let selected: Vec<_> = read_json(&self.selection()).unwrap_or_default();
        if selected.is_empty() { vec![WorkspaceName::default()] } else { selected }
    }

    pub fn current_workspace(&self) -> WorkspaceName {
        self.workspaces().swap_remove(0)
    }

    /// The choice is on disk before any engine works there, so that a cleanup finds every state.
    pub fn select_workspace(&self, name: &WorkspaceName) -> Result<(), String> {
        let mut selected = self.workspaces();
        if selected[0] == *name {
            return Ok(());
        }
        selected.retain(|other| other != name);
        selected.insert(0, name.clone());
        let made = fs::create_dir_all(self.state_in(name).with_file_name(""));
        let written = made.and_then(|()| write_json(&self.selection(), &selected));
        written.map_err(|error| format!("cannot select the workspace {name}: {error}"))
    }

    /// Where both CLIs keep it.
    pub fn state_in(&self, workspace: &WorkspaceName) -> PathBuf {
        let mut folder = self.work();
        if !workspace.is_default() {
            folder.extend(["terraform.tfstate.d", workspace.as_str()]);
        }
        folder.join("terraform.tfstate")
    }

    /// The real state of each workspace.
    pub fn read_states(&self) -> Vec<(WorkspaceName, Result<StateFile, String>)> {
        let mut workspaces = self.workspaces();
        let mut states = vec![(workspaces.remove(0), self.read_state())];
        for name in workspaces {
            let state = StateFile::read(&self.state_in(&name));
            states.push((name, state));
        }
        states
    }
}
