//! Functions over numbers.

use std::cmp::Ordering;

use tfacc_value::{Number, NumberError, Type, Value};

use super::float;
use crate::call::{Call, CallError, Function, Outcome, Parameter, whole_number};
use crate::convert::convert;

pub(super) fn functions() -> Vec<Function> {
    let number = || [Parameter::new("num", Type::Number)];
    let numbers = || Parameter::new("numbers", Type::Number);
    vec![
        Function::new("max", [], Type::Number, |call| extreme(call, Ordering::Greater)).variadic(numbers()),
        Function::new("min", [], Type::Number, |call| extreme(call, Ordering::Less)).variadic(numbers()),
        Function::new("abs", number(), Type::Number, |call| Ok(call.number(0).abs().into())),
        Function::new("ceil", number(), Type::Number, |call| Ok(call.number(0).ceil().into())),
        Function::new("floor", number(), Type::Number, |call| Ok(call.number(0).floor().into())),
        Function::new("signum", number(), Type::Number, |call| {
            Ok(whole_number(&call.arguments[0])?.signum().into())
        }),
        Function::new("log", ["num", "base"].map(Parameter::number), Type::Number, |call| {
            from_float(float::ln(to_float(call, 0)?) / float::ln(to_float(call, 1)?))
        }),
        Function::new("pow", ["num", "power"].map(Parameter::number), Type::Number, |call| {
            from_float(float::pow(to_float(call, 0)?, to_float(call, 1)?))
        }),
        Function::new(
            "parseint",
            [Parameter::dynamic("number"), Parameter::number("base")],
            Type::Number,
            parse_int,
        )
        .returning(|arguments| match arguments[0].ty() {
            Type::String => Ok(Type::Number),
            ty => Err(CallError::argument(0, format_args!("first argument must be a string, not {ty}"))),
        }),
        Function::new("sum", [Parameter::dynamic("list")], Type::Number, sum),
        Function::new("range", [], Type::list(Type::Number), range).variadic(Parameter::number("params")),
    ]
}

fn extreme(call: &Call, side: Ordering) -> Outcome {
    let numbers = call.arguments.iter().filter_map(Value::as_number);
    let found = numbers.reduce(|best, next| if next.compare(best) == side { next } else { best });
    found.cloned().map(Value::from).ok_or_else(|| CallError::new("must pass at least one number"))
}

fn to_float(call: &Call, position: usize) -> Result<f64, CallError> {
    let number = call.number(position);
    let float = Some(number.to_f64()).filter(|float| float.is_finite() || number.is_infinite());
    float.ok_or_else(|| {
        CallError::new(format_args!("value must be between {:.6} and {:.6} inclusive", f64::MIN, f64::MAX))
    })
}

fn from_float(float: f64) -> Outcome {
    Number::from_f64(float).map(Value::from).ok_or_else(|| CallError::new("the result is not a number"))
}

fn parse_int(call: &mut Call) -> Outcome {
    let base = Some(whole_number(&call.arguments[1]).map_err(|error| error.at(1))?)
        .filter(|base| (2..=62).contains(base));
    let base =
        base.ok_or_else(|| CallError::argument(1, "base must be a whole number between 2 and 62 inclusive"))?;
    let number = Number::from_str_radix(call.text(0), base as u32);
    number.map(Value::from).map_err(|_| {
        CallError::quoting(format_args!("cannot parse {:?} as a base {base} integer", call.text(0))).at(0)
    })
}

fn sum(call: &mut Call) -> Outcome {
    let refusal = || CallError::argument(0, "argument must be list, set, or tuple of number values");
    let Some(terms) = call.arguments[0].elements() else {
        return Err(match call.arguments[0].ty() {
            ty if ty.is_primitive() => CallError::argument(0, "cannot sum noniterable"),
            ty => CallError::argument(0, format_args!("argument must be list, set, or tuple. Received {ty}")),
        });
    };
    if !call.wholly_known() {
        return call.unknown();
    }
    let number = |term: &Value| {
        convert(term, &Type::Number).ok().and_then(|term| term.as_number().cloned()).ok_or_else(refusal)
    };
    let Some((first, rest)) = terms.split_first() else {
        return Err(CallError::argument(0, "cannot sum an empty list"));
    };
    let mut total = number(first)?;
    for term in rest {
        total = total.checked_add(&number(term)?).map_err(|error| match error {
            NumberError::Undefined => CallError::new("can't compute sum of opposing infinities"),
            other => CallError::new(other),
        })?;
    }
    Ok(total.into())
}

fn range(call: &mut Call) -> Outcome {
    const LONGEST: usize = 1024;
    let towards = |start: Number, end: Number| {
        let step = Number::from(if end.compare(&start).is_lt() { -1 } else { 1 });
        (start, end, step)
    };
    let (mut next, end, step) = match call.arguments.len() {
        1 => towards(0.into(), call.number(0)),
        2 => towards(call.number(0), call.number(1)),
        3 => (call.number(0), call.number(1), call.number(2)),
        _ => return Err(CallError::new("must have one, two, or three arguments")),
    };
    // Terraform does not notice a step of zero, and counts up until it has too many values.
    let before_end = if step.compare(&0.into()).is_lt() { Ordering::Greater } else { Ordering::Less };
    if end.compare(&next) == before_end {
        let rule = match before_end {
            Ordering::Greater => "end must be less than start when step is negative",
            _ => "end must be greater than start when step is positive",
        };
        return Err(CallError::argument(1, rule));
    }
    let mut numbers = Vec::new();
    while next.compare(&end) == before_end {
        if numbers.len() == LONGEST {
            return Err(CallError::new(format_args!(
                "more than {LONGEST} values were generated; either decrease the difference between start and \
                 end or use a smaller step"
            )));
        }
        numbers.push(next.clone().into());
        next = next.checked_add(&step).map_err(CallError::new)?;
    }
    Ok(call.sequence(numbers))
}
