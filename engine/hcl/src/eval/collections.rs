//! Tuple and object constructors, and `for` expressions.

use std::collections::BTreeMap;

use tfacc_value::{Data, Marks, Span, Type, Value};

use super::Evaluator;
use crate::call::Evaluation;
use crate::convert::convert;
use crate::support::unknown::{is_untyped, untyped_unknown};
use crate::syntax::expr::{Expr, For, Syntax};

/// Whether `for` and `dynamic` can iterate over the value, once it is known.
pub(crate) fn is_iterable(value: &Value) -> bool {
    match value.data() {
        Data::Unknown(ty, _) => !ty.is_primitive(),
        _ => value.length().is_some(),
    }
}

/// The keys and values that iteration visits. A set's members are their own keys.
pub(crate) fn iterate(collection: &Value) -> impl Iterator<Item = (Value, &Value)> {
    let is_set = matches!(collection.data(), Data::Set(..));
    let elements = collection.elements().into_iter().flatten().enumerate();
    let elements =
        elements.map(move |(index, element)| (if is_set { element.clone() } else { index.into() }, element));
    let entries = collection.entries().into_iter().flatten();
    elements.chain(entries.map(|(key, entry)| (key.as_str().into(), entry)))
}

/// What a key or a condition must be, and the summaries for one that is not.
struct Demand {
    ty: Type,
    if_null: &'static str,
    if_unsuitable: &'static str,
}

const INVALID_CONDITION: &str = "Invalid 'for' condition";

impl Demand {
    fn new(ty: Type, summary: &'static str) -> Self {
        Self { ty, if_null: summary, if_unsuitable: summary }
    }

    fn evaluate(&self, evaluator: &mut Evaluator, expr: &Expr) -> Value {
        let value = evaluator.eval(expr);
        self.convert(evaluator, &value, expr.span())
    }

    fn convert(&self, evaluator: &mut Evaluator, value: &Value, span: &Span) -> Value {
        if value.is_null() {
            return evaluator.fail(span, self.if_null, "This value must not be null.");
        }
        convert(value, &self.ty).unwrap_or_else(|error| {
            evaluator.fail(span, self.if_unsuitable, &format!("This value cannot be used here: {error}."))
        })
    }
}

/// What a `for` expression or an object constructor has collected.
#[derive(Default)]
struct Collected {
    elements: Vec<Value>,
    /// Every value that was given for each key.
    entries: BTreeMap<String, Vec<Value>>,
    marks: Marks,
    shape_is_unknown: bool,
}

impl Collected {
    /// Notes a key or a condition. Unless it is known, neither is the shape of the whole result.
    fn depend_on(&mut self, value: &Value) {
        self.marks |= value.marks();
        self.shape_is_unknown |= !value.is_known();
    }

    /// Adds an entry, and tells whether its key was already there.
    fn insert(&mut self, key: &Value, value: Value) -> bool {
        let Some(key) = key.as_str() else { return false };
        let values = self.entries.entry(key.to_owned()).or_default();
        values.push(value);
        values.len() > 1
    }

    fn into_tuple(mut self) -> Value {
        let elements = std::mem::take(&mut self.elements);
        self.finish(Value::tuple(elements))
    }

    /// The last value of a key wins.
    fn into_object(mut self) -> Value {
        let entries = std::mem::take(&mut self.entries).into_iter();
        self.finish(Value::object(entries.filter_map(|(key, mut values)| Some((key, values.pop()?)))))
    }

    fn into_groups(mut self) -> Value {
        let entries = std::mem::take(&mut self.entries).into_iter();
        self.finish(Value::object(entries.map(|(key, values)| (key, Value::tuple(values)))))
    }

    fn finish(self, value: Value) -> Value {
        let value = if self.shape_is_unknown { untyped_unknown() } else { value };
        value.with_marks(self.marks)
    }
}

pub(super) fn tuple(evaluator: &mut Evaluator, items: &[Expr]) -> Value {
    let mut elements = Vec::with_capacity(items.len());
    for item in items {
        elements.push(evaluator.eval(item));
    }
    Value::tuple(elements)
}

pub(super) fn bare_key(evaluator: &mut Evaluator, key: &Expr) -> Value {
    match key.traversal() {
        Some(name) if name.steps.is_empty() => (*name.root).into(),
        Some(_) => {
            let detail =
                "Put this key in parentheses if it is a reference, or in quotes if it is a name with dots.";
            evaluator.fail(key.span(), "Ambiguous attribute key", detail)
        }
        None => evaluator.eval(key),
    }
}

