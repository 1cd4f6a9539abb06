//! Which files of a directory are configuration, and in what order they are read.

use std::io;
use std::path::Path;

/// The files of one module's directory.
#[derive(Default)]
pub struct Directory {
    /// In order.
    names: Vec<String>,
}

/// Whose configuration files to read.
#[derive(Clone, Copy)]
pub enum Dialect {
    /// `.tf` and `.tf.json`.
    Terraform,
    /// `.tofu` and `.tofu.json` too.
    TerraformOrTofu,
}

/// Whether a file declares blocks, or changes those of other files.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// It declares blocks.
    Ordinary,
    /// It changes them.
    Override,
}

impl Directory {
    /// Lists the files at `path`.
    pub fn list(path: &Path) -> io::Result<Self> {
        let mut names = Vec::new();
        for entry in path.read_dir()? {
            let entry = entry?;
            if !entry.file_type()?.is_dir() {
                names.push(entry.file_name().to_string_lossy().into_owned());
            }
        }
        Ok(Self::of_names(names))
    }

    /// A directory with files of these names.
    pub fn of_names(mut names: Vec<String>) -> Self {
        names.sort();
        Self { names }
    }

    /// A hidden file is no configuration, though it can set variables.
    fn visible(&self) -> impl Iterator<Item = &str> {
        self.names.iter().map(String::as_str).filter(|name| !name.starts_with('.'))
    }

    /// The configuration files, with override files last.
    pub fn configuration_files(&self, dialect: Dialect) -> Vec<(&str, Role)> {
        let mut files = Vec::new();
        for name in self.visible() {
            let found = match dialect {
                Dialect::Terraform => stem(name, ".tf"),
                Dialect::TerraformOrTofu => stem(name, ".tf").or_else(|| stem(name, ".tofu")),
            };
            match found {
                Some(stem) if stem == "override" || stem.ends_with("_override") => {
                    files.push((name, Role::Override))
                }
                Some(_) => files.push((name, Role::Ordinary)),
                None => {}
            }
        }
        files.sort_by_key(|(_, role)| *role);
        files
    }

    /// The files that only a query reads.
    pub fn query_files(&self) -> Vec<&str> {
        self.visible()
            .filter(|name| name.ends_with(".tfquery.hcl") || name.ends_with(".tfquery.json"))
            .collect()
    }

    /// OpenTofu's own files that have no counterpart for Terraform.
    pub fn files_for_tofu_alone(&self) -> Vec<&str> {
        let has_counterpart = |own: &str| self.visible().any(|name| stem(name, ".tf") == Some(own));
        self.visible().filter(|name| stem(name, ".tofu").is_some_and(|own| !has_counterpart(own))).collect()
    }

    /// The files that set the root's variables. Later ones win.
    pub fn variable_files(&self) -> Vec<&str> {
        let names = self.names.iter().map(String::as_str);
        let main = names.clone().filter(|name| stem(name, ".tfvars") == Some("terraform"));
        let automatic = names.filter(|name| stem(name, ".auto.tfvars").is_some());
        main.chain(automatic).collect()
    }
}

/// Whether either CLI reads a file of this name as configuration.
pub fn is_configuration_file(name: &str) -> bool {
    let directory = Directory::of_names(vec![name.to_owned()]);
    !directory.configuration_files(Dialect::TerraformOrTofu).is_empty()
}

/// The name without `extension`, which `.json` may follow.
fn stem<'a>(name: &'a str, extension: &str) -> Option<&'a str> {
    name.strip_suffix(".json").unwrap_or(name).strip_suffix(extension)
}

/// Whether a module's source is a path, and not an address to download.
pub(crate) fn is_local_source(source: &str) -> bool {
    ["./", "../", ".\\", "..\\"].iter().any(|start| source.starts_with(start))
}

/// `relative` from `directory`, in its shortest form.
pub(crate) fn join(directory: &str, relative: &str) -> String {
    let mut parts = Vec::new();
    for part in directory.split('/').chain(relative.split(['/', '\\'])) {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => {
                parts.pop();
            }
            _ => parts.push(part),
        }
    }
    if parts.is_empty() { ".".to_owned() } else { parts.join("/") }
}
