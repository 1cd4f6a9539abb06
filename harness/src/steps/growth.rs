//! The growth step: the calls of one plan again and again, with no Stop in between.

use super::running::{Running, planning};
use crate::check::Subject;
use crate::driver::Mode;
use crate::report::Phase;
use crate::report::text::mebibytes;
use crate::testbed::Halt;

pub(super) fn run(step: &mut Running, rounds: usize, max_bytes_per_round: Option<u64>) -> Result<(), Halt> {
    let (json, growth) = step.testbed.measure_growth(planning(Mode::Normal), rounds)?;
    step.report.growth = growth;
    let plan = step.adopt_plan(json);
    step.check_plan(Subject::Plan, &plan).or_halt()?;
    step.check_state();

    let testbed = &mut *step.testbed;
    testbed.clock.enter(Phase::Census);
    let memory: Vec<_> = step.report.growth.iter().filter(|row| row.is_memory()).collect();
    if memory.is_empty() {
        testbed.findings.not_checked.push("the growth of any provider's memory".into());
        if max_bytes_per_round.is_some() {
            testbed.fail("the step limits the growth of memory, but no provider's memory can be measured");
        }
    }
    for row in memory {
        let rise =
            format!("the memory of {} grows by {} with each plan", row.provider, mebibytes(row.per_round));
        match max_bytes_per_round {
            Some(most) if row.per_round > most as f64 => {
                testbed.fail(format!("{rise}, which is over {most} bytes"));
            }
            None if row.grows => testbed.findings.warnings.push(rise),
            _ => {}
        }
    }
    Ok(())
}
