//! From a snapshot to a verdict.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::allowance::Allowance;
use super::snapshot::{Panic, Snapshot, Stall, Survivor};

/// Which survivors are tolerated. By default, none.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Rules {
    /// The survivors that are meant to be there.
    pub allowances: Vec<Allowance>,
    /// Makes what [HashiCorp's Go SDK started](Survivor::by_go_sdk) a warning, not a failure.
    #[doc(hidden)]
    pub spare_go_sdk: bool,
    /// How many of each survivor, panic and stall have been reported, by key.
    carried: BTreeMap<String, usize>,
}

impl Rules {
    /// Rules with these allowances.
    pub fn new(allowances: impl IntoIterator<Item = Allowance>) -> Self {
        Self { allowances: allowances.into_iter().collect(), ..Self::default() }
    }

    /// Takes the survivors, panics and stalls of `snapshot` as reported, in place of those carried so far.
    ///
    /// Later judgements hold only what exceeds them. An allowance still has to cover all that is alive.
    pub fn carry(&mut self, snapshot: &Snapshot) {
        let survivors = snapshot.survivors.iter().map(|survivor| (survivor.key(), survivor.count));
        let panics = snapshot.panics.iter().map(|panic| (panic_key(panic), panic.count));
        let stalls = snapshot.stalls.iter().map(|stall| (stall_key(stall), stall.count));
        self.carried = survivors.chain(panics).chain(stalls).collect();
    }

    /// Gives each survivor of `snapshot` its verdict.
    pub fn judge(&self, snapshot: &Snapshot) -> Judgement {
        let mut findings: Vec<_> =
            snapshot.survivors.iter().map(|survivor| self.finding_without_allowance(survivor)).collect();
        for allowance in self.narrowest_first() {
            apply(&allowance, &mut findings);
        }
        findings.retain_mut(|Finding { survivor, verdict, .. }| {
            *verdict == Verdict::Allowed || self.subtract_carried(&survivor.key(), &mut survivor.count)
        });
        let mut panics = snapshot.panics.clone();
        panics.retain_mut(|panic| self.subtract_carried(&panic_key(panic), &mut panic.count));
        let mut stalls = snapshot.stalls.clone();
        stalls.retain_mut(|stall| self.subtract_carried(&stall_key(stall), &mut stall.count));
        let mut stale = self.allowances.clone();
        stale.retain(|allowance| {
            !snapshot.survivors.iter().any(|survivor| allowance.selector.matches(survivor))
        });
        Judgement { findings, panics, stalls, stale }
    }

    /// Whether a survivor's name or site can bear on its verdict.
    pub(crate) fn depend_on_names(&self) -> bool {
        !self.allowances.is_empty() || !self.carried.is_empty()
    }

    fn finding_without_allowance(&self, survivor: &Survivor) -> Finding {
        let verdict = if self.spare_go_sdk && survivor.by_go_sdk { Verdict::Warned } else { Verdict::Failed };
        Finding { survivor: survivor.clone(), verdict, allowance: None }
    }

    /// So that a wide allowance is not used up by what a narrow one covers.
    fn narrowest_first(&self) -> Vec<Allowance> {
        let mut all = self.allowances.clone();
        all.sort_by(|a, b| a.selector.cmp(&b.selector));
        all
    }

    /// Returns whether any is left.
    fn subtract_carried(&self, key: &str, count: &mut usize) -> bool {
        *count = count.saturating_sub(self.carried.get(key).copied().unwrap_or(0));
        *count > 0
    }
}

fn apply(allowance: &Allowance, findings: &mut [Finding]) {
    let open = |finding: &&mut Finding| {
        finding.verdict != Verdict::Allowed && allowance.selector.matches(&finding.survivor)
    };
    let selected: Vec<_> = findings.iter_mut().filter(open).collect();
    let total = selected.iter().fold(0, |total, finding| finding.survivor.count.saturating_add(total));
    for finding in selected {
        finding.allowance = Some(allowance.clone());
        if total <= allowance.at_most {
            finding.verdict = Verdict::Allowed;
        }
    }
}

fn panic_key(panic: &Panic) -> String {
    format!("panic {} {:?}", panic.location, panic.during)
}

fn stall_key(stall: &Stall) -> String {
    format!("stall {}", stall.during)
}

/// A snapshot under some [`Rules`]. `Display` writes it as a report.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Judgement {
    /// The survivors, less those carried.
    pub findings: Vec<Finding>,
    /// The panics, less those carried. Any of them is a failure.
    pub panics: Vec<Panic>,
    /// The stalls, less those carried.
    pub stalls: Vec<Stall>,
    /// The allowances that select nothing in this snapshot.
    pub stale: Vec<Allowance>,
}

impl Judgement {
    /// Whether nothing panicked and no finding failed.
    pub fn passed(&self) -> bool {
        self.panics.is_empty() && self.findings.iter().all(|finding| finding.verdict != Verdict::Failed)
    }
}

/// A group of survivors and its verdict. `Display` writes it as a block of a report.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    /// The group.
    pub survivor: Survivor,
    /// Its verdict.
    pub verdict: Verdict,
    /// The allowance that covers it or, if it is not allowed, the one whose bound it exceeds.
    pub allowance: Option<Allowance>,
}

/// What a survivor means for the test.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Verdict {
    /// It is within an allowance.
    Allowed,
    /// It is a leak that the author cannot mend.
    Warned,
    /// It is a leak.
    Failed,
    /// It outlives a call, but does not grow with the work: a pool, a cache or a worker.
    Bounded,
}
