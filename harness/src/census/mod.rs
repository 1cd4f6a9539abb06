//! The census after a step: once before Stop, and once after it.

pub(crate) mod adoption;

use std::collections::BTreeSet;
use std::time::Duration;

use leakcheck::{Allowance, Finding, Judgement, Probe, Process, Rules, Runtime, Verdict};
use rustix::process::{Pid, Signal, kill_process};

use self::adoption::Adoption;
use crate::case::builder::Case;
use crate::plugins::providers::View;
use crate::report::text::leak_summary;
use crate::report::{Ends, Failure, Leak, Phase};
use crate::settings::Settings;
use crate::support::wait::Deadline;
use crate::testbed::Session;

/// Naming a survivor loads debug info, which is slow for a large binary on a busy machine.
pub(crate) const NAMING: Duration = Duration::from_secs(300);

pub(crate) struct Census {
    /// This process: the embedded engine, the proxies, and providers that run in-process.
    pub own: Process,
    pub grace: Duration,
    own_rules: Rules,
    allowances: Vec<Allowance>,
    /// Those that have selected nothing so far.
    stale: Vec<Allowance>,
    strict: bool,
    adoption: Adoption,
}

/// One process that the census looks at.
pub(crate) struct Subject<'a> {
    /// None for this process.
    pub child: Option<&'a str>,
    pub probe: &'a mut dyn Probe,
    pub rules: &'a mut Rules,
}

impl Census {
    pub fn new(runtime: &Runtime, case: &Case, name: &str, settings: &Settings) -> Self {
        let allowances = [&case.allowances[..], &settings.allowances].concat();
        Self {
            own: Process::new([runtime]),
            grace: case.grace.unwrap_or(settings.grace),
            own_rules: Rules::new(allowances.clone()),
            allowances,
            adoption: Adoption::new(settings, name),
            stale: case.allowances.clone(),
            strict: case.strict || settings.strict,
        }
    }

    pub fn fresh_rules(&self) -> Rules {
        Rules::new(self.allowances.clone())
    }

    pub fn stale_allowances(&self) -> impl Iterator<Item = String> {
        self.stale.iter().map(|allowance| format!("an allowance was never needed\n{allowance}"))
    }
}

impl Session<'_> {
    /// This process comes first, since settling it is what closes a CLI's connections to the others.
    pub fn subjects(&mut self) -> Vec<Subject<'_>> {
        let own = Subject { child: None, probe: &mut self.census.own, rules: &mut self.census.own_rules };
        let children = self.providers.children().map(|child| Subject {
            child: Some(&child.name),
            probe: child.view.probe(),
            rules: &mut child.rules,
        });
        [own].into_iter().chain(children).collect()
    }

    /// Notes what has outlived the step. The `last` census may end the providers.
    pub fn take_census(&mut self, last: bool) {
        let (grace, stop_wait) = (self.census.grace, self.job.settings.stop_wait);
        let looks = 2 * self.subjects().len() as u32;
        self.enter_for(
            Phase::Census,
            grace.saturating_mul(looks).saturating_add(stop_wait).saturating_add(NAMING),
        );
        self.note_deaths();

        let before = self.settle_all(false);
        if last {
            self.dump_goroutines();
        }
        let refusals = self.pilot.until(self.providers.stop(), Deadline::after(stop_wait).reached());
        let refusals =
            refusals.unwrap_or_else(|| vec![format!("a provider did not answer Stop within {stop_wait:?}")]);
        refusals.into_iter().for_each(|refusal| drop(self.fail(refusal)));
        self.note_deaths();
        let mut after = self.settle_all(true);

        for (child, before) in before {
            let same =
                after.iter().position(|(other, _)| *other == child).map(|position| after.remove(position).1);
            self.note_findings(before, same);
        }
        self.census.adoption.relax(&mut self.notes.leaks);
        if self.notes.leaks.iter().any(|leak| leak.verdict == Verdict::Failed) {
            self.note(Failure::new(Phase::Census, leak_summary(&self.notes.leaks)));
        }
        let not_checked: BTreeSet<_> = self.notes.not_checked.drain(..).collect();
        self.notes.not_checked.extend(not_checked);
    }

    pub fn note_deaths(&mut self) {
        for death in self.providers.bury() {
            self.fail(death);
        }
    }

    /// What is found after Stop is carried, so that teardown is not blamed for it again.
    fn settle_all(&mut self, stopped: bool) -> Vec<(Option<String>, Judgement)> {
        let (grace, spare_go_sdk, mut not_checked) =
            (self.census.grace, !stopped && !self.census.strict, Vec::new());
        let settle =
            |Subject { child, probe, rules }: Subject| {
                rules.spare_go_sdk = spare_go_sdk;
                let snapshot = probe.settle(grace, rules);
                not_checked.extend(snapshot.not_checked.iter().map(|what| {
                    child.map_or(what.clone(), |name| format!("in the provider {name}, {what}"))
                }));
                let judgement = rules.judge(&snapshot);
                if stopped {
                    rules.carry(&snapshot);
                }
                (child.map(str::to_owned), judgement)
            };
        let settled = self.subjects().into_iter().map(settle).collect();
        self.notes.not_checked.extend(not_checked);
        settled
    }

    fn note_findings(&mut self, before: Judgement, after: Option<Judgement>) {
        let Judgement { findings: lasting, panics, stalls, .. } = after.unwrap_or_else(|| before.clone());
        self.census.stale.retain(|allowance| {
            before.stale.contains(allowance)
                && lasting.iter().all(|finding| !allowance.selector.matches(&finding.survivor))
        });
        let leak = |Finding { survivor, verdict, allowance, .. }, ends| Leak {
            survivor,
            per: None,
            why: String::new(),
            ends,
            verdict,
            allowance,
            baseline: None,
        };
        for mut finding in before.findings {
            let same = lasting.iter().find(|other| other.survivor.key() == finding.survivor.key());
            finding.survivor.count -= same.map_or(0, |same| same.survivor.count.min(finding.survivor.count));
            if finding.survivor.count > 0 {
                self.notes.leaks.push(leak(finding, Ends::OnStop));
            }
        }
        self.notes.leaks.extend(lasting.into_iter().map(|finding| leak(finding, Ends::Never)));
        for panic in panics {
            self.note(Failure::new(Phase::Census, "a task panicked").detail(panic));
        }
        self.notes.warnings.extend(stalls.iter().map(ToString::to_string));
    }

    /// Where a Go child's memory cannot be read, its goroutines show only as it dies.
    fn dump_goroutines(&mut self) {
        let mut judgements = Vec::new();
        for child in self.providers.children() {
            let View::Outside(outside) = &child.view else { continue };
            let Some(pid) = Pid::from_raw(child.plugin.pid().cast_signed()).filter(|_| outside.needs_dump())
            else {
                continue;
            };
            let _ = kill_process(pid, Signal::QUIT);
            child.plugin.wait(self.job.settings.stop_wait);
            let dump = outside.read_dump(&child.plugin.log().text());
            judgements.push(child.rules.judge(&dump));
            self.notes.not_checked.extend(dump.not_checked);
            self.notes.not_checked.push(format!(
                "in the provider {}, whether Stop ends its goroutines: they were read from a SIGQUIT dump",
                child.name
            ));
            child.plugin.kill();
        }
        self.providers.bury();
        for judgement in judgements {
            let mut lasting = judgement.clone();
            lasting.findings.retain(|finding| !finding.survivor.by_go_sdk);
            self.note_findings(judgement, Some(lasting));
        }
    }
}
