//! The census of one Go test, whose process hosts a fresh provider for each command.
//!
//! Each command is inspected before it returns, while its providers are still served. None is ever sent Stop, since
//! tests may share one object.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use leakcheck::{Probe, Rules, Snapshot, Survivor};
use tokio_util::sync::CancellationToken;

use super::Tools;
use super::experiment::{LIMIT, Results};
use super::family::{Family, FamilyId, Parents, families};
use super::inspection::{BRIEF, Inspection};
use super::judgement::Evidence;
use super::lifetime::{Experience, Reads, Sighting, Standing};
use super::terms::Strictness;
use crate::plugins::call_log::{CallLog, Class, Effect};
use crate::plugins::replay::{Choice, Replay, Served};
use crate::report::Per;
use crate::report::findings::Findings;
use crate::settings::Settings;
use crate::support::event_loop::EventLoop;
use crate::support::wait::{Deadline, poll_until};

/// Sees what the calls of one command have left, and nothing of other tests.
pub(crate) trait CommandProbe: Probe {
    /// What the providers of the test's earlier commands have left.
    fn look_back(&mut self) -> Snapshot;
    /// Whether a file or a process appeared during the command that is charged to no test.
    fn has_doubts(&mut self) -> bool;
    /// From now on, has other tests wait while a read is repeated.
    fn repeat_alone(&mut self);
    /// Whether it sees which `Transport` holds a connection. A dump does not show that.
    fn sees_pools(&self) -> bool;
}

/// A command whose calls are over.
pub(crate) struct Visited<'a> {
    pub probe: &'a mut dyn CommandProbe,
    pub served: &'a [Served],
    pub has_failed: bool,
    pub events: Rc<EventLoop>,
    pub interrupt: CancellationToken,
}

#[derive(Default)]
pub(crate) struct TestCensus {
    experience: Experience,
    evidence: Evidence,
    /// Of each bounded family, its largest sighting and the number of commands that left one.
    bounded: BTreeMap<FamilyId, (Sighting, usize)>,
    /// What the ended providers held at the last look.
    left_behind: Vec<Family>,
    /// The reads that have been repeated while other tests waited.
    repeated_alone: BTreeSet<Class>,
    has_repeated: bool,
}

impl TestCensus {
    /// Whether it has made calls of its own, which a test may notice.
    pub fn has_repeated_reads(&self) -> bool {
        self.has_repeated
    }

    pub fn after_command(&mut self, visited: Visited, settings: &Settings) {
        let Visited { probe, served, has_failed, events, interrupt } = visited;
        let tools = Tools {
            events,
            interrupt,
            grace: settings.grace,
            stop_wait: settings.stop_wait,
            allowances: settings.allowances.clone(),
            strictness: Strictness::of(settings),
            reads: if settings.repeat_reads { Reads::Repeatable } else { Reads::Unrepeatable },
        };
        let mut calls = CallLog::default();
        for one in served {
            calls.extend(&one.calls);
        }
        if calls.is_empty() {
            return;
        }
        for class in calls.classes() {
            *self.evidence.calls.entry(class.clone()).or_default() += calls.count(class);
        }
        self.resolve_doubts(probe, served, &calls, &tools);
        for mut sighting in self.inspect(probe, served, &calls, &tools) {
            if !probe.sees_pools() && sighting.may_be_one_pool() {
                sighting.rule_bounded("there are no more than the calls that ran at once");
                self.evidence
                    .not_checked
                    .insert("whether the connections that writes left share a Transport".into());
            }
            if has_failed {
                self.evidence.left_by_failures.extend(sighting.family.members.iter().map(Survivor::key));
            }
            self.book(sighting, &calls);
        }
        self.left_behind = families(probe.look_back().survivors);
    }

    /// Something has appeared while other tests ran. If this test's reads made it, they will make another alone.
    fn resolve_doubts(
        &mut self,
        probe: &mut dyn CommandProbe,
        served: &[Served],
        calls: &CallLog,
        tools: &Tools,
    ) {
        let reads = calls.classes().filter(|class| class.effect() == Effect::Read);
        let untried: BTreeSet<_> =
            reads.filter(|class| !self.repeated_alone.contains(class)).cloned().collect();
        let has_cleared = || (!probe.has_doubts()).then_some(());
        if untried.is_empty() || poll_until(Deadline::after(BRIEF), has_cleared).is_some() {
            return;
        }
        let not_checked = &mut self.evidence.not_checked;
        if tools.reads == Reads::Unrepeatable {
            not_checked.insert("files and processes that reads may have left, since none is repeated".into());
        } else {
            probe.repeat_alone();
            self.has_repeated = true;
            if let Err(reason) = repeat_once(served, &untried, tools) {
                not_checked.insert(format!("files and processes that reads may have left: {reason}"));
            }
        }
        self.repeated_alone.extend(untried);
    }

