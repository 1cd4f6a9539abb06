//! JSON whose numbers keep every digit.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Index;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use serde_json::value::RawValue;

use crate::error::descend;
use crate::{Error, Number};

/// A JSON document whose numbers keep every digit, which `serde_json::Value` would round.
///
/// It works with `serde_json` only, and cannot be deserialized inside a flattened field or an untagged or
/// internally tagged enum, since serde rounds what it buffers for those.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Json {
    /// `null`.
    #[default]
    Null,
    /// `true` or `false`.
    Bool(bool),
    /// A finite number.
    Number(Number),
    /// A string.
    String(String),
    /// An array.
    Array(Vec<Json>),
    /// An object, sorted by key.
    Object(BTreeMap<String, Json>),
}

impl Json {
    /// An object with these members.
    pub fn object<K: Into<String>>(members: impl IntoIterator<Item = (K, Self)>) -> Self {
        Self::Object(members.into_iter().map(|(name, member)| (name.into(), member)).collect())
    }

    /// Parses UTF-8 bytes.
    pub fn from_slice(bytes: &[u8]) -> Result<Self, Error> {
        Self::from_raw(serde_json::from_slice(bytes).map_err(Error::new)?, 0)
    }

    /// Whether this is `null`.
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// Whether this is `true`.
    pub fn is_true(&self) -> bool {
        matches!(self, Self::Bool(true))
    }

    /// The text, if this is a string.
    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    /// The number, if this is an integer that fits.
    pub fn as_i64(&self) -> Option<i64> {
        if let Self::Number(number) = self { number.to_i64() } else { None }
    }

    /// The items of an array; none for anything else.
    pub fn items(&self) -> &[Self] {
        if let Self::Array(items) = self { items } else { &[] }
    }

    /// The members of an object; none for anything else.
    pub fn members(&self) -> &BTreeMap<String, Self> {
        static NONE: BTreeMap<String, Json> = BTreeMap::new();
        if let Self::Object(members) = self { members } else { &NONE }
    }

    /// serde_json hands over a number's text only as a raw value, so this takes the document apart one level
    /// at a time.
    fn from_raw(raw: &RawValue, depth: usize) -> Result<Self, Error> {
        let text = raw.get();
        Ok(match text.as_bytes().first() {
            Some(b'n') => Self::Null,
            Some(b't') => Self::Bool(true),
            Some(b'f') => Self::Bool(false),
            Some(b'"') => Self::String(serde_json::from_str(text).map_err(Error::new)?),
            Some(b'[') => {
                let depth = descend(depth)?;
                let items: Vec<&RawValue> = serde_json::from_str(text).map_err(Error::new)?;
                Self::Array(
                    items.into_iter().map(|item| Self::from_raw(item, depth)).collect::<Result<_, _>>()?,
                )
            }
            Some(b'{') => {
                let depth = descend(depth)?;
                let members: BTreeMap<String, &RawValue> = serde_json::from_str(text).map_err(Error::new)?;
                let members = members.into_iter().map(|(name, raw)| Ok((name, Self::from_raw(raw, depth)?)));
                Self::Object(members.collect::<Result<_, Error>>()?)
            }
            _ => Self::Number(text.parse().map_err(Error::new)?),
        })
    }
}

impl FromStr for Json {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self, Error> {
        Self::from_raw(serde_json::from_str(text).map_err(Error::new)?, 0)
    }
}

/// A member of an object, or null if there is none.
impl Index<&str> for Json {
    type Output = Self;
    fn index(&self, name: &str) -> &Self {
        self.members().get(name).unwrap_or(&Self::Null)
    }
}

/// An item of an array, or null if there is none.
impl Index<usize> for Json {
    type Output = Self;
    fn index(&self, position: usize) -> &Self {
        self.items().get(position).unwrap_or(&Self::Null)
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_unit(),
            Self::Bool(value) => serializer.serialize_bool(*value),
            Self::Number(number) if number.is_infinite() => serializer.serialize_unit(),
            Self::Number(number) => match number.to_i64() {
                Some(integer) if integer != 0 || !number.is_sign_negative() => {
                    serializer.serialize_i64(integer)
                }
                _ => RawValue::from_string(number.to_string())
                    .map_err(ser::Error::custom)?
                    .serialize(serializer),
            },
            Self::String(text) => serializer.serialize_str(text),
            Self::Array(items) => items.serialize(serializer),
            Self::Object(members) => members.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_raw(&Box::<RawValue>::deserialize(deserializer)?, 0).map_err(de::Error::custom)
    }
}

/// Compact JSON, or indented with `{:#}`.
impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text =
            if f.alternate() { serde_json::to_string_pretty(self) } else { serde_json::to_string(self) };
        f.write_str(&text.map_err(|_| fmt::Error)?)
    }
}

impl From<bool> for Json {
    fn from(value: bool) -> Self {
        Self::Bool(value)
    }
}

impl From<&str> for Json {
    fn from(text: &str) -> Self {
        Self::String(text.to_owned())
    }
}

impl From<String> for Json {
    fn from(text: String) -> Self {
        Self::String(text)
    }
}

impl<T: Into<Number>> From<T> for Json {
    fn from(number: T) -> Self {
        Self::Number(number.into())
    }
}

impl FromIterator<Self> for Json {
    fn from_iter<I: IntoIterator<Item = Self>>(items: I) -> Self {
        Self::Array(items.into_iter().collect())
    }
}
