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

/// What a key or a condition must be, and what to say of one that is not.
struct Demand {
    ty: Type,
    if_null: Complaint,
    /// Its detail goes on with the reason.
    if_unsuitable: Complaint,
}

struct Complaint {
    summary: &'static str,
    detail: &'static str,
}

const OBJECT_KEY: Demand = Demand {
    ty: Type::String,
    if_null: Complaint { summary: "Null value as key", detail: "Can't use a null value as a key." },
    if_unsuitable: Complaint { summary: "Incorrect key type", detail: "Can't use this value as a key" },
};

const JSON_KEY: Demand = Demand {
    ty: Type::String,
    if_null: Complaint {
        summary: "Invalid object key expression",
        detail: "Cannot use null value as an object key.",
    },
    if_unsuitable: Complaint {
        summary: "Invalid object key expression",
        detail: "Cannot use this expression as an object key",
    },
};

const FOR_KEY: Demand = Demand {
    ty: Type::String,
    if_null: Complaint {
        summary: "Invalid object key",
        detail: "Key expression in 'for' expression must not produce a null value.",
    },
    if_unsuitable: Complaint {
        summary: "Invalid object key",
        detail: "The key expression produced an invalid result",
    },
};

const FOR_CONDITION: Demand = Demand {
    ty: Type::Bool,
    if_null: Complaint {
        summary: "Invalid 'for' condition",
        detail: "The value of the 'if' clause must not be null.",
    },
    if_unsuitable: Complaint {
        summary: "Invalid 'for' condition",
        detail: "The 'if' clause value is invalid",
    },
};

impl Demand {
    fn evaluate(&self, evaluator: &mut Evaluator, expr: &Expr) -> Value {
        self.evaluate_blaming(evaluator, expr, expr.span())
    }

    fn evaluate_blaming(&self, evaluator: &mut Evaluator, expr: &Expr, for_null: &Span) -> Value {
        let value = evaluator.eval(expr);
        if value.is_null() {
            return evaluator.fail(for_null, self.if_null.summary, self.if_null.detail);
        }
        let Complaint { summary, detail } = self.if_unsuitable;
        convert(&value, &self.ty)
            .unwrap_or_else(|error| evaluator.fail(expr.span(), summary, &format!("{detail}: {error}.")))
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
            let detail = "If this expression is intended to be a reference, wrap it in parentheses. If it's \
                          instead intended as a literal name containing periods, wrap it in quotes to \
                          create a string literal.";
            evaluator.fail(key.span(), "Ambiguous attribute key", detail)
        }
        None => evaluator.eval(key),
    }
}

pub(super) fn object(evaluator: &mut Evaluator, items: &[(Expr, Expr)], syntax: Syntax) -> Value {
    let mut collected = Collected::default();
    for (key_expr, value_expr) in items {
        let key = match syntax {
            Syntax::Json => JSON_KEY.evaluate(evaluator, key_expr),
            // Terraform points at the value of a null key.
            Syntax::Native => OBJECT_KEY.evaluate_blaming(evaluator, key_expr, value_expr.span()),
        };
        collected.depend_on(&key);
        let is_repeated = collected.insert(&key, evaluator.eval(value_expr));
        if is_repeated && syntax == Syntax::Json {
            let detail = format!("An attribute named {key} was already defined.");
            evaluator.fail(key_expr.span(), "Duplicate object attribute", &detail);
        }
    }
    collected.into_object()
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
        let mut demand = FOR_CONDITION;
        demand.if_null.summary = "Condition is null";
        demand.evaluate(evaluator, condition);
        evaluator.bound.truncate(bound_before);
    }
    collection.is_known() && evaluator.errors.len() == errors_before
}

fn collect_item(evaluator: &mut Evaluator, body: &For, collected: &mut Collected) {
    if let Some(condition) = &body.condition {
        let include = FOR_CONDITION.evaluate(evaluator, condition);
        collected.depend_on(&include);
        if include.as_bool() != Some(true) {
            return;
        }
    }
    let Some(key_expr) = &body.key else {
        collected.elements.push(evaluator.eval(&body.value));
        return;
    };
    let key = FOR_KEY.evaluate(evaluator, key_expr);
    collected.depend_on(&key);
    if !key.is_known() {
        return;
    }
    let is_repeated = collected.insert(&key, evaluator.eval(&body.value));
    if is_repeated && !body.group {
        let detail = format!(
            "Two different items produced the key {key} in this 'for' expression. If duplicates are \
             expected, use the ellipsis (...) after the value expression to enable grouping by key."
        );
        evaluator.fail(key_expr.span(), "Duplicate object key", &detail);
    }
}
