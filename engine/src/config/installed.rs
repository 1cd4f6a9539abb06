//! The modules that `terraform init` or `terraform get` has downloaded.

use std::fs;
use std::path::Path;

use serde::Deserialize;

use super::files;
use super::version::Constraint;

/// From the root directory.
pub const MODULES_FOLDER: &str = ".terraform/modules";

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Installed {
    modules: Vec<Record>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Record {
    /// The names of the calls that lead to the module, with dots between.
    key: String,
    source: String,
    version: Option<String>,
    dir: String,
}

impl Installed {
    /// A list that cannot be read has no modules. A CLI will say what is wrong with it.
    pub fn in_root(root: &Path) -> Self {
        let bytes = fs::read(root.join(MODULES_FOLDER).join("modules.json")).unwrap_or_default();
        serde_json::from_slice(&bytes).unwrap_or_default()
    }

    /// The directory of the module at `key`, if what is there still has this source and this version.
    pub fn directory(&self, key: &str, source: &str, version: Option<&str>) -> Option<String> {
        let record = self.modules.iter().find(|record| record.key == key)?;
        let is_current = record.has_source(source) && version.is_none_or(|wanted| record.has_version(wanted));
        is_current.then(|| files::join(".", &record.dir))
    }
}

impl Record {
    /// A CLI records a source in full, so it spells out the short forms.
    fn has_source(&self, written: &str) -> bool {
        let recorded = self.source.as_str();
        let is_on_default_registry = ["registry.terraform.io/", "registry.opentofu.org/"]
            .iter()
            .any(|host| recorded.strip_prefix(host) == Some(written));
        let as_repository =
            ["git::https://", "git::ssh://", "file://"].iter().find_map(|start| recorded.strip_prefix(start));
        let plain = |address: &str| address.replacen(".git", "", 1).replacen(':', "/", 1);
        recorded == written
            || is_on_default_registry
            || as_repository.is_some_and(|rest| plain(rest) == plain(written))
    }

    fn has_version(&self, wanted: &str) -> bool {
        let version = self.version.as_ref().and_then(|version| version.parse().ok());
        let constraint = Constraint::parse_strictly(wanted);
        constraint.zip(version).is_some_and(|(constraint, version)| constraint.allows_terraform(&version))
    }
}
