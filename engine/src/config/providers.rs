//! `provider` blocks, and which of them a name in a module leads to.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use tfacc_hcl::{Body, Expr, Selector, Shape, Traversal, is_identifier};
use tfacc_value::{Diagnostic, Diagnostics, Span};

use super::arguments::{Declaration, refuse_reserved_blocks, text, unquote, with_escaped_arguments};
use super::version::Constraint;
use super::{Config, Module, ModuleCall, ModuleId, Placed};
use crate::address::ResourceAddress;
use crate::address::{Name, ProviderAddress, Source, is_provider_name};

/// A provider configuration as one module names it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ProviderName {
    pub name: Name,
    pub alias: Option<Name>,
}

impl ProviderName {
    pub(super) fn read(expr: &Expr, diagnostics: &mut Diagnostics) -> Option<Self> {
        if let Some(Traversal { root, steps, .. }) = unquote(expr, "references", diagnostics).traversal() {
            match &steps[..] {
                [] => return Some(Self { name: root, alias: None }),
                [Selector::Attribute(alias)] => return Some(Self { name: root, alias: Some(alias.clone()) }),
                _ => {}
            }
        }
        let detail = "A provider's name is required here, optionally followed by a dot and an alias.";
        diagnostics.push(expr.span().error("Invalid provider configuration reference", detail));
        None
    }
}

impl fmt::Display for ProviderName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.alias {
            Some(alias) => write!(f, "{}.{alias}", self.name),
            None => f.write_str(&self.name),
        }
    }
}

pub(super) fn check_local_name(name: &str, span: &Span, diagnostics: &mut Diagnostics) {
    if !is_provider_name(name) || name != name.to_lowercase() {
        let detail =
            format!("{name:?} is no provider name: use lower-case letters, digits and single dashes.");
        diagnostics.push(span.error("Invalid provider local name", detail));
    }
}

#[derive(Debug)]
pub(crate) struct ProviderBlock {
    pub name: ProviderName,
    pub span: Span,
    pub body: Body,
    /// The deprecated `version` argument.
    pub version: Option<Constraint>,
}

impl ProviderBlock {
    pub(super) fn read(declaration: &Declaration, diagnostics: &mut Diagnostics) -> Self {
        let optional = &["alias", "version", "count", "depends_on", "for_each", "source"];
        let shape = Shape { required: &[], optional, blocks: &[("_", 0), ("lifecycle", 0), ("locals", 0)] };
        let (content, rest) = declaration.body().split(&shape, diagnostics);
        let span = declaration.block.span.clone();
        let name = declaration.block.labels[0].text.clone();
        check_local_name(&name, &span, diagnostics);
        refuse_reserved_blocks(&content, &["lifecycle", "locals"], "provider", diagnostics);
        for attribute in content.attributes.iter().filter(|attribute| &*attribute.name != "alias") {
            diagnostics.push(match &*attribute.name {
                "version" => attribute.name_span.warning(
                    "Version constraints inside provider configuration blocks are deprecated",
                    "Move the constraint into the required_providers block.",
                ),
                name => attribute.name_span.error(
                    "Reserved argument name in provider block",
                    format!("The name {name:?} is reserved."),
                ),
            });
        }
        let alias = text(&content, "alias", diagnostics).map(Name::from);
        if alias.as_ref().is_some_and(|alias| !is_identifier(alias)) {
            diagnostics
                .push(span.error("Invalid provider configuration alias", "An alias must be a valid name."));
        }
        let version = text(&content, "version", &mut Diagnostics::new())
            .as_deref()
            .and_then(Constraint::parse_strictly);
        Self {
            name: ProviderName { name, alias },
            span,
            version,
            body: with_escaped_arguments(&content, rest, diagnostics),
        }
    }
}

impl Placed {
    /// The module's block for a provider configuration, under whichever local name.
    fn provider_block(&self, source: &Source, alias: &Option<Name>) -> Option<&Arc<ProviderBlock>> {
        self.module
            .providers
            .values()
            .find(|block| block.name.alias == *alias && self.module.source_of(&block.name.name) == *source)
    }
}

