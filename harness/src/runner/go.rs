//! `tfacc go test` and `tfacc go exec`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use leakcheck::internal::STAND_IN;

use super::adoption;
use super::command::{require_directory, require_program};
use crate::gotest::host::{self, HOST};
use crate::gotest::{Job, baseline_name, launch, stand_in};
use crate::report::{Report, Status};
use crate::settings::baseline::Cases;
use crate::settings::{self, Engine, Http, Settings};
use crate::support::environment::variable;
use crate::support::files::{absolute, name_of};

/// Plays a part in a Go run and exits, if this process was started under the name of one.
pub(super) fn serve_if_started_as_part() {
    let link = PathBuf::from(std::env::args_os().next().unwrap_or_default());
    let status = match name_of(&link).as_str() {
        STAND_IN => stand_in::run(&link),
        HOST => host::run(&link),
        _ => return,
    };
    std::process::exit(status.into())
}

/// The tests to run.
pub enum GoTests {
    /// The arguments of `go test`.
    Packages(Vec<OsString>),
    /// A binary from `go test -c`, and its arguments.
    Binary(PathBuf, Vec<OsString>),
}

/// The options of `tfacc go`.
pub struct GoRun {
    /// What to run.
    pub tests: GoTests,
    /// The engine, if the command line names one.
    pub engine: Option<String>,
    /// Filesystem mirrors.
    pub plugin_dirs: Vec<PathBuf>,
    /// The rest.
    pub settings: Settings,
}

impl GoRun {
    /// Returns the report and the exit status. An error is a wrong call, and nothing has run.
    pub fn run(self) -> Result<(Report, u8), String> {
        let Self { tests, engine, plugin_dirs, mut settings } = self;
        // `TF_ACC_TERRAFORM_PATH` names the real CLI here, as it does for the suite, and chooses no engine.
        let engine = engine.or(variable("TFACC_ENGINE")).unwrap_or("embedded".into());
        if engine.contains(',') && !Path::new(&engine).is_file() {
            return Err(format!("a Go suite runs on one engine at a time, not on {engine}"));
        }
        settings.engines = vec![engine.clone()];
        // Without steps, a recording cannot tell the census's reads from the test's.
        settings.repeat_reads &= !matches!(settings.http, Some(Http::Record | Http::Replay));
        adoption::load(&mut settings, Cases::TestsOf("go".into()))?;
        for directory in &plugin_dirs {
            require_directory("plugin directory", directory)?;
        }
        let job = Job {
            engine: Engine::find(&engine)?,
            fallback: settings::usual_cli()?,
            plugin_dirs: plugin_dirs.iter().map(|directory| absolute(directory)).collect(),
            is_under_go: matches!(tests, GoTests::Packages(_)),
            proxy_variables: Default::default(),
            requests: Default::default(),
            settings,
        };
        let arguments = match tests {
            GoTests::Packages(arguments) => arguments,
            GoTests::Binary(binary, arguments) => {
                require_program("the tests", &binary)?;
                [vec![absolute(&binary).into()], arguments].concat()
            }
        };
        let (mut report, status) = launch::run(&job, &arguments)?;
        conclude(&mut report, &job.settings);
        let status = if status == 0 { u8::from(report.status() == Status::Failed) } else { status };
        Ok((report, status))
    }
}

fn conclude(report: &mut Report, settings: &Settings) {
    for case in report.cases.iter_mut().filter(|case| case.step_count > 0) {
        adoption::conclude_case(settings, &baseline_name(case), std::slice::from_mut(case));
    }
    if report.cases.iter().any(|case| case.step_count > 0) {
        adoption::warn_of_stale_allowances(settings, report);
    } else if !settings::acceptance()
        && settings.http != Some(Http::Replay)
        && report.count(Status::Skipped) > 0
    {
        report.warnings.push("TF_ACC is not set, so Go skips the acceptance tests".into());
    }
    if let Some(version) = variable("TF_ACC_TERRAFORM_VERSION") {
        let advice = "to test on that release, install it and name it with --engine";
        report.warnings.push(format!("TF_ACC_TERRAFORM_VERSION={version} has no effect; {advice}"));
    }
    super::annotate(report);
}