pub(super) fn object(evaluator: &mut Evaluator, items: &[(Expr, Expr)], syntax: Syntax) -> Value {
    let demand = match syntax {
        Syntax::Json => Demand::new(Type::String, "Invalid object key expression"),
        Syntax::Native => {
            Demand { ty: Type::String, if_null: "Null value as key", if_unsuitable: "Incorrect key type" }
        }
    };
    let mut collected = Collected::default();
    for (key_expr, value_expr) in items {
        let key = demand.evaluate(evaluator, key_expr);
        collected.depend_on(&key);
        let is_repeated = collected.insert(&key, evaluator.eval(value_expr));
        if is_repeated && syntax == Syntax::Json {
            fail_for_repeated_key(evaluator, "Duplicate object attribute", &key, key_expr.span());
        }
    }
    collected.into_object()
}

fn fail_for_repeated_key(evaluator: &mut Evaluator, summary: &str, key: &Value, span: &Span) {
    evaluator.fail(span, summary, &format!("Two different items produced the key {key}."));
}

pub(super) fn for_expression(evaluator: &mut Evaluator, body: &For) -> Value {
    let collection = evaluator.eval(&body.collection);
    if !can_iterate(evaluator, &collection, body) {
        return untyped_unknown().with_marks(collection.marks());
    }
    let mut collected = Collected { marks: collection.marks(), ..Collected::default() };
    let bound_before = evaluator.bound.len();
    for (key, value) in iterate(&collection) {
        bind(evaluator, body, key, value.clone());
        collect_item(evaluator, body, &mut collected);
        evaluator.bound.truncate(bound_before);
        if evaluator.gave_up() {
            break;
        }
    }
    match body.key {
        None => collected.into_tuple(),
        Some(_) if body.group => collected.into_groups(),
        Some(_) => collected.into_object(),
    }
}

fn bind(evaluator: &mut Evaluator, body: &For, key: Value, value: Value) {
    if let Some(name) = &body.names.key {
        evaluator.bound.push((name.clone(), key));
    }
    evaluator.bound.push((body.names.value.clone(), value));
}

fn can_iterate(evaluator: &mut Evaluator, collection: &Value, body: &For) -> bool {
    const UNUSABLE: &str = "cannot be used as the collection in a 'for' expression";
    let span = body.collection.span();
    if collection.is_null() {
        evaluator.fail(span, "Iteration over null value", &format!("A null value {UNUSABLE}."));
        return false;
    }
    if !is_iterable(collection) {
        let detail = format!("A value of type {} {UNUSABLE}.", collection.ty());
        evaluator.fail(span, "Iteration over non-iterable value", &detail);
        return false;
    }
    let errors_before = evaluator.errors.len();
    // The condition is tried once on unknowns, so that a wrong one fails even for an empty collection.
    if let Some(condition) = &body.condition
        && !is_untyped(collection)
    {
        let bound_before = evaluator.bound.len();
        bind(evaluator, body, untyped_unknown(), untyped_unknown());
        let demand =
            Demand { ty: Type::Bool, if_null: "Condition is null", if_unsuitable: INVALID_CONDITION };
        demand.evaluate(evaluator, condition);
        evaluator.bound.truncate(bound_before);
    }
    collection.is_known() && evaluator.errors.len() == errors_before
}

fn collect_item(evaluator: &mut Evaluator, body: &For, collected: &mut Collected) {
    if let Some(condition) = &body.condition {
        let include = Demand::new(Type::Bool, INVALID_CONDITION).evaluate(evaluator, condition);
        collected.depend_on(&include);
        if include.as_bool() != Some(true) {
            return;
        }
    }
    let Some(key_expr) = &body.key else {
        collected.elements.push(evaluator.eval(&body.value));
        return;
    };
    let key = Demand::new(Type::String, "Invalid object key").evaluate(evaluator, key_expr);
    collected.depend_on(&key);
    if !key.is_known() {
        return;
    }
    let is_repeated = collected.insert(&key, evaluator.eval(&body.value));
    if is_repeated && !body.group {
        fail_for_repeated_key(evaluator, "Duplicate object key", &key, key_expr.span());
    }
}
