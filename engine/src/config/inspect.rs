//! What a configuration needs, read before any engine sees it.
//!
//! It also serves real CLIs, so it judges nothing: it passes over errors and refused features, and reads
//! `.tofu` files too.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use tfacc_hcl::{Attribute, Block, Body, Expr, Shape, TypeConstraint};
use tfacc_value::{Diagnostics, Marks, Value};

use crate::config::FILE_SHAPE;
use crate::config::files::{self, Dialect, Directory};
use crate::config::installed::Installed;
use crate::config::module::QUERY_SHAPE;
use crate::config::secrets::{self, Secrets, is_declared_secret};
use crate::config::variables;
use crate::support::EnvironmentVariables;

/// What a root module and the local and installed modules that it calls need.
#[derive(Debug, Default)]
pub struct Inspection {
    /// By the last part of their source address.
    pub providers: BTreeMap<String, Need>,
    /// The types of the provisioners.
    pub provisioners: BTreeSet<String>,
    /// Those of the root module.
    pub variables: BTreeMap<String, DeclaredVariable>,
    /// Whether any module is called.
    pub has_modules: bool,
    /// Whether the root module says where its state is kept.
    pub has_backend: bool,
    /// Whether a provider keeps it.
    pub has_state_store: bool,
    /// Whether some provider has another configuration than the root module's default one.
    pub has_aliases: bool,
    /// Whether there is a file or a module that could not be read, and may need more.
    pub partial: bool,
    /// Whether a file of the root module could not be read, and may declare more variables.
    pub has_unreadable_root: bool,
    /// A local module that lies outside the configuration's directory.
    pub stray_module: Option<PathBuf>,
    /// The `.tofu` files that have no counterpart for Terraform, by their paths from the root.
    pub files_for_tofu_alone: Vec<String>,
    /// Whether any file has a word by which a value becomes secret.
    pub speaks_of_secrets: bool,
}

/// What the configuration asks of one provider.
#[derive(Clone, Debug, Default)]
pub struct Need {
    /// Each is `namespace/name`, with the host in front if one is written.
    pub sources: BTreeSet<String>,
    /// The version constraints, as written.
    pub versions: Vec<String>,
}

/// A variable of the root module.
#[derive(Debug, Default)]
pub struct DeclaredVariable {
    /// Whether any of its blocks calls it sensitive or ephemeral.
    pub sensitive: bool,
    default: Option<Value>,
    constraint: Option<TypeConstraint>,
}

/// What is noted about one module until all its blocks have been read.
#[derive(Default)]
struct ModuleNotes {
    is_root: bool,
    /// From the root.
    directory: String,
    /// The local names in `required_providers`.
    declared_providers: BTreeSet<String>,
    used_providers: BTreeSet<String>,
    /// The addresses of its `resource` blocks.
    resources: BTreeSet<String>,
    imports: Vec<Block>,
    calls: Vec<Call>,
}

/// A `module` block.
struct Call {
    name: String,
    source: String,
    version: Option<String>,
}

impl ModuleNotes {
    /// An import of a resource that is not declared needs a provider of its own.
    fn use_providers_of_imports(&mut self) {
        for block in std::mem::take(&mut self.imports) {
            let Some(to) = block.body.argument("to").and_then(|to| to.traversal()) else { continue };
            if to.steps.len() == 1 && &*to.root != "module" && !self.resources.contains(&to.to_string()) {
                self.use_provider(&block, &to.root);
            }
        }
    }

    /// Notes the provider that the block names, or else the one that its type implies.
    fn use_provider(&mut self, block: &Block, type_name: &str) {
        let chosen = block.body.argument("provider").and_then(|expr| match expr.references().first() {
            Some(reference) => Some(reference.root.to_string()),
            None => text(&expr),
        });
        let local_name = match &chosen {
            Some(name_and_alias) => name_and_alias.split('.').next(),
            None => type_name.split('_').next(),
        };
        self.used_providers.extend(local_name.map(str::to_owned));
    }
}

