//! Repeats read-only calls on one instance. A pool levels off, and a leak keeps rising.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use leakcheck::{Detail, Kind, Probe, Rules, Snapshot};

use super::Tools;
use super::family::{FamilyId, id_of};
use crate::plugins::call_log::Class;
use crate::plugins::replay::{Choice, Replay, Served};
use crate::support::wait::Deadline;

/// No experiment takes longer.
pub(super) const LIMIT: Duration = Duration::from_secs(120);
/// After this long, a family that still rises is taken to rise for ever.
const PATIENCE: Duration = Duration::from_secs(20);
/// So is one that still rises after this many calls of one class. The last batch is over half of them.
const MOST_CALLS: usize = 128;
/// A leak in one call of several must show in the first batch.
const LEAST_CALLS: usize = 8;
const MOST_OF_A_CLASS: usize = 128;
/// One more may be a connection that was dialled again.
const LEAST_RISE: usize = 2;
/// Between batches. What the last one leaves gets the whole grace period.
const PAUSE: Duration = Duration::from_millis(25);

#[derive(Default)]
pub(super) struct Results {
    /// The families that kept rising, each with the figures in words.
    pub rises: BTreeMap<FamilyId, String>,
    /// What the instance held at the end.
    pub last_look: Snapshot,
    /// The error with which the reads began to fail, if they did.
    pub breakdown: Option<String>,
}

/// When an experiment may end.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Extent {
    UntilNothingRises,
    /// A cache with several keys may take many calls to fill, and its full size is what writes are held against.
    AllCalls,
}

pub(super) struct Experiment<'a> {
    pub served: &'a [Served],
    pub reads: BTreeSet<Class>,
    pub watched: BTreeSet<FamilyId>,
    pub extent: Extent,
}

/// Some rounds of reads, and the looks around them.
struct Batch {
    rounds: usize,
    before: Snapshot,
    /// Taken at once after the last round, if any file is watched.
    unsettled: Snapshot,
    after: Snapshot,
    /// How many files of each family were closed by later calls. Go's collector does that to unclosed ones.
    swept: BTreeMap<FamilyId, usize>,
}

impl Experiment<'_> {
    /// The error says why the calls could not be repeated.
    pub fn run(&self, probe: &mut dyn Probe, tools: &Tools) -> Result<Results, String> {
        let mut replay = Replay::default();
        let results = self.run_on(&mut replay, probe, tools);
        tools.events.until(replay.close(), Deadline::after(LIMIT).reached());
        results
    }

    fn run_on(&self, replay: &mut Replay, probe: &mut dyn Probe, tools: &Tools) -> Result<Results, String> {
        let deadline = Deadline::after(LIMIT);
        let patience = Deadline::after(PATIENCE);
        let choice = Choice { wanted: &|class| self.reads.contains(class), most_of_a_class: MOST_OF_A_CLASS };
        for served in self.served {
            tools.finish(deadline, replay.connect(served, &choice))?;
        }
        if replay.calls_in_a_round() == 0 {
            return Ok(Results::default());
        }
        let usual_gaps = probe.look(Detail::Counts).not_checked;
        // The first round fills the pools of a new instance.
        tools.finish(deadline, replay.round())?;
        let pause = PAUSE.min(tools.grace);
        let mut before = probe.settle(pause, &Rules::default());
        let mut rounds = LEAST_CALLS.div_ceil(replay.most_of_one_class()).max(2);
        let mut rounds_made = 0;
        let start = before.clone();
        loop {
            let mut batch = Batch::new(rounds, before);
            for _ in 0..rounds {
                tools.finish(deadline, replay.round())?;
                batch.count_swept_files(&self.watched, probe);
                if let Some(error) = replay.breakdown() {
                    return Ok(results_of_breakdown(error, start, probe, tools));
                }
            }
            let is_first = rounds_made == 0;
            rounds_made += rounds;
            let is_enough = rounds_made * replay.most_of_one_class() >= MOST_CALLS || patience.passed();
            let is_last = is_enough && !is_first;
            let wait = if is_last { tools.grace } else { pause };
            batch.after = probe.settle(wait, &batch.tolerated());
            require_sight(&batch.after, &usual_gaps)?;
            // A collection may have begun in the last round, and ended only now. Two in a row are unlikely.
            for _ in 0..2 {
                if batch.swept.keys().any(|id| batch.closes_by_itself(id)) {
                    tools.finish(deadline, replay.round())?;
                    batch.count_late_sweep();
                    batch.count_swept_files(&self.watched, probe);
                    batch.after = probe.settle(wait, &batch.tolerated());
                }
            }
            if is_last || (batch.rises().is_empty() && self.extent == Extent::UntilNothingRises) {
                let calls = rounds * replay.calls_in_a_round();
                return Ok(
                    batch.into_results(|rise| format!("{calls} more read-only calls left {rise} more"))
                );
            }
            before = batch.after;
            rounds = rounds_made;
        }
    }
}

