//! Destroys what dead runs left behind.

use std::collections::BTreeSet;
use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::watch::Watcher;
use super::{cargo_target, variables};
use crate::case::provider::Place;
use crate::os::files::{Ownership, ownership};
use crate::report::secrets::Secrets;
use crate::report::{CaseReport, Failure, Phase, Status, free_text};
use crate::settings::Settings;
use crate::store::inventory::Inventory;
use crate::store::remains::Remains;
use crate::store::run_dir::{self, Launcher, Recipe, Record, RunDir};
use crate::support::files::{absolute, read_json, remove_tree};
use crate::support::say;
use crate::support::text::shell;

/// The command that cleans up one directory.
pub(crate) fn command(directory: &Path) -> String {
    format!("tfacc cleanup {}", shell(&directory.to_string_lossy()))
}

/// The same, with an option for each provider that went with a Go test.
pub(crate) fn command_with_providers(directory: &Path, inventory: &Inventory) -> String {
    let setups = inventory.existing().into_iter().filter_map(|id| inventory.setup_of(id));
    let origins = setups.map(|setup| &setup.origin).filter(|origin| match &origin.place {
        Place::Attached => true,
        // A binary that a CLI has installed goes with the test's directory.
        Place::Binary(path) => path.components().any(|part| part.as_os_str() == ".terraform"),
        Place::Mirror(_) | Place::InProcess(_) | Place::Echo => false,
    });
    let names: BTreeSet<_> = origins.map(|origin| &origin.name).collect();
    let options: String = names.into_iter().map(|name| format!(" --provider {}=PATH", shell(name))).collect();
    command(directory) + &options
}

/// A run whose supervisor is gone.
pub(crate) struct DeadRun {
    directory: RunDir,
    /// An error says why the run cannot be cleaned up.
    record: Result<Record, String>,
    /// Keeps any other cleanup away.
    _lock: Option<File>,
}

/// What a directory that is named like a run turns out to be.
pub(crate) enum Found {
    Dead(Box<DeadRun>),
    /// It is not this cleanup's to touch, for this reason.
    PassedOver(String),
    /// It was kept on request, or it has only just been made or removed.
    NoRun,
}

pub(crate) fn examine(directory: RunDir) -> Found {
    let path = shell(&directory.0.to_string_lossy());
    let refused = |why: String| {
        Found::Dead(Box::new(DeadRun { directory: directory.clone(), record: Err(why), _lock: None }))
    };
    // A record names programs to run, so only a directory that nobody else can have written is believed.
    match ownership(&directory.0) {
        Ownership::Private => {}
        Ownership::Gone => return Found::NoRun,
        Ownership::Foreign => return Found::PassedOver(format!("{path} is another user's")),
        Ownership::Open => {
            return refused(format!("others can have written {path}; if you trust it: chmod 700 {path}"));
        }
    }
    let lock = match File::open(directory.record()).and_then(|_| open_lock(&directory)) {
        Ok(lock) => lock,
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Found::NoRun,
        Err(error) => return refused(format!("cannot read {path}: {error}")),
    };
    match lock.try_lock() {
        // A run that has ended just now has taken its record with it.
        Ok(()) if !directory.record().exists() => Found::NoRun,
        Ok(()) => {
            Found::Dead(Box::new(DeadRun { record: read_record(&directory), directory, _lock: Some(lock) }))
        }
        Err(TryLockError::WouldBlock) => Found::PassedOver(format!("{path} is still in use")),
        Err(TryLockError::Error(error)) => refused(format!("cannot lock {path}: {error}")),
    }
}

/// An archive or a cleaner of old files may have dropped it, since it is empty.
fn open_lock(directory: &RunDir) -> io::Result<File> {
    File::options().append(true).create(true).open(directory.run_lock())
}

fn read_record(directory: &RunDir) -> Result<Record, String> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }
    match read_json::<Versioned>(&directory.record())?.format {
        1..=run_dir::FORMAT => read_json(&directory.record()),
        other => Err(format!("{} has format {other}, which needs a newer tfacc", directory.0.display())),
    }
}

