//! A running Go program.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::Path;

use super::author::Author;
use super::build_info::BuildInfo;
use super::elf::Executable;
use super::goroutine::Goroutine;
use super::memory::Live;
use super::scheduler::{Scheduler, Selection};
use super::sockets::{OpenSocket, Unclaimed};
use super::{classify, dump, idle};
use crate::calls::{FirstSeen, Window};
use crate::os::{self, Descriptor, Fresh, Target};
use crate::report::snapshot::Snapshot;
use crate::report::tally::Tally;

/// The list of goroutines can move while it is being read.
const TRIES_TO_READ: usize = 3;
pub(super) const UNREADABLE: &str = "their list cannot be read";

#[derive(Debug)]
pub(crate) struct Program {
    pid: u32,
    /// The main module's path.
    module: Option<String>,
    /// The error says why memory cannot be read.
    reader: Result<Reader, String>,
    /// By goroutine id. It also holds the ended ancestors of those that are alive.
    first_seen: FirstSeen<u64>,
    /// Without goroutines, a leaked connection cannot be told from a pooled one. These wait for the dump.
    connections: Vec<OpenSocket>,
}

#[derive(Debug)]
struct Reader {
    scheduler: Scheduler,
    /// The ids of the goroutines at the baseline.
    baseline: BTreeSet<u64>,
}

impl Program {
    /// `None` if the process is not a Go program.
    pub fn open(pid: u32) -> Option<Self> {
        Self::with_reader(pid, &Live::program(pid)?, |mut executable| {
            executable.relocate(os::entry_point(pid).ok_or("the process's entry point cannot be read")?);
            Reader::attach(pid, &executable)
        })
    }

    /// The program in `file`, which the emulator `pid` runs at the addresses that the file names.
    pub fn emulated(pid: u32, file: &std::path::Path) -> Option<Self> {
        Self::with_reader(pid, &Live::file(file)?, |executable| Reader::attach(pid, &executable))
    }

    pub fn without_memory(pid: u32) -> Option<Self> {
        Self::with_reader(pid, &Live::program(pid)?, |_| Err("reading memory is switched off".into()))
    }

    /// For a system that shows nothing of a process. `None` if the file that was started is not a Go program.
    pub fn known_by_file(pid: u32, file: &Path) -> Option<Self> {
        let module = BuildInfo::search(File::open(file).ok()?)?.module;
        let reader = Err("memory cannot be read on this system".into());
        Some(Self { pid, module, reader, first_seen: FirstSeen::default(), connections: Vec::new() })
    }

    fn with_reader(
        pid: u32,
        file: &Live,
        attach: impl FnOnce(Executable) -> Result<Reader, String>,
    ) -> Option<Self> {
        let executable = Executable::read(file)?;
        let build_info = BuildInfo::find(file, &executable);
        let reader = attach(executable);
        if build_info.is_none() && reader.is_err() {
            return None;
        }
        let module = build_info.and_then(|info| info.module);
        Some(Self { pid, module, reader, first_seen: FirstSeen::default(), connections: Vec::new() })
    }

    pub fn needs_dump(&self) -> bool {
        self.reader.is_err()
    }

    /// Notes the goroutines that have appeared in `window`.
    pub fn glance(&mut self, window: &Window) {
        let Ok(reader) = &self.reader else { return };
        let Ok(memory) = Live::memory(self.pid) else { return };
        for id in reader.scheduler.ids(&memory).unwrap_or_default() {
            self.first_seen.add(id, window);
        }
    }

    /// Takes out of `fresh` what Go makes when it first needs it, and then keeps: threads, and pipes for `splice`.
    pub fn remove_runtimes_own(&self, fresh: &mut Fresh) {
        fresh.threads.clear();
        let splice_pipes = splice_pipes(self.pid, &fresh.descriptors);
        fresh.descriptors.retain(|descriptor| !splice_pipes.contains(&descriptor.number));
    }

