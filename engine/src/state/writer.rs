//! Writing the state file as objects change.

use std::error::Error;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Instant;

use tempfile::NamedTempFile;
use tfacc_value::{Cause, Diagnostic};

use super::{State, file};
use crate::support::Fallible;

/// Up to this many objects, every change is on disk before the work goes on.
const SMALL: usize = 100;

/// Above that, each write is followed by a pause of this many times its length, so that the time spent on
/// writing stays in proportion to the rest.
const PAUSE: u32 = 10;

#[derive(Debug)]
pub(crate) struct Writer {
    root: PathBuf,
    next: Instant,
    unwritten: bool,
    /// What the file holds, if this has written it.
    written: Vec<u8>,
}

impl Writer {
    pub fn new(root: &Path) -> Self {
        Self { root: root.to_owned(), next: Instant::now(), unwritten: false, written: Vec::new() }
    }

    /// When the changes that were put off are to be written.
    pub fn due(&self) -> Option<Instant> {
        self.unwritten.then_some(self.next)
    }

    pub fn changed(&mut self, state: &mut State) -> Fallible {
        self.unwritten = true;
        if Instant::now() >= self.next { self.write(state) } else { Ok(()) }
    }

    /// Does all of a write but replace the file, which is the slow part.
    pub fn rehearse(&self, state: &State) -> Fallible {
        state.to_bytes().and_then(|bytes| self.filled(&bytes)).map(drop).or_else(|error| self.fail(&*error))
    }

    /// Writes `state`, unless the file holds just that.
    pub fn write(&mut self, state: &mut State) -> Fallible {
        let may_be_written = !self.unwritten && !self.written.is_empty();
        if may_be_written && state.to_bytes().is_ok_and(|bytes| bytes == self.written) {
            return Ok(());
        }
        let started = Instant::now();
        state.serial = state.serial.saturating_add(1);
        if state.lineage.is_empty() {
            state.lineage = tfacc_hcl::random_uuid();
        }
        let written = state.to_bytes().and_then(|bytes| {
            self.filled(&bytes)?.persist(self.root.join(file::NAME))?;
            Ok(bytes)
        });
        let objects: usize = state.resources.values().map(|stored| stored.objects.len()).sum();
        self.next = Instant::now() + started.elapsed() * if objects > SMALL { PAUSE } else { 0 };
        self.unwritten = false;
        written.map(|bytes| self.written = bytes).or_else(|error| self.fail(&*error))
    }

    /// A temporary file is readable by its owner only, and stays so under its new name.
    fn filled(&self, bytes: &[u8]) -> Result<NamedTempFile, Box<dyn Error>> {
        let mut file = tempfile::Builder::new().prefix(".tfstate").tempfile_in(&self.root)?;
        file.write_all(bytes)?;
        Ok(file)
    }

    fn fail(&self, error: &dyn Error) -> Fallible {
        let path = self.root.join(file::NAME);
        let detail = format!("The file {} could not be written: {error}.", path.display());
        Err(Diagnostic::error("Failed to save state", detail).with_cause(Cause::StateNotSaved).into())
    }
}
