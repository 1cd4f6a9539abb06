//! Paths, files and directory trees.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::Serialize;
use serde::de::DeserializeOwned;
use tfacc_engine::internal::{Dialect, Directory, MODULES_FOLDER, is_configuration_file};
use walkdir::{DirEntry, WalkDir};

use crate::os::files::private_permissions;

const MOST_FILES: usize = 100_000;

/// The files below `root`, relative to it, following links. It leaves out what a CLI or a version control
/// system keeps there, but for installed modules, and links to nowhere, such as editors' lock files.
pub(crate) fn list(root: &Path, leave_out: &dyn Fn(&Path) -> bool) -> io::Result<Vec<PathBuf>> {
    let is_wanted = |entry: &DirEntry| entry.depth() == 0 || !(is_a_tools(entry) || leave_out(entry.path()));
    let mut files = Vec::new();
    for entry in WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_wanted)
    {
        let entry = match entry {
            Ok(entry) => entry,
            Err(error) if error.path().is_some_and(is_harmless_dead_link) => continue,
            Err(error) => return Err(io::Error::other(error)),
        };
        if entry.file_type().is_file() {
            files.extend(entry.path().strip_prefix(root).map(Path::to_owned));
        }
        if files.len() > MOST_FILES {
            return Err(io::Error::other(format!("{} holds over {MOST_FILES} files", root.display())));
        }
    }
    Ok(files)
}

fn is_a_tools(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    let is_in_data_folder = entry.path().parent().is_some_and(|folder| folder.ends_with(".terraform"));
    (is_in_data_folder && !entry.path().ends_with(MODULES_FOLDER))
        || matches!(&*name, ".git" | ".terraform.lock.hcl")
        || name.starts_with("terraform.tfstate")
}

fn is_harmless_dead_link(path: &Path) -> bool {
    path.is_symlink() && !path.exists() && !is_configuration_file(&name_of(path))
}

pub(crate) fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

pub(crate) fn holds_configuration(directory: &Path) -> bool {
    let listing = Directory::list(directory).unwrap_or_default();
    !listing.configuration_files(Dialect::TerraformOrTofu).is_empty()
}

pub(crate) fn copy(from: &Path, to: &Path) -> io::Result<()> {
    if let Some(folder) = to.parent() {
        fs::create_dir_all(folder)?;
    }
    // The original may be read-only, and a copy that is would block the next step's.
    let _ = fs::remove_file(to);
    fs::copy(from, to).map(drop)
}

/// Removes a directory, also where a provider has taken the write permission from parts of it.
pub(crate) fn remove_tree(root: &Path) -> io::Result<()> {
    if fs::remove_dir_all(root).is_ok() {
        return Ok(());
    }
    for entry in WalkDir::new(root).into_iter().flatten() {
        if entry.file_type().is_dir() {
            let _ = fs::set_permissions(entry.path(), private_permissions());
        }
    }
    fs::remove_dir_all(root)
}

/// A case changes directory before it runs, so its paths are fixed when it is declared.
pub(crate) fn absolute(path: &Path) -> PathBuf {
    std::path::absolute(path).unwrap_or_else(|_| path.to_owned())
}

pub(crate) fn write_json_line(mut stream: impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    stream.write_all(&line)
}

/// Replaces a file whole or not at all, readable by its owner only.
pub(crate) fn write_private(path: &Path, contents: &[u8]) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")))?;
    file.write_all(contents)?;
    file.persist(path)?;
    Ok(())
}

pub(crate) fn write_json(path: &Path, value: &impl Serialize) -> io::Result<()> {
    write_private(path, &serde_json::to_vec(value)?)
}

pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T, String> {
    let parsed = fs::read(path).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?));
    parsed.map_err(|error| format!("cannot read {}: {error}", path.display()))
}

/// Writes a file that the user has named.
pub(crate) fn write_with_folders(path: &Path, contents: impl AsRef<[u8]>) -> Result<(), String> {
    let made = path.parent().map_or(Ok(()), fs::create_dir_all);
    made.and_then(|()| fs::write(path, contents))
        .map_err(|error| format!("cannot write {}: {error}", path.display()))
}
