//! The new state that is proposed to a provider: the configuration, filled in from the prior state.

use tfacc_value::{AttributeType, Block, Nesting, Step, Value};

use super::{Members, member, objects};
use crate::support::{anything, nothing};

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
        let (before, inside) = (member(prior, name), members.inside(name));
        match members.attributes.get(name) {
            Some(attribute) if attribute.computed && written.is_null() => {
                // Parts that only a configuration can set show that it was written before, and is now removed.
                let removed = attribute.optional
                    && inside.is_some_and(|(nesting, inner)| was_written(nesting, inner, &before));
                match () {
                    () if removed || before.is_null() => written.clone(),
                    () if before == anything() => Value::unknown(written.ty()),
                    () => before,
                }
            }
            _ => inside
                .map_or_else(|| written.clone(), |(nesting, inner)| nested(nesting, inner, &before, written)),
        }
    })
}

fn was_written(nesting: Nesting, members: Members, prior: &Value) -> bool {
    objects(nesting, prior).into_iter().flat_map(|object| object.entries().into_iter().flatten()).any(
        |(name, part)| {
            let Some(attribute) = members.attributes.get(name).filter(|_| !part.is_null()) else {
                return false;
            };
            !attribute.computed
                || members.inside(name).is_some_and(|(nesting, inner)| was_written(nesting, inner, part))
        },
    )
}

fn nested(nesting: Nesting, members: Members, prior: &Value, config: &Value) -> Value {
    match nesting {
        Nesting::Single | Nesting::Group => object(members, prior, config),
        Nesting::List | Nesting::Map => {
            config.map_children(|step, written| match step.and_then(|step| prior.child(step)) {
                Some(before) => object(members, before, written),
                None if prior.is_known() => written.clone(),
                None => object(members, &anything(), written),
            })
        }
        Nesting::Set => {
            let mut unused: Vec<_> = prior.children().collect();
            config.map_children(|_, written| {
                let found = unused.iter().position(|before| could_come_from(members, before, written));
                object(
                    members,
                    &found.map_or_else(nothing, |position| unused.remove(position).clone()),
                    written,
                )
            })
        }
    }
}

/// Whether `prior` differs from `config` only in computed attributes that the configuration leaves out.
fn could_come_from(members: Members, prior: &Value, config: &Value) -> bool {
    let Some(entries) = prior.entries().filter(|_| config.entries().is_some()) else {
        return prior == config;
    };
    entries.iter().all(|(name, before)| {
        let (written, attribute) = (member(config, name), members.attributes.get(name));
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
            Some((_, inner)) => super::parts(before).all(|(step, part)| {
                written.child(&step).is_some_and(|other| could_come_from(inner, part, other))
            }),
            None => false,
        }
    })
}
