//! Unary, binary and conditional operators.

use tfacc_value::{Number, NumberError, Span, Type, Value};

use super::Evaluator;
use crate::call::{Attempt, Evaluation};
use crate::convert::types::unify;
use crate::convert::{convert, mismatch};
use crate::support::unknown::{
    either, equals, is_untyped, less_than, maybe_bool, unknown_not_null, untyped_unknown,
};
use crate::syntax::expr::{Expr, Operator, UnaryOperator};

const FAILED: &str = "Operation failed";
const NULL_OPERAND: &str = "Error during operation: argument must not be null.";
const INCONSISTENT: &str = "Inconsistent conditional result types";

#[derive(Clone, Copy)]
enum Side {
    Left,
    Right,
}

impl Operator {
    fn is_arithmetic(self) -> bool {
        matches!(self, Self::Add | Self::Subtract | Self::Multiply | Self::Divide | Self::Modulo)
    }

    fn operand_type(self) -> Type {
        match self {
            Self::Or | Self::And => Type::Bool,
            Self::Equal | Self::NotEqual => Type::Dynamic,
            _ => Type::Number,
        }
    }

    fn result_type(self) -> Type {
        if self.is_arithmetic() { Type::Number } else { Type::Bool }
    }

    /// Why the operator has no result for some numbers.
    fn undefined(self) -> &'static str {
        match self {
            Self::Add => "can't compute sum of opposing infinities",
            Self::Subtract => "can't subtract infinity from itself",
            Self::Multiply => "can't multiply zero by infinity",
            Self::Divide => "can't divide zero by zero or infinity by infinity",
            _ => "can't use modulo with zero and infinity",
        }
    }

    fn apply(self, a: &Value, b: &Value) -> Result<Value, NumberError> {
        let or_equal = |less| match (less, equals(a, b)) {
            (Some(true), _) | (_, Some(true)) => Some(true),
            (less, equal) => less.and(equal),
        };
        let answer = match self {
            Self::Or => a.as_bool().zip(b.as_bool()).map(|(a, b)| a || b),
            Self::And => a.as_bool().zip(b.as_bool()).map(|(a, b)| a && b),
            Self::Equal => equals(a, b),
            Self::NotEqual => equals(a, b).map(|equal| !equal),
            Self::Less => less_than(a, b),
            Self::Greater => less_than(b, a),
            Self::LessOrEqual => or_equal(less_than(a, b)),
            Self::GreaterOrEqual => or_equal(less_than(b, a)),
            Self::Add => return calculate(a, b, Number::checked_add),
            Self::Subtract => return calculate(a, b, Number::checked_sub),
            Self::Multiply => return calculate(a, b, Number::checked_mul),
            Self::Divide => return calculate(a, b, Number::checked_div),
            Self::Modulo => return calculate(a, b, Number::checked_rem),
        };
        Ok(maybe_bool(answer))
    }

    /// For `&&` and `||`: the side that decides the result, so that the other's errors do not count, and that
    /// result if it is known. Either side can decide, and here Terraform takes null for false.
    fn short_circuit(self, left: &Attempt, right: &Attempt) -> Option<(Side, Option<bool>)> {
        let decisive = match self {
            Self::Or => Some(true),
            Self::And => Some(false),
            _ => return None,
        };
        let answer = |side: &Attempt| side.value.is_known().then(|| side.value.as_bool() == Some(true));
        match (answer(left), answer(right)) {
            (None, None) => left.errors.is_empty().then_some((Side::Left, None)),
            (left, _) if left == decisive => Some((Side::Left, decisive)),
            (_, right) if right == decisive => Some((Side::Right, decisive)),
            (None, _) => Some((Side::Left, None)),
            (_, None) => Some((Side::Right, None)),
            _ => None,
        }
    }
}

fn calculate(
    a: &Value,
    b: &Value,
    operation: fn(&Number, &Number) -> Result<Number, NumberError>,
) -> Result<Value, NumberError> {
    match (a.as_number(), b.as_number()) {
        (Some(a), Some(b)) => operation(a, b).map(Value::from),
        _ => Ok(unknown_not_null(Type::Number)),
    }
}

pub(super) fn unary(
    evaluator: &mut Evaluator,
    operator: UnaryOperator,
    operand: &Expr,
    span: &Span,
) -> Value {
    let ty = match operator {
        UnaryOperator::Negate => Type::Number,
        UnaryOperator::Not => Type::Bool,
    };
    let converted = evaluator
        .try_eval(operand)
        .and_then(|value| convert_operand(evaluator, &value, &ty, "unary", operand.span()));
    let Some(value) = converted else { return Value::unknown(ty) };
    if value.is_null() {
        evaluator.fail(span, FAILED, NULL_OPERAND);
    }
    let result = match operator {
        UnaryOperator::Negate => value.as_number().map(|number| number.negated().into()),
        UnaryOperator::Not => value.as_bool().map(|flag| (!flag).into()),
    };
    result.unwrap_or_else(|| unknown_not_null(ty)).with_marks(value.marks())
}

