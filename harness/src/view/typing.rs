//! From the JSON that `terraform show -json` gives back to typed values.

use std::sync::Arc;

use tfacc_proto::Schemas;
use tfacc_value::{Block, Json, Marks, Type, Value};

/// The schemas of the providers in use. JSON alone cannot tell a set from a list.
#[derive(Clone, Default)]
pub(crate) struct Typing(pub Vec<Arc<Schemas>>);

/// A value, and the two masks of its shape that say where it is unknown and where sensitive.
#[derive(Clone, Copy)]
pub(crate) struct Shown<'a> {
    pub value: &'a Json,
    pub unknown: &'a Json,
    pub sensitive: &'a Json,
}

impl Typing {
    fn block(&self, resource: &Json) -> Option<&Block> {
        let (type_name, data) = (resource["type"].as_str()?, resource["mode"].as_str() == Some("data"));
        let mut schemas =
            self.0.iter().map(|schemas| if data { &schemas.data_sources } else { &schemas.resources });
        schemas.find_map(|schemas| schemas.get(type_name)).map(|schema| &schema.block)
    }

    /// The value of an entry in `resources` or `resource_changes`.
    pub fn object(&self, resource: &Json, shown: Shown) -> Value {
        match self.block(resource) {
            Some(block) => block.mark_sensitive(&shown.typed(&block.implied_type())),
            None => shown.typed(&Type::Dynamic),
        }
    }
}

impl<'a> Shown<'a> {
    pub fn known(value: &'a Json, sensitive: &'a Json) -> Self {
        Self { value, unknown: &Json::Null, sensitive }
    }

    pub fn before(change: &'a Json) -> Self {
        Self::known(&change["before"], &change["before_sensitive"])
    }

    pub fn after(change: &'a Json) -> Self {
        Self {
            value: &change["after"],
            unknown: &change["after_unknown"],
            sensitive: &change["after_sensitive"],
        }
    }

    fn part<I: Copy>(self, index: I) -> Self
    where
        Json: std::ops::Index<I, Output = Json>,
    {
        Self { value: &self.value[index], unknown: &self.unknown[index], sensitive: &self.sensitive[index] }
    }

    /// The value as `ty`, or as whatever its JSON implies where it does not fit `ty`.
    pub fn typed(self, ty: &Type) -> Value {
        let element = ty.element().unwrap_or(&Type::Dynamic);
        let value = match self.value {
            _ if self.unknown.is_true() => Value::unknown(ty.clone()),
            Json::Null => Value::null(ty.clone()),
            Json::Bool(value) => Value::from(*value),
            Json::Number(number) => Value::from(number.clone()),
            Json::String(text) => Value::string(text),
            Json::Array(items) => {
                let type_at = |index| if let Type::Tuple(types) = ty { types.get(index) } else { None };
                let items =
                    (0..items.len()).map(|index| self.part(index).typed(type_at(index).unwrap_or(element)));
                match ty {
                    Type::List(_) if !element.has_dynamic() => Value::list(element.clone(), items),
                    Type::Set(_) => Value::set(element.clone(), items),
                    _ => Value::tuple(items),
                }
            }
            Json::Object(members) => {
                // An unknown member is left out of the value, and shows only in the mask.
                let names = members
                    .keys()
                    .chain(self.unknown.members().keys().filter(|name| !members.contains_key(*name)));
                let type_of = |name| ty.attributes().and_then(|types| types.get(name)).unwrap_or(element);
                let entries = names.map(|name| (name, self.part(name.as_str()).typed(type_of(name))));
                match ty {
                    Type::Map(_) if !element.has_dynamic() => Value::map(element.clone(), entries),
                    _ => Value::object(entries),
                }
            }
        };
        if self.sensitive.is_true() { value.with_marks(Marks::SENSITIVE) } else { value }
    }
}
