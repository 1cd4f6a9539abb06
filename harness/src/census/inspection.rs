//! Looks at one process while its instance is alive.

use std::collections::BTreeSet;
use std::time::Duration;

use leakcheck::{Activity, Probe, Rules, Snapshot, Survivor, Verdict};

use super::Tools;
use super::experiment::{Experiment, Extent, Results, tolerating};
use super::family::{Family, FamilyId, families, id_of};
use super::lifetime::{Experience, Reads, Sighting, Standing};
use crate::plugins::call_log::CallLog;
use crate::plugins::replay::Served;
use crate::report::findings::Findings;
use crate::report::{Failure, Phase};
use crate::support::wait::Deadline;

/// Most of what a call leaves ends within this time, and is not worth an experiment.
pub(super) const BRIEF: Duration = Duration::from_millis(50);
/// Enough to see that a process holds only what it is known to.
const GLANCE: Duration = Duration::from_millis(2);

/// The labels of our own connections, which end a moment after an operation does.
const PLUMBING: [&str; 5] =
    ["plugin connection", "proxied connection", "provider client", "provisioner client", "call in flight"];

pub(super) struct Inspection<'a> {
    pub probe: &'a mut dyn Probe,
    /// The providers in the process: one in a child, and any number in the worker.
    pub served: &'a [Served],
    /// The calls of them all.
    pub calls: CallLog,
    /// What has been judged before, and is still there.
    pub carried: &'a mut Rules,
    pub experience: &'a mut Experience,
    pub tools: &'a Tools,
    pub findings: Findings,
}