    /// Counts the goroutines and the `sockets`. Returns what it could not check.
    pub fn count(
        &mut self,
        mut sockets: Vec<OpenSocket>,
        window: &Window,
        tally: &mut Tally,
    ) -> Option<String> {
        let read = match &mut self.reader {
            Ok(reader) => reader.goroutines(self.pid).map(|all| (all, &reader.baseline)),
            Err(reason) => Err(format!("{reason}; a SIGQUIT dump at the end shows them")),
        };
        let (all, baseline) = match read {
            Ok(read) => read,
            Err(reason) => {
                self.connections = sockets.extract_if(.., |open| open.socket.is_connection()).collect();
                Unclaimed::new(sockets).count(tally);
                return Some(format!("goroutines and connections: {reason}"));
            }
        };
        note_first_seen(&mut self.first_seen, &all, window);
        let author = Author::new(self.module.as_deref(), &all);
        classify::count(&idle::beyond(all, baseline), sockets, &author, &self.first_seen, tally);
        None
    }
}

fn note_first_seen(first_seen: &mut FirstSeen<u64>, goroutines: &[Goroutine], window: &Window) {
    let mut still_needed = BTreeSet::new();
    for goroutine in goroutines {
        first_seen.add(goroutine.id, window);
        still_needed.insert(goroutine.id);
        still_needed.extend(goroutine.ancestors.iter().map(|ancestor| ancestor.id));
    }
    first_seen.retain(|id| still_needed.contains(id));
}

impl Reader {
    fn attach(pid: u32, executable: &Executable) -> Result<Self, String> {
        let memory = Live::memory(pid)?;
        let scheduler = with_retries(|| Scheduler::find(&memory, executable))?;
        let baseline = with_retries(|| scheduler.all_ids(&memory).ok_or(UNREADABLE))?;
        Ok(Self { scheduler, baseline: baseline.into_iter().collect() })
    }

    /// The memory file is opened each time, so that it is never a survivor in a census of this process.
    fn goroutines(&mut self, pid: u32) -> Result<Vec<Goroutine>, String> {
        let memory = Live::memory(pid)?;
        let selection = Selection::AllBeyond(&self.baseline);
        with_retries(|| self.scheduler.goroutines(&memory, selection).ok_or_else(|| UNREADABLE.into()))
    }
}

pub(super) fn with_retries<T, E>(mut read: impl FnMut() -> Result<T, E>) -> Result<T, E> {
    for _ in 1..TRIES_TO_READ {
        if let Ok(found) = read() {
            return Ok(found);
        }
    }
    read()
}

/// The descriptors of the pipes through which Go copies from one socket to another, and which it keeps in a pool.
///
/// The process holds both ends of such a pipe, and neither blocks. Unlike with `os.Pipe`, no poller waits for them.
fn splice_pipes(pid: u32, descriptors: &[Descriptor]) -> Vec<i32> {
    let mut pipes = BTreeMap::<u64, Vec<i32>>::new();
    for descriptor in descriptors {
        if let Target::Pipe { inode } = descriptor.target {
            pipes.entry(inode).or_default().push(descriptor.number);
        }
    }
    pipes.retain(|_, ends| ends.len() == 2 && ends.iter().all(|&end| os::is_nonblocking(pid, end)));
    if !pipes.is_empty() {
        for registration in os::all_registrations(pid) {
            pipes.remove(&registration.inode);
        }
    }
    pipes.into_values().flatten().collect()
}

/// The survivors in `stderr`, which holds the dump of `program`.
pub(crate) fn judge_dump(program: Option<&Program>, stderr: &str) -> Snapshot {
    let Some(dump) = dump::parse(stderr) else {
        return Snapshot::unchecked("goroutines and connections: the process wrote no goroutine dump");
    };
    let connections = match program {
        // A pooled connection would look leaked without its goroutines.
        Some(program) if dump.is_whole => program.connections.clone(),
        _ => Vec::new(),
    };
    let author = Author::new(program.and_then(|program| program.module.as_deref()), &dump.goroutines);
    let goroutines = idle::beyond_start_up(dump.goroutines);
    let mut tally = Tally::default();
    classify::count(&goroutines, connections, &author, &FirstSeen::default(), &mut tally);
    let note = if dump.is_whole {
        "which step began each goroutine, and those that `main` began: they come from one SIGQUIT dump"
    } else {
        "connections, and any further goroutines: only part of the SIGQUIT dump could be read"
    };
    Snapshot { survivors: tally.finish(), ..Snapshot::unchecked(note) }
}
