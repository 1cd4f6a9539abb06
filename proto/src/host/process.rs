//! The thread that starts a plugin, drains its output and reaps it.

use std::io::{self, BufRead, PipeReader, Read};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::AtomicBool;
use std::sync::{Condvar, Mutex};
use std::thread;
use std::time::Duration;

use tokio::sync::Notify;

use super::log::{Lines, Log};
use crate::{lock, os};

/// A certificate takes about 1 KiB of the line.
const LONGEST_HANDSHAKE: usize = 16 << 10;

/// A pipe holds at most 1 MiB, so these reads empty it. A grandchild that writes for ever cannot hold us longer.
const READS_AFTER_EXIT: usize = 16;
const READ_SIZE: usize = 64 << 10;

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
    pub fds: Vec<os::Descriptor>,
    pub start_error: Option<io::Error>,
    pub first_line: Option<String>,
    /// Set once the output has been drained as well.
    pub ended: bool,
    pub status: Option<ExitStatus>,
}

impl Process {
    pub fn new(name: String, log: Log) -> Self {
        Self {
            name,
            log,
            broker_opened: AtomicBool::new(false),
            state: Mutex::default(),
            changed: Condvar::new(),
            changed_async: Notify::new(),
        }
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
            os::kill_with_group(child);
        }
    }

    /// How it ended and what it last said, to follow an error's first sentence.
    pub fn last_words(&self) -> String {
        let tail = self.log.tail();
        let indent = |text: &str| format!("  {}", text.replace('\n', "\n  "));
        match self.log.crash() {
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
        let (stdout, stdout_end) = os::output_pipe()?;
        let (stderr, stderr_end) = os::output_pipe()?;
        command.stdin(Stdio::null()).stdout(stdout_end).stderr(stderr_end);
        let child = spawn(command)?;
        let exit = os::ExitWatch::of(&child);
        self.update(|state| {
            state.fds = vec![os::descriptor_of(&stdout), os::descriptor_of(&stderr)];
            state.fds.extend(exit.descriptor());
            state.pid = child.id();
            state.child = Some(child);
        });

        let mut stdout = Pipe { first_line: Some(Vec::new()), ..Pipe::new(stdout, &self.log) };
        let mut stderr = Pipe::new(stderr, &self.log);
        let mut buffer = vec![0; READ_SIZE];
        loop {
            let open = [&stdout, &stderr].into_iter().filter(|pipe| pipe.open).map(|pipe| &pipe.reader);
            let ended = exit.wait(open) && self.reap();
            let reads = if ended { READS_AFTER_EXIT } else { 1 };
            // Standard error comes first, so that an error about the first line can quote it.
            for pipe in [&mut stderr, &mut stdout] {
                for _ in 0..reads {
                    if !pipe.read(&mut buffer, self) {
                        break;
                    }
                }
            }
            if ended {
                stdout.end_first_line(self);
                return Ok(());
            }
        }
    }

    /// Takes the child's exit status if it has ended. Returns whether it has.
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
    reader: PipeReader,
    open: bool,
    lines: Lines,
    /// The start of the handshake, until its line has ended. Standard error has none.
    first_line: Option<Vec<u8>>,
}

impl Pipe {
    fn new(reader: PipeReader, log: &Log) -> Self {
        Self { reader, open: true, lines: Lines::new(log), first_line: None }
    }

    /// Whether there may be more to read at once.
    fn read(&mut self, buffer: &mut [u8], process: &Process) -> bool {
        let mut bytes = match self.reader.read(buffer) {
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
            let _ = bytes.read_until(b'\n', line);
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
    os::tie_to_this_thread(&mut command);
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
