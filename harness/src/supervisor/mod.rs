//! Runs each case in a worker process, and sees to it that the case is torn down whatever becomes of the worker.

mod answers;
pub(crate) mod cleanup;
mod compare;
mod process;
mod recorded;
pub(crate) mod signals;
mod variables;
mod watch;

use std::fs;
use std::path::Path;
use std::time::Instant;

use tfacc_proto::grpc::SocketDir;

use self::recorded::recording_mode;
pub(crate) use self::recorded::{needs_tf_acc, take_for_real};
use self::watch::Watcher;
use crate::case::builder::Case;
use crate::case::provider::Place;
use crate::case::validate::faults_of;
use crate::recording::{Mode, Session};
use crate::report::free_text;
use crate::report::secrets::Secrets;
use crate::report::{CaseReport, Failure, Phase, Status};
use crate::settings::{self, Engine, Settings};
use crate::store::remains::Remains;
use crate::store::run_dir::{self, Launcher, Record, RunDir};
use crate::support::environment::variable;
use crate::support::files::remove_tree;
use crate::support::text::counted;

/// A case, and all that is needed to run it.
pub(crate) struct Assignment<'a> {
    pub name: &'a str,
    pub case: &'a Case,
    pub settings: &'a Settings,
    pub launcher: Launcher,
    /// Whether the user asked for this case although it is live and `TF_ACC` is not set.
    pub forced: bool,
    /// The command that runs the case again on some engines.
    pub rerun: &'a (dyn Fn(&[String]) -> String + Sync),
    /// The command that destroys what a kept directory holds.
    pub retry: &'a (dyn Fn(&Path) -> String + Sync),
    /// Told what the case is doing.
    pub progress: &'a (dyn Fn(&str) + Sync),
}

impl Assignment<'_> {
    /// Runs the case on each engine in turn, since they may well use the same real names.
    pub fn run(&self) -> Vec<CaseReport> {
        let engines = self.case.engines.as_ref().unwrap_or(&self.settings.engines);
        let mut mode = recording_mode(self.case, self.settings);
        let mut reports = Vec::new();
        for engine in engines {
            let report = self.run_on(engine, mode);
            // The further engines show that the new recording serves them too.
            if mode == Some(Mode::Record) && report.status == Status::Passed {
                mode = Some(Mode::Replay);
            }
            reports.push(report);
        }
        compare::compare(&mut reports, || self.run_on(&engines[0], mode));
        for report in &mut reports {
            let disagreed = report.failures.iter().any(|failure| failure.phase == Phase::Compare);
            let needed = if disagreed { engines } else { std::slice::from_ref(&report.engine) };
            let seed = report.seed.map(|seed| format!("TFACC_SEED={seed} ")).unwrap_or_default();
            report.rerun = seed + &(self.rerun)(needed);
        }
        reports
    }

    fn run_on(&self, engine: &str, mode: Option<Mode>) -> CaseReport {
        let began = Instant::now();
        let mut report = CaseReport {
            name: self.name.into(),
            engine: engine.into(),
            site: self.case.site.clone(),
            warnings: self.case.warnings.clone(),
            step_count: self.case.steps.len(),
            ..CaseReport::default()
        };
        for fault in faults_of(self.case) {
            let failure = Failure::new(Phase::Setup, "the case is not valid");
            report.failures.push(failure.detail(fault.item).at(&fault.site));
        }
        if report.failures.is_empty() {
            report.reason = self.reason_to_skip();
        }
        if report.failures.is_empty()
            && report.reason.is_none()
            && let Err(error) = self.supervise(engine, mode, &mut report)
        {
            report.failures.push(Failure::new(Phase::Setup, error));
        }
        if !self.settings.show_sensitive {
            Secrets::of_texts(&self.case.environment_values).scrubber().scrub_report(&mut report);
        }
        free_text::shorten(&mut report);
        report.seconds = began.elapsed().as_secs_f64();
        report.conclude()
    }

    fn reason_to_skip(&self) -> Option<String> {
        if self.case.skip.is_some() {
            return self.case.skip.clone();
        }
        if needs_tf_acc(self.case, self.settings) && !self.forced && !settings::acceptance() {
            return Some(settings::NEEDS_TF_ACC.into());
        }
        signals::interrupted().then(|| "interrupted".into())
    }

    fn supervise(&self, engine: &str, mode: Option<Mode>, report: &mut CaseReport) -> Result<(), String> {
        let engine = Engine::find(engine)?;
        let sockets = socket_dir()?;
        let in_process = self.case.all_providers().any(|it| matches!(it.origin.place, Place::InProcess(_)));
        let mut record = Record {
            format: run_dir::FORMAT,
            name: self.name.into(),
            engine,
            seed: self.settings.seed,
            sockets: sockets.path().into(),
            launcher: self.launcher.clone(),
            needs_program: in_process || !self.case.before.is_empty() || !self.case.fixtures.is_empty(),
            variables: Some(variables::of_environment()),
            environment_values: self.case.environment_values.clone(),
        };
        let session = recorded::start(self.case, mode, &mut record)?;
        let (run, _live) = RunDir::create(&record)
            .map_err(|error| format!("cannot make a directory in {}: {error}", RunDir::parent().display()))?;
        if mode == Some(Mode::Replay) {
            run.disown()?;
            report.replayed = true;
        }

        let mut watcher = Watcher::new(&run, &record, self.settings, Some(self.case), self.progress, report);
        watcher.diversion = session.as_ref().map(Session::diversion);
        watcher.run();
        let secrets = watcher.finish();
        if report.replayed && session.as_ref().is_some_and(|session| session.requests().so_far() == 0) {
            take_for_real(&run, report)?;
        }
        dispose(&run, report, self.retry);
        if let Some(session) = session {
            recorded::end(session, &secrets, report);
        }
        Ok(())
    }
}

