//! The growth step: the same plan again and again, with no Stop in between.

use std::collections::BTreeMap;
use std::time::Duration;

use super::step::Running;
use crate::census::Subject as Watched;
use crate::driver::{Mode, Operation, Wanted};
use crate::report::text::mebibytes;
use crate::report::{Growth, Phase};
use crate::testbed::Halt;

/// For connections to close between rounds. The census at the step's end has the full grace period.
const SETTLE: Duration = Duration::from_millis(100);

/// Allocators take memory in large pieces, so a rise of less than this with each round cannot be told from noise.
const LEAST_BYTES: f64 = 128.0 * 1024.0;
const LEAST_COUNT: f64 = 0.5;

const MEMORY: &str = "memory";

impl Running<'_, '_> {
    pub fn growth(&mut self, rounds: usize, max_bytes_per_round: Option<u64>) -> Result<(), Halt> {
        let mut series = BTreeMap::<(String, String), Vec<u64>>::new();
        for round in 0..rounds {
            if round == 0 {
                self.make_plan(Mode::Normal)?;
            } else {
                self.session.perform(
                    Phase::Plan,
                    Operation::Plan { mode: Mode::Normal, refresh: true, json: Wanted::Never },
                )?;
            }
            let (own, grace) =
                (self.session.providers.in_process_names().join(", "), self.session.census.grace.min(SETTLE));
            for Watched { child, probe, rules } in self.session.subjects() {
                let (name, snapshot) = (child.unwrap_or(&own), probe.settle(grace, rules));
                let counts =
                    snapshot.totals().into_iter().map(|(kind, count)| (kind.to_string(), count as u64));
                for (what, amount) in snapshot
                    .resident_bytes
                    .map(|bytes| (MEMORY.into(), bytes))
                    .into_iter()
                    .chain(counts)
                    .filter(|_| !name.is_empty())
                {
                    series.entry((name.into(), what)).or_insert_with(|| vec![0; rounds])[round] = amount;
                }
            }
        }
        self.check_state();
        self.session.enter(Phase::Census);
        self.report.growth =
            series.into_iter().map(|((provider, what), rounds)| measure(provider, what, rounds)).collect();
        let memory: Vec<_> = self.report.growth.iter().filter(|row| row.what == MEMORY).collect();
        if memory.is_empty() {
            self.session.notes.not_checked.push("the growth of any provider's memory".into());
            if max_bytes_per_round.is_some() {
                self.session
                    .fail("the step limits the growth of memory, but no provider's memory can be measured");
            }
        }
        for row in memory {
            let rise = format!(
                "the memory of {} grows by {} with each plan",
                row.provider,
                mebibytes(row.per_round)
            );
            match max_bytes_per_round {
                Some(most) if row.per_round > most as f64 => {
                    drop(self.session.fail(format!("{rise}, which is over {most} bytes")))
                }
                None if row.grows => self.session.notes.warnings.push(rise),
                _ => {}
            }
        }
        Ok(())
    }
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
    let (per_round, lower_quartile) = (slopes[(slopes.len() - 1) / 2], slopes[slopes.len() / 4]);
    let grows = per_round >= if what == MEMORY { LEAST_BYTES } else { LEAST_COUNT } && lower_quartile > 0.0;
    Growth { provider, what, rounds, per_round, grows }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn grows(mebibytes: impl Iterator<Item = u64>) -> bool {
        measure(String::new(), MEMORY.into(), mebibytes.map(|amount| amount << 20).collect()).grows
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
