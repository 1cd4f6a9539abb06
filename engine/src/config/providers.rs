//! `provider` blocks, and which of them a name in a module leads to.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use tfacc_hcl::{Body, Expr, Selector, Shape, is_identifier};
use tfacc_value::{Diagnostics, Span};

use super::arguments::{Declaration, reserved, text, unescaped, unquote};
use super::{Config, ModuleId, Placed};
use crate::address::{Name, ProviderAddress, Source, is_provider_name};

/// A provider configuration as one module names it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ProviderName {
    pub name: Name,
    pub alias: Option<Name>,
}

impl ProviderName {
    pub(super) fn read(expr: &Expr, diagnostics: &mut Diagnostics) -> Option<Self> {
        let name =
            unquote(expr, "references", diagnostics).traversal().and_then(|traversal| {
                match &traversal.steps[..] {
                    [] => Some(Self { name: traversal.root, alias: None }),
                    [Selector::Attribute(alias)] => {
                        Some(Self { alias: Some(alias.clone()), name: traversal.root })
                    }
                    _ => None,
                }
            });
        let detail = "A provider's name is required here, optionally followed by a dot and an alias.";
        diagnostics.extend(
            name.is_none().then(|| expr.span().error("Invalid provider configuration reference", detail)),
        );
        name
    }
}

impl fmt::Display for ProviderName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        self.alias.iter().try_for_each(|alias| write!(f, ".{alias}"))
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
}

impl ProviderBlock {
    pub(super) fn read(declaration: &Declaration, diagnostics: &mut Diagnostics) -> Self {
        let optional = &["alias", "version", "count", "depends_on", "for_each", "source"];
        let shape = Shape { required: &[], optional, blocks: &[("_", 0), ("lifecycle", 0), ("locals", 0)] };
        let (content, rest) = declaration.body().split(&shape, diagnostics);
        let span = declaration.block.span.clone();
        let name = declaration.block.labels[0].text.clone();
        check_local_name(&name, &span, diagnostics);
        reserved(&content, &["lifecycle", "locals"], "provider", diagnostics);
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
        Self { name: ProviderName { name, alias }, span, body: unescaped(&content, rest, diagnostics) }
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
    pub fn resolve_provider(&self, module: ModuleId, name: &ProviderName) -> ProviderAddress {
        self.resolve(module, self.modules[module].module.source_of(&name.name), name.alias.clone())
    }

    pub fn resolve(&self, mut id: ModuleId, source: Source, mut alias: Option<Name>) -> ProviderAddress {
        while let Some((parent, call)) = &self.modules[id].caller {
            let placed = &self.modules[id];
            let block = placed.provider_block(&source, &alias);
            let passed = call
                .providers
                .iter()
                .find(|(inside, _)| inside.alias == alias && placed.module.source_of(&inside.name) == source);
            match passed {
                // An empty block only declares that a configuration is passed in.
                Some((_, outside)) if block.is_none_or(|block| block.body.is_empty()) => {
                    alias.clone_from(&outside.alias)
                }
                None if alias.is_none() && block.is_none_or(|block| block.body.is_empty()) => {}
                _ => break,
            }
            id = *parent;
        }
        ProviderAddress { module: self.modules[id].path.clone(), source, alias }
    }

    /// The block of a provider configuration, with its module.
    pub fn provider_block(&self, address: &ProviderAddress) -> Option<(ModuleId, &Arc<ProviderBlock>)> {
        let id = self.find(&address.module)?;
        Some((id, self.modules[id].provider_block(&address.source, &address.alias)?))
    }

    /// Every provider that the configuration names.
    pub fn required_providers(&self) -> BTreeSet<Source> {
        let mut required = BTreeSet::new();
        for module in self.modules.iter().map(|placed| &placed.module) {
            let used =
                module.providers.keys().chain(module.resources.values().map(|resource| &resource.provider));
            let names: BTreeSet<_> =
                used.map(|provider| &provider.name).chain(module.settings.required.keys()).collect();
            required.extend(names.into_iter().map(|name| module.source_of(name)));
        }
        required
    }

    pub(super) fn check_providers(&self, diagnostics: &mut Diagnostics) {
        for (id, placed) in self.modules.iter().enumerate() {
            let Some((parent, call)) = &placed.caller else { continue };
            let module = &placed.module;
            let configured = |name| module.providers.get(name).is_some_and(|block| !block.body.is_empty());
            if module.providers.keys().any(configured)
                && let Some((_, repeated)) = self
                    .callers(id)
                    .find(|(_, call)| call.repetition.expr().is_some() || !call.depends_on.is_empty())
            {
                let detail = format!(
                    "{} configures providers of its own. Pass it the caller's configurations instead.",
                    placed.path
                );
                diagnostics.push(
                    repeated
                        .span
                        .error("Module is incompatible with count, for_each, and depends_on", detail),
                );
            }
            let expected: Vec<_> =
                module.settings.required.values().flat_map(|requirement| &requirement.aliases).collect();
            for name in expected.iter().filter(|name| {
                name.alias.is_some() && !call.providers.contains_key(name) && !configured(name)
            }) {
                let detail = format!(
                    "The module needs a configuration for {name}. Pass one in the providers argument."
                );
                diagnostics.push(call.span.error("Missing required provider configuration", detail));
            }
            for (inside, outside) in &call.providers {
                let (wanted, given) =
                    (module.source_of(&inside.name), self.modules[*parent].module.source_of(&outside.name));
                let declared = expected.contains(&inside)
                    || module.providers.contains_key(inside)
                    || (inside.alias.is_none() && module.settings.required.contains_key(&inside.name));
                diagnostics.extend(if configured(inside) {
                    Some(call.span.error(
                        "Cannot override provider configuration",
                        format!("The module configures {inside} itself."),
                    ))
                } else if wanted != given {
                    Some(call.span.error(
                        "Provider type mismatch",
                        format!("{outside} is {given}, but the module's {inside} is {wanted}."),
                    ))
                } else {
                    let detail =
                        format!("The module does not declare {inside} in its required_providers block.");
                    (!declared).then(|| call.span.warning("Reference to undefined provider", detail))
                });
            }
        }
    }
}