/// A look that failed shows no survivors, which must not be taken for no rise.
fn require_sight(look: &Snapshot, usual_gaps: &[String]) -> Result<(), String> {
    match look.not_checked.iter().find(|gap| !usual_gaps.contains(gap)) {
        Some(gap) if look.survivors.is_empty() => Err(gap.clone()),
        _ => Ok(()),
    }
}

/// A leak that has used up a pool rises no further, so all that it rose since the `start` counts.
fn results_of_breakdown(error: &str, start: Snapshot, probe: &mut dyn Probe, tools: &Tools) -> Results {
    let mut whole = Batch::new(0, start);
    whole.after = probe.settle(tools.grace, &whole.tolerated());
    let results =
        whole.into_results(|rise| format!("repeated reads left {rise} more, until one failed: {error}"));
    Results { breakdown: Some(error.into()), ..results }
}

impl Batch {
    fn new(rounds: usize, before: Snapshot) -> Self {
        Self { rounds, unsettled: before.clone(), before, after: Snapshot::default(), swept: BTreeMap::new() }
    }

    fn count_swept_files(&mut self, watched: &BTreeSet<FamilyId>, probe: &mut dyn Probe) {
        let mut files = watched.iter().filter(|id| id.kind() == Kind::File).peekable();
        if files.peek().is_none() {
            return;
        }
        let now = probe.snapshot();
        for id in files {
            *self.swept.entry(id.clone()).or_default() +=
                count_of(id, &self.unsettled).saturating_sub(count_of(id, &now));
        }
        self.unsettled = now;
    }

    /// The rules of the last look. After a sweep no file is tolerated, to see whether they close by themselves.
    fn tolerated(&self) -> Rules {
        let mut tolerated = self.before.clone();
        tolerated
            .survivors
            .retain(|survivor| self.swept.get(&id_of(survivor)).is_none_or(|swept| *swept == 0));
        tolerating(&tolerated)
    }

    /// Of any family, since what a call leaves may itself leave something later.
    fn rises(&self) -> BTreeMap<FamilyId, usize> {
        let ids: BTreeSet<_> =
            self.after.survivors.iter().map(id_of).chain(self.swept.keys().cloned()).collect();
        let rises = ids.into_iter().map(|id| (self.rise_of(&id), id));
        rises.filter(|(rise, _)| *rise > 0).map(|(rise, id)| (id, rise)).collect()
    }

    fn into_results(self, describe: impl Fn(usize) -> String) -> Results {
        let steady = self.rises().into_iter().filter(|(_, rise)| *rise >= LEAST_RISE);
        let rises = steady.map(|(id, rise)| (id, describe(rise))).collect();
        Results { rises, last_look: self.after, breakdown: None }
    }

    fn closes_by_itself(&self, id: &FamilyId) -> bool {
        let left = count_of(id, &self.after);
        left == 0 || left < count_of(id, &self.unsettled)
    }

    /// Takes what closed after the last round for swept.
    fn count_late_sweep(&mut self) {
        for (id, swept) in &mut self.swept {
            *swept += count_of(id, &self.unsettled).saturating_sub(count_of(id, &self.after));
        }
        self.unsettled = self.after.clone();
    }

    fn rise_of(&self, id: &FamilyId) -> usize {
        let before = count_of(id, &self.before);
        let after = count_of(id, &self.after);
        let with_swept = (after + self.swept.get(id).unwrap_or(&0)).saturating_sub(before);
        if 2 * with_swept >= self.rounds && !self.closes_by_itself(id) {
            with_swept
        } else {
            after.saturating_sub(before)
        }
    }
}

pub(super) fn count_of(id: &FamilyId, snapshot: &Snapshot) -> usize {
    let members = snapshot.survivors.iter().filter(|survivor| id_of(survivor) == *id);
    members.map(|member| member.count).sum()
}

/// Rules under which a probe waits only for what `snapshot` does not have.
pub(super) fn tolerating(snapshot: &Snapshot) -> Rules {
    let mut rules = Rules::default();
    rules.carry(snapshot);
    rules
}
