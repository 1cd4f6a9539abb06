//! What running cases gave, as data. `tfacc run --json` prints a [`Report`]; `Display` writes one for people.

pub(crate) mod digest;
pub(crate) mod findings;
pub(crate) mod free_text;
pub(crate) mod github;
pub(crate) mod go_summary;
pub(crate) mod junit;
pub(crate) mod log;
pub(crate) mod masking;
pub(crate) mod progress;
mod scenario;
pub(crate) mod secrets;
pub(crate) mod text;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::PathBuf;

pub use leakcheck::Verdict;
use leakcheck::{Allowance, Survivor};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tfacc_value::Json;
pub use tfacc_value::Severity;

pub use self::scenario::{Check, Scenario};
use crate::coverage::Coverage;

/// The results of some cases, with an entry for each case on each engine.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// The version of the JSON form.
    pub format: u32,
    /// The cases, in the order given.
    pub cases: Vec<CaseReport>,
    /// What deserves a look and belongs to no one case, such as an allowance of the suite that none needed.
    #[serde(default)]
    pub warnings: Vec<String>,
}

impl Report {
    pub(crate) fn new(cases: Vec<CaseReport>) -> Self {
        Self { format: 1, cases, warnings: Vec::new() }
    }

    pub(crate) fn count(&self, status: Status) -> usize {
        self.cases.iter().filter(|case| case.status == status).count()
    }

    /// Failed if any case failed, skipped if all were skipped, and else passed.
    pub fn status(&self) -> Status {
        let some_case_has = |status: &Status| self.cases.iter().any(|case| case.status == *status);
        [Status::Failed, Status::Passed].into_iter().find(some_case_has).unwrap_or(Status::Skipped)
    }
}

/// How a case, a step or a teardown ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Status {
    /// It did not run.
    #[default]
    Skipped,
    /// It ran, and all was well.
    Passed,
    /// It did not pass.
    Failed,
}

/// One case on one engine.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CaseReport {
    /// The test's name, or the directory as given.
    pub name: String,
    /// The engine as given.
    pub engine: String,
    /// How it ended.
    pub status: Status,
    /// Why it was skipped.
    pub reason: Option<String>,
    /// Where the case is written.
    pub site: String,
    /// What went wrong outside any step.
    pub failures: Vec<Failure>,
    /// What deserves a look, such as an allowance that was never needed.
    pub warnings: Vec<String>,
    /// The names of the providers that it started.
    pub providers: Vec<String>,
    /// How many steps the case has.
    pub step_count: usize,
    /// The steps that were reached.
    pub steps: Vec<StepReport>,
    /// The final destroy and census.
    pub teardown: Teardown,
    /// The end of what providers and hooks logged or printed. Empty unless the case failed or `TF_LOG` is set.
    pub log: String,
    /// The seed of its random names, if it drew any.
    pub seed: Option<u64>,
    /// The command that runs it again.
    pub rerun: String,
    /// Its directory, if that was kept.
    pub directory: Option<PathBuf>,
    /// How long it took.
    pub seconds: f64,
    /// Whether a recording stood in for the API.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub replayed: bool,
    /// What only a Go test has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub go: Option<GoTest>,
    /// What only a case of `tfacc explore` has.
    #[serde(flatten)]
    pub scenario: Option<Scenario>,
    /// It is taken out, and added to that of the other cases, before the report is shown.
    #[serde(default, skip_serializing_if = "Coverage::is_empty")]
    pub(crate) coverage: Coverage,
}

/// More about a case that is a Go test.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct GoTest {
    /// The import path of its package.
    pub package: String,
    /// Go's own verdict, which knows nothing of leaks.
    pub status: Status,
    /// For how long a call to its providers was in flight.
    pub provider_seconds: f64,
    /// What the embedded engine refused, if a real CLI took over.
    pub refused: Option<String>,
}

impl CaseReport {
    /// Every failure of the case, its steps and its teardown.
    pub fn all_failures(&self) -> impl Iterator<Item = &Failure> {
        let of_steps = self.steps.iter().flat_map(|step| &step.failures);
        self.failures.iter().chain(of_steps).chain(&self.teardown.failures)
    }

    pub(crate) fn all_leaks(&self) -> impl Iterator<Item = &Leak> {
        self.steps.iter().flat_map(|step| &step.leaks).chain(&self.teardown.leaks)
    }

