//! Cases within a test.

use std::fs;
use std::path::{Path, PathBuf};

use tfacc::prelude::*;
use tfacc::report::{CaseReport, Status};

/// The trials of a module. A function under `each_engine` is given `embedded` or the path of a CLI.
macro_rules! trials {
    ($($how:ident: $($test:ident),+;)*) => {
        pub fn trials() -> Vec<tfacc_peers::Trial> {
            let module = module_path!().split_once("::").unwrap().1;
            let mut trials = Vec::new();
            $($(trials.extend(crate::support::trials!(@$how format!("{module}::{}", stringify!($test)), $test));)+)*
            trials
        }
    };
    (@plain $name:expr, $test:ident) => { [tfacc_peers::trial($name, $test)] };
    (@with_peers $name:expr, $test:ident) => { [tfacc_peers::peer_trial($name, $test)] };
    (@each_engine $name:expr, $test:ident) => { tfacc_peers::engine_trials(&$name, $test) };
    // For slow tests. Only the long form runs them on both CLIs.
    (@embedded_and_a_cli $name:expr, $test:ident) => {
        tfacc_peers::engine_trials(&$name, $test).into_iter().filter(|trial| crate::load::is_long() || !trial.name().ends_with("::tofu"))
    };
    // For what OpenTofu lacks.
    (@embedded_and_terraform $name:expr, $test:ident) => {
        tfacc_peers::engine_trials(&$name, $test).into_iter().filter(|trial| !trial.name().ends_with("::tofu"))
    };
    (@each_engine_with_peers $name:expr, $test:ident) => {
        tfacc_peers::engine_trials(&$name, $test).into_iter().map(|trial| trial.with_ignored_flag(!crate::support::has_peers()))
    };
}
pub(crate) use trials;

pub fn has_peers() -> bool {
    std::env::var_os("TF_ACC").is_some_and(|value| !value.is_empty())
}

/// An engine that can defer and has state stores: the embedded one, unless the environment names such a CLI.
pub fn experimental() -> String {
    std::env::var("TFACC_EXPERIMENTAL_TERRAFORM").unwrap_or_else(|_| "embedded".into())
}

/// An empty directory of this test's own, the same in each of its processes. Call it once.
pub fn scratch() -> PathBuf {
    tfacc::once(|| {
        let name = std::thread::current().name().unwrap().replace("::", "-");
        let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("e2e").join(name);
        let _ = fs::remove_dir_all(&directory);
        fs::create_dir_all(&directory).unwrap();
        directory
    })
}

pub fn write(file: impl AsRef<Path>, text: impl AsRef<[u8]>) {
    fs::create_dir_all(file.as_ref().parent().unwrap()).unwrap();
    fs::write(file, text).unwrap();
}

/// This binary under the name of a fixture, as which it serves.
pub fn provider_binary(name: &str) -> PathBuf {
    let this = std::env::current_exe().unwrap();
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(this.file_name().unwrap());
    let link = folder.join(format!("terraform-provider-{name}"));
    fs::create_dir_all(folder).unwrap();
    let _ = std::os::unix::fs::symlink(this, &link);
    link
}

#[track_caller]
pub fn faulty(engine: &str) -> Case {
    Case::local(in_process::<faulty::Faulty>()).engine(engine)
}

/// A `faulty_file` in the working directory, with these further arguments.
pub fn file(name: &str, arguments: &str) -> String {
    format!(
        "resource \"faulty_file\" \"{name}\" {{\n  path = \"{name}\"\n  {}\n}}\n",
        arguments.replace("; ", "\n  ")
    )
}

#[track_caller]
pub fn says(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.contains(phrase), "no {phrase:?} in:\n{text}");
    }
}

#[track_caller]
pub fn passes(case: Case) -> CaseReport {
    let report = case.run();
    assert_eq!(report.status(), Status::Passed, "\n{report}");
    report.cases[0].clone()
}

/// The case must fail with a report that has these phrases, and leave nothing.
#[track_caller]
pub fn fails(case: Case, phrases: &[&str]) -> CaseReport {
    let report = case.run();
    assert_eq!(report.status(), Status::Failed, "\n{report}");
    says(&report.to_string(), phrases);
    assert!(report.cases.iter().all(|case| case.teardown.remaining.is_empty()), "\n{report}");
    report.cases[0].clone()
}
