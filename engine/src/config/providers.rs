//! `provider` blocks, and which of them a name in a module leads to.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use tfacc_hcl::{Body, Expr, Selector, Shape, Traversal, is_identifier};
use tfacc_value::{Diagnostic, Diagnostics, Span};

use super::arguments::{
    Declaration, NAME_RULE, refuse_reserved_blocks, text, unquote, with_escaped_arguments,
};
use super::version::Constraint;
use super::{Config, ModuleId, Placed};
use crate::address::ResourceAddress;
use crate::address::{Name, ProviderAddress, Source, name_fault};

/// A provider configuration as one module names it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ProviderName {
    pub name: Name,
    pub alias: Option<Name>,
}

impl ProviderName {
    pub fn implied_by(type_name: &str) -> Self {
        Self { name: type_name.split('_').next().unwrap_or_default().into(), alias: None }
    }

    pub(super) fn read(expr: &Expr, diagnostics: &mut Diagnostics) -> Option<Self> {
        if let Some(Traversal { root, steps, .. }) = unquote(expr, "reference", diagnostics).traversal() {
            match &steps[..] {
                [] => return Some(Self { name: root, alias: None }),
                [Selector::Attribute(alias)] => return Some(Self { name: root, alias: Some(alias.clone()) }),
                _ => {}
            }
        }
        let detail = "The provider argument requires a provider type name, optionally followed by a period \
                      and then a configuration alias.";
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
    let normal = name.to_lowercase();
    let detail = match name_fault(name) {
        Some(fault) => format!("{name} is an invalid provider local name: {fault}"),
        None if name != normal => {
            format!("Provider names must be normalized. Replace {name:?} with {normal:?} to fix this error.")
        }
        None => return,
    };
    diagnostics.push(span.error("Invalid provider local name", detail));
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
                    "Terraform 0.13 and earlier allowed provider version constraints inside the provider \
                     configuration block, but that is now deprecated and will be removed in a future \
                     version of Terraform. To silence this warning, move the provider version constraint \
                     into the required_providers block.",
                ),
                name => attribute.name_span.error(
                    "Reserved argument name in provider block",
                    format!(
                        "The provider argument name {name:?} is reserved for use by Terraform in a \
                             future version."
                    ),
                ),
            });
        }
        let alias = text(&content, "alias", diagnostics).map(Name::from);
        if alias.as_ref().is_some_and(|alias| !is_identifier(alias)) {
            let detail = format!("An alias must be a valid name. {NAME_RULE}");
            diagnostics.push(Diagnostic::error("Invalid provider configuration alias", detail));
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
            let block = placed.provider_block(&source, &alias);
            // An empty block gives way to a configuration that is passed in.
            if block.is_some_and(|block| !block.body.is_empty()) {
                break;
            }
            let is_wanted = |inside: &ProviderName| {
                inside.alias == alias && placed.module.source_of(&inside.name) == source
            };
            match call.providers.iter().find(|(inside, _)| is_wanted(inside)) {
                Some((_, passed)) => alias.clone_from(&passed.outside.alias),
                // Only a default configuration is inherited.
                None if alias.is_some() || block.is_some() => break,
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

    /// Whether only an `import` block names the resource.
    pub fn awaits_generation(&self, address: &ResourceAddress) -> bool {
        self.resource(address).is_some_and(|(_, resource)| resource.awaits_generation())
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
}
