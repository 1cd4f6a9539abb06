//! The new state that is proposed to a provider: the configuration, filled in from the prior state.

use tfacc_value::{AttributeType, Block, Nesting, Step, Value};

use super::{Members, member, objects, parts};
use crate::support::{untyped_null, untyped_unknown};

pub(crate) fn proposed_new(block: &Block, prior: &Value, config: &Value) -> Value {
    object(Members::of(block), prior, config)
}

/// What is known of a data source before it is read: its configuration, and unknowns for the rest.
pub(crate) fn unread_data(block: &Block, config: &Value) -> Value {
    object(Members::of(block), &Value::unknown(block.implied_type()), config)
}

fn object(members: Members, prior: &Value, config: &Value) -> Value {
    config.map_children(|step, written| {
        let Some(Step::Attribute(name)) = step else { return written.clone() };
        let before = member(prior, name);
        let inside = members.inside(name);
        if let Some(attribute) = members.attributes.get(name)
            && attribute.computed
            && written.is_null()
        {
            // Parts that only a configuration can set show that it was written before, and is now removed.
            let is_removed = attribute.optional
                && inside.is_some_and(|(nesting, inner)| was_written(nesting, inner, &before));
            return if is_removed { written.clone() } else { computed(before, written) };
        }
        match inside {
            Some((nesting, inner)) => nested(nesting, inner, &before, written),
            None => written.clone(),
        }
    })
}

/// The prior value of a computed attribute. If that has no type, it takes the type of the configuration's `null`.
fn computed(before: Value, null: &Value) -> Value {
    if before.is_null() {
        null.clone()
    } else if before == untyped_unknown() {
        Value::unknown(null.ty())
    } else {
        before
    }
}

/// Whether `prior` holds a value that only a configuration can have set.
fn was_written(nesting: Nesting, members: Members, prior: &Value) -> bool {
    let entries = objects(nesting, prior).into_iter().filter_map(Value::entries).flatten();
    entries.filter(|(_, part)| !part.is_null()).any(|(name, part)| {
        let Some(attribute) = members.attributes.get(name) else { return false };
        !attribute.computed
            || members.inside(name).is_some_and(|(nesting, inner)| was_written(nesting, inner, part))
    })
}

fn nested(nesting: Nesting, members: Members, prior: &Value, config: &Value) -> Value {
    match nesting {
        Nesting::Single | Nesting::Group => object(members, prior, config),
        Nesting::List | Nesting::Map => {
            config.map_children(|step, written| match step.and_then(|step| prior.child(step)) {
                Some(before) => object(members, before, written),
                None if prior.is_known() => written.clone(),
                None => object(members, &untyped_unknown(), written),
            })
        }
        Nesting::Set => {
            let mut unused: Vec<_> = prior.children().collect();
            config.map_children(|_, written| {
                let before = match unused.iter().position(|before| could_come_from(members, before, written))
                {
                    Some(position) => unused.remove(position).clone(),
                    None => untyped_null(),
                };
                object(members, &before, written)
            })
        }
    }
}

/// Whether `prior` differs from `config` only in computed attributes that the configuration leaves out.
fn could_come_from(members: Members, prior: &Value, config: &Value) -> bool {
    let entries = match prior.entries() {
        Some(entries) if config.entries().is_some() => entries,
        _ => return prior == config,
    };
    entries.iter().all(|(name, before)| {
        let written = member(config, name);
        let attribute = members.attributes.get(name);
        match members.inside(name) {
            _ if *before == written => true,
            Some((Nesting::Set, _)) => false,
            _ if written.is_null() => attribute.is_some_and(|attribute| match &attribute.ty {
                AttributeType::Plain(_) => attribute.computed,
                AttributeType::Nested(nested) => {
                    attribute.computed && !was_written(nested.nesting, Members::of_nested(nested), before)
                }
            }),
            Some((Nesting::Single | Nesting::Group, inner)) => could_come_from(inner, before, &written),
            Some((_, inner)) => parts(before).all(|(step, part)| {
                written.child(&step).is_some_and(|other| could_come_from(inner, part, other))
            }),
            None => false,
        }
    })
}
