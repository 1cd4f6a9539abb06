//! Attributes, indexes and splats.

use tfacc_value::{Data, Refinements, Span, Type, Value};

use super::Evaluator;
use crate::convert::convert;
use crate::support::unknown::{anything, is_untyped, length_range, never_null, present, refined};
use crate::syntax::expr::{Access, Expr};
use crate::syntax::traversal::Selector;

/// A summary and a detail.
type Fault = (&'static str, String);

impl Selector {
    /// The part of `value` that this step selects, as the same step in an expression would.
    pub fn select(&self, value: &Value, span: &Span) -> Result<Value, tfacc_value::Diagnostics> {
        let selected = match self {
            Self::Attribute(name) => attribute(value, name),
            Self::Index(key) => index(value, key),
        };
        selected.map_err(|(summary, detail)| span.error(summary, detail).into())
    }
}

fn unknown_attribute(ty: &Type, name: &str) -> Option<Value> {
    match ty {
        Type::Dynamic => Some(anything()),
        Type::Map(element) => Some(Value::unknown((**element).clone())),
        _ => ty.attributes()?.get(name).cloned().map(Value::unknown),
    }
}

fn attribute(value: &Value, name: &str) -> Result<Value, Fault> {
    let found = match value.data() {
        Data::Null(_) => {
            let detail = "This value is null, so it does not have any attributes.";
            return Err(("Attempt to get attribute from null value", detail.into()));
        }
        Data::Unknown(ty, _) => unknown_attribute(ty, name),
        _ => value.get(name).cloned(),
    };
    found.map(|found| found.with_marks(value.marks())).ok_or_else(|| {
        let detail = match value.ty() {
            Type::Map(_) => {
                return (
                    "Missing map element",
                    format!("This map does not have an element with the key {name:?}."),
                );
            }
            Type::Object(_) => format!("This object does not have an attribute named {name:?}."),
            ty if ty.is_primitive() => format!("Can't access attributes on a primitive-typed value ({ty})."),
            ty => format!(
                "Can't access attributes on a {ty}. Select one element by its index, or all with [*]."
            ),
        };
        ("Unsupported attribute", detail)
    })
}

fn index(value: &Value, key: &Value) -> Result<Value, Fault> {
    let invalid = |detail: &str| ("Invalid index", detail.to_owned());
    if value.is_null() {
        return Err((
            "Attempt to index null value",
            "This value is null, so it does not have any indices.".into(),
        ));
    }
    if key.is_null() {
        return Err(invalid("Can't use a null value as an indexing key."));
    }
    if is_untyped(value) || is_untyped(key) {
        return Ok(anything().with_marks(value.marks()));
    }
    let (key_type, element) = match value.data() {
        Data::List(element, _) => (Type::Number, Some(element)),
        Data::Map(element, _) => (Type::String, Some(element)),
        Data::Unknown(ty @ Type::List(_), _) => (Type::Number, ty.element()),
        Data::Unknown(ty @ Type::Map(_), _) => (Type::String, ty.element()),
        Data::Tuple(_) | Data::Unknown(Type::Tuple(_), _) => (Type::Number, None),
        Data::Object(_) | Data::Unknown(Type::Object(_), _) => (Type::String, None),
        Data::Set(..) | Data::Unknown(Type::Set(_), _) => {
            return Err(invalid(
                "Elements of a set are identified only by their value, so a set has no indices.",
            ));
        }
        _ => return Err(invalid("This value does not have any indices.")),
    };
    let missing = "The given key does not identify an element in this collection value";
    let key = convert(key, &key_type).map_err(|error| invalid(&format!("{missing}: {error}.")))?;
    if !key.is_known() || (!value.is_known() && element.is_some()) {
        return Ok(Value::unknown(element.cloned().unwrap_or(Type::Dynamic)).with_marks(value.marks()));
    }
    let position = key.as_number().and_then(|number| usize::try_from(number.to_i64()?).ok());
    let found = match (value.data(), key.as_str()) {
        (Data::Unknown(Type::Tuple(types), _), _) => {
            position.and_then(|i| types.get(i)).cloned().map(Value::unknown)
        }
        (Data::Unknown(ty, _), Some(name)) => unknown_attribute(ty, name),
        (_, Some(name)) => value.get(name).cloned(),
        _ => position.and_then(|i| value.elements()?.get(i)).cloned(),
    };
    let found = found.ok_or_else(|| invalid(&format!("{missing}.")))?.with_marks(value.marks());
    // Terraform drops the marks of a key that names an object's attribute.
    let of_object = key_type == Type::String && element.is_none();
    Ok(if of_object { found } else { found.with_marks(key.marks()) })
}

impl Evaluator<'_> {
    pub(super) fn access(&mut self, base: &Expr, steps: &[Access]) -> Value {
        let value = self.eval(base);
        self.follow(value, steps)
    }

    fn follow(&mut self, mut value: Value, steps: &[Access]) -> Value {
        for step in steps {
            let (selected, span) = match step {
                Access::Attribute(name, span) => (attribute(&value, name), span),
                Access::Index(key, span) => (index(&value, &self.eval(key)), span),
                Access::Splat(each, span) => {
                    (Ok(self.splat(&value, each, span).with_marks(value.marks())), span)
                }
            };
            value = selected.unwrap_or_else(|(summary, detail)| self.fail(span, summary, detail));
        }
        value
    }

    fn splat(&mut self, source: &Value, each: &[Access], span: &Span) -> Value {
        self.charge(source);
        match source.data() {
            _ if self.gave_up() => anything(),
            Data::Null(Type::List(_) | Type::Set(_) | Type::Tuple(_)) => self.fail(
                span,
                "Splat of null value",
                "Splat expressions cannot be applied to null sequences.",
            ),
            Data::Null(_) => Value::tuple([]),
            Data::Tuple(elements) => Value::tuple(self.follow_each(elements, each)),
            Data::List(element, elements) | Data::Set(element, elements) => {
                let results = self.follow_each(elements, each);
                match Value::element_type(&Type::Dynamic, &results) {
                    _ if results.is_empty() => Value::list(self.followed_type(element, each), []),
                    Ok(ty) => convert(&Value::tuple(results), &Type::list(ty)).unwrap_or_else(|_| anything()),
                    Err(_) => Value::tuple(results),
                }
            }
            Data::Unknown(Type::Dynamic, _) => anything(),
            Data::Unknown(Type::Tuple(types), _) => {
                present(Type::tuple(types.iter().map(|ty| self.followed_type(ty, each))))
            }
            Data::Unknown(Type::List(element) | Type::Set(element), _) => {
                let mut known = Refinements::not_null();
                (known.min_length, known.max_length) = length_range(source);
                refined(Type::list(self.followed_type(element, each)), known)
            }
            // A single value becomes a tuple of one, but one that may turn out null could become empty.
            _ => Some(Value::tuple([self.follow(source.clone(), each)]))
                .filter(|_| never_null(source))
                .unwrap_or_else(anything),
        }
    }

    fn follow_each(&mut self, elements: &[Value], each: &[Access]) -> Vec<Value> {
        elements.iter().map(|element| self.follow(element.clone(), each)).collect()
    }

    fn followed_type(&mut self, element: &Type, each: &[Access]) -> Type {
        self.follow(Value::unknown(element.clone()), each).ty()
    }
}
