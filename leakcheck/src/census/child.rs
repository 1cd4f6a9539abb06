//! The census of another process, taken from outside.

use std::path::PathBuf;

#[cfg(feature = "go")]
use crate::go;
use crate::os::{self, Baseline, Fresh, Socket};
use crate::report::tally::Tally;
use crate::{Detail, Probe, Snapshot};

/// A census of a child process, which needs no help from it and does not stop it.
///
/// It sees the child's descriptors and descendants and, in a Go program, its goroutines; in any other, its
/// threads. A descendant that is orphaned leaves its sight, for that of a [`Process`](crate::Process) census of this
/// process. Connections to a Unix socket on which the child listened at the baseline are its host's, and exempt.
#[derive(Debug)]
pub struct Child {
    pid: u32,
    baseline: Result<Baseline, String>,
    listeners: Vec<PathBuf>,
    #[cfg(feature = "go")]
    go: Option<go::Program>,
}

impl Child {
    /// Takes the baseline, so call it once the child has started up.
    ///
    /// With `LEAKCHECK_GO_MEMORY=off` in this process's environment, it does not read the child's memory.
    pub fn new(pid: u32) -> Self {
        Self::open(pid, !crate::switch::switched_off("LEAKCHECK_GO_MEMORY"))
    }

    /// Like [`new`](Self::new) on a system that forbids reading the child's memory.
    #[doc(hidden)]
    pub fn without_memory(pid: u32) -> Self {
        Self::open(pid, false)
    }

    #[cfg_attr(not(feature = "go"), allow(unused_variables))]
    fn open(pid: u32, read_memory: bool) -> Self {
        let baseline = Baseline::take(pid);
        Self {
            pid,
            listeners: baseline.as_ref().map(Baseline::unix_listeners).unwrap_or_default(),
            #[cfg(feature = "go")]
            go: baseline.as_ref().ok().and_then(|_| go::Program::open(pid, read_memory)),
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

    fn count_contents(
        &mut self,
        fresh: &mut Fresh,
        sockets: Vec<Socket>,
        tally: &mut Tally,
    ) -> Option<String> {
        #[cfg(feature = "go")]
        if let Some(program) = &mut self.go {
            // Go's scheduler starts threads as it needs them, and keeps them.
            fresh.threads.clear();
            return program.count(sockets, tally);
        }
        fresh.threads.retain(|thread| !thread.is_tokios());
        sockets.iter().for_each(|socket| socket.count(tally));
        Some("tasks, clients and tokio's threads: only what the operating system shows of this process is seen".into())
    }
}

impl Probe for Child {
    /// Naming costs little here, so the detail is always [`Detail::Names`].
    fn look(&mut self, _: Detail) -> Snapshot {
        let mut fresh =
            match self.baseline.as_mut().map_err(|reason| reason.clone()).and_then(Baseline::fresh) {
                Ok(fresh) => fresh,
                Err(reason) => {
                    return Snapshot::unchecked(format!("anything in the child process: {reason}"));
                }
            };
        let (mut tally, sockets) = (Tally::default(), fresh.take_sockets(Detail::Names, &self.listeners));
        let not_checked = self.count_contents(&mut fresh, sockets, &mut tally).into_iter().collect();
        fresh.count(&mut tally);
        let resident_bytes = os::resident_bytes(self.pid);
        Snapshot { survivors: tally.finish(), not_checked, resident_bytes, ..Snapshot::default() }
    }
}

/// What a harness tells the census of a child, and asks of it.
pub trait ChildExt {
    /// Names the child's `TMPDIR`. What is in it now is the baseline, and later entries are survivors.
    fn set_temp_dir(&mut self, path: impl Into<PathBuf>);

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
    fn set_temp_dir(&mut self, _: impl Into<PathBuf>) {}

    fn call_began(&mut self, _: u64, _: &str) {}

    fn call_ended(&mut self, _: u64) {}

    fn forget_calls(&mut self) {}

    fn descendants(&self) -> Vec<u32> {
        Vec::new()
    }
}
