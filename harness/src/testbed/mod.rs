//! Runs an engine, its plugins and the census under a deadline.

pub(crate) mod clock;
mod halt;
mod operations;
pub(crate) mod reading;
pub(crate) mod removal;
pub(crate) mod wiring;

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use leakcheck::internal::{Collector, ProcessExt};
use tfacc_value::Json;
use tokio_util::sync::CancellationToken;

use self::clock::Clock;
pub(crate) use self::halt::Halt;
pub(crate) use self::operations::{Ended, Patience};
use crate::case::gate::Identity;
use crate::case::provider::Provider;
use crate::census::{After, Census, Terms};
use crate::driver::{Driver, Places};
use crate::plugins::calls::Calls;
use crate::plugins::launcher::{Children, Launcher};
use crate::plugins::logs::Logs;
use crate::plugins::set::PluginSet;
use crate::plugins::shared_answers::SharedAnswers;
use crate::report::findings::Findings;
use crate::report::progress::{Progress, SharedSecrets};
use crate::report::{About, Document, Failure, Verdict, masking};
use crate::settings::{Engine, Settings};
use crate::store::inventory::Inventory;
use crate::store::remains::Remains;
use crate::store::run_dir::RunDir;
use crate::store::state_file::StateFile;
use crate::store::workspace::Workspace;
use crate::support::event_loop::EventLoop;
use crate::support::guarded;
use crate::view::diff::Show;
use crate::view::document::PlanDocument;
use crate::view::events::Events;
use crate::view::plan::Plan;
use crate::view::state::State;

/// What a testbed is built from.
pub(crate) struct Parts<'a> {
    pub engine: &'a Engine,
    pub settings: &'a Settings,
    pub run: RunDir,
    /// A folder for sockets and temporary files.
    pub scratch: &'a Path,
    pub logs: Logs,
    /// The providers that may run in this process.
    pub linked: Vec<Provider>,
    pub terms: Terms,
    pub collector: Collector,
    pub kill_at_call: Option<usize>,
    pub work_lock: File,
    pub interrupt: CancellationToken,
    pub children: Children,
    /// They lead to the proxy, if the case records or replays.
    pub proxy_variables: BTreeMap<String, String>,
    pub progress: &'static dyn Progress,
    pub answers: SharedAnswers,
}

pub(crate) struct Testbed {
    pub run: RunDir,
    pub clock: Clock,
    pub workspace: Workspace,
    /// Since they were last taken.
    pub findings: Findings,
    pub secrets: SharedSecrets,
    pub progress: &'static dyn Progress,
    pub show: Show,
    pub logs: Logs,
    /// Whether the last operation failed for nothing but `prevent_destroy`.
    pub met_protection: bool,
    /// Whether the plans from the next attachment on may put changes off.
    pub allow_deferral: bool,
    /// Since the step began.
    pub happened: Events,
    /// As the last operation on the case's own state left it.
    state: State,
    events: Rc<EventLoop>,
    driver: Rc<Driver>,
    plugins: PluginSet,
    census: Census,
    identity: Option<Identity>,
    stop_wait: Duration,
}

impl Testbed {
    pub fn new(parts: Parts) -> Result<Self, String> {
        let Parts { engine, settings, run, scratch, logs, interrupt, progress, work_lock, .. } = parts;
        let events = Rc::new(EventLoop::new().map_err(|error| format!("cannot start a runtime: {error}"))?);
        let secrets = SharedSecrets::new(progress);
        let driver =
            Driver::new(engine, Places { run: &run, temporary: scratch, log: logs.path(), work_lock })?;
        let mut calls =
            Calls::new(Inventory::read(&run.inventory())?, engine, secrets.clone(), parts.kill_at_call);
        calls.shared_answers = parts.answers;
        let launcher = Launcher {
            of_this_run: parts.proxy_variables,
            work: run.work(),
            scratch: scratch.into(),
            logs: logs.clone(),
            timeout: settings.start_timeout,
            collector: parts.collector,
            children: parts.children,
        };
        Ok(Self {
            clock: Clock::new(settings.step_timeout, interrupt.clone(), progress),
            workspace: Workspace::open(&run, secrets.clone()),
            findings: Findings::default(),
            secrets,
            progress,
            logs,
            show: Show { sensitive: settings.show_sensitive },
            state: State::new(StateFile::default().shown(), Default::default()),
            driver: Rc::new(driver),
            plugins: PluginSet::new(launcher, calls, parts.linked, Rc::clone(&events)),
            census: Census::new(parts.terms, Rc::clone(&events), interrupt),
            events,
            run,
            met_protection: false,
            allow_deferral: false,
            happened: Events::default(),
            identity: None,
            stop_wait: settings.stop_wait,
        })
    }

    pub fn note(&mut self, failure: Failure) -> Halt {
        self.findings.failures.push(failure);
        Halt::Failed
    }

    /// Fails the current phase. Lines after the first are the detail.
    pub fn fail(&mut self, message: impl AsRef<str>) -> Halt {
        let message = message.as_ref();
        let (summary, detail) = message.split_once('\n').unwrap_or((message, ""));
        self.note(Failure::new(self.clock.phase(), summary).detail(detail))
    }

