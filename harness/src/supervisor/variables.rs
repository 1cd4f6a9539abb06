//! The `TF_VAR_` values of a run. Without them, a cleanup might point a provider at another place.

use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::process::Command;

use tfacc_engine::internal::Inspection;

use crate::store::run_dir::RunDir;

const PREFIX: &str = "TF_VAR_";

pub(super) type Variables = BTreeMap<String, String>;

pub(super) fn of_environment() -> Variables {
    let mut variables = Variables::new();
    for (name, value) in env::vars_os() {
        if let Some(name) = name.to_string_lossy().strip_prefix(PREFIX) {
            variables.insert(name.into(), value.to_string_lossy().into());
        }
    }
    variables
}

/// Those of the run, except for secrets that this environment sets: credentials may have been renewed since.
pub(super) fn for_cleanup(run: &RunDir, mut of_run: Variables) -> Variables {
    let mut secrets = BTreeSet::new();
    for folder in run.configurations() {
        secrets.extend(Inspection::of(&folder).sensitive_variables().map(str::to_owned));
    }
    of_run.extend(of_environment().into_iter().filter(|(name, _)| secrets.contains(name)));
    of_run
}

/// Gives a command these variables, and no others.
pub(super) fn set(command: &mut Command, variables: &Variables) {
    let inherited = of_environment();
    for name in inherited.keys().filter(|name| !variables.contains_key(*name)) {
        command.env_remove(format!("{PREFIX}{name}"));
    }
    for (name, value) in variables.iter().filter(|(name, value)| inherited.get(*name) != Some(value)) {
        command.env(format!("{PREFIX}{name}"), value);
    }
}
