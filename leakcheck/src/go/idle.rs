//! The goroutines that are there in every Go plugin, and that no author began.

use std::collections::{BTreeMap, BTreeSet};

use super::goroutine::{Goroutine, MAIN_GOROUTINE};
use super::plugin::{self, Share};

/// Go's own workers start when they are first needed, and then stay. So does its one loop for signals.
const GO_WORKER_CREATORS: [&str; 4] = ["runtime.", "unique.runtime_", "os/signal.Notify.", "os/signal.init"];

/// The goroutines that are neither idle nor in `baseline`.
pub(super) fn beyond(goroutines: Vec<Goroutine>, baseline: &BTreeSet<u64>) -> Vec<Goroutine> {
    let mut rest = less_idle(goroutines, &[plugin::AFTER_HANDSHAKE]);
    rest.retain(|goroutine| !baseline.contains(&goroutine.id));
    rest
}

/// Whether its id and its creator alone show that [`beyond`] leaves it out.
pub(super) fn is_plainly_idle(goroutine: &Goroutine, baseline: &BTreeSet<u64>) -> bool {
    baseline.contains(&goroutine.id) || is_gos(goroutine) || plugin::serves_the_host(goroutine)
}

/// A dump has no baseline, so those of the start-up are known by who began them.
pub(super) fn beyond_start_up(mut goroutines: Vec<Goroutine>) -> Vec<Goroutine> {
    let without_parent = goroutines.extract_if(.., |goroutine| goroutine.parent.is_none()).collect();
    goroutines.retain(|goroutine| goroutine.parent != Some(MAIN_GOROUTINE));
    let mut rest = less_idle(goroutines, &[]);
    for goroutine in less_idle(without_parent, &plugin::AT_START_UP) {
        if !is_begun_by_main_or_init(&goroutine) {
            rest.push(goroutine);
        }
    }
    rest
}

fn is_begun_by_main_or_init(goroutine: &Goroutine) -> bool {
    // A package's `init` functions are numbered.
    let creator = goroutine.creator.function.trim_end_matches(|c: char| c == '.' || c.is_ascii_digit());
    creator == "main.main" || creator.ends_with(".init")
}

pub(super) fn is_gos(goroutine: &Goroutine) -> bool {
    let creator = goroutine.creator.function.as_str();
    goroutine.id == MAIN_GOROUTINE || GO_WORKER_CREATORS.iter().any(|start| creator.starts_with(start))
}

/// Removes Go's own, those that serve the host, and the oldest of each creator that has a share.
fn less_idle(mut goroutines: Vec<Goroutine>, shares: &[Share]) -> Vec<Goroutine> {
    let mut shares: BTreeMap<_, _> = shares.iter().copied().collect();
    goroutines.sort_by_key(|goroutine| goroutine.id);
    let mut rest = Vec::new();
    for goroutine in goroutines {
        if let Some(share @ 1..) = shares.get_mut(goroutine.creator.function.as_str()) {
            *share -= 1;
        } else if !is_gos(&goroutine) && !plugin::serves_the_host(&goroutine) {
            rest.push(goroutine);
        }
    }
    rest
}
