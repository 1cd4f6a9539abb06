//! All that tfacc keeps for one test while it runs.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use leakcheck::internal::Caller;

use super::directory::Directory;
use super::messages::Job;
use crate::census::hosted::TestCensus;
use crate::plugins::calls::Calls;
use crate::report::Failure;
use crate::report::progress::{Event, Progress, SharedSecrets};
use crate::settings::{Engine, Http};
use crate::store::inventory::{Entry, Inventory};
use crate::store::run_dir::{self, Launcher, Recipe, Record, RunDir};
use crate::support::lock;

pub(super) struct Session {
    caller: Mutex<Result<Caller, String>>,
    pub run: RunDir,
    /// Keeps a cleanup away from the run.
    _live: File,
    pub calls: Arc<Calls>,
    directories: Mutex<BTreeMap<PathBuf, Arc<Mutex<Directory>>>>,
    pub census: Mutex<TestCensus>,
    pub notes: Mutex<Notes>,
    /// How many had reached the proxy when the test began.
    pub earlier_requests: usize,
}

/// What its commands have to say for the report.
#[derive(Default)]
pub(super) struct Notes {
    pub time_in_providers: Duration,
    /// What the embedded engine refused, if a real CLI took over.
    pub refused: Option<String>,
    pub failures: Vec<Failure>,
    pub not_checked: BTreeSet<String>,
}

/// A host outlives its tests, so nobody else needs their secrets.
struct Unheard;

impl Progress for Unheard {
    fn tell(&self, _: Event) {}
}

impl Session {
    pub fn begin(caller: Result<Caller, String>, job: &Job) -> Result<Self, String> {
        // Whichever engine runs the test, a cleanup asks the providers directly.
        let engine = Engine::find("embedded")?;
        let record = Record {
            format: run_dir::FORMAT,
            name: caller.as_ref().map_or_else(|_| "a Go test".into(), |caller| caller.name.clone()),
            engine: engine.clone(),
            seed: job.settings.seed,
            sockets: PathBuf::new(),
            launcher: Launcher::this_program(Vec::new(), Recipe::default())?,
            needs_program: false,
            variables: Some(BTreeMap::new()),
            environment_values: Vec::new(),
        };
        let (run, live) = RunDir::create(&record)
            .map_err(|error| format!("cannot make a directory in {}: {error}", RunDir::parent().display()))?;
        if job.settings.http == Some(Http::Replay) {
            run.disown()?;
        }
        let mut inventory = Inventory::read(&run.inventory())?;
        inventory.note(Entry::Began);
        let calls = Calls::new(inventory, &engine, SharedSecrets::new(&Unheard), None);
        if job.settings.coverage {
            calls.coverage.begin();
        }
        Ok(Self {
            caller: Mutex::new(caller),
            run,
            _live: live,
            calls: Arc::new(calls),
            directories: Mutex::default(),
            census: Mutex::default(),
            notes: Mutex::default(),
            earlier_requests: job.requests.so_far(),
        })
    }

    /// The error says why the test is not known, and so has no census.
    pub fn caller(&self) -> Result<Caller, String> {
        lock(&self.caller).clone()
    }

    pub fn set_caller(&self, caller: Result<Caller, String>) {
        *lock(&self.caller) = caller;
    }

    /// A test has one directory for its steps, and one more for each import.
    pub fn directory(&self, path: &Path) -> Arc<Mutex<Directory>> {
        Arc::clone(lock(&self.directories).entry(path.into()).or_default())
    }

    pub fn has_directory(&self, path: &Path) -> bool {
        lock(&self.directories).contains_key(path)
    }

    /// The library removes a test's directories when it ends.
    pub fn has_removed_its_directories(&self) -> bool {
        let directories = lock(&self.directories);
        !directories.is_empty() && !directories.keys().any(|path| path.exists())
    }
}
