//! Running the `tfacc` command, or a user's test binary, as a user does.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

use crate::support::{provider_binary, says, write};

const PATIENCE: Duration = Duration::from_secs(600);

/// A place for a test's files, with a temporary directory of its own that must end up empty.
pub struct Place {
    root: TempDir,
}

pub struct Started {
    child: Child,
    output: TempDir,
}

pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

#[track_caller]
pub fn wait_until<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(outcome) = attempt() {
            return outcome;
        }
        assert!(began.elapsed() < PATIENCE, "waited {PATIENCE:?} for {what}");
        std::thread::sleep((began.elapsed() / 10).clamp(Duration::from_millis(1), Duration::from_millis(50)));
    }
}

impl Place {
    pub fn new() -> Self {
        let place = Self { root: tempfile::Builder::new().prefix("e2e").tempdir_in("/tmp").unwrap() };
        fs::create_dir(place.path("tmp")).unwrap();
        place
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) -> &Self {
        write(self.path(name), text);
        self
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// A `faulty_file` that lies here, and so outlasts the case's directory.
    pub fn file(&self, name: &str, arguments: &str) -> String {
        crate::support::file(name, arguments)
            .replace("path = \"", &format!("path = \"{}/", self.root.path().display()))
    }

    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        let is_setting = |name: &str| {
            name.starts_with("TF") || name == "GITHUB_ACTIONS" || name.starts_with("INSTA_") || name == "CI"
        };
        for (name, _) in std::env::vars().filter(|(name, _)| is_setting(name)) {
            command.env_remove(name);
        }
        command.current_dir(self.root.path()).env("TMPDIR", self.path("tmp")).stdin(Stdio::null());
        command
    }

    pub fn tfacc(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_tfacc"));
        command.args(arguments);
        command
    }

    /// `tfacc run` with the fixtures as providers.
    pub fn run(&self, engine: &str, arguments: &[&str]) -> Command {
        let mut command = self.tfacc(&["run", "--engine", engine]);
        for name in ["faulty", "leaky", "notes"] {
            command.arg("--provider").arg(format!("{name}={}", provider_binary(name).display()));
        }
        command.args(arguments);
        command
    }

    /// A user's test binary, with the suite of this name.
    pub fn suite(&self, name: &str, arguments: &[&str]) -> Command {
        let mut command = self.command(std::env::current_exe().unwrap());
        command.env(crate::suite::VARIABLE, name).args(arguments);
        command
    }

    pub fn temporaries(&self) -> Vec<PathBuf> {
        fs::read_dir(self.path("tmp")).unwrap().map(|entry| entry.unwrap().path()).collect()
    }

    /// Every process of a run works in a directory within this place.
    pub fn processes(&self) -> Vec<PathBuf> {
        let all = fs::read_dir("/proc").into_iter().flatten().flatten().map(|entry| entry.path());
        all.filter(|process| {
            fs::read_link(process.join("cwd")).is_ok_and(|cwd| cwd.starts_with(self.root.path()))
        })
        .collect()
    }

    #[track_caller]
    pub fn assert_tidy(&self) {
        wait_until("every process of the run to end", || self.processes().is_empty().then_some(()));
        assert_eq!(self.temporaries(), Vec::<PathBuf>::new());
    }
}

pub fn start(command: &mut Command) -> Started {
    let output = tempfile::tempdir().unwrap();
    let [stdout, stderr] = ["stdout", "stderr"].map(|name| File::create(output.path().join(name)).unwrap());
    Started { child: command.stdout(stdout).stderr(stderr).spawn().unwrap(), output }
}

/// Runs a command, which must exit with `code`.
#[track_caller]
pub fn exits(code: i32, command: &mut Command) -> Ran {
    start(command).exits(code)
}

impl Started {
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn printed(&self, stream: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.output.path().join(stream)).unwrap()).into()
    }

    #[track_caller]
    pub fn wait_for(&mut self, file: &Path) {
        wait_until(&file.display().to_string(), || {
            assert!(
                self.child.try_wait().unwrap().is_none(),
                "it has ended:\n{}{}",
                self.printed("stdout"),
                self.printed("stderr")
            );
            file.exists().then_some(())
        });
    }

    #[track_caller]
    pub fn finish(mut self) -> Ran {
        let code = wait_until("the command to end", || self.child.try_wait().unwrap()).code();
        Ran { code, stdout: self.printed("stdout"), stderr: self.printed("stderr") }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Ran {
        let ran = self.finish();
        assert_eq!(ran.code, Some(code), "\n{}", ran.text());
        ran
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Ran {
    pub fn text(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    #[track_caller]
    pub fn says(self, phrases: &[&str]) -> Self {
        says(&self.text(), phrases);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {}", self.text()))
    }
}
