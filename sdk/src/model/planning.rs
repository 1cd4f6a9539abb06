//! From a configuration and a state to a plan.

use std::collections::BTreeSet;

use tfacc_value::{Nesting, Path, Step, Value};

use super::attributes::{Attributes, Plan};
use super::field::Field;
use super::shape::Shape;
use super::state::pair_objects;

/// What becomes of a computed attribute that is not configured.
#[derive(Clone, Copy)]
enum Computing {
    /// It stays as it is, to see whether anything else changes.
    Nothing,
    /// It becomes unknown, unless it is marked `keep`.
    Again,
}

/// The plan that the schema alone implies. `prior` is none for a create.
pub(crate) fn plan(shape: &Shape, config: &Value, prior: Option<&Value>) -> Plan {
    let mut replace = Vec::new();
    let planned = match prior {
        None => propose(shape, config, None, Computing::Again),
        Some(prior) => {
            let proposed = propose(shape, config, Some(prior), Computing::Nothing);
            if proposed == *prior || shape.differs_only_in_timeouts(&proposed, prior) {
                proposed
            } else {
                replace = replacements(shape, Some(prior), Some(&proposed), &Path::default());
                propose(shape, config, Some(prior), Computing::Again)
            }
        }
    };
    Plan {
        config: Attributes(config.clone()),
        prior: prior.cloned().map(Attributes),
        planned: Attributes(planned),
        replace,
        deferral: None,
    }
}

fn propose(shape: &Shape, config: &Value, prior: Option<&Value>, computing: Computing) -> Value {
    shape.map_fields(config, |name, field, config| {
        propose_field(field, config, prior.and_then(|prior| prior.get(name)), computing)
    })
}

fn propose_field(field: &Field, config: &Value, prior: Option<&Value>, computing: Computing) -> Value {
    if field.write_only {
        return Value::null(field.ty());
    }
    let config = field.default.as_ref().filter(|_| config.is_null()).unwrap_or(config);
    if field.computed && config.is_null() && field.default.is_none() {
        return match (computing, prior) {
            (Computing::Nothing, prior) => prior.unwrap_or(config).clone(),
            (Computing::Again, Some(prior)) if field.keep && (field.nullable || !prior.is_null()) => {
                prior.clone()
            }
            (Computing::Again, _) => Value::unknown(field.ty()),
        };
    }
    if let Some(prior) = prior.filter(|prior| field.is_same(prior, config)) {
        return prior.clone();
    }
    let Some((nesting, shape)) = field.nested_shape() else { return config.clone() };
    let is_unchanged =
        |config: &Value, prior: &Value| propose(shape, config, Some(prior), Computing::Nothing) == *prior;
    pair_objects(nesting, config, prior, is_unchanged, |config, prior| {
        propose(shape, config, prior, computing)
    })
}

/// The attributes, below `path`, whose change from `old` to `new` forces a replacement.
fn replacements(shape: &Shape, old: Option<&Value>, new: Option<&Value>, path: &Path) -> Vec<Path> {
    let mut found = Vec::new();
    for (name, field) in &shape.fields {
        let null = Value::null(field.ty());
        let old = old.and_then(|old| old.get(name)).unwrap_or(&null);
        let new = new.and_then(|new| new.get(name)).unwrap_or(&null);
        if old != new {
            found.extend(replacements_in_field(field, old, new, path.join(Step::Attribute(name.clone()))));
        }
    }
    found
}

fn replacements_in_field(field: &Field, old: &Value, new: &Value, path: Path) -> Vec<Path> {
    if field.replaces.as_ref().is_some_and(|replaces| replaces(old, new)) {
        return vec![path];
    }
    let Some((nesting, shape)) = field.nested_shape().filter(|(_, shape)| can_force_replacement(shape))
    else {
        return Vec::new();
    };
    // Apply must not discover a replacement that the plan did not show.
    if !new.is_known() || (nesting != Nesting::Single && new.children().any(|object| !object.is_known())) {
        return vec![path];
    }
    let steps: BTreeSet<Step> = match nesting {
        Nesting::Single | Nesting::Group => return replacements(shape, Some(old), Some(new), &path),
        // No path leads into a set.
        Nesting::Set if set_forces_replacement(shape, old, new) => return vec![path],
        Nesting::Set => return Vec::new(),
        Nesting::List => (0..old.length().max(new.length()).unwrap_or(0)).map(Step::Index).collect(),
        Nesting::Map => {
            let entries = [old, new].into_iter().filter_map(Value::entries).flatten();
            entries.map(|(key, _)| Step::Key(key.clone())).collect()
        }
    };
    let within = |step| replacements(shape, old.child(&step), new.child(&step), &path.join(step));
    steps.into_iter().flat_map(within).collect()
}

/// A member forces a replacement if no counterpart in the other set would spare it that.
fn set_forces_replacement(shape: &Shape, old: &Value, new: &Value) -> bool {
    let forces = |old, new| !replacements(shape, old, new, &Path::default()).is_empty();
    let is_lost = |old| forces(Some(old), None) && new.children().all(|new| forces(Some(old), Some(new)));
    let is_gained = |new| forces(None, Some(new)) && old.children().all(|old| forces(Some(old), Some(new)));
    old.children().any(is_lost) || new.children().any(is_gained)
}

fn can_force_replacement(shape: &Shape) -> bool {
    shape.fields.iter().any(|(_, field)| {
        field.replaces.is_some()
            || field.nested_shape().is_some_and(|(_, shape)| can_force_replacement(shape))
    })
}