impl Inspection {
    /// Reads the configuration in `root`.
    pub fn of(root: &Path) -> Self {
        let mut inspection = Self::default();
        let mut waiting = vec![(".".to_owned(), String::new())];
        let installed = LazyCell::new(|| Installed::in_root(root));
        let mut seen = BTreeSet::new();
        // The calls that lead to a module are named as a CLI's list of installed ones has them.
        while let Some((directory, calls_above)) = waiting.pop() {
            if directory.split('/').next() == Some("..") {
                inspection.stray_module = Some(directory.into());
                continue;
            }
            // A link can lead back to a directory that has been read.
            let Ok(real_path) = root.join(&directory).canonicalize() else { continue };
            if seen.insert(real_path.clone()) {
                let mut notes = ModuleNotes {
                    is_root: directory == ".",
                    directory: directory.clone(),
                    ..ModuleNotes::default()
                };
                inspection.read_module(&real_path, &mut notes);
                for Call { name, source, version } in notes.calls {
                    let key = format!("{calls_above}{name}");
                    let called = if files::is_local_source(&source) {
                        Some(files::join(&directory, &source))
                    } else {
                        installed.directory(&key, &source, version.as_deref())
                    };
                    inspection.partial |= called.is_none();
                    waiting.extend(called.map(|called| (called, format!("{key}."))));
                }
            }
        }
        inspection
    }

    /// The names of the variables whose values are secret.
    pub fn sensitive_variables(&self) -> impl Iterator<Item = &str> {
        self.variables.iter().filter(|(_, variable)| variable.sensitive).map(|(name, _)| name.as_str())
    }

    /// Notes that the provider at `source` is needed, unless it is built in or the address is malformed.
    pub fn need(&mut self, source: &str) -> Option<&mut Need> {
        let source = source.to_lowercase();
        let parts: Vec<_> = source.split('/').collect();
        let name = *parts.last()?;
        if name == "terraform" || parts.len() > 3 || !parts.iter().all(|part| is_plausible_in_source(part)) {
            return None;
        }
        let need = self.providers.entry(name.to_owned()).or_default();
        need.sources.insert(if parts.len() == 1 { format!("hashicorp/{name}") } else { source.clone() });
        Some(need)
    }

    /// Each variable that has a value, converted to its type and marked if it is sensitive. The default gives way
    /// to the environment, that to the variable files in `root`, and those to `given`.
    pub fn variable_values(&self, root: &Path, given: &BTreeMap<String, Value>) -> BTreeMap<String, Value> {
        let mut values = BTreeMap::new();
        if self.variables.is_empty() {
            return values;
        }
        let mut in_files = BTreeMap::new();
        for assignment in variables::in_files(root, &mut Diagnostics::new()) {
            if let Ok(value) = assignment.expr.constant() {
                in_files.insert(assignment.name.to_string(), value);
            }
        }
        for (name, variable) in &self.variables {
            let constraint = variable.constraint.as_ref();
            let value = given.get(name).or(in_files.get(name)).cloned();
            let value = value.or_else(|| {
                variables::from_environment(&EnvironmentVariables::Inherited, name, constraint)?.ok()
            });
            let Some(value) = value.or_else(|| variable.default.clone()) else { continue };
            let converted = constraint.and_then(|constraint| constraint.convert(&value).ok());
            let marks = if variable.sensitive { Marks::SENSITIVE } else { Marks::NONE };
            values.insert(name.clone(), converted.unwrap_or(value).with_marks(marks));
        }
        values
    }

    /// The sensitive values of every local module, as far as they can be known without a provider.
    pub fn secrets(&self, root: &Path, given: &BTreeMap<String, Value>) -> Secrets {
        if !self.speaks_of_secrets {
            return Secrets::default();
        }
        secrets::find(root, self.variable_values(root, given))
    }

    fn read_module(&mut self, path: &Path, notes: &mut ModuleNotes) {
        let directory = Directory::list(path).unwrap_or_default();
        let for_tofu = directory.files_for_tofu_alone().into_iter();
        self.files_for_tofu_alone.extend(for_tofu.map(|name| files::join(&notes.directory, name)));
        let configuration_files = directory.configuration_files(Dialect::TerraformOrTofu).into_iter();
        let mut all: Vec<_> = configuration_files.map(|(name, _)| (name, FILE_SHAPE.blocks)).collect();
        all.extend(directory.query_files().into_iter().map(|name| (name, QUERY_SHAPE.blocks)));
        for (name, kinds) in all {
            let Ok(file) = Body::read(&path.join(name), name) else {
                self.partial = true;
                self.has_unreadable_root |= notes.is_root;
                continue;
            };
            self.speaks_of_secrets |= speaks_of_secrets(file.span().source().text());
            for block in blocks(&file, kinds) {
                self.read_block(&block, notes);
            }
        }
        notes.use_providers_of_imports();
        for name in notes.used_providers.difference(&notes.declared_providers) {
            self.need(name);
        }
    }

