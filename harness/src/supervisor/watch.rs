//! Follows the workers of one run, and builds its report from what they say and from how they end.

use std::fs::File;
use std::process::ExitStatus;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use super::answers;
use super::process::{News, Worker};
use super::signals::Subscription;
use crate::case::builder::Case;
use crate::recording::diversion::Diversion;
use crate::report::log::readable;
use crate::report::progress::Event;
use crate::report::progress::Stage;
use crate::report::secrets::Secrets;
use crate::report::{CaseReport, Failure, Phase, Status, StepReport};
use crate::settings::Settings;
use crate::steps::case_run::Purpose;
use crate::store::remains::Remains;
use crate::store::run_dir::{Record, RunDir};
use crate::support::environment::variable;
use crate::support::wait::{Deadline, poll_until};
use crate::worker::LOG_START;
use crate::worker::messages::Job;

/// The time for a worker to do what it must once its own waits have run out.
const MARGIN: Duration = Duration::from_secs(10);

/// The time for a CLI to save its state and exit, once the worker and the providers are gone.
const CLI_WAIT: Duration = Duration::from_secs(60);

pub(super) struct Watcher<'a> {
    run: &'a RunDir,
    record: &'a Record,
    settings: &'a Settings,
    case: Option<&'a Case>,
    progress: &'a dyn Fn(&str),
    report: &'a mut CaseReport,
    secrets: Secrets,
    /// Where its workers send their HTTP traffic.
    pub diversion: Option<Diversion>,
    /// None until the worker has reached its case.
    position: Option<(Stage, Phase)>,
}

enum Ending {
    Done,
    GaveUp,
    Died,
    Overdue,
    IgnoredInterrupt,
}

impl<'a> Watcher<'a> {
    pub fn new(
        run: &'a RunDir,
        record: &'a Record,
        settings: &'a Settings,
        case: Option<&'a Case>,
        progress: &'a dyn Fn(&str),
        report: &'a mut CaseReport,
    ) -> Self {
        let secrets = Secrets::of_texts(&record.environment_values);
        Self { run, record, settings, case, progress, report, secrets, diversion: None, position: None }
    }

    /// Runs the case, and has another worker tear it down if the first does not.
    pub fn run(&mut self) {
        if !self.follow(Purpose::Run) {
            self.recover();
        }
    }

    /// Starts a worker and follows it to its end. Returns whether it did all its work.
    fn follow(&mut self, purpose: Purpose) -> bool {
        let mut settings = self.settings.for_worker(&self.record.name, &self.record.engine, self.record.seed);
        if let Some(case) = self.case {
            settings.yield_to(&case.allowances);
        }
        let job = Job {
            name: self.record.name.clone(),
            recover: purpose == Purpose::Recover,
            engine: self.record.engine.clone(),
            settings,
            directory: self.run.0.clone(),
            sockets: self.record.sockets.clone(),
            recipe: self.record.launcher.recipe.clone(),
            diversion: self.diversion.clone(),
            answers: answers::all(),
        };
        let (sender, news) = mpsc::channel();
        let mut worker = match Worker::spawn(self.record, &job, sender.clone()) {
            Ok(worker) => worker,
            Err(error) => {
                let program = self.record.launcher.program.display();
                self.report
                    .failures
                    .push(Failure::new(Phase::Setup, format!("cannot start {program}: {error}")));
                return false;
            }
        };
        let _subscription = Subscription::new(self.run.0.clone(), sender);
        self.position = None;
        let ending = self.listen(&worker, &news, purpose);
        let (status, output) = worker.end();
        // What a test runner prints before it reaches the case is noise, unless it never does.
        let log = output.split_once(LOG_START).map_or(&*output, |(_, log)| log);
        self.report.log.push_str(log);
        match ending {
            Ending::Done => return true,
            Ending::GaveUp => {}
            Ending::Died => self.blame(&death(status), purpose),
            Ending::IgnoredInterrupt => self.blame("did not stop when interrupted, and was killed", purpose),
            Ending::Overdue => self.blame("was still busy long after its deadline, and was killed", purpose),
        }
        false
    }

    fn listen(&mut self, worker: &Worker, news: &mpsc::Receiver<News>, purpose: Purpose) -> Ending {
        let slack = self.settings.stop_wait.saturating_add(MARGIN);
        let mut deadline = Deadline::after(self.settings.step_timeout.saturating_add(slack));
        let mut interrupted: Option<Deadline> = None;
        let mut interrupt_owed = false;
        loop {
            let tearing_down =
                purpose == Purpose::Recover || matches!(self.position, Some((Stage::Teardown, _)));
            let cut_short = interrupted.filter(|_| !tearing_down);
            match news.recv_timeout(cut_short.map_or(deadline, |sooner| sooner.min(deadline)).left()) {
                Ok(News::Event(Event::Done)) => {
                    // A test built for coverage writes its counts as it exits.
                    let _ = news.recv_timeout(MARGIN);
                    return Ending::Done;
                }
                Ok(News::Event(Event::GaveUp)) => return Ending::GaveUp,
                Ok(News::Event(Event::Entered(stage, phase, limit))) => {
                    deadline = Deadline::after(limit.saturating_add(slack));
                    self.enter(stage, phase);
                }
                Ok(News::Event(event)) => self.note(event),
                Ok(News::Interrupt) => {
                    interrupted = Some(Deadline::after(slack));
                    interrupt_owed = true;
                }
                Ok(News::Closed) | Err(RecvTimeoutError::Disconnected) => return Ending::Died,
                Err(RecvTimeoutError::Timeout) if cut_short.is_some() => return Ending::IgnoredInterrupt,
                Err(RecvTimeoutError::Timeout) => return Ending::Overdue,
            }
            // Not before the worker has spoken, or the byte could land in the middle of its job.
            if self.position.is_some() && std::mem::take(&mut interrupt_owed) {
                worker.interrupt();
            }
        }
    }

