//! The tests of one package while they run: finds the test behind each command, and has the command answered.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::{Arc, Mutex, OnceLock};

use leakcheck::internal::{Caller, TestProcess};
use tokio_util::sync::CancellationToken;

use super::answer::Answer;
use super::cases::Cases;
use super::command_line::Command;
use super::floor::Floor;
use super::go_output::TestResult;
use super::messages::{Job, Reply, Request};
use super::module::Module;
use super::real_cli::RealCli;
use super::reattach::Reattached;
use super::seat::Seat;
use super::session::Session;
use super::{caller, embedded};
use crate::report::secrets::{Secret, Secrets};
use crate::report::{Failure, Phase, Report, Status};
use crate::support::event_loop::EventLoop;
use crate::support::{guarded, lock};

/// The folder, in the scratch folder, through which a test binary gives dumps.
pub(super) const INFORMANT: &str = "informant";

pub(super) struct Package {
    job: Job,
    module: Module,
    pid: u32,
    scratch: PathBuf,
    /// The test binary's own.
    temp_dir: PathBuf,
    /// Opened at the first command. The error says why there is no census.
    floor: OnceLock<Result<Arc<Mutex<Floor>>, String>>,
    /// The oldest first.
    sessions: Mutex<Vec<Arc<Session>>>,
    cases: Mutex<Cases>,
    /// Of all its tests, if it has a recording to keep them out of.
    secrets: Mutex<Secrets>,
    /// Those that its tests have set, likewise.
    variables: Mutex<BTreeSet<(String, String)>>,
}

impl Package {
    pub fn new(job: Job, module: Module, pid: u32, scratch: PathBuf, temp_dir: PathBuf) -> Self {
        let floor = OnceLock::new();
        Self {
            job,
            module,
            pid,
            scratch,
            temp_dir,
            floor,
            sessions: Mutex::default(),
            cases: Mutex::default(),
            secrets: Mutex::default(),
            variables: Mutex::default(),
        }
    }

    /// `stop` is cancelled when the stand-in has gone.
    pub fn answer(&self, request: &Request, events: &Rc<EventLoop>, stop: &CancellationToken) -> Reply {
        let answered = if request.arguments.first().is_some_and(|name| name == "version") {
            self.version(request, events, stop)
        } else {
            self.session_of(request).map(|session| self.answer_in(&session, request, events, stop))
        };
        answered.unwrap_or_else(|error| {
            lock(&self.cases).fail_package(failure_of(&error));
            Reply::error("tfacc cannot run this command", &error)
        })
    }

    /// It belongs to no directory.
    fn version(
        &self,
        request: &Request,
        events: &EventLoop,
        stop: &CancellationToken,
    ) -> Result<Reply, String> {
        let Some(program) = &self.job.engine.cli else {
            return match Command::parse(&request.arguments, &request.directory) {
                Ok(Command::Version(format)) => Ok(embedded::version(format)),
                _ => Err(format!(
                    "the embedded engine does not know `terraform {}`",
                    request.arguments.join(" ")
                )),
            };
        };
        let cli = RealCli { program, request, stop };
        events.runtime.block_on(cli.run(&request.arguments, &Reattached::default()))
    }

    fn answer_in(
        &self,
        session: &Session,
        request: &Request,
        events: &Rc<EventLoop>,
        stop: &CancellationToken,
    ) -> Reply {
        if let Ok(floor) = self.floor() {
            lock(floor).process.excuse_files(request.log_files());
        }
        let seat = &Arc::new(Seat::take(self.floor().ok(), session.caller().ok().as_ref()));
        let Self { job, module, scratch, .. } = self;
        let answered = guarded(|| {
            let reattached = &Reattached::of(request)?;
            if reattached.0.values().any(|entry| entry.pid != self.pid) {
                lock(&session.notes).not_checked.insert("a provider that another process serves".into());
            }
            Ok(Answer { job, module, scratch, session, seat, request, reattached, events, stop }.give()?)
        });
        seat.leave();
        if !job.proxy_variables.is_empty() {
            lock(&self.variables).extend(request.variables_of_test());
            session.calls.secrets.with(|of_test| {
                for text in of_test.texts() {
                    lock(&self.secrets).add(Secret::Text(text.into()));
                }
            });
        }

        let mut notes = lock(&session.notes);
        notes.time_in_providers += seat.time_in_providers();
        notes.failures.extend(session.calls.take_seen().findings.failures);
        if seat.missed_a_turn() {
            let what = "files and processes that reads may have left, since other tests ran; try -parallel 1";
            notes.not_checked.insert(what.into());
        }
        answered.unwrap_or_else(|error| {
            notes.failures.push(failure_of(&error));
            Reply::error("tfacc cannot run this command", &error)
        })
    }

