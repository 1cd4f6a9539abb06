//! Which files of a directory are configuration.

use std::io;
use std::path::Path;

/// The names of the files in a directory, in order.
fn all_names(directory: &Path) -> io::Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in directory.read_dir()? {
        let entry = entry?;
        if !entry.file_type()?.is_dir() {
            names.push(entry.file_name().to_string_lossy().into_owned());
        }
    }
    names.sort();
    Ok(names)
}

/// The names that can be configuration files. A hidden file is none, though it can set variables.
pub(super) fn names(directory: &Path) -> io::Result<Vec<String>> {
    let mut names = all_names(directory)?;
    names.retain(|name| !name.starts_with('.'));
    Ok(names)
}

fn stem<'a>(name: &'a str, extension: &str) -> Option<&'a str> {
    name.strip_suffix(".json").unwrap_or(name).strip_suffix(extension)
}

/// The ordinary configuration files, and the override files.
pub(super) fn config_files(names: &[String]) -> (Vec<String>, Vec<String>) {
    let overrides =
        |name: &str| stem(name, ".tf").is_some_and(|stem| stem == "override" || stem.ends_with("_override"));
    names.iter().filter(|name| stem(name, ".tf").is_some()).cloned().partition(|name| !overrides(name))
}

/// OpenTofu's own files that have no counterpart for Terraform.
pub(super) fn tofu_files(names: &[String]) -> Vec<String> {
    let alone = |own: &str| names.iter().all(|name| stem(name, ".tf") != Some(own));
    names.iter().filter(|name| stem(name, ".tofu").is_some_and(alone)).cloned().collect()
}

/// The files that set the root's variables. Later ones win.
pub(crate) fn variable_files(directory: &Path) -> Vec<String> {
    let names = all_names(directory).unwrap_or_default();
    let main = names.iter().filter(|name| stem(name, ".tfvars") == Some("terraform"));
    main.chain(names.iter().filter(|name| stem(name, ".auto.tfvars").is_some())).cloned().collect()
}

/// `relative` from `directory`, in its shortest form.
pub(super) fn join(directory: &str, relative: &str) -> String {
    let mut parts = Vec::new();
    for part in directory.split('/').chain(relative.split(['/', '\\'])) {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    if parts.is_empty() { ".".to_owned() } else { parts.join("/") }
}
