//! The process that runs one case on one engine.

pub(crate) mod fingerprint;
pub(crate) mod link;
pub(crate) mod messages;

use std::fs::File;
use std::io::{self, Write};

use leakcheck::internal::Collector;
use tokio_util::sync::CancellationToken;

use self::link::Supervisor;
use self::messages::Job;
use crate::case::builder::Case;
use crate::case::step::Task;
use crate::census::Terms;
use crate::plugins::launcher::Children;
use crate::plugins::shared_answers::SharedAnswers;
use crate::report::progress::{Event, Progress, Stage};
use crate::report::{Failure, Phase};
use crate::steps::case_run::{CaseRun, Ending, Purpose};
use crate::store::run_dir::RunDir;
use crate::support::{STACK, guarded, say};
use crate::testbed::{Parts, Testbed};

/// Ends what a test runner prints before the case.
pub(crate) const LOG_START: &str = "\u{1}tfacc: the case begins\u{1}\n";

/// Does the job, and ends the process.
pub(crate) fn serve(job: &'static Job, case: Case) -> ! {
    let _ = io::stdout().flush();
    say(LOG_START.trim_end());
    Supervisor.tell(Event::Entered(Stage::Starting, Phase::Setup, job.settings.step_timeout));
    if let Err(error) = run_on_a_large_stack(job, case) {
        fail(Failure::new(Phase::Setup, format!("the case's process cannot begin: {error}")));
    }
    std::process::exit(0)
}

fn fail(failure: Failure) {
    Supervisor.tell(Event::Failed(failure));
}

/// What the case shares with the rest of this process.
struct Worker {
    job: &'static Job,
    /// Shows this worker, or a CLI of its, to be still at work.
    work_lock: File,
    interrupt: CancellationToken,
    children: Children,
}

fn run_on_a_large_stack(job: &'static Job, case: Case) -> io::Result<()> {
    let lock_file = RunDir(job.directory.clone()).work_lock();
    let work_lock = File::options().read(true).append(true).create(true).open(lock_file)?;
    work_lock.lock()?;
    let worker =
        Worker { job, work_lock, interrupt: CancellationToken::new(), children: Children::default() };
    link::listen(job, worker.interrupt.clone(), worker.children.clone())?;
    let thread = std::thread::Builder::new().name("tfacc-case".into()).stack_size(STACK);
    let _ = thread.spawn(move || worker.run_and_report(&case))?.join();
    Ok(())
}

impl Worker {
    fn run_and_report(self, case: &Case) {
        let ending = guarded(|| Ok(self.run(case))).unwrap_or_else(|panic| {
            fail(Failure::new(Phase::Setup, "tfacc itself failed; please report this").detail(panic));
            Ending::GaveUp
        });
        let _ = io::stdout().flush();
        self.children.kill_all();
        Supervisor.tell(match ending {
            Ending::Finished => Event::Done,
            Ending::GaveUp => Event::GaveUp,
        });
        // The lock must last as long as this process does.
        std::mem::forget(self.work_lock);
    }

    fn run(&self, case: &Case) -> Ending {
        let purpose = if self.job.recover { Purpose::Recover } else { Purpose::Run };
        if purpose == Purpose::Run && self.was_built_otherwise(case) {
            let help = "The case's process runs the test again, and got other configurations, variables or paths.\nMake whatever differs from run to run, such as a temporary directory or a port, within tfacc::once.";
            fail(Failure::new(Phase::Setup, "the test built another case the second time").detail(help));
            return Ending::Finished;
        }
        let mut testbed = match self.testbed_for(case) {
            Ok(testbed) => testbed,
            Err(error) => {
                fail(Failure::new(Phase::Setup, error));
                return Ending::Finished;
            }
        };
        let ending = CaseRun::new(case, &self.job.settings, purpose).run(&mut testbed);
        // Dropping it would wait for whatever has leaked, and the process is about to end.
        std::mem::forget(testbed);
        ending
    }

    fn was_built_otherwise(&self, case: &Case) -> bool {
        self.job.recipe.fingerprint.is_some_and(|wanted| wanted != fingerprint::fingerprint(case))
    }

    fn testbed_for(&self, case: &Case) -> Result<Testbed, String> {
        let job = self.job;
        let measures_memory = case.steps.iter().any(|step| matches!(step.task, Task::Growth { .. }));
        let logs = crate::plugins::logs::Logs::open(&job.name)?;
        let run = RunDir(job.directory.clone());
        std::env::set_current_dir(run.work())
            .map_err(|error| format!("cannot enter {}: {error}", run.work().display()))?;
        // A recording must hold the traffic of every call, and a search for secrets needs the log of each.
        let needs_every_call = job.diversion.is_some() || case.deny_logged_secrets;
        let may_share = !needs_every_call && !job.recover;
        let answers = if may_share { SharedAnswers::new(&job.answers) } else { SharedAnswers::default() };
        Testbed::new(Parts {
            engine: &job.engine,
            settings: &job.settings,
            run,
            scratch: &job.sockets,
            logs,
            linked: case.all_providers().cloned().collect(),
            terms: Terms::new(case, &job.name, &job.settings),
            collector: if measures_memory { Collector::Free } else { Collector::Held },
            kill_at_call: case.kill_at_call.filter(|_| !job.recover),
            work_lock: self.work_lock.try_clone().map_err(|error| format!("cannot share a lock: {error}"))?,
            interrupt: self.interrupt.clone(),
            children: self.children.clone(),
            proxy_variables: job.diversion.clone().map(|diversion| diversion.variables).unwrap_or_default(),
            progress: &Supervisor,
            answers,
        })
    }
}
