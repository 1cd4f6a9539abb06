//! A worker process, and the threads that listen to it.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, kill_process_group};

use crate::report::progress::Event;
use crate::store::run_dir::Launcher;
use crate::support::lock;
use crate::worker::messages::{Job, WORKER_VARIABLE};

const LOG_BYTES: usize = 256 * 1024;

const GATHERING: Timespec = Timespec { tv_sec: 0, tv_nsec: 10_000_000 };

/// A process that left the worker's group can hold its output open for ever.
const OUTPUT_WAIT: Duration = Duration::from_secs(1);

pub(super) enum News {
    Event(Event),
    /// The worker's end of the socket has closed.
    Closed,
    Interrupt,
}

pub(super) struct Worker {
    child: Child,
    socket: UnixStream,
    output: Arc<Mutex<VecDeque<u8>>>,
    output_ended: Receiver<()>,
}

impl Worker {
    pub fn spawn(launcher: &Launcher, job: &Job, news: Sender<News>) -> io::Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        let (output_reader, output_writer) = io::pipe()?;
        let mut command = Command::new(&launcher.program);
        command.args(&launcher.arguments).env(WORKER_VARIABLE, std::process::id().to_string());
        command
            .env("TFACC_SEED", job.settings.seed.to_string())
            .envs(crate::check::snapshot::environment(&launcher.directory));
        // A run that is cleaned up later may have been started from a directory that is gone.
        command.current_dir(if launcher.directory.is_dir() { &launcher.directory } else { &job.directory });
        command.stdin(OwnedFd::from(theirs)).stdout(output_writer.try_clone()?).stderr(output_writer);
        // In a group of its own, a terminal's Ctrl-C reaches only the supervisor, which decides what follows.
        let child = command.process_group(0).spawn()?;
        drop(command);

        let (ended, output_ended) = mpsc::channel();
        let worker = Self { child, socket, output: Arc::default(), output_ended };
        let (output, socket, job) =
            (Arc::clone(&worker.output), worker.socket.try_clone()?, serde_json::value::to_raw_value(job)?);
        thread::Builder::new().name("tfacc-output".into()).spawn(move || {
            keep_tail(output_reader, &output);
            drop(ended);
        })?;
        thread::Builder::new().name("tfacc-events".into()).spawn(move || {
            let _ = crate::support::files::write_json_line(&socket, &job);
            let events = BufReader::new(Unhurried { socket, caught_up: false })
                .lines()
                .map_while(|line| serde_json::from_str(&line.ok()?).ok());
            events.map(News::Event).chain([News::Closed]).for_each(|event| drop(news.send(event)));
        })?;
        Ok(worker)
    }

    pub fn interrupt(&self) {
        let _ = (&self.socket).write_all(b"\n");
    }

    /// Kills whatever is left of the worker and its process group, and returns how it ended and what it printed.
    pub fn end(&mut self) -> (Option<ExitStatus>, String) {
        let status = self.kill();
        let _ = self.output_ended.recv_timeout(OUTPUT_WAIT);
        let mut output = lock(&self.output);
        let cut = output.len() == LOG_BYTES;
        let text = String::from_utf8_lossy(output.make_contiguous()).into_owned();
        // Half a line may hold half a secret, which could no longer be recognised.
        (status, if cut { text.split_once('\n').map_or("", |(_, whole)| whole).into() } else { text })
    }

    fn kill(&mut self) -> Option<ExitStatus> {
        // Only until it is reaped is the id sure to be the worker's.
        if let Some(group) = self.unreaped() {
            let _ = kill_process_group(group, Signal::KILL);
        }
        self.child.wait().ok()
    }

    fn unreaped(&self) -> Option<Pid> {
        use rustix::process::{WaitId, WaitIdOptions, waitid};
        let pid = Pid::from_child(&self.child);
        waitid(WaitId::Pid(pid), WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT)
            .is_ok()
            .then_some(pid)
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Lets a worker's messages gather. A worker says much, and to be woken for each message takes a core from it.
struct Unhurried {
    socket: UnixStream,
    caught_up: bool,
}

impl Read for Unhurried {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.caught_up {
            // Asking for nothing, this ends early only when the worker's end closes.
            let _ = poll(&mut [PollFd::new(&self.socket, PollFlags::empty())], Some(&GATHERING));
        }
        let count = self.socket.read(buffer)?;
        self.caught_up = count < buffer.len() && buffer[..count].ends_with(b"\n");
        Ok(count)
    }
}

fn keep_tail(mut source: impl Read, tail: &Mutex<VecDeque<u8>>) {
    let mut chunk = [0; 16 * 1024];
    loop {
        match source.read(&mut chunk) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Ok(0) | Err(_) => return,
            Ok(length) => {
                let mut tail = lock(tail);
                tail.extend(&chunk[..length]);
                let excess = tail.len().saturating_sub(LOG_BYTES);
                tail.drain(..excess);
            }
        }
    }
}
