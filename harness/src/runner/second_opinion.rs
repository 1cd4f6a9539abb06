//! Runs a case's checks in the test's own process too, where a mock that `once` started may live.
//!
//! A check runs in the case's process. If it looks into a mock there, it sees a second one, which no provider has
//! called, and "nothing was deleted" would pass whatever happened. Nothing tells which mock a closure looks into, so
//! it runs in both processes, and must give the same answer.

use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tfacc_proto::grpc::SocketDir;

use crate::case::builder::Case;
use crate::case::fixture;
use crate::check::Test;
use crate::check::matcher::Predicate;
use crate::os::local_socket::{Listener, Socket};
use crate::os::thread_directory;
use crate::support::files::write_json_line;
use crate::support::{Callback, Result, STACK, guarded};
use crate::view::plan::Plan;
use crate::view::portable::{PortableState, PortableValue};
use crate::view::state::State;

const EXPLANATION: &str = "\
The check looks at something of which each process has its own. What tfacc::once made is only in the test's process,
and the provider and the hooks are only in the case's. Ask a mock by its address, or look into it after the case.";

/// A closure with which a user checks something.
enum UsersCheck<'a> {
    State(&'a mut Callback<State>),
    Plan(&'a mut Callback<Plan>),
    Value(&'a mut Predicate),
}

/// Both processes build the same case, so a position in this list names the same check in both.
fn users_checks(case: &mut Case) -> Vec<UsersCheck<'_>> {
    let mut checks = Vec::new();
    for check in case.steps.iter_mut().flat_map(|step| &mut step.checks) {
        match &mut check.item.test {
            Test::OfState(check) => checks.push(UsersCheck::State(check)),
            Test::OfPlan(check) => checks.push(UsersCheck::Plan(check)),
            Test::Value(_, matcher) => checks.extend(matcher.predicates().into_iter().map(UsersCheck::Value)),
            Test::Condition(_)
            | Test::Action(..)
            | Test::Empty
            | Test::Invokes(_)
            | Test::Defers(_)
            | Test::Snapshot(_) => {}
        }
    }
    checks.extend(case.after_destroy.iter_mut().map(|check| UsersCheck::State(&mut check.item)));
    checks
}

#[derive(Serialize, Deserialize)]
struct Question {
    position: usize,
    subject: Subject,
    working_directory: PathBuf,
}

#[derive(Serialize, Deserialize)]
enum Subject {
    State(PortableState),
    Plan(PortableState),
    Value(PortableValue),
}

/// What a check said in one process. An error says why it failed.
type Opinion = std::result::Result<(), String>;

/// The test's end. It answers until it is dropped.
pub(super) struct Service {
    /// Removed on drop, which tells the listening thread to end.
    folder: Option<SocketDir>,
    pub socket: PathBuf,
}

impl Service {
    /// None if the case has no check of the user's own.
    pub fn start(case: &Case) -> io::Result<Option<Self>> {
        let mut case = case.clone();
        if users_checks(&mut case).is_empty() {
            return Ok(None);
        }
        let folder = SocketDir::new()?;
        let socket = folder.path().join("checks");
        let listener = Listener::bind(&socket)?;
        let path = socket.clone();
        // Never joined, since a check may hang. The case's own deadline reports that.
        thread::Builder::new().name("tfacc-checks".into()).stack_size(STACK).spawn(move || {
            while path.exists()
                && let Ok((client, _)) = listener.accept()
            {
                if let Ok(question) = read_json_line(&client) {
                    let _ = write_json_line(&client, &answer(&mut case, question));
                }
            }
        })?;
        Ok(Some(Self { folder: Some(folder), socket }))
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        // The thread reads from this last client until it closes, and then finds the socket's file gone.
        let last_client = Socket::connect(&self.socket);
        self.folder = None;
        drop(last_client);
    }
}

fn answer(case: &mut Case, question: Question) -> Opinion {
    let entered = thread_directory::enter(&question.working_directory);
    let opinion = guarded(|| match (users_checks(case).get(question.position), question.subject) {
        (Some(UsersCheck::State(check)), Subject::State(state)) => check(&state.into_state()?),
        (Some(UsersCheck::Plan(check)), Subject::Plan(plan)) => check(&plan.into_plan()?),
        (Some(UsersCheck::Value(check)), Subject::Value(value)) => as_outcome(check(&value.to_value()?)),
        _ => Err("the test built another case the second time".into()),
    });
    match entered {
        Ok(()) => opinion,
        Err(_) => {
            opinion.map_err(|why| format!("{why} (a relative path means another file in this process)"))
        }
    }
}

fn as_outcome(is_satisfied: bool) -> Result {
    if is_satisfied { Ok(()) } else { Err("the value does not satisfy it".into()) }
}

/// The case's end: makes each check of the user's own ask the [`Service`] at `socket` too.
pub(super) fn consult(case: &mut Case, socket: &Path) {
    for (position, check) in users_checks(case).into_iter().enumerate() {
        let client = Client { socket: socket.to_owned(), position };
        match check {
            UsersCheck::State(check) => {
                let own = Arc::clone(check);
                *check = Arc::new(move |state| {
                    let subject = Subject::State(PortableState::new(state)?);
                    Ok(client.agreed(|| guarded(|| own(state)), subject)??)
                });
            }
            UsersCheck::Plan(check) => {
                let own = Arc::clone(check);
                *check = Arc::new(move |plan| {
                    let subject = Subject::Plan(PortableState::new(plan.values())?);
                    Ok(client.agreed(|| guarded(|| own(plan)), subject)??)
                });
            }
            UsersCheck::Value(check) => {
                let own = Arc::clone(check);
                *check = Arc::new(move |value| {
                    let opinion = || as_outcome(own(value)).map_err(|why| why.to_string());
                    let subject = PortableValue::new(value).map_err(|error| error.to_string());
                    match subject.and_then(|subject| client.agreed(opinion, Subject::Value(subject))) {
                        Ok(opinion) => opinion.is_ok(),
                        // `not` would turn a false into a pass, so the whole check must end here.
                        Err(why) => std::panic::resume_unwind(Box::new(why)),
                    }
                });
            }
        }
    }
}

/// Asks about one check.
struct Client {
    socket: PathBuf,
    position: usize,
}

impl Client {
    /// This process's opinion, if the test's process shares it.
    fn agreed(
        &self,
        check: impl FnOnce() -> Opinion,
        subject: Subject,
    ) -> std::result::Result<Opinion, String> {
        let uses = fixture::uses();
        let own = check();
        // A check that looks into a fixture cannot run in the test's process, which has none.
        if fixture::uses() > uses {
            return Ok(own);
        }
        let second =
            self.ask(subject).map_err(|error| format!("the test's own process did not answer: {error}"))?;
        match (own, second) {
            (Ok(()), Err(why)) => {
                Err(format!("it passed in the case's process, but in the test's own: {why}\n{EXPLANATION}"))
            }
            (Err(why), Ok(())) => {
                Err(format!("it passed in the test's own process, but in the case's: {why}\n{EXPLANATION}"))
            }
            (own, _) => Ok(own),
        }
    }

    fn ask(&self, subject: Subject) -> io::Result<Opinion> {
        let question =
            Question { position: self.position, subject, working_directory: std::env::current_dir()? };
        let socket = Socket::connect(&self.socket)?;
        write_json_line(&socket, &question)?;
        read_json_line(&socket)
    }
}

fn read_json_line<T: DeserializeOwned>(socket: &Socket) -> io::Result<T> {
    let mut line = String::new();
    BufReader::new(socket).read_line(&mut line)?;
    Ok(serde_json::from_str(&line)?)
}
