//! The declarations of one directory.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::Path;
use std::sync::Arc;

use tfacc_hcl::{Block, Body, Shape};
use tfacc_value::{Diagnostic, Diagnostics, Span};

use super::arguments::{Declaration, text};
use super::files::{Dialect, Directory, Role};
use super::providers::ProviderName;
use super::settings::Settings;
use super::{
    Check, Import, Local, ModuleCall, Moved, Output, ProviderBlock, Removed, Resource, Variable, files,
    refusal,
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
        ("list", 2),
    ],
};

/// Named blocks by their type and labels, or for a provider, by its name and alias.
type Declarations = BTreeMap<Vec<Name>, Declaration>;

impl Module {
    pub(super) fn load(root: &Path, directory: &str, diagnostics: &mut Diagnostics) -> Self {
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
        for (name, role) in listing.configuration_files(Dialect::Terraform) {
            let name = if directory == "." { name.to_owned() } else { format!("{directory}/{name}") };
            match Body::read(&root.join(&name), &name) {
                Ok(file) => {
                    for block in file.content(&FILE_SHAPE, diagnostics).blocks {
                        module.add(block, role == Role::Override, &mut declarations, diagnostics);
                    }
                }
                Err(errors) => diagnostics.extend(errors),
            }
        }
        for declaration in declarations.values() {
            module.declare(declaration, diagnostics);
        }
        module
    }

    /// The provider that a local name stands for.
    pub fn source_of(&self, name: &str) -> Source {
        self.settings
            .required
            .get(name)
            .map_or_else(|| Source::implied(name), |requirement| requirement.source.clone())
    }

    fn add(
        &mut self,
        block: Block,
        overriding: bool,
        declarations: &mut Declarations,
        diagnostics: &mut Diagnostics,
    ) {
        match &*block.kind {
            "action" => diagnostics.push(refusal("actions", &block.span)),
            "list" => diagnostics.push(refusal("list resources", &block.span)),
            "terraform" => self.settings.add(&block, overriding, diagnostics),
            "locals" => self.add_locals(&block, overriding, diagnostics),
            kind @ ("moved" | "removed" | "import" | "check") if overriding => {
                let summary = if kind == "check" {
                    "Can't override check blocks".into()
                } else {
                    format!("Cannot override '{kind}' blocks")
                };
                diagnostics.push(
                    block.span.error(
                        summary,
                        "Such blocks can appear only in normal files, not in override files.",
                    ),
                );
            }
            "moved" => self.moved.extend(Moved::read(&block, diagnostics)),
            "removed" => self.removed.extend(Removed::read(&block, diagnostics)),
            "import" => self.imports.extend(Import::read(&block, diagnostics)),
            _ => add_named(block, overriding, declarations, diagnostics),
        }
    }

    fn add_locals(&mut self, block: &Block, overriding: bool, diagnostics: &mut Diagnostics) {
        for attribute in block.body.attributes(diagnostics) {
            let (name, span) = (attribute.name, attribute.name_span);
            let local = Arc::new(Local { name: name.clone(), span: span.clone(), expr: attribute.expr });
            match self.locals.insert(name.clone(), local) {
                Some(earlier) if !overriding => {
                    diagnostics.push(duplicate("Duplicate local value definition", &span, &earlier.span))
                }
                None if overriding => diagnostics
                    .push(nothing_to_override("Missing base local value definition to override", &span)),
                _ => {}
            }
        }
    }

    fn declare(&mut self, declaration: &Declaration, diagnostics: &mut Diagnostics) {
        let name = declaration.block.labels[0].text.clone();
        match &*declaration.block.kind {
            "variable" => self.variables.extend([(name, Arc::new(Variable::read(declaration, diagnostics)))]),
            "output" => self
                .outputs
                .extend(Output::read(declaration, diagnostics).map(|output| (name, Arc::new(output)))),
            "module" => self
                .calls
                .extend(ModuleCall::read(declaration, diagnostics).map(|call| (name, Arc::new(call)))),
            "provider" => {
                let block = ProviderBlock::read(declaration, diagnostics);
                self.providers.insert(block.name.clone(), Arc::new(block));
            }
            "check" => {
                let (check, data) = Check::read(declaration, diagnostics);
                data.into_iter()
                    .for_each(|data| self.declare_resource(&data.into(), Some(name.clone()), diagnostics));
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
        let resource = Resource::read(declaration, check, diagnostics);
        if let Some(earlier) = self.resources.insert(resource.name.clone(), Arc::new(resource)) {
            diagnostics.push(duplicate(
                summaries(&declaration.block).0,
                &declaration.block.span,
                &earlier.span,
            ));
        }
    }
}

fn add_named(block: Block, overriding: bool, declarations: &mut Declarations, diagnostics: &mut Diagnostics) {
    let mut key: Vec<Name> =
        std::iter::once(&block.kind).chain(block.labels.iter().map(|label| &label.text)).cloned().collect();
    let peek = |names| block.body.split(&Shape { optional: names, ..Shape::default() }, &mut Vec::new()).0;
    if &*block.kind == "provider" {
        key.extend(text(&peek(&["alias"]), "alias", &mut Diagnostics::new()).map(Name::from));
    }
    let is_default_provider = &*block.kind == "provider" && key.len() == 2;
    match declarations.entry(key) {
        Entry::Occupied(mut base) if overriding => {
            let detail = "The depends_on argument may not be overridden.";
            diagnostics.extend(
                peek(&["depends_on"])
                    .get("depends_on")
                    .map(|expr| expr.span().error("Unsupported override", detail)),
            );
            base.get_mut().overrides.push(block.body);
        }
        Entry::Occupied(earlier) => {
            diagnostics.push(duplicate(summaries(&block).0, &block.span, &earlier.get().block.span))
        }
        Entry::Vacant(_) if overriding && !is_default_provider => {
            diagnostics.push(nothing_to_override(summaries(&block).1, &block.span))
        }
        Entry::Vacant(place) => drop(place.insert(block.into())),
    }
}

/// The summaries for a block that is declared twice, and for one that overrides nothing.
fn summaries(block: &Block) -> (String, &'static str) {
    let (duplicate, missing) = match &*block.kind {
        "variable" => ("variable declaration".into(), "Missing base variable declaration to override"),
        "output" => ("output definition".into(), "Missing base output definition to override"),
        "module" => ("module call".into(), "Missing module call to override"),
        "provider" => ("provider configuration".into(), "Missing base provider configuration for override"),
        kind => {
            let missing = if kind == "data" {
                "Missing data resource to override"
            } else {
                "Missing resource to override"
            };
            (format!("{kind} {:?} configuration", block.labels[0].text), missing)
        }
    };
    (format!("Duplicate {duplicate}"), missing)
}

fn duplicate(summary: impl Into<String>, span: &Span, earlier: &Span) -> Diagnostic {
    span.error(
        summary,
        format!("This name was already declared at {earlier}. Names must be unique within a module."),
    )
}

fn nothing_to_override(summary: &str, span: &Span) -> Diagnostic {
    span.error(summary, "An override file can only change what an ordinary file declares.")
}
