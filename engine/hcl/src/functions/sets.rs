//! Functions over sets.

use std::collections::HashSet;

use tfacc_value::{Refinements, Type, Value};

use crate::call::{Call, CallError, Function, Outcome, Parameter, check_size, check_total};
use crate::convert::convert;
use crate::convert::types::unify;
use crate::support::unknown::{known_length, length_range, refined};

pub(super) fn functions() -> Vec<Function> {
    let set = |name| Parameter::new(name, Type::set(Type::Dynamic)).allow_untyped();
    let of_many = |name, run| {
        Function::new(name, [set("first_set")], Type::Dynamic, run)
            .variadic(set("other_sets"))
            .returning(shared_type)
    };
    vec![
        of_many("setunion", |call| {
            call.gathered(operands(call)?.iter().flat_map(Value::children).cloned().collect())
        }),
        of_many("setintersection", |call| keep_members(call, |other, member| other.contains(member))),
        Function::new("setsubtract", ["a", "b"].map(set), Type::Dynamic, |call| {
            keep_members(call, |other, member| !other.contains(member))
        })
        .returning(shared_type),
        Function::new("setproduct", [], Type::Dynamic, product)
            .variadic(Parameter::dynamic("sets").allow_marked().allow_unknown())
            .returning(product_type),
    ]
}

/// Known, unmarked values of one type, held by their text so that a search takes constant time.
#[derive(Default)]
pub(super) struct Members(HashSet<String>);

impl Members {
    fn key(value: &Value) -> String {
        fn unsigned_zeros(value: &Value) -> Value {
            match value.as_number() {
                Some(number) if number.is_zero() => 0.into(),
                _ => value.map_children(|_, child| unsigned_zeros(child)),
            }
        }
        unsigned_zeros(value).to_string()
    }

    /// Gives whether the value is new.
    pub fn insert(&mut self, value: &Value) -> bool {
        self.0.insert(Self::key(value))
    }

    pub fn contains(&self, value: &Value) -> bool {
        self.0.contains(&Self::key(value))
    }
}

impl<'a> FromIterator<&'a Value> for Members {
    fn from_iter<I: IntoIterator<Item = &'a Value>>(values: I) -> Self {
        Self(values.into_iter().map(Self::key).collect())
    }
}

fn shared_type(arguments: &[Value]) -> Result<Type, CallError> {
    let element = |set: &Value| {
        set.ty().element().cloned().filter(|ty| *ty != Type::Dynamic || set.length() != Some(0))
    };
    let elements: Vec<_> = arguments.iter().filter_map(element).collect();
    let shared = if elements.is_empty() { Some(Type::Dynamic) } else { unify(&elements) };
    shared.map(Type::set).ok_or_else(incompatible)
}

fn incompatible() -> CallError {
    CallError::new("given sets must all have compatible element types")
}

fn operands(call: &Call) -> Result<Vec<Value>, CallError> {
    check_total(call.arguments)?;
    let converted =
        |(position, set)| convert(set, call.returns).map_err(|error| CallError::argument(position, error));
    let sets: Vec<Value> = call.arguments.iter().enumerate().map(converted).collect::<Result<_, _>>()?;
    // Where the shared type is partly dynamic, each set has kept its own.
    if sets.iter().any(|set| set.ty() != sets[0].ty()) {
        return Err(incompatible());
    }
    Ok(sets)
}

/// The members of the first set that pass `test` against each of the others.
fn keep_members(call: &Call, test: fn(&Members, &Value) -> bool) -> Outcome {
    let sets = operands(call)?;
    if !call.wholly_known() {
        return call.unknown();
    }
    let others: Vec<Members> = sets[1..].iter().map(|set| set.children().collect()).collect();
    let kept = sets[0].children().filter(|member| others.iter().all(|other| test(other, member)));
    call.gathered(kept.cloned().collect())
}

fn factor_type((position, factor): (usize, &Value)) -> Result<Type, CallError> {
    match factor.ty() {
        Type::List(element) | Type::Set(element) => Ok((*element).clone()),
        Type::Tuple(types) if types.is_empty() => Ok(Type::Dynamic),
        Type::Tuple(types) => unify(&types)
            .ok_or_else(|| CallError::argument(position, "all elements must be of the same type")),
        _ => Err(CallError::argument(position, "a set or a list is required")),
    }
}

fn product_type(arguments: &[Value]) -> Result<Type, CallError> {
    if arguments.len() < 2 {
        return Err(CallError::new("at least two arguments are required"));
    }
    let row = Type::tuple(arguments.iter().enumerate().map(factor_type).collect::<Result<Vec<_>, _>>()?);
    let ordered = !arguments.iter().any(|factor| matches!(factor.ty(), Type::Set(_)));
    Ok(if ordered { Type::list(row) } else { Type::set(row) })
}

fn product(call: &mut Call) -> Outcome {
    if call.arguments.iter().any(|factor| !factor.is_known() || known_length(factor).is_none()) {
        return Ok(unknown_product(call).with_marks(call.marks()));
    }
    let count = call
        .arguments
        .iter()
        .fold(1usize, |count, factor| count.saturating_mul(factor.length().unwrap_or(0)));
    check_size(count.saturating_mul(call.arguments.len() + 1), 0)?;
    if count == 0 {
        return Ok(call.gathered(Vec::new())?.with_marks(call.marks()));
    }
    let mut factors = Vec::new();
    let mut size = 0usize;
    for (position, factor) in call.arguments.iter().enumerate() {
        let ty = factor_type((position, factor))?;
        let items = factor.children().map(|item| convert(item, &ty).map_err(CallError::new));
        let items = items.collect::<Result<Vec<_>, _>>()?;
        size = size.saturating_add(factor.size().saturating_mul(count / items.len()));
        factors.push(items);
    }
    check_size(0, size)?;
    let row = |number: usize| {
        let mut stride = count;
        Value::tuple(factors.iter().map(|items| {
            stride /= items.len();
            items[number / stride % items.len()].clone()
        }))
    };
    Ok(call.gathered((0..count).map(row).collect())?.with_marks(call.marks()))
}

fn unknown_product(call: &Call) -> Value {
    let mut known = Refinements::not_null();
    known.max_length = longest_product(call.arguments);
    known.min_length = known.max_length.unwrap_or(0).min(1);
    refined(call.returns.clone(), known)
}

/// Terraform bounds the length only while it is small.
fn longest_product(factors: &[Value]) -> Option<usize> {
    let mut product = 1;
    for factor in factors {
        let longest = if factor.is_known() { known_length(factor)? } else { length_range(factor).1? };
        if longest > 1024 || product * longest > 2048 {
            return None;
        }
        product *= longest;
    }
    Some(product)
}
