//! The Go module whose tests run.

use std::fs;
use std::path::{Path, PathBuf};

pub(super) struct Module {
    /// None outside a module.
    pub path: Option<String>,
    root: PathBuf,
    /// The import path of the package under test.
    pub package: String,
}

impl Module {
    /// Go runs a package's tests in its `directory`.
    pub fn around(directory: &Path) -> Self {
        let found = directory.ancestors().find_map(|root| Some((root, path_in(&root.join("go.mod"))?)));
        let Some((root, path)) = found else {
            return Self { path: None, root: directory.into(), package: directory.display().to_string() };
        };
        let below = directory.strip_prefix(root).unwrap_or(directory);
        let package = Path::new(&path).join(below).display().to_string().trim_end_matches('/').to_owned();
        Self { path: Some(path), root: root.into(), package }
    }

    /// Names the module's files from its root, so that a baseline holds on any machine and with or without `-trimpath`.
    pub fn shorten(&self, place: &str) -> String {
        let (function, file) = place
            .rsplit_once(" at ")
            .map_or(("", place), |(_, file)| place.split_at(place.len() - file.len()));
        let root = self.root.to_string_lossy();
        let starts =
            [Some(&*root), root.split_once("/go/src/").map(|(_, below)| below), self.path.as_deref()];
        let within =
            starts.into_iter().flatten().find_map(|start| file.strip_prefix(start)?.strip_prefix('/'));
        format!("{function}{}", within.unwrap_or(file))
    }
}

fn path_in(go_mod: &Path) -> Option<String> {
    let text = fs::read_to_string(go_mod).ok()?;
    let mut lines = text.lines().map(str::split_whitespace);
    let path =
        lines.find_map(|mut words| words.next().filter(|first| *first == "module").and(words.next()))?;
    Some(path.trim_matches('"').into())
}
