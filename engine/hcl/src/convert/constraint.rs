//! Type expressions, such as `map(object({ port = optional(number, 80) }))`.

use std::collections::BTreeMap;
use std::sync::Arc;

use tfacc_value::{Data, Diagnostic, Diagnostics, Error, ObjectType, Type, Value};

use super::convert;
use super::types::unify;
use crate::syntax::expr::{Call, Expr, ExprKind};

/// A type as a variable declares it, with the defaults of its optional attributes.
#[derive(Clone, Debug)]
pub struct TypeConstraint {
    ty: Type,
    defaults: Defaults,
}

/// The defaults within one type, in that type's shape.
#[derive(Clone, Debug)]
enum Defaults {
    None,
    Collection(Box<Defaults>),
    Tuple(Vec<Defaults>),
    /// For each attribute, its own default and those within it.
    Object(BTreeMap<String, (Option<Value>, Defaults)>),
}

type Read<T> = Result<T, Box<Diagnostic>>;

fn invalid<T>(expr: &Expr, detail: impl Into<String>) -> Read<T> {
    Err(Box::new(expr.span().error("Invalid type specification", detail)))
}

fn needs_one_argument(constructor: &str) -> String {
    let meaning = match constructor {
        "object" => "the attribute types and values as a map",
        "tuple" => "the element types as a list",
        _ => "the element type",
    };
    format!("The {constructor} type constructor requires one argument specifying {meaning}.")
}

impl From<Type> for TypeConstraint {
    fn from(ty: Type) -> Self {
        Self { ty, defaults: Defaults::None }
    }
}

impl TypeConstraint {
    /// Reads a type expression.
    pub fn from_expr(expr: &Expr) -> Result<Self, Diagnostics> {
        Self::read(expr).map_err(|error| (*error).into())
    }

    /// The type, with its optional attributes.
    pub fn ty(&self) -> &Type {
        &self.ty
    }

    /// Fills in the defaults, then converts.
    pub fn convert(&self, value: &Value) -> Result<Value, Error> {
        convert(&self.defaults.apply(value), &self.ty)
    }

    fn read(expr: &Expr) -> Read<Self> {
        if let Some(keyword) = expr.keyword() {
            return match &*keyword {
                "any" => Ok(Type::Dynamic.into()),
                "bool" => Ok(Type::Bool.into()),
                "number" => Ok(Type::Number.into()),
                "string" => Ok(Type::String.into()),
                "list" | "map" | "set" | "object" | "tuple" => invalid(expr, needs_one_argument(&keyword)),
                _ => invalid(expr, format!("The keyword {keyword:?} is not a valid type specification.")),
            };
        }
        let native = expr.native();
        let Some(ExprKind::Call(call)) = native.as_ref().map(Expr::kind) else {
            return invalid(
                expr,
                "A type specification is either a primitive type keyword (bool, number, string) or a complex \
                 type constructor call, like list(string).",
            );
        };
        let collection = |collect: fn(Type) -> Type, element| {
            let Self { ty, defaults } = Self::read(element)?;
            Ok(Self { ty: collect(ty), defaults: Defaults::around(defaults) })
        };
        match (call.name.as_str(), &call.arguments[..]) {
            ("list", [element]) => collection(Type::list, element),
            ("set", [element]) => collection(Type::set, element),
            ("map", [element]) => collection(Type::map, element),
            ("tuple", [elements]) => Self::tuple(elements),
            ("object", [attributes]) => Self::object(attributes),
            (name @ ("list" | "set" | "map" | "tuple" | "object"), arguments) => {
                invalid(arguments.get(1).unwrap_or(expr), needs_one_argument(name))
            }
            (name @ ("bool" | "number" | "string"), _) => {
                invalid(expr, format!("Primitive type keyword {name:?} does not expect arguments."))
            }
            ("any", _) => invalid(expr, "Type constraint keyword \"any\" does not expect arguments."),
            ("optional", _) => {
                invalid(expr, "Keyword \"optional\" is valid only as a modifier for object type attributes.")
            }
            (name, _) => invalid(expr, format!("Keyword {name:?} is not a valid type constructor.")),
        }
    }

    fn tuple(elements: &Expr) -> Read<Self> {
        let Some(elements) = elements.list() else {
            return invalid(elements, "Tuple type constructor requires a list of element types.");
        };
        let elements = elements.iter().map(Self::read).collect::<Read<Vec<_>>>()?;
        let (types, defaults): (Vec<_>, Vec<_>) = elements.into_iter().map(|e| (e.ty, e.defaults)).unzip();
        let defaults =
            if defaults.iter().all(Defaults::is_none) { Defaults::None } else { Defaults::Tuple(defaults) };
        Ok(Self { ty: Type::tuple(types), defaults })
    }

