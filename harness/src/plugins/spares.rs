//! Processes of a large provider that start side by side, ahead of the operations that need them.
//!
//! A provider on the SDKv2 needs a new process for each operation, and aws takes a quarter of a second to start. A
//! provider may read anything as it starts, so no spare serves once the world may have changed.

use std::collections::VecDeque;
use std::fs::{self, DirEntry};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tfacc_proto::host::Starting;

use super::calls::Calls;
use super::launcher::Launcher;
use super::process::{PluginProcess, Role};
use crate::case::provider::{Origin, Place};
use crate::support::lock;

/// A smaller binary starts in a few hundredths of a second.
const LARGE: u64 = 100 << 20;
/// For the handshake of a spare that is no longer wanted. Then it is killed.
const LAST_WAIT: Duration = Duration::from_secs(5);

pub(super) struct Spares {
    origin: Origin,
    binary: PathBuf,
    launcher: Arc<Launcher>,
    calls: Arc<Calls>,
    /// The eldest first.
    started: Mutex<VecDeque<Spare>>,
    /// How many more are to start, each when another is taken.
    owed: AtomicUsize,
    /// Set once the provider has shown that its processes cannot start side by side.
    are_unfit: AtomicBool,
}

struct Spare {
    starting: Arc<Starting>,
    temp_dir: PathBuf,
    /// [`Calls::changes`] when it began.
    changes: usize,
}

impl Spares {
    /// None unless the provider is a large binary.
    pub fn of(origin: &Origin, launcher: &Arc<Launcher>, calls: &Arc<Calls>) -> Option<Self> {
        let Place::Binary(binary) = &origin.place else { return None };
        if fs::metadata(binary).ok()?.len() < LARGE {
            return None;
        }
        Some(Self {
            origin: origin.clone(),
            binary: binary.clone(),
            launcher: Arc::clone(launcher),
            calls: Arc::clone(calls),
            started: Mutex::default(),
            owed: AtomicUsize::new(0),
            are_unfit: AtomicBool::new(false),
        })
    }

    /// Looks at the temporary folder of a process that has just started.
    ///
    /// A file that a spare wrote there as it started would be blamed on the process that is at work.
    pub fn note_start(&self, temp_dir: &Path) {
        if !holds_no_file(temp_dir) {
            self.are_unfit.store(true, Ordering::Relaxed);
        }
    }

    /// More at once than there are cores would only keep the first operation waiting. So the rest start one by one.
    pub fn start(&self, count: usize, temp_dir: &Path) {
        let at_once = count.min(std::thread::available_parallelism().map_or(1, usize::from));
        self.owed.store(count, Ordering::Relaxed);
        for _ in 0..at_once {
            self.start_next(temp_dir);
        }
    }

    fn start_next(&self, temp_dir: &Path) {
        if self.owed.load(Ordering::Relaxed) == 0 || self.are_unfit.load(Ordering::Relaxed) {
            return;
        }
        self.owed.fetch_sub(1, Ordering::Relaxed);
        let Some(starting) = self.launcher.begin(&self.origin, &self.binary, temp_dir) else { return };
        let spare = Spare { starting, temp_dir: temp_dir.into(), changes: self.calls.changes() };
        lock(&self.started).push_back(spare);
    }

    /// None if the caller must start a process itself. That one will also say why a spare could not start.
    pub async fn take(&self, temp_dir: &Path) -> Option<Arc<PluginProcess>> {
        let suits = |spare: &mut Spare| spare.changes == self.calls.changes() && spare.temp_dir == temp_dir;
        let eldest = lock(&self.started).pop_front_if(suits);
        if let Some(spare) = eldest {
            match self.finish(spare).await {
                Some(process) if !process.has_exited() => {
                    self.start_next(temp_dir);
                    return Some(process);
                }
                _ => self.are_unfit.store(true, Ordering::Relaxed),
            }
        }
        self.dismiss().await;
        None
    }

    /// Asks the rest to exit, since a provider may have something to clean up after its start.
    pub async fn dismiss(&self) {
        let started = std::mem::take(&mut *lock(&self.started));
        for spare in started {
            if let Ok(Some(process)) = tokio::time::timeout(LAST_WAIT, self.finish(spare)).await {
                self.launcher.children.adopt(process.shut_down().await);
            }
        }
    }

    async fn finish(&self, Spare { starting, temp_dir, .. }: Spare) -> Option<Arc<PluginProcess>> {
        let plugin = Arc::into_inner(starting)?.finish().await.ok()?;
        Some(self.launcher.take_charge(plugin, &self.origin, &self.binary, Role::Provider, temp_dir))
    }
}

/// An old go-plugin puts its socket there, which the census leaves out.
fn holds_no_file(folder: &Path) -> bool {
    let is_file_or_folder =
        |entry: DirEntry| entry.file_type().is_ok_and(|kind| kind.is_file() || kind.is_dir());
    fs::read_dir(folder).is_ok_and(|entries| !entries.flatten().any(is_file_or_folder))
}
