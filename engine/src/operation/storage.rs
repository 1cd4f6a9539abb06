//! Where an operation finds the state, and where it writes it.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

use tfacc_proto::message::ChunkSize;

use crate::provider::Provider;
use crate::state::{State, Workspace, Writer, file};
use crate::support::{Fallible, lock};

pub(crate) struct Storage {
    pub workspace: Workspace,
    own_file: PathBuf,
    store: Mutex<Option<OpenStore>>,
}

/// A provider's state store. The operation works on a copy of the state, which is sent back at its end.
#[derive(Clone)]
pub(crate) struct OpenStore {
    pub provider: Provider,
    pub type_name: String,
    pub chunk_size: ChunkSize,
    pub lock_id: Option<String>,
    /// None until the state has been fetched.
    pub copy: Option<PathBuf>,
    /// What the store held at the start.
    pub pulled: Vec<u8>,
}

impl Storage {
    pub(super) fn new(root: &Path, workspace: Workspace) -> Self {
        Self { own_file: workspace.state_file(root), workspace, store: Mutex::default() }
    }

    /// The guard must not be held across a wait.
    pub fn store(&self) -> MutexGuard<'_, Option<OpenStore>> {
        lock(&self.store)
    }

    pub fn read(&self) -> Fallible<State> {
        file::read(&self.file())
    }

    pub fn writer(&self) -> Writer {
        Writer::new(self.file())
    }

    fn file(&self) -> PathBuf {
        let copy = self.store().as_ref().and_then(|store| store.copy.clone());
        copy.unwrap_or_else(|| self.own_file.clone())
    }
}