    fn enter(&mut self, stage: Stage, phase: Phase) {
        self.position = Some((stage, phase));
        (self.progress)(&match stage {
            Stage::Starting => "starting".into(),
            Stage::Step(index) => format!("step {}/{}: {phase}", index + 1, self.report.step_count),
            Stage::Teardown => format!("teardown: {phase}"),
        });
    }

    fn note(&mut self, event: Event) {
        match event {
            Event::Secrets(secrets) => {
                for secret in secrets {
                    self.secrets.add(secret);
                }
            }
            Event::UsedSeed => self.report.seed = Some(self.record.seed),
            Event::Started(name) => {
                if !self.report.providers.contains(&name) {
                    self.report.providers.push(name);
                }
            }
            Event::Step(step) => self.report.steps.push(*step),
            Event::Found(state) => {
                if let Some(step) = self.report.steps.last_mut() {
                    step.state.get_or_insert(state);
                }
            }
            Event::Skipped(reason) => self.report.reason = Some(reason),
            Event::Failed(failure) => self.report.failures.push(failure),
            Event::Warned(warning) => self.report.warnings.push(warning),
            Event::Covered(coverage) => self.report.coverage.merge(coverage),
            Event::Answered(answer) => answers::keep(answer),
            Event::TornDown(mut teardown) => {
                // An earlier worker may have failed at it.
                teardown.failures.splice(..0, self.report.teardown.failures.drain(..));
                self.report.teardown = *teardown;
            }
            Event::Entered(..) | Event::Done | Event::GaveUp => {}
        }
    }

    /// Records that the worker `what`, against whatever it was doing.
    fn blame(&mut self, what: &str, purpose: Purpose) {
        let Some((stage, phase)) = self.position else {
            let failure =
                Failure::new(Phase::Setup, format!("the case's process {what} before it reached the case"));
            let help = "It is this test, started again. A case must be run from the test's own thread, and the test must take the same course each time.";
            return self.report.failures.push(failure.detail(help));
        };
        let failure = Failure::new(phase, format!("the case's process {what}"));
        match (stage, self.case) {
            (Stage::Step(index), Some(case))
                if index == self.report.steps.len() && index < case.steps.len() =>
            {
                let step = StepReport {
                    status: Status::Failed,
                    failures: vec![failure],
                    ..case.steps[index].blank_report(index)
                };
                self.report.steps.push(step);
            }
            _ if purpose == Purpose::Recover || stage == Stage::Teardown => {
                self.report.teardown.failures.push(failure)
            }
            _ => self.report.failures.push(failure),
        }
    }

    /// Tears down with a new worker, and so with new providers.
    pub fn recover(&mut self) {
        let released = || match File::open(self.run.work_lock()) {
            Ok(lock) => lock.try_lock().ok(),
            // No worker got as far as making it.
            Err(_) => Some(()),
        };
        let began = Instant::now();
        if poll_until(Deadline::after(CLI_WAIT), released).is_none() {
            let summary =
                format!("waited {:.0?} for the run's engine to exit, and it still runs", began.elapsed());
            return self.report.teardown.failures.push(Failure::new(Phase::Destroy, summary));
        }
        // With a backend, the copy of the state may be behind.
        if self.nothing_remains() && !self.run.pulled_state().exists() {
            self.report.teardown.status = Status::Passed;
        } else {
            self.follow(Purpose::Recover);
        }
    }

    fn nothing_remains(&self) -> bool {
        Remains::on_disk(self.run).objects.is_empty()
    }

    /// Returns the secrets that the workers have told of.
    pub fn finish(self) -> Secrets {
        if !self.report.teardown.failures.is_empty() {
            self.report.teardown.status = Status::Failed;
        }
        let asked_for = variable("TF_LOG").is_some();
        if !asked_for && self.report.all_failures().next().is_none() && self.nothing_remains() {
            self.report.log.clear();
        }
        self.report.log = readable(&self.report.log);
        if !self.settings.show_sensitive {
            self.secrets.scrubber().scrub_report(self.report);
        }
        self.secrets
    }
}

fn death(status: Option<ExitStatus>) -> String {
    status.map_or_else(|| "ended".into(), |status| format!("ended ({status})"))
}