    fn inspect(
        &mut self,
        probe: &mut dyn Probe,
        served: &[Served],
        calls: &CallLog,
        tools: &Tools,
    ) -> Vec<Sighting> {
        let mut inspection = Inspection {
            probe,
            served,
            calls: calls.clone(),
            carried: &mut Rules::default(),
            experience: &mut self.experience,
            tools,
            findings: Findings::default(),
        };
        let (snapshot, mut sightings) = inspection.look_while_alive();
        let has_untested = sightings.iter().any(|sighting| !sighting.untested.is_empty());
        let outcome = if has_untested { inspection.experiment(&sightings) } else { Ok(Results::default()) };
        inspection.conclude(&mut sightings, outcome);
        self.has_repeated |= has_untested;
        self.evidence.not_checked.extend(snapshot.not_checked);
        self.evidence.not_checked.extend(inspection.findings.not_checked);
        sightings
    }

    fn book(&mut self, sighting: Sighting, calls: &CallLog) {
        for member in &sighting.family.members {
            *self.evidence.commands.entry(member.key()).or_default() += 1;
        }
        if sighting.standing == Standing::Bounded {
            return self.book_bounded(sighting);
        }
        let parents = match sighting.family.parents(calls) {
            Parents::Known(classes) => classes,
            Parents::Unlogged(_) => BTreeSet::new(),
        };
        self.evidence.sightings.push((sighting, parents));
    }

    fn book_bounded(&mut self, sighting: Sighting) {
        let entry = self.bounded.entry(sighting.family.id.clone());
        let (largest, commands) = entry.or_insert_with(|| (sighting.clone(), 0));
        *commands += 1;
        if sighting.family.count() > largest.family.count() {
            *largest = sighting;
        }
    }

    /// Ends the test.
    pub fn finish(mut self) -> Evidence {
        let mut unexplained = Vec::new();
        for (mut sighting, parents) in std::mem::take(&mut self.evidence.sightings) {
            self.experience.reconsider(&mut sighting);
            if sighting.standing == Standing::Bounded {
                self.book_bounded(sighting);
            } else {
                unexplained.push((sighting, parents));
            }
        }
        let mut piles = std::mem::take(&mut self.left_behind);
        piles.retain(|family| unexplained.iter().all(|(leak, _)| leak.family.id != family.id));
        piles.retain(|family| self.piles_up(family));
        let mut sightings = self.experience.assess(piles, &CallLog::default(), Reads::Unrepeatable);
        for pile in &mut sightings {
            self.bounded.remove(&pile.family.id);
            pile.rule(
                Standing::Leak,
                Per::Instance,
                "each command's provider leaves some in the test's process",
            );
        }
        sightings.extend(self.bounded.into_values().map(|(largest, _)| largest));
        unexplained.extend(sightings.into_iter().map(|sighting| (sighting, BTreeSet::new())));
        Evidence { sightings: unexplained, ..self.evidence }
    }

    /// Whether ended providers hold more of this than any one of them did.
    fn piles_up(&self, family: &Family) -> bool {
        if family.is_known_bug() {
            return true;
        }
        let Some((largest, commands)) = self.bounded.get(&family.id) else { return false };
        let will_wake = family.all(|member| member.evidence.sleeping) && !family.is_from_configure();
        *commands > 1 && family.amount() > largest.family.amount() && !will_wake
    }
}

fn repeat_once(served: &[Served], reads: &BTreeSet<Class>, tools: &Tools) -> Result<(), String> {
    let choice = Choice { wanted: &|class| reads.contains(class), most_of_a_class: 2 };
    let mut replay = Replay::default();
    let repeating = async {
        for one in served {
            replay.connect(one, &choice).await?;
        }
        replay.round().await
    };
    let outcome = tools.finish(Deadline::after(LIMIT), repeating);
    tools.events.until(replay.close(), Deadline::after(LIMIT).reached());
    outcome
}
