//! `tfacc go`.

use std::fs;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use tfacc::Report;
use tfacc::command::{GoRun, GoTests, Printer, Settings, write_junit};

use crate::arguments::{self, GoCommand};

pub fn run(arguments: arguments::Go) -> Result<ExitCode, String> {
    let mut settings = Settings::from_env()?;
    let coverage = arguments.reporting.coverage_forms();
    arguments.reporting.apply_to(&mut settings);
    settings.repeat_reads = !arguments.no_repeat;
    let junit = settings.junit.take();
    let printer = Printer::new(&io::stderr()).of_run(&settings);
    let tests = match arguments.command {
        GoCommand::Test { arguments } => GoTests::Packages(arguments),
        GoCommand::Exec { binary, arguments } => GoTests::Binary(binary, arguments),
    };
    let run = GoRun { tests, engine: arguments.engine, plugin_dirs: arguments.plugin_dir, settings };
    let (mut report, status) = run.run()?;

    // Standard output is Go's, and may be meant for a machine.
    let covered = coverage.write(&mut report, |table| {
        let _ = write!(io::stderr(), "{table}");
    });
    let _ = writeln!(io::stderr(), "\n{}", printer.go_summary(&report));
    let written = arguments.json_file.map_or(Ok(()), |path| write_json(&report, &path));
    if let Some(path) = junit {
        write_junit(&report, &path)?;
    }
    written.and(covered)?;
    Ok(ExitCode::from(status))
}

fn write_json(report: &Report, path: &Path) -> Result<(), String> {
    let writing = || {
        if let Some(folder) = path.parent() {
            fs::create_dir_all(folder)?;
        }
        fs::write(path, serde_json::to_string(report)? + "\n")
    };
    writing().map_err(|error| format!("cannot write {}: {error}", path.display()))
}
