//! The declarations of one directory.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::Path;
use std::sync::Arc;

use tfacc_hcl::{Attribute, Block, Body, Shape};
use tfacc_value::{Diagnostic, Diagnostics};

use super::arguments::{Declaration, text};
use super::files::{Dialect, Directory, Role};
use super::providers::ProviderName;
use super::settings::Settings;
use super::version::Constraint;
use super::{
    Check, Import, Local, ModuleCall, Moved, Output, ProviderBlock, Removed, Resource, Variable, action,
    clashes, files, list,
};
use crate::address::{Name, ResourceName, Source};

#[derive(Debug, Default)]
pub(crate) struct Module {
    pub settings: Settings,
    pub providers: BTreeMap<ProviderName, Arc<ProviderBlock>>,
    pub variables: BTreeMap<Name, Arc<Variable>>,
    pub locals: BTreeMap<Name, Arc<Local>>,
    pub outputs: BTreeMap<Name, Arc<Output>>,
    pub resources: BTreeMap<ResourceName, Arc<Resource>>,
    pub calls: BTreeMap<Name, Arc<ModuleCall>>,
    pub checks: BTreeMap<Name, Arc<Check>>,
    pub moved: Vec<Moved>,
    pub removed: Vec<Removed>,
    pub imports: Vec<Import>,
}

/// The blocks that a configuration file may hold.
pub(crate) const FILE_SHAPE: Shape = Shape {
    required: &[],
    optional: &[],
    blocks: &[
        ("terraform", 0),
        ("provider", 1),
        ("variable", 1),
        ("locals", 0),
        ("output", 1),
        ("module", 1),
        ("resource", 2),
        ("data", 2),
        ("ephemeral", 2),
        ("moved", 0),
        ("removed", 0),
        ("import", 0),
        ("check", 1),
        ("action", 2),
    ],
};

/// The blocks that a query file may hold.
pub(super) const QUERY_SHAPE: Shape = Shape {
    required: &[],
    optional: &[],
    blocks: &[("list", 2), ("provider", 1), ("variable", 1), ("locals", 0)],
};

/// Which files of a directory are read.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Files {
    Configuration,
    WithQueries,
}

/// Named blocks by their type and labels, or for a provider, by its name and alias.
type Declarations = BTreeMap<Vec<Name>, Declaration>;

impl Module {
    pub(super) fn load(root: &Path, directory: &str, wanted: Files, diagnostics: &mut Diagnostics) -> Self {
        let path = root.join(directory);
        let listing = Directory::list(&path).unwrap_or_else(|error| {
            let detail = format!("The directory {} could not be read: {error}.", path.display());
            diagnostics.push(Diagnostic::error("Failed to read module directory", detail));
            Directory::default()
        });
        for name in listing.files_for_tofu_alone() {
            let name = files::join(directory, name);
            let detail = format!(
                "Like Terraform, the embedded engine does not read {name}. Use `--engine tofu` for it."
            );
            diagnostics.push(Diagnostic::warning("OpenTofu file ignored", detail));
        }
        let mut module = Self::default();
        let mut declarations = Declarations::new();
        let configuration_files = listing.configuration_files(Dialect::Terraform).into_iter();
        let mut all: Vec<_> = configuration_files.map(|(name, role)| (name, role, &FILE_SHAPE)).collect();
        if wanted == Files::WithQueries {
            all.extend(listing.query_files().into_iter().map(|name| (name, Role::Ordinary, &QUERY_SHAPE)));
        }
        for (name, role, shape) in all {
            let name = if directory == "." { name.to_owned() } else { format!("{directory}/{name}") };
            match Body::read(&root.join(&name), &name) {
                Ok(file) => {
                    for block in file.content(shape, diagnostics).blocks {
                        module.add(block, role, &mut declarations, diagnostics);
                    }
                }
                Err(errors) => diagnostics.extend(errors),
            }
        }
        for declaration in declarations.values() {
            module.declare(declaration, diagnostics);
        }
        diagnostics.extend(clashes::duplicate_imports(&module.imports));
        if directory == "." {
            for import in module.imports.iter().filter(|import| import.resource.module.is_root()) {
                let entry = module.resources.entry(import.resource.name.clone());
                entry.or_insert_with(|| Arc::new(import.stand_in()));
            }
        }
        module
    }

    /// The provider that a local name stands for.
    pub fn source_of(&self, name: &str) -> Source {
        match self.settings.required.get(name) {
            Some(requirement) => requirement.source.clone(),
            None => Source::implied(name),
        }
    }

    /// Each provider configuration that the module declares, uses or requires, perhaps more than once.
    pub fn provider_names(&self) -> impl Iterator<Item = ProviderName> {
        let used = self.resources.values().map(|resource| &resource.provider);
        let required =
            self.settings.required.keys().map(|name| ProviderName { name: name.clone(), alias: None });
        self.providers.keys().chain(used).cloned().chain(required)
    }

