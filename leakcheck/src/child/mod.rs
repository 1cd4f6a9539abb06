//! The census of another process, taken from outside.

mod appearances;
pub(crate) mod environment;
pub(crate) mod sockets;
pub(crate) mod temp_dir;

use std::path::{Path, PathBuf};

use self::appearances::Appearances;
use self::sockets::Sockets;
use self::temp_dir::TempDir;
use crate::calls::{Calls, Window};
use crate::census::probe::Probe;
#[cfg(feature = "go")]
use crate::go;
use crate::kind::Kind;
use crate::os::{self, Baseline, Families, Fresh};
use crate::report::snapshot::{Detail, Snapshot};
use crate::report::tally::Tally;
use crate::report::things;

/// A census of a child process, which needs no help from it and does not stop it.
///
/// It sees the child's descriptors and descendants and, in a Go program, its goroutines; in any other, its
/// threads. A descendant that is orphaned leaves its sight, for that of a [`Process`](crate::Process) census of this
/// process. Connections to a socket on which the child listened at the baseline are its host's, and exempt.
#[derive(Debug)]
pub struct Child {
    pid: u32,
    baseline: Result<Baseline, String>,
    sockets: Sockets,
    calls: Calls,
    appearances: Appearances,
    temp_dir: Option<TempDir>,
    #[cfg(feature = "go")]
    go: Option<go::Program>,
}

#[derive(Clone, Copy, PartialEq)]
enum GoMemory {
    Read,
    Unread,
}

impl Child {
    /// Takes the baseline, so call it once the child has started up.
    ///
    /// With `LEAKCHECK_GO_MEMORY=off` in this process's environment, it does not read the child's memory.
    pub fn new(pid: u32) -> Self {
        let switched_off = crate::switch::switched_off("LEAKCHECK_GO_MEMORY");
        Self::open(pid, if switched_off { GoMemory::Unread } else { GoMemory::Read })
    }

    /// Like [`new`](Self::new) on a system that forbids reading the child's memory.
    #[doc(hidden)]
    pub fn without_memory(pid: u32) -> Self {
        Self::open(pid, GoMemory::Unread)
    }

    /// Like [`new`](Self::new) for an emulator that runs the Go program in `file`, which is for another processor.
    #[cfg(feature = "go")]
    #[doc(hidden)]
    pub fn emulated(pid: u32, file: &std::path::Path) -> Self {
        Self { go: go::Program::emulated(pid, file), ..Self::without_memory(pid) }
    }

    #[cfg_attr(not(feature = "go"), allow(unused_variables))]
    fn open(pid: u32, memory: GoMemory) -> Self {
        let baseline = Baseline::take(pid);
        let listeners = baseline.as_ref().map(|baseline| baseline.listeners(Families::All));
        Self {
            pid,
            sockets: Sockets::new(pid, listeners.unwrap_or_default()),
            calls: Calls::default(),
            appearances: Appearances::new(pid),
            temp_dir: None,
            #[cfg(feature = "go")]
            go: match memory {
                GoMemory::Read => go::Program::open(pid),
                GoMemory::Unread => go::Program::without_memory(pid),
            },
            baseline,
        }
    }

    /// Whether this is a Go program whose goroutines can be seen only through [`read_dump`](Self::read_dump).
    #[cfg(feature = "go")]
    #[doc(hidden)]
    pub fn needs_dump(&self) -> bool {
        self.go.as_ref().is_some_and(go::Program::needs_dump)
    }

    /// The goroutines in `stderr`, which a Go child wrote when SIGQUIT ended it.
    ///
    /// Settle just before sending the signal: the connections of that last look are judged here.
    #[cfg(feature = "go")]
    #[doc(hidden)]
    pub fn read_dump(&self, stderr: &str) -> Snapshot {
        go::judge_dump(self.go.as_ref(), stderr)
    }

    /// Counts what depends on the child's language, and returns what it could not check.
    #[cfg_attr(not(feature = "go"), allow(unused_variables))]
    fn count_contents(&mut self, fresh: &mut Fresh, window: &Window, tally: &mut Tally) -> Option<String> {
        let sockets = self.sockets.describe(fresh.take_sockets());
        let seen = &self.appearances;
        #[cfg(feature = "go")]
        if let Some(program) = &mut self.go {
            program.remove_runtimes_own(fresh);
            let with_cause =
                |socket: os::Socket| go::OpenSocket { cause: seen.of_descriptor(&socket.descriptor), socket };
            return program.count(sockets.into_iter().map(with_cause).collect(), window, tally);
        }
        fresh.threads.retain(|thread| !thread.is_tokios());
        for socket in &sockets {
            things::bare_socket_group(tally, socket).add_caused_by(&seen.of_descriptor(&socket.descriptor));
        }
        Some("tasks, clients and tokio's threads: only what the operating system shows of this process is seen".into())
    }

