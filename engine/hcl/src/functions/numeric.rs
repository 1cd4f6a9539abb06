//! Functions over numbers.

use std::cmp::Ordering;

use tfacc_value::{Type, Value};

use super::spec::{Call, CallError, Function, Outcome, Parameter};

pub(super) fn functions() -> Vec<Function> {
    let number = || [Parameter::new("num", Type::Number)];
    let numbers = || Parameter::new("numbers", Type::Number);
    vec![
        Function::new("max", [], Type::Number, |call| extreme(call, Ordering::Greater)).variadic(numbers()),
        Function::new("min", [], Type::Number, |call| extreme(call, Ordering::Less)).variadic(numbers()),
        Function::new("abs", number(), Type::Number, |call| Ok(call.number(0).abs().into())),
        Function::new("ceil", number(), Type::Number, |call| Ok(call.number(0).ceil().into())),
        Function::new("floor", number(), Type::Number, |call| Ok(call.number(0).floor().into())),
    ]
}

fn extreme(call: &Call, side: Ordering) -> Outcome {
    let numbers = call.arguments.iter().filter_map(Value::as_number);
    let found = numbers.reduce(|best, next| if next.compare(best) == side { next } else { best });
    found.cloned().map(Value::from).ok_or_else(|| CallError::new("must pass at least one number"))
}
