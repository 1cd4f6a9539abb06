//! The working directory, and the configurations that have been in it. Each is kept, for teardown.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tfacc_engine::internal::{Inspection, is_configuration_file};
use tfacc_hcl::did_you_mean;
use tfacc_value::Value;

use super::run_dir::RunDir;
use super::state_file::StateFile;
use crate::case::config::{Config, Source, Variables};
use crate::case::provider::Origin;
use crate::case::workspace_name::WorkspaceName;
use crate::report::progress::SharedSecrets;
use crate::support::files::{self, read_json, write_json};
use crate::support::text::listed;
use crate::view::typing::implied_value;

/// Such files load in the order of their names, and the last wins.
const VARIABLES: &str = "~tfacc.auto.tfvars.json";
pub(crate) const IMPORT_BLOCK: &str = "tfacc_import.tf";
pub(crate) const GENERATED: &str = "tfacc_generated.tf";
const QUERY: &str = "tfacc.tfquery.hcl";

const LOCAL_ONLY: &str = "a case that selects a workspace keeps its states itself, so it can have no backend";

/// What goes with a configuration's files.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Kept {
    /// The step's own, then the case's.
    pub providers: Vec<Vec<Origin>>,
    pub provisioners: BTreeMap<String, PathBuf>,
    #[serde(default)]
    pub workspace: WorkspaceName,
    /// Whether an engine has begun to change the state with it.
    pub applied: bool,
}

pub(crate) struct Workspace {
    run: RunDir,
    secrets: SharedSecrets,
    pub kept: Vec<Kept>,
    /// Of the configuration in the working directory.
    pub inspection: Inspection,
    pub variables: BTreeMap<String, Value>,
    has_query: bool,
    current: Option<usize>,
    installed: Vec<PathBuf>,
    latest: Option<(Config, Variables)>,
}

impl Workspace {
    /// Finds what an earlier worker kept, if there was one.
    pub fn open(run: &RunDir, secrets: SharedSecrets) -> Self {
        let kept: Vec<Kept> =
            (0..).map_while(|number| read_json(&run.config(number).join("config.json")).ok()).collect();
        let mut installed = vec![IMPORT_BLOCK.into(), GENERATED.into()];
        for folder in run.configurations() {
            installed.extend(files::list(&folder, &|_| false).unwrap_or_default());
        }
        Self {
            run: run.clone(),
            secrets,
            kept,
            inspection: Inspection::default(),
            variables: BTreeMap::new(),
            has_query: false,
            current: None,
            installed,
            latest: None,
        }
    }

    /// Keeps a configuration and puts it in the working directory. Of the variables, `own` must all be declared.
    pub fn add(
        &mut self,
        config: &Config,
        all: &Variables,
        own: &Variables,
        kept: Kept,
    ) -> Result<(), String> {
        let latest = Some((config.clone(), all.clone()));
        let is_inline = matches!(config.0, Source::Inline(_));
        if is_inline
            && latest == self.latest
            && self
                .kept
                .last()
                .is_some_and(|last| last.providers == kept.providers && last.workspace == kept.workspace)
        {
            return Ok(());
        }
        let number = self.kept.len();
        let files = self.run.config(number).join("files");
        let copied = config.copy_to(&files, &RunDir::is_named_like_one);
        copied.map_err(|error| format!("cannot copy the configuration: {error}"))?;
        let inspection = Inspection::of(&files);
        if let Some(module) = &inspection.stray_module {
            let help = "a configuration's directory is copied, so put the module, or a link to it, within that directory";
            return Err(format!("the module {} lies outside the configuration\n{help}", module.display()));
        }
        self.refuse_unsafe_backend(&inspection)?;
        let given = typed(all);
        self.learn_secrets(&inspection, &files, &given);
        self.variables = inspection.variable_values(&files, &given);
        require_declared(own, &inspection)?;

        let mut declared = all.clone();
        declared.retain(|name, _| inspection.variables.contains_key(name));
        let written = self.write_down(number, &declared, &kept);
        written.map_err(|error| format!("cannot write in {}: {error}", files.display()))?;
        self.kept.push(kept);
        self.put_in_place(number, inspection)?;
        self.latest = latest;
        Ok(())
    }

    /// Teardown must be able to reach every state.
    fn refuse_unsafe_backend(&self, inspection: &Inspection) -> Result<(), String> {
        if !self.kept.is_empty() && inspection.has_state_store != self.inspection.has_state_store {
            return Err("a state is not moved to or from a state_store, so all of a case's configurations or none must have one".into());
        }
        if inspection.has_backend && self.run.workspaces().len() > 1 {
            return Err(LOCAL_ONLY.into());
        }
        Ok(())
    }

    /// Makes later operations work in `workspace`.
    pub fn select(&self, workspace: &WorkspaceName) -> Result<(), String> {
        if self.inspection.has_backend && *workspace != self.run.current_workspace() {
            return Err(LOCAL_ONLY.into());
        }
        self.run.select_workspace(workspace)
    }

    /// Puts a query file in the working directory, or takes it away.
    pub fn set_query(&mut self, text: Option<&str>) -> Result<(), String> {
        let file = self.run.work().join(QUERY);
        let done = match text {
            Some(text) => fs::write(&file, text),
            None if self.has_query => fs::remove_file(&file),
            None => Ok(()),
        };
        self.has_query = text.is_some();
        done.map_err(|error| format!("cannot write {}: {error}", file.display()))
    }

