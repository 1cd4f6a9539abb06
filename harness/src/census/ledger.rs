//! Adds up the sightings of a step, and gives each its verdict under the user's allowances.

use std::collections::BTreeMap;

use leakcheck::{Allowance, Kind, Rules, Selector, Snapshot, Survivor, Verdict};

use super::lifetime::{Sighting, Standing};
use super::terms::Strictness;
use crate::report::Leak;

/// The findings of one provider, over a whole case.
#[derive(Default)]
pub(super) struct Ledger {
    /// Those of the step under way.
    pub sightings: Vec<Sighting>,
    /// What earlier steps leaked, by key. An allowance bounds all of it, as if one process had run the case.
    leaked: BTreeMap<String, Survivor>,
}

struct Entry {
    leak: Leak,
    standing: Standing,
    /// Whether those of another instance add to these, or are the same ones over again.
    adds_up: bool,
}

impl Ledger {
    /// Ends the step.
    pub fn close(&mut self, allowances: &[Allowance], strictness: Strictness) -> Vec<Leak> {
        let entries = merge(std::mem::take(&mut self.sightings));
        let mut held_against_allowances = self.leaked.clone();
        for (key, entry) in &entries {
            let survivor = &entry.leak.survivor;
            let mut total = survivor.clone();
            total.count += self.leaked.get(key).map_or(0, |earlier| earlier.count);
            // A merger's allowance is for one step.
            if entry.adds_up && survivor.kind != Kind::StopMerger {
                self.leaked.insert(key.clone(), total.clone());
            }
            if entry.standing != Standing::Bounded || allowances.iter().any(|it| singles_out(it, survivor)) {
                held_against_allowances.insert(key.clone(), total);
            }
        }
        let mut snapshot = Snapshot::default();
        snapshot.survivors = held_against_allowances.into_values().collect();
        let findings = Rules::new(allowances.to_vec()).judge(&snapshot).findings;

        let mut leaks = Vec::new();
        for (key, Entry { mut leak, standing, .. }) in entries {
            let finding = findings.iter().find(|finding| finding.survivor.key() == key);
            leak.allowance = finding.and_then(|finding| finding.allowance.clone());
            leak.verdict = match finding {
                Some(finding) if finding.verdict == Verdict::Allowed => Verdict::Allowed,
                _ if standing == Standing::Bounded && leak.allowance.is_none() => Verdict::Bounded,
                _ if leak.survivor.by_go_sdk && strictness == Strictness::Lenient => Verdict::Warned,
                _ => Verdict::Failed,
            };
            leak.survivor.evidence = Default::default();
            leaks.push(leak);
        }
        leaks
    }
}

/// An allowance that names a pool sets its bound. One for a whole kind is not used up by pools.
fn singles_out(allowance: &Allowance, survivor: &Survivor) -> bool {
    !matches!(allowance.selector, Selector::Kind(_)) && allowance.selector.matches(survivor)
}

/// One entry for each key, with the worst standing that any operation gave it.
fn merge(sightings: Vec<Sighting>) -> BTreeMap<String, Entry> {
    let mut entries = BTreeMap::<String, Entry>::new();
    for sighting in sightings {
        let adds_up = match sighting.standing {
            Standing::Bounded => false,
            Standing::Suspect => sighting.family.origins() > 1,
            Standing::Leak => true,
        };
        for survivor in sighting.family.members {
            let key = survivor.key();
            let leak = Leak {
                survivor,
                per: sighting.per,
                why: sighting.why.clone(),
                ends: sighting.ends,
                verdict: Verdict::Failed,
                allowance: None,
                baseline: None,
            };
            let entry = Entry { leak, standing: sighting.standing, adds_up };
            let merged = match entries.remove(&key) {
                Some(earlier) => join(earlier, entry),
                None => entry,
            };
            entries.insert(key, merged);
        }
    }
    entries
}

fn join(earlier: Entry, later: Entry) -> Entry {
    let rank = |entry: &Entry| (entry.standing, entry.leak.survivor.count);
    let (mut kept, other) = if rank(&later) > rank(&earlier) { (later, earlier) } else { (earlier, later) };
    if kept.adds_up && other.standing != Standing::Bounded {
        let survivor = &mut kept.leak.survivor;
        survivor.count += other.leak.survivor.count;
        for (call, count) in other.leak.survivor.during {
            *survivor.during.entry(call).or_default() += count;
        }
        // They told of one instance's share.
        if survivor.details != other.leak.survivor.details || survivor.details.starts_with(char::is_numeric) {
            survivor.details.clear();
        }
    }
    kept
}
