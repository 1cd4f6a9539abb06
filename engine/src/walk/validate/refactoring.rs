//! Holding `import` and `removed` blocks against what is declared.

use crate::address::Target;
use crate::config::{Config, Import, ROOT, Removed};
use crate::support::{Fallible, all_succeeded, fail_at};

pub(crate) fn refactoring(config: &Config) -> Fallible {
    let imports = config.root().imports.iter().map(|import| check_import(config, import));
    let removals = config.removals().map(|(target, removed)| check_removed(config, &target, removed));
    all_succeeded(imports.chain(removals))
}

fn check_import(config: &Config, import: &Import) -> Fallible {
    let Some((module, resource)) = config.resource(&import.resource) else {
        let detail = format!("{} is not declared.", import.resource);
        return fail_at(import.to.span(), "Configuration for import target does not exist", detail);
    };
    if import.provider.as_ref().is_some_and(|name| module != ROOT || *name != resource.provider) {
        let detail = "The provider must be the one that the resource block names.";
        return fail_at(&import.span, "Invalid import provider argument", detail);
    }
    Ok(())
}

fn check_removed(config: &Config, target: &Target, removed: &Removed) -> Fallible {
    let summary = match target.instance() {
        Some(instance) if config.resource(&instance.resource).is_some() => "Removed resource still exists",
        None if config.find(&target.module).is_some() => "Removed module still exists",
        _ => return Ok(()),
    };
    fail_at(&removed.span, summary, format!("{target} is still declared in the configuration."))
}
