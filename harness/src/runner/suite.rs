//! A test binary of cases, with libtest's command line.

use std::process::ExitCode;
use std::sync::{Arc, Mutex};

use libtest_mimic::{Completion, Failed, Trial};

use super::replay::{self, Recorded};
use super::sweep::{self, Sweeper};
use super::test_case::{self, TestCase};
use super::{adoption, filters, not_begun, test_settings};
use crate::case::builder::Case;
use crate::os::descendants::Guardian;
use crate::report::text::{Detail, Style};
use crate::report::{CaseReport, Report, Status, junit};
use crate::settings::{self, Settings, random};
use crate::supervisor::needs_tf_acc;
use crate::supervisor::signals::Hold;
use crate::support::{guarded, lock, say};
use crate::worker;

/// The cases and sweepers of one test binary. [`cases!`](crate::cases) makes one.
#[derive(Default)]
#[must_use = "a suite does nothing until it is run"]
pub struct Suite {
    cases: Vec<(String, Box<dyn FnOnce() -> Case>)>,
    sweepers: Vec<Sweeper>,
}

/// A [`Suite`] of functions that each return a [`Case`], named after them.
#[macro_export]
macro_rules! cases {
    ($($case:path),* $(,)?) => { $crate::Suite::new()$(.case(stringify!($case).replace(' ', ""), $case))* };
}

impl Suite {
    /// An empty suite.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a case. `build` runs in the test binary's own process and again in the case's.
    pub fn case(mut self, name: impl Into<String>, build: impl FnOnce() -> Case + 'static) -> Self {
        self.cases.push((name.into(), Box::new(build)));
        self
    }

    /// Adds a sweeper, which runs only under `--sweep`.
    pub fn sweeper(mut self, sweeper: Sweeper) -> Self {
        self.sweepers.push(sweeper);
        self
    }
}

/// Runs a suite as the `main` of a test with `harness = false`.
///
/// It takes libtest's arguments, works under cargo-nextest, and shows a live case as ignored unless `TF_ACC` is
/// set. With `--sweep` it runs [sweepers](Sweeper) in place of cases.
pub fn run(suite: Suite) -> ExitCode {
    if let Some(job) = worker::link::job() {
        let found = suite.cases.into_iter().find(|(name, _)| *name == job.name);
        let Some((name, build)) = found else {
            return wrong_call(&format!("this test has no case {:?}", job.name));
        };
        random::begin(&name);
        test_case::serve(job, build());
    }
    if let Some(outcome) = sweep::run_if_asked(&suite.sweepers) {
        return outcome.unwrap_or_else(|error| wrong_call(&error));
    }
    let mut names = std::collections::BTreeSet::new();
    if let Some((twice, _)) = suite.cases.iter().find(|(name, _)| !names.insert(name)) {
        return wrong_call(&format!("two cases are named {twice:?}"));
    }
    match test_settings() {
        Ok(settings) => run_cases(suite, settings),
        Err(error) => wrong_call(&error),
    }
}

fn wrong_call(error: &str) -> ExitCode {
    say(&format!("error: {error}"));
    ExitCode::from(2)
}

struct Shared {
    settings: Settings,
    forced: bool,
    reports: Mutex<Vec<CaseReport>>,
}

fn run_cases(suite: Suite, settings: Settings) -> ExitCode {
    let arguments = filters::arguments_for(suite.cases.iter().map(|(name, _)| name));
    let forced = arguments.ignored || arguments.include_ignored;
    let shared = Arc::new(Shared { settings, forced, reports: Mutex::default() });
    let selected = |name: &String| !arguments.skip.contains(name);
    let runs_every_case = suite.cases.iter().all(|(name, _)| selected(name));
    let mut trials = Vec::new();
    for (name, build) in suite.cases {
        // A case that will not run is not built, since building it may start a server.
        if !selected(&name) {
            trials.push(Trial::test(name, || Ok(())));
            continue;
        }
        random::begin(&name);
        let (case, recorded) = replay::apart(|| guarded(|| Ok(build())));
        let is_gated =
            case.as_ref().is_ok_and(|case| needs_tf_acc(case, &shared.settings) && !settings::acceptance());
        let recorded = [replay::recorded(), recorded].concat();
        let shared = Arc::clone(&shared);
        let trial = Trial::ignorable_test(name.clone(), move || shared.run(&name, case, &recorded));
        // libtest-mimic shows the reason only for a test that declines when it is run.
        trials.push(trial.with_ignored_flag(is_gated && (arguments.list || forced)));
    }
    let _hold = Hold::new();
    let guardian = Guardian::begin();
    let conclusion = libtest_mimic::run(&arguments, trials);
    drop(guardian);

    let mut report = Report::new(std::mem::take(&mut lock(&shared.reports)));
    if runs_every_case && conclusion.num_ignored == 0 {
        adoption::warn_of_stale_allowances(&shared.settings, &mut report);
    }
    say_remarks(&report, Detail::of_run(&shared.settings));
    super::annotate(&report);
    if let Some(path) = &shared.settings.junit
        && !arguments.list
        && let Err(error) = junit::write(&report, path)
    {
        return wrong_call(&error);
    }
    conclusion.exit_code()
}

/// The failed cases have had their pages already.
fn say_remarks(report: &Report, detail: Detail) {
    let style = Style::of(&std::io::stderr());
    for case in report.cases.iter().filter(|case| case.status != Status::Failed) {
        let page = case.render(style, detail);
        if !page.is_empty() {
            say(&format!("{page}\n"));
        }
    }
    for line in report.epilogue(style, detail) {
        say(&line);
    }
}

impl Shared {
    fn run(
        &self,
        name: &str,
        case: Result<Case, String>,
        recorded: &[Recorded],
    ) -> Result<Completion, Failed> {
        let supervised = case.and_then(|case| self.supervise(name, &case, recorded));
        let report = Report::new(supervised.unwrap_or_else(|why| not_begun(name, "building it", why)));
        let completion = match (report.status(), report.cases.first()) {
            (Status::Failed, _) => {
                Err(report.render(Style::of(&std::io::stdout()), Detail::of_run(&self.settings)).into())
            }
            (Status::Passed, _) => Ok(Completion::Completed),
            (Status::Skipped, Some(case)) => {
                Ok(Completion::ignored_with(case.reason.clone().unwrap_or_default()))
            }
            (Status::Skipped, None) => Ok(Completion::ignored_with("nothing to clean up")),
        };
        lock(&self.reports).extend(report.cases);
        completion
    }

    fn supervise(&self, name: &str, case: &Case, recorded: &[Recorded]) -> Result<Vec<CaseReport>, String> {
        let test_case = TestCase {
            name,
            case,
            settings: &self.settings,
            arguments: Vec::new(),
            recorded,
            fingerprint: None,
            forced: self.forced,
        };
        test_case.supervise()
    }
}