impl Inspection<'_> {
    /// The last look, and what is new in it. Whatever would fail has had the grace period in which to end.
    pub fn look_while_alive(&mut self) -> (Snapshot, Vec<Sighting>) {
        let mut snapshot = self.first_look();
        let mut sightings = self.assess(&snapshot);
        let awaited = self.awaited(&snapshot, &sightings);
        if !awaited.is_empty() {
            snapshot = self.wait_for(&awaited, &snapshot);
            sightings = self.assess(&snapshot);
        }
        (snapshot, sightings)
    }

    fn first_look(&mut self) -> Snapshot {
        let deadline = Deadline::after(self.tools.grace);
        let mut rules = self.carried.clone();
        // Every provider on the SDKv2 has its mergers, and none of them is worth a wait.
        rules.spare_go_sdk = true;
        if self.experience.has_levels() {
            let snapshot = self.probe.settle(GLANCE.min(deadline.left()), &rules);
            if self.assess(&snapshot).iter().all(|sighting| self.is_explained(sighting)) {
                return snapshot;
            }
        }
        loop {
            let snapshot = self.probe.settle(BRIEF.min(deadline.left()), &rules);
            if deadline.passed() || !self.fresh(&snapshot).iter().any(is_plumbing) {
                return snapshot;
            }
        }
    }

    fn is_explained(&self, sighting: &Sighting) -> bool {
        let passes = sighting.standing == Standing::Bounded || self.experience.excuses(sighting);
        let is_ours = sighting.family.members.iter().any(is_plumbing);
        (passes && sighting.untested.is_empty() && !is_ours) || is_idle_in_go_sdk(&sighting.family)
    }

    /// The survivors of `snapshot`, less those carried.
    pub fn fresh(&self, snapshot: &Snapshot) -> Vec<Survivor> {
        self.carried.judge(snapshot).findings.into_iter().map(|finding| finding.survivor).collect()
    }

    pub fn assess(&self, snapshot: &Snapshot) -> Vec<Sighting> {
        self.experience.assess(families(self.fresh(snapshot)), &self.calls, self.reads())
    }

    pub fn reads(&self) -> Reads {
        let is_spent = self.served.iter().any(|served| served.process.is_spent());
        if is_spent { Reads::Unrepeatable } else { self.tools.reads }
    }

    /// The families that would fail, and may yet end.
    fn awaited(&self, snapshot: &Snapshot, sightings: &[Sighting]) -> BTreeSet<FamilyId> {
        let allowed = self.allowed_in(snapshot);
        let mut awaited = BTreeSet::new();
        for sighting in sightings.iter().filter(|sighting| sighting.standing != Standing::Bounded) {
            let family = &sighting.family;
            let is_settled = self.experience.excuses(sighting)
                || self.experience.is_growing(family)
                || is_idle_in_go_sdk(family)
                || allowed.contains(&family.id);
            if !is_settled {
                awaited.insert(family.id.clone());
            }
        }
        awaited
    }

    /// The families of which the user's allowances cover every member.
    pub fn allowed_in(&self, snapshot: &Snapshot) -> BTreeSet<FamilyId> {
        let findings = Rules::new(self.tools.allowances.to_vec()).judge(snapshot).findings;
        let mut allowed: BTreeSet<_> = findings.iter().map(|finding| id_of(&finding.survivor)).collect();
        for finding in findings.iter().filter(|finding| finding.verdict != Verdict::Allowed) {
            allowed.remove(&id_of(&finding.survivor));
        }
        allowed
    }

    /// Gives the `awaited` families of `snapshot` the grace period, and returns as soon as they have ended.
    pub fn wait_for(&mut self, awaited: &BTreeSet<FamilyId>, snapshot: &Snapshot) -> Snapshot {
        let mut tolerated = snapshot.clone();
        for fresh in self.fresh(snapshot).iter().filter(|fresh| awaited.contains(&id_of(fresh))) {
            for survivor in tolerated.survivors.iter_mut().filter(|survivor| survivor.key() == fresh.key()) {
                survivor.count -= fresh.count;
            }
        }
        self.probe.settle(self.tools.grace, &tolerating(&tolerated))
    }

    /// Repeats the reads that may have begun any of the `sightings`. An SDK provider gets a new instance for that.
    pub fn experiment(&mut self, sightings: &[Sighting]) -> Result<Results, String> {
        let mut experiment = Experiment {
            served: self.served,
            reads: BTreeSet::new(),
            watched: BTreeSet::new(),
            extent: Extent::UntilNothingRises,
        };
        for Sighting { family, untested, .. } in sightings.iter().filter(|it| !it.untested.is_empty()) {
            experiment.reads.extend(untested.iter().cloned());
            experiment.watched.insert(family.id.clone());
            if self.experience.needs_full_size(family) {
                experiment.extent = Extent::AllCalls;
            }
        }
        experiment.run(self.probe, self.tools)
    }

    /// Settles the `sightings` by the outcome of their experiment, and remembers what it showed.
    pub fn conclude(&mut self, sightings: &mut Vec<Sighting>, outcome: Result<Results, String>) {
        match outcome {
            Ok(Results { mut rises, last_look, breakdown }) => {
                if let Some(error) = breakdown.filter(|_| rises.is_empty()) {
                    self.findings
                        .not_checked
                        .push(format!("whether more reads leave more, since one failed: {error}"));
                }
                let is_new = |it: &Sighting| sightings.iter().all(|known| known.family.id != it.family.id);
                let mut late = self.assess(&last_look);
                late.retain(|it| is_new(it) && rises.contains_key(&it.family.id));
                sightings.extend(late);
                for sighting in sightings.iter_mut() {
                    if let Some(why) = rises.remove(&sighting.family.id) {
                        self.experience.learn_growth(sighting, why);
                    }
                }
                let is_tested = |family: &Family| {
                    sightings.iter().any(|it| it.family.id == family.id && it.standing == Standing::Bounded)
                };
                let filled = families(self.fresh(&last_look));
                self.experience.raise_levels(filled.iter().filter(|family| is_tested(family)));
            }
            Err(reason) => {
                self.findings.not_checked.push(format!("whether repeated reads leave more: {reason}"));
                let families = sightings.drain(..).map(|sighting| sighting.family).collect();
                *sightings = self.experience.assess(families, &self.calls, Reads::Unrepeatable);
            }
        }
        self.experience.learn_levels(sightings);
    }

    /// Reports what `snapshot` holds besides survivors, and takes all of it as judged.
    pub fn carry(&mut self, snapshot: &Snapshot) {
        let judgement = self.carried.judge(snapshot);
        for panic in judgement.panics {
            self.findings.failures.push(Failure::new(Phase::Census, "a task panicked").detail(panic));
        }
        self.findings.warnings.extend(judgement.stalls.iter().map(ToString::to_string));
        self.findings.not_checked.extend(snapshot.not_checked.iter().cloned());
        self.carried.carry(snapshot);
    }
}

fn is_plumbing(survivor: &Survivor) -> bool {
    PLUMBING.contains(&survivor.name.as_str())
}

/// One that runs has been woken, most likely to end, and a warning about it would be a false one.
fn is_idle_in_go_sdk(family: &Family) -> bool {
    family.is_known_bug() && family.all(|member| member.by_go_sdk && member.activity != Activity::Running)
}
