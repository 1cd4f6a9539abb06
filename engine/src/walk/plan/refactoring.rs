//! Holding `moved` blocks and the instances to replace against the instances that a plan has found.

use tfacc_value::Diagnostic;

use crate::address::{Key, ModulePath, Target};
use crate::config::Moved;
use crate::support::{Fallible, fail_if_any};
use crate::walk::context::Context;
use crate::walk::eval::Evaluator;

pub(super) fn check_moved_blocks(evaluator: &Evaluator) -> Fallible {
    let mut errors = Vec::new();
    for (id, placed) in evaluator.context.config.modules.iter().enumerate() {
        for moved in &placed.module.moved {
            for site in evaluator.expansions.sites(id).iter() {
                let from = moved.from.under(&site.path);
                if still_exists(evaluator, moved, &from) {
                    let detail = format!("{from} is still declared in the configuration.");
                    errors.push(moved.span.error("Moved object still exists", detail));
                }
            }
        }
    }
    fail_if_any(errors)
}

fn still_exists(evaluator: &Evaluator, moved: &Moved, from: &Target) -> bool {
    match (from.instance(), from.module.steps().last()) {
        (Some(instance), _) if moved.keeps_keys() => evaluator.expansions.has_resource(&instance.resource),
        (Some(instance), _) => evaluator.expansions.has_instance(&instance),
        (None, Some((call, _))) if moved.keeps_keys() => {
            evaluator.values().has_call(&from.module.parent(), call)
        }
        (None, _) => has_module_instance(evaluator, &from.module),
    }
}

fn has_module_instance(evaluator: &Evaluator, path: &ModulePath) -> bool {
    let Some(module) = evaluator.context.config.find(path) else { return false };
    evaluator.expansions.sites(module).iter().any(|site| site.path == *path)
}

pub(super) fn warn_of_replacements_without_key(context: &Context) {
    for address in context.inputs.replace.iter().filter(|address| address.key == Key::None) {
        if let Some((_, resource)) = context.config.resource(&address.resource)
            && !resource.repetition.is_single()
        {
            let summary = "Incompletely-matched force-replace resource instance";
            let detail =
                format!("{address} has count or for_each, so an instance's key is needed to replace it.");
            context.operation.report([Diagnostic::warning(summary, detail)]);
        }
    }
}
