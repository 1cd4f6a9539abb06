//! What the harness must know of a configuration before an engine sees it. It judges nothing: whatever is
//! wrong or unknown to it is left for the engine.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use tfacc_hcl::{Block, Body, Content, Expr, Shape, TypeConstraint};

use super::variables::Variable;

#[derive(Default)]
pub(crate) struct Scan {
    /// By the last part of their source address.
    pub providers: BTreeMap<String, Need>,
    pub provisioners: BTreeSet<String>,
    /// Those of the root module.
    pub variables: BTreeMap<String, Variable>,
    pub has_modules: bool,
    pub has_backend: bool,
    /// Whether some provider has another configuration than the root module's default one.
    pub has_aliases: bool,
    /// Whether there is a file or a module that could not be read, and may need more.
    pub partial: bool,
    /// A local module that lies outside the configuration's directory.
    pub stray_module: Option<PathBuf>,
}

#[derive(Clone, Default)]
pub(crate) struct Need {
    /// Each is `namespace/name`, with the host in front if one is written.
    pub sources: BTreeSet<String>,
    pub versions: Vec<String>,
}

const TOP: [(&str, usize); 10] = [
    ("terraform", 0),
    ("provider", 1),
    ("resource", 2),
    ("data", 2),
    ("ephemeral", 2),
    ("action", 2),
    ("module", 1),
    ("variable", 1),
    ("check", 1),
    ("removed", 0),
];

fn part(body: &Body, optional: &[&str], blocks: &[(&str, usize)]) -> Content {
    body.split(&Shape { required: &[], optional, blocks }, &mut Vec::new()).0
}

fn text(expr: &Expr) -> Option<String> {
    expr.constant().ok()?.as_str().map(Into::into)
}

fn label(block: &Block) -> &str {
    block.labels.first().map_or("", |label| &label.text)
}

impl Scan {
    pub fn of(root: &Path) -> Self {
        let mut scan = Self::default();
        let (mut waiting, mut seen) = (vec![root.to_owned()], BTreeSet::new());
        while let Some(directory) = waiting.pop() {
            let within = directory.strip_prefix(root).unwrap_or(&directory);
            let step = |depth: usize, part| {
                if part == Component::ParentDir {
                    depth.checked_sub(1)
                } else {
                    Some(depth + usize::from(part != Component::CurDir))
                }
            };
            if within.components().try_fold(0, step).is_none() {
                scan.stray_module = Some(within.to_owned());
            } else if directory.canonicalize().is_ok_and(|real| seen.insert(real)) {
                waiting.extend(scan.module(&directory, seen.len() == 1));
            }
        }
        scan
    }

    pub fn sensitive_variables(&self) -> impl Iterator<Item = &str> {
        self.variables.iter().filter(|(_, variable)| variable.sensitive).map(|(name, _)| name.as_str())
    }

    pub fn need(&mut self, source: &str) -> Option<&mut Need> {
        let source = source.to_lowercase();
        let name = source.rsplit('/').next()?;
        let plausible = |part: &str| {
            !part.is_empty()
                && !part.starts_with('.')
                && part.chars().all(|c| c.is_alphanumeric() || "-_.:".contains(c))
        };
        if name == "terraform" || source.split('/').count() > 3 || !source.split('/').all(plausible) {
            return None;
        }
        let need = self.providers.entry(name.into()).or_default();
        need.sources.insert(if source == name { format!("hashicorp/{name}") } else { source.clone() });
        Some(need)
    }

    /// Returns the directories of the local modules that it calls.
    fn module(&mut self, directory: &Path, root: bool) -> Vec<PathBuf> {
        let mut blocks = Vec::new();
        let mut files = crate::support::files::configuration_files(directory);
        files.sort_by_key(|file| {
            file.file_name().is_some_and(|name| name.to_string_lossy().contains("override.t"))
        });
        for file in files {
            match Body::read(&file, &file.to_string_lossy()) {
                Ok(body) => blocks.extend(part(&body, &[], &TOP).blocks),
                Err(_) => self.partial = true,
            }
        }
        let (mut declared, mut used, mut called) = (BTreeSet::new(), BTreeSet::new(), Vec::new());
        while let Some(block) = blocks.pop() {
            let inner = part(
                &block.body,
                &["provider", "alias", "source", "sensitive", "ephemeral", "default", "type"],
                &[("provisioner", 1)],
            );
            match &*block.kind {
                "terraform" => declared.extend(self.settings(&block.body, root)),
                "check" => blocks.extend(part(&block.body, &[], &[("data", 2)]).blocks),
                "provider" => {
                    self.has_aliases |= !root || inner.get("alias").is_some();
                    used.insert(label(&block).to_owned());
                }
                "module" => {
                    self.has_modules = true;
                    match inner.get("source").map(text) {
                        Some(Some(source)) if source.starts_with("./") || source.starts_with("../") => {
                            called.push(directory.join(source))
                        }
                        source => self.partial |= source.is_some(),
                    }
                }
                "variable" if root => {
                    let constant = |name| inner.get(name)?.constant().ok();
                    let variable = self.variables.entry(label(&block).into()).or_default();
                    variable.sensitive |= ["sensitive", "ephemeral"]
                        .into_iter()
                        .filter_map(constant)
                        .any(|flag| flag.as_bool() == Some(true));
                    // Blocks come here last first, so an override file's is kept.
                    variable.default = variable.default.take().or_else(|| constant("default"));
                    variable.constraint = variable
                        .constraint
                        .take()
                        .or_else(|| TypeConstraint::from_expr(inner.get("type")?).ok());
                }
                "variable" => {}
                _ => {
                    let chosen = inner.get("provider").and_then(|expr| {
                        Some(expr.references().first()?.root.to_string()).or_else(|| text(expr))
                    });
                    used.extend(
                        chosen
                            .as_deref()
                            .map_or(label(&block).split('_').next(), |name| name.split('.').next())
                            .map(str::to_owned),
                    );
                    self.provisioners
                        .extend(inner.blocks.iter().map(|provisioner| label(provisioner).to_owned()));
                }
            }
        }
        used.difference(&declared).for_each(|name| _ = self.need(name));
        called
    }

    /// Returns the local names of the providers that a `terraform` block declares.
    fn settings(&mut self, body: &Body, root: bool) -> Vec<String> {
        let content =
            part(body, &[], &[("required_providers", 0), ("backend", 1), ("cloud", 0), ("state_store", 1)]);
        self.has_backend |= root && content.blocks.iter().any(|block| &*block.kind != "required_providers");
        let entries =
            content.blocks_of("required_providers").flat_map(|block| block.body.attributes(&mut Vec::new()));
        let declare = |entry: tfacc_hcl::Attribute| {
            let member = |name: &str| {
                let is_named = |key: &Expr| {
                    key.keyword().map(|key| key.to_string()).or_else(|| text(key)).as_deref() == Some(name)
                };
                entry.expr.pairs()?.iter().find(|(key, _)| is_named(key)).and_then(|(_, value)| text(value))
            };
            if let Some(need) = self.need(&member("source").unwrap_or_else(|| entry.name.to_string())) {
                need.versions.extend(member("version").or_else(|| text(&entry.expr)));
            }
            entry.name.to_string()
        };
        entries.map(declare).collect()
    }
}