    fn count_the_rest(&self, fresh: &Fresh, tally: &mut Tally) {
        let seen = &self.appearances;
        for thread in &fresh.threads {
            let name = things::thread_name(self.pid, thread);
            let group = tally.group(Kind::Thread, name, None).add_caused_by(&seen.of_id(thread.id));
            // A gRPC server, such as Python's, keeps a thread for each call that overlapped.
            group.survivor.evidence.pooled = true;
        }
        for descriptor in &fresh.descriptors {
            things::file_group(tally, descriptor).add_caused_by(&seen.of_descriptor(descriptor));
        }
        for descendant in &fresh.processes {
            things::process_group(tally, &descendant.process)
                .add_caused_by(&seen.of_id(descendant.process.pid));
        }
    }
}

impl Probe for Child {
    /// Naming costs little here, so the detail is always [`Detail::Names`].
    fn look(&mut self, _: Detail) -> Snapshot {
        let window = self.calls.window();
        let fresh = match &mut self.baseline {
            Ok(baseline) => self.appearances.look(baseline, &window),
            Err(reason) => Err(reason.clone()),
        };
        let mut fresh = match fresh {
            Ok(fresh) => fresh,
            Err(reason) => return Snapshot::unchecked(format!("anything in the child process: {reason}")),
        };
        let mut tally = Tally::default();
        let mut not_checked = Vec::from_iter(self.count_contents(&mut fresh, &window, &mut tally));
        self.count_the_rest(&fresh, &mut tally);
        if let Some(temp_dir) = &mut self.temp_dir {
            not_checked.extend(temp_dir.count(&window, &mut tally));
        }
        let resident_bytes = os::resident_bytes(self.pid);
        Snapshot { survivors: tally.finish(), not_checked, resident_bytes, ..Snapshot::default() }
    }
}

/// What a harness tells the census of a child, and asks of it.
pub trait ChildExt {
    /// Names the child's `TMPDIR`. What is in it now is the baseline, and later entries are survivors.
    fn set_temp_dir(&mut self, path: impl Into<PathBuf>);

    /// Names the file that was started. Where the system shows nothing, as on macOS, only that tells a Go program.
    fn set_program(&mut self, file: &Path);

    /// Notes that a call is about to be sent. A label reads like `ApplyResourceChange random_pet.a[0]`.
    fn call_began(&mut self, id: u64, label: &str);

    /// Notes that a call has returned, and may take a cheap look at what appeared during it.
    fn call_ended(&mut self, id: u64);

    /// Forgets the calls so far. What was already seen keeps its calls.
    fn forget_calls(&mut self);

    /// The ids of all the child's descendants, also those that were there at the baseline.
    fn descendants(&self) -> Vec<u32>;
}

impl ChildExt for Child {
    fn set_temp_dir(&mut self, path: impl Into<PathBuf>) {
        self.temp_dir = Some(TempDir::new(path.into()));
    }

    #[cfg_attr(not(feature = "go"), allow(unused_variables))]
    fn set_program(&mut self, file: &Path) {
        #[cfg(feature = "go")]
        if self.baseline.is_err() && self.go.is_none() {
            self.go = go::Program::known_by_file(self.pid, file);
        }
    }

    fn call_began(&mut self, id: u64, label: &str) {
        self.calls.began(id, label);
    }

    fn call_ended(&mut self, id: u64) {
        let Some(window) = self.calls.ended(id) else { return };
        self.appearances.glance(&window, &self.calls);
        if let Some(temp_dir) = &mut self.temp_dir {
            temp_dir.glance(&window);
        }
        #[cfg(feature = "go")]
        if let Some(program) = &mut self.go {
            program.glance(&window);
        }
    }

    fn forget_calls(&mut self) {
        self.calls.forget();
    }

    fn descendants(&self) -> Vec<u32> {
        crate::internal::descendants_of(self.pid)
    }
}
