//! Holding `import` and `removed` blocks against what is declared.

use crate::address::Target;
use crate::address::reference::Reference;
use crate::config::{Config, Import, ROOT};
use crate::support::{Fallible, all_succeeded, fail_at};

pub(crate) fn refactoring(config: &Config) -> Fallible {
    let imports = config.root().imports.iter().map(|import| check_import(config, import));
    let removals = config.removals().map(|(target, _)| check_removed(config, &target));
    all_succeeded(imports.chain(removals))
}

fn check_import(config: &Config, import: &Import) -> Fallible {
    let Some((module, resource)) = config.resource(&import.resource) else { return missing_target(import) };
    if module == ROOT && Reference::all(import.key.references()).any(|used| used.is_to(&resource.name)) {
        let (argument, noun) = if import.by_identity { ("identity", "identity") } else { ("id", "ID") };
        let detail = format!("The import {noun} cannot reference the resource being imported.");
        return fail_at(import.key.span(), format!("Invalid import {argument} argument"), detail);
    }
    if resource.awaits_generation() {
        return check_generation(import);
    }
    let Some((provider, span)) = &import.provider else { return Ok(()) };
    let advice = if module != ROOT {
        "Use the providers argument within the module block to configure providers for all resources within \
         a module, including imported resources."
    } else if *provider != resource.provider {
        "Use the provider argument in the target resource block to configure the provider for a resource \
         with explicit provider configuration."
    } else {
        return Ok(());
    };
    let detail = format!(
        "The provider argument can only be specified in import blocks that will generate \
         configuration.\n\n{advice}"
    );
    fail_at(span, "Invalid import provider argument", detail)
}

fn check_generation(import: &Import) -> Fallible {
    let target = import.to.traversal().and_then(|address| Target::from_traversal(&address).ok());
    if import.for_each.is_some() || target.is_some_and(|target| !target.ends_with_key()) {
        return Ok(());
    }
    let detail = "The given import block is not compatible with config generation. The -generate-config-out \
                  option cannot be used with import blocks which use for_each, or resources which use for_each \
                  or count.";
    fail_at(import.to.span(), "Configuration for import target does not exist", detail)
}

fn missing_target(import: &Import) -> Fallible {
    let target = &import.resource;
    let detail = format!(
        "Resource {target} not found. Only resources within the root module are eligible for config generation."
    );
    fail_at(import.to.span(), "Configuration for import target does not exist", detail)
}

fn check_removed(config: &Config, target: &Target) -> Fallible {
    let still_declared = match target.instance() {
        Some(instance) => {
            config.resource(&instance.resource).map(|(_, resource)| ("resource", &resource.span))
        }
        None => config
            .find(&target.module)
            .and_then(|id| config.callers(id).next())
            .map(|(_, call)| ("module", &call.span)),
    };
    let Some((noun, declaration)) = still_declared else { return Ok(()) };
    let detail = format!(
        "This statement declares that {target} was removed, but it is still declared in configuration."
    );
    fail_at(declaration, format!("Removed {noun} still exists"), detail)
}
