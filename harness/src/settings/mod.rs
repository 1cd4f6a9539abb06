//! How to run cases, from the environment and the command line.

pub(crate) mod baseline;
pub(crate) mod random;

use std::env;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use leakcheck::Allowance;
use serde::{Deserialize, Serialize};

use self::baseline::Baseline;
use crate::os::files::is_executable;
use crate::support::environment::{path_variable, switch, variable};
use crate::support::files::absolute;

pub(crate) const NEEDS_TF_ACC: &str = "touches real infrastructure; set TF_ACC=1 to run it";

pub(crate) fn acceptance() -> bool {
    variable("TF_ACC").is_some()
}

pub(crate) fn verbose() -> bool {
    switch("TFACC_VERBOSE")
}

/// Reads `90s`, `10m` or `1h 30m`.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    humantime::parse_duration(text)
        .map_err(|error| format!("{text:?} is not a duration such as 90s or 10m: {error}"))
}

/// What a leak does to its step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Leaks {
    /// It fails the step.
    Fail,
    /// It is shown, and the case goes on.
    Report,
}

impl FromStr for Leaks {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "fail" => Ok(Self::Fail),
            "report" => Ok(Self::Report),
            _ => Err(format!("{text:?} is neither fail nor report")),
        }
    }
}

/// What becomes of a provider's HTTP traffic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Http {
    /// It goes to the API, and is recorded.
    Record,
    /// A recording answers it.
    Replay,
    /// It goes to the API, and any recording is left aside.
    Live,
}

impl Http {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Record => "record",
            Self::Replay => "replay",
            Self::Live => "live",
        }
    }
}

impl FromStr for Http {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let named = [Self::Record, Self::Replay, Self::Live].into_iter().find(|choice| choice.name() == text);
        named.ok_or_else(|| format!("{text:?} is none of record, replay and live"))
    }
}

/// What applies to every case of a run. A case's own settings win.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    /// The engines, by name or path.
    pub engines: Vec<String>,
    /// Whether the census's warnings fail a step.
    pub strict: bool,
    /// Whether reports show sensitive values.
    pub show_sensitive: bool,
    /// The time for one step, and for teardown.
    pub step_timeout: Duration,
    /// The time for all the steps of a case.
    pub case_timeout: Duration,
    /// How long a provider has to print its handshake.
    pub start_timeout: Duration,
    /// How long a provider has to give up after Stop, before it is killed.
    pub stop_wait: Duration,
    /// How long the census waits for a survivor to end.
    pub grace: Duration,
    /// The seed of random names.
    pub seed: u64,
    /// Where to write JUnit XML.
    pub junit: Option<PathBuf>,
    /// Whether to print all that is known about each case.
    pub verbose: bool,
    /// Whether to record what tests do with each attribute.
    pub coverage: bool,
    /// What a leak does to its step.
    pub leaks: Leaks,
    /// Whether the census may repeat reads, to tell a pool from a leak.
    pub repeat_reads: bool,
    /// What to do with recordings. By default, a case that names one replays it.
    pub http: Option<Http>,
    /// The file of allowances for every case, as the user wrote its path.
    pub allowances_file: Option<PathBuf>,
    /// The file of known leaks, as the user wrote its path.
    pub baseline_file: Option<PathBuf>,
    /// Whether to record the leaks in that file, in place of failing on them.
    pub write_baseline: bool,
    /// What `allowances_file` holds, once a runner has read it. One case cannot tell that they are stale.
    pub(crate) allowances: Vec<Allowance>,
    /// What `baseline_file` holds, once a runner has read it.
    pub(crate) baseline: Option<Baseline>,
}