    pub fn or_fail<T>(&mut self, outcome: Result<T, String>) -> Result<T, Halt> {
        outcome.map_err(|message| self.fail(message))
    }

    /// Runs a user's code. What it leaves behind is no leak of the provider's.
    pub fn as_users_code<T>(&mut self, code: impl FnOnce() -> T) -> T {
        self.calls().note_change();
        self.census.own().exempt_own(code)
    }

    /// Runs a user's hook, and fails if that does.
    pub fn hook<T>(
        &mut self,
        what: &str,
        site: &str,
        hook: impl FnOnce() -> crate::support::Result<T>,
    ) -> Result<T, Halt> {
        let cutoff = self.clock.cutoff();
        let outcome = self.as_users_code(|| cutoff.during(|| guarded(hook)));
        if outcome.is_err() && self.clock.is_time_up() {
            self.time_up();
        }
        let failure = Failure::new(self.clock.phase(), format!("{what} failed")).at(site);
        outcome.map_err(|error| self.note(failure.detail(error)))
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    /// The state, with the progress of the step's actions and the results of its lists.
    pub fn result(&self) -> State {
        self.state.with_events(&self.happened, &self.plugins.typing())
    }

    /// Takes up the state of another workspace, and returns that of the one before.
    pub fn swap_state(&mut self, state: State) -> State {
        std::mem::replace(&mut self.state, state)
    }

    pub fn empty_state(&self) -> State {
        self.state_from(StateFile::default().shown())
    }

    pub fn set_state(&mut self, json: Json) {
        self.state = self.state_from(json);
    }

    /// Takes the state from its file, where no engine can be asked for it.
    pub fn load_state(&mut self) {
        self.set_state(self.run.read_state().unwrap_or_default().shown());
    }

    pub fn state_from(&self, json: Json) -> State {
        self.secrets.with(|secrets| masking::learn(&json, secrets));
        State::new(json, self.plugins.typing())
    }

    pub fn plan_from(&self, json: Json) -> Plan {
        self.secrets.with(|secrets| {
            masking::learn(&json, secrets);
            for name in self.workspace.inspection.sensitive_variables() {
                secrets.add_json(PlanDocument::variable(&json, name));
            }
        });
        Plan::new(json, self.plugins.typing())
    }

    /// A plan or a state as reports hold it.
    pub fn document(&self, json: &Json) -> Option<Document> {
        if self.show.sensitive {
            return Document::new(json);
        }
        let masked = self.secrets.with(|secrets| masking::masked(json, secrets));
        Document::new(masked.as_ref().unwrap_or(json))
    }

    pub fn calls(&self) -> &Calls {
        self.plugins.calls()
    }

    pub fn remains(&self) -> Remains {
        Remains::of(&self.run, &self.calls().inventory())
    }

    /// Fails for each plugin that has ended by itself.
    pub fn report_exits(&mut self) {
        for obituary in self.plugins.remove_exited() {
            let (summary, detail) = obituary.split_once('\n').unwrap_or((&obituary, ""));
            self.note(Failure::new(self.clock.phase(), summary).detail(detail).about(About::Crash));
        }
    }

    /// Keeps what a process has cached from hiding a change that a hook or a step has made behind its back.
    pub fn expect_drift(&self) {
        self.plugins.distrust_processes();
    }

    /// Has the providers validate their configurations again, since a step brings files of its own.
    pub fn expect_other_files(&self) {
        self.plugins.forget_validations();
        self.dismiss_spares();
    }

    /// Has large providers start a process for each of the next `operations`. None but the last may write.
    pub fn start_spares(&self, operations: usize) {
        // No tap sees what a provisioner changes.
        if self.workspace.inspection.provisioners.is_empty() {
            self.dismiss_spares();
            self.plugins.start_spares(operations);
        }
    }

    pub fn dismiss_spares(&self) {
        if self.plugins.may_have_spares() {
            self.events.run(self.plugins.dismiss_spares());
        }
    }

    /// Gives every later operation new processes. Returns whether an earlier one had a used process.
    pub fn stop_reusing_processes(&self) -> bool {
        self.plugins.stop_reusing()
    }

    /// Gives what follows new processes and instances, after an operation that was cut short.
    pub fn start_over(&mut self) {
        self.plugins.start_over();
        self.census.forget_step();
    }

    /// Finds what the step or the teardown has left.
    pub fn take_census(&mut self, after: After) {
        self.clock.enter(crate::report::Phase::Census);
        self.report_exits();
        let time = self.census.time_needed(&self.plugins);
        let findings = self.clock.pause_for(time, || self.census.after_step(&self.plugins, after));
        if findings.leaks.iter().any(|leak| leak.verdict != Verdict::Bounded && !leak.survivor.by_go_sdk) {
            self.calls().shared_answers.withhold();
        }
        self.findings.append(findings);
        self.report_exits();
    }

    /// A warning for each of the case's allowances that has covered nothing.
    pub fn stale_allowances(&self) -> Vec<String> {
        let stale = self.census.stale_allowances().iter();
        stale.map(|allowance| format!("an allowance was never needed\n{allowance}")).collect()
    }
}
