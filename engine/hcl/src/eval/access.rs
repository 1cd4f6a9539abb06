//! Attributes, indexes and splats.

use tfacc_value::{Data, Refinements, Span, Type, Value};

use super::Evaluator;
use crate::call::Evaluation;
use crate::convert::convert;
use crate::support::unknown::{
    is_untyped, known_length, never_null, refined, unknown_not_null, untyped_unknown, with_length_of,
};
use crate::syntax::expr::{Access, Expr};
use crate::syntax::traversal::Selector;

/// Why a step selects nothing.
struct Fault {
    summary: &'static str,
    detail: String,
}

impl Fault {
    fn new(summary: &'static str, detail: impl Into<String>) -> Self {
        Self { summary, detail: detail.into() }
    }
}

impl Selector {
    /// The part of `value` that this step selects, as the same step in an expression would.
    pub fn select(&self, value: &Value, span: &Span) -> Result<Value, tfacc_value::Diagnostics> {
        let selected = match self {
            Self::Attribute(name) => attribute(value, name),
            Self::Index(key) => index(value, key),
        };
        selected.map_err(|fault| span.error(fault.summary, fault.detail).into())
    }
}

fn unknown_attribute(ty: &Type, name: &str) -> Option<Value> {
    match ty {
        Type::Dynamic => Some(untyped_unknown()),
        Type::Map(element) => Some(Value::unknown((**element).clone())),
        _ => ty.attributes()?.get(name).cloned().map(Value::unknown),
    }
}

fn attribute(value: &Value, name: &str) -> Result<Value, Fault> {
    let found = match value.data() {
        Data::Null(_) => {
            let detail = "This value is null, so it does not have any attributes.";
            return Err(Fault::new("Attempt to get attribute from null value", detail));
        }
        Data::Unknown(ty, _) => unknown_attribute(ty, name),
        _ => value.get(name).cloned(),
    };
    match found {
        Some(found) => Ok(found.with_marks(value.marks())),
        None => Err(missing_attribute(&value.ty(), name)),
    }
}

fn missing_attribute(ty: &Type, name: &str) -> Fault {
    let detail = match ty {
        Type::Map(_) => {
            let detail = format!("This map does not have an element with the key {name:?}.");
            return Fault::new("Missing map element", detail);
        }
        Type::Object(_) => format!("This object does not have an attribute named {name:?}."),
        _ if ty.is_primitive() => format!("Can't access attributes on a primitive-typed value ({ty})."),
        Type::List(element) if let Some(attributes) = element.attributes() => {
            let which = if attributes.contains_key(name) {
                format!("attribute {name:?}")
            } else {
                "an attribute".into()
            };
            format!(
                "Can't access attributes on a list of objects. Did you mean to access {which} for a specific \
                 element of the list, or across all elements of the list?"
            )
        }
        Type::Set(element) if element.attributes().is_some() => {
            "Can't access attributes on a set of objects. Did you mean to access an attribute across all \
             elements of the set?"
                .into()
        }
        _ => "This value does not have any attributes.".into(),
    };
    Fault::new("Unsupported attribute", detail)
}

fn index(value: &Value, key: &Value) -> Result<Value, Fault> {
    let invalid = |detail: &str| Fault::new("Invalid index", detail);
    if value.is_null() {
        let detail = "This value is null, so it does not have any indices.";
        return Err(Fault::new("Attempt to index null value", detail));
    }
    if key.is_null() {
        return Err(invalid("Can't use a null value as an indexing key."));
    }
    if is_untyped(value) || is_untyped(key) {
        return Ok(untyped_unknown().with_marks(value.marks()));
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
                "Elements of a set are identified only by their value and don't have any separate index or \
                 key to select with, so it's only possible to perform operations across all elements of \
                 the set.",
            ));
        }
        _ => return Err(invalid("This value does not have any indices.")),
    };
    let missing = "The given key does not identify an element in this collection value";
    let written = key;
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
    let Some(found) = found else {
        return Err(invalid(&format!("{missing}{}.", why_missing(value, written, &key))));
    };
    let found = found.with_marks(value.marks());
    // Terraform drops the marks of a key that names an object's attribute.
    let of_object = key_type == Type::String && element.is_none();
    Ok(if of_object { found } else { found.with_marks(key.marks()) })
}

