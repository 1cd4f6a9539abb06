//! Where findings are written, and which causes have been reported.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crate::support::lock;

/// Shared by all the examples of a run.
#[derive(Default)]
pub(super) struct Findings {
    /// None until the first finding, unless the user has named one.
    folder: Mutex<Option<PathBuf>>,
    reported: Mutex<BTreeMap<String, Reported>>,
}

#[derive(Clone)]
pub(super) struct Reported {
    /// The name of the scenario.
    pub name: String,
    pub directory: PathBuf,
}

impl Findings {
    pub fn new(folder: Option<PathBuf>) -> Self {
        Self { folder: Mutex::new(folder), ..Self::default() }
    }

    pub fn earlier(&self, cause: &str) -> Option<Reported> {
        lock(&self.reported).get(cause).cloned()
    }

    pub fn note(&self, cause: String, reported: Reported) {
        lock(&self.reported).entry(cause).or_insert(reported);
    }

    /// Makes a directory that is named after `words`. One that exists is never written to.
    pub fn new_directory(&self, words: &str) -> io::Result<PathBuf> {
        let mut chosen = lock(&self.folder);
        let folder = match chosen.take() {
            Some(folder) => folder,
            None => tempfile::Builder::new().prefix("tfacc-findings-").tempdir()?.keep(),
        };
        let folder: &Path = chosen.insert(folder);
        std::fs::create_dir_all(folder)?;
        let is_plain = |character: char| character.is_ascii_alphanumeric() || character == '_';
        let name = words.split(|character| !is_plain(character)).filter(|word| !word.is_empty());
        let name = name.collect::<Vec<_>>().join("-");
        let mut directory = folder.join(&name);
        for number in 2.. {
            match std::fs::create_dir(&directory) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                    directory = folder.join(format!("{name}-{number}"));
                }
                made => return made.map(|()| directory),
            }
        }
        Ok(directory)
    }
}
