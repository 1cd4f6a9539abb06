//! The three ways in: a suite on libtest-mimic, a plain `#[test]`, and the `tfacc` command.

mod adoption;
pub mod command;
mod coverage;
mod doctor;
mod explore;
mod filters;
mod go;
mod options;
pub(crate) mod plain;
mod printer;
pub(crate) mod replay;
mod rerun;
mod second_opinion;
pub(crate) mod suite;
pub(crate) mod sweep;
mod test_case;

use crate::report::{CaseReport, Failure, Phase, Report, github};
use crate::settings::Settings;
use crate::settings::baseline::Cases;
use crate::supervisor::cargo_target;
use crate::support::say;

/// The name of the cargo target that this program was built from.
fn this_target() -> String {
    std::env::current_exe().map(|program| cargo_target(&program)).unwrap_or_default()
}

/// The settings of a test binary, with the files that they name.
fn test_settings() -> Result<Settings, String> {
    let mut settings = Settings::from_env()?;
    adoption::load(&mut settings, Cases::TestsOf(this_target()))?;
    Ok(settings)
}

/// The report of a case that could not even be begun.
fn not_begun(name: &str, site: &str, why: String) -> Vec<CaseReport> {
    let failures = vec![Failure::new(Phase::Setup, why)];
    let report = CaseReport {
        name: name.into(),
        engine: "no engine".into(),
        site: site.into(),
        failures,
        ..CaseReport::default()
    };
    vec![report.conclude()]
}

/// GitHub reads commands from either stream, and standard output may be meant for a machine.
fn annotate(report: &Report) {
    for line in report.cases.iter().filter_map(github::annotation) {
        say(&format!("\n{line}"));
    }
}
