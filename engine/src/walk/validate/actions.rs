//! What can be found wrong with actions and their triggers.

use tfacc_hcl::did_you_mean;
use tfacc_value::{Block, Cause, Diagnostic};

use crate::address::Mode;
use crate::config::{Config, Placed, Resource};
use crate::plan::Inputs;
use crate::support::{Fallible, all_succeeded, fail_at, fail_if_any};

pub(super) fn check_all_exist(config: &Config) -> Fallible {
    let in_module = |placed: &Placed| {
        all_succeeded(placed.module.resources.values().map(|resource| check_actions_exist(placed, resource)))
    };
    all_succeeded(config.modules.iter().map(in_module))
}

pub(super) fn check_types_exist(Inputs { config, schemas, .. }: &Inputs) -> Fallible {
    for placed in &config.modules {
        for action in placed.module.resources.values().filter(|declared| declared.name.mode == Mode::Action) {
            let source = placed.module.source_of(&action.provider.name);
            if schemas.kind(&source, &action.name).is_err() {
                let summary = format!(
                    "failed to read schema for {} in {source}: provider {source} does not have an action schema \
                     for {}",
                    placed.path.qualify(&action.name),
                    action.name.kind
                );
                return fail_at(&action.kind_span, summary, "");
            }
        }
    }
    Ok(())
}

fn check_actions_exist(placed: &Placed, resource: &Resource) -> Fallible {
    let declared = &placed.module.resources;
    let triggered = resource.action_triggers.iter().flat_map(|trigger| &trigger.actions);
    fail_if_any(triggered.filter(|action| !declared.contains_key(&action.name)).map(|action| {
        let name = placed.path.qualify(&action.name);
        let actions = declared.keys().filter(|name| name.mode == Mode::Action);
        let names: Vec<_> = actions.map(|name| placed.path.qualify(name)).collect();
        let detail = format!(
            "The lifecycle action_trigger actions list contains a reference to the action {name:?} that does \
             not exist in the configuration of this module.{}",
            did_you_mean(&name, names.iter().map(String::as_str))
        );
        action.expr.span().error("action_trigger actions references non-existent action", detail)
    }))
}

pub(super) fn check_needs_no_config(schema: &Block) -> Fallible {
    let required = schema.attributes.iter().filter(|(_, attribute)| attribute.required);
    fail_if_any(required.map(|(name, _)| {
        let detail = format!("The argument {name:?} is required, but was not set.");
        Diagnostic::error("Missing required argument", detail).with_cause(Cause::Configuration)
    }))
}
