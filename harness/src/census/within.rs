//! The census of a process whose providers are built on our SDK: once while an instance is alive, and again once it
//! has closed.

use std::collections::BTreeSet;

use leakcheck::Snapshot;
use tfacc_proto::plugin::CLOSE_HOOK;

use super::experiment::{Results, count_of, tolerating};
use super::family::{Family, FamilyId};
use super::inspection::Inspection;
use super::lifetime::{Reads, Sighting, Standing, rule_known_bug};
use super::outside::PROMPT;
use crate::report::{Ends, Per};

/// Whose process it is.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Owner {
    /// What lasts as long as the process does ends with the provider.
    Provider,
    /// What lasts as long as the process does outlives the test.
    Test,
}

/// Judges what an operation left, and closes its instances.
pub(super) fn inspect(inspection: &mut Inspection, owner: Owner) -> Vec<Sighting> {
    let (alive, mut sightings) = inspection.look_while_alive();
    if close_instances(inspection) && sightings.is_empty() {
        inspection.carry(&alive);
        return sightings;
    }
    let closed = look_once_closed(inspection, &sightings);
    let outliving = inspection.assess(&closed);
    inspection.carry(&closed);

    let has_untested = sightings.iter().any(|sighting| !sighting.untested.is_empty());
    let is_undecided = |sighting: &Sighting| !is_decided(inspection, &sighting.family, &sightings);
    let undecided: BTreeSet<_> =
        outliving.iter().filter(|it| is_undecided(it)).map(|it| it.family.id.clone()).collect();
    let may_try = inspection.reads() == Reads::Repeatable && inspection.calls.configures() > 0;
    let mut left_again = BTreeSet::new();
    let mut outcome = Ok(Results::default());
    if has_untested || (may_try && !undecided.is_empty()) {
        outcome = inspection.experiment(&sightings);
        left_again = left_by_the_experiment(inspection, &closed, &undecided);
    }
    inspection.conclude(&mut sightings, outcome);

    for sighting in &mut sightings {
        rule_freed(sighting, &inspection.calls);
    }
    for mut sighting in outliving {
        if let Some(position) = sightings.iter().position(|alive| alive.family.id == sighting.family.id) {
            let family = sighting.family;
            sighting = sightings.remove(position);
            sighting.family = family;
        }
        let is_each_instances = left_again.contains(&sighting.family.id)
            || (inspection.experience.has_outlived_a_close(&sighting.family)
                && !is_shared_pool(&sighting.family));
        rule_outliving(&mut sighting, is_each_instances, owner);
        inspection.experience.learn_outliving(&sighting.family);
        sightings.push(sighting);
    }
    sightings
}

/// Returns whether every close hook has returned in time.
fn close_instances(inspection: &Inspection) -> bool {
    let mut in_time = true;
    for served in inspection.served {
        in_time &= served.process.release_instances(inspection.tools.grace);
    }
    in_time
}

/// What has failed already needs no second grace period. It is only watched to see whether the close frees it.
fn look_once_closed(inspection: &mut Inspection, alive: &[Sighting]) -> Snapshot {
    let snapshot = inspection.probe.settle(PROMPT.min(inspection.tools.grace), inspection.carried);
    let allowed = inspection.allowed_in(&snapshot);
    let mut awaited = BTreeSet::new();
    for Sighting { family, .. } in inspection.assess(&snapshot) {
        let has_had_its_time = has_failed(&family, alive)
            || is_close_hook(&family)
            || inspection.experience.has_outlived_a_close(&family);
        if !has_had_its_time && !is_shared_pool(&family) && !allowed.contains(&family.id) {
            awaited.insert(family.id);
        }
    }
    if awaited.is_empty() { snapshot } else { inspection.wait_for(&awaited, &snapshot) }
}

fn has_failed(family: &Family, alive: &[Sighting]) -> bool {
    alive.iter().any(|sighting| sighting.family.id == family.id && sighting.standing == Standing::Leak)
}

/// Whether its verdict is known without asking if another instance leaves another.
fn is_decided(inspection: &Inspection, family: &Family, alive: &[Sighting]) -> bool {
    let is_suspect = |it: &Sighting| it.family.id == family.id && it.standing == Standing::Suspect;
    family.is_known_bug()
        || is_close_hook(family)
        || has_failed(family, alive)
        || alive.iter().any(is_suspect)
        || inspection.experience.has_outlived_a_close(family)
}

/// Closes the experiment's instance, and returns the `undecided` families of which that too has left some.
fn left_by_the_experiment(
    inspection: &mut Inspection,
    before: &Snapshot,
    undecided: &BTreeSet<FamilyId>,
) -> BTreeSet<FamilyId> {
    close_instances(inspection);
    let after = inspection.probe.settle(inspection.tools.grace, &tolerating(before));
    // What the experiment left is our doing, so no later step may be blamed for it.
    inspection.carried.carry(&after);
    undecided.iter().filter(|id| count_of(id, &after) > count_of(id, before)).cloned().collect()
}

/// Rules on a sighting as if the close has freed it.
fn rule_freed(sighting: &mut Sighting, calls: &crate::plugins::call_log::CallLog) {
    sighting.ends = Ends::OnClose;
    let fits_a_pool = sighting.family.follows_overlap() && sighting.family.count() <= calls.overlap();
    match sighting.standing {
        Standing::Bounded => sighting.per = Some(Per::Instance),
        Standing::Suspect if fits_a_pool && is_shared_pool(&sighting.family) => {
            sighting.rule(Standing::Bounded, Per::Instance, "there is one for each call that overlapped");
        }
        Standing::Suspect | Standing::Leak => {}
    }
}

fn rule_outliving(sighting: &mut Sighting, is_each_instances: bool, owner: Owner) {
    sighting.ends = Ends::Unknown;
    let family = &sighting.family;
    match sighting.standing {
        _ if is_close_hook(family) => {
            sighting.rule(Standing::Leak, Per::Instance, "the provider's `close` has not returned");
        }
        Standing::Leak => {}
        Standing::Suspect if family.is_known_bug() => sighting.standing = Standing::Leak,
        _ if family.is_known_bug() => rule_known_bug(sighting),
        Standing::Bounded if is_each_instances => {
            sighting.rule(
                Standing::Leak,
                Per::Instance,
                "each instance leaves some, and closing it does not end them",
            );
        }
        Standing::Bounded if is_shared_pool(family) => {
            sighting.rule(Standing::Bounded, Per::Process, "it is a library's pool for the whole process");
        }
        Standing::Bounded if owner == Owner::Test => {
            sighting.rule(
                Standing::Leak,
                Per::Process,
                "it was begun once, and in-process it outlives the test",
            );
        }
        Standing::Bounded => sighting.rule(Standing::Bounded, Per::Process, "another instance left no more"),
        Standing::Suspect if is_shared_pool(family) => {}
        Standing::Suspect if is_each_instances || owner == Owner::Test => sighting.standing = Standing::Leak,
        Standing::Suspect => {}
    }
}

fn is_close_hook(family: &Family) -> bool {
    family.all(|member| member.name == CLOSE_HOOK)
}

fn is_shared_pool(family: &Family) -> bool {
    family.all(|member| member.evidence.shared_pool)
}
