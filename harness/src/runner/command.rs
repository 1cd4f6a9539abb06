//! What the `tfacc` command is built on. No part of the public API.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

pub use super::coverage::CoverageForms;
pub use super::doctor::{Diagnosis, Health, diagnose};
pub use super::explore::explore;
pub use super::go::{GoRun, GoTests};
pub use super::options::TimeOption;
pub use super::printer::Printer;
use super::{adoption, not_begun, options, rerun};
use crate::case::builder::Case;
use crate::case::provider::{Provider, binary, mirror};
pub use crate::explore::choices::{Budget, Choices};
use crate::os::descendants::Guardian;
use crate::os::files::is_executable;
use crate::report::{CaseReport, Report};
use crate::settings::baseline::Cases;
use crate::settings::{Engine, random};
pub use crate::settings::{Http, Leaks, Settings, parse_duration};
use crate::store::run_dir::{Launcher, Recipe, RunDir};
use crate::supervisor::cleanup::Found;
use crate::supervisor::signals::Hold;
use crate::supervisor::{Assignment, cleanup};
use crate::support::files::absolute;
use crate::support::{STACK, guarded, lock};
use crate::worker;

/// Does its job and exits, if this process is a worker or a part of a Go run. Call it first.
pub fn serve_if_worker() {
    super::go::serve_if_started_as_part();
    if let Some(job) = worker::link::job() {
        // No provider runs in this process, so no threads compete for the heap.
        crate::os::worker::use_one_heap();
        let case = if job.recover { Case::empty(job.name.clone()) } else { load(&job.name, &job.recipe) };
        worker::serve(job, case);
    }
}

pub(super) fn load(directory: &str, recipe: &Recipe) -> Case {
    random::begin(directory);
    let mut case = Case::empty(directory.into());
    case.providers =
        recipe.providers.iter().map(|origin| Provider { origin: origin.clone(), served: None }).collect();
    case.provisioners = recipe.provisioners.clone();
    let mut case = case.steps_from(directory);
    options::put_under_test(&mut case, &recipe.providers);
    if let Some(rounds) = recipe.growth {
        options::add_growth_step(&mut case, rounds);
    }
    case
}

/// The options of `tfacc run`.
pub struct Run {
    /// The case directories.
    pub cases: Vec<String>,
    /// Provider binaries by name.
    pub providers: Vec<(String, PathBuf)>,
    /// Provisioner binaries by name.
    pub provisioners: Vec<(String, PathBuf)>,
    /// Filesystem mirrors.
    pub plugin_dirs: Vec<PathBuf>,
    /// Ends each case with a growth step of this many rounds.
    pub growth: Option<usize>,
    /// How many cases run at once.
    pub jobs: usize,
    /// The times that the command line sets.
    pub times_given: Vec<TimeOption>,
    /// The rest.
    pub settings: Settings,
}

/// Is told how the cases get on. Each is known by its position.
pub trait Observer: Sync {
    /// A case has begun something.
    fn progress(&self, case: usize, doing: &str);
    /// A case has ended, on every engine.
    fn finished(&self, case: usize, reports: &[CaseReport]);
}

/// Runs the case of this position and name.
type EachCase<'a> = &'a (dyn Fn(usize, &str) -> Vec<CaseReport> + Sync);

impl Run {
    /// Runs the cases and hands the report to `conclude`. After an interrupt the process then exits with 130.
    /// An error is a wrong call, and nothing has run.
    pub fn run<T>(
        mut self,
        observer: &dyn Observer,
        conclude: impl FnOnce(Report) -> T,
    ) -> Result<T, String> {
        let launcher = self.prepare()?;
        let each = |index: usize, name: &str| {
            let mut finished =
                self.run_one(name, &launcher, &self.settings, &|doing| observer.progress(index, doing));
            adoption::conclude_case(&self.settings, name, &mut finished);
            observer.finished(index, &finished);
            finished
        };
        Ok(self.for_each_case(&each, conclude))
    }

    /// Checks the options, and reads the files that they name.
    pub(super) fn prepare(&mut self) -> Result<Launcher, String> {
        let launcher = Launcher::this_program(Vec::new(), self.recipe()?)?;
        adoption::load(&mut self.settings, Cases::DirectoriesIn(launcher.directory.clone()))?;
        Ok(launcher)
    }

    pub(super) fn for_each_case<T>(&self, each: EachCase, conclude: impl FnOnce(Report) -> T) -> T {
        let _hold = Hold::new();
        let guardian = Guardian::begin();
        let mut report = Report::new(self.side_by_side(each));
        drop(guardian);
        super::annotate(&report);
        self.warn_of_unused_providers(&mut report);
        adoption::warn_of_stale_allowances(&self.settings, &mut report);
        conclude(report)
    }

