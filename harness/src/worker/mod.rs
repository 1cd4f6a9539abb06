//! The process that runs one case on one engine.

pub(crate) mod fingerprint;
pub(crate) mod link;
pub(crate) mod messages;

use std::io::Write;

use self::messages::{Event, Job};
use crate::case::builder::Case;
use crate::case::gate::Barred;
use crate::check::History;
use crate::report::progress::Stage;
use crate::report::{Failure, Phase, Status};
use crate::steps::{step, teardown};
use crate::store::state_file::StateFile;
use crate::support::wait::Deadline;
use crate::support::{guarded, say};
use crate::testbed::{Halt, Session};

/// Parsing and evaluation recurse, up to their stated limits.
pub(crate) const STACK: usize = 256 << 20;

/// Ends what a test runner prints before the case.
pub(crate) const LOG_START: &str = "\u{1}tfacc: the case begins\u{1}\n";

/// Does the job, and ends the process.
pub(crate) fn serve(job: &'static Job, case: Case) -> ! {
    let _ = std::io::stdout().flush();
    say(LOG_START.trim_end());
    link::send(Event::Entered(Stage::Starting, Phase::Setup, job.settings.step_timeout));
    let work = move || {
        let finished = guarded(|| Ok(run(job, &case))).unwrap_or_else(|panic| {
            fail(Failure::new(Phase::Setup, "tfacc itself failed; please report this").detail(panic));
            false
        });
        let _ = std::io::stdout().flush();
        link::kill_children();
        link::send(if finished { Event::Done } else { Event::GaveUp });
    };
    let thread = std::thread::Builder::new().name("tfacc-case".into()).stack_size(STACK);
    if let Err(error) = link::begin(job).and_then(|()| thread.spawn(work)).map(|thread| thread.join()) {
        fail(Failure::new(Phase::Setup, format!("the case's process cannot begin: {error}")));
    }
    std::process::exit(0)
}

fn fail(failure: Failure) {
    link::send(Event::Failed(failure));
}

/// Returns whether this worker could finish. If not, another tears down.
fn run(job: &'static Job, case: &Case) -> bool {
    let mut session = match prepare(job, case) {
        Ok(session) => session,
        Err(failure) => {
            fail(failure);
            return true;
        }
    };
    if !job.recover {
        let started = session.start();
        session.notes.take().failures.into_iter().for_each(fail);
        match started.and_then(|()| run_steps(&mut session)) {
            Err(Halt::Stuck) => return false,
            Err(Halt::Skipped(reason)) => link::send(Event::Skipped(reason)),
            Err(_) | Ok(()) => {}
        }
    }
    teardown::run(session)
}

fn prepare<'a>(job: &'static Job, case: &'a Case) -> Result<Session<'a>, Failure> {
    let fingerprint = job.recipe.fingerprint.filter(|_| !job.recover);
    if fingerprint.is_some_and(|wanted| wanted != fingerprint::fingerprint(case)) {
        let help = "The case's process runs the test again, and got other configurations, variables or paths.\nMake whatever differs from run to run, such as a temporary directory or a port, within tfacc::once.";
        return Err(Failure::new(Phase::Setup, "the test built another case the second time").detail(help));
    }
    Session::new(job, case).map_err(|error| Failure::new(Phase::Setup, error))
}

impl Session<'_> {
    /// All that comes before the first step.
    fn start(&mut self) -> Result<(), Halt> {
        let case = self.case;
        if case.has_gates() {
            match case.gates.bar(&self.identity()?) {
                Some(Barred::Skip(reason)) => return Err(Halt::Skipped(reason)),
                Some(Barred::Fail(reason)) => return Err(self.fail(format!("the case {reason}"))),
                None => {}
            }
        }
        self.run_case_hooks()?;
        if let Some(file) = &case.initial_state {
            let state = file
                .metadata()
                .map_err(|error| format!("cannot read the state {}: {error}", file.display()))
                .and_then(|_| StateFile::read(file));
            let copied = state.and_then(|state| state.write(&self.run.state()).map(|()| state));
            let state = self.or_fail(copied)?;
            self.set_state(state.shown());
        }
        Ok(())
    }

    pub fn run_case_hooks(&mut self) -> Result<(), Halt> {
        self.case
            .before
            .iter()
            .try_for_each(|hook| self.hook("a `before` hook", &hook.site, || (hook.item)(&())))
    }
}

fn run_steps(session: &mut Session) -> Result<(), Halt> {
    let case = session.case;
    let limit = case.timeout.unwrap_or(session.job.settings.case_timeout);
    let (end, mut history) = (Deadline::after(limit), History::default());
    for (index, spec) in case.steps.iter().enumerate() {
        let own = spec.timeout.unwrap_or(session.job.settings.step_timeout);
        if end.left() < own {
            session.begin(
                Stage::Step(index),
                end,
                format!("the case's time of {}", humantime::format_duration(limit)),
            );
        } else {
            session.begin(
                Stage::Step(index),
                Deadline::after(own),
                format!("the step's time of {}", humantime::format_duration(own)),
            );
        }
        history.previous = session.state.clone();
        let (report, outcome) = step::run(session, spec, index, &history);
        if report.status == Status::Passed {
            history.steps.push((index, report.name.clone(), session.state.clone()));
        }
        link::send(Event::Step(Box::new(report)));
        outcome?;
    }
    session.ran_every_step = true;
    Ok(())
}
