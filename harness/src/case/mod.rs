//! What a user declares. Nothing here runs anything.

pub(crate) mod builder;
pub(crate) mod case_file;
pub(crate) mod config;
pub(crate) mod expected;
pub(crate) mod gate;
pub(crate) mod import;
pub(crate) mod in_process;
pub(crate) mod provider;
pub(crate) mod step;
pub(crate) mod step_kinds;
mod validate;

use std::panic::Location;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::view::state::State;

/// What a hook or a check returns. An error fails the step, and so does a panic.
pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

pub(crate) type Callback<In, Out = ()> = Arc<dyn Fn(&In) -> Result<Out> + Send + Sync>;
pub(crate) type Hook = Sited<Callback<State>>;

/// Something that a user wrote, with the `file:line` where they wrote it.
#[derive(Clone)]
pub(crate) struct Sited<T> {
    pub site: String,
    pub item: T,
}

impl<T> Sited<T> {
    #[track_caller]
    pub fn here(item: T) -> Self {
        Self { site: caller(), item }
    }
}

#[track_caller]
pub(crate) fn caller() -> String {
    let location = Location::caller();
    format!("{}:{}", location.file(), location.line())
}

/// A case changes directory before it runs, so its paths are fixed when it is declared.
pub(crate) fn absolute(path: &Path) -> PathBuf {
    std::path::absolute(path).unwrap_or_else(|_| path.to_owned())
}