    /// All that the module itself asks of a provider's version.
    pub fn version_constraint(&self, source: &Source) -> Constraint {
        let requirements =
            self.settings.required.values().filter(|requirement| requirement.source == *source);
        let blocks = self.providers.values().filter(|block| self.source_of(&block.name.name) == *source);
        let required = requirements.filter_map(|requirement| requirement.version.clone());
        required.chain(blocks.filter_map(|block| block.version.clone())).collect()
    }

    /// The module's `provider_meta` block for a provider.
    pub fn provider_meta(&self, source: &Source) -> Option<&Body> {
        let (_, block) =
            self.settings.provider_meta.iter().find(|(name, _)| self.source_of(name) == *source)?;
        Some(&block.body)
    }

    fn add(
        &mut self,
        block: Block,
        role: Role,
        declarations: &mut Declarations,
        diagnostics: &mut Diagnostics,
    ) {
        match &*block.kind {
            "terraform" => self.settings.add(&block, role, diagnostics),
            "locals" => self.add_locals(&block, role, diagnostics),
            kind @ ("moved" | "removed" | "import" | "check") if role == Role::Override => {
                diagnostics.push(clashes::not_overridable(kind, &block.span));
            }
            "moved" => self.moved.extend(Moved::read(&block, diagnostics)),
            "removed" => self.removed.extend(Removed::read(&block, diagnostics)),
            "import" => self.imports.extend(Import::read(&block, diagnostics)),
            _ => add_named(block, role, declarations, diagnostics),
        }
    }

    fn add_locals(&mut self, block: &Block, role: Role, diagnostics: &mut Diagnostics) {
        for Attribute { name, name_span, expr, .. } in block.body.attributes(diagnostics) {
            let span = name_span.to(expr.span());
            let local = Arc::new(Local { name: name.clone(), span: span.clone(), expr });
            match (self.locals.insert(name.clone(), local), role) {
                (Some(earlier), Role::Ordinary) => {
                    diagnostics.push(clashes::duplicate_local(&name, &span, &earlier.span));
                }
                (None, Role::Override) => {
                    diagnostics.push(clashes::no_local_to_override(&name, &span));
                }
                _ => {}
            }
        }
    }

    fn declare(&mut self, declaration: &Declaration, diagnostics: &mut Diagnostics) {
        let name = declaration.block.labels[0].text.clone();
        match &*declaration.block.kind {
            "variable" => {
                self.variables.insert(name, Arc::new(Variable::read(declaration, diagnostics)));
            }
            "output" => {
                if let Some(output) = Output::read(declaration, diagnostics) {
                    self.outputs.insert(name, Arc::new(output));
                }
            }
            "module" => {
                if let Some(call) = ModuleCall::read(declaration, diagnostics) {
                    self.calls.insert(name, Arc::new(call));
                }
            }
            "provider" => {
                let block = ProviderBlock::read(declaration, diagnostics);
                self.providers.insert(block.name.clone(), Arc::new(block));
            }
            "check" => {
                let (check, data) = Check::read(declaration, diagnostics);
                if let Some(data) = data {
                    self.declare_resource(&data.into(), Some(name.clone()), diagnostics);
                }
                self.checks.insert(name, Arc::new(check));
            }
            _ => self.declare_resource(declaration, None, diagnostics),
        }
    }

    fn declare_resource(
        &mut self,
        declaration: &Declaration,
        check: Option<Name>,
        diagnostics: &mut Diagnostics,
    ) {
        let block = &declaration.block;
        let resource = match &*block.kind {
            "action" => action::read(declaration, diagnostics),
            "list" => list::read(declaration, diagnostics),
            _ => Resource::read(declaration, check, diagnostics),
        };
        if let Some(earlier) = self.resources.insert(resource.name.clone(), Arc::new(resource)) {
            diagnostics.push(clashes::duplicate(block, None, &earlier.span));
        }
    }
}

fn add_named(block: Block, role: Role, declarations: &mut Declarations, diagnostics: &mut Diagnostics) {
    let mut key = vec![block.kind.clone()];
    key.extend(block.labels.iter().map(|label| label.text.clone()));
    let mut needs_base = role == Role::Override;
    let mut alias = None;
    if &*block.kind == "provider" {
        let content = block.body.matching(&Shape { optional: &["alias"], ..Shape::default() });
        alias = text(&content, "alias", &mut Diagnostics::new());
        // A provider's default configuration exists even without a block.
        needs_base &= alias.is_some();
    }
    let alias = alias.as_deref();
    key.extend(alias.map(Name::from));
    match declarations.entry(key) {
        Entry::Occupied(mut base) if role == Role::Override => {
            if let Some(expr) = block.body.argument("depends_on") {
                let detail = "The depends_on argument may not be overridden.";
                diagnostics.push(expr.span().error("Unsupported override", detail));
            }
            base.get_mut().overrides.push(block.body);
        }
        Entry::Occupied(earlier) => {
            diagnostics.push(clashes::duplicate(&block, alias, &earlier.get().block.span));
        }
        Entry::Vacant(_) if needs_base => {
            diagnostics.push(clashes::nothing_to_override(&block, alias));
        }
        Entry::Vacant(place) => {
            place.insert(block.into());
        }
    }
}
