//! Whether a provider's plan keeps to the configuration.

use tfacc_value::{Attribute, Block, Error, Nesting, Step, Value};

use super::go_syntax::go_value;
use super::{Faults, Members, member, parts};
use crate::support::untyped_null;

const ABSENT: &str = "planned for absence but config wants existence";

/// Where `planned` departs from `config` in a way that Terraform calls an invalid plan.
pub fn plan_faults(schema: &Block, prior: &Value, config: &Value, planned: &Value) -> Vec<Error> {
    Faults::of(|faults| check_object(faults, Members::of(schema), Part { prior, config, planned }))
}

/// The same part of a resource in the prior state, the configuration and the plan.
#[derive(Clone, Copy)]
struct Part<'a> {
    prior: &'a Value,
    config: &'a Value,
    planned: &'a Value,
}

/// Equality in which all unknowns of one type are alike, since providers may drop refinements.
fn alike(a: &Value, b: &Value) -> bool {
    (a.is_null() && b.is_null()) || unrefined(a) == unrefined(b)
}

fn unrefined(value: &Value) -> Value {
    if value.is_wholly_known() {
        value.clone()
    } else if value.is_known() {
        value.map_children(|_, part| unrefined(part))
    } else {
        Value::unknown(value.ty())
    }
}

fn check_object(faults: &mut Faults, members: Members, Part { prior, config, planned }: Part) {
    match (planned.is_null(), config.is_null()) {
        (true, true) => return,
        (true, false) => return faults.add(ABSENT),
        (false, true) => return faults.add("planned for existence but config wants absence"),
        (false, false) => {}
    }
    for name in members.attributes.keys().chain(members.blocks.keys()) {
        let part = Part {
            prior: &member(prior, name),
            config: &member(config, name),
            planned: &member(planned, name),
        };
        let inside = members.inside(name);
        faults.within(Step::Attribute(name.clone()), |faults| {
            if let Some(attribute) = members.attributes.get(name) {
                check_attribute(faults, attribute, inside, part);
            } else if let Some((nesting, inner)) = inside {
                check_blocks(faults, nesting, inner, part);
            }
        });
    }
}

fn check_attribute(
    faults: &mut Faults,
    attribute: &Attribute,
    inside: Option<(Nesting, Members)>,
    part: Part,
) {
    let Part { prior, config, planned } = part;
    let keeps_prior = alike(planned, prior) && !prior.is_null() && !config.is_null();
    let is_providers_choice = attribute.computed && (config.is_null() || !attribute.optional);
    if alike(planned, config)
        || keeps_prior
        || is_providers_choice
        || (attribute.write_only && planned.is_null())
    {
        return;
    }
    let is_hidden = |attribute: &Attribute| attribute.sensitive || attribute.write_only;
    let is_secret = is_hidden(attribute) || inside.is_some_and(|(_, inner)| inner.any(is_hidden));
    match inside {
        _ if config.is_null() && is_secret => faults.add("planned value for a non-computed attribute"),
        _ if config.is_null() => {
            faults.add(format_args!("planned value {} for a non-computed attribute", go_value(planned)))
        }
        Some(_) if planned.is_null() => faults.add(ABSENT),
        Some(_) if !planned.is_known() => faults.add("planned unknown value for non-computed attribute"),
        Some((nesting, inner)) if config.is_known() => check_collection(faults, nesting, inner, part),
        _ if is_secret => faults.add("sensitive planned value does not match config value"),
        _ if prior.is_null() => faults.add(format_args!(
            "planned value {} does not match config value {}",
            go_value(planned),
            go_value(config)
        )),
        _ => faults.add(format_args!(
            "planned value {} does not match config value {} nor prior value {}",
            go_value(planned),
            go_value(config),
            go_value(prior)
        )),
    }
}

fn check_blocks(faults: &mut Faults, nesting: Nesting, members: Members, part: Part) {
    const NOT_UNKNOWN: &str = "must not be unknown itself; set nested attribute values to unknown instead";
    let Part { config, planned, .. } = part;
    if alike(planned, config) {
        return;
    }
    let is_collection = !matches!(nesting, Nesting::Single | Nesting::Group);
    if !config.is_known() {
        faults.add("planned a value for an unknown dynamic block");
    } else if !planned.is_known() {
        faults.add(format_args!("attribute representing nested block {NOT_UNKNOWN}"));
    } else if is_collection && planned.is_null() {
        faults.add(
            "attribute representing a collection of nested blocks must be empty to indicate no blocks, not \
             null",
        );
    } else if is_collection && planned.children().any(|block| !block.is_known()) {
        faults.add(format_args!("element representing nested block {NOT_UNKNOWN}"));
    } else if nesting == Nesting::List && planned.length() != config.length() {
        let [in_plan, in_config] = [planned, config].map(|blocks| blocks.length().unwrap_or(0));
        faults
            .add(format_args!("block count in plan ({in_plan}) doesn't match count in config ({in_config})"));
    } else if nesting != Nesting::Set {
        // A set's blocks are left out, since they have no keys to pair them by.
        check_collection(faults, nesting, members, part);
    }
}

fn check_collection(faults: &mut Faults, nesting: Nesting, members: Members, part: Part) {
    let Part { prior, config, planned } = part;
    let in_plan = planned.length().unwrap_or(0);
    let in_config = config.length().unwrap_or(0);
    match nesting {
        Nesting::Single | Nesting::Group => check_object(faults, members, part),
        Nesting::Set if !planned.is_wholly_known() || !config.is_wholly_known() => {
            // Members that hold unknowns may turn out equal, so such a set may shrink to one.
            let least = |set: &Value, most: usize| if set.is_wholly_known() { most } else { most.min(1) };
            if in_plan < least(config, in_config) || in_config < least(planned, in_plan) {
                faults.add(format_args!(
                    "count in plan (cty.NumberIntVal({in_plan})) disagrees with count in config \
                     (cty.NumberIntVal({in_config}))"
                ));
            }
        }
        _ if in_plan != in_config => {
            faults.add(format_args!("count in plan ({in_plan}) doesn't match count in config ({in_config})"));
        }
        Nesting::Set => {}
        Nesting::List | Nesting::Map => {
            for (step, planned) in parts(planned) {
                let prior = &prior.child(&step).cloned().unwrap_or_else(untyped_null);
                let config = config.child(&step);
                faults.within(step, |faults| match config {
                    Some(config) => check_object(faults, members, Part { prior, config, planned }),
                    None => faults.add("key from plan is not present in config"),
                });
            }
        }
    }
}