    fn all_warnings(&self) -> impl Iterator<Item = &String> {
        let of_steps = self.steps.iter().flat_map(|step| &step.warnings);
        of_steps.chain(&self.teardown.warnings).chain(&self.warnings)
    }

    fn all_not_checked(&self) -> impl Iterator<Item = &String> {
        self.steps.iter().flat_map(|step| &step.not_checked).chain(&self.teardown.not_checked)
    }

    /// Works the status out from the parts.
    pub(crate) fn conclude(mut self) -> Self {
        let ran = self.reason.is_none() && self.steps.iter().any(|step| step.status != Status::Skipped);
        let failed = self.all_failures().next().is_some();
        self.status = match (failed, ran) {
            (true, _) => Status::Failed,
            (false, true) => Status::Passed,
            (false, false) => Status::Skipped,
        };
        if self.status == Status::Skipped {
            self.reason.get_or_insert_with(|| "every step was skipped".into());
        }
        self
    }
}

/// One step.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StepReport {
    /// Its name, or else its number.
    pub name: String,
    /// Its kind, such as `apply`.
    pub kind: String,
    /// Where it is written.
    pub site: String,
    /// How it ended.
    pub status: Status,
    /// Why it was skipped.
    pub reason: Option<String>,
    /// The step's plan, if it made one.
    pub plan: Option<Document>,
    /// The state afterwards, also after a failure.
    pub state: Option<Document>,
    /// What the engine and the providers said, expected or not.
    pub diagnostics: Vec<DiagnosticReport>,
    /// Why it failed.
    pub failures: Vec<Failure>,
    /// What deserves a look but fails nothing.
    pub warnings: Vec<String>,
    /// What only a verbose report shows, such as the faults that Terraform forgives the legacy SDK.
    #[serde(default)]
    pub notes: Vec<String>,
    /// What outlived the step.
    pub leaks: Vec<Leak>,
    /// What the census could not measure.
    pub not_checked: Vec<String>,
    /// What a growth step measured.
    pub growth: Vec<Growth>,
}

/// The final destroy and census.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Teardown {
    /// How it ended.
    pub status: Status,
    /// The resources that still exist.
    pub remaining: Vec<String>,
    /// The resources whose create never returned, and which may exist though no state has them. A CLI tells
    /// no address, so there each has its type and some of its arguments.
    pub unconfirmed: Vec<String>,
    /// The command that tries again to destroy them.
    pub retry: Option<String>,
    /// What the engine and the providers said.
    pub diagnostics: Vec<DiagnosticReport>,
    /// Why it failed.
    pub failures: Vec<Failure>,
    /// What deserves a look but fails nothing.
    pub warnings: Vec<String>,
    /// What outlived it, beyond what a step already reported.
    pub leaks: Vec<Leak>,
    /// What the census could not measure.
    pub not_checked: Vec<String>,
}

/// A plan or a state as `terraform show -json` gives it, with sensitive values masked unless asked for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Document(Box<RawValue>);

impl Document {
    /// Kept as text, which takes a tenth of the memory.
    pub(crate) fn new(json: &impl Serialize) -> Option<Self> {
        serde_json::value::to_raw_value(json).ok().map(Self)
    }

    /// Parses it.
    pub fn to_json(&self) -> Json {
        self.0.get().parse().unwrap_or_default()
    }
}

/// One reason why something failed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Failure {
    /// What was going on.
    pub phase: Phase,
    /// One line.
    pub summary: String,
    /// The rest; may be empty.
    pub detail: String,
    /// The user's `file:line`, where that is not the step's own.
    pub site: Option<String>,
    /// Whether it stands for the `leaks` beside it that failed.
    #[serde(default)]
    pub about_leaks: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) about: Option<About>,
}

/// What a failure is about, where `tfacc explore` must know.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum About {
    /// A plugin has ended by itself.
    Crash,
    /// A plan should be empty. These are the addresses that it changes, each with the arguments that change.
    Changes(BTreeMap<String, BTreeSet<String>>),
    /// A plan does not make a deleted object again.
    Absence,
    /// An object of this type has outlived its delete.
    Undeleted(String),
    /// The value of this `type.attribute` has been given away.
    Secret(String),
}

