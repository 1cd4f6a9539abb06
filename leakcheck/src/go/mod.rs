//! The goroutines of another process: read from its memory while it runs, or from the dump it writes as it dies.

mod classify;
mod dump;
mod elf;
pub(crate) mod fuzz;
mod idle;
mod memory;
mod scheduler;
mod tables;

use std::collections::BTreeSet;
use std::fs::File;
use std::sync::Arc;

use self::dump::Dump;
use self::elf::Executable;
use self::memory::Live;
use self::scheduler::Scheduler;
use crate::Snapshot;
use crate::os::Socket;
use crate::report::tally::Tally;

/// The list of goroutines can move while it is being read.
const TRIES_TO_READ: usize = 3;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Frame {
    function: String,
    /// `file:line`.
    site: String,
}

#[derive(Debug, Default)]
struct Goroutine {
    id: u64,
    waiting: bool,
    /// Its `go` statement.
    creator: Arc<Frame>,
    /// The goroutine that ran that statement, which only a dump of Go 1.21 or later tells.
    parent: Option<u64>,
    /// Innermost first. Empty if it was running.
    frames: Vec<Arc<Frame>>,
}

impl Goroutine {
    fn is_in(&self, function_ending: &str) -> bool {
        self.frames.iter().any(|frame| frame.function.ends_with(function_ending))
    }
}

/// Drops the folders above a module or the standard library, which differ from one build machine to the next.
fn portable(file: &str) -> &str {
    ["/pkg/mod/", "/vendor/", "/go/src/"]
        .into_iter()
        .find_map(|marker| Some(file.split_once(marker)?.1))
        .unwrap_or(file)
}

/// A running Go program.
#[derive(Debug)]
pub(crate) struct Program {
    pid: u32,
    /// With the ids of the goroutines at the baseline, or else why memory cannot be read.
    reader: Result<(Scheduler, BTreeSet<u64>), String>,
    /// Without goroutines, a leaked connection cannot be told from a pooled one. These wait for the dump.
    connections: Vec<Socket>,
}

impl Program {
    /// `None` if the process is not a Go program.
    pub fn open(pid: u32, read_memory: bool) -> Option<Self> {
        let file = Live::of(File::open(format!("/proc/{pid}/exe")).ok()?);
        let executable = Executable::read(&file).filter(|executable| executable.is_go(&file))?;
        let reader =
            if read_memory { attach(pid, executable) } else { Err("reading memory is switched off".into()) };
        Some(Self { pid, reader, connections: Vec::new() })
    }

    pub fn needs_dump(&self) -> bool {
        self.reader.is_err()
    }

    /// Returns what it could not check.
    pub fn count(&mut self, sockets: Vec<Socket>, tally: &mut Tally) -> Option<String> {
        let (connections, others) = sockets.into_iter().partition::<Vec<_>, _>(Socket::may_be_connection);
        others.iter().for_each(|socket| socket.count(tally));
        let read = match &mut self.reader {
            Ok((scheduler, baseline)) => {
                goroutines(self.pid, scheduler).map(|all| idle::beyond(all, baseline))
            }
            Err(reason) => Err(format!("{reason}; a SIGQUIT dump at the end shows them")),
        };
        match read {
            Ok(goroutines) => {
                classify::count(&goroutines, connections, tally);
                None
            }
            Err(reason) => {
                self.connections = connections;
                Some(format!("goroutines and connections: {reason}"))
            }
        }
    }
}

fn attach(pid: u32, mut executable: Executable) -> Result<(Scheduler, BTreeSet<u64>), String> {
    let memory = Live::of_process(pid)?;
    executable.relocate(memory::entry_point(pid).ok_or("the process's entry point cannot be read")?);
    let find = || Scheduler::find(&memory, &executable);
    let mut scheduler = (1..TRIES_TO_READ).fold(find(), |found, _| found.or_else(|_| find()))?;
    let baseline = goroutines(pid, &mut scheduler)?.iter().map(|goroutine| goroutine.id).collect();
    Ok((scheduler, baseline))
}

/// The memory file is opened each time, so that it is never a survivor in a census of this process.
fn goroutines(pid: u32, scheduler: &mut Scheduler) -> Result<Vec<Goroutine>, String> {
    let memory = Live::of_process(pid)?;
    (0..TRIES_TO_READ).find_map(|_| scheduler.goroutines(&memory)).ok_or("their list cannot be read".into())
}

pub(crate) fn judge_dump(program: Option<&Program>, stderr: &str) -> Snapshot {
    let Some(Dump { goroutines, is_whole }) = dump::parse(stderr) else {
        return Snapshot::unchecked("goroutines and connections: the process wrote no goroutine dump");
    };
    let mut tally = Tally::default();
    // A pooled connection would look leaked without its goroutines.
    let connections = program.filter(|_| is_whole).map(|program| program.connections.clone());
    classify::count(&idle::beyond_start_up(goroutines), connections.unwrap_or_default(), &mut tally);
    let note = if is_whole {
        "which step began each goroutine, and those that `main` began: they come from one SIGQUIT dump"
    } else {
        "connections, and any further goroutines: only part of the SIGQUIT dump could be read"
    };
    Snapshot { survivors: tally.finish(), ..Snapshot::unchecked(note) }
}
