//! The parent of one package's test binary. It answers the binary's commands, and reports on its tests.

use std::ffi::OsString;
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::rc::Rc;
use std::sync::{Arc, RwLock};
use std::{env, fs, thread};

use leakcheck::internal::{INFORMANT_VARIABLE, STAND_IN, go_debug};
use tfacc_proto::grpc::SocketDir;
use tokio_util::sync::CancellationToken;

use super::cases::Cases;
use super::go_output::{Reader, make_verbose};
use super::messages::{Job, Request, call_back, listen_for, read_line};
use super::module::Module;
use super::package::{INFORMANT, Package};
use super::recorded;
use crate::os::descendants::Guardian;
use crate::os::local_socket::{Listener, Socket, hung_up};
use crate::os::supervised::Supervised;
use crate::report::{CaseReport, Failure, Phase, Report, Status};
use crate::supervisor::socket_dir;
use crate::support::environment::variable;
use crate::support::event_loop::EventLoop;
use crate::support::files::write_json_line;
use crate::support::text::listed;
use crate::support::wait::{Deadline, poll_until};
use crate::support::{STACK, say};

/// The name under which `go test` starts this program for each package.
pub(crate) const HOST: &str = "tfacc-host";

/// `link` is the name under which this process was started. Returns its exit status.
pub(crate) fn run(link: &Path) -> u8 {
    let hosting = || {
        let launcher = call_back(link).map_err(|error| format!("cannot reach the run: {error}"))?;
        let job: Job = read_line(&launcher).map_err(|error| format!("cannot reach the run: {error}"))?;
        let module = Module::around(&env::current_dir().unwrap_or_default());
        let (report, status) =
            host(&job, &launcher).unwrap_or_else(|error| (failed(&error, &module, &job), 1));
        let _ = write_json_line(&launcher, &report);
        Ok(status)
    };
    hosting().unwrap_or_else(|error: String| {
        say(&format!("tfacc: {error}"));
        1
    })
}

fn failed(why: &str, module: &Module, job: &Job) -> Report {
    let mut case = Cases::case_of_package(module, job);
    case.failures.push(Failure::new(Phase::Setup, why));
    Report::new(vec![case])
}

fn host(job: &Job, launcher: &Socket) -> Result<(Report, u8), String> {
    let guardian = Guardian::begin();
    let scratch = socket_dir()?;
    let (listener, stand_in) = listen_for(STAND_IN, scratch.path())?;
    let temp_dir = scratch.path().join("tmp");
    let mut arguments: Vec<OsString> = env::args_os().skip(1).collect();
    let binary = PathBuf::from(arguments.drain(..arguments.len().min(1)).next().unwrap_or_default());
    let relay = make_verbose(&mut arguments);

    let mut command = Command::new(&binary);
    command.args(arguments).env("TF_ACC_TERRAFORM_PATH", stand_in).env("TMPDIR", &temp_dir);
    command.env(INFORMANT_VARIABLE, scratch.path().join(INFORMANT));
    let go_debug = go_debug(variable("GODEBUG").as_deref());
    command.env("GODEBUG", &go_debug);
    let directory = env::current_dir().unwrap_or_default();
    let mode = recorded::mode_in(&directory, job);
    let start_proxy = |mode| recorded::start(&directory, mode, scratch.path(), &mut command, &go_debug);
    let session = mode.map(start_proxy).transpose()?;
    let proxy_variables = session.as_ref().map(|session| session.diversion().variables).unwrap_or_default();
    let requests = session.as_ref().map(|session| session.requests()).unwrap_or_default();
    let started = fs::create_dir(&temp_dir).and_then(|()| start(command, job));
    let (child, output) = started.map_err(|error| format!("cannot run {}: {error}", binary.display()))?;

    let module = Module::around(&directory);
    let package = Arc::new(Package::new(
        Job { proxy_variables, requests, ..job.clone() },
        module,
        child.id(),
        scratch.path().into(),
        temp_dir,
    ));
    // Each command holds a share in it.
    let commands = Arc::new(RwLock::new(()));
    accept_commands(listener, Arc::clone(&package), Arc::clone(&commands))?;
    interrupt_on_hangup(launcher, &child)?;

    let mut unfinished = Vec::new();
    let mut has_said_pass = false;
    let status = thread::scope(|scope| {
        scope.spawn(|| {
            has_said_pass =
                Reader::new(relay, io::stdout()).read(BufReader::new(output), |result| match result.status {
                    Some(_) => package.test_ended(result),
                    None => unfinished.push(result),
                });
        });
        let status = child.wait();
        // A real CLI may still be saving its state, and an external provider answering a create.
        poll_until(Deadline::after(job.settings.stop_wait), || commands.try_write().ok().map(drop));
        // What the tests have left running may hold their output open.
        drop(guardian);
        status
    });
    let status = status.map_err(|error| format!("cannot wait for {}: {error}", binary.display()))?;
    // Then no test is unfinished, though one may have printed what looks like the start of another.
    let has_passed = has_said_pass && status.success();
    if !has_passed {
        for result in unfinished {
            package.test_ended(result);
        }
    }
    // The last census looks for files in the scratch folder, so it comes first.
    let report = package.conclude(has_passed.then_some(Status::Passed));
    keep_if_asked(scratch);
    let module = Module::around(&directory);
    let (mut report, mut status) = settle(report, status, &module, job);
    if let Some((mut session, mode)) = session.zip(mode) {
        session.note_variables(package.take_variables());
        let mut findings = session.end_package(&package.take_secrets(), &report);
        // The summary leaves failed checks to Go's own output, which knows nothing of these.
        for failure in &mut findings.failures {
            failure.phase = Phase::Setup;
        }
        report.warnings.extend(findings.warnings);
        if !findings.failures.is_empty() {
            report
                .cases
                .push(CaseReport { failures: findings.failures, ..Cases::case_of_package(&module, job) });
            status = status.max(1);
        }
        recorded::note_mode(&mut report, mode, &module.package);
    }
    Ok((report, status))
}

