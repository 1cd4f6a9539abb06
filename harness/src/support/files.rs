//! Paths, files and directory trees.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::Serialize;

const MOST_FILES: usize = 100_000;

/// The files below `root`, relative to it, following links. It leaves out what a CLI or a version control
/// system keeps there, and links to nowhere, such as editors' lock files.
pub(crate) fn list(root: &Path, leave_out: &dyn Fn(&Path) -> bool) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    let wanted = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let kept_by_tools = matches!(&*name, ".git" | ".terraform" | ".terraform.lock.hcl")
            || name.starts_with("terraform.tfstate");
        entry.depth() == 0 || !(kept_by_tools || leave_out(entry.path()))
    };
    for entry in
        walkdir::WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter().filter_entry(wanted)
    {
        match entry {
            Ok(entry) if entry.file_type().is_file() => {
                files.extend(entry.path().strip_prefix(root).map(Path::to_owned))
            }
            Ok(_) => {}
            Err(error)
                if error
                    .path()
                    .is_some_and(|path| path.is_symlink() && !path.exists() && !is_configuration(path)) => {}
            Err(error) => return Err(io::Error::other(error)),
        }
        if files.len() > MOST_FILES {
            return Err(io::Error::other(format!("{} holds over {MOST_FILES} files", root.display())));
        }
    }
    Ok(files)
}

fn is_configuration(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    !name.starts_with('.')
        && [".tf", ".tf.json", ".tofu", ".tofu.json"].iter().any(|ending| name.ends_with(ending))
}

/// The configuration files of one module, without editors' backups.
pub(crate) fn configuration_files(directory: &Path) -> Vec<PathBuf> {
    let mut files: Vec<_> = fs::read_dir(directory)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
        .filter(|path| is_configuration(path))
        .collect();
    files.sort();
    files
}

pub(crate) fn holds_configuration(directory: &Path) -> bool {
    !configuration_files(directory).is_empty()
}

pub(crate) fn copy(from: &Path, to: &Path) -> io::Result<()> {
    to.parent().map_or(Ok(()), fs::create_dir_all)?;
    // The original may be read-only, and a copy that is would block the next step's.
    let _ = fs::remove_file(to);
    fs::copy(from, to).map(drop)
}

/// Removes a directory, also where a provider has taken the write permission from parts of it.
pub(crate) fn remove_tree(root: &Path) -> io::Result<()> {
    fs::remove_dir_all(root).or_else(|_| {
        for entry in
            walkdir::WalkDir::new(root).into_iter().flatten().filter(|entry| entry.file_type().is_dir())
        {
            let _ = fs::set_permissions(entry.path(), crate::os::files::private_permissions());
        }
        fs::remove_dir_all(root)
    })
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
