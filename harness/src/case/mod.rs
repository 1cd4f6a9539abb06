//! What a user declares. Nothing here runs anything.

pub(crate) mod builder;
pub(crate) mod case_file;
pub(crate) mod config;
pub(crate) mod expected;
pub(crate) mod fixture;
pub(crate) mod gate;
pub(crate) mod import;
pub(crate) mod in_process;
pub(crate) mod provider;
pub(crate) mod step;
pub(crate) mod step_kinds;
mod unused;
pub(crate) mod validate;
pub(crate) mod workspace_name;

use std::panic::Location;

use crate::support::Callback;
use crate::view::state::State;

pub(crate) type Hook = Sited<Callback<State>>;

/// Something that a user wrote, with the `file:line` where they wrote it.
#[derive(Clone)]
pub(crate) struct Sited<T> {
    pub site: String,
    pub item: T,
}

impl<T> Sited<T> {
    pub fn at(site: impl Into<String>, item: T) -> Self {
        Self { site: site.into(), item }
    }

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
