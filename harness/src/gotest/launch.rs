//! Starts `go test`, or one test binary, and gathers the reports of the hosts.

use std::ffi::OsString;
use std::io;
use std::net::Shutdown;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use super::go_flags::GoFlags;
use super::host::HOST;
use super::messages::{Job, listen_for, read_line};
use super::overlay;
use crate::os::descendants::Guardian;
use crate::os::local_socket::{Listener, Socket};
use crate::os::supervised::Supervised;
use crate::report::{CaseReport, Failure, Phase, Report, Status};
use crate::supervisor::{signals, socket_dir};
use crate::support::files::write_json_line;
use crate::support::lock;

/// The hosts that have called.
#[derive(Default)]
struct Hosts {
    /// Each host's socket, for as long as it has not reported.
    open: Mutex<Vec<Arc<Socket>>>,
    reports: Mutex<Vec<JoinHandle<io::Result<Report>>>>,
    interrupted: AtomicBool,
}

/// Returns the report and the exit status. `arguments` are those of `go test`, or a binary with its own.
pub(crate) fn run(job: &Job, arguments: &[OsString]) -> Result<(Report, u8), String> {
    let _guardian = Guardian::begin();
    let folder = socket_dir()?;
    let (listener, host) = listen_for(HOST, folder.path())?;
    let command = if job.is_under_go {
        go_test(&host, arguments, folder.path())?
    } else {
        one_binary(&host, arguments)
    };
    let hosts = Arc::new(Hosts::default());
    let accepting = Arc::clone(&hosts);
    let own_job = job.clone();
    let spawned = thread::Builder::new().spawn(move || accepting.accept(&listener, &own_job));
    spawned.map_err(|error| format!("cannot start a thread: {error}"))?;

    let program = command.get_program().display().to_string();
    let to_interrupt = Arc::clone(&hosts);
    let child = Supervised::start_telling(command, move || to_interrupt.interrupt());
    let ended = child.and_then(Supervised::wait).map_err(|error| format!("cannot run {program}: {error}"))?;

    // Should `go test` have died, its hosts must not run on.
    let was_interrupted = hosts.interrupted.load(Ordering::SeqCst);
    hosts.interrupt();
    let mut report = hosts.gather(job);
    if !ended.success() && report.status() != Status::Failed {
        let name = if job.is_under_go { "go test" } else { "the test binary" };
        report.cases.push(failed_case(
            name,
            Failure::new(Phase::Check, format!("it ended with {ended}")),
            job,
        ));
    }
    let status = match ended.code() {
        _ if was_interrupted => signals::EXIT_STATUS,
        Some(0) => u8::from(report.status() == Status::Failed),
        Some(code) => code as u8,
        None => 1,
    };
    Ok((report, status))
}

/// With `-exec`, Go neither stores a result in its cache nor takes one from there.
fn go_test(host: &Path, arguments: &[OsString], scratch: &Path) -> Result<Command, String> {
    let flags = GoFlags::new(arguments);
    if flags.value_of("exec").is_some() {
        return Err(
            "tfacc runs each test binary itself, so go test can have no -exec; try `tfacc go exec`".into()
        );
    }
    let mut command = Command::new("go");
    command.arg("test").args(flags.directory());
    command.arg(format!("-exec=\"{}\"", host.display()));
    command.args(overlay::flag(&flags, scratch)?);
    command.args(flags.others());
    Ok(command)
}

fn one_binary(host: &Path, arguments: &[OsString]) -> Command {
    let mut command = Command::new(host);
    command.args(arguments);
    command
}

fn failed_case(name: &str, failure: Failure, job: &Job) -> CaseReport {
    let engine = job.engine.name.clone();
    CaseReport {
        name: name.into(),
        site: name.into(),
        engine,
        failures: vec![failure],
        ..CaseReport::default()
    }
    .conclude()
}

impl Hosts {
    fn accept(self: &Arc<Self>, listener: &Listener, job: &Job) {
        for host in listener.incoming().flatten().map(Arc::new) {
            let mut reports = lock(&self.reports);
            let _ = write_json_line(&*host, job);
            lock(&self.open).push(Arc::clone(&host));
            if self.interrupted.load(Ordering::SeqCst) {
                self.interrupt();
            }
            let hosts = Arc::clone(self);
            reports.extend(thread::Builder::new().spawn(move || {
                let report = read_line(&host);
                lock(&hosts.open).retain(|other| !Arc::ptr_eq(other, &host));
                report
            }));
        }
    }

    fn interrupt(&self) {
        self.interrupted.store(true, Ordering::SeqCst);
        for host in lock(&self.open).iter() {
            let _ = host.shutdown(Shutdown::Write);
        }
    }

    /// Waits for each host, which has deadlines of its own.
    fn gather(&self, job: &Job) -> Report {
        let mut whole = Report::new(Vec::new());
        let readers = std::mem::take(&mut *lock(&self.reports));
        for reader in readers {
            if let Ok(Ok(report)) = reader.join() {
                whole.cases.extend(report.cases);
                whole.warnings.extend(report.warnings);
            } else {
                let failure = Failure::new(Phase::Setup, "its host died, and gave no report");
                let advice = "to list what its tests left: tfacc cleanup --dry-run";
                whole.cases.push(failed_case("a package", failure.detail(advice), job));
            }
        }
        whole.cases.sort_by_cached_key(|case| case.go.as_ref().map(|test| test.package.clone()));
        whole
    }
}
