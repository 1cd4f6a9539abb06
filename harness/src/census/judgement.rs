//! Gives the leaks of Go tests their verdicts, once all the tests of the package have been seen.

use std::collections::{BTreeMap, BTreeSet};

use leakcheck::{Kind, Survivor};

use super::adoption::Adoption;
use super::ledger::Ledger;
use super::lifetime::{Sighting, Standing};
use super::terms::Strictness;
use crate::plugins::call_log::Class;
use crate::report::findings::Findings;
use crate::report::{Failure, Per, Verdict};
use crate::settings::Settings;

const ONCE_OR_ON_A_RARE_PATH: &str = "no other such call of the package left one: it is begun once, or leaks on a path that only this test takes";

/// What the census has seen of one test.
#[derive(Default)]
pub(crate) struct Evidence {
    /// Each with the calls that may have begun it.
    pub(super) sightings: Vec<(Sighting, BTreeSet<Class>)>,
    pub(super) calls: BTreeMap<Class, usize>,
    /// How many commands left each survivor, by its key.
    pub(super) commands: BTreeMap<String, usize>,
    /// The keys of the survivors that a failed command left.
    pub(super) left_by_failures: BTreeSet<String>,
    pub(super) not_checked: BTreeSet<String>,
}

impl Evidence {
    pub fn has_sightings(&self) -> bool {
        !self.sightings.is_empty()
    }

    /// Drops the temporary files or processes of a test that cleared them away in the end.
    pub fn withdraw(&mut self, kind: Kind) {
        self.sightings.retain(|(sighting, _)| sighting.family.kind() != kind);
    }
}

/// What all the tests of one process have shown.
#[derive(Default)]
pub(crate) struct Judgement {
    calls: BTreeMap<Class, usize>,
    commands: BTreeMap<String, usize>,
}

impl Judgement {
    /// Takes over the counts of a test. Show it every test before it judges any.
    pub fn hear(&mut self, evidence: &mut Evidence) {
        for (class, count) in std::mem::take(&mut evidence.calls) {
            *self.calls.entry(class).or_default() += count;
        }
        for (key, count) in std::mem::take(&mut evidence.commands) {
            *self.commands.entry(key).or_default() += count;
        }
    }

    /// `name` is the test's in the baseline.
    pub fn judge(&self, evidence: Evidence, name: &str, settings: &Settings) -> Findings {
        let mut ledger = Ledger::default();
        let mut doubtful = BTreeSet::new();
        for (mut sighting, parents) in evidence.sightings {
            let family = &sighting.family;
            let is_single = sighting.standing == Standing::Suspect && self.is_single(&sighting, &parents);
            if is_single && family.all(|member| member.evidence.under_once) {
                sighting.rule(
                    Standing::Bounded,
                    Per::Process,
                    "a sync.Once began it, in one call of the package",
                );
            } else if is_single && family.all(|member| !evidence.left_by_failures.contains(&member.key())) {
                doubtful.extend(family.members.iter().map(Survivor::key));
                sighting.rule(Standing::Suspect, Per::Process, ONCE_OR_ON_A_RARE_PATH);
            }
            ledger.sightings.push(sighting);
        }
        let strictness = Strictness::of(settings);
        let mut leaks = ledger.close(&settings.allowances, strictness);
        for leak in &mut leaks {
            let may_be_harmless = leak.per == Some(Per::Instance) || doubtful.contains(&leak.survivor.key());
            let is_spared = may_be_harmless && leak.allowance.is_none() && strictness == Strictness::Lenient;
            if leak.verdict == Verdict::Failed && is_spared {
                leak.verdict = Verdict::Warned;
            }
        }
        Adoption::new(settings, name).relax(&mut leaks);
        let mut findings =
            Findings { not_checked: Vec::from_iter(evidence.not_checked), ..Findings::default() };
        if leaks.iter().any(|leak| leak.verdict == Verdict::Failed) {
            findings.failures.push(Failure::of_leaks(&leaks));
        }
        Findings { leaks, ..findings }
    }

    /// Whether one call of the package left this, and others of its class left none.
    fn is_single(&self, sighting: &Sighting, parents: &BTreeSet<Class>) -> bool {
        let family = &sighting.family;
        let has_one_origin =
            family.origins() == 1 && family.all(|member| self.commands.get(&member.key()) == Some(&1));
        let was_made_again = |class: &Class| self.calls.get(class).is_some_and(|count| *count > 1);
        has_one_origin && !parents.is_empty() && parents.iter().all(was_made_again)
    }
}
