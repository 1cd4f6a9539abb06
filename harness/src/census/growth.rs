//! Measures what grows when the calls of one plan are made again and again.

use std::collections::BTreeMap;
use std::time::Duration;

use leakcheck::{Probe, Rules};

use super::Tools;
use crate::plugins::replay::{Choice, Replay, Served};
use crate::report::Growth;
use crate::support::wait::Deadline;

/// For connections to close between rounds. The census at the step's end has the full grace period.
const SETTLE: Duration = Duration::from_millis(100);

/// Allocators take memory in large pieces, so a rise of less than this with each round cannot be told from noise.
const LEAST_BYTES: f64 = 128.0 * 1024.0;
const LEAST_COUNT: f64 = 0.5;

/// The rows of one process. The first round is the plan that `served` has just answered.
pub(super) fn of_process(
    probe: &mut dyn Probe,
    served: &[Served],
    rounds: usize,
    deadline: Deadline,
    tools: &Tools,
) -> Result<Vec<Growth>, String> {
    let mut series = BTreeMap::<String, Vec<u64>>::new();
    for round in 0..rounds {
        for one in served {
            if round > 0 {
                tools.finish(deadline, repeat_plan(one))?;
            }
            one.process.release_instances(tools.grace);
        }
        let snapshot = probe.settle(tools.grace.min(SETTLE), &Rules::default());
        let mut record = |what: String, amount: u64| {
            series.entry(what).or_insert_with(|| vec![0; rounds])[round] = amount;
        };
        if let Some(bytes) = snapshot.resident_bytes {
            record(Growth::MEMORY.into(), bytes);
        }
        for (kind, count) in snapshot.totals() {
            record(kind.to_string(), count as u64);
        }
    }
    let names: Vec<_> = served.iter().map(|served| served.process.name.as_str()).collect();
    Ok(series.into_iter().map(|(what, rounds)| measure(names.join(", "), what, rounds)).collect())
}

async fn repeat_plan(served: &Served) -> Result<(), String> {
    let mut replay = Replay::default();
    replay.connect(served, &Choice::ALL).await?;
    replay.round().await?;
    replay.close().await;
    Ok(())
}

/// Takes the median of slopes over half the run, which a garbage collector's saw teeth do not sway.
fn measure(provider: String, what: String, rounds: Vec<u64>) -> Growth {
    let warm = &rounds[rounds.len() / 3..];
    let span = (warm.len() / 2).max(1);
    let mut slopes: Vec<_> = warm
        .iter()
        .zip(&warm[span..])
        .map(|(early, late)| (*late as f64 - *early as f64) / span as f64)
        .collect();
    slopes.sort_by(f64::total_cmp);
    let per_round = slopes[(slopes.len() - 1) / 2];
    let lower_quartile = slopes[slopes.len() / 4];
    let least = if what == Growth::MEMORY { LEAST_BYTES } else { LEAST_COUNT };
    let grows = per_round >= least && lower_quartile > 0.0;
    Growth { provider, what, rounds, per_round, grows }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn grows(mebibytes: impl Iterator<Item = u64>) -> bool {
        measure(String::new(), Growth::MEMORY.into(), mebibytes.map(|amount| amount << 20).collect()).grows
    }

    #[test]
    fn a_steady_rise_is_growth_also_under_saw_teeth() {
        assert!(grows(10..14));
        assert!(grows((0..30).map(|round| 10 + round + 3 * (round % 4))));
    }

    #[test]
    fn warming_up_and_saw_teeth_are_not() {
        assert!(!grows((0..30).map(|round| 10 + 5 * round.min(8))));
        assert!(!grows((0..30).map(|round| 10 + 3 * (round % 4))));
    }
}
