//! The directory of one run of one case. If the run dies, this is all that is needed to destroy what it made.
//!
//! docs/recovery.md lists its files.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::state_file::StateFile;
use crate::case::provider::Origin;
use crate::os::files::private_permissions;
use crate::settings::Engine;
use crate::support::environment::path_variable;
use crate::support::files::{absolute, write_json};

pub(crate) const FORMAT: u32 = 2;
const PREFIX: &str = "tfacc-run-";
const DISOWNED: &str = "replay.json";

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Record {
    pub format: u32,
    pub name: String,
    pub engine: Engine,
    pub seed: u64,
    pub sockets: PathBuf,
    pub launcher: Launcher,
    /// Whether teardown needs code that only the launcher's program has.
    pub needs_program: bool,
    /// The `TF_VAR_` variables of the run's environment, without that prefix. Format 1 did not keep them.
    #[serde(default)]
    pub variables: Option<BTreeMap<String, String>>,
    /// What the case file took from the environment. A cleanup must not show it either.
    #[serde(default)]
    pub environment_values: Vec<String>,
}

/// The command that becomes a worker for a case.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Launcher {
    pub program: PathBuf,
    pub arguments: Vec<String>,
    pub directory: PathBuf,
    pub recipe: Recipe,
}

impl Launcher {
    pub fn this_program(arguments: Vec<String>, recipe: Recipe) -> Result<Self, String> {
        let program =
            std::env::current_exe().map_err(|error| format!("cannot find this program's file: {error}"))?;
        let directory =
            std::env::current_dir().map_err(|error| format!("the current directory is gone: {error}"))?;
        Ok(Self { program, arguments, directory, recipe })
    }
}

#[derive(Clone, Debug)]
pub(crate) struct RunDir(pub PathBuf);

impl RunDir {
    /// Where run directories go.
    pub fn parent() -> PathBuf {
        path_variable("TF_ACC_TEMP_DIR").unwrap_or_else(|| absolute(&std::env::temp_dir()))
    }

    /// Makes one, and returns it with the lock that keeps it live.
    pub fn create(record: &Record) -> io::Result<(Self, File)> {
        fs::create_dir_all(Self::parent())?;
        let private = private_permissions();
        let directory =
            tempfile::Builder::new().prefix(PREFIX).permissions(private).tempdir_in(Self::parent())?;
        let run = Self(directory.path().canonicalize()?);
        let lock = File::create(run.run_lock())?;
        lock.lock()?;
        fs::create_dir(run.work())?;
        // Written last: `cleanup` passes over a directory that has no record.
        write_json(&run.record(), record)?;
        drop(directory.keep());
        Ok((run, lock))
    }

    /// The run directories in `parent`, or `parent` itself if it is one.
    pub fn within(parent: &Path) -> io::Result<Vec<Self>> {
        let itself = Self(parent.to_owned());
        if itself.record().exists() || Self::is_named_like_one(parent) {
            return Ok(vec![itself]);
        }
        let mut paths = Vec::new();
        for entry in fs::read_dir(parent)? {
            paths.push(entry?.path());
        }
        paths.retain(|path| Self::is_named_like_one(path) && path.is_dir());
        paths.sort();
        Ok(paths.into_iter().map(Self).collect())
    }

    pub fn is_named_like_one(path: &Path) -> bool {
        path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(PREFIX.as_bytes()))
    }

    /// Hides the run from `cleanup`, which would take a recording's objects for real ones.
    pub fn disown(&self) -> Result<(), String> {
        let renamed = fs::rename(self.record(), self.0.join(DISOWNED));
        renamed.map_err(|error| format!("cannot rename {}: {error}", self.record().display()))
    }

    /// Undoes `disown`.
    pub fn reclaim(&self) -> Result<(), String> {
        let hidden = self.0.join(DISOWNED);
        fs::rename(&hidden, self.record())
            .map_err(|error| format!("cannot rename {}: {error}", hidden.display()))
    }

    pub fn is_disowned(&self) -> bool {
        self.0.join(DISOWNED).exists()
    }

    pub fn record(&self) -> PathBuf {
        self.0.join("run.json")
    }

    pub fn run_lock(&self) -> PathBuf {
        self.0.join("run.lock")
    }

    pub fn work_lock(&self) -> PathBuf {
        self.0.join("work.lock")
    }

    pub fn work(&self) -> PathBuf {
        self.0.join("work")
    }

    /// That of the current workspace.
    pub fn state(&self) -> PathBuf {
        self.state_in(&self.current_workspace())
    }

    pub fn held_state(&self) -> PathBuf {
        self.0.join("held.tfstate")
    }

    pub fn pulled_state(&self) -> PathBuf {
        self.0.join("pulled.tfstate")
    }

    /// Where the case's mocks listened.
    pub fn mock_addresses(&self) -> PathBuf {
        self.0.join("mocks.json")
    }

    pub fn inventory(&self) -> PathBuf {
        self.0.join("objects.jsonl")
    }

    /// Only in format 1, as is [`creates`](Self::creates).
    pub fn journal(&self) -> PathBuf {
        self.0.join("journal.jsonl")
    }

    pub fn creates(&self) -> PathBuf {
        self.0.join("creates.jsonl")
    }

    pub fn config(&self, number: usize) -> PathBuf {
        self.0.join("configs").join(number.to_string())
    }

    /// The real state of the current workspace, wherever it is just now.
    pub fn read_state(&self) -> Result<StateFile, String> {
        let elsewhere = [self.held_state(), self.pulled_state()].into_iter().find(|path| path.exists());
        StateFile::read(&elsewhere.unwrap_or_else(|| self.state()))
    }

    /// The folder of files of each configuration that has been kept.
    pub fn configurations(&self) -> impl Iterator<Item = PathBuf> {
        (0..).map(|number| self.config(number).join("files")).take_while(|folder| folder.exists())
    }
}

/// How a worker comes by the same case as its supervisor.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Recipe {
    /// The results, as JSON, of the calls to `once` and `Case::run` that come before the case.
    pub replay: Vec<String>,
    /// What the case must hash to, where the test around it runs twice.
    pub fingerprint: Option<u64>,
    /// Where the test's own process listens, if it runs the case's checks too.
    pub second_opinion: Option<PathBuf>,
    /// The options of `tfacc run`.
    pub providers: Vec<Origin>,
    pub provisioners: BTreeMap<String, PathBuf>,
    pub growth: Option<usize>,
}