    fn floor(&self) -> Result<&Arc<Mutex<Floor>>, String> {
        let open = || {
            let module = self.module.path.as_deref();
            let informant = self.scratch.join(INFORMANT);
            let process = TestProcess::open(self.pid, self.temp_dir.clone(), module, &informant)?;
            Ok(Arc::new(Mutex::new(Floor::new(process))))
        };
        self.floor.get_or_init(open).as_ref().map_err(String::clone)
    }

    fn session_of(&self, request: &Request) -> Result<Arc<Session>, String> {
        let find =
            |wanted: &dyn Fn(&Session) -> bool| lock(&self.sessions).iter().find(|it| wanted(it)).cloned();
        // A directory is that of one test from its `init` on.
        let is_init = request.arguments.first().is_some_and(|name| name == "init");
        let in_directory = find(&|session| session.has_directory(&request.directory));
        if let Some(session) = in_directory.clone().filter(|_| !is_init) {
            return Ok(session);
        }
        let caller = self.caller_of(request);
        // Dumps show a test only by its provider, which some of its steps may lack.
        match in_directory {
            Some(session) if caller.is_err() => return Ok(session),
            Some(session) if session.caller().is_err() => {
                session.set_caller(caller);
                return Ok(session);
            }
            _ => {}
        }
        if let Ok(Caller { runner, .. }) = caller
            && let Some(session) = find(&|session| session.caller().is_ok_and(|known| known.runner == runner))
        {
            return Ok(session);
        }
        let session = Arc::new(Session::begin(caller, &self.job)?);
        lock(&self.sessions).push(Arc::clone(&session));
        Ok(session)
    }

    fn caller_of(&self, request: &Request) -> Result<Caller, String> {
        let caller = caller::find(request, self.floor()?)?;
        Ok(Caller { site: caller.site.map(|site| self.module.shorten(&site)), ..caller })
    }

    pub fn take_secrets(&self) -> Secrets {
        std::mem::take(&mut lock(&self.secrets))
    }

    pub fn take_variables(&self) -> BTreeSet<(String, String)> {
        std::mem::take(&mut lock(&self.variables))
    }

    pub fn test_ended(&self, result: TestResult) {
        let mut sessions = lock(&self.sessions);
        let test_of = |session: &Session| session.caller().ok().map(|it| (it.name, it.test_id));
        // Under `-count` the next run of the test may have begun already.
        let test =
            sessions.iter().filter_map(|session| test_of(session)).find(|(name, _)| *name == result.name);
        let own = sessions.extract_if(.., |session| test.is_some() && test_of(session) == test).collect();
        let is_over =
            |session: &mut Arc<Session>| session.caller().is_err() && session.has_removed_its_directories();
        let nameless: Vec<_> = sessions.extract_if(.., is_over).collect();
        drop(sessions);

        let mut cases = lock(&self.cases);
        cases.add_test(result, own, &self.job);
        for session in nameless {
            cases.add_nameless(&session, &self.job);
        }
    }

    /// Call it when the binary has ended, and every command with it.
    /// `unheard` is the status of the tests whose results were not in its output.
    pub fn conclude(&self, unheard: Option<Status>) -> Report {
        let mut cases = std::mem::take(&mut *lock(&self.cases));
        for session in lock(&self.sessions).drain(..) {
            match session.caller() {
                Ok(caller) => {
                    let result = TestResult { status: unheard, ..TestResult::unknown(&caller.name) };
                    cases.add_test(result, vec![session.clone()], &self.job);
                }
                Err(_) => cases.add_nameless(&session, &self.job),
            }
        }
        let mut floor = self.floor.get().and_then(|floor| floor.as_ref().ok()).map(|floor| lock(floor));
        cases.conclude(floor.as_mut().map(|floor| &mut floor.process), &self.module, &self.job)
    }
}

/// Lines after the first are the detail.
fn failure_of(error: &str) -> Failure {
    let (summary, detail) = error.split_once('\n').unwrap_or((error, ""));
    Failure::new(Phase::Setup, summary).detail(detail)
}
