//! Turns survivors into verdicts.
//!
//! Each process is inspected after each operation, while its instance is alive. The step then adds up what its
//! operations left.

mod adoption;
mod experiment;
mod family;
mod growth;
pub(crate) mod hosted;
mod inspection;
pub(crate) mod judgement;
mod ledger;
mod lifetime;
mod outside;
mod stopping;
mod subject;
mod terms;
mod within;

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use leakcheck::internal::ChildExt;
use leakcheck::{Allowance, Probe, Process, Rules, Survivor, Verdict};
use tokio_util::sync::CancellationToken;

use self::adoption::Adoption;
use self::inspection::Inspection;
use self::ledger::Ledger;
use self::lifetime::{Experience, Reads, Sighting};
use self::stopping::stop;
use self::subject::{Subject, subjects};
use self::terms::Strictness;
pub(crate) use self::terms::Terms;
use self::within::Owner;
use crate::plugins::call_log::CallLog;
use crate::plugins::process::{PluginProcess, Role};
use crate::plugins::replay::Served;
use crate::plugins::set::PluginSet;
use crate::report::findings::Findings;
use crate::report::{Failure, Growth};
use crate::support::event_loop::EventLoop;
use crate::support::wait::Deadline;

/// Naming a survivor loads debug info, which is slow for a large binary on a busy machine.
pub(crate) const NAMING: Duration = Duration::from_secs(300);

/// What every look needs.
struct Tools {
    events: Rc<EventLoop>,
    interrupt: CancellationToken,
    grace: Duration,
    stop_wait: Duration,
    allowances: Vec<Allowance>,
    strictness: Strictness,
    reads: Reads,
}

impl Tools {
    /// Runs calls of our own to their end, unless the deadline or an interrupt comes first.
    fn finish(
        &self,
        deadline: Deadline,
        calls: impl Future<Output = Result<(), String>>,
    ) -> Result<(), String> {
        let time_is_up = self.interrupt.run_until_cancelled(deadline.reached());
        match self.events.until(calls, time_is_up) {
            Some(outcome) => outcome,
            None if deadline.passed() => Err("the provider did not answer in time".into()),
            None => Err("interrupted".into()),
        }
    }
}

/// When a step's census is taken.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum After {
    Step,
    /// It ends every child.
    Teardown,
}

pub(crate) struct Census {
    /// This process: the embedded engine, the proxies, and providers that run in-process.
    own: Process,
    tools: Tools,
    /// By a provider's name. This process has the empty one.
    accounts: BTreeMap<String, Account>,
    /// What has been judged in each process that lives on. This one has no id.
    carried: BTreeMap<Option<usize>, Rules>,
    /// All the calls of each process whose goroutines only a dump will show.
    calls_for_dumps: BTreeMap<usize, CallLog>,
    /// The allowances that have selected nothing so far.
    stale: Vec<Allowance>,
    adoption: Adoption,
    findings: Findings,
}

#[derive(Default)]
struct Account {
    experience: Experience,
    ledger: Ledger,
}

impl Census {
    /// Takes the baseline of this process.
    pub fn new(terms: Terms, events: Rc<EventLoop>, interrupt: CancellationToken) -> Self {
        let Terms { grace, stop_wait, allowances, own_allowances, strictness, adoption, reads } = terms;
        Self {
            own: Process::new([&events.runtime]),
            stale: own_allowances,
            tools: Tools { events, interrupt, grace, stop_wait, allowances, strictness, reads },
            adoption,
            accounts: BTreeMap::new(),
            carried: BTreeMap::new(),
            calls_for_dumps: BTreeMap::new(),
            findings: Findings::default(),
        }
    }

    /// The census of this process, to exempt things from.
    pub fn own(&mut self) -> &mut Process {
        &mut self.own
    }

    pub fn stale_allowances(&self) -> &[Allowance] {
        &self.stale
    }

    /// The longest that one census of these plugins may take.
    pub fn time_needed(&self, plugins: &PluginSet) -> Duration {
        let waits = self.tools.grace.saturating_mul(8).saturating_add(self.tools.stop_wait.saturating_mul(2));
        let subjects = 1 + plugins.processes().len() as u32;
        waits.saturating_add(experiment::LIMIT).saturating_mul(subjects).saturating_add(NAMING)
    }

    /// All that is alive now, without waiting.
    pub fn alive(&mut self, plugins: &PluginSet) -> Vec<Survivor> {
        plugins.exempt_from(&mut self.own);
        let mut alive = Vec::new();
        for subject in subjects(plugins.served()).iter().filter(|subject| !subject.served.is_empty()) {
            alive.extend(subject.with_probe(&mut self.own, |probe| probe.snapshot().survivors));
        }
        alive
    }

    /// Inspects each process that the operation has called. What it finds is kept for the end of the step.
    pub fn after_operation(&mut self, plugins: &PluginSet) {
        for subject in subjects(plugins.end_operation()) {
            let was_used = |served: &Served| !served.calls.is_empty() || served.process.is_spent();
            let has_provider = |served: &Served| served.process.role == Role::Provider && was_used(served);
            // A CLI's connections to a child end only once the proxy in this process has seen them close.
            let has_proxies = subject.child().is_none() && plugins.calls().proxied;
            if has_proxies || subject.served.iter().any(has_provider) {
                self.inspect(&subject, plugins);
            }
        }
    }