/// `place` is the word for the operand in an error.
fn convert_operand(
    evaluator: &mut Evaluator,
    value: &Value,
    ty: &Type,
    place: &str,
    span: &Span,
) -> Option<Value> {
    match convert(value, ty) {
        Ok(value) => Some(value),
        Err(error) => {
            evaluator.fail(
                span,
                "Invalid operand",
                &format!("Unsuitable value for {place} operand: {error}."),
            );
            None
        }
    }
}

pub(super) fn binary(evaluator: &mut Evaluator, first: &Expr, rest: &[(Operator, Expr)]) -> Value {
    let mut left = evaluator.attempt(first);
    let mut left_span = first.span().clone();
    for (operator, operand) in rest {
        let right = evaluator.attempt(operand);
        left = operate(evaluator, *operator, left, &left_span, right, operand.span());
        left_span = left_span.to(operand.span());
    }
    evaluator.accept(left)
}

fn operate(
    evaluator: &mut Evaluator,
    operator: Operator,
    mut left: Attempt,
    left_span: &Span,
    mut right: Attempt,
    right_span: &Span,
) -> Attempt {
    evaluator.count_reading(left.value.parts().min(right.value.parts()));
    let ty = operator.operand_type();
    let errors_before = evaluator.errors.len();
    left.value =
        convert_operand(evaluator, &left.value, &ty, "left", left_span).unwrap_or_else(untyped_unknown);
    right.value =
        convert_operand(evaluator, &right.value, &ty, "right", right_span).unwrap_or_else(untyped_unknown);
    let unsuitable = evaluator.errors.split_off(errors_before);
    let marks = left.value.marks_deep() | right.value.marks_deep();
    if unsuitable.is_empty()
        && let Some((side, answer)) = operator.short_circuit(&left, &right)
    {
        let errors = match side {
            Side::Left => left.errors,
            Side::Right => right.errors,
        };
        return Attempt { value: maybe_bool(answer).with_marks(marks), errors };
    }

    let mut errors = left.errors;
    errors.extend(right.errors);
    errors.extend(unsuitable);
    if errors.is_empty() {
        let detail = if ty != Type::Dynamic && (left.value.is_null() || right.value.is_null()) {
            NULL_OPERAND.to_owned()
        } else {
            match operator.apply(&left.value, &right.value) {
                Ok(value) => return Attempt { value: value.with_marks(marks), errors },
                Err(NumberError::Undefined) => format!("Error during operation: {}.", operator.undefined()),
                Err(error) => format!("Error during operation: {error}."),
            }
        };
        errors.push(left_span.to(right_span).error(FAILED, detail));
    }
    Attempt { value: Value::unknown(operator.result_type()).with_marks(marks), errors }
}

/// The chain is evaluated from its end, since each result is the false branch of the arm before it.
pub(super) fn conditional(evaluator: &mut Evaluator, arms: &[(Expr, Expr)], otherwise: &Expr) -> Value {
    let mut result = evaluator.attempt(otherwise);
    for (condition, then) in arms.iter().rev() {
        let branches = Branches {
            then: evaluator.attempt(then),
            otherwise: result,
            span: then.span().to(otherwise.span()),
        };
        let errors_before = evaluator.errors.len();
        let test = evaluator.eval(condition);
        let value = choose(evaluator, &test, condition.span(), branches);
        result = Attempt { value, errors: evaluator.errors.split_off(errors_before) };
    }
    evaluator.accept(result)
}

struct Branches {
    then: Attempt,
    otherwise: Attempt,
    span: Span,
}

fn choose(evaluator: &mut Evaluator, test: &Value, test_span: &Span, branches: Branches) -> Value {
    let Branches { then, otherwise, span } = branches;
    let Some(ty) = branch_type(&then.value, &otherwise.value) else {
        let reason = mismatch::describe(&then.value.ty(), &otherwise.value.ty());
        let detail = format!("The true and false result expressions must have consistent types. {reason}.");
        return evaluator.fail(&span, INCONSISTENT, &detail);
    };
    let marks = test.marks() | then.value.marks() | otherwise.value.marks();
    if !test.is_known() {
        return either(&then.value, &otherwise.value, ty).with_marks(marks);
    }
    if test.is_null() {
        let detail = "The condition value is null. Conditions must either be true or false.";
        evaluator.fail(test_span, "Null condition", detail);
        return Value::unknown(ty);
    }
    let Some(holds) = convert(test, &Type::Bool).ok().and_then(|test| test.as_bool()) else {
        let detail = "The condition expression must be of type bool.";
        evaluator.fail(test_span, "Incorrect condition type", detail);
        return Value::unknown(ty);
    };
    let value = evaluator.accept(if holds { then } else { otherwise });
    let converted = convert(&value, &ty).unwrap_or_else(|error| {
        evaluator.fail(
            &span,
            INCONSISTENT,
            &format!("The {holds} result value has the wrong type: {}.", error.message),
        );
        Value::unknown(ty)
    });
    converted.with_marks(marks)
}

fn branch_type(a: &Value, b: &Value) -> Option<Type> {
    let is_plain_null = |value: &Value| value.is_null() && is_untyped(value) && value.marks().is_empty();
    if is_plain_null(a) {
        Some(b.ty())
    } else if is_plain_null(b) {
        Some(a.ty())
    } else if is_untyped(a) || is_untyped(b) {
        Some(Type::Dynamic)
    } else {
        unify(&[a.ty(), b.ty()])
    }
}
