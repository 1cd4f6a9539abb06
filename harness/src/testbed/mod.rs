//! One case's engine, providers and census, and running an operation on them under a deadline.

use std::pin::{Pin, pin};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use leakcheck::Probe;
use tfacc_value::Json;
use tokio_util::sync::CancellationToken;

use crate::case::builder::Case;
use crate::case::config::{Config, Variables};
use crate::case::gate::Identity;
use crate::census::{Census, NAMING};
use crate::driver::{Driver, Operation, Outcome, diagnostics};
use crate::plugins::calls::{Calls, InFlight};
use crate::plugins::logs::Logs;
use crate::plugins::providers::Providers;
use crate::report::progress::Stage;
use crate::report::{DiagnosticReport, Document, Failure, Leak, Phase};
use crate::store::journal;
use crate::store::run_dir::RunDir;
use crate::store::workspace::Workspace;
use crate::support::event_loop::Pilot;
use crate::support::guarded;
use crate::support::wait::{Deadline, pauses};
use crate::view::plan::Plan;
use crate::view::state::State;
use crate::worker::link;
use crate::worker::messages::{Event, Job};

/// Why a step or a teardown went no further.
#[derive(Debug, PartialEq)]
pub(crate) enum Halt {
    /// The engine gave errors, which the step may have expected.
    Errors(Phase),
    /// The reason is among the notes.
    Failed,
    Skipped(String),
    /// A call will not return, so this process cannot go on.
    Stuck,
}

/// What has been found since the last report.
#[derive(Default)]
pub(crate) struct Notes {
    pub failures: Vec<Failure>,
    pub warnings: Vec<String>,
    pub diagnostics: Vec<DiagnosticReport>,
    pub leaks: Vec<Leak>,
    pub not_checked: Vec<String>,
}

impl Notes {
    pub fn take(&mut self) -> Self {
        std::mem::take(self)
    }
}

pub(crate) struct Session<'a> {
    pub job: &'static Job,
    pub case: &'a Case,
    pub run: RunDir,
    pub pilot: Rc<Pilot>,
    pub driver: Rc<Driver>,
    pub calls: Arc<Calls>,
    pub logs: Logs,
    pub providers: Providers,
    pub census: Census,
    pub workspace: Workspace,
    pub notes: Notes,
    /// As the last operation on the case's own state left it.
    pub state: State,
    /// As it was before each destroy step.
    pub destroyed: Vec<State>,
    /// What a provider created and the engine did not store. It stays in the journal, for teardown.
    pub dropped: Vec<journal::Created>,
    /// That of the latest step which expected no error, for steps that have none.
    pub inherited: Option<(Config, Variables)>,
    /// Whether a deadline or an interrupt has ended an operation.
    pub cut_short: bool,
    pub ran_every_step: bool,
    pub phase: Phase,
    stage: Stage,
    deadline: Deadline,
    /// The deadline, in words.
    limit: String,
    identity: Option<Identity>,
}

impl<'a> Session<'a> {
    pub fn new(job: &'static Job, case: &'a Case) -> Result<Self, String> {
        let run = RunDir(job.directory.clone());
        let logs = Logs::open(&job.name)?;
        std::env::set_current_dir(run.work())
            .map_err(|error| format!("cannot enter {}: {error}", run.work().display()))?;
        let pilot = Rc::new(Pilot::new().map_err(|error| format!("cannot start a runtime: {error}"))?);
        Ok(Self {
            job,
            case,
            driver: Rc::new(Driver::new(&job.engine, &run, &job.sockets, logs.path())?),
            calls: Arc::new(Calls::new(
                run.clone(),
                case.kill_at_call.filter(|_| !job.recover),
                job.engine.cli.is_some(),
            )),
            logs,
            providers: Providers::default(),
            workspace: Workspace::open(&run),
            census: Census::new(&pilot.runtime, case, &job.name, &job.settings),
            pilot,
            run,
            notes: Notes::default(),
            state: State::new(crate::store::state_file::StateFile::default().shown(), Default::default()),
            destroyed: Vec::new(),
            dropped: Vec::new(),
            inherited: None,
            cut_short: false,
            ran_every_step: false,
            phase: Phase::Setup,
            stage: Stage::Starting,
            deadline: Deadline::after(job.settings.step_timeout),
            limit: format!(
                "the time of {} for starting",
                humantime::format_duration(job.settings.step_timeout)
            ),
            identity: None,
        })
    }

