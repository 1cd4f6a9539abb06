//! From the JSON that `terraform show -json` gives back to typed values.

use std::sync::Arc;

use tfacc_proto::Schemas;
use tfacc_value::{Block, Json, Marks, Type, Value};

use super::document::{Mode, Object, Shown};

/// The schemas of the providers in use. JSON alone cannot tell a set from a list.
#[derive(Clone, Default)]
pub(crate) struct Typing(pub Vec<Arc<Schemas>>);

impl Typing {
    /// The value of a resource instance, typed by its schema if a provider has one.
    pub fn object(&self, object: Object, shown: Shown) -> Value {
        match self.block(object) {
            Some(block) => block.mark_sensitive(&typed(shown, &block.implied_type())),
            None => typed(shown, &Type::Dynamic),
        }
    }

    /// The configuration of an action. A plan shows its write-only values, which are secrets.
    pub fn action(&self, type_name: &str, shown: Shown) -> Value {
        let Some(schema) = self.0.iter().find_map(|schemas| schemas.actions.get(type_name)) else {
            return typed(shown, &Type::Dynamic);
        };
        let value = typed(shown, &schema.block.implied_type());
        let mark = |secret: &Value| secret.clone().with_marks(Marks::SENSITIVE);
        schema.block.replace_where(&value, &|it| it.sensitive || it.write_only, &mark)
    }

    fn block(&self, object: Object) -> Option<&Block> {
        let schema = self.0.iter().find_map(|schemas| match object.mode {
            Mode::Data => schemas.data_sources.get(object.type_name),
            Mode::Managed | Mode::Ephemeral => schemas.resources.get(object.type_name),
        })?;
        Some(&schema.block)
    }
}

/// Plain JSON as a value of whatever type it implies.
pub(crate) fn implied_value(json: &Json) -> Value {
    typed(Shown::known(json, &Json::Null), &Type::Dynamic)
}

/// The value as `ty`, or as whatever its JSON implies where it does not fit `ty`.
pub(super) fn typed(shown: Shown, ty: &Type) -> Value {
    let value = match shown.value {
        _ if shown.unknown.is_true() => Value::unknown(ty.clone()),
        Json::Null => Value::null(ty.clone()),
        Json::Bool(value) => Value::from(*value),
        Json::Number(number) => Value::from(number.clone()),
        Json::String(text) => Value::string(text),
        Json::Array(_) => typed_array(shown, ty),
        Json::Object(_) => typed_object(shown, ty),
    };
    if shown.sensitive.is_true() { value.with_marks(Marks::SENSITIVE) } else { value }
}

fn typed_array(shown: Shown, ty: &Type) -> Value {
    let element = ty.element().unwrap_or(&Type::Dynamic);
    let type_at = |index| match ty {
        Type::Tuple(types) => types.get(index).unwrap_or(element),
        _ => element,
    };
    let items = (0..shown.value.items().len()).map(|index| typed(part(shown, index), type_at(index)));
    match ty {
        Type::List(_) if !element.has_dynamic() => Value::list(element.clone(), items),
        Type::Set(_) => Value::set(element.clone(), items),
        _ => Value::tuple(items),
    }
}

fn typed_object(shown: Shown, ty: &Type) -> Value {
    let element = ty.element().unwrap_or(&Type::Dynamic);
    let type_of = |name| ty.attributes().and_then(|types| types.get(name)).unwrap_or(element);
    let known = shown.value.members();
    // An unknown member is left out of the value, and shows only in the mask.
    let unknown_names = shown.unknown.members().keys().filter(|name| !known.contains_key(*name));
    let names = known.keys().chain(unknown_names);
    let entries = names.map(|name| (name, typed(part(shown, name.as_str()), type_of(name))));
    match ty {
        Type::Map(_) if !element.has_dynamic() => Value::map(element.clone(), entries),
        _ => Value::object(entries),
    }
}

/// An element or a member, with its part of both masks.
fn part<I: Copy>(shown: Shown, index: I) -> Shown
where
    Json: std::ops::Index<I, Output = Json>,
{
    Shown { value: &shown.value[index], unknown: &shown.unknown[index], sensitive: &shown.sensitive[index] }
}
