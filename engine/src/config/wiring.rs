//! Whether the provider configurations that calls hand down fit the modules that get them.

use std::collections::BTreeMap;

use tfacc_value::{Diagnostic, Span};

use super::call::Passed;
use super::providers::ProviderName;
use super::{Config, Module, ModuleCall, ModuleId, Placed, ProviderBlock};
use crate::address::Source;

const UNDEFINED: &str = "Reference to undefined provider";
const MISSING: &str = "Missing required provider configuration";

pub(super) fn check(config: &Config) -> Vec<Diagnostic> {
    let mut found = Vec::new();
    for (id, called) in config.modules.iter().enumerate() {
        let Some((parent, call)) = &called.caller else { continue };
        let wiring = Wiring { caller: &config.modules[*parent], call, called };
        found.extend(wiring.repeated_legacy_module(config, id));
        found.extend(wiring.missing_aliases());
        found.extend(wiring.redundant_blocks());
        for (inside, passed) in &call.providers {
            found.extend(wiring.undeclared_in_caller(passed));
            found.extend(wiring.overridden(inside, passed));
            found.extend(wiring.undeclared_in_called(inside, passed));
            found.extend(wiring.type_mismatch(inside, passed));
        }
    }
    found
}

/// Whether the module has a block for `name` that sets anything.
fn configures(module: &Module, name: &ProviderName) -> bool {
    module.providers.get(name).is_some_and(|block| !is_empty(block))
}

fn is_empty(block: &ProviderBlock) -> bool {
    block.body.is_empty() && block.version.is_none()
}

/// The argument that rules out providers of its own for the called module.
fn restriction(call: &ModuleCall) -> Option<&Span> {
    call.repetition.expr().map(|expr| expr.span()).or_else(|| Some(&call.depends_on.first()?.span))
}

struct Wiring<'a> {
    caller: &'a Placed,
    call: &'a ModuleCall,
    called: &'a Placed,
}

