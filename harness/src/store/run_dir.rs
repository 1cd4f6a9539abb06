//! The directory of one run of one case. If the run dies, this is all that is needed to destroy what it made.
//!
//! ```text
//! run.json        the record, format 1
//! run.lock        held by the supervisor: while it is, the run is live
//! work.lock       held by the worker and by any CLI that it started
//! work/           the working directory, with terraform.tfstate
//! configs/N/      each configuration used, in files/, and its providers, in config.json
//! held.tfstate    the real state, while a step works on a scratch one
//! pulled.tfstate  a copy of the state, where a backend keeps it elsewhere
//! journal.jsonl   what providers confirmed during the operation under way
//! creates.jsonl   each create as it is sent, and again as it is answered
//! ```

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::state_file::StateFile;
use crate::case::provider::Origin;
use crate::settings::Engine;
use crate::support::environment::path_variable;

pub(crate) const FORMAT: u32 = 1;
const PREFIX: &str = "tfacc-run-";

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
        path_variable("TF_ACC_TEMP_DIR")
            .unwrap_or_else(|| crate::support::files::absolute(&std::env::temp_dir()))
    }

    /// Makes one, and returns it with the lock that keeps it live.
    pub fn create(record: &Record) -> io::Result<(Self, File)> {
        fs::create_dir_all(Self::parent())?;
        let private = crate::os::files::private_permissions();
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
        let mut found = vec![Self(parent.to_owned())];
        if !found[0].record().exists() {
            let entries = fs::read_dir(parent)?.flatten();
            found = entries
                .map(|entry| entry.path())
                .filter(|path| Self::is_named_like_one(path))
                .map(Self)
                .collect();
        }
        found.retain(|run| run.is_own() && run.record().exists());
        found.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(found)
    }

    pub fn is_named_like_one(path: &Path) -> bool {
        path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(PREFIX.as_bytes()))
    }

    /// A record names programs to run, so only a directory that nobody else can have written is believed.
    fn is_own(&self) -> bool {
        crate::os::files::is_own_folder(&self.0)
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

    pub fn state(&self) -> PathBuf {
        self.work().join("terraform.tfstate")
    }

    pub fn held_state(&self) -> PathBuf {
        self.0.join("held.tfstate")
    }

    pub fn pulled_state(&self) -> PathBuf {
        self.0.join("pulled.tfstate")
    }

    pub fn journal(&self) -> PathBuf {
        self.0.join("journal.jsonl")
    }

    pub fn creates(&self) -> PathBuf {
        self.0.join("creates.jsonl")
    }

    pub fn config(&self, number: usize) -> PathBuf {
        self.0.join("configs").join(number.to_string())
    }

    /// The case's real state, wherever it is just now.
    pub fn read_state(&self) -> Result<StateFile, String> {
        let elsewhere = [self.held_state(), self.pulled_state()].into_iter().find(|path| path.exists());
        StateFile::read(&elsewhere.unwrap_or_else(|| self.state()))
    }

    /// What exists, or may, by the state and the journal.
    pub fn remaining(&self) -> Vec<String> {
        match self.read_state() {
            Ok(state) => {
                let unrecorded = super::journal::unrecorded(self, &state);
                state
                    .managed_addresses()
                    .into_iter()
                    .chain(unrecorded.iter().map(ToString::to_string))
                    .collect()
            }
            Err(error) => vec![format!("whatever the state holds ({error})")],
        }
    }
}

/// Replaces a file whole or not at all, readable by its owner only.
pub(crate) fn write_private(path: &Path, contents: &[u8]) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")))?;
    file.write_all(contents)?;
    file.persist(path).map(drop).map_err(|error| error.error)
}

pub(crate) fn write_json(path: &Path, value: &impl Serialize) -> io::Result<()> {
    write_private(path, &serde_json::to_vec(value)?)
}

pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T, String> {
    let parsed = fs::read(path).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?));
    parsed.map_err(|error| format!("cannot read {}: {error}", path.display()))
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
