//! Everything in a case directory is used or refused. What is passed over may hold the check that would fail.

mod files;
mod names;

use super::Sited;
use super::builder::Case;
use crate::support::on_a_large_stack;

pub(super) fn faults_of(case: &Case) -> Vec<Sited<String>> {
    if case.directories.is_empty() {
        return Vec::new();
    }
    let search = || {
        let mut faults = names::misspelt_in_variable_files(case);
        for directory in &case.directories {
            faults.extend(files::unused_in(directory, case));
            faults.extend(names::unused_in(directory, case));
        }
        faults
    };
    on_a_large_stack(search)
        .unwrap_or_else(|error| vec![Sited::at(&case.site, format!("cannot check it: {error}"))])
}