    fn object(attributes: &Expr) -> Read<Self> {
        let Some(pairs) = attributes.pairs() else {
            let detail = "Object type constructor requires a map whose keys are attribute names and whose \
                          values are the corresponding attribute types.";
            return invalid(attributes, detail);
        };
        let mut object = ObjectType::default();
        let mut defaults = BTreeMap::new();
        for (key, expr) in pairs {
            let Some(name) = key.keyword().map(|name| name.to_string()) else {
                return invalid(key, "Object constructor map keys must be attribute names.");
            };
            let (attribute, default) = match expr.kind() {
                ExprKind::Call(call) if call.name == "optional" => {
                    object.optional.insert(name.clone());
                    Self::optional(expr, call)?
                }
                _ => (Self::read(expr)?, None),
            };
            if object.attributes.insert(name.clone(), attribute.ty).is_some() {
                return invalid(key, "Object constructor map keys must be unique.");
            }
            if default.is_some() || !attribute.defaults.is_none() {
                defaults.insert(name, (default, attribute.defaults));
            }
        }
        let defaults = if defaults.is_empty() { Defaults::None } else { Defaults::Object(defaults) };
        Ok(Self { ty: Type::Object(Arc::new(object)), defaults })
    }

    fn optional(expr: &Expr, call: &Call) -> Read<(Self, Option<Value>)> {
        match &call.arguments[..] {
            [ty] => Ok((Self::read(ty)?, None)),
            [ty, default] => {
                let attribute = Self::read(ty)?;
                let value = default.constant().map_err(|errors| errors[0].clone())?;
                let value = convert(&value, &attribute.ty).map_err(|error| {
                    let detail = format!(
                        "This default value is not compatible with the attribute's type constraint: {}.",
                        error.message
                    );
                    default.span().error("Invalid default value for optional attribute", detail)
                })?;
                Ok((attribute, Some(value)))
            }
            [] => invalid(expr, "Optional attribute modifier requires the attribute type as its argument."),
            [_, extra, ..] => invalid(
                extra,
                "Optional attribute modifier expects at most two arguments: the attribute type, and a \
                 default value.",
            ),
        }
    }
}

impl Defaults {
    fn is_none(&self) -> bool {
        matches!(self, Self::None)
    }

    fn around(element: Self) -> Self {
        if element.is_none() { element } else { Self::Collection(Box::new(element)) }
    }

    fn apply(&self, value: &Value) -> Value {
        let filled = match (self, value.elements(), value.entries()) {
            (Self::Collection(each), Some(elements), _) => {
                sequence(value, elements.iter().map(|e| each.apply(e)).collect())
            }
            (Self::Tuple(each), Some(elements), _) => {
                let fill = |(i, element)| each.get(i).unwrap_or(&Self::None).apply(element);
                sequence(value, elements.iter().enumerate().map(fill).collect())
            }
            (Self::Collection(each), _, Some(entries)) => {
                mapping(value, entries.iter().map(|(key, entry)| (key.clone(), each.apply(entry))).collect())
            }
            (Self::Object(attributes), _, Some(entries)) => {
                let mut entries = entries.clone();
                for (name, (default, inner)) in attributes {
                    let given = entries.get(name);
                    if let Some(chosen) =
                        given.filter(|given| !given.is_null()).or(default.as_ref()).or(given)
                    {
                        entries.insert(name.clone(), inner.apply(chosen));
                    }
                }
                mapping(value, entries)
            }
            _ => return value.clone(),
        };
        filled.with_marks(value.marks())
    }
}

/// `filled` as the kind of collection that `original` was, if its parts still share a type.
fn like(original: &Value, filled: Value) -> Value {
    let collect = match original.data() {
        Data::List(..) => Type::list,
        Data::Set(..) => Type::set,
        Data::Map(..) => Type::map,
        _ => return filled,
    };
    if filled.length() == Some(0) {
        return original.clone();
    }
    let shared = unify(&filled.children().map(Value::ty).collect::<Vec<_>>());
    shared.and_then(|element| convert(&filled, &collect(element)).ok()).unwrap_or(filled)
}

fn sequence(original: &Value, elements: Vec<Value>) -> Value {
    like(original, Value::tuple(elements))
}

fn mapping(original: &Value, entries: BTreeMap<String, Value>) -> Value {
    like(original, Value::object(entries))
}