    fn side_by_side(&self, each: EachCase) -> Vec<CaseReport> {
        let next = AtomicUsize::new(0);
        let reports = Mutex::new(BTreeMap::new());
        let work = || {
            loop {
                let index = next.fetch_add(1, Ordering::Relaxed);
                let Some(name) = self.cases.get(index) else { return };
                let finished = each(index, name);
                lock(&reports).insert(index, finished);
            }
        };
        std::thread::scope(|scope| {
            for _ in 1..self.jobs.min(self.cases.len()) {
                // If the system has no more threads to give, fewer cases run at once.
                let _ = std::thread::Builder::new().stack_size(STACK).spawn_scoped(scope, work);
            }
            work();
        });
        std::mem::take(&mut *lock(&reports)).into_values().flatten().collect()
    }

    /// Under a misspelt name, a mirror's release would be tested in place of the user's build.
    fn warn_of_unused_providers(&self, report: &mut Report) {
        if self.plugin_dirs.is_empty() {
            return;
        }
        for (name, _) in &self.providers {
            if !report.cases.iter().any(|case| case.providers.contains(&name.to_lowercase())) {
                report.warnings.push(format!("no case used the provider given as {name:?}"));
            }
        }
    }

    fn recipe(&self) -> Result<Recipe, String> {
        for engine in &self.settings.engines {
            Engine::find(engine)?;
        }
        for case in &self.cases {
            require_directory("case", case.as_ref())?;
        }
        let mut recipe = Recipe { growth: self.growth, ..Recipe::default() };
        for directory in &self.plugin_dirs {
            require_directory("plugin directory", directory)?;
            recipe.providers.push(mirror(directory).origin);
        }
        for (name, path) in &self.providers {
            require_program(name, path)?;
            recipe.providers.push(binary(path).named(name).origin);
        }
        for (name, path) in &self.provisioners {
            require_program(name, path)?;
            recipe.provisioners.insert(name.clone(), absolute(path));
        }
        Ok(recipe)
    }

    pub(super) fn run_one(
        &self,
        name: &str,
        launcher: &Launcher,
        settings: &Settings,
        progress: &(dyn Fn(&str) + Sync),
    ) -> Vec<CaseReport> {
        let mut case = match guarded(|| Ok(load(name, &launcher.recipe))) {
            Ok(case) => case,
            Err(why) => return not_begun(name, name, why),
        };
        if matches!(settings.http, Some(Http::Record | Http::Replay)) {
            case.recording.get_or_insert_with(|| absolute(&Path::new(name).join("recording.json")));
        }
        options::warn_of_overruled(&mut case, &self.times_given);
        Assignment {
            name,
            case: &case,
            settings,
            launcher: launcher.clone(),
            forced: false,
            rerun: &|engines| rerun::with_tfacc(self, name, &case, engines),
            retry: &cleanup::command,
            progress,
        }
        .run()
    }
}

pub(super) fn require_directory(what: &str, path: &Path) -> Result<(), String> {
    match path.metadata() {
        Ok(found) if found.is_dir() => Ok(()),
        Ok(_) => Err(format!("the {what} {} is a file; name a directory", path.display())),
        Err(error) => Err(format!("cannot read the {what} {}: {error}", path.display())),
    }
}

pub(super) fn require_program(name: &str, path: &Path) -> Result<(), String> {
    if is_executable(path) {
        return Ok(());
    }
    Err(format!("{}, given for {name}, is not an executable file", path.display()))
}

/// Destroys what dead runs left in `directories`, or by default where runs are kept. The `providers` stand in for
/// those of the same names.
pub fn clean_up(
    directories: &[PathBuf],
    providers: &[(String, PathBuf)],
    dry_run: bool,
    announce: &dyn Fn(&CaseReport),
) -> Result<Report, String> {
    let settings = Settings::from_env()?;
    for (name, path) in providers {
        require_program(name, path)?;
    }
    let default = Some(RunDir::parent()).filter(|parent| directories.is_empty() && parent.exists());
    let mut report = Report::new(Vec::new());
    let _guardian = Guardian::begin();
    for directory in directories.iter().map(|directory| absolute(directory)).chain(default) {
        let unreadable = |error| format!("cannot read {}: {error}", directory.display());
        for run in RunDir::within(&directory.canonicalize().map_err(unreadable)?).map_err(unreadable)? {
            match cleanup::examine(run) {
                Found::Dead(run) => {
                    let found = run.describe();
                    announce(&found);
                    report.cases.push(if dry_run {
                        found
                    } else {
                        run.with_providers(providers).clean(&settings, None)
                    });
                }
                Found::PassedOver(why) => report.warnings.push(format!("passed over a run: {why}")),
                Found::NoRun => {}
            }
        }
    }
    Ok(report)
}

/// Writes JUnit XML.
pub fn write_junit(report: &Report, path: &Path) -> Result<(), String> {
    crate::report::junit::write(report, path)
}