    pub fn begin(&mut self, stage: Stage, deadline: Deadline, limit: String) {
        (self.stage, self.deadline, self.limit) = (stage, deadline, limit);
        self.enter(Phase::Setup);
    }

    pub fn enter(&mut self, phase: Phase) {
        self.enter_for(phase, self.deadline.left());
    }

    /// For a phase that has waits of its own, whatever the deadline.
    pub fn enter_for(&mut self, phase: Phase, limit: Duration) {
        self.phase = phase;
        link::send(Event::Entered(self.stage, phase, limit));
    }

    pub fn note(&mut self, failure: Failure) -> Halt {
        self.notes.failures.push(failure);
        Halt::Failed
    }

    /// Fails the current phase. Lines after the first are the detail.
    pub fn fail(&mut self, message: impl AsRef<str>) -> Halt {
        let (summary, detail) = message.as_ref().split_once('\n').unwrap_or((message.as_ref(), ""));
        self.note(Failure::new(self.phase, summary).detail(detail))
    }

    pub fn or_fail<T>(&mut self, outcome: Result<T, String>) -> Result<T, Halt> {
        outcome.map_err(|message| self.fail(message))
    }

    /// Runs a user's code. What it leaves behind is no leak of the provider's.
    pub fn hook<T>(
        &mut self,
        what: &str,
        site: &str,
        hook: impl FnOnce() -> crate::support::Result<T>,
    ) -> Result<T, Halt> {
        let outcome = self.census.own.exempt(|| guarded(hook));
        outcome.map_err(|error| {
            self.note(Failure::new(self.phase, format!("{what} failed")).detail(error).at(site))
        })
    }

    pub fn identity(&mut self) -> Result<Identity, Halt> {
        if self.identity.is_none() {
            let driver = Rc::clone(&self.driver);
            let identity = self.wait_for(driver.identity(), &CancellationToken::new())?;
            self.identity = Some(self.or_fail(identity)?);
        }
        self.identity.clone().ok_or(Halt::Failed)
    }

    /// Ends at the deadline, and outside teardown also at an interrupt.
    pub fn time_is_up(&self) -> impl Future<Output = ()> + use<> {
        let (deadline, tearing_down) = (self.deadline, self.stage == Stage::Teardown);
        async move {
            tokio::select! {
                () = deadline.reached() => {}
                () = link::interrupt().cancelled(), if !tearing_down => {}
            }
        }
    }

    pub fn is_time_up(&self) -> bool {
        self.deadline.passed() || (self.stage != Stage::Teardown && link::interrupt().is_cancelled())
    }

    /// Fails, saying what was still going on.
    pub fn time_up(&mut self) -> Halt {
        self.cut_short = true;
        let interrupted = !self.deadline.passed();
        let summary = if interrupted { "interrupted".into() } else { format!("{} ran out", self.limit) };
        let mut detail: String =
            self.calls_in_flight().iter().map(|call| format!("still running: {call}\n")).collect();
        if !interrupted && !detail.is_empty() {
            self.enter_for(self.phase, NAMING);
            let in_process = !self.providers.in_process_names().is_empty();
            let mut alive = if in_process { self.census.own.snapshot().survivors } else { Vec::new() };
            alive.extend(self.providers.children().flat_map(|child| child.probe().snapshot().survivors));
            detail.extend(alive.iter().map(|survivor| format!("\n{survivor}\n")));
        }
        self.note(Failure::new(self.phase, summary).detail(detail))
    }

    pub fn calls_in_flight(&self) -> Vec<InFlight> {
        self.calls.in_flight(|| self.driver.underway())
    }

    /// Runs `work` to its end. If time is up first, it is stopped and the result is a halt.
    pub fn wait_for<T>(
        &mut self,
        work: impl Future<Output = T>,
        stop: &CancellationToken,
    ) -> Result<T, Halt> {
        let mut work = pin!(work);
        if self.is_time_up() {
            return Err(self.time_up());
        }
        if let Some(outcome) = self.pilot.until(work.as_mut(), self.time_is_up()) {
            return Ok(outcome);
        }
        self.time_up();
        self.wind_down(work, stop).and(Err(Halt::Failed))
    }

