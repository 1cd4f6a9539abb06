//! Tuple and object constructors, and `for` expressions.

use std::collections::BTreeMap;

use tfacc_value::{Data, Marks, Span, Type, Value};

use super::Evaluator;
use crate::convert::convert;
use crate::support::unknown::{anything, is_untyped};
use crate::syntax::expr::{Expr, For};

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
        elements.map(move |(i, element)| (if is_set { element.clone() } else { i.into() }, element));
    elements
        .chain(collection.entries().into_iter().flatten().map(|(key, entry)| (key.as_str().into(), entry)))
}

/// What a `for` expression or an object constructor has collected.
#[derive(Default)]
struct Collected {
    elements: Vec<Value>,
    entries: BTreeMap<String, Vec<Value>>,
    marks: Marks,
    unknown: bool,
}

impl Collected {
    fn finish(self, object: bool, grouped: bool) -> Value {
        let entry = |mut values: Vec<Value>| if grouped { Some(Value::tuple(values)) } else { values.pop() };
        let value = match object {
            _ if self.unknown => anything(),
            true => Value::object(
                self.entries.into_iter().filter_map(|(key, values)| Some((key, entry(values)?))),
            ),
            false => Value::tuple(self.elements),
        };
        value.with_marks(self.marks)
    }
}

/// The summaries for a value that is null, and for one of the wrong type.
type Summaries = [&'static str; 2];

impl Evaluator<'_> {
    pub(super) fn tuple(&mut self, items: &[Expr]) -> Value {
        let mut elements = Vec::with_capacity(items.len());
        for item in items {
            elements.push(self.eval(item));
        }
        Value::tuple(elements)
    }

    pub(super) fn bare_key(&mut self, key: &Expr) -> Value {
        match key.traversal() {
            Some(name) if name.steps.is_empty() => (*name.root).into(),
            Some(_) => {
                let detail = "Put this key in parentheses if it is a reference, or in quotes if it is a name with dots.";
                self.fail(key.span(), "Ambiguous attribute key", detail)
            }
            None => self.eval(key),
        }
    }

    pub(super) fn object(&mut self, items: &[(Expr, Expr)], json: bool) -> Value {
        let summaries = if json {
            ["Invalid object key expression"; 2]
        } else {
            ["Null value as key", "Incorrect key type"]
        };
        let mut collected = Collected::default();
        for (key, value) in items {
            let name = self.decisive(key, &Type::String, summaries, &mut collected);
            let value = self.eval(value);
            if collect(&mut collected, name.as_ref(), value) && json {
                self.duplicate_key("Duplicate object attribute", name.as_ref(), key.span());
            }
        }
        collected.finish(true, false)
    }

    /// Evaluates a key or a condition. If it is not usable, the shape of the whole result is unknown.
    fn decisive(
        &mut self,
        expr: &Expr,
        ty: &Type,
        summaries: Summaries,
        collected: &mut Collected,
    ) -> Option<Value> {
        let value = self.eval(expr);
        let value = self.usable(&value, ty, summaries, expr.span());
        collected.marks |= value.marks();
        collected.unknown |= !value.is_known();
        Some(value).filter(Value::is_known)
    }

    fn usable(&mut self, value: &Value, ty: &Type, summaries: Summaries, span: &Span) -> Value {
        match convert(value, ty) {
            _ if value.is_null() => self.fail(span, summaries[0], "This value must not be null."),
            Ok(value) => value,
            Err(error) => self.fail(span, summaries[1], format!("This value cannot be used here: {error}.")),
        }
    }

    fn duplicate_key(&mut self, summary: &str, key: Option<&Value>, span: &Span) {
        let key = key.map(Value::to_string).unwrap_or_default();
        self.fail(span, summary, format!("Two different items produced the key {key}."));
    }

    pub(super) fn for_expression(&mut self, body: &For) -> Value {
        let collection = self.eval(&body.collection);
        if !self.can_iterate(&collection, body) {
            return anything().with_marks(collection.marks());
        }
        let mut collected = Collected { marks: collection.marks(), ..Collected::default() };
        let outer = self.bound.len();
        for (key, value) in iterate(&collection) {
            self.bind(body, key, value.clone());
            self.for_item(body, &mut collected);
            self.bound.truncate(outer);
            if self.gave_up() {
                break;
            }
        }
        collected.finish(body.key.is_some(), body.group)
    }

    fn bind(&mut self, body: &For, key: Value, value: Value) {
        self.bound.extend(body.key_name.clone().map(|name| (name, key)));
        self.bound.push((body.value_name.clone(), value));
    }

    fn can_iterate(&mut self, collection: &Value, body: &For) -> bool {
        let span = body.collection.span();
        if collection.is_null() {
            self.fail(
                span,
                "Iteration over null value",
                "A null value cannot be used as the collection in a 'for' expression.",
            );
            return false;
        }
        if !is_iterable(collection) {
            let detail = format!(
                "A value of type {} cannot be used as the collection in a 'for' expression.",
                collection.ty()
            );
            self.fail(span, "Iteration over non-iterable value", detail);
            return false;
        }
        let (outer, before) = (self.bound.len(), self.errors.len());
        // The condition is tried once on unknowns, so that a wrong one fails even for an empty collection.
        if let Some(condition) = body.condition.as_ref().filter(|_| !is_untyped(collection)) {
            self.bind(body, anything(), anything());
            let value = self.eval(condition);
            self.usable(
                &value,
                &Type::Bool,
                ["Condition is null", "Invalid 'for' condition"],
                condition.span(),
            );
            self.bound.truncate(outer);
        }
        collection.is_known() && self.errors.len() == before
    }

    fn for_item(&mut self, body: &For, collected: &mut Collected) {
        if let Some(condition) = &body.condition {
            let include = self.decisive(condition, &Type::Bool, ["Invalid 'for' condition"; 2], collected);
            if include.and_then(|include| include.as_bool()) != Some(true) {
                return;
            }
        }
        let Some(key) = &body.key else { return collected.elements.push(self.eval(&body.value)) };
        if let Some(name) = self.decisive(key, &Type::String, ["Invalid object key"; 2], collected) {
            let value = self.eval(&body.value);
            if collect(collected, Some(&name), value) && !body.group {
                self.duplicate_key("Duplicate object key", Some(&name), key.span());
            }
        }
    }
}

/// Adds an entry, and says whether its key was already there.
fn collect(collected: &mut Collected, key: Option<&Value>, value: Value) -> bool {
    let Some(key) = key.and_then(Value::as_str) else { return false };
    let values = collected.entries.entry(key.to_owned()).or_default();
    values.push(value);
    values.len() > 1
}