impl DeadRun {
    /// What the run left, with nothing done about it.
    pub fn describe(&self) -> CaseReport {
        let site = self.directory.0.display().to_string();
        let mut report = CaseReport {
            name: site.clone(),
            site,
            directory: Some(self.directory.0.clone()),
            ..CaseReport::default()
        };
        let Remains { objects, unconfirmed } = Remains::on_disk(&self.directory);
        report.teardown.remaining = objects;
        report.teardown.unconfirmed = unconfirmed;
        match &self.record {
            Ok(record) => {
                report.name = record.name.clone();
                report.engine = record.engine.name.clone();
                Secrets::of_texts(&record.environment_values).scrubber().scrub_report(&mut report);
            }
            Err(error) => report.failures.push(Failure::new(Phase::Setup, error)),
        }
        report.status = if report.failures.is_empty() { Status::Skipped } else { Status::Failed };
        report
    }

    /// Has these binaries take the place of the providers of their names that made its objects.
    pub fn with_providers(self, providers: &[(String, PathBuf)]) -> Self {
        // The teardown reports an inventory that cannot be read.
        if let (Ok(_), Ok(mut inventory)) = (&self.record, Inventory::read(&self.directory.inventory())) {
            for (name, binary) in providers {
                inventory.move_provider(name, &Place::Binary(absolute(binary)));
            }
        }
        self
    }

    /// Destroys it, through `launcher` if the caller is the run's own test.
    pub fn clean(self, settings: &Settings, launcher: Option<&Launcher>) -> CaseReport {
        let mut report = self.describe();
        let Ok(record) = &self.record else { return report };
        report.directory = None;
        if let Err(error) = self.tear_down(record, settings, launcher, &mut report) {
            report.failures.push(Failure::new(Phase::Setup, error));
        }
        let retry = |directory: &Path| match Inventory::read(&self.directory.inventory()) {
            Ok(inventory) => command_with_providers(directory, &inventory),
            Err(_) => command(directory),
        };
        super::dispose(&self.directory, &mut report, &retry);
        if !settings.show_sensitive {
            Secrets::of_texts(&record.environment_values).scrubber().scrub_report(&mut report);
        }
        free_text::shorten(&mut report);
        report.status = if report.all_failures().next().is_some() { Status::Failed } else { Status::Passed };
        report
    }

    fn tear_down(
        &self,
        record: &Record,
        settings: &Settings,
        own: Option<&Launcher>,
        report: &mut CaseReport,
    ) -> Result<(), String> {
        // Normally gone: a worker removes it when its supervisor dies.
        let _ = remove_tree(&record.sockets);
        let launcher = match own {
            Some(own) => Launcher { program: own.program.clone(), ..record.launcher.clone() },
            None if record.needs_program && record.launcher.program.exists() => record.launcher.clone(),
            None => Launcher::this_program(Vec::new(), Recipe::default())?,
        };
        let sockets = super::socket_dir()?;
        let variables =
            record.variables.clone().map(|of_run| variables::for_cleanup(&self.directory, of_run));
        let record = Record { launcher, sockets: sockets.path().into(), variables, ..record.clone() };
        let mut watcher = Watcher::new(&self.directory, &record, settings, None, &|_| (), report);
        watcher.recover();
        watcher.finish();
        Ok(())
    }
}

/// Cleans up after earlier runs of the test `name`, which `launcher` runs now.
pub(crate) fn of_test(name: &str, launcher: &Launcher, settings: &Settings) -> Vec<CaseReport> {
    let same = |record: &Record| {
        let earlier = &record.launcher;
        record.name == name
            && (&earlier.directory, earlier.recipe.replay.len())
                == (&launcher.directory, launcher.recipe.replay.len())
            && cargo_target(&earlier.program) == cargo_target(&launcher.program)
    };
    let mut reports = Vec::new();
    for run in RunDir::within(&RunDir::parent()).unwrap_or_default() {
        // Each is read before it is locked, or tests that clean up side by side would hide runs from each other.
        if read_record(&run).is_ok_and(|record| !same(&record)) {
            continue;
        }
        match examine(run) {
            Found::Dead(run) => reports.push(run.clean(settings, Some(launcher))),
            Found::PassedOver(why) => say(&format!("note: passed over a run: {why}")),
            Found::NoRun => {}
        }
    }
    reports
}