impl Failure {
    /// The failure that stands for those of `leaks` that failed.
    pub(crate) fn of_leaks(leaks: &[Leak]) -> Self {
        let failed = leaks.iter().filter(|leak| leak.verdict == Verdict::Failed);
        let survivors = Survivor::summary(failed.map(|leak| &leak.survivor));
        Self { about_leaks: true, ..Self::new(Phase::Census, format!("{survivors} outlived the step")) }
    }

    pub(crate) fn new(phase: Phase, summary: impl Into<String>) -> Self {
        Self {
            phase,
            summary: summary.into(),
            detail: String::new(),
            site: None,
            about_leaks: false,
            about: None,
        }
    }

    pub(crate) fn about(self, about: About) -> Self {
        Self { about: Some(about), ..self }
    }

    pub(crate) fn detail(self, detail: impl ToString) -> Self {
        Self { detail: detail.to_string(), ..self }
    }

    pub(crate) fn at(self, site: &str) -> Self {
        Self { site: Some(site.into()), ..self }
    }
}

/// A part of a case's life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Phase {
    /// Reading the case, running hooks, writing the configuration and starting providers.
    Setup,
    /// Making the step's plan.
    Plan,
    /// Applying it.
    Apply,
    /// Planning again afterwards.
    Replan,
    /// Refreshing the state.
    Refresh,
    /// Importing.
    Import,
    /// Destroying.
    Destroy,
    /// Running checks.
    Check,
    /// Looking for leaks.
    Census,
    /// Comparing the results of several engines.
    Compare,
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// An error or a warning from the engine or a provider.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DiagnosticReport {
    /// Error or warning.
    pub severity: Severity,
    /// Its title.
    pub summary: String,
    /// Its explanation, never wrapped.
    pub detail: String,
    /// The resource or provider that it is about.
    pub address: Option<String>,
    /// The attribute that it is about.
    pub attribute: Option<String>,
    /// The `file:line:column` in the configuration.
    pub site: Option<String>,
    /// The configuration's line, with the span marked beneath it.
    pub source: Option<String>,
}

impl DiagnosticReport {
    pub(crate) fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// The address with the attribute.
    pub(crate) fn subject(&self) -> Option<String> {
        let address = self.address.as_ref()?;
        match &self.attribute {
            Some(attribute) => Some(format!("{address}.{attribute}")),
            None => Some(address.clone()),
        }
    }
}

/// A group of equal things that outlived a step.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Leak {
    /// What they are and where they began. In JSON its fields stand beside the others.
    #[serde(flatten)]
    pub survivor: Survivor,
    /// What their number follows. None if that was not found out.
    #[serde(default)]
    pub per: Option<Per>,
    /// The evidence for `per`, in a sentence. May be empty.
    #[serde(default)]
    pub why: String,
    /// When they end.
    pub ends: Ends,
    /// What they mean for the step.
    pub verdict: Verdict,
    /// The allowance that covers them, or whose bound they exceed.
    pub allowance: Option<Allowance>,
    /// How many of them the baseline has for the whole case. None if they were not held against one.
    #[serde(default)]
    pub baseline: Option<usize>,
}

/// What a survivor's number follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Per {
    /// A call began it, and more calls leave more.
    Call,
    /// Each configured provider has its own.
    Instance,
    /// It was begun once.
    Process,
}

/// When a survivor ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Ends {
    /// Only when the provider is sent Stop, which a normal run never does.
    OnStop,
    /// Not even then.
    Never,
    /// When the provider's instance closes.
    OnClose,
    /// After the grace period, with no sign that Stop was the cause.
    Late,
    /// It was not watched to its end: a step that does not fail sends no Stop.
    Unknown,
}

/// How one quantity changed over the rounds of a growth step.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Growth {
    /// The provider whose process was measured.
    pub provider: String,
    /// `memory`, in resident bytes, or a kind of survivor.
    pub what: String,
    /// Its amount after each round.
    pub rounds: Vec<u64>,
    /// The typical rise from one round to the next, once the first third has warmed things up.
    pub per_round: f64,
    /// Whether that rise is steady and more than noise.
    pub grows: bool,
}

impl Growth {
    /// The `what` of resident memory.
    pub(crate) const MEMORY: &str = "memory";

    pub(crate) fn is_memory(&self) -> bool {
        self.what == Self::MEMORY
    }
}
