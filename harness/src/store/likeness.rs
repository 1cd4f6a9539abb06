//! Tells whether two sets of attributes are those of one object. A provider's calls name no object.
//!
//! Only strings, numbers and bools at the top count, since an engine may store blocks and sets in other words.

use serde::{Deserialize, Serialize};
use tfacc_value::Json;

/// Equal for objects of one type with equal values.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Key(String);

impl Key {
    pub fn of(type_name: &str, attributes: &Json) -> Self {
        let values = Json::object(primitives(attributes).map(|(name, value)| (name, value.clone())));
        Self(format!("{type_name} {values}"))
    }
}

fn primitives(attributes: &Json) -> impl Iterator<Item = (&String, &Json)> {
    let is_primitive = |value: &Json| matches!(value, Json::Bool(_) | Json::Number(_) | Json::String(_));
    attributes.members().iter().filter(move |(_, value)| is_primitive(value))
}

/// Whether they have the same ID or, without one, agree on all the values that both have.
pub(super) fn resembles(one: &Json, other: &Json) -> bool {
    if !one["id"].is_null() && !other["id"].is_null() {
        return one["id"] == other["id"];
    }
    let mut shared = primitives(one).filter(|(name, _)| !other[name.as_str()].is_null()).peekable();
    shared.peek().is_some() && shared.all(|(name, value)| other[name.as_str()] == *value)
}

/// Whether `whole` has every value that `part` has.
pub(super) fn is_part_of(part: &Json, whole: &Json) -> bool {
    part.members().iter().all(|(name, value)| value.is_null() || whole[name.as_str()] == *value)
}
