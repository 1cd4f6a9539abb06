//! Finds a provider in a filesystem mirror.

use std::fs;
use std::path::{Path, PathBuf};

use tfacc_engine::internal::{Constraint, Need, Version};

use crate::os::files::is_executable;
use crate::os::platform;
use crate::support::text::listed;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Release {
    version: Version,
    folder_name: String,
    binary: PathBuf,
}

/// The newest binary that `need` allows; none if the mirror has no provider of that name.
pub(crate) fn find(mirror: &Path, name: &str, need: &Need) -> Result<Option<PathBuf>, String> {
    let namespaces = namespaces_with(mirror, name, need);
    if namespaces.is_empty() {
        return Ok(None);
    }
    let folders = namespaces.iter().flat_map(|namespace| entries(namespace.join(name)));
    let releases = releases_in(folders);
    if releases.is_empty() {
        return Err(format!("{} has no unpacked, executable {name} for {}", mirror.display(), platform()));
    }
    let newest = newest_allowed(&releases, need);
    // With no constraint, a mirror of nothing but pre-releases holds the author's own builds.
    let newest = newest.or(releases.last().filter(|_| need.versions.is_empty()));
    match newest {
        Some(release) => Ok(Some(release.binary.clone())),
        None => Err(format!(
            "{} has no {name} that meets {:?}; there is {}",
            mirror.display(),
            need.versions.join(", "),
            listed(releases.iter().map(|release| &release.folder_name))
        )),
    }
}

/// The newest binary that `need` allows in any of the `mirrors`, under this very `HOST/NAMESPACE/NAME`.
pub(crate) fn find_exactly(mirrors: &[PathBuf], source: &str, need: &Need) -> Option<PathBuf> {
    let releases = releases_in(mirrors.iter().flat_map(|mirror| entries(mirror.join(source))));
    newest_allowed(&releases, need).map(|release| release.binary.clone())
}

/// The oldest first.
fn releases_in(folders: impl Iterator<Item = PathBuf>) -> Vec<Release> {
    let mut releases: Vec<_> = folders.filter_map(release_in).collect();
    releases.sort();
    releases
}

fn newest_allowed<'a>(releases: &'a [Release], need: &Need) -> Option<&'a Release> {
    // A constraint that cannot be read is the engine's to report.
    let constraint: Constraint = need.versions.join(",").parse().unwrap_or_default();
    releases.iter().rfind(|release| constraint.allows_provider(&release.version))
}

/// Those that the configuration names, if any of them has the provider, and else all that have it.
fn namespaces_with(mirror: &Path, name: &str, need: &Need) -> Vec<PathBuf> {
    let all = entries(mirror.into()).flat_map(entries);
    let mut namespaces: Vec<_> = all.filter(|namespace| namespace.join(name).is_dir()).collect();
    let is_named = |namespace: &PathBuf| {
        need.sources.iter().any(|source| source.rsplit('/').nth(1) == Some(&file_name(namespace)))
    };
    if namespaces.iter().any(is_named) {
        namespaces.retain(is_named);
    }
    namespaces
}

fn release_in(folder: PathBuf) -> Option<Release> {
    let is_provider =
        |file: &PathBuf| file_name(file).starts_with("terraform-provider-") && is_executable(file);
    let folder_name = file_name(&folder);
    let binary = entries(folder.join(platform())).filter(is_provider).min()?;
    Some(Release { version: folder_name.parse().ok()?, folder_name, binary })
}

fn entries(directory: PathBuf) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(versions: &[&str], constraints: &[&str]) -> String {
        let mirror = tempfile::tempdir().unwrap();
        for version in versions {
            let folder = mirror.path().join("host/space/pet").join(version).join(platform());
            fs::create_dir_all(&folder).unwrap();
            let program = std::env::current_exe().unwrap();
            crate::os::files::link_to(&program, &folder.join("terraform-provider-pet")).unwrap();
        }
        let need =
            Need { versions: constraints.iter().map(ToString::to_string).collect(), ..Need::default() };
        let binary = find(mirror.path(), "pet", &need).unwrap().unwrap();
        file_name(binary.ancestors().nth(2).unwrap())
    }

    #[test]
    fn a_range_passes_over_pre_releases() {
        assert_eq!(chosen(&["1.5.0", "1.9.0-beta1"], &[">= 1, < 2"]), "1.5.0");
        assert_eq!(chosen(&["1.5.0", "1.9.0-beta1"], &[]), "1.5.0");
    }

    #[test]
    fn a_pre_release_is_taken_when_it_is_named() {
        assert_eq!(chosen(&["1.5.0", "1.9.0-beta1"], &["1.9.0-beta1", ">= 1"]), "1.9.0-beta1");
    }

    #[test]
    fn a_pre_release_is_taken_when_there_is_nothing_else_and_no_constraint() {
        assert_eq!(chosen(&["0.0.1-dev"], &[]), "0.0.1-dev");
    }
}
