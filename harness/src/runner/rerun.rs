//! The commands that a report offers: to run a case again, and to destroy what it left.

use std::path::Path;

use super::command::Run;
use super::this_target;
use crate::case::builder::Case;
use crate::settings::{Leaks, Settings};
use crate::supervisor::needs_tf_acc;
use crate::support::environment::variable;
use crate::support::text::shell;

/// A setting that changes what fails, with both of its spellings.
struct Choice {
    flag: &'static str,
    variable: &'static str,
    /// None for a switch.
    value: Option<String>,
}

fn choices_of(settings: &Settings) -> Vec<Choice> {
    let mut choices = Vec::new();
    let mut add = |flag, variable, value| choices.push(Choice { flag, variable, value });
    if settings.strict {
        add("--strict", "TFACC_STRICT", None);
    }
    if settings.leaks == Leaks::Report {
        add("--leaks", "TFACC_LEAKS", Some("report".into()));
    }
    if let Some(file) = &settings.allowances_file {
        add("--allowances", "TFACC_ALLOWANCES", Some(file.display().to_string()));
    }
    if let Some(file) = &settings.baseline_file {
        add("--baseline", "TFACC_BASELINE", Some(file.display().to_string()));
    }
    if settings.write_baseline {
        add("--write-baseline", "TFACC_WRITE_BASELINE", None);
    }
    if let Some(http) = settings.http {
        add("--http", "TFACC_HTTP", Some(http.name().into()));
    }
    choices
}

/// The `tfacc run` command for one of the cases of `run`.
pub(super) fn with_tfacc(run: &Run, name: &str, case: &Case, engines: &[String]) -> String {
    let mut command =
        String::from(if needs_tf_acc(case, &run.settings) { "TF_ACC=1 tfacc run" } else { "tfacc run" });
    let mut option = |flag: &str, value: &str| {
        // After a space, such a value would be taken for the next flag.
        let separator = if value.starts_with('-') { '=' } else { ' ' };
        command += &format!(" {flag}{separator}{}", shell(value));
    };
    for (name, path) in &run.providers {
        option("--provider", &format!("{name}={}", path.display()));
    }
    for (name, path) in &run.provisioners {
        option("--provisioner", &format!("{name}={}", path.display()));
    }
    for path in &run.plugin_dirs {
        option("--plugin-dir", &path.display().to_string());
    }
    let durations = |settings: &Settings| {
        [
            ("--grace", settings.grace),
            ("--step-timeout", settings.step_timeout),
            ("--case-timeout", settings.case_timeout),
        ]
    };
    let usual = Settings::from_env().ok().as_ref().map(durations).unwrap_or_default();
    for (flag, duration) in durations(&run.settings).into_iter().filter(|given| !usual.contains(given)) {
        option(flag, &humantime::format_duration(duration).to_string());
    }
    if let Some(rounds) = run.growth {
        option("--growth", &rounds.to_string());
    }
    if engines != ["embedded"] {
        for engine in engines {
            option("--engine", engine);
        }
    }
    let mut switches = String::new();
    for choice in choices_of(&run.settings) {
        match choice.value {
            Some(value) => option(choice.flag, &value),
            None => switches += &format!(" {}", choice.flag),
        }
    }
    let end_of_options = if name.starts_with('-') { " --" } else { "" };
    format!("{command}{switches}{end_of_options} {}", shell(name))
}

/// The `cargo test` command for one case of this test binary.
pub(super) fn with_cargo(settings: &Settings, name: &str, case: &Case, engines: &[String]) -> String {
    let mut variables = String::from(if needs_tf_acc(case, settings) { "TF_ACC=1 " } else { "" });
    if case.engines.is_none() && engines != ["embedded"] {
        variables += &format!("TFACC_ENGINE={} ", shell(&engines.join(",")));
    }
    for choice in choices_of(settings) {
        variables += &format!("{}={} ", choice.variable, shell(choice.value.as_deref().unwrap_or("1")));
    }
    variables + &cargo_test(name)
}

/// The `cargo test` command that destroys what a case of this test binary left in `directory`.
pub(super) fn cleanup_with_cargo(name: &str, directory: &Path) -> String {
    let parent = shell(&directory.parent().unwrap_or(directory).to_string_lossy());
    format!("TFACC_CLEANUP=1 TF_ACC=1 TF_ACC_TEMP_DIR={parent} {}", cargo_test(name))
}

fn cargo_test(name: &str) -> String {
    let mut command = String::from("cargo test");
    if let Some(package) = variable("CARGO_PKG_NAME") {
        command += &format!(" -p {}", shell(&package));
    }
    let target = this_target();
    let sources = [format!("tests/{target}.rs"), format!("tests/{target}/main.rs")];
    if sources.iter().any(|file| Path::new(file).exists()) {
        command += &format!(" --test {}", shell(&target));
    }
    format!("{command} -- --exact {}", shell(name))
}
