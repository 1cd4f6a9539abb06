//! Keeps a run on disk.

pub(crate) mod inventory;
pub(crate) mod journal;
pub(crate) mod likeness;
pub(crate) mod remains;
pub(crate) mod run_dir;
mod selection;
pub(crate) mod state_file;
pub(crate) mod workspace;
