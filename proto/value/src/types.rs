//! Terraform's types.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use crate::{Error, Json};

/// A Terraform type, or a constraint on one. Cheap to clone.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// Any type, decided by the value.
    Dynamic,
    /// True or false.
    Bool,
    /// A [`Number`](crate::Number).
    Number,
    /// Unicode text.
    String,
    /// Elements of one type, in order.
    List(Arc<Type>),
    /// Distinct elements of one type.
    Set(Arc<Type>),
    /// Elements of one type, by key.
    Map(Arc<Type>),
    /// A fixed number of elements, each of its own type.
    Tuple(Arc<[Type]>),
    /// Fixed attributes, each of its own type.
    Object(Arc<ObjectType>),
}

/// The attributes of an object type.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ObjectType {
    /// Each attribute's type.
    pub attributes: BTreeMap<String, Type>,
    /// The attributes that a conversion may fill with null. Only constraints have any; values never do.
    pub optional: BTreeSet<String>,
}

impl Type {
    /// A list of `element`.
    pub fn list(element: Self) -> Self {
        Self::List(Arc::new(element))
    }

    /// A set of `element`.
    pub fn set(element: Self) -> Self {
        Self::Set(Arc::new(element))
    }

    /// A map of `element`.
    pub fn map(element: Self) -> Self {
        Self::Map(Arc::new(element))
    }

    /// A tuple of these types.
    pub fn tuple(elements: impl IntoIterator<Item = Self>) -> Self {
        Self::Tuple(elements.into_iter().collect())
    }

    /// An object with these attributes, none optional.
    pub fn object<K: Into<String>>(attributes: impl IntoIterator<Item = (K, Self)>) -> Self {
        let attributes = attributes.into_iter().map(|(name, ty)| (name.into(), ty)).collect();
        Self::Object(Arc::new(ObjectType { attributes, optional: BTreeSet::new() }))
    }

    /// Whether this is bool, number or string.
    pub fn is_primitive(&self) -> bool {
        matches!(self, Self::Bool | Self::Number | Self::String)
    }

    /// The element type of a list, set or map.
    pub fn element(&self) -> Option<&Self> {
        match self {
            Self::List(element) | Self::Set(element) | Self::Map(element) => Some(element),
            _ => None,
        }
    }

    /// The attributes of an object type.
    pub fn attributes(&self) -> Option<&BTreeMap<String, Self>> {
        match self {
            Self::Object(object) => Some(&object.attributes),
            _ => None,
        }
    }

    /// Whether [`Type::Dynamic`] occurs anywhere in this type.
    #[doc(hidden)]
    pub fn has_dynamic(&self) -> bool {
        match self {
            Self::Dynamic => true,
            Self::Bool | Self::Number | Self::String => false,
            Self::List(element) | Self::Set(element) | Self::Map(element) => element.has_dynamic(),
            Self::Tuple(elements) => elements.iter().any(Self::has_dynamic),
            Self::Object(object) => object.attributes.values().any(Self::has_dynamic),
        }
    }

    /// This type with no attribute optional, as a value of it would have.
    #[must_use]
    #[doc(hidden)]
    pub fn without_optional(&self) -> Self {
        match self {
            Self::List(element) => Self::list(element.without_optional()),
            Self::Set(element) => Self::set(element.without_optional()),
            Self::Map(element) => Self::map(element.without_optional()),
            Self::Tuple(elements) => Self::tuple(elements.iter().map(Self::without_optional)),
            Self::Object(object) => {
                Self::object(object.attributes.iter().map(|(k, t)| (k, t.without_optional())))
            }
            _ => self.clone(),
        }
    }

