//! Processes of a large provider that start while an earlier one is still at work.
//!
//! A provider on the SDKv2 needs a new process for each operation, and aws takes a quarter of a second to start.

use std::collections::VecDeque;
use std::fs::{self, DirEntry};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tfacc_proto::host::Starting;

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
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The eldest first.
    started: VecDeque<Spare>,
    /// How many more are to be started.
    wanted: usize,
    /// Set when those that were started may have read something that is no longer true.
    are_stale: bool,
}

struct Spare {
    starting: Arc<Starting>,
    temp_dir: PathBuf,
}

impl Spares {
    /// None unless the provider is a large binary.
    pub fn of(origin: &Origin, launcher: &Arc<Launcher>) -> Option<Arc<Self>> {
        let Place::Binary(binary) = &origin.place else { return None };
        if fs::metadata(binary).ok()?.len() < LARGE {
            return None;
        }
        let launcher = Arc::clone(launcher);
        Some(Arc::new(Self {
            origin: origin.clone(),
            binary: binary.clone(),
            launcher,
            state: Mutex::default(),
        }))
    }

    /// Starts `count` successors of the process that has `temp_dir`, one after another.
    pub fn start(self: Arc<Self>, count: usize, temp_dir: PathBuf) -> impl Future<Output = ()> {
        lock(&self.state).wanted = count;
        async move {
            // What a spare wrote there as it started would be blamed on the process that is at work.
            while holds_no_file(&temp_dir)
                && let Some(spoken) = self.begin_next(&temp_dir)
            {
                spoken.await;
            }
        }
    }

    fn begin_next(&self, temp_dir: &Path) -> Option<impl Future<Output = ()> + use<>> {
        let mut state = lock(&self.state);
        state.wanted = state.wanted.checked_sub(1)?;
        let starting = self.launcher.begin(&self.origin, &self.binary, temp_dir)?;
        let spoken = starting.spoken();
        state.started.push_back(Spare { starting, temp_dir: temp_dir.into() });
        Some(spoken)
    }

    /// Gives out none of those that have been started.
    pub fn distrust(&self) {
        let mut state = lock(&self.state);
        state.wanted = 0;
        state.are_stale = true;
    }

    /// None if the caller must start a process itself. That one will also say why a spare could not start.
    pub async fn take(&self, temp_dir: &Path) -> Option<Arc<PluginProcess>> {
        if lock(&self.state).are_stale {
            self.dismiss().await;
        }
        let spare = lock(&self.state).started.pop_front_if(|spare| spare.temp_dir == temp_dir)?;
        let process = self.finish(spare).await.filter(|process| !process.has_exited());
        if process.is_none() {
            self.dismiss().await;
        }
        process
    }

    /// Asks the rest to exit, since a provider may have something to clean up after its start.
    pub async fn dismiss(&self) {
        let State { started, .. } = std::mem::take(&mut *lock(&self.state));
        for spare in started {
            if let Ok(Some(process)) = tokio::time::timeout(LAST_WAIT, self.finish(spare)).await {
                self.launcher.children.adopt(process.shut_down().await);
            }
        }
    }

    async fn finish(&self, Spare { starting, temp_dir }: Spare) -> Option<Arc<PluginProcess>> {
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