    /// Whether the working directory may need more providers, or more configurations of one, than it is known to.
    pub fn may_need_more(&self) -> bool {
        self.inspection.partial || self.has_query
    }

    /// Whether the working directory was given no file that a provider would read.
    pub fn holds_only_configuration(&self) -> bool {
        let is_for_engine =
            |name: &str| is_configuration_file(name) || matches!(name, VARIABLES | "tfacc.hcl");
        self.installed.iter().all(|file| is_for_engine(&files::name_of(file)))
    }

    fn write_down(&self, number: usize, variables: &Variables, kept: &Kept) -> io::Result<()> {
        let folder = self.run.config(number);
        if !variables.is_empty() {
            write_json(&folder.join("files").join(VARIABLES), variables)?;
        }
        write_json(&folder.join("config.json"), kept)
    }

    /// An engine or a provider may quote a value before any plan has said that it is sensitive.
    fn learn_secrets(&self, inspection: &Inspection, files: &Path, given: &BTreeMap<String, Value>) {
        let foreseen = inspection.secrets(files, given);
        self.secrets.with(|secrets| {
            for value in &foreseen.values {
                secrets.add_marked(value, &|key| foreseen.attribute_names.contains(key));
            }
        });
    }

    /// Puts a kept configuration back in the working directory.
    pub fn install(&mut self, number: usize) -> Result<(), String> {
        if self.current == Some(number) {
            return Ok(());
        }
        let files = self.run.config(number).join("files");
        let inspection = Inspection::of(&files);
        self.learn_secrets(&inspection, &files, &BTreeMap::new());
        self.put_in_place(number, inspection)
    }

    fn put_in_place(&mut self, number: usize, inspection: Inspection) -> Result<(), String> {
        let work = self.run.work();
        for file in self.installed.drain(..) {
            remove_with_empty_folders(&work, &file);
        }
        self.current = None;
        self.latest = None;
        let copied = self.copy_in(&self.run.config(number).join("files"), &work);
        copied.map_err(|error| format!("cannot write the configuration to {}: {error}", work.display()))?;
        self.current = Some(number);
        self.inspection = inspection;
        Ok(())
    }

    fn copy_in(&mut self, from: &Path, work: &Path) -> io::Result<()> {
        self.installed = files::list(from, &|_| false)?;
        for file in &self.installed {
            files::copy(&from.join(file), &work.join(file))?;
        }
        Ok(())
    }

    pub fn current(&self) -> Kept {
        self.current.map(|number| self.kept[number].clone()).unwrap_or_default()
    }

    pub fn mark_applied(&mut self) -> Result<(), String> {
        let Some(number) = self.current.filter(|number| !self.kept[*number].applied) else { return Ok(()) };
        self.kept[number].applied = true;
        // "true " covers "false" in one small write, where to replace the file would wait for the disk.
        let file = self.run.config(number).join("config.json");
        let overwritten =
            serde_json::to_string(&self.kept[number]).map_err(io::Error::from).and_then(|text| {
                fs::File::options().write(true).open(file)?.write_all(format!("{text} ").as_bytes())
            });
        overwritten.map_err(|error| format!("cannot write in {}: {error}", self.run.0.display()))
    }

    /// Puts the case's state aside, and `scratch` in its place.
    pub fn hold_state(&self, scratch: &StateFile) -> Result<(), String> {
        if self.inspection.has_backend {
            return Err("this step needs a scratch state, so its configuration can have no backend".into());
        }
        StateFile::read(&self.run.state())?.write(&self.run.held_state())?;
        scratch.write(&self.run.state())
    }

    /// Puts back the state that was put aside, if any was.
    pub fn restore_state(&self) -> Result<(), String> {
        match fs::rename(self.run.held_state(), self.run.state()) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                Err(format!("cannot put the state back: {error}"))
            }
            _ => Ok(()),
        }
    }

    /// Makes the scratch state the case's own.
    pub fn keep_scratch_state(&self) -> Result<(), String> {
        fs::remove_file(self.run.held_state()).map_err(|error| format!("cannot keep the new state: {error}"))
    }
}

fn typed(variables: &Variables) -> BTreeMap<String, Value> {
    variables.iter().map(|(name, json)| (name.clone(), implied_value(json))).collect()
}

fn require_declared(variables: &Variables, inspection: &Inspection) -> Result<(), String> {
    // The engine will say what is wrong with a file that could not be read.
    if inspection.partial && inspection.variables.is_empty() {
        return Ok(());
    }
    match variables.keys().find(|name| !inspection.variables.contains_key(*name)) {
        None => Ok(()),
        Some(name) => Err(format!(
            "the step sets the variable {name:?}, which its configuration does not declare\nit declares {}.{}",
            listed(inspection.variables.keys()),
            did_you_mean(name, inspection.variables.keys().map(String::as_str))
        )),
    }
}

/// An empty folder would pass for a module.
fn remove_with_empty_folders(root: &Path, file: &Path) {
    let _ = fs::remove_file(root.join(file));
    for folder in file.ancestors().skip(1).filter(|folder| *folder != Path::new("")) {
        if fs::remove_dir(root.join(folder)).is_err() {
            break;
        }
    }
}
