//! What one working directory of a test remembers from command to command.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use tfacc_engine::Plan;

use crate::plugins::member::Acquaintance;

#[derive(Default)]
pub(super) struct Directory {
    /// Whether a real CLI has taken over from the embedded engine.
    pub is_refused: bool,
    /// The binaries that the last `init` found, by their full source addresses.
    pub binaries: BTreeMap<String, PathBuf>,
    /// By a provider's name. A test changes its providers only before an `init`.
    pub acquaintances: BTreeMap<String, Acquaintance>,
    /// Plans stay in memory, by the path of their files.
    plans: BTreeMap<PathBuf, Saved>,
    plans_saved: usize,
}

struct Saved {
    plan: Plan,
    /// All that its file holds.
    ticket: String,
}

impl Directory {
    pub fn save_plan(&mut self, file: &Path, plan: Plan) -> io::Result<()> {
        self.plans_saved += 1;
        let ticket = format!("tfacc holds plan {} of this directory in memory\n", self.plans_saved);
        fs::write(file, &ticket)?;
        self.plans.insert(file.into(), Saved { plan, ticket });
        Ok(())
    }

    /// None if the embedded engine did not write the file.
    pub fn saved_plan(&self, file: &Path) -> Option<&Plan> {
        let ticket = fs::read(file).ok()?;
        self.plans.values().find(|saved| saved.ticket.as_bytes() == ticket).map(|saved| &saved.plan)
    }
}