    /// Returns all that the step has left.
    pub fn after_step(&mut self, plugins: &PluginSet, after: After) -> Findings {
        // A close hook, a provisioner or the engine may have left something since the last inspection.
        for subject in subjects(plugins.end_operation()) {
            let may_have_changed = |child: &PluginProcess| {
                child.keeps_connections_apart()
                    || child.role == Role::Provisioner
                    || !subject.calls().is_empty()
            };
            if subject.child().is_none_or(may_have_changed) {
                self.inspect(&subject, plugins);
            }
        }
        let ending = if after == After::Teardown { plugins.processes() } else { plugins.end_step() };
        for subject in subjects(plugins.served()) {
            if subject.child().is_some_and(|child| ending.iter().any(|other| other.id == child.id)) {
                self.dump_if_needed(&subject, plugins);
            }
        }
        let mut findings = self.close_accounts();
        self.adoption.relax(&mut findings.leaks);
        if findings.leaks.iter().any(|leak| leak.verdict == Verdict::Failed) {
            findings.failures.push(Failure::of_leaks(&findings.leaks));
            stopping::learn_what_stop_ends(&mut self.own, plugins, &self.tools, &mut findings);
        }
        for process in plugins.processes() {
            if process.is_spent() || ending.iter().any(|other| other.id == process.id) {
                self.tools.events.run(plugins.retire(&process));
            }
        }
        findings
    }

    /// Drops what was found in a step that was cut short, which has no census.
    pub fn forget_step(&mut self) {
        self.findings = Findings::default();
        for account in self.accounts.values_mut() {
            account.ledger.sightings.clear();
        }
    }

    /// Repeats the calls of the plan that has just been made, in place of its inspection.
    pub fn growth(
        &mut self,
        plugins: &PluginSet,
        rounds: usize,
        deadline: Deadline,
    ) -> Result<Vec<Growth>, String> {
        plugins.exempt_from(&mut self.own);
        let mut served = plugins.served();
        served.retain(|served| !served.calls.is_empty());
        let mut rows = Vec::new();
        for subject in subjects(served).iter().filter(|subject| !subject.served.is_empty()) {
            let measure = |probe: &mut dyn Probe| {
                growth::of_process(probe, &subject.served, rounds, deadline, &self.tools)
            };
            rows.extend(subject.with_probe(&mut self.own, measure)?);
        }
        rows.sort_by(|a, b| a.provider.cmp(&b.provider));
        Ok(rows)
    }

    fn inspect(&mut self, subject: &Subject, plugins: &PluginSet) {
        let Some(process) = subject.child() else {
            plugins.exempt_from(&mut self.own);
            self.judge(subject, |inspection| within::inspect(inspection, Owner::Test));
            return;
        };
        let must_retire = if process.keeps_connections_apart() {
            self.judge(subject, |inspection| within::inspect(inspection, Owner::Provider));
            process.is_spent()
        } else {
            self.judge(subject, outside::inspect) > 0 || process.is_spent()
        };
        if let Some(child) = process.child() {
            let mut view = child.view();
            view.outside.forget_calls();
            if view.outside.needs_dump() {
                self.calls_for_dumps.entry(process.id).or_default().extend(&subject.calls());
            }
        }
        // One that has ended by itself stays, to be reported.
        if must_retire && !process.has_exited() {
            self.dump_if_needed(subject, plugins);
            self.tools.events.run(plugins.retire(process));
        }
    }

    fn dump_if_needed(&mut self, subject: &Subject, plugins: &PluginSet) {
        let [served] = &subject.served[..] else { return };
        let Some(child) = served.process.child() else { return };
        let Some(calls) = self.calls_for_dumps.remove(&served.process.id) else { return };
        let whole_life = Served { process: served.process.clone(), schemas: served.schemas.clone(), calls };
        self.judge(&Subject { served: vec![whole_life] }, |inspection| {
            outside::inspect_dump(inspection, child)
        });
        plugins.kill(&served.process);
    }

    /// Runs one kind of inspection, and books its sightings. Returns how many there were.
    fn judge(&mut self, subject: &Subject, inspect: impl FnOnce(&mut Inspection) -> Vec<Sighting>) -> usize {
        let child = subject.child();
        let name = child.map(|child| child.name.clone()).unwrap_or_default();
        let account = self.accounts.entry(name).or_default();
        let (sightings, mut findings) = subject.with_probe(&mut self.own, |probe| {
            let mut inspection = Inspection {
                probe,
                served: &subject.served,
                calls: subject.calls(),
                carried: self.carried.entry(child.map(|child| child.id)).or_default(),
                experience: &mut account.experience,
                tools: &self.tools,
                findings: Findings::default(),
            };
            (inspect(&mut inspection), inspection.findings)
        });
        if let Some(child) = child {
            for what in &mut findings.not_checked {
                *what = format!("in the provider {}, {what}", child.name);
            }
        }
        self.findings.append(findings);
        let count = sightings.len();
        account.ledger.sightings.extend(sightings);
        count
    }

    fn close_accounts(&mut self) -> Findings {
        let mut findings = std::mem::take(&mut self.findings);
        for Account { experience, ledger } in self.accounts.values_mut() {
            for sighting in &mut ledger.sightings {
                experience.reconsider(sighting);
            }
            findings.leaks.extend(ledger.close(&self.tools.allowances, self.tools.strictness));
        }
        for leak in &findings.leaks {
            self.stale.retain(|allowance| !allowance.selector.matches(&leak.survivor));
        }
        findings
    }
}