impl Wiring<'_> {
    fn repeated_legacy_module(&self, config: &Config, id: ModuleId) -> Option<Diagnostic> {
        self.called.module.providers.values().find(|block| !is_empty(block))?;
        let span = config.callers(id).find_map(|(_, call)| restriction(call))?;
        let detail = format!(
            "The module at {} is a legacy module which contains its own local provider configurations, and \
             so calls to it may not use the count, for_each, or depends_on arguments.\n\nIf you also \
             control the module {:?}, consider updating this module to instead expect provider \
             configurations to be passed by its caller.",
            self.called.path, self.call.source
        );
        Some(span.error("Module is incompatible with count, for_each, and depends_on", detail))
    }

    fn missing_aliases(&self) -> impl Iterator<Item = Diagnostic> {
        let module = &self.called.module;
        let is_missing = |name: &&ProviderName| {
            name.alias.is_some() && !self.call.providers.contains_key(name) && !configures(module, name)
        };
        module.settings.expected_aliases().filter(is_missing).map(|name| {
            let detail = format!(
                "The child module requires an additional configuration for provider {}, with the local name \
                 \"{name}\".\n\nRefer to the module's documentation to understand the intended purpose of \
                 this additional provider configuration, and then add an entry for {name} in the \
                 \"providers\" meta-argument in the module block to choose which provider configuration \
                 the module should use for that purpose.",
                module.source_of(&name.name).short()
            );
            self.call.span.error(MISSING, detail)
        })
    }

    fn redundant_blocks(&self) -> impl Iterator<Item = Diagnostic> {
        let mut by_name = BTreeMap::<&str, Vec<&ProviderBlock>>::new();
        for block in self.called.module.providers.values().filter(|block| is_empty(block)) {
            by_name.entry(&block.name.name).or_default().push(block);
        }
        by_name.into_iter().map(|(name, blocks)| {
            let aliased = blocks.iter().filter(|block| block.name.alias.is_some());
            let mut aliases: String = aliased.map(|block| format!("        {},\n", block.name)).collect();
            if !aliases.is_empty() {
                aliases = format!("      configuration_aliases = [\n{aliases}      ]\n");
            }
            let detail = format!(
                "Earlier versions of Terraform used empty provider blocks (\"proxy provider \
                 configurations\") for child modules to declare their need to be passed a provider \
                 configuration by their callers. That approach was ambiguous and is now deprecated.\n\nIf \
                 you control this module, you can migrate to the new declaration syntax by removing all of \
                 the empty provider {name:?} blocks and then adding or updating an entry like the \
                 following to the required_providers block of {}:\n    {name} = {{\n      source = \
                 {:?}\n{aliases}    }}",
                self.called.path,
                self.called.module.source_of(name).short()
            );
            blocks[0].span.warning("Redundant empty provider block", detail)
        })
    }

    fn undeclared_in_caller(&self, passed: &Passed) -> Option<Diagnostic> {
        let Passed { outside, outside_span, .. } = passed;
        let module = &self.caller.module;
        if outside.alias.is_some() || configures(module, outside) {
            return None;
        }
        let caller = self.caller.path.in_words();
        let implied = Source::implied(&outside.name);
        let source = implied.short();
        if !module.settings.required.contains_key(&outside.name) {
            let detail = format!(
                "There is no explicit declaration for local provider name \"{outside}\" in {caller}, so \
                 Terraform is assuming you mean to pass a configuration for provider {source:?}.\n\nTo \
                 clarify your intent and silence this warning, add to {caller} a required_providers entry \
                 named \"{outside}\" with source = {source:?}, or a different source address if \
                 appropriate."
            );
            return Some(outside_span.warning(UNDEFINED, detail));
        }
        let (_, outer) =
            self.caller.caller.as_ref().filter(|(_, outer)| !outer.providers.contains_key(outside))?;
        let detail = format!(
            "The configuration for {caller} expects to inherit a configuration for provider {source} with \
             local name \"{outside}\", but {} doesn't pass a configuration under that name.\n\nTo satisfy \
             this requirement, add an entry for \"{outside}\" to the \"providers\" argument in the module \
             {:?} block.",
            self.caller.path.parent().in_words(),
            outer.name
        );
        Some(outer.span.warning(MISSING, detail))
    }

    fn overridden(&self, inside: &ProviderName, passed: &Passed) -> Option<Diagnostic> {
        let detail = format!(
            "The configuration of {} has its own local configuration for {inside}, and so it cannot accept \
             an overridden configuration provided by {}.",
            self.called.path,
            self.caller.path.in_words()
        );
        let error = passed.inside_span.error("Cannot override provider configuration", detail);
        configures(&self.called.module, inside).then_some(error)
    }

    fn undeclared_in_called(&self, inside: &ProviderName, passed: &Passed) -> Option<Diagnostic> {
        let Placed { module, path, .. } = self.called;
        let is_declared = module.settings.expected_aliases().any(|name| name == inside)
            || module.providers.get(inside).is_some_and(|block| is_empty(block))
            || (inside.alias.is_none() && module.settings.required.contains_key(&inside.name));
        if is_declared {
            return None;
        }
        let source = module.source_of(&inside.name);
        let source = source.short();
        let detail = format!(
            "There is no explicit declaration for local provider name \"{inside}\" in {path}, so Terraform \
             is assuming you mean to pass a configuration for {source:?}.\n\nIf you also control the child \
             module, add a required_providers entry named \"{inside}\" with the source address {source:?}."
        );
        Some(passed.inside_span.warning(UNDEFINED, detail))
    }

    fn type_mismatch(&self, inside: &ProviderName, passed: &Passed) -> Option<Diagnostic> {
        const MISMATCH: &str = "Provider type mismatch";
        let Placed { module, path, .. } = self.called;
        let wanted = module.source_of(&inside.name);
        let given = self.caller.module.source_of(&passed.outside.name);
        if wanted == given {
            return None;
        }
        let other_name = module.settings.required.keys().find(|name| module.source_of(name) == given);
        let name = &inside.name;
        let wanted = wanted.short();
        let given = given.short();
        if let Some(other_name) = other_name {
            let detail = format!(
                "The assigned configuration is for provider {given:?}, but local name {name:?} in {path} \
                 represents {wanted:?}.\n\nTo pass this configuration to the child module, use the local \
                 name {other_name:?} instead."
            );
            return Some(passed.inside_span.error(MISMATCH, detail));
        }
        let detail = format!(
            "The local name {:?} in {} represents provider {given:?}, but {name:?} in {path} represents \
             {wanted:?}.\n\nEach provider has its own distinct configuration schema and provider types, so \
             this module's {name:?} can be assigned only a configuration for {wanted}, which is not \
             required by {path}.",
            passed.outside.name,
            self.caller.path.in_words()
        );
        Some(passed.outside_span.error(MISMATCH, detail))
    }
}