    /// Stops `work` as Ctrl-C does, and gives it the time to end that the settings allow.
    pub fn wind_down<T>(
        &mut self,
        work: Pin<&mut impl Future<Output = T>>,
        stop: &CancellationToken,
    ) -> Result<T, Halt> {
        let limit = self.job.settings.stop_wait;
        self.enter_for(self.phase, limit);
        self.stop_within(limit, work, stop).ok_or_else(|| {
            let calls: String =
                self.calls_in_flight().iter().map(|call| format!("\nstill running: {call}")).collect();
            self.fail(format!(
                "the run did not end within {} of Stop, and was killed{calls}",
                humantime::format_duration(limit)
            ));
            Halt::Stuck
        })
    }

    pub fn stop_within<T>(
        &self,
        limit: Duration,
        work: impl Future<Output = T>,
        stop: &CancellationToken,
    ) -> Option<T> {
        let earlier = self.calls.ids();
        stop.cancel();
        // A Stop can overtake the call that it is meant for, and then cancels nothing.
        let repeating = async {
            for pause in pauses().skip(6) {
                tokio::time::sleep(pause).await;
                if self.calls.any_in_flight(&earlier) {
                    self.providers.stop().await;
                }
            }
        };
        self.pilot.until(work, async { tokio::time::timeout(limit, repeating).await })
    }

    /// Runs an operation, and returns its JSON. Errors halt.
    pub fn perform(&mut self, phase: Phase, operation: Operation) -> Result<Option<Json>, Halt> {
        self.enter(phase);
        let (driver, stop) = (Rc::clone(&self.driver), CancellationToken::new());
        let mut outcome = None;
        let waited = self.wait_for(async { outcome = Some(driver.perform(operation, &stop).await) }, &stop);
        let absorbed = outcome.map_or(Ok(None), |outcome| self.absorb(outcome));
        waited.and(absorbed)
    }

    /// Takes note of how an operation ended.
    pub fn absorb(&mut self, outcome: Outcome) -> Result<Option<Json>, Halt> {
        let (failed, seen) = (outcome.failed(), self.calls.take_seen());
        if !outcome.crashed && !outcome.diagnostics.iter().any(diagnostics::is_about_saving_state) {
            journal::settle(&self.run, failed, &mut self.dropped);
        }
        for diagnostic in outcome.diagnostics {
            let report = diagnostics::report(diagnostic, &seen.attributes);
            if !self.notes.diagnostics.contains(&report) {
                self.notes.diagnostics.push(report);
            }
        }
        self.notes.warnings.extend(seen.warnings);
        match outcome.json {
            _ if outcome.crashed => Err(self.fail("the engine crashed")),
            _ if failed => Err(Halt::Errors(self.phase)),
            json => Ok(json),
        }
    }

    pub fn plan_from(&self, json: Json) -> Plan {
        link::with_secrets(|secrets| {
            secrets.learn(&json);
            self.workspace.scan.sensitive_variables().for_each(|name| {
                secrets.add_json(crate::view::document::PlanDocument::variable(&json, name))
            });
        });
        Plan::new(json, self.providers.typing())
    }

    pub fn state_from(&self, json: Json) -> State {
        link::with_secrets(|secrets| secrets.learn(&json));
        State::new(json, self.providers.typing())
    }

    pub fn set_state(&mut self, json: Json) {
        self.state = self.state_from(json);
    }

    /// Reads the state after an operation that may have changed it and ended as `outcome` says.
    pub fn reread_state<T>(&mut self, outcome: Result<T, Halt>) -> Result<(), Halt> {
        let noted = self.notes.diagnostics.len();
        let shown = match outcome {
            Err(Halt::Stuck) => Ok(None),
            _ if self.cut_short => Ok(None),
            _ => self.perform(self.phase, Operation::ShowState),
        };
        if outcome.is_err() {
            // Whatever broke the operation may break `show` too, and has been said already.
            self.notes.diagnostics.truncate(noted);
        }
        match shown {
            Ok(Some(json)) => self.set_state(json),
            _ => {
                self.set_state(self.run.read_state().unwrap_or_default().shown());
                if shown == Err(Halt::Stuck) || outcome.is_ok() {
                    return shown.map(drop);
                }
            }
        }
        outcome.map(drop)
    }

    /// A plan or a state as reports hold it.
    pub fn document(&self, json: &Json) -> Option<Document> {
        let masked = (!self.job.settings.show_sensitive)
            .then(|| link::with_secrets(|secrets| secrets.scrubber().masked(json)));
        Document::new(masked.flatten().as_ref().unwrap_or(json))
    }
}
