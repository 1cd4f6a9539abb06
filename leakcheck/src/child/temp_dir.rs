//! What a child leaves in a temporary folder that it has to itself.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use crate::calls::{FirstSeen, Window};
use crate::kind::Kind;
use crate::os;
use crate::report::tally::{Group, Tally};

/// A folder with more entries is too slow to list after every call.
const MOST_ENTRIES_AT_A_GLANCE: usize = 512;
/// A shorter run of digits is more likely a version than a random number.
const LEAST_RANDOM_DIGITS: usize = 5;

#[derive(Debug)]
pub(super) struct TempDir {
    path: PathBuf,
    baseline: BTreeSet<PathBuf>,
    first_seen: FirstSeen<PathBuf>,
    entries_last_listed: usize,
}

impl TempDir {
    pub fn new(path: PathBuf) -> Self {
        let baseline = leaves(&path, |_| false).unwrap_or_default();
        Self { path, entries_last_listed: baseline.len(), baseline, first_seen: FirstSeen::default() }
    }

    /// Notes what has appeared in `window`.
    pub fn glance(&mut self, window: &Window) {
        if self.entries_last_listed <= MOST_ENTRIES_AT_A_GLANCE {
            // The next look reports a folder that cannot be read.
            let _ = self.fresh(window);
        }
    }

    /// Returns what it could not check.
    pub fn count(&mut self, window: &Window, tally: &mut Tally) -> Option<String> {
        let fresh = match self.fresh(window) {
            Ok(fresh) => fresh,
            Err(error) => {
                return Some(format!("temporary files: {} cannot be read: {error}", self.path.display()));
            }
        };
        for entry in fresh {
            group_of(&entry, tally).add_caused_by(&self.first_seen.cause_of(&entry));
        }
        None
    }

    fn fresh(&mut self, window: &Window) -> io::Result<Vec<PathBuf>> {
        let entries = leaves(&self.path, |_| false)?;
        self.entries_last_listed = entries.len();
        let fresh: Vec<_> = entries.difference(&self.baseline).cloned().collect();
        self.first_seen.update(fresh.iter().cloned(), window);
        Ok(fresh)
    }
}

/// The group of one of the [`leaves`].
pub(crate) fn group_of<'a>(entry: &Path, tally: &'a mut Tally) -> &'a mut Group {
    let top = entry.iter().next().unwrap_or_default().to_string_lossy();
    let group = tally.group(Kind::TempFile, &without_random_part(&top), None);
    if entry != Path::new(&group.survivor.name) {
        group.note(&entry.to_string_lossy());
    }
    group
}

/// The files and the empty folders at any depth, relative to `root`. So a folder that fills up is seen to grow.
///
/// Socket files are left out. A plugin serves on one, and any other that is still open counts as a socket.
/// So are the entries of `root` itself for whose name `is_left_out` holds.
pub(crate) fn leaves(root: &Path, is_left_out: fn(&str) -> bool) -> io::Result<BTreeSet<PathBuf>> {
    let mut leaves = BTreeSet::new();
    let mut folders = vec![PathBuf::new()];
    while let Some(folder) = folders.pop() {
        let is_root = folder.as_os_str().is_empty();
        let entries: Vec<_> = match fs::read_dir(root.join(&folder)) {
            Ok(entries) => entries.flatten().collect(),
            Err(error) if is_root => return Err(error),
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            Err(_closed_to_us) => Vec::new(),
        };
        for entry in &entries {
            let path = folder.join(entry.file_name());
            let Ok(kind) = entry.file_type() else { continue };
            if is_root && is_left_out(&entry.file_name().to_string_lossy()) {
                continue;
            }
            if kind.is_dir() {
                folders.push(path);
            } else if !os::is_socket_file(kind) {
                leaves.insert(path);
            }
        }
        if entries.is_empty() && !is_root {
            leaves.insert(folder);
        }
    }
    Ok(leaves)
}

/// Puts `*` for what Go's `os.CreateTemp` and Rust's `tempfile` draw at random, so that one fault has one name.
fn without_random_part(name: &str) -> String {
    if name.starts_with(".tmp") {
        return ".tmp*".into();
    }
    let mut pattern = String::new();
    let mut rest = name;
    while let Some(start) = rest.find(|c: char| c.is_ascii_digit()) {
        let (text, from_digits) = rest.split_at(start);
        rest = from_digits.trim_start_matches(|c: char| c.is_ascii_digit());
        let digits = &from_digits[..from_digits.len() - rest.len()];
        pattern.push_str(text);
        pattern.push_str(if digits.len() < LEAST_RANDOM_DIGITS { digits } else { "*" });
    }
    pattern + rest
}
