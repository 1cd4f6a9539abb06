//! Finds a provider in a filesystem mirror.

use std::fs;
use std::path::{Path, PathBuf};

use crate::os::{is_executable, platform};
use crate::store::scan::Need;
use crate::support::version::{Constraint, Version};

fn entries(directory: PathBuf) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// The newest binary that `need` allows; none if the mirror has no provider of that name.
pub(crate) fn find(mirror: &Path, name: &str, need: &Need) -> Result<Option<PathBuf>, String> {
    let mut namespaces: Vec<_> =
        entries(mirror.into()).flat_map(entries).filter(|namespace| namespace.join(name).is_dir()).collect();
    let wanted = |namespace: &PathBuf| {
        need.sources.iter().any(|source| source.rsplit('/').nth(1) == Some(&file_name(namespace)))
    };
    if namespaces.iter().any(wanted) {
        namespaces.retain(wanted);
    }
    let release = |folder: PathBuf| {
        let is_provider =
            |file: &PathBuf| file_name(file).starts_with("terraform-provider-") && is_executable(file);
        Some((
            file_name(&folder).parse::<Version>().ok()?,
            file_name(&folder),
            entries(folder.join(platform())).filter(is_provider).min()?,
        ))
    };
    let mut releases: Vec<_> =
        namespaces.iter().flat_map(|namespace| entries(namespace.join(name))).filter_map(release).collect();
    releases.sort();
    // A constraint that cannot be read is the engine's to report.
    let constraints: Vec<Constraint> = need.versions.iter().filter_map(|text| text.parse().ok()).collect();
    match releases
        .iter()
        .rfind(|(version, ..)| constraints.iter().all(|constraint| constraint.allows(version)))
    {
        Some((_, _, binary)) => Ok(Some(binary.clone())),
        None if namespaces.is_empty() => Ok(None),
        None if releases.is_empty() => {
            Err(format!("{} has no unpacked, executable {name} for {}", mirror.display(), platform()))
        }
        None => {
            let there_is = crate::support::text::listed(releases.iter().map(|(_, version, _)| version));
            Err(format!(
                "{} has no {name} that meets {:?}; there is {there_is}",
                mirror.display(),
                need.versions.join(", ")
            ))
        }
    }
}
