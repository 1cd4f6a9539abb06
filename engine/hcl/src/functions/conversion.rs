//! Explicit conversions.

use tfacc_value::{Data, Span, Type, Value};

use crate::call::{Call, CallError, Evaluation, Function, Implementation, Outcome, Parameter, Signature};
use crate::convert::constraint::TypeConstraint;
use crate::convert::convert;
use crate::convert::types::{check, constraint_name};

use crate::support::unknown::untyped_unknown;
use crate::syntax::expr;

pub(super) fn functions() -> Vec<Function> {
    let to = |name, ty| Function::new(name, [Parameter::anything("v")], ty, to_declared).nullable();
    let parameters = [Parameter::anything("value"), Parameter::anything("type")];
    vec![
        to("tobool", Type::Bool),
        to("tonumber", Type::Number),
        to("tostring", Type::String),
        to("tolist", Type::list(Type::Dynamic)),
        to("toset", Type::set(Type::Dynamic)),
        to("tomap", Type::map(Type::Dynamic)),
        Function::with(
            "convert",
            Signature::new(parameters, None, Type::Dynamic),
            Implementation::Special(to_written),
        ),
    ]
}

fn to_declared(call: &mut Call) -> Outcome {
    let value = &call.arguments[0];
    let ty = call.returns;
    let refusal = || match value.data() {
        Data::String(_) if !value.marks().is_empty() => {
            format!("cannot convert this sensitive string to {ty}")
        }
        Data::String(_) if *ty == Type::Bool => {
            format!("cannot convert {value} to bool; only the strings \"true\" or \"false\" are allowed")
        }
        Data::String(_) if *ty == Type::Number => {
            format!(
                "cannot convert {value} to number; given string must be a decimal representation of a number"
            )
        }
        _ => format!("cannot convert {} to {}", value.ty(), constraint_name(ty)),
    };
    if !value.is_known() && check(&value.ty(), ty).is_ok() {
        return Ok(Value::unknown(ty.clone()).with_marks(value.marks()));
    }
    convert(value, ty).map_err(|_| CallError::argument(0, refusal()))
}

fn to_written(evaluator: &mut dyn Evaluation, call: &expr::Call, span: &Span) -> Value {
    let Some([value, ty]) = call.exact_arguments() else {
        let detail = "A type cannot come from an expanded argument.";
        return evaluator.fail(span, "Invalid expanding argument value", detail);
    };
    let given = evaluator.try_eval(value);
    let constraint = match TypeConstraint::from_expr(ty) {
        Ok(constraint) => constraint,
        Err(errors) => {
            evaluator.report(errors);
            return untyped_unknown();
        }
    };
    let Some(given) = given else { return untyped_unknown() };
    match constraint.convert(&given.unmarked_deep()) {
        Ok(converted) => converted.with_marks(given.marks_deep()),
        Err(error) => {
            let detail = format!("Invalid value for \"value\" parameter: {}.", error.message);
            evaluator.fail(&value.start(), "Invalid function argument", &detail)
        }
    }
}
