//! The thread that starts a plugin, drains its output and reaps it.

use std::io::{self, Read};
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::AtomicBool;
use std::sync::{Condvar, Mutex};
use std::time::Duration;
use std::{fs, thread};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::sync::Notify;

use super::log::{Lines, Log};
use crate::lock;

/// A certificate takes about 1 KiB of the line.
const LONGEST_HANDSHAKE: usize = 16 << 10;

/// How often to ask whether the child has ended, where the OS cannot wake us for it.
const EXIT_POLL: Timespec = Timespec { tv_sec: 0, tv_nsec: 10_000_000 };

/// What is known of a plugin's process.
pub(crate) struct Process {
    pub name: String,
    pub log: Log,
    /// Whether a connection has opened the broker stream yet.
    pub broker_opened: AtomicBool,
    state: Mutex<State>,
    changed: Condvar,
    changed_async: Notify,
}

#[derive(Default)]
pub(crate) struct State {
    child: Option<Child>,
    pub pid: u32,
    pub fds: Vec<RawFd>,
    pub start_error: Option<io::Error>,
    pub first_line: Option<String>,
    /// Set once the output has been drained as well.
    pub ended: bool,
    pub status: Option<ExitStatus>,
}

impl Process {
    pub fn new(name: String, log: Log) -> Self {
        let (broker_opened, state, changed, changed_async) = Default::default();
        Self { name, log, broker_opened, state, changed, changed_async }
    }

    pub fn with<T>(&self, read: impl FnOnce(&mut State) -> T) -> T {
        read(&mut lock(&self.state))
    }

    fn update(&self, change: impl FnOnce(&mut State)) {
        self.with(change);
        self.changed.notify_all();
        self.changed_async.notify_waiters();
    }

    /// Whether `reached` came true in time.
    pub fn wait(&self, limit: Duration, reached: fn(&State) -> bool) -> bool {
        let waited = self.changed.wait_timeout_while(lock(&self.state), limit, |state| !reached(state));
        waited.is_ok_and(|(_, result)| !result.timed_out())
    }

    pub async fn wait_async(&self, limit: Duration, reached: fn(&State) -> bool) -> bool {
        let waiting = async {
            loop {
                let changed = self.changed_async.notified();
                if self.with(|state| reached(state)) {
                    return;
                }
                changed.await;
            }
        };
        tokio::time::timeout(limit, waiting).await.is_ok()
    }

    /// Kills the plugin with its process group. The lock keeps it from being reaped, and its id reused, meanwhile.
    pub fn kill(&self) {
        self.wait(Duration::MAX, |state| state.pid != 0 || state.ended);
        if let Some(child) = &mut lock(&self.state).child {
            let _ = kill_process_group(Pid::from_child(child), Signal::KILL);
            let _ = child.kill();
        }
    }

    /// How it ended and what it last said, to follow an error's first sentence.
    pub fn last_words(&self) -> String {
        let (crash, tail) = (self.log.crash(), self.log.tail());
        let indent = |text: &str| format!("  {}", text.replace('\n', "\n  "));
        match crash {
            Some(crash) if !tail.contains(&crash) => {
                format!("It panicked:\n{}\nIts output ended with:\n{}", indent(&crash), indent(&tail))
            }
            _ if tail.is_empty() => "It printed nothing on standard error.".into(),
            _ => format!("Its output ended with:\n{}", indent(&tail)),
        }
    }

    /// The thread's whole life. It starts the child itself, as the death signal follows the starting thread.
    pub fn run(&self, command: Command) {
        let outcome = self.supervise(command);
        self.update(|state| {
            state.start_error = outcome.err();
            state.fds.clear();
            state.ended = true;
        });
    }