impl Config {
    /// The configuration that `name` means in a module: its own, one that was passed to it, or one that it
    /// inherits. An alias that leads nowhere gives an address that has no block.
    pub fn resolve_provider(&self, mut module: ModuleId, name: &ProviderName) -> ProviderAddress {
        let source = self.modules[module].module.source_of(&name.name);
        let mut alias = name.alias.clone();
        while let Some((parent, call)) = &self.modules[module].caller {
            let placed = &self.modules[module];
            // An empty block only declares that a configuration is passed in.
            if placed.provider_block(&source, &alias).is_some_and(|block| !block.body.is_empty()) {
                break;
            }
            let is_wanted = |inside: &ProviderName| {
                inside.alias == alias && placed.module.source_of(&inside.name) == source
            };
            match call.providers.iter().find(|(inside, _)| is_wanted(inside)) {
                Some((_, outside)) => alias.clone_from(&outside.alias),
                // Only a default configuration is inherited.
                None if alias.is_some() => break,
                None => {}
            }
            module = *parent;
        }
        ProviderAddress { module: self.modules[module].path.clone(), source, alias }
    }

    /// The provider configuration of a resource, if it is declared.
    pub fn provider_of(&self, address: &ResourceAddress) -> Option<ProviderAddress> {
        let (module, resource) = self.resource(address)?;
        Some(self.resolve_provider(module, &resource.provider))
    }

    /// The block of a provider configuration, with its module.
    pub fn provider_block(&self, address: &ProviderAddress) -> Option<(ModuleId, &Arc<ProviderBlock>)> {
        let id = self.find(&address.module)?;
        Some((id, self.modules[id].provider_block(&address.source, &address.alias)?))
    }

    /// Every provider that the configuration names.
    pub fn required_providers(&self) -> BTreeSet<Source> {
        let mut required = BTreeSet::new();
        for Placed { module, .. } in &self.modules {
            let names: BTreeSet<_> = module.provider_names().map(|provider| provider.name).collect();
            required.extend(names.iter().map(|name| module.source_of(name)));
        }
        required
    }

    pub(super) fn check_providers(&self, diagnostics: &mut Diagnostics) {
        for (id, placed) in self.modules.iter().enumerate() {
            let Some((parent, call)) = &placed.caller else { continue };
            let module = &placed.module;
            let is_restricted =
                |call: &ModuleCall| !call.repetition.is_single() || !call.depends_on.is_empty();
            if module.providers.keys().any(|name| configures(module, name))
                && let Some((_, restricted)) = self.callers(id).find(|(_, call)| is_restricted(call))
            {
                let summary = "Module is incompatible with count, for_each, and depends_on";
                let path = &placed.path;
                let detail = format!(
                    "{path} configures providers of its own. Pass it the caller's configurations instead."
                );
                diagnostics.push(restricted.span.error(summary, detail));
            }
            for name in module.settings.expected_aliases() {
                if name.alias.is_some() && !call.providers.contains_key(name) && !configures(module, name) {
                    let detail = format!(
                        "The module needs a configuration for {name}. Pass one in the providers argument."
                    );
                    diagnostics.push(call.span.error("Missing required provider configuration", detail));
                }
            }
            let caller = &self.modules[*parent].module;
            for (inside, outside) in &call.providers {
                diagnostics.extend(check_passed(module, inside, caller, outside, &call.span));
            }
        }
    }
}

/// Whether the module has a block for `name` that sets anything.
fn configures(module: &Module, name: &ProviderName) -> bool {
    module.providers.get(name).is_some_and(|block| !block.body.is_empty())
}

/// What is wrong with passing the configuration `outside` of `caller` as `inside` of `module`.
fn check_passed(
    module: &Module,
    inside: &ProviderName,
    caller: &Module,
    outside: &ProviderName,
    span: &Span,
) -> Option<Diagnostic> {
    if configures(module, inside) {
        let detail = format!("The module configures {inside} itself.");
        return Some(span.error("Cannot override provider configuration", detail));
    }
    let wanted = module.source_of(&inside.name);
    let given = caller.source_of(&outside.name);
    if wanted != given {
        let detail = format!("{outside} is {given}, but the module's {inside} is {wanted}.");
        return Some(span.error("Provider type mismatch", detail));
    }
    let is_declared = module.settings.expected_aliases().any(|name| name == inside)
        || module.providers.contains_key(inside)
        || (inside.alias.is_none() && module.settings.required.contains_key(&inside.name));
    if !is_declared {
        let detail = format!("The module does not declare {inside} in its required_providers block.");
        return Some(span.warning("Reference to undefined provider", detail));
    }
    None
}
