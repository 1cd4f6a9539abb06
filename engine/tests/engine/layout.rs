//! The order of the source folders. A folder may import only those before it, so no two import each other.

use std::fs;
use std::path::{Path, PathBuf};

use tfacc_peers::{Trial, plain};

const ENGINE: &str = "support address config object provider state graph plan show operation walk commands";
const WALK: &str = "context eval calls validate plan apply";
const LANGUAGE: &str = "support syntax convert call functions eval decode";

pub fn trials() -> Vec<Trial> {
    plain![each_folder_imports_only_earlier_ones]
}

fn each_folder_imports_only_earlier_ones() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let faults = [
        backward_imports(&root.join("src"), "crate::", ENGINE),
        backward_imports(&root.join("src/walk"), "crate::walk::", WALK),
        backward_imports(&root.join("hcl/src"), "crate::", LANGUAGE),
        backward_imports(&root.join("hcl/src/functions"), "crate::functions::", "gzip yaml"),
    ];
    assert_eq!(faults.concat(), [""; 0]);
}

/// The paths under `prefix` that lead from a folder of `parent` to a later one, or to the files of `parent` itself.
fn backward_imports(parent: &Path, prefix: &str, order: &str) -> Vec<String> {
    let order: Vec<_> = order.split(' ').collect();
    let mut faults = Vec::new();
    for folder in entries(parent).filter(|entry| entry.is_dir()) {
        let Some(rank) = order.iter().position(|name| folder.ends_with(name)) else {
            panic!("{} has no place in the order", folder.display());
        };
        for file in sources(&folder) {
            for name in imported_names(&file, &folder, prefix) {
                if !order[..=rank].contains(&name.as_str()) {
                    faults.push(format!("{} imports {prefix}{name}", file.display()));
                }
            }
        }
    }
    faults
}

/// The first name of each path in `file` that starts with `prefix`, or that leaves `folder` by `super::`.
fn imported_names(file: &Path, folder: &Path, prefix: &str) -> Vec<String> {
    let depth =
        file.strip_prefix(folder).unwrap().components().count() - usize::from(file.ends_with("mod.rs"));
    let way_out = "super::".repeat(depth + 1);
    let mut names = Vec::new();
    for line in fs::read_to_string(file).unwrap().lines().filter(|line| !line.trim_start().starts_with("//"))
    {
        for path in line.replace(&way_out, prefix).split(prefix).skip(1) {
            names.push(path.chars().take_while(|c| c.is_alphanumeric() || *c == '_').collect());
        }
    }
    names
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path())
}

fn sources(folder: &Path) -> Vec<PathBuf> {
    entries(folder).flat_map(|entry| if entry.is_dir() { sources(&entry) } else { vec![entry] }).collect()
}
