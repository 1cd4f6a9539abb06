//! The census of a child that has no close hook, such as a Go provider. Its process owns its instance.

use std::time::Duration;

use leakcheck::{Kind, Rules};

use super::experiment::{Results, count_of};
use super::family::families;
use super::inspection::Inspection;
use super::lifetime::{Reads, Sighting, Standing};
use super::{Tools, stop};
use crate::os;
use crate::plugins::call_log::CallLog;
use crate::plugins::process::ChildHost;
use crate::plugins::replay::{Choice, Replay, Served};
use crate::report::Ends;
use crate::support::wait::Deadline;

/// What Stop ends, it ends at once. What ends later may have done so by itself.
pub(super) const PROMPT: Duration = Duration::from_millis(300);

/// Judges what an operation left. A process with any sighting must be retired.
pub(super) fn inspect(inspection: &mut Inspection) -> Vec<Sighting> {
    let (snapshot, mut sightings) = inspection.look_while_alive();
    let has_untested = sightings.iter().any(|sighting| !sighting.untested.is_empty());
    let outcome = if has_untested { inspection.experiment(&sightings) } else { Ok(Results::default()) };
    inspection.conclude(&mut sightings, outcome);
    inspection.findings.not_checked.extend(snapshot.not_checked.iter().cloned());

    let allowed = inspection.allowed_in(&snapshot);
    let must_fail = |sighting: &Sighting| is_beyond_doubt(sighting) && !allowed.contains(&sighting.family.id);
    if sightings.iter().any(|sighting| must_fail(sighting) && !inspection.experience.excuses(sighting)) {
        learn_what_stop_ends(inspection, &mut sightings);
    }
    for sighting in sightings.iter_mut().filter(|sighting| sighting.family.kind() == Kind::StopMerger) {
        sighting.ends = Ends::OnStop;
    }
    sightings
}

/// A healthy step sends no Stop, so a suspect that later reads may clear does not get one.
fn is_beyond_doubt(sighting: &Sighting) -> bool {
    let family = &sighting.family;
    match sighting.standing {
        _ if family.all(|member| member.by_go_sdk) => false,
        Standing::Leak => true,
        Standing::Suspect => sighting.every_call_left_one && !family.all(|member| member.evidence.pooled),
        Standing::Bounded => false,
    }
}

fn learn_what_stop_ends(inspection: &mut Inspection, sightings: &mut [Sighting]) {
    let failures = stop(inspection.served.iter().map(|served| &*served.process), inspection.tools);
    if !failures.is_empty() {
        return inspection.findings.failures.extend(failures);
    }
    let after = inspection.probe.settle(PROMPT, &Rules::default());
    for sighting in sightings.iter_mut().filter(|sighting| sighting.standing != Standing::Bounded) {
        let has_ended = count_of(&sighting.family.id, &after) == 0;
        let is_asleep = sighting.family.all(|member| member.evidence.sleeping);
        sighting.ends = match (has_ended, is_asleep) {
            (true, false) => Ends::OnStop,
            (true, true) => Ends::Late,
            (false, false) => Ends::Never,
            (false, true) => Ends::Unknown,
        };
    }
}

/// Where a Go child's memory cannot be read, its goroutines show only in the dump that it writes as it dies.
///
/// There is one look then, so reads are repeated first, and all calls of the process's life are compared by count.
pub(super) fn inspect_dump(inspection: &mut Inspection, child: &ChildHost) -> Vec<Sighting> {
    let [served] = inspection.served else { return Vec::new() };
    let rounds = 2 * served.calls.configures();
    let mut calls = served.calls.clone();
    if !served.process.is_spent() && repeat_reads(served, rounds, inspection.tools).is_ok() {
        calls.count_repeats(rounds);
    }
    // Nothing tells when the goroutines that are about to end have done so, so they get the whole grace period.
    child.plugin.wait(inspection.tools.grace);
    inspection.probe.snapshot();
    os::ask_for_dump(child.plugin.serving_pid());
    child.plugin.wait(inspection.tools.stop_wait);
    let dump = child.view().outside.read_dump(&child.plugin.log().text());
    inspection.findings.not_checked.extend(dump.not_checked);

    let mut sightings = inspection.experience.assess(families(dump.survivors), &calls, Reads::Unrepeatable);
    for sighting in &mut sightings {
        if sighting.family.kind() == Kind::StopMerger {
            sighting.ends = Ends::OnStop;
        } else if is_one_for_each_instance(sighting, &calls) {
            let why = "there are no more than the process has had instances";
            sighting.rule(Standing::Bounded, crate::report::Per::Instance, why);
        }
    }
    sightings
}

/// The process has been configured many times, which is our doing, and each instance may have had its pool.
fn is_one_for_each_instance(sighting: &Sighting, calls: &CallLog) -> bool {
    let family = &sighting.family;
    let each = if family.follows_overlap() { calls.overlap() } else { 1 };
    family.all(|member| member.evidence.pooled) && family.amount() <= each * calls.configures()
}

fn repeat_reads(served: &Served, rounds: usize, tools: &Tools) -> Result<(), String> {
    let deadline = Deadline::after(super::experiment::LIMIT);
    let mut replay = Replay::default();
    let repeating = async {
        replay.connect(served, &Choice::ALL).await?;
        for _ in 0..rounds {
            replay.round().await?;
        }
        replay.close().await;
        Ok(())
    };
    tools.finish(deadline, repeating)
}
