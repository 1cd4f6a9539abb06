//! Finds out by trying what this machine can check, for `tfacc doctor`.

use std::fs;
use std::path::Path;
use std::process::Stdio;

use leakcheck::internal::{MemoryBar, memory_bar};
use leakcheck::{Child, Probe};
use tokio::process::Command;

use super::command::clean_up;
use crate::settings::{Engine, Settings};
use crate::store::run_dir::RunDir;
use crate::support::event_loop::EventLoop;
use crate::support::wait::Deadline;

/// How one thing stands on this machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    /// It works.
    Fine,
    /// Tests run, with less.
    Limited,
    /// Tests cannot run, or something is left to mend.
    Broken,
}

/// What was found of one thing.
pub struct Diagnosis {
    /// The thing.
    pub subject: String,
    /// How it stands.
    pub health: Health,
    /// What was seen, and what to change.
    pub text: String,
}

impl Diagnosis {
    fn of(subject: &str, outcome: Result<String, String>, otherwise: Health) -> Self {
        let (health, text) = match outcome {
            Ok(text) => (Health::Fine, text),
            Err(text) => (otherwise, text),
        };
        Self { subject: subject.into(), health, text }
    }
}

/// `child` is an idle child of this process, which stands for a provider.
pub fn diagnose(child: u32) -> Vec<Diagnosis> {
    let mut found = vec![
        Diagnosis::of("files, sockets, threads and processes", system_census(child), Health::Limited),
        Diagnosis::of("goroutines", goroutines(child), Health::Limited),
        Diagnosis::of("the directory for runs", run_directory(), Health::Broken),
    ];
    let settings = match Settings::from_env() {
        Ok(settings) => settings,
        Err(error) => {
            found.push(Diagnosis::of("settings", Err(error), Health::Broken));
            return found;
        }
    };
    found.push(Diagnosis::of("earlier runs", earlier_runs(), Health::Broken));
    for name in &settings.engines {
        found.push(Diagnosis::of(&format!("the engine {name}"), engine(name, &settings), Health::Broken));
    }
    for name in
        ["terraform", "tofu"].into_iter().filter(|name| !settings.engines.iter().any(|chosen| chosen == name))
    {
        let outcome = match Engine::find(name) {
            Ok(_) => engine(name, &settings),
            Err(_) => Err(format!("it is not found; put it on the PATH to use --engine {name}")),
        };
        found.push(Diagnosis::of(&format!("the engine {name}"), outcome, Health::Limited));
    }
    for (program, argument, user) in
        [("go", "version", "`tfacc go test` needs"), ("gpg", "--version", "`tfacc release` signs with")]
    {
        let outcome = first_line(program.as_ref(), argument, &settings)
            .map_err(|error| format!("{error}\n{user} it, so put it on the PATH"));
        found.push(Diagnosis::of(program, outcome, Health::Limited));
    }
    found
}

fn system_census(child: u32) -> Result<String, String> {
    let snapshot = Child::new(child).snapshot();
    if snapshot.resident_bytes.is_some() {
        return Ok("a provider's are seen".into());
    }
    Err(format!(
        "not checked: {}\nrun the tests on Linux, with /proc mounted",
        snapshot.not_checked.join("; ")
    ))
}

fn goroutines(child: u32) -> Result<String, String> {
    let (why, advice) = match memory_bar(child) {
        None => return Ok("they are read from a Go provider's memory after each step".into()),
        Some(MemoryBar::SwitchedOff) => {
            ("reading memory is switched off".into(), "unset LEAKCHECK_GO_MEMORY")
        }
        Some(MemoryBar::Unsupported(why)) => (why, "see docs/leaks.md for the systems that can"),
        Some(MemoryBar::Refused(error)) => (
            format!("a child's memory cannot be read: {error}"),
            "set the sysctl kernel.yama.ptrace_scope to 1 or less, or give the container the capability SYS_PTRACE\n\
             or set LEAKCHECK_GO_MEMORY=off, without which `tfacc go test` asks for no dumps here",
        ),
    };
    Err(format!(
        "{why}\n`tfacc run` takes them from one dump as a case ends, and `tfacc go test` from dumps, with Go 1.24 or later\n{advice}"
    ))
}

fn run_directory() -> Result<String, String> {
    let parent = RunDir::parent();
    match fs::create_dir_all(&parent).and_then(|()| tempfile::tempdir_in(&parent)) {
        Ok(_) => Ok(parent.display().to_string()),
        Err(error) => {
            Err(format!("cannot write in {}: {error}\nname another with TF_ACC_TEMP_DIR", parent.display()))
        }
    }
}

fn earlier_runs() -> Result<String, String> {
    let report = clean_up(&[], &[], true, &|_| ())?;
    let left: Vec<_> =
        report.cases.iter().map(|case| format!("the case {} was never torn down", case.name)).collect();
    if left.is_empty() {
        return Ok("no dead run awaits `tfacc cleanup`".into());
    }
    Err(format!("{}\nsee `tfacc cleanup --dry-run`", left.join("\n")))
}

fn engine(name: &str, settings: &Settings) -> Result<String, String> {
    let Some(cli) = Engine::find(name)?.cli else { return Ok("it is part of tfacc".into()) };
    let version = first_line(&cli, "version", settings)?;
    if !version.starts_with("Terraform v") && !version.starts_with("OpenTofu v") {
        return Err(format!(
            "{} is neither Terraform nor OpenTofu: its version is {version:?}",
            cli.display()
        ));
    }
    Ok(format!("{version}, at {}", cli.display()))
}

fn first_line(program: &Path, argument: &str, settings: &Settings) -> Result<String, String> {
    let cannot_run = |error| format!("cannot run {}: {error}", program.display());
    let mut command = Command::new(program);
    // Asking for a version must not look for a newer one, or download it.
    command.env("CHECKPOINT_DISABLE", "1").env("GOTOOLCHAIN", "local");
    command.arg(argument).stdin(Stdio::null()).kill_on_drop(true);
    let limit = settings.start_timeout;
    let events = EventLoop::new().map_err(cannot_run)?;
    let Some(output) = events.until(async { command.output().await }, Deadline::after(limit).reached())
    else {
        return Err(format!("{} did not tell its version within {limit:?}", program.display()));
    };
    let output = output.map_err(cannot_run)?;
    match String::from_utf8_lossy(&output.stdout).lines().next() {
        Some(line) if output.status.success() => Ok(line.into()),
        _ => Err(format!("{} did not tell its version ({})", program.display(), output.status)),
    }
}
