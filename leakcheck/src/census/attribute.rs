//! What `#[leakcheck::test]` expands to.

use std::env;
use std::io::{Read, Seek};
use std::process::{Command, Stdio};

use tokio::runtime::Builder;

use super::guard::Census;
use super::probe::Probe;
use super::runtime::Runtime;
use super::{guard, neighbours};

/// The builder of a test's runtime.
pub fn test_runtime(multi_thread: bool) -> Builder {
    if multi_thread { Builder::new_multi_thread() } else { Builder::new_current_thread() }
}

/// Runs a test, and then its census. A test that has already failed is not checked: it returned before cleaning up.
#[track_caller]
pub fn run_test<F: Future>(
    mut builder: Builder,
    configure: impl FnOnce(Census) -> Census,
    failed: impl FnOnce(&F::Output) -> bool,
    test: F,
) -> F::Output {
    let runtime = Runtime::build(&mut builder).expect("build the test's runtime");
    let mut census = configure(Census::tagged(&runtime.watch.tag));
    census.process.watch(&runtime);
    let output = runtime.block_on(test);
    if !failed(&output) {
        let snapshot = census.process.settle(census.grace, &census.rules);
        guard::conclude(&snapshot, &census.rules.judge(&snapshot));
    }
    output
}

/// Runs the test in a new process and panics if it fails there. False if this process is already its own.
#[track_caller]
pub fn passed_in_own_process(module: &str, function: &str) -> bool {
    if neighbours::is_only_test() {
        return false;
    }
    let path = module.split("::").skip(1).chain([function]).collect::<Vec<_>>().join("::");
    let (passed, output) =
        run_alone(&path).unwrap_or_else(|error| panic!("cannot run {path} in its own process: {error}"));
    print!("{output}");
    assert!(passed && output.contains("running 1 test\n"), "{path} failed in its own process");
    true
}

/// The output goes to a file, since a leaked child would hold a pipe open for ever.
fn run_alone(test: &str) -> std::io::Result<(bool, String)> {
    let mut log = tempfile::tempfile()?;
    let status = Command::new(env::current_exe()?)
        .args(["--exact", test, "--include-ignored", "--nocapture"])
        .stdin(Stdio::null())
        .stdout(log.try_clone()?)
        .stderr(log.try_clone()?)
        .status()?;
    let mut output = Vec::new();
    log.rewind()?;
    log.read_to_end(&mut output)?;
    Ok((status.success(), String::from_utf8_lossy(&output).into()))
}
