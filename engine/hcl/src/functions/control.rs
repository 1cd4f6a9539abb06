//! `try` and `can`, which catch the errors of their arguments.

use tfacc_value::{Span, Type, Value};

use crate::call::{Function, Implementation, Parameter, Signature};
use crate::eval::Evaluator;
use crate::support::unknown::anything;
use crate::syntax::expr::{Call, Expr};

pub(super) fn functions() -> Vec<Function> {
    let expression = || Parameter::anything("expression");
    vec![
        Function::with(
            "try",
            Signature::new([], Some(expression()), Type::Dynamic),
            Implementation::Special(first_success),
        ),
        Function::with("can", Signature::new([expression()], None, Type::Bool), Implementation::Special(can)),
    ]
}

/// The argument expressions. An expanded one is evaluated first, and its errors are not caught.
fn expressions(evaluator: &mut Evaluator, call: &Call) -> Option<Vec<Expr>> {
    let mut arguments = call.arguments.clone();
    if let Some(last) = arguments.pop_if(|_| call.expand_last) {
        let value = evaluator.succeed(&last)?;
        arguments.extend(
            evaluator
                .expand(&value, &last)?
                .into_iter()
                .map(|value| Expr::literal(value, last.span().clone())),
        );
    }
    Some(arguments)
}

fn first_success(evaluator: &mut Evaluator, call: &Call, span: &Span) -> Value {
    let Some(arguments) = expressions(evaluator, call) else { return anything() };
    let mut failures = Vec::new();
    for argument in &arguments {
        match evaluator.attempt(argument) {
            (value, errors) if errors.is_empty() && value.is_wholly_known() => return value,
            // It may yet fail, once its unknown parts are known.
            (value, errors) if errors.is_empty() => return anything().with_marks(value.marks_deep()),
            (_, errors) => failures.extend(errors.into_iter().take(1)),
        }
    }
    let reasons: String =
        failures.iter().map(|error| format!("\n- {}: {}", error.summary, error.detail)).collect();
    evaluator.fail(
        span,
        "Error in function call",
        format!("Call to function \"try\" failed: no expression succeeded.{reasons}"),
    )
}

fn can(evaluator: &mut Evaluator, call: &Call, span: &Span) -> Value {
    match expressions(evaluator, call).as_deref() {
        None => anything(),
        Some([]) => {
            evaluator.fail(span, "Not enough function arguments", "Function \"can\" expects 1 argument.")
        }
        Some([argument]) => match evaluator.attempt(argument) {
            (value, errors) if errors.is_empty() && !value.is_wholly_known() => Value::unknown(Type::Bool),
            (_, errors) => errors.is_empty().into(),
        },
        Some(_) => {
            evaluator.fail(span, "Too many function arguments", "Function \"can\" expects 1 argument.")
        }
    }
}