    fn read_block(&mut self, block: &Block, notes: &mut ModuleNotes) {
        match &*block.kind {
            "terraform" => self.read_settings(&block.body, notes),
            "variable" if notes.is_root => self.read_variable(block),
            "resource" | "data" | "ephemeral" | "action" | "list" | "removed" => {
                self.read_resource(block, notes)
            }
            "import" => notes.imports.push(block.clone()),
            "check" => {
                for data in blocks(&block.body, &[("data", 2)]) {
                    self.read_resource(&data, notes);
                }
            }
            "provider" => {
                self.has_aliases |= !notes.is_root || block.body.argument("alias").is_some();
                notes.used_providers.insert(first_label(block).to_owned());
            }
            "module" => {
                self.has_modules = true;
                let Some(source) = block.body.argument("source") else { return };
                let name = first_label(block).to_owned();
                let version = block.body.argument("version").as_ref().and_then(text);
                match text(&source) {
                    Some(source) => notes.calls.push(Call { name, source, version }),
                    None => self.partial = true,
                }
            }
            _ => {}
        }
    }

    fn read_settings(&mut self, body: &Body, notes: &mut ModuleNotes) {
        let backends = blocks(body, &[("backend", 1), ("cloud", 0), ("state_store", 1)]);
        self.has_state_store |= backends.iter().any(|block| &*block.kind == "state_store");
        // A state store has a provider configuration of its own.
        self.has_aliases |= self.has_state_store;
        self.has_backend |= notes.is_root && !backends.is_empty();
        for block in blocks(body, &[("required_providers", 0)]) {
            for entry in block.body.attributes(&mut Vec::new()) {
                let source = requirement_member(&entry, "source").unwrap_or_else(|| entry.name.to_string());
                if let Some(need) = self.need(&source) {
                    need.versions.extend(requirement_member(&entry, "version").or_else(|| text(&entry.expr)));
                }
                notes.declared_providers.insert(entry.name.to_string());
            }
        }
    }

    /// Override files come last, so what they set stays.
    fn read_variable(&mut self, block: &Block) {
        let constant = |name| block.body.argument(name)?.constant().ok();
        let variable = self.variables.entry(first_label(block).to_owned()).or_default();
        variable.sensitive |= is_declared_secret(block);
        if let Some(default) = constant("default") {
            variable.default = Some(default);
        }
        if let Some(Ok(constraint)) = block.body.argument("type").as_ref().map(TypeConstraint::from_expr) {
            variable.constraint = Some(constraint);
        }
    }

    fn read_resource(&mut self, block: &Block, notes: &mut ModuleNotes) {
        notes.use_provider(block, first_label(block));
        if let ("resource", [kind, name]) = (&*block.kind, &block.labels[..]) {
            notes.resources.insert(format!("{}.{}", kind.text, name.text));
        }
        for provisioner in blocks(&block.body, &[("provisioner", 1)]) {
            self.provisioners.insert(first_label(&provisioner).to_owned());
        }
    }
}

/// Whether the text of a configuration file has a word by which a value becomes secret.
pub fn speaks_of_secrets(text: &str) -> bool {
    text.contains("sensitive") || text.contains("ephemeral")
}

fn is_plausible_in_source(part: &str) -> bool {
    !part.is_empty()
        && !part.starts_with('.')
        && part.chars().all(|c| c.is_alphanumeric() || "-_.:".contains(c))
}

fn blocks(body: &Body, blocks: &[(&str, usize)]) -> Vec<Block> {
    body.matching(&Shape { blocks, ..Shape::default() }).blocks
}

fn first_label(block: &Block) -> &str {
    block.labels.first().map_or("", |label| &label.text)
}

fn text(expr: &Expr) -> Option<String> {
    expr.constant().ok()?.as_str().map(str::to_owned)
}

/// The text of `source` or `version` in an entry of `required_providers`.
fn requirement_member(entry: &Attribute, name: &str) -> Option<String> {
    let is_named = |key: &Expr| key.keyword().as_deref() == Some(name) || text(key).as_deref() == Some(name);
    let (_, value) = entry.expr.pairs()?.iter().find(|(key, _)| is_named(key))?;
    text(value)
}
