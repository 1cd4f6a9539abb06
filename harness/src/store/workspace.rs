//! The working directory, and the configurations that have been in it. Each is kept, for teardown.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tfacc_engine::internal::Inspection;
use tfacc_value::Value;

use super::run_dir::{RunDir, read_json, write_json};
use super::state_file::StateFile;
use crate::case::config::{Config, Source, Variables};
use crate::case::provider::Origin;
use crate::report::progress::SharedSecrets;
use crate::support::files;
use crate::support::text::listed;
use crate::view::typing::implied_value;

/// Such files load in the order of their names, and the last wins.
const VARIABLES: &str = "~tfacc.auto.tfvars.json";
pub(crate) const IMPORT_BLOCK: &str = "tfacc_import.tf";

/// What goes with a configuration's files.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Kept {
    /// The step's own, then the case's.
    pub providers: Vec<Vec<Origin>>,
    pub provisioners: BTreeMap<String, PathBuf>,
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
    current: Option<usize>,
    installed: Vec<PathBuf>,
    latest: Option<(Config, Variables)>,
}

impl Workspace {
    /// Finds what an earlier worker kept, if there was one.
    pub fn open(run: &RunDir, secrets: SharedSecrets) -> Self {
        let kept: Vec<Kept> =
            (0..).map_while(|number| read_json(&run.config(number).join("config.json")).ok()).collect();
        let earlier = (0..kept.len()).flat_map(|number| {
            files::list(&run.config(number).join("files"), &|_| false).unwrap_or_default()
        });
        let installed = earlier.chain([IMPORT_BLOCK.into()]).collect();
        Self {
            run: run.clone(),
            secrets,
            kept,
            inspection: Inspection::default(),
            variables: BTreeMap::new(),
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
            && self.kept.last().is_some_and(|last| last.providers == kept.providers)
        {
            return Ok(());
        }
        let number = self.kept.len();
        let files = self.run.config(number).join("files");
        copy_configuration(&config.0, &files)
            .map_err(|error| format!("cannot copy the configuration: {error}"))?;
        let inspection = Inspection::of(&files);
        if let Some(module) = &inspection.stray_module {
            let help = "a configuration's directory is copied, so put the module, or a link to it, within that directory";
            return Err(format!("the module {} lies outside the configuration\n{help}", module.display()));
        }
        self.variables = inspection.variable_values(&files, &typed(all));
        for value in self.variables.values() {
            self.secrets.with(|secrets| secrets.add_marked(value));
        }
        require_declared(own, &inspection)?;
        let declared: BTreeMap<_, _> =
            all.iter().filter(|(name, _)| inspection.variables.contains_key(*name)).collect();
        let written =
            if declared.is_empty() { Ok(()) } else { write_json(&files.join(VARIABLES), &declared) };
        self.kept.push(kept);
        written
            .and_then(|()| write_json(&self.run.config(number).join("config.json"), &self.kept[number]))
            .map_err(|error| format!("cannot write in {}: {error}", files.display()))?;
        self.install(number, Some(inspection))?;
        self.latest = latest;
        Ok(())
    }

    pub fn install(&mut self, number: usize, inspection: Option<Inspection>) -> Result<(), String> {
        if self.current == Some(number) {
            return Ok(());
        }
        let (files, work) = (self.run.config(number).join("files"), self.run.work());
        for file in self.installed.drain(..) {
            let _ = fs::remove_file(work.join(&file));
            // An empty folder would pass for a module.
            let _ = file
                .ancestors()
                .skip(1)
                .filter(|folder| folder != &Path::new(""))
                .try_for_each(|folder| fs::remove_dir(work.join(folder)));
        }
        self.current = None;
        self.latest = None;
        let copied = files::list(&files, &|_| false).and_then(|listed| {
            self.installed = listed;
            self.installed.iter().try_for_each(|file| files::copy(&files.join(file), &work.join(file)))
        });
        copied.map_err(|error| format!("cannot write the configuration to {}: {error}", work.display()))?;
        self.current = Some(number);
        self.inspection = inspection.unwrap_or_else(|| Inspection::of(&files));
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
            "the step sets the variable {name:?}, which its configuration does not declare\nit declares {}",
            listed(inspection.variables.keys())
        )),
    }
}

fn copy_configuration(source: &Source, to: &Path) -> io::Result<()> {
    let _ = fs::remove_dir_all(to);
    fs::create_dir_all(to)?;
    match source {
        // An object's first key is quoted, and no HCL file starts so.
        Source::Inline(text) if text.trim_start().starts_with('{') => {
            fs::write(to.join("main.tf.json"), text)
        }
        Source::Inline(text) => fs::write(to.join("main.tf"), text),
        Source::Path(directory) if directory.is_dir() => {
            if !files::holds_configuration(directory) {
                return Err(io::Error::other(format!("{} holds no .tf file", directory.display())));
            }
            let listed = files::list(directory, &RunDir::is_named_like_one)?;
            listed.iter().try_for_each(|file| files::copy(&directory.join(file), &to.join(file)))
        }
        Source::Path(file) => {
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            let name = match &*name {
                name if name.ends_with(".tf") || name.ends_with(".tf.json") => name,
                name if name.ends_with(".json") => "main.tf.json",
                _ => "main.tf",
            };
            files::copy(file, &to.join(name))
                .map_err(|error| io::Error::other(format!("{}: {error}", file.display())))
        }
    }
}
