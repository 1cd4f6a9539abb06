//! `tfacc run`.

use std::process::ExitCode;
use std::thread::available_parallelism;

use tfacc::command::{Run, Settings, write_junit};

use crate::progress::Progress;
use crate::{arguments, exit_code, print_json};

pub fn run(arguments: arguments::Run) -> Result<ExitCode, String> {
    let mut settings = Settings::from_env()?;
    if !arguments.engine.is_empty() {
        settings.engines = arguments.engine;
    }
    settings.strict |= arguments.strict;
    settings.show_sensitive |= arguments.show_sensitive;
    settings.step_timeout = arguments.step_timeout.unwrap_or(settings.step_timeout);
    settings.case_timeout = arguments.case_timeout.unwrap_or(settings.case_timeout);
    settings.grace = arguments.grace.unwrap_or(settings.grace);
    let junit = arguments.junit.or(settings.junit.take());
    let run = Run {
        cases: arguments.cases,
        providers: arguments.provider,
        provisioners: arguments.provisioner,
        plugin_dirs: arguments.plugin_dir,
        growth: arguments.growth.map(|rounds| rounds as usize),
        jobs: arguments.jobs.or(available_parallelism().ok()).map_or(1, Into::into),
        settings,
    };
    let progress = Progress::new(&run.cases, arguments.json);
    run.run(&progress, |report| {
        progress.conclude(&report);
        let printed = if arguments.json { print_json(&report) } else { Ok(()) };
        junit.map_or(Ok(()), |path| write_junit(&report, &path)).and(printed).map(|()| exit_code(&report))
    })?
}
