//! The files and folders of a case directory that look meant for a step, and that none reads.
//!
//! Notes, scripts and data may lie anywhere, since a step that lacks one of those fails by itself.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use tfacc_engine::internal::{Directory, is_configuration_file};
use tfacc_hcl::{Body, Shape, did_you_mean};
use walkdir::WalkDir;

use crate::case::Sited;
use crate::case::builder::Case;
use crate::case::case_file::{self, CaseDirectory, FILE};
use crate::case::config::Source;
use crate::support::files::{absolute, holds_configuration, name_of};

/// A larger file is data.
const LARGEST: u64 = 256 << 10;

/// The endings by which people and editors put a file aside.
const SET_ASIDE: [&str; 12] = [
    "~",
    "#",
    ".bak",
    ".backup",
    ".orig",
    ".old",
    ".swp",
    ".disabled",
    ".example",
    ".sample",
    ".tpl",
    ".tftpl",
];

const CONFIGURATION: Shape = Shape {
    required: &[],
    optional: &[],
    blocks: &[("resource", 2), ("data", 2), ("module", 1), ("variable", 1), ("output", 1), ("check", 1)],
};

struct Search<'a> {
    directory: &'a CaseDirectory,
    case: &'a Case,
    /// The files and folders that steps have as their configuration.
    used: Vec<PathBuf>,
}

pub(super) fn unused_in(directory: &CaseDirectory, case: &Case) -> Vec<Sited<String>> {
    let configs = case.steps.iter().filter_map(|step| match &step.config.as_ref()?.0 {
        Source::Path(path) => path.canonicalize().ok(),
        Source::Inline(_) => None,
    });
    let search = Search { directory, case, used: configs.collect() };
    let Ok(root) = absolute(&directory.path).canonicalize() else { return Vec::new() };
    let ancestors = search.used.iter().flat_map(|used| used.ancestors());
    let mut folders: BTreeSet<_> =
        ancestors.filter(|folder| folder.starts_with(&root) && folder.is_dir()).collect();
    folders.insert(&root);

    let mut faults = Vec::new();
    for path in folders.into_iter().flat_map(entries) {
        let fault =
            if path.is_dir() { search.fault_of_folder(&path) } else { search.fault_of_file(&path, &root) };
        if let Some(fault) = fault {
            let shown = directory.path.join(path.strip_prefix(&root).unwrap_or(&path));
            faults.push(Sited::at(shown.display().to_string(), fault));
        }
    }
    faults
}

/// Without the hidden ones, but for a hidden case file.
fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.retain(|path| name_of(path).strip_prefix('.').is_none_or(|rest| rest == FILE));
    paths.sort();
    paths
}

