//! Values on their way into and out of a handler.

use tfacc_value::{Data, Error, Json, Nesting, Step, Type, Value, msgpack};

use super::field::Field;
use super::shape::{Shape, TIMEOUTS};

/// Replaces each nested object of `value`, given its counterpart in `other`: the one at the same index or key,
/// or in a set the first unused one that `matches`.
pub(super) fn pair_objects(
    nesting: Nesting,
    value: &Value,
    other: Option<&Value>,
    matches: impl Fn(&Value, &Value) -> bool,
    replace: impl Fn(&Value, Option<&Value>) -> Value,
) -> Value {
    if nesting == Nesting::Single {
        return replace(value, other);
    }
    let mut unused: Vec<_> = other.into_iter().flat_map(Value::children).collect();
    value.map_children(|step, object| {
        let counterpart = match step {
            Some(step) => other.and_then(|other| other.child(step)),
            None => unused.iter().position(|other| matches(object, other)).map(|at| unused.remove(at)),
        };
        replace(object, counterpart)
    })
}

/// Decides a field's value from its own and its counterpart's, or leaves that to the fields within it.
pub(super) type Choose<'a> = &'a dyn Fn(&Field, &Value, Option<&Value>) -> Option<Value>;

impl Shape {
    pub(super) fn map_fields(
        &self,
        object: &Value,
        replace: impl Fn(&str, &Field, &Value) -> Value,
    ) -> Value {
        object.map_children(|step, value| match step {
            Some(Step::Attribute(name)) if let Some(field) = self.get(name) => replace(name, field, value),
            _ => value.clone(),
        })
    }

    /// `object` with each field, at any depth, as `choose` decides from it and its counterpart in `other`.
    pub(super) fn blend(&self, object: &Value, other: Option<&Value>, choose: Choose<'_>) -> Value {
        self.map_fields(object, |name, field, value| {
            let other = other.and_then(|other| other.get(name));
            match (choose(field, value, other), field.nested_shape()) {
                (Some(chosen), _) => chosen,
                (None, None) => value.clone(),
                (None, Some((nesting, shape))) => {
                    let matches =
                        |own: &Value, other: &Value| fills(&shape.blend(own, Some(other), choose), other);
                    pair_objects(nesting, value, other, matches, |own, other| shape.blend(own, other, choose))
                }
            }
        })
    }

    /// `value` with defaults where it has nulls.
    pub(crate) fn with_defaults(&self, value: &Value) -> Value {
        self.blend(value, None, &|field, value, _| field.default.clone().filter(|_| value.is_null()))
    }

    /// An action or a list need not have a `config` block.
    pub(crate) fn or_empty(&self, config: Value) -> Value {
        if config.is_null() { self.to_block().empty_value() } else { config }
    }

    /// The plan, with the write-only values that only the configuration has.
    pub(crate) fn with_write_only(&self, planned: &Value, config: &Value) -> Value {
        self.blend(planned, Some(config), &|field, _, config| config.filter(|_| field.write_only).cloned())
    }

    /// `value`, with what `earlier` has for each computed attribute that a handler left unknown.
    pub(crate) fn known_from(&self, value: &Value, earlier: &Value) -> Value {
        if value.is_wholly_known() {
            return value.clone();
        }
        self.blend(value, Some(earlier), &|_, value, earlier| earlier.filter(|_| !value.is_known()).cloned())
    }

    /// An object of this shape, with each attribute of `value` that fits it, and otherwise that of `fallback`.
    pub(crate) fn fitted(&self, value: &Value, fallback: &Value) -> Value {
        Value::object(self.fields.iter().map(|(name, field)| {
            let ty = field.ty();
            let mut candidates = [value, fallback].into_iter().filter_map(|object| object.get(name));
            let fitting = candidates.find(|part| msgpack::encode(part, &ty).is_ok());
            (name, fitting.cloned().unwrap_or(Value::null(ty)))
        }))
    }

    /// Whether the `timeouts` block is all that has changed. The object itself knows nothing of that.
    pub(crate) fn differs_only_in_timeouts(&self, a: &Value, b: &Value) -> bool {
        let differing = self.fields.iter().map(|(name, _)| name).filter(|name| a.get(name) != b.get(name));
        !self.timeouts.is_empty() && differing.eq([TIMEOUTS])
    }

    /// What a handler gave, ready to be stored: with the `timeouts` block of `before`, without write-only
    /// values, and with the value of `before` wherever that means the same.
    pub(crate) fn storable(&self, value: &Value, before: &Value) -> Value {
        let mut value = value.clone();
        if !self.timeouts.is_empty()
            && let Some(block) = self.get(TIMEOUTS)
            && let Some(entries) = value.entries()
        {
            let timeouts = before.get(TIMEOUTS).cloned().unwrap_or_else(|| Value::null(block.ty()));
            value = Value::object(entries.clone().into_iter().chain([(TIMEOUTS.into(), timeouts)]));
        }
        self.blend(&value, Some(before), &|field, value, before| match before {
            _ if field.write_only => Some(Value::null(field.ty())),
            Some(before) if field.is_same(before, value) || field.is_rounding(before, value) => {
                Some(before.clone())
            }
            _ => None,
        })
    }

    /// Reads stored state. Attributes that the schema has lost are dropped, and new ones take their defaults.
    pub(crate) fn read_stored(&self, json: &Json) -> Result<Value, Error> {
        let state = read_stored(json, &self.ty())?;
        Ok(self.blend(&state, None, &|field, value, _| match field.to_block() {
            _ if !value.is_null() => None,
            Some(block) => Some(block.empty_value()),
            None => field.default.clone(),
        }))
    }
}

/// Whether `value` is `pattern`, but for the parts of that which are unknown.
fn fills(value: &Value, pattern: &Value) -> bool {
    match pattern.data() {
        _ if pattern.is_wholly_known() => value == pattern,
        Data::Unknown(..) | Data::Set(..) => true,
        _ => {
            value.length() == pattern.length()
                && value.children().zip(pattern.children()).all(|(a, b)| fills(a, b))
        }
    }
}

pub(crate) fn read_stored(json: &Json, ty: &Type) -> Result<Value, Error> {
    Value::from_stored_json(&prune(json, ty), ty)
}

/// `json` without the attributes that `ty` lacks.
fn prune(json: &Json, ty: &Type) -> Json {
    match (json, ty) {
        (Json::Object(members), Type::Object(object)) => Json::object(
            members
                .iter()
                .filter_map(|(name, member)| Some((name, prune(member, object.attributes.get(name)?)))),
        ),
        (Json::Object(members), Type::Map(element)) => {
            Json::object(members.iter().map(|(key, member)| (key, prune(member, element))))
        }
        (Json::Array(items), Type::List(element) | Type::Set(element)) => {
            items.iter().map(|item| prune(item, element)).collect()
        }
        _ => json.clone(),
    }
}
