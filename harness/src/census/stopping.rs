//! Sends Stop after a step has failed, to learn whether its leaks were waiting for that.

use leakcheck::{Kind, Probe, Process, Rules, Snapshot, Verdict};

use super::Tools;
use super::experiment::tolerating;
use super::outside::PROMPT;
use super::subject::subjects;
use crate::plugins::process::PluginProcess;
use crate::plugins::set::PluginSet;
use crate::report::findings::Findings;
use crate::report::{Ends, Failure, Leak, Phase};
use crate::support::wait::Deadline;

/// Returns what went wrong.
pub(super) fn stop<'a>(processes: impl Iterator<Item = &'a PluginProcess>, tools: &Tools) -> Vec<Failure> {
    let mut failures = Vec::new();
    for process in processes {
        match tools.events.until(process.stop(), Deadline::after(tools.stop_wait).reached()) {
            Some(Ok(())) => {}
            Some(Err(error)) => {
                failures.push(Failure::new(Phase::Census, error.summary).detail(error.detail))
            }
            None => {
                let summary =
                    format!("the plugin {} did not answer Stop within {:?}", process.name, tools.stop_wait);
                failures.push(Failure::new(Phase::Census, summary));
            }
        }
    }
    failures
}

/// For the processes of SDK providers. Any other that held a leak has been asked already, and retired.
pub(super) fn learn_what_stop_ends(
    own: &mut Process,
    plugins: &PluginSet,
    tools: &Tools,
    findings: &mut Findings,
) {
    plugins.exempt_from(own);
    for subject in subjects(plugins.served()) {
        if subject.child().is_some_and(|child| !child.keeps_connections_apart()) {
            continue;
        }
        subject.with_probe(own, |probe| {
            let before = probe.snapshot();
            let mut leaks: Vec<_> = findings.leaks.iter_mut().filter(|leak| has(&before, leak)).collect();
            if !leaks.iter().any(|leak| leak.verdict == Verdict::Failed) {
                return;
            }
            findings.failures.extend(stop(subject.served.iter().map(|served| &*served.process), tools));
            let after = wait_for_stop(probe, &before, tools);
            // The SDK marks every task that waits for Stop as a merger. Without one, Stop has ended nothing.
            let stop_was_awaited = count_mergers(&after) < count_mergers(&before);
            for leak in &mut leaks {
                leak.ends = match has(&after, leak) {
                    true => Ends::Never,
                    false if stop_was_awaited => Ends::OnStop,
                    false => Ends::Late,
                };
            }
        });
    }
}

fn wait_for_stop(probe: &mut dyn Probe, before: &Snapshot, tools: &Tools) -> Snapshot {
    let mut others = before.clone();
    others.survivors.retain(|survivor| survivor.kind != Kind::StopMerger);
    probe.settle(tools.grace, &tolerating(&others));
    probe.settle(PROMPT.min(tools.grace), &Rules::default())
}

fn has(snapshot: &Snapshot, leak: &Leak) -> bool {
    snapshot.survivors.iter().any(|survivor| survivor.key() == leak.survivor.key())
}

fn count_mergers(snapshot: &Snapshot) -> usize {
    snapshot.totals().get(&Kind::StopMerger).copied().unwrap_or(0)
}
