//! `tfacc run`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::thread::available_parallelism;

use tfacc::Report;
use tfacc::command::{CoverageForms, Run, Settings, TimeOption, write_junit};

use crate::arguments;
use crate::output::{exit_code, print_json};
use crate::progress::{Progress, Stream};

/// A run that is ready to begin.
pub struct Prepared {
    pub run: Run,
    pub progress: Progress,
    pub outputs: Outputs,
}

/// The forms in which the report is wanted.
pub struct Outputs {
    json: bool,
    junit: Option<PathBuf>,
    coverage: CoverageForms,
}

pub fn run(arguments: arguments::Run) -> Result<ExitCode, String> {
    let Prepared { run, progress, outputs } = prepare(arguments, Settings::from_env()?);
    run.run(&progress, |report| outputs.write(&progress, report))?
}

/// `settings` hold where `arguments` say nothing.
pub fn prepare(arguments: arguments::Run, mut settings: Settings) -> Prepared {
    if !arguments.engine.is_empty() {
        settings.engines = arguments.engine.iter().flat_map(|list| engines_in(list)).collect();
    }
    settings.step_timeout = arguments.step_timeout.unwrap_or(settings.step_timeout);
    settings.case_timeout = arguments.case_timeout.unwrap_or(settings.case_timeout);
    let times = [
        arguments.reporting.grace.and(Some(TimeOption::Grace)),
        arguments.step_timeout.and(Some(TimeOption::StepTimeout)),
        arguments.case_timeout.and(Some(TimeOption::CaseTimeout)),
    ];
    let coverage = arguments.reporting.coverage_forms();
    arguments.reporting.apply_to(&mut settings);
    let junit = settings.junit.take();
    let run = Run {
        times_given: times.into_iter().flatten().collect(),
        cases: arguments.cases,
        providers: arguments.provider,
        provisioners: arguments.provisioner,
        plugin_dirs: arguments.plugin_dir,
        growth: arguments.growth.map(|rounds| rounds as usize),
        jobs: arguments.jobs.or(available_parallelism().ok()).map_or(1, Into::into),
        settings,
    };
    let progress = Progress::new(&run, if arguments.json { Stream::Stderr } else { Stream::Stdout });
    Prepared { run, progress, outputs: Outputs { json: arguments.json, junit, coverage } }
}

impl Outputs {
    pub fn write(&self, progress: &Progress, mut report: Report) -> Result<ExitCode, String> {
        let covered = self.coverage.write(&mut report, |table| progress.print(table));
        progress.conclude(&report);
        let printed = if self.json { print_json(&report) } else { Ok(()) };
        if let Some(path) = &self.junit {
            write_junit(&report, path)?;
        }
        printed.and(covered)?;
        Ok(exit_code(&report))
    }
}

/// Commas separate engines, as in `TFACC_ENGINE`, unless they are part of a path.
fn engines_in(list: &str) -> Vec<String> {
    if Path::new(list).is_file() {
        return vec![list.into()];
    }
    list.split(',').map(|name| name.trim().into()).collect()
}
