//! Writing the state file as objects change.

use std::error::Error;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Instant;

use tempfile::NamedTempFile;
use tfacc_value::{Cause, Diagnostic, Diagnostics};
use tokio::sync::Notify;

use super::{State, file, workspace};
use crate::support::{Fallible, lock};

/// Up to this many objects, every change is on disk before the work goes on.
const SMALL_STATE: usize = 100;

/// Above that, each write is followed by a pause of this many times its length, so that the time spent on
/// writing stays in proportion to the rest.
const PAUSE_FACTOR: u32 = 10;

pub(crate) struct Writer {
    path: PathBuf,
    progress: Mutex<Progress>,
    write_put_off: Notify,
}

struct Progress {
    pause_ends: Instant,
    has_unwritten_changes: bool,
    /// What the file holds, if this writer has written it.
    written: Option<Vec<u8>>,
}

impl Writer {
    pub fn new(path: PathBuf) -> Self {
        let progress = Progress { pause_ends: Instant::now(), has_unwritten_changes: false, written: None };
        Self { path, progress: Mutex::new(progress), write_put_off: Notify::new() }
    }

    pub fn has_unwritten_changes(&self) -> bool {
        lock(&self.progress).has_unwritten_changes
    }

    /// Writes a changed state now, or during a pause puts that off for whoever waits until it is due.
    pub fn write_soon(&self, state: &mut State) -> Fallible {
        let mut progress = lock(&self.progress);
        let was_put_off = std::mem::replace(&mut progress.has_unwritten_changes, true);
        if Instant::now() >= progress.pause_ends {
            drop(progress);
            return self.write(state);
        }
        if !was_put_off {
            self.write_put_off.notify_one();
        }
        Ok(())
    }

    /// Returns when a write that was put off is to be made.
    pub async fn wait_until_due(&self) {
        loop {
            match self.due() {
                Some(due) if due <= Instant::now() => return,
                Some(due) => tokio::time::sleep_until(due.into()).await,
                None => self.write_put_off.notified().await,
            }
        }
    }

    fn due(&self) -> Option<Instant> {
        let progress = lock(&self.progress);
        progress.has_unwritten_changes.then_some(progress.pause_ends)
    }

    /// Does all of a write but replace the file, which is the slow part.
    pub fn rehearse(&self, state: &State) -> Fallible {
        let rehearsed = file::encode(state).and_then(|bytes| self.temporary_file(&bytes));
        rehearsed.map(drop).map_err(|error| self.not_saved(&*error))
    }

    /// Writes `state`, unless the file holds just that.
    pub fn write(&self, state: &mut State) -> Fallible {
        let mut progress = lock(&self.progress);
        if !progress.has_unwritten_changes
            && let Some(written) = &progress.written
            && file::encode(state).is_ok_and(|bytes| bytes == *written)
        {
            return Ok(());
        }
        let started = Instant::now();
        state.serial = state.serial.saturating_add(1);
        if state.lineage.is_empty() {
            state.lineage = tfacc_hcl::random_uuid();
        }
        let written = self.replace_file(state);
        let objects: usize = state.resources.values().map(|stored| stored.objects.len()).sum();
        let factor = if objects > SMALL_STATE { PAUSE_FACTOR } else { 0 };
        progress.pause_ends = Instant::now() + started.elapsed() * factor;
        progress.has_unwritten_changes = false;
        progress.written = Some(written.map_err(|error| self.not_saved(&*error))?);
        Ok(())
    }

    /// Gives the bytes that it wrote.
    fn replace_file(&self, state: &State) -> Result<Vec<u8>, Box<dyn Error>> {
        let bytes = file::encode(state)?;
        self.temporary_file(&bytes)?.persist(&self.path)?;
        Ok(bytes)
    }

    /// A temporary file is readable by its owner only, and stays so under its new name.
    fn temporary_file(&self, bytes: &[u8]) -> Result<NamedTempFile, Box<dyn Error>> {
        let folder = self.path.parent().ok_or("it is in no folder")?;
        // A workspace's folder comes with its first state.
        if folder.parent().is_some_and(|parent| parent.ends_with(workspace::FOLDER)) {
            std::fs::create_dir_all(folder)?;
        }
        let mut file = tempfile::Builder::new().prefix(".tfstate").tempfile_in(folder)?;
        file.write_all(bytes)?;
        Ok(file)
    }

    fn not_saved(&self, error: &dyn Error) -> Diagnostics {
        let detail = format!("The file {} could not be written: {error}.", self.path.display());
        Diagnostic::error("Failed to save state", detail).with_cause(Cause::StateNotSaved).into()
    }
}
