//! A configuration that a stock CLI runs by itself, as a provider's user would.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

/// Asks until there is an answer, and fails the test after a minute.
#[track_caller]
pub fn wait_for<T>(what: &str, mut answer: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        match answer() {
            Some(answer) => return answer,
            None => assert!(Instant::now() < deadline, "waited a minute for {what}"),
        }
        thread::sleep(Duration::from_millis(5));
    }
}

/// Fails the test unless `text` has each of `parts`, however its lines are wrapped.
#[track_caller]
pub fn assert_says(text: &str, parts: &[&str]) {
    let unwrapped = text.split_whitespace().collect::<Vec<_>>().join(" ");
    for part in parts {
        assert!(unwrapped.contains(part), "expected {part:?} in:\n{text}");
    }
}

/// [`peer_trial`](crate::peer_trial) for each function named, once with `"terraform"` and once with `"tofu"`.
#[macro_export]
macro_rules! on_both_clis {
    ($($test:path),* $(,)?) => {
        vec![$(
            $crate::peer_trial(concat!(stringify!($test), "::terraform"), || $test("terraform")),
            $crate::peer_trial(concat!(stringify!($test), "::tofu"), || $test("tofu")),
        )*]
    };
}

/// A process that a test has started. Dropping it kills the process.
pub struct Started(pub Child);

impl Started {
    /// Starts `command`.
    pub fn new(command: &mut Command) -> Self {
        Self(command.spawn().unwrap_or_else(|error| panic!("cannot start {command:?}: {error}")))
    }

    /// Sends a signal, such as `INT`.
    pub fn signal(&self, name: &str) {
        kill(name, &self.0.id().to_string());
    }

    /// Sends SIGINT to the process group that it leads, as a terminal does.
    pub fn ctrl_c(&self) {
        kill("INT", &format!("-{}", self.0.id()));
    }

    /// Waits until it has ended.
    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        wait_for("a process to end", || self.0.try_wait().expect("ask whether a process has ended"))
    }
}

fn kill(signal: &str, target: &str) {
    let sent = Command::new("sh").args(["-c", r#"kill -s "$0" -- "$1""#, signal, target]).status();
    assert!(sent.is_ok_and(|status| status.success()), "cannot send SIG{signal} to {target}");
}

impl Drop for Started {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// A directory in which a CLI finds one plugin binary: a provider through `dev_overrides`, or a provisioner.
pub struct Project {
    cli: String,
    dir: TempDir,
    /// The script that the CLI takes for the plugin.
    launcher: PathBuf,
    binary: PathBuf,
    env: Vec<(String, String)>,
}

impl Project {
    /// An empty project for `terraform` or `tofu`.
    pub fn new(cli: &str, binary: impl Into<PathBuf>) -> Self {
        let binary = binary.into();
        let dir = TempDir::new().expect("create a directory");
        let name = binary.file_name().expect("a binary has a name").display().to_string();
        let launcher = dir.path().join(&name);
        let project = Self { cli: cli.into(), dir, launcher, binary, env: Vec::new() };
        let overrides = name
            .strip_prefix("terraform-provider-")
            .map(|name| format!("\"hashicorp/{name}\" = {:?}", project.dir.path()))
            .unwrap_or_default();
        let offline = "filesystem_mirror { path = \"none\" }";
        project.write(
            "cli.tfrc",
            &format!("provider_installation {{\ndev_overrides {{\n{overrides}\n}}\n{offline}\n}}"),
        );
        project.launch_with("");
        project
    }

    /// Starts the plugin with these variables, such as `A=1`, in place of those that the CLI gives it.
    pub fn launch_with(&self, variables: &str) {
        let quoted = self.binary.display().to_string().replace('\'', r"'\''");
        crate::write_script(&self.launcher, &format!("{variables} exec '{quoted}'"));
    }

    /// Sets a variable for the CLI.
    pub fn env(&mut self, name: &str, value: &str) {
        self.env.push((name.into(), value.into()));
    }

    /// A file in the project.
    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.dir.path().join(name)
    }

    /// Writes a file.
    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).expect("write a file of the project");
    }

    /// A file's text, if it exists.
    pub fn read(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.path(name)).ok()
    }

    /// Starts a command, given as words, in a process group of its own. It prints to the file `printed`.
    pub fn start(&self, words: &str) -> Started {
        let printed = File::create(self.path("printed")).expect("create the file for the CLI's output");
        let mut command = crate::cli(&self.cli);
        command.args(words.split(' ')).current_dir(&self.dir).envs(self.env.iter().cloned());
        command.env("TF_CLI_CONFIG_FILE", self.path("cli.tfrc")).env("TF_CLI_ARGS", "-no-color");
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        Started::new(command.stderr(printed.try_clone().expect("share a file")).stdout(printed))
    }

    /// Waits for a command to end with this exit code, and gives what it printed.
    #[track_caller]
    pub fn finish(&self, mut command: Started, code: i32) -> String {
        let status = command.wait();
        let printed = self.read("printed").unwrap_or_default();
        assert_eq!(status.code(), Some(code), "{} printed:\n{printed}", self.cli);
        printed
    }

    /// Runs a command that must end with this exit code, and gives what it printed.
    #[track_caller]
    pub fn run(&self, words: &str, code: i32) -> String {
        self.finish(self.start(words), code)
    }

    /// Makes `config` the configuration and applies it, which must end with this exit code.
    #[track_caller]
    pub fn apply(&self, config: &str, code: i32) -> String {
        self.write("main.tf", config);
        self.run("apply -auto-approve", code)
    }

    /// The state file.
    pub fn state(&self) -> Value {
        serde_json::from_str(&self.read("terraform.tfstate").expect("a state file"))
            .expect("JSON in the state file")
    }

    /// What the state file has for the resource with this name, or null.
    pub fn instance(&self, name: &str) -> Value {
        let state = self.state();
        let mut resources = state["resources"].as_array().into_iter().flatten();
        resources
            .find(|resource| resource["name"] == name)
            .map_or(Value::Null, |found| found["instances"][0].clone())
    }
}