impl Settings {
    /// The defaults, as the environment changes them.
    pub fn from_env() -> Result<Self, String> {
        let duration = |name, seconds| match variable(name) {
            Some(text) => parse_duration(&text).map_err(|error| format!("{name}: {error}")),
            None => Ok(Duration::from_secs(seconds)),
        };
        let engines = match variable("TFACC_ENGINE") {
            Some(names) => names.split(',').map(|name| name.trim().into()).collect(),
            None => vec![variable("TF_ACC_TERRAFORM_PATH").unwrap_or_else(|| "embedded".into())],
        };
        let leaks = match variable("TFACC_LEAKS") {
            Some(text) => text.parse().map_err(|error| format!("TFACC_LEAKS: {error}"))?,
            None => Leaks::Fail,
        };
        let http = variable("TFACC_HTTP").map(|text| text.parse()).transpose();
        Ok(Self {
            engines,
            strict: switch("TFACC_STRICT"),
            show_sensitive: switch("TFACC_SHOW_SENSITIVE"),
            step_timeout: duration("TFACC_STEP_TIMEOUT", 3600)?,
            case_timeout: duration("TFACC_CASE_TIMEOUT", 4 * 3600)?,
            start_timeout: duration("TFACC_START_TIMEOUT", 20)?,
            stop_wait: duration("TFACC_STOP_WAIT", 15)?,
            grace: duration("TFACC_GRACE", 2)?,
            seed: random::seed()?,
            junit: path_variable("TFACC_JUNIT"),
            verbose: verbose(),
            coverage: false,
            leaks,
            repeat_reads: true,
            http: http.map_err(|error| format!("TFACC_HTTP: {error}"))?,
            allowances_file: variable("TFACC_ALLOWANCES").map(PathBuf::from),
            baseline_file: variable("TFACC_BASELINE").map(PathBuf::from),
            write_baseline: switch("TFACC_WRITE_BASELINE"),
            allowances: Vec::new(),
            baseline: None,
        })
    }

    /// The settings of the process that runs one case on one engine.
    pub(crate) fn for_worker(&self, case: &str, engine: &Engine, seed: u64) -> Self {
        let baseline = self.baseline.as_ref().map(|baseline| baseline.only(case));
        Self { engines: vec![engine.name.clone()], seed, baseline, ..self.clone() }
    }

    /// Drops each allowance of the suite for which a case has its own, or a wide bound would hide a tight one.
    pub(crate) fn yield_to(&mut self, of_case: &[Allowance]) {
        self.allowances.retain(|of_suite| of_case.iter().all(|own| own.selector != of_suite.selector));
    }
}

/// An engine that was found.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Engine {
    /// As the user gave it.
    pub name: String,
    /// None for the embedded engine.
    pub cli: Option<PathBuf>,
}

impl Engine {
    pub fn find(name: &str) -> Result<Self, String> {
        if name == "embedded" {
            return Ok(Self { name: name.into(), cli: None });
        }
        let cli = match path_given_for(name) {
            Some(path) if is_executable(&path) => path,
            Some(path) => return Err(format!("the engine {} is not an executable file", path.display())),
            None => on_the_path(name)?,
        };
        Ok(Self { name: name.into(), cli: Some(cli) })
    }
}

/// The CLI that a Go suite would use by itself, short of downloading one.
pub(crate) fn usual_cli() -> Result<Option<PathBuf>, String> {
    match path_variable("TF_ACC_TERRAFORM_PATH") {
        Some(path) if is_executable(&path) => Ok(Some(path)),
        Some(path) => Err(format!("TF_ACC_TERRAFORM_PATH: {} is not an executable file", path.display())),
        None => Ok(on_the_path("terraform").or_else(|_| on_the_path("tofu")).ok()),
    }
}

fn path_given_for(engine: &str) -> Option<PathBuf> {
    if let Some(path) = path_variable("TF_ACC_TERRAFORM_PATH") {
        let is_tofu = path.file_name().is_some_and(|file| file.to_string_lossy().contains("tofu"));
        let product = if is_tofu { "tofu" } else { "terraform" };
        if engine == product {
            return Some(path);
        }
    }
    engine.contains('/').then(|| absolute(engine.as_ref()))
}

fn on_the_path(engine: &str) -> Result<PathBuf, String> {
    let folders = env::var_os("PATH").unwrap_or_default();
    let mut candidates = env::split_paths(&folders).map(|folder| absolute(&folder.join(engine)));
    let advice = "name embedded, terraform, tofu or a CLI's path";
    candidates
        .find(|path| is_executable(path))
        .ok_or(format!("the engine {engine:?} is not on the PATH; {advice}"))
}
