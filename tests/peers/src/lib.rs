//! Finds the real CLIs, providers and Go fixtures that this workspace's tests run.
//!
//! `.ci/peers` installs them. A test that needs one is ignored without `TF_ACC`; with it, a missing peer
//! fails the test. Test files use `harness = false` and end like this:
//!
//! ```no_run
//! # fn parses() {}
//! # fn agrees_with_terraform() {}
//! fn main() -> std::process::ExitCode {
//!     tfacc_peers::run([tfacc_peers::plain![parses], tfacc_peers::with_peers![agrees_with_terraform]])
//! }
//! ```

mod project;

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

pub use libtest_mimic::Trial;
use libtest_mimic::{Arguments, Failed};
pub use project::{Project, Started, assert_says, wait_for};

/// Runs groups of tests with libtest's command line.
pub fn run(groups: impl IntoIterator<Item = Vec<Trial>>) -> ExitCode {
    libtest_mimic::run(&Arguments::from_args(), groups.into_iter().flatten().collect()).exit_code()
}

/// A test that needs only Rust. It fails by panicking.
pub fn trial(name: impl Into<String>, test: impl FnOnce() + Send + 'static) -> Trial {
    let name = name.into();
    // As libtest does. A case finds its own test again by the thread's name.
    let thread = std::thread::Builder::new().name(name.clone()).stack_size(8 << 20);
    Trial::test(name, || {
        thread.spawn(test)?.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        Ok::<(), Failed>(())
    })
}

/// A test that needs a peer, and so shows as ignored without `TF_ACC`.
pub fn peer_trial(name: impl Into<String>, test: impl FnOnce() + Send + 'static) -> Trial {
    trial(name, test).with_ignored_flag(env::var_os("TF_ACC").is_none_or(|value| value.is_empty()))
}

/// A test on each engine. It is given `embedded` or the path of a CLI.
pub fn engine_trials(name: &str, test: impl FnOnce(&str) + Clone + Send + 'static) -> Vec<Trial> {
    let on_cli = |cli: &'static str| {
        let test = test.clone();
        peer_trial(format!("{name}::{cli}"), move || test(&program(cli).to_string_lossy()))
    };
    let clis = [on_cli("terraform"), on_cli("tofu")];
    [trial(format!("{name}::embedded"), move || test("embedded"))].into_iter().chain(clis).collect()
}

/// [`trial`] for each function named.
#[macro_export]
macro_rules! plain {
    ($($test:path),* $(,)?) => { vec![$($crate::trial(stringify!($test), $test)),*] };
}

/// [`peer_trial`] for each function named.
#[macro_export]
macro_rules! with_peers {
    ($($test:path),* $(,)?) => { vec![$($crate::peer_trial(stringify!($test), $test)),*] };
}

/// The top of the checkout.
pub fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("this crate is two folders down")
}

fn installed(path: &str) -> PathBuf {
    let root = env::var_os("TFACC_PEERS").map_or_else(|| workspace().join(".peers"), PathBuf::from);
    let path = root.join(path);
    assert!(path.exists(), "the peer {} is missing: run .ci/peers", path.display());
    path
}

/// An installed program: `terraform`, `tofu`, `cargo-nextest` or `python3`.
pub fn program(name: &str) -> PathBuf {
    installed(&format!("current/bin/{name}"))
}

/// The linter of GitHub workflows.
pub fn actionlint() -> PathBuf {
    installed("actionlint/bin/actionlint")
}

/// A filesystem mirror with random, null, local, time and tls.
pub fn plugin_dir() -> PathBuf {
    installed("current/plugins")
}

/// A Python that has the package `tf`, to run the provider in `fixtures/python`.
pub fn python_with_tf() -> PathBuf {
    installed("tf/bin/python")
}

/// The binary of one provider in [`plugin_dir`].
pub fn provider(name: &str) -> PathBuf {
    only_file(installed(&format!("current/plugins/registry.terraform.io/hashicorp/{name}")))
}

/// Vault's server, and a filesystem mirror with its provider. Only `.ci/long` installs them.
pub fn vault() -> (PathBuf, PathBuf) {
    (installed("vault/bin/vault"), installed("vault/plugins"))
}

/// terraform-provider-random 3.1.0, which leaks a stop-context merger per Configure call.
pub fn old_random() -> PathBuf {
    only_file(installed("old/plugins/registry.terraform.io/hashicorp/random"))
}

fn only_file(mut path: PathBuf) -> PathBuf {
    while path.is_dir() {
        let first = fs::read_dir(&path).ok().and_then(|mut entries| entries.next()?.ok());
        path = first.unwrap_or_else(|| panic!("{} is empty: run .ci/peers", path.display())).path();
    }
    path
}

/// A `terraform` or `tofu` command that ignores this machine's settings and contacts nothing by itself.
pub fn cli(name: &str) -> Command {
    let mut command = Command::new(program(name));
    for (key, _) in env::vars_os().filter(|(key, _)| key.as_encoded_bytes().starts_with(b"TF_")) {
        command.env_remove(key);
    }
    command
        .env("CHECKPOINT_DISABLE", "1")
        .env("TF_INPUT", "0")
        .env("TF_IN_AUTOMATION", "1")
        .env("GOGC", "400");
    command.env("TF_CLI_CONFIG_FILE", Path::new(env!("CARGO_MANIFEST_DIR")).join("offline.tfrc"));
    command
}

/// The `go` command: the pinned one if `.ci/peers` had to install it, else the one on the path.
pub fn go() -> Command {
    let pinned = installed("").join("go/bin/go");
    let mut command = Command::new(if pinned.exists() { pinned } else { "go".into() });
    command.env("CGO_ENABLED", "0").env("GOGC", "400");
    command
}

/// Builds the main package in `fixtures/go/<package>`, stripped as releases are, and returns the binary.
pub fn go_fixture(package: &str) -> PathBuf {
    let folder = workspace().join("target/go").join(package);
    fs::create_dir_all(&folder).expect("create the folder for Go binaries");
    // Tests run side by side, and one must not run a binary that another is still writing.
    let lock = File::create(folder.join("lock")).expect("create the build lock");
    lock.lock().expect("take the build lock");
    let binary = folder.join(folder.file_name().expect("a package has a name"));
    let output = go()
        .args(["build", "-buildvcs=false", "-trimpath", "-ldflags=-s -w", "-o"])
        .args([binary.as_os_str(), ".".as_ref()])
        .current_dir(workspace().join("fixtures/go").join(package))
        .output()
        .expect("Go is missing: run .ci/peers");
    assert!(output.status.success(), "go build of {package}:\n{}", String::from_utf8_lossy(&output.stderr));
    binary
}

/// Writes a shell script that can be run at once.
pub fn write_script(path: &Path, body: &str) {
    // A child writes it: a file that this process had open while another test forked would be busy.
    let write = r#"printf '#!/bin/sh\n%s\n' "$1" > "$0" && chmod +x "$0""#;
    let written = Command::new("sh").args(["-c", write]).arg(path).arg(body).status();
    assert!(written.is_ok_and(|status| status.success()), "cannot write {}", path.display());
}