    /// Whether this type is `constraint`, but for the places where that is dynamic.
    #[doc(hidden)]
    pub fn conforms_to(&self, constraint: &Self) -> bool {
        match (self, constraint) {
            (_, Self::Dynamic) => true,
            (Self::List(a), Self::List(b)) | (Self::Set(a), Self::Set(b)) | (Self::Map(a), Self::Map(b)) => {
                a.conforms_to(b)
            }
            (Self::Tuple(a), Self::Tuple(b)) => {
                a.len() == b.len() && a.iter().zip(b.iter()).all(|(a, b)| a.conforms_to(b))
            }
            (Self::Object(a), Self::Object(b)) => {
                a.attributes.keys().eq(b.attributes.keys())
                    && a.attributes.values().zip(b.attributes.values()).all(|(a, b)| a.conforms_to(b))
            }
            _ => self == constraint,
        }
    }

    /// The form in which types travel: `"string"`, `["list","number"]`.
    #[doc(hidden)]
    pub fn to_json(&self) -> Json {
        let pair = |name: &str, inner| Json::Array(vec![name.into(), inner]);
        match self {
            Self::Dynamic => "dynamic".into(),
            Self::Bool => "bool".into(),
            Self::Number => "number".into(),
            Self::String => "string".into(),
            Self::List(element) => pair("list", element.to_json()),
            Self::Set(element) => pair("set", element.to_json()),
            Self::Map(element) => pair("map", element.to_json()),
            Self::Tuple(elements) => pair("tuple", elements.iter().map(Self::to_json).collect()),
            Self::Object(object) => {
                let attributes =
                    Json::object(object.attributes.iter().map(|(name, ty)| (name, ty.to_json())));
                let mut parts = vec!["object".into(), attributes];
                if !object.optional.is_empty() {
                    parts.push(object.optional.iter().map(|name| Json::from(name.as_str())).collect());
                }
                Json::Array(parts)
            }
        }
    }

    /// Reads what [`Type::to_json`] writes.
    #[doc(hidden)]
    pub fn from_json(json: &Json) -> Result<Self, Error> {
        let invalid = || Error::new(format_args!("{json} is not a type"));
        let (name, arguments) = match json {
            Json::String(name) => (name.as_str(), &[][..]),
            Json::Array(items) if items.len() > 1 => (items[0].as_str().ok_or_else(invalid)?, &items[1..]),
            _ => return Err(invalid()),
        };
        Ok(match (name, arguments) {
            ("dynamic", []) => Self::Dynamic,
            ("bool", []) => Self::Bool,
            ("number", []) => Self::Number,
            ("string", []) => Self::String,
            ("list", [element]) => Self::list(Self::from_json(element)?),
            ("set", [element]) => Self::set(Self::from_json(element)?),
            ("map", [element]) => Self::map(Self::from_json(element)?),
            ("tuple", [Json::Array(elements)]) => {
                Self::Tuple(elements.iter().map(Self::from_json).collect::<Result<_, _>>()?)
            }
            ("object", [Json::Object(members), rest @ ..]) if matches!(rest, [] | [Json::Array(_)]) => {
                let mut object = ObjectType::default();
                for (name, ty) in members {
                    object.attributes.insert(crate::value::normalized(name.clone()), Self::from_json(ty)?);
                }
                for name in rest.iter().flat_map(Json::items) {
                    let name = name.as_str().filter(|name| object.attributes.contains_key(*name));
                    object.optional.insert(name.ok_or_else(invalid)?.to_owned());
                }
                Self::Object(Arc::new(object))
            }
            _ => return Err(invalid()),
        })
    }
}

/// The name that Terraform's messages use: `list of string`.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Dynamic => f.write_str("dynamic"),
            Self::Bool => f.write_str("bool"),
            Self::Number => f.write_str("number"),
            Self::String => f.write_str("string"),
            Self::List(element) => write!(f, "list of {element}"),
            Self::Set(element) => write!(f, "set of {element}"),
            Self::Map(element) => write!(f, "map of {element}"),
            Self::Tuple(_) => f.write_str("tuple"),
            Self::Object(_) => f.write_str("object"),
        }
    }
}
