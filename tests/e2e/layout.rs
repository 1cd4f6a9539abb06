//! The rules of docs/architecture.md on where code goes, held against the source.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;
use tfacc_peers::workspace;

use crate::support::trials;

trials! {
    plain:
        the_harness_imports_only_from_earlier_folders, no_two_folders_import_each_other,
        only_os_folders_call_the_system, no_type_has_methods_in_more_than_two_files,
        the_architecture_page_lists_the_folders_in_order, every_form_of_import_is_seen, a_circle_is_seen;
}

const HARNESS_ORDER: [&str; 20] = [
    "os",
    "support",
    "settings",
    "coverage",
    "report",
    "view",
    "check",
    "case",
    "store",
    "recording",
    "driver",
    "plugins",
    "census",
    "testbed",
    "steps",
    "worker",
    "supervisor",
    "gotest",
    "explore",
    "runner",
];

const CRATES: [&str; 8] =
    ["engine", "engine/hcl", "harness", "harness/cli", "leakcheck", "proto", "proto/value", "sdk"];

/// The names that lead from a crate's root to a module or an item.
type ModulePath = Vec<String>;

struct Source {
    file: PathBuf,
    module: ModulePath,
    /// Without comments and unit tests.
    code: String,
}

fn sources(of_crate: &str) -> Vec<Source> {
    let root = workspace().join(of_crate).join("src");
    let mut sources = Vec::new();
    let mut waiting = vec![root.clone()];
    while let Some(path) = waiting.pop() {
        if path.is_dir() {
            waiting.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let relative = path.strip_prefix(&root).unwrap();
            sources.push(Source::new(relative, &fs::read_to_string(&path).unwrap()));
        }
    }
    assert!(!sources.is_empty(), "{of_crate} has no source");
    sources
}

impl Source {
    fn new(file: &Path, text: &str) -> Self {
        let mut module: ModulePath =
            file.with_extension("").iter().map(|name| name.display().to_string()).collect();
        module.pop_if(|name| matches!(name.as_str(), "mod" | "lib" | "main"));
        let product = text.split("#[cfg(test)]\nmod ").next().unwrap();
        let lines: Vec<_> = product.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
        Self { file: file.into(), module, code: lines.join("\n") }
    }

    /// Every path that starts with `crate` or `super`.
    fn imports(&self) -> Vec<ModulePath> {
        let mut imports = Vec::new();
        for start in Regex::new(r"(?:^|[^$:\w])((?:crate|super)::)").unwrap().captures_iter(&self.code) {
            let mut text = &self.code[start.get(1).unwrap().start()..];
            read_tree(&mut text, self.module.clone(), &mut imports);
        }
        imports
    }
}

/// Reads `a::{b, c::d}` from the start of `text`, and adds each path that it stands for.
fn read_tree(text: &mut &str, mut path: ModulePath, found: &mut Vec<ModulePath>) {
    loop {
        if let Some(inside) = text.strip_prefix('{') {
            *text = inside;
            while !text.starts_with('}') {
                *text = text.trim_start_matches([',', ' ', '\n']);
                read_tree(text, path.clone(), found);
                *text = &text[text.find([',', '}']).unwrap()..];
            }
            *text = &text[1..];
            return;
        }
        let (name, rest) = text.split_at(text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap());
        match name {
            "crate" => path.clear(),
            "super" => drop(path.pop()),
            "self" | "" => {}
            _ => path.push(name.into()),
        }
        let Some(rest) = rest.strip_prefix("::") else {
            *text = rest;
            return found.extend((!name.is_empty()).then_some(path));
        };
        *text = rest;
    }
}

fn the_harness_imports_only_from_earlier_folders() {
    let rank = |path: &ModulePath| HARNESS_ORDER.iter().position(|folder| *folder == path[0]);
    let mut breaches = Vec::new();
    for source in sources("harness").iter().filter(|source| !source.module.is_empty()) {
        let own =
            rank(&source.module).unwrap_or_else(|| panic!("{} is in no known folder", source.file.display()));
        for import in source.imports() {
            // An import with no rank goes through a re-export of lib.rs.
            if rank(&import).is_none_or(|imported| imported > own) {
                breaches.push(format!("{} imports {}", source.file.display(), import.join("::")));
            }
        }
    }
    assert_eq!(breaches, [""; 0]);
}

