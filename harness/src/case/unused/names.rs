//! The variables and providers that a `tfacc.hcl` names, and no configuration does.

use std::collections::BTreeSet;

use tfacc_engine::internal::{Inspection, names_in_variable_files};
use tfacc_hcl::did_you_mean;

use crate::case::Sited;
use crate::case::builder::Case;
use crate::case::case_file::CaseDirectory;
use crate::case::config::{Config, Source};
use crate::support::text::listed;

pub(super) fn unused_in(directory: &CaseDirectory, case: &Case) -> Vec<Sited<String>> {
    if directory.variables.is_empty() && directory.providers.is_empty() {
        return Vec::new();
    }
    let mut variables = BTreeSet::new();
    let mut providers = BTreeSet::new();
    let mut sees_every_provider = case.initial_state.is_none();
    for config in case.steps.iter().filter_map(|step| step.config.as_ref()) {
        // The step itself will say what is wrong with a configuration that cannot be read.
        let Some(inspection) = inspect(config) else { return Vec::new() };
        if inspection.has_unreadable_root {
            return Vec::new();
        }
        sees_every_provider &= !inspection.partial;
        variables.extend(inspection.variables.into_keys());
        providers.extend(inspection.providers.into_keys());
    }
    let mut faults = unknown(&directory.variables, &variables, "declares the variable");
    if sees_every_provider {
        faults.extend(unknown(&directory.providers, &providers, "uses the provider"));
    }
    faults
}

/// The names in variables files that are nearly those of variables. One file may serve several configurations, so
/// any other name is left to the engine's warning.
pub(super) fn misspelt_in_variable_files(case: &Case) -> Vec<Sited<String>> {
    let mut faults = Vec::new();
    for config in case.steps.iter().filter_map(|step| step.config.as_ref()) {
        let Source::Path(folder) = &config.0 else { continue };
        let assigned = names_in_variable_files(folder);
        if assigned.is_empty() {
            continue;
        }
        let declared = Inspection::of(folder).variables;
        let unset: Vec<_> =
            declared.keys().filter(|name| !assigned.contains(*name)).map(String::as_str).collect();
        for name in assigned.iter().filter(|name| !declared.contains_key(*name)) {
            let nearest = did_you_mean(name, unset.iter().copied().filter(|other| other.len() > 3));
            if !nearest.is_empty() {
                let fault = format!("a variables file sets {name:?}, which is not declared.{nearest}");
                faults.push(Sited::at(folder.display().to_string(), fault));
            }
        }
    }
    faults
}

fn unknown(given: &[Sited<String>], known: &BTreeSet<String>, verb: &str) -> Vec<Sited<String>> {
    let mut faults = Vec::new();
    for Sited { site, item: name } in given.iter().filter(|name| !known.contains(&name.item)) {
        let nearest = did_you_mean(name, known.iter().map(String::as_str));
        faults
            .push(Sited::at(site, format!("no step {verb} {name:?}; there is {}.{nearest}", listed(known))));
    }
    faults
}

fn inspect(config: &Config) -> Option<Inspection> {
    if let Source::Path(directory) = &config.0
        && directory.is_dir()
    {
        return Some(Inspection::of(directory));
    }
    let folder = tempfile::tempdir().ok()?;
    config.copy_to(folder.path(), &|_| false).ok()?;
    Some(Inspection::of(folder.path()))
}
