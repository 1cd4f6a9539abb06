//! Environment variables.

use std::env;
use std::path::PathBuf;

use super::files::absolute;

/// An environment variable, unless it is empty.
pub(crate) fn variable(name: &str) -> Option<String> {
    env::var_os(name).filter(|value| !value.is_empty()).map(|value| value.to_string_lossy().into_owned())
}

pub(crate) fn path_variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(|value| absolute(value.as_ref()))
}

pub(crate) fn switch(name: &str) -> bool {
    variable(name).is_some_and(|value| !matches!(value.as_str(), "0" | "false" | "no" | "off"))
}