/// The folders that import themselves by way of others beside them, at any depth.
fn folders_in_a_circle(sources: &[Source]) -> BTreeSet<String> {
    let folders: BTreeSet<_> = sources.iter().flat_map(|source| source.file.ancestors().skip(1)).collect();
    let folder_at = |path: &[String]| Some(path.join("/")).filter(|name| folders.contains(Path::new(name)));
    let mut reaches = BTreeSet::new();
    for source in sources {
        for import in source.imports() {
            let Some(fork) = source.module.iter().zip(&import).position(|(own, other)| own != other) else {
                continue;
            };
            reaches.extend(folder_at(&source.module[..=fork]).zip(folder_at(&import[..=fork])));
        }
    }
    for _ in 0..folders.len() {
        for (first, second) in reaches.clone() {
            let onward: Vec<_> = reaches.iter().filter(|(from, _)| *from == second).cloned().collect();
            reaches.extend(onward.into_iter().map(|(_, third)| (first.clone(), third)));
        }
    }
    reaches.into_iter().filter(|(from, to)| from == to).map(|(folder, _)| folder).collect()
}

fn no_two_folders_import_each_other() {
    for of_crate in CRATES {
        assert_eq!(folders_in_a_circle(&sources(of_crate)), BTreeSet::new(), "in {of_crate}");
    }
}

fn only_os_folders_call_the_system() {
    let system = Regex::new(r#"\b(rustix|std::os|signal_hook|procfs|libc)::|"/proc"#).unwrap();
    let mut breaches = Vec::new();
    for of_crate in ["harness", "harness/cli", "leakcheck", "proto", "sdk"] {
        for source in sources(of_crate) {
            if source.module.first().is_none_or(|folder| folder != "os") && system.is_match(&source.code) {
                breaches.push(format!("{of_crate}: {}", source.file.display()));
            }
        }
    }
    assert_eq!(breaches, [""; 0]);
}

fn no_type_has_methods_in_more_than_two_files() {
    let methods = Regex::new(r"(?m)^impl(?:<[^{]*?>)? (\w+)(?:<[^{ ]*(?:, [^{ ]*)*>)? \{").unwrap();
    let definition = Regex::new(r"(?:struct|enum) (\w+)").unwrap();
    for of_crate in CRATES {
        // A file that has methods of a type of its own is counted for that type, and not for its namesakes.
        let mut elsewhere = BTreeMap::<String, BTreeSet<PathBuf>>::new();
        for source in sources(of_crate) {
            let defined: Vec<_> =
                definition.captures_iter(&source.code).map(|found| found[1].to_owned()).collect();
            for found in
                methods.captures_iter(&source.code).filter(|found| !defined.contains(&found[1].into()))
            {
                elsewhere.entry(found[1].into()).or_default().insert(source.file.clone());
            }
        }
        elsewhere.retain(|_, files| files.len() > 1);
        assert_eq!(elsewhere, BTreeMap::new(), "in {of_crate}");
    }
}

fn the_architecture_page_lists_the_folders_in_order() {
    let page = fs::read_to_string(workspace().join("docs/architecture.md")).unwrap();
    let section = page.split("\n### ").find(|section| section.starts_with("The harness")).unwrap();
    let rows = section.lines().filter_map(|line| line.strip_prefix("| `")?.split_once("/`"));
    assert_eq!(rows.map(|(folder, _)| folder).collect::<Vec<_>>(), HARNESS_ORDER);
}

fn every_form_of_import_is_seen() {
    let code = "use crate::{a::{self, B as C},\n d::E,\n};\n// crate::no\nfn f() { super::super::g::h(); super::i() }";
    let imports = Source::new("x/y.rs".as_ref(), code).imports();
    assert_eq!(
        imports.iter().map(|path| path.join("::")).collect::<Vec<_>>(),
        ["a", "a::B", "d::E", "g::h", "x::i"]
    );
}

fn a_circle_is_seen() {
    let file = |name: &str, code| Source::new(name.as_ref(), code);
    let mut sources = vec![file("w/a/mod.rs", "use super::b::B;"), file("w/b/one.rs", "use crate::w::c::C;")];
    sources.push(file("w/c/mod.rs", "use crate::other::D;"));
    assert_eq!(folders_in_a_circle(&sources), BTreeSet::new());
    sources.push(file("w/c/two.rs", "use super::super::a::A;"));
    assert_eq!(folders_in_a_circle(&sources), ["w/a", "w/b", "w/c"].map(String::from).into());
}
