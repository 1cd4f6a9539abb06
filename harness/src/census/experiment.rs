//! Repeats read-only calls on one instance. A pool levels off, and a leak keeps rising.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use leakcheck::{Probe, Rules, Snapshot};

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
const MOST_OF_A_CLASS: usize = 32;
/// One more may be a connection that was dialled again.
const LEAST_RISE: usize = 2;
/// Between batches. What the last one leaves gets the whole grace period.
const PAUSE: Duration = Duration::from_millis(25);

/// The families that kept rising, each with the figures in words.
pub(super) type Rises = BTreeMap<FamilyId, String>;

pub(super) struct Experiment<'a> {
    pub served: &'a [Served],
    pub reads: BTreeSet<Class>,
    pub watched: BTreeSet<FamilyId>,
}

impl Experiment<'_> {
    /// The error says why the calls could not be repeated.
    pub fn run(&self, probe: &mut dyn Probe, tools: &Tools) -> Result<Rises, String> {
        let mut replay = Replay::default();
        let rises = self.run_on(&mut replay, probe, tools);
        tools.events.until(replay.close(), Deadline::after(LIMIT).reached());
        rises
    }

    fn run_on(&self, replay: &mut Replay, probe: &mut dyn Probe, tools: &Tools) -> Result<Rises, String> {
        let deadline = Deadline::after(LIMIT);
        let patience = Deadline::after(PATIENCE);
        let choice = Choice { wanted: &|class| self.reads.contains(class), most_of_a_class: MOST_OF_A_CLASS };
        for served in self.served {
            tools.finish(deadline, replay.connect(served, &choice))?;
        }
        if replay.calls_in_a_round() == 0 {
            return Ok(Rises::new());
        }
        // The first round fills the pools of a new instance.
        tools.finish(deadline, replay.round())?;
        let mut before = probe.settle(PAUSE.min(tools.grace), &Rules::default());
        let mut rounds = LEAST_CALLS.div_ceil(replay.most_of_one_class()).max(2);
        let mut rounds_made = 0;
        loop {
            for _ in 0..rounds {
                tools.finish(deadline, replay.round())?;
            }
            let is_first = rounds_made == 0;
            rounds_made += rounds;
            let is_enough = rounds_made * replay.most_of_one_class() >= MOST_CALLS || patience.passed();
            if is_enough && !is_first {
                let after = probe.settle(tools.grace, &tolerating(&before));
                return Ok(self.describe(&before, &after, rounds * replay.calls_in_a_round()));
            }
            let after = probe.settle(PAUSE.min(tools.grace), &tolerating(&before));
            if self.rises(&before, &after).is_empty() {
                return Ok(Rises::new());
            }
            before = after;
            rounds = rounds_made;
        }
    }

    fn rises(&self, before: &Snapshot, after: &Snapshot) -> BTreeMap<FamilyId, usize> {
        let mut rises = BTreeMap::new();
        for id in &self.watched {
            let rise = count_of(id, after).saturating_sub(count_of(id, before));
            if rise > 0 {
                rises.insert(id.clone(), rise);
            }
        }
        rises
    }

    fn describe(&self, before: &Snapshot, after: &Snapshot, calls: usize) -> Rises {
        let rises = self.rises(before, after).into_iter().filter(|(_, rise)| *rise >= LEAST_RISE);
        rises.map(|(id, rise)| (id, format!("{calls} more read-only calls left {rise} more"))).collect()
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