impl Search<'_> {
    fn is_used(&self, path: &Path) -> bool {
        path.canonicalize().is_ok_and(|real| self.used.iter().any(|used| used.starts_with(&real)))
    }

    fn is_configuration(&self, folder: &Path) -> bool {
        self.used.iter().any(|used| used == folder)
    }

    fn fault_of_folder(&self, folder: &Path) -> Option<String> {
        if self.is_used(folder) {
            return None;
        }
        let name = name_of(folder);
        // Within a configuration, other folders may be its modules and examples.
        let is_in_configuration = self.is_configuration(folder.parent()?);
        let is_a_steps = |path: &Path| holds_configuration(path) || name_of(path) == FILE;
        let has_configuration =
            || WalkDir::new(folder).into_iter().flatten().any(|entry| is_a_steps(entry.path()));
        let looks_like_a_step = match is_in_configuration {
            true => is_numbered(&name) && has_configuration(),
            false => name.parse::<u8>().is_ok() || has_configuration(),
        };
        let is_module =
            || self.any_text_has(&format!("./{name}\"")) || self.any_text_has(&format!("./{name}/"));
        (looks_like_a_step && !is_module() && !self.is_linked(folder)).then(|| {
            format!(
                "no step uses the folder {name}/; step folders are named 1, 2, ..., or are listed in {FILE}"
            )
        })
    }

    fn fault_of_file(&self, file: &Path, root: &Path) -> Option<String> {
        let name = name_of(file);
        let folder = file.parent()?;
        if is_numbered(&name) && !file.exists() {
            return Some(format!("{name} is a link that leads nowhere"));
        }
        let listing = Directory::of_names(vec![name.clone()]);
        let is_loaded_by_engines = is_configuration_file(&name) || !listing.variable_files().is_empty();
        let is_read =
            (is_loaded_by_engines && self.is_configuration(folder)) || (name == FILE && folder == root);
        if is_read || self.is_used(file) || SET_ASIDE.iter().any(|ending| name.ends_with(ending)) {
            return None;
        }
        let fault = if is_loaded_by_engines {
            format!("no step has {name} in its configuration")
        } else if name.ends_with(".tfquery.hcl") && !self.is_configuration(folder) {
            format!("no step reads {name}; give one `query = file({name:?})`")
        } else {
            misnamed(file, &name)?
        };
        // A function such as `file` may read it.
        let is_named = name != FILE
            && (self.any_text_has(&format!("\"{name}\"")) || self.any_text_has(&format!("/{name}\"")));
        (!is_named && !self.is_linked(file)).then_some(fault)
    }

    /// Whether the case file or a step's configuration has `text` in it, other than in a comment or as a `config`.
    fn any_text_has(&self, text: &str) -> bool {
        static NO_USE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?m)^\s*(#|//).*$|\bconfig\s*=\s*"[^"$]*""#).expect("our own pattern is valid")
        });
        let is_in = |bytes: Vec<u8>| NO_USE.replace_all(&String::from_utf8_lossy(&bytes), "").contains(text);
        let has = |file: &Path| fs::read(file).is_ok_and(is_in);
        let mut files = self.used.iter().flat_map(|used| WalkDir::new(used).follow_links(true)).flatten();
        let mut configs = self.case.steps.iter().filter_map(|step| step.config.as_ref());
        has(&self.directory.path.join(FILE))
            || files.any(|file| is_configuration_file(&name_of(file.path())) && has(file.path()))
            || configs.any(|config| matches!(&config.0, Source::Inline(inline) if inline.contains(text)))
    }

    /// Whether a link within a step's configuration leads to `path`, or into it.
    fn is_linked(&self, path: &Path) -> bool {
        let Ok(real) = path.canonicalize() else { return false };
        let entries = self.used.iter().flat_map(|used| WalkDir::new(used).follow_links(true)).flatten();
        let mut targets =
            entries.filter(|entry| entry.path_is_symlink()).flat_map(|link| link.path().canonicalize());
        targets.any(|target| target.starts_with(&real))
    }
}

/// Such as `2`, `2-update` or `Step_2`.
fn is_numbered(name: &str) -> bool {
    let lower = name.to_lowercase();
    lower.trim_start_matches("step").trim_start_matches(['-', '_']).starts_with(|c: char| c.is_ascii_digit())
}

/// What is wrong, if the name or the text of a file that nothing loads shows that it was meant to be loaded.
fn misnamed(file: &Path, name: &str) -> Option<String> {
    let lower = name.to_lowercase();
    let plain = lower.trim_end().trim_end_matches(".txt");
    let is_small = file.metadata().is_ok_and(|found| found.is_file() && found.len() <= LARGEST);
    let body = is_small.then(|| Body::read(file, "as native syntax").ok()).flatten();
    let has_any_of = |shape: &Shape| {
        let content = body.as_ref().map(|body| body.matching(shape)).unwrap_or_default();
        !content.attributes.is_empty() || !content.blocks.is_empty()
    };
    let has_only_settings =
        body.as_ref().is_some_and(|body| body.split(&case_file::SHAPE, &mut Vec::new()).1.is_empty());
    let is_hcl = plain.ends_with(".hcl");
    // A file of nothing but `allow` blocks is one for --allowances.
    let settings = Shape { blocks: &[], ..case_file::SHAPE };
    let steps = Shape { blocks: &[("step", 1)], ..Shape::default() };
    let has_a_cases_text = has_only_settings && (has_any_of(&steps) || (is_hcl && has_any_of(&settings)));
    let has_a_cases_name =
        plain.starts_with(FILE) || (!did_you_mean(plain, [FILE]).is_empty() && (is_hcl || body.is_some()));

    if has_a_cases_name || has_a_cases_text {
        return Some(format!("only the case's own {FILE} is read, so the checks in {name} would never run"));
    }
    if plain.contains(".tfvar") || !did_you_mean(plain, ["terraform.tfvars"]).is_empty() {
        return Some(format!("{name} sets no variable; only terraform.tfvars and *.auto.tfvars are read"));
    }
    let looks_like_configuration = is_configuration_file(plain) || has_any_of(&CONFIGURATION);
    looks_like_configuration
        .then(|| format!("no engine reads {name}; a configuration file's name ends in .tf"))
}
