//! From a configuration and a state to a plan.

use std::collections::BTreeSet;

use tfacc_value::{Nesting, Path, Step, Value};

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

impl Shape {
    /// The planned state, and the attributes that force a replacement. `prior` is null for a create.
    pub(crate) fn plan(&self, config: &Value, prior: &Value) -> (Value, Vec<Path>) {
        let mut replace = Vec::new();
        if prior.is_null() {
            return (self.propose(config, None, Computing::Again), replace);
        }
        let proposed = self.propose(config, Some(prior), Computing::Nothing);
        if proposed == *prior || self.differs_only_in_timeouts(&proposed, prior) {
            return (proposed, replace);
        }
        self.find_replacements(Some(prior), Some(&proposed), &Path::default(), &mut replace);
        (self.propose(config, Some(prior), Computing::Again), replace)
    }

    fn propose(&self, config: &Value, prior: Option<&Value>, computing: Computing) -> Value {
        self.map_fields(config, |name, field, config| {
            field.propose(config, prior.and_then(|prior| prior.get(name)), computing)
        })
    }

    fn find_replacements(
        &self,
        old: Option<&Value>,
        new: Option<&Value>,
        path: &Path,
        found: &mut Vec<Path>,
    ) {
        for (name, field) in &self.fields {
            let null = Value::null(field.ty());
            let old = old.and_then(|old| old.get(name)).unwrap_or(&null);
            let new = new.and_then(|new| new.get(name)).unwrap_or(&null);
            if old != new {
                field.find_replacements(old, new, &path.join(Step::Attribute(name.clone())), found);
            }
        }
    }

    fn can_force_replacement(&self) -> bool {
        self.fields.iter().any(|(_, field)| {
            field.replaces.is_some()
                || field.nested_shape().is_some_and(|(_, shape)| shape.can_force_replacement())
        })
    }

    fn forces_replacement(&self, old: Option<&Value>, new: Option<&Value>) -> bool {
        let mut found = Vec::new();
        self.find_replacements(old, new, &Path::default(), &mut found);
        !found.is_empty()
    }
}

impl Field {
    fn propose(&self, config: &Value, prior: Option<&Value>, computing: Computing) -> Value {
        let config = self.default.as_ref().filter(|_| config.is_null()).unwrap_or(config);
        if self.write_only {
            return Value::null(self.ty());
        }
        if self.computed && config.is_null() && self.default.is_none() {
            return match (computing, prior) {
                (Computing::Nothing, prior) => prior.unwrap_or(config).clone(),
                (Computing::Again, Some(prior)) if self.keep && (self.nullable || !prior.is_null()) => {
                    prior.clone()
                }
                (Computing::Again, _) => Value::unknown(self.ty()),
            };
        }
        if let Some(prior) = prior.filter(|prior| self.is_same(prior, config)) {
            return prior.clone();
        }
        let Some((nesting, shape)) = self.nested_shape() else { return config.clone() };
        let unchanged =
            |config: &Value, prior: &Value| shape.propose(config, Some(prior), Computing::Nothing) == *prior;
        pair_objects(nesting, config, prior, unchanged, |config, prior| {
            shape.propose(config, prior, computing)
        })
    }

    fn find_replacements(&self, old: &Value, new: &Value, path: &Path, found: &mut Vec<Path>) {
        if self.replaces.as_ref().is_some_and(|replaces| replaces(old, new)) {
            return found.push(path.clone());
        }
        let Some((nesting, shape)) = self.nested_shape().filter(|(_, shape)| shape.can_force_replacement())
        else {
            return;
        };
        // Apply must not discover a replacement that the plan did not show.
        let hides_objects = !new.is_known()
            || (nesting != Nesting::Single && new.children().any(|object| !object.is_known()));
        let steps: BTreeSet<Step> = match nesting {
            _ if hides_objects => return found.push(path.clone()),
            Nesting::Single | Nesting::Group => {
                return shape.find_replacements(Some(old), Some(new), path, found);
            }
            Nesting::List => (0..old.length().max(new.length()).unwrap_or(0)).map(Step::Index).collect(),
            Nesting::Map => [old, new]
                .into_iter()
                .filter_map(Value::entries)
                .flatten()
                .map(|(key, _)| Step::Key(key.clone()))
                .collect(),
            // No path leads into a set. A member forces a replacement if no counterpart would spare it that.
            Nesting::Set => {
                let spared = |old, new| !shape.forces_replacement(old, new);
                let kept = old.children().all(|old| {
                    spared(Some(old), None) || new.children().any(|new| spared(Some(old), Some(new)))
                });
                let known = new.children().all(|new| {
                    spared(None, Some(new)) || old.children().any(|old| spared(Some(old), Some(new)))
                });
                return found.extend((!kept || !known).then(|| path.clone()));
            }
        };
        for step in steps {
            shape.find_replacements(old.child(&step), new.child(&step), &path.join(step), found);
        }
    }
}