    fn supervise(&self, mut command: Command) -> io::Result<()> {
        let (stdout, stdout_end) = io::pipe()?;
        let (stderr, stderr_end) = io::pipe()?;
        rustix::io::ioctl_fionbio(&stdout, true)?;
        rustix::io::ioctl_fionbio(&stderr, true)?;
        command.stdin(Stdio::null()).stdout(stdout_end).stderr(stderr_end).process_group(0);
        let child = spawn(command)?;
        let exit = exit_fd(&child);
        let mut pipes = [stdout, stderr].map(|pipe| Pipe::new(pipe.into(), &self.log));
        pipes[0].first_line = Some(Vec::new());
        self.update(|state| {
            state.fds = pipes.iter().map(|pipe| pipe.file.as_raw_fd()).collect();
            state.fds.extend(exit.as_ref().map(AsRawFd::as_raw_fd));
            state.pid = child.id();
            state.child = Some(child);
        });

        let mut buffer = vec![0; 64 << 10];
        loop {
            let open = pipes.iter().filter(|pipe| pipe.open).map(|pipe| pipe.file.as_fd());
            let watched = open.chain(exit.as_ref().map(AsFd::as_fd));
            let mut watched: Vec<_> = watched.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
            let _ = poll(&mut watched, exit.is_none().then_some(&EXIT_POLL));
            let may_have_ended = exit.is_none() || watched.last().is_some_and(|fd| !fd.revents().is_empty());
            let ended = may_have_ended && self.reap();
            // A pipe holds at most 1 MiB. The bound keeps a grandchild that writes for ever from holding us.
            let reads = if ended { 16 } else { 1 };
            for pipe in pipes.iter_mut().rev() {
                (0..reads).all(|_| pipe.read(&mut buffer, self));
            }
            if ended {
                pipes[0].end_first_line(self);
                return Ok(());
            }
        }
    }

    fn reap(&self) -> bool {
        let mut state = lock(&self.state);
        match state.child.as_mut().map(Child::try_wait) {
            Some(Ok(None)) => return false,
            Some(Ok(status)) => state.status = status,
            _ => {} // Someone else in this process has reaped it.
        }
        state.child = None;
        true
    }
}

struct Pipe {
    file: fs::File,
    open: bool,
    lines: Lines,
    first_line: Option<Vec<u8>>,
}

impl Pipe {
    fn new(fd: OwnedFd, log: &Log) -> Self {
        Self { file: fd.into(), open: true, lines: Lines::new(log), first_line: None }
    }

    /// Whether there may be more to read at once.
    fn read(&mut self, buffer: &mut [u8], process: &Process) -> bool {
        let mut bytes = match self.file.read(buffer) {
            Err(error) if matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted) => {
                return false;
            }
            Ok(0) | Err(_) => {
                self.open = false;
                return false;
            }
            Ok(count) => &buffer[..count],
        };
        if let Some(line) = &mut self.first_line {
            let _ = io::BufRead::read_until(&mut bytes, b'\n', line);
            if line.ends_with(b"\n") || line.len() > LONGEST_HANDSHAKE {
                self.end_first_line(process);
            }
        }
        self.lines.write(bytes);
        true
    }

    fn end_first_line(&mut self, process: &Process) {
        if let Some(line) = self.first_line.take().filter(|line| !line.is_empty()) {
            process.update(|state| state.first_line = Some(String::from_utf8_lossy(&line).trim_end().into()));
        }
    }
}

fn spawn(mut command: Command) -> io::Result<Child> {
    die_with_this_thread(&mut command);
    // A binary that was just written stays busy until every child forked meanwhile has reached its own exec.
    for _ in 0..100 {
        match command.spawn() {
            Err(error) if error.kind() == io::ErrorKind::ExecutableFileBusy => {
                thread::sleep(Duration::from_millis(10))
            }
            outcome => return outcome,
        }
    }
    command.spawn()
}

#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn die_with_this_thread(command: &mut Command) {
    use rustix::process::{getpid, getppid, set_parent_process_death_signal};
    let host = getpid();
    let arm = move || {
        set_parent_process_death_signal(Some(Signal::KILL))?;
        if getppid() == Some(host) { Ok(()) } else { Err(rustix::io::Errno::SRCH.into()) }
    };
    // SAFETY: between fork and exec the closure makes two system calls, and neither allocates nor locks.
    unsafe { command.pre_exec(arm) };
}

#[cfg(not(target_os = "linux"))]
fn die_with_this_thread(_: &mut Command) {}

#[cfg(target_os = "linux")]
fn exit_fd(child: &Child) -> Option<OwnedFd> {
    rustix::process::pidfd_open(Pid::from_child(child), rustix::process::PidfdFlags::empty()).ok()
}

#[cfg(not(target_os = "linux"))]
fn exit_fd(_: &Child) -> Option<OwnedFd> {
    None
}
