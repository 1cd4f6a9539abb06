//! Writing the state file as objects change.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Instant;

use super::{State, file};
use crate::support::{Fallible, fail};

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
}

impl Writer {
    pub fn new(root: &Path) -> Self {
        Self { root: root.to_owned(), next: Instant::now(), unwritten: false }
    }

    /// When the changes that were put off are to be written.
    pub fn due(&self) -> Option<Instant> {
        self.unwritten.then_some(self.next)
    }

    pub fn changed(&mut self, state: &mut State) -> Fallible {
        self.unwritten = true;
        if Instant::now() >= self.next { self.write(state) } else { Ok(()) }
    }

    pub fn write(&mut self, state: &mut State) -> Fallible {
        let started = Instant::now();
        state.serial = state.serial.saturating_add(1);
        if state.lineage.is_empty() {
            state.lineage = tfacc_hcl::random_uuid();
        }
        let path = self.root.join(file::NAME);
        let written = state.to_bytes().and_then(|bytes| {
            // A temporary file is readable by its owner only, and stays so under its new name.
            let mut file = tempfile::Builder::new().prefix(".tfstate").tempfile_in(&self.root)?;
            file.write_all(&bytes)?;
            Ok(file.persist(&path)?)
        });
        let objects: usize = state.resources.values().map(|stored| stored.objects.len()).sum();
        self.next = Instant::now() + started.elapsed() * if objects > SMALL { PAUSE } else { 0 };
        self.unwritten = false;
        written.map(drop).or_else(|error| {
            fail(
                "Failed to save state",
                format!("The file {} could not be written: {error}.", path.display()),
            )
        })
    }
}