pub(crate) fn socket_dir() -> Result<SocketDir, String> {
    // Providers make directories of their own within it, and a socket's whole path must fit in 103 bytes.
    let parent =
        Some(std::env::temp_dir()).filter(|parent| parent.as_os_str().len() <= 40).unwrap_or("/tmp".into());
    SocketDir::new_in(&parent)
        .or_else(|_| SocketDir::new())
        .map_err(|error| format!("cannot make a directory for sockets: {error}"))
}

/// Removes the run's directory, unless something remains or the user wants it kept. What remains is read from
/// the disk, so that it is right whatever became of the workers.
pub(crate) fn dispose(run: &RunDir, report: &mut CaseReport, retry: &dyn Fn(&Path) -> String) {
    let mut remains = Remains::on_disk(run);
    if run.is_disowned() {
        recorded::forget(std::mem::take(&mut remains), report);
    }
    let Remains { objects, unconfirmed } = remains;
    let teardown = &mut report.teardown;
    if !unconfirmed.is_empty() {
        let summary = format!(
            "{} never returned, so nobody can tell what exists",
            counted(unconfirmed.len(), "create")
        );
        teardown.failures.push(Failure::new(Phase::Destroy, summary));
        teardown.status = Status::Failed;
    }
    if !objects.is_empty() {
        let summary = format!("{} could not be destroyed", counted(objects.len(), "resource"));
        teardown.failures.insert(0, Failure::new(Phase::Destroy, summary).detail(objects.join("\n")));
        teardown.status = Status::Failed;
        teardown.retry = Some(retry(&run.0));
        report.directory = Some(run.0.clone());
    } else if variable("TF_ACC_PERSIST_WORKING_DIR").is_some() {
        // Without its record, the directory is no business of `cleanup`.
        let _ = fs::remove_file(run.record());
        report.directory = Some(run.0.clone());
    } else if let Err(error) = remove_tree(&run.0) {
        report.warnings.push(format!("cannot remove {}: {error}", run.0.display()));
    }
    report.teardown.remaining = objects;
    report.teardown.unconfirmed = unconfirmed;
}

/// A test binary's name, without the hash that cargo ends it with, which changes from build to build.
pub(crate) fn cargo_target(program: &Path) -> String {
    let file = program.file_name().unwrap_or_default().to_string_lossy();
    file.rsplit_once('-').map_or(&*file, |(target, _)| target).to_owned()
}
