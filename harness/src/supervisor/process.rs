//! A worker process, and the threads that listen to it.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Command, ExitStatus};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use serde_json::value::RawValue;

use super::variables;
use crate::check::snapshot;
use crate::os::group::Leader;
use crate::os::local_socket::{Socket, wait_for_close};
use crate::report::progress::Event;
use crate::settings::random::{PRESENT_NAME, RECORDED_NAME};
use crate::store::run_dir::Record;
use crate::support::files::write_json_line;
use crate::support::lock;
use crate::worker::messages::{Job, WORKER_VARIABLE};

const LOG_BYTES: usize = 256 * 1024;

const GATHERING: Duration = Duration::from_millis(10);

/// A process that left the worker's group can hold its output open for ever.
const OUTPUT_WAIT: Duration = Duration::from_secs(1);

pub(super) enum News {
    Event(Event),
    /// The worker's end of the socket has closed.
    Closed,
    Interrupt,
}

/// It is in a process group of its own, so Ctrl-C reaches only the supervisor, which decides what follows.
pub(super) struct Worker {
    process: Leader,
    socket: Socket,
    output: Arc<Mutex<VecDeque<u8>>>,
    output_ended: Receiver<()>,
}

impl Worker {
    pub fn spawn(record: &Record, job: &Job, news: Sender<News>) -> io::Result<Self> {
        let (socket, workers_end) = Socket::pair()?;
        let (output_reader, output_writer) = io::pipe()?;
        let mut command = command_for(record, job);
        command.stdout(output_writer.try_clone()?).stderr(output_writer);
        let process = Leader::spawn(command, workers_end)?;

        let output = Arc::<Mutex<_>>::default();
        let tail = Arc::clone(&output);
        let (ended, output_ended) = mpsc::channel();
        thread::Builder::new().name("tfacc-output".into()).spawn(move || {
            keep_tail(output_reader, &tail);
            drop(ended);
        })?;

        let line = socket.try_clone()?;
        let job = serde_json::value::to_raw_value(job)?;
        thread::Builder::new().name("tfacc-events".into()).spawn(move || converse(line, &job, &news))?;
        Ok(Self { process, socket, output, output_ended })
    }

    pub fn interrupt(&self) {
        let _ = (&self.socket).write_all(b"\n");
    }

    /// Kills whatever is left of the worker and its process group, and returns how it ended and what it printed.
    pub fn end(&mut self) -> (Option<ExitStatus>, String) {
        let status = self.process.kill();
        let _ = self.output_ended.recv_timeout(OUTPUT_WAIT);
        let mut output = lock(&self.output);
        let mut text = String::from_utf8_lossy(output.make_contiguous()).into_owned();
        if output.len() == LOG_BYTES {
            // Half a line may hold half a secret, which could no longer be recognised.
            text = text.split_once('\n').map_or("", |(_, whole_lines)| whole_lines).into();
        }
        (status, text)
    }
}

fn command_for(record: &Record, job: &Job) -> Command {
    let launcher = &record.launcher;
    let mut command = Command::new(&launcher.program);
    command.args(&launcher.arguments);
    command.env(WORKER_VARIABLE, std::process::id().to_string());
    command.env("TFACC_SEED", job.settings.seed.to_string());
    if let Some(diversion) = &job.diversion {
        command.envs(&diversion.variables);
        command.env(PRESENT_NAME, &job.name).env(RECORDED_NAME, &diversion.names.case);
    }
    command.envs(snapshot::environment(&launcher.directory));
    if let Some(values) = &record.variables {
        variables::set(&mut command, values);
    }
    // A run that is cleaned up later may have been started from a directory that is gone.
    command.current_dir(if launcher.directory.is_dir() { &launcher.directory } else { &job.directory });
    command
}

/// Sends the job, and passes on all that the worker says.
fn converse(socket: Socket, job: &RawValue, news: &Sender<News>) {
    let _ = write_json_line(&socket, &job);
    for line in BufReader::new(Unhurried { socket, caught_up: false }).lines().map_while(Result::ok) {
        let Ok(event) = serde_json::from_str(&line) else { break };
        let _ = news.send(News::Event(event));
    }
    let _ = news.send(News::Closed);
}

/// Lets a worker's messages gather. A worker says much, and to be woken for each message takes a core from it.
struct Unhurried {
    socket: Socket,
    caught_up: bool,
}

impl Read for Unhurried {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.caught_up {
            wait_for_close(&self.socket, GATHERING);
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
