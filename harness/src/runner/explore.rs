//! `tfacc explore`.

use std::cell::RefCell;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::command::{Observer, Run, load, require_program};
use super::{not_begun, rerun};
use crate::case::validate::faults_of;
use crate::coverage::Coverage;
use crate::explore::choices::Choices;
use crate::explore::exploration::{Census, Explorer, Outlet};
use crate::explore::reports::as_example;
use crate::report::{CaseReport, Check, Report, Status};
use crate::settings::{Http, Leaks, Settings};
use crate::store::run_dir::{Launcher, Recipe};
use crate::supervisor::signals;
use crate::support::guarded;

/// How long the census of a derived case waits for a survivor. Its verdict is not used.
const BRIEF_GRACE: Duration = Duration::from_millis(20);

/// Explores each case of `run` as an example. Otherwise as [`Run::run`].
pub fn explore<T>(
    mut run: Run,
    choices: &Choices,
    observer: &dyn Observer,
    conclude: impl FnOnce(Report) -> T,
) -> Result<T, String> {
    match &choices.from {
        Some((name, path)) if !path.is_dir() => require_program(name.as_deref().unwrap_or("--from"), path)?,
        None if choices.checks.contains(&Check::Upgrade) => {
            return Err("the check upgrade needs an older release; name it with --from".into());
        }
        _ => {}
    }
    if matches!(run.settings.http, Some(Http::Record | Http::Replay)) {
        return Err("an exploration needs the real API, so it can neither record nor replay".into());
    }
    let launcher = run.prepare()?;
    let explorer = Explorer::new(choices, &run.settings, &launcher.recipe.providers);
    let has_begun = AtomicBool::new(false);
    let each = |index: usize, name: &str| {
        let reports = RefCell::new(Vec::new());
        for engine in &run.settings.engines {
            let visit = Visit {
                run: &run,
                launcher: &launcher,
                engine,
                observer,
                has_begun: &has_begun,
                index,
                scenario: RefCell::default(),
                coverage: RefCell::default(),
            };
            visit.explore(&explorer, name, &|mut report| {
                report.coverage = visit.coverage.take();
                observer.finished(index, std::slice::from_ref(&report));
                reports.borrow_mut().push(report);
            });
        }
        reports.into_inner()
    };
    run.for_each_case(&each, |report| {
        let is_idle = !has_begun.load(Ordering::Relaxed) && !choices.list && !signals::interrupted();
        let would_pass = report.status() != Status::Failed;
        let concluded = conclude(report);
        if is_idle && would_pass {
            return Err("none of the examples can be explored; each one's line says why".into());
        }
        Ok(concluded)
    })
}

/// One example on one engine.
struct Visit<'a> {
    run: &'a Run,
    launcher: &'a Launcher,
    engine: &'a String,
    observer: &'a dyn Observer,
    /// Whether any example has got as far as its own gates.
    has_begun: &'a AtomicBool,
    /// Of the example.
    index: usize,
    /// What is under way, without the example's name.
    scenario: RefCell<String>,
    /// Of the trials since the last scenario was reported.
    coverage: RefCell<Coverage>,
}

impl Visit<'_> {
    fn explore(&self, explorer: &Explorer, name: &str, finished: &dyn Fn(CaseReport)) {
        let case = match guarded(|| Ok(load(name, &self.launcher.recipe))) {
            Ok(case) if faults_of(&case).is_empty() => case,
            // This says what is wrong with it, and runs nothing.
            Ok(_) => return finished(as_example(self.run_case(name.as_ref(), Census::Full), name)),
            Err(why) => return finished(as_example(not_begun(name, name, why).remove(0), name)),
        };
        let engines = std::slice::from_ref(self.engine);
        let outlet = Outlet {
            engine: self.engine,
            run_case: &|directory, census| self.run_case(directory, census),
            rerun: &|directory| rerun::with_tfacc(self.run, &directory.to_string_lossy(), &case, engines),
            begin: &|title| {
                let title = title.strip_prefix(name).unwrap_or(title).trim_start_matches(": ");
                self.scenario.replace(if title.is_empty() { "the example".into() } else { title.into() });
            },
            finished,
        };
        explorer.explore(name, case.clone(), &outlet);
    }

    fn run_case(&self, directory: &Path, census: Census) -> CaseReport {
        self.has_begun.store(true, Ordering::Relaxed);
        let mut settings = Settings {
            engines: vec![self.engine.clone()],
            http: Some(Http::Live),
            ..self.run.settings.clone()
        };
        let mut launcher = self.launcher.clone();
        if census == Census::Brief {
            settings = Settings {
                leaks: Leaks::Report,
                strict: false,
                repeat_reads: false,
                grace: BRIEF_GRACE,
                ..settings
            };
            launcher.recipe = Recipe { growth: None, ..launcher.recipe };
        }
        let Self { observer, index, .. } = *self;
        let scenario = self.scenario.borrow().clone();
        let progress = |doing: &str| observer.progress(index, &format!("{scenario}: {doing}"));
        let mut report =
            self.run.run_one(&directory.to_string_lossy(), &launcher, &settings, &progress).remove(0);
        self.coverage.borrow_mut().merge(std::mem::take(&mut report.coverage));
        if census == Census::Brief {
            forget_remarks(&mut report);
        }
        report
    }
}

/// A census that was given no time has nothing to say, and a step's warnings are about a configuration of ours.
fn forget_remarks(report: &mut CaseReport) {
    for step in &mut report.steps {
        step.leaks.clear();
        step.not_checked.clear();
        step.warnings.clear();
    }
    report.teardown.leaks.clear();
    report.warnings.retain(|warning| !warning.starts_with("an allowance was never needed"));
}
