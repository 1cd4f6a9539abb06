//! `try` and `can`, which catch the errors of their arguments.

use tfacc_value::{Diagnostic, Span, Type, Value};

use crate::call::{Attempt, Evaluation, Function, Implementation, Parameter, Signature};
use crate::support::place::place;
use crate::support::unknown::untyped_unknown;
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
fn expressions(evaluator: &mut dyn Evaluation, call: &Call) -> Option<Vec<Expr>> {
    let mut arguments = call.arguments.clone();
    if call.expand_last {
        let last = arguments.pop()?;
        let sequence = evaluator.try_eval(&last)?;
        for value in evaluator.expand(&sequence, &last)? {
            arguments.push(Expr::literal(value, last.span().clone()));
        }
    }
    Some(arguments)
}

fn first_success(evaluator: &mut dyn Evaluation, call: &Call, _: &Span) -> Value {
    let Some(arguments) = expressions(evaluator, call) else { return untyped_unknown() };
    let mut failures = Vec::new();
    for argument in &arguments {
        let Attempt { value, errors } = evaluator.attempt(argument);
        if errors.is_empty() {
            // The expression may yet fail, once its unknown parts are known.
            return if value.is_wholly_known() {
                value
            } else {
                untyped_unknown().with_marks(value.marks_deep())
            };
        }
        failures.extend(errors);
    }
    let detail = format!("Call to function \"try\" failed: {}.", why_none_succeeded(&failures));
    evaluator.fail(&call.head(), "Error in function call", &detail)
}

fn why_none_succeeded(failures: &[Diagnostic]) -> String {
    if failures.is_empty() {
        return "at least one argument is required".into();
    }
    let mut text = String::from("no expression succeeded:\n");
    for Diagnostic { summary, detail, span, .. } in failures {
        let at = span.as_ref().map(|span| format!(" (at {})", place(span))).unwrap_or_default();
        text += &format!("- {summary}{at}\n  {detail}\n");
    }
    text + "\nAt least one expression must produce a successful result"
}

fn can(evaluator: &mut dyn Evaluation, call: &Call, span: &Span) -> Value {
    let Some(arguments) = expressions(evaluator, call) else { return untyped_unknown() };
    let [argument] = &arguments[..] else {
        let summary = if arguments.is_empty() {
            "Not enough function arguments"
        } else {
            "Too many function arguments"
        };
        return evaluator.fail(span, summary, "Function \"can\" expects 1 argument.");
    };
    let Attempt { value, errors } = evaluator.attempt(argument);
    if errors.is_empty() && !value.is_wholly_known() {
        return Value::unknown(Type::Bool);
    }
    errors.is_empty().into()
}
