//! Keeps a run on disk.

pub(crate) mod journal;
pub(crate) mod run_dir;
pub(crate) mod scan;
pub(crate) mod state_file;
pub(crate) mod variables;
pub(crate) mod workspace;
