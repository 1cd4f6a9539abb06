//! Holding `moved` blocks and the instances to replace against the instances that a plan has found.

use tfacc_hcl::Expr;
use tfacc_value::{Diagnostic, Span};

use crate::address::{InstanceAddress, Key, ModulePath, ResourceAddress, Target};
use crate::config::{Config, Moved};
use crate::support::{Fallible, fail_if_any, start_of};
use crate::walk::eval::Evaluator;

pub(super) fn check_moved_blocks(evaluator: &Evaluator) -> Fallible {
    let mut errors = Vec::new();
    for (id, placed) in evaluator.context.config.modules.iter().enumerate() {
        for moved in &placed.module.moved {
            for site in evaluator.expansions.sites(id).iter() {
                let from = moved.from.under(&site.path);
                if still_exists(evaluator, moved, &from) {
                    let detail =
                        why_still_there(evaluator.context.config, moved, &from, &moved.to.under(&site.path));
                    errors.push(moved.span.error("Moved object still exists", detail));
                }
            }
        }
    }
    fail_if_any(errors)
}

fn why_still_there(config: &Config, moved: &Moved, from: &Target, to: &Target) -> String {
    let (noun, short_noun) = moved.nouns();
    let declared =
        declaration(config, moved, from).map(|span| format!(" at {}", start_of(span))).unwrap_or_default();
    format!(
        "This statement declares a move from {from}, but that {noun} is still declared{declared}.\n\nChange \
         your configuration so that this {short_noun} will be declared as {to} instead."
    )
}

/// For one instance, that is its `count` or `for_each`.
fn declaration<'a>(config: &'a Config, moved: &Moved, from: &Target) -> Option<&'a Span> {
    let (block, repetition) = match from.instance() {
        Some(instance) => {
            config.resource(&instance.resource).map(|(_, found)| (&found.span, &found.repetition))?
        }
        None => config
            .callers(config.find(&from.module)?)
            .next()
            .map(|(_, call)| (&call.span, &call.repetition))?,
    };
    Some(repetition.expr().filter(|_| !moved.keeps_keys()).map_or(block, Expr::span))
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

pub(super) fn warn_of_replacements_without_key(evaluator: &Evaluator, in_config: &ResourceAddress) {
    let context = evaluator.context;
    let lacks_key =
        |address: &&InstanceAddress| address.key == Key::None && address.resource.in_config() == *in_config;
    for address in context.inputs.replace.iter().filter(lacks_key) {
        let Some(keys) = evaluator.expansions.keys(&address.resource) else { continue };
        if keys.contains(&Key::None) {
            continue;
        }
        let option =
            |key: &Key| format!("\n  -replace={:?}", address.resource.instance(key.clone()).to_string());
        let options: String = keys.iter().map(option).collect();
        let reason = match keys.len() {
            0 => "this resource doesn't have any instances.".into(),
            1 => format!(
                "it lacks an instance key.\n\nTo force replacement of the single declared instance, use the \
                 following option instead:{options}"
            ),
            _ => format!(
                "it lacks an instance key.\n\nTo force replacement of particular instances, use one or more \
                 of the following options instead:{options}"
            ),
        };
        let detail = format!(
            "Your force-replace request for {address} doesn't match any resource instances because {reason}"
        );
        context
            .operation
            .report([Diagnostic::warning("Incompletely-matched force-replace resource instance", detail)]);
    }
}
