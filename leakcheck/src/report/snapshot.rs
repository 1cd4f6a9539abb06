//! The result of one census.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::evidence::Evidence;
use crate::kind::Kind;

/// How much a [`Probe`](crate::Probe) finds out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Detail {
    /// Every survivor is counted, but some lack a name. Cheap enough to repeat.
    Counts,
    /// Survivors are named and grouped. The first unlabelled one costs about a second, to load debug info.
    Names,
}

/// What was alive at one moment that was not there at the baseline. `Display` writes it as a report.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Snapshot {
    /// One entry for each [`Survivor::key`], ordered by kind, name and site.
    pub survivors: Vec<Survivor>,
    /// Every panic in a task since the baseline. Looking does not consume them: see [`Rules::carry`].
    ///
    /// [`Rules::carry`]: crate::Rules::carry
    pub panics: Vec<Panic>,
    /// Every call that blocked its runtime since the baseline.
    pub stalls: Vec<Stall>,
    /// What could not be measured or named, and why.
    pub not_checked: Vec<String>,
    /// The process's anonymous resident memory.
    pub resident_bytes: Option<u64>,
    /// How long [`Probe::settle`](crate::Probe::settle) waited.
    pub waited: Duration,
    /// How far into that wait the totals last changed.
    pub last_change: Duration,
}

impl Snapshot {
    /// How many survivors there are of each kind that has any.
    pub fn totals(&self) -> BTreeMap<Kind, usize> {
        let mut totals = BTreeMap::<Kind, usize>::new();
        for survivor in &self.survivors {
            let total = totals.entry(survivor.kind).or_default();
            *total = total.saturating_add(survivor.count);
        }
        totals
    }

    /// Whether nothing survived and nothing panicked, of all that was checked.
    pub fn is_clean(&self) -> bool {
        self.survivors.is_empty() && self.panics.is_empty()
    }

    /// The snapshot of a probe that could not look.
    pub fn unchecked(what_and_why: impl Into<String>) -> Self {
        Self { not_checked: vec![what_and_why.into()], ..Self::default() }
    }
}

/// A group of equal things that are still alive. `Display` writes it as a block of a report.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Survivor {
    /// What they are.
    pub kind: Kind,
    /// A label's name, a goroutine's creator, a thread's or program's name, or a file's path.
    pub name: String,
    /// The `file:line` that began them, relative to the workspace or to the package that holds the file.
    pub site: Option<String>,
    /// How many there are.
    pub count: usize,
    /// How many began in each [`during`](crate::during).
    pub during: BTreeMap<String, usize>,
    /// Whether they still run.
    pub activity: Activity,
    /// Such as `3 tasks, 1 socket to 127.0.0.1:4010`. May be empty.
    pub details: String,
    /// A few frames, innermost first: the callers of a task's site, or where a goroutine waits.
    pub stack: Vec<String>,
    /// Whether HashiCorp's Go SDK itself started them.
    pub by_go_sdk: bool,
    /// What a harness needs to tell a pool from a leak.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Evidence::is_empty")]
    pub evidence: Evidence,
}

impl Survivor {
    /// A group of which nothing more is known.
    pub fn new(kind: Kind, name: impl Into<String>, site: Option<String>, count: usize) -> Self {
        Self {
            kind,
            name: name.into(),
            site,
            count,
            during: BTreeMap::new(),
            activity: Activity::Unknown,
            details: String::new(),
            stack: Vec::new(),
            by_go_sdk: false,
            evidence: Evidence::default(),
        }
    }

    /// Identifies this group among all the [named](crate::Detail::Names) snapshots of one probe.
    pub fn key(&self) -> String {
        format!("{} {:?} {}", self.kind, self.name, self.site.as_deref().unwrap_or_default())
    }
}

/// Whether a survivor still runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Activity {
    /// The census cannot tell, or the question does not apply.
    #[default]
    Unknown,
    /// It waits, and has not been polled lately.
    Idle,
    /// It is running, or was polled lately.
    Running,
}

/// Equal panics in spawned tasks, outside [`catching`](crate::catching).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Panic {
    /// The message of the first.
    pub message: String,
    /// Their `file:line`.
    pub location: String,
    /// The call that began the task.
    pub during: Option<String>,
    /// How many there were.
    pub count: usize,
}

/// A call that blocked its runtime. It never changes a verdict.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Stall {
    /// The call, as given to [`during`](crate::during).
    pub during: String,
    /// Its longest poll, less the time spent waiting for a processor.
    pub longest: Duration,
    /// How many of its polls were too long.
    pub count: usize,
}
