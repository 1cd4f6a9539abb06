//! The three ways in: a suite on libtest-mimic, a plain `#[test]`, and the `tfacc` command.

pub mod command;
pub(crate) mod plain;
pub(crate) mod replay;
pub(crate) mod suite;
pub(crate) mod sweep;

use std::path::Path;

use crate::case::builder::Case;
use crate::report::{CaseReport, Failure, Phase, Report, github};
use crate::supervisor::cargo_target;
use crate::support::environment::variable;
use crate::support::text::shell;

/// The command that runs one test of this binary again.
fn cargo_command(name: &str) -> String {
    let package =
        variable("CARGO_PKG_NAME").map(|package| format!(" -p {}", shell(&package))).unwrap_or_default();
    let target = std::env::current_exe().map(|program| cargo_target(&program)).unwrap_or_default();
    let is_integration_test = [format!("tests/{target}.rs"), format!("tests/{target}/main.rs")]
        .iter()
        .any(|file| Path::new(file).exists());
    let target = if is_integration_test { format!(" --test {}", shell(&target)) } else { String::new() };
    format!("cargo test{package}{target} -- --exact {}", shell(name))
}

fn cargo_rerun(name: &str, case: &Case, engines: &[String]) -> String {
    let engine = engines.join(",");
    let live = if case.live { "TF_ACC=1 " } else { "" };
    let chosen = case.engines.is_none() && engine != "embedded";
    let engine = if chosen { format!("TFACC_ENGINE={} ", shell(&engine)) } else { String::new() };
    format!("{live}{engine}{}", cargo_command(name))
}

fn cargo_retry(name: &str, directory: &Path) -> String {
    let parent = shell(&directory.parent().unwrap_or(directory).to_string_lossy());
    format!("TFACC_CLEANUP=1 TF_ACC=1 TF_ACC_TEMP_DIR={parent} {}", cargo_command(name))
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
    report
        .cases
        .iter()
        .filter_map(github::annotation)
        .for_each(|line| crate::support::say(&format!("\n{line}")));
}
