//! Destroys what dead runs left behind.

use std::fs::{File, TryLockError};
use std::path::Path;

use serde::Deserialize;

use super::cargo_target;
use super::watch::Watcher;
use crate::report::{CaseReport, Failure, Phase, Status};
use crate::settings::Settings;
use crate::store::run_dir::{self, Launcher, Recipe, Record, RunDir, read_json};
use crate::support::text::shell;

/// The command that cleans up one directory.
pub(crate) fn command(directory: &Path) -> String {
    format!("tfacc cleanup {}", shell(&directory.to_string_lossy()))
}

/// A run whose supervisor is gone. Holding it keeps any other cleanup away.
pub(crate) struct DeadRun {
    pub directory: RunDir,
    pub record: Result<Record, String>,
    _lock: File,
}

/// The dead runs in `parent`. Live ones are passed over.
pub(crate) fn dead_runs(parent: &Path) -> Result<Vec<DeadRun>, String> {
    let mut dead = Vec::new();
    for directory in
        RunDir::within(parent).map_err(|error| format!("cannot read {}: {error}", parent.display()))?
    {
        // A run that ends just now takes its lock file with it.
        let Ok(lock) = File::open(directory.run_lock()) else { continue };
        match lock.try_lock() {
            Ok(()) if directory.record().exists() => {
                dead.push(DeadRun { record: read_record(&directory), directory, _lock: lock })
            }
            Ok(()) | Err(TryLockError::WouldBlock) => {}
            Err(TryLockError::Error(error)) => {
                return Err(format!("cannot lock {}: {error}", directory.0.display()));
            }
        }
    }
    Ok(dead)
}

fn read_record(directory: &RunDir) -> Result<Record, String> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }
    match read_json::<Versioned>(&directory.record())?.format {
        run_dir::FORMAT => read_json(&directory.record()),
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
        report.teardown.remaining = self.directory.remaining();
        match &self.record {
            Ok(record) => (report.name, report.engine) = (record.name.clone(), record.engine.name.clone()),
            Err(error) => report.failures.push(Failure::new(Phase::Setup, error)),
        }
        report.status = if report.failures.is_empty() { Status::Skipped } else { Status::Failed };
        report
    }

    /// Destroys it, through `launcher` if the caller is the run's own test.
    pub fn clean(self, settings: &Settings, launcher: Option<&Launcher>) -> CaseReport {
        let mut report = self.describe();
        let Ok(record) = &self.record else { return report };
        report.directory = None;
        if let Err(error) = self.tear_down(record, settings, launcher, &mut report) {
            report.failures.push(Failure::new(Phase::Setup, error));
        }
        super::dispose(&self.directory, &mut report, &command);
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
        let _ = crate::support::files::remove_tree(&record.sockets);
        let launcher = match own {
            Some(own) => Launcher { program: own.program.clone(), ..record.launcher.clone() },
            None if record.needs_program && record.launcher.program.exists() => record.launcher.clone(),
            None => Launcher::this_program(Vec::new(), Recipe::default())?,
        };
        let sockets = super::socket_dir()?;
        let record = Record { launcher, sockets: sockets.path().into(), ..record.clone() };
        let mut watcher = Watcher::new(&self.directory, &record, settings, None, &|_| (), report);
        watcher.recover();
        watcher.finish();
        Ok(())
    }
}

/// Cleans up after earlier runs of the test `name`, which `launcher` runs now.
pub(crate) fn of_test(
    name: &str,
    launcher: &Launcher,
    settings: &Settings,
) -> Result<Vec<CaseReport>, String> {
    let same = |record: &Record| {
        let earlier = &record.launcher;
        record.name == name
            && (&earlier.directory, earlier.recipe.replay.len())
                == (&launcher.directory, launcher.recipe.replay.len())
            && cargo_target(&earlier.program) == cargo_target(&launcher.program)
    };
    let mut runs = Vec::new();
    // Each is looked at before it is locked, or tests that clean up side by side would hide runs from each other.
    for run in RunDir::within(&RunDir::parent()).unwrap_or_default() {
        if read_record(&run).is_ok_and(|record| same(&record)) {
            runs.extend(dead_runs(&run.0)?);
        }
    }
    Ok(runs.into_iter().map(|run| run.clean(settings, Some(launcher))).collect())
}