fn start(mut command: Command, job: &Job) -> io::Result<(Supervised, io::PipeReader)> {
    let (output, writer) = io::pipe()?;
    if job.is_under_go {
        command.stderr(writer.try_clone()?);
    }
    command.stdout(writer);
    Ok((Supervised::start(command)?, output))
}

/// The run shuts its side when it is interrupted, and so does its death.
fn interrupt_on_hangup(launcher: &Socket, child: &Supervised) -> Result<(), String> {
    let interrupter = child.interrupter();
    let watching = launcher.try_clone().and_then(|mut launcher| {
        thread::Builder::new().spawn(move || {
            let _ = launcher.read(&mut [0]);
            interrupter.interrupt();
        })
    });
    watching.map(drop).map_err(|error| format!("cannot watch the run: {error}"))
}

fn accept_commands(
    listener: Listener,
    package: Arc<Package>,
    commands: Arc<RwLock<()>>,
) -> Result<(), String> {
    let accepting = move || {
        for stand_in in listener.incoming().flatten() {
            let package = Arc::clone(&package);
            let commands = Arc::clone(&commands);
            // If there is no thread for it, the stand-in gets no answer, and says so.
            let _ = thread::Builder::new().stack_size(STACK).spawn(move || {
                let _under_way = commands.read();
                let _ = serve(&stand_in, &package);
            });
        }
    };
    thread::Builder::new()
        .spawn(accepting)
        .map(drop)
        .map_err(|error| format!("cannot start a thread: {error}"))
}

fn serve(stand_in: &Socket, package: &Package) -> io::Result<()> {
    let request: Request = read_line(stand_in)?;
    let events = Rc::new(EventLoop::new()?);
    let stop = CancellationToken::new();
    let guard = stop.clone().drop_guard();
    let watched = stand_in.try_clone()?;
    events.runtime.handle().spawn(async move {
        hung_up(watched).await;
        drop(guard);
    });
    write_json_line(stand_in, &package.answer(&request, &events, &stop))
}

/// The library keeps its working directories in the temporary folder.
fn keep_if_asked(scratch: SocketDir) {
    if variable("TF_ACC_PERSIST_WORKING_DIR").is_some() && variable("TF_ACC_TEMP_DIR").is_none() {
        say(&format!("tfacc: the working directories are kept in {}", scratch.path().join("tmp").display()));
        std::mem::forget(scratch);
    }
}

/// Makes the report and the exit status agree.
fn settle(mut report: Report, ended: ExitStatus, module: &Module, job: &Job) -> (Report, u8) {
    let failed_tests: Vec<_> = report.cases.iter().filter(|case| case.status == Status::Failed).collect();
    if ended.success() && failed_tests.is_empty() {
        return (report, 0);
    }
    if ended.success() {
        if job.is_under_go {
            say(&format!(
                "tfacc fails {}; see its summary",
                listed(failed_tests.iter().map(|case| &case.name))
            ));
        }
        return (report, 1);
    }
    if failed_tests.is_empty() || ended.code().is_none() {
        report.cases.extend(failed(&format!("the test binary ended with {ended}"), module, job).cases);
    }
    (report, ended.code().map_or(1, |code| code as u8))
}