/// What Terraform adds about a key that selects nothing. `key` is `written` as the collection's type of key.
fn why_missing(collection: &Value, written: &Value, key: &Value) -> &'static str {
    if written.as_number().is_some() && matches!(collection.ty(), Type::Object(_)) {
        return ". An object only supports looking up attributes by name, not by numeric index";
    }
    let Some(number) = key.as_number() else { return "" };
    // The length of a sensitive collection is not given away.
    let is_just_past_the_end = collection.marks().is_empty()
        && known_length(collection).is_some_and(|length| number.to_i64() == i64::try_from(length).ok());
    if number.floor().compare(number).is_ne() {
        ": indexing a sequence requires a whole number, but the given index has a fractional part"
    } else if number.compare(&0.into()).is_lt() {
        ": a negative number is not a valid index for a sequence"
    } else if is_just_past_the_end && number.is_zero() {
        ": the collection has no elements"
    } else if is_just_past_the_end {
        ": the given index is greater than or equal to the length of the collection"
    } else {
        ""
    }
}

pub(super) fn access(evaluator: &mut Evaluator, base: &Expr, steps: &[Access]) -> Value {
    let value = evaluator.eval(base);
    follow(evaluator, value, steps, base.span())
}

/// `origin` is where the value was written.
fn follow(evaluator: &mut Evaluator, mut value: Value, steps: &[Access], origin: &Span) -> Value {
    for step in steps {
        let (selected, span) = match step {
            Access::Attribute(name, span) => (attribute(&value, name), span),
            Access::Index(key, span) => (index(&value, &evaluator.eval(key)), span),
            Access::Splat(each, span) => {
                (Ok(remembered_splat(evaluator, &value, each, origin).with_marks(value.marks())), span)
            }
        };
        value = selected.unwrap_or_else(|fault| evaluator.fail(span, fault.summary, &fault.detail));
    }
    value
}

fn remembered_splat(evaluator: &mut Evaluator, source: &Value, each: &[Access], span: &Span) -> Value {
    let Some(splats) = evaluator.scope.map(|scope| &scope.splats) else {
        return splat(evaluator, source, each, span);
    };
    if let Some(result) = splats.recall(source, each) {
        return result;
    }
    let errors_before = evaluator.errors.len();
    let result = splat(evaluator, source, each, span);
    if evaluator.errors.len() == errors_before && !evaluator.gave_up() {
        splats.remember(source, each, &result);
    }
    result
}

fn splat(evaluator: &mut Evaluator, source: &Value, each: &[Access], span: &Span) -> Value {
    evaluator.count_making(source);
    if evaluator.gave_up() {
        return untyped_unknown();
    }
    match source.data() {
        Data::Null(Type::List(_) | Type::Set(_) | Type::Tuple(_)) => {
            let detail = "Splat expressions (with the * symbol) cannot be applied to null sequences.";
            evaluator.fail(span, "Splat of null value", detail)
        }
        Data::Null(_) => Value::tuple([]),
        Data::Tuple(elements) => Value::tuple(follow_each(evaluator, elements, each, span)),
        Data::List(element, elements) | Data::Set(element, elements) if elements.is_empty() => {
            Value::list(followed_type(evaluator, element, each, span), [])
        }
        Data::List(_, elements) | Data::Set(_, elements) => {
            list_if_alike(follow_each(evaluator, elements, each, span))
        }
        Data::Unknown(Type::Dynamic, _) => untyped_unknown(),
        Data::Unknown(Type::Tuple(types), _) => {
            unknown_not_null(Type::tuple(types.iter().map(|ty| followed_type(evaluator, ty, each, span))))
        }
        Data::Unknown(Type::List(element) | Type::Set(element), _) => {
            let ty = Type::list(followed_type(evaluator, element, each, span));
            refined(ty, with_length_of(Refinements::not_null(), source))
        }
        _ => {
            // A single value becomes a tuple of one, but one that may turn out null could become empty.
            let only = follow(evaluator, source.clone(), each, span);
            if never_null(source) { Value::tuple([only]) } else { untyped_unknown() }
        }
    }
}

/// A list if the values share a type, and else a tuple.
fn list_if_alike(values: Vec<Value>) -> Value {
    match Value::element_type(&Type::Dynamic, &values) {
        Ok(ty) => convert(&Value::tuple(values), &Type::list(ty)).unwrap_or_else(|_| untyped_unknown()),
        Err(_) => Value::tuple(values),
    }
}

fn follow_each(evaluator: &mut Evaluator, elements: &[Value], each: &[Access], span: &Span) -> Vec<Value> {
    elements.iter().map(|element| follow(evaluator, element.clone(), each, span)).collect()
}

fn followed_type(evaluator: &mut Evaluator, element: &Type, each: &[Access], span: &Span) -> Type {
    follow(evaluator, Value::unknown(element.clone()), each, span).ty()
}
