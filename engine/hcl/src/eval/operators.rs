//! Unary, binary and conditional operators.

use tfacc_value::{Diagnostic, Number, NumberError, Span, Type, Value};

use super::Evaluator;
use crate::convert::convert;
use crate::convert::types::unify;
use crate::support::unknown::{anything, either, equals, is_untyped, less_than, present, truth};
use crate::syntax::expr::{Expr, Operator};

/// A value with the errors that its expression gave, which count only if the value is used.
type Attempt = (Value, Vec<Diagnostic>);

const NULL_OPERAND: &str = "Error during operation: argument must not be null.";
const INCONSISTENT: &str = "Inconsistent conditional result types";

impl Operator {
    /// The types of the operands and of the result.
    fn types(self) -> (Type, Type) {
        match self {
            Self::Or | Self::And => (Type::Bool, Type::Bool),
            Self::Equal | Self::NotEqual => (Type::Dynamic, Type::Bool),
            Self::Less | Self::LessOrEqual | Self::Greater | Self::GreaterOrEqual => {
                (Type::Number, Type::Bool)
            }
            Self::Add | Self::Subtract | Self::Multiply | Self::Divide | Self::Modulo => {
                (Type::Number, Type::Number)
            }
        }
    }

    fn apply(self, a: &Value, b: &Value) -> Result<Value, NumberError> {
        let or_equal = |less| match (less, equals(a, b)) {
            (Some(true), _) | (_, Some(true)) => Some(true),
            (less, equal) => less.and(equal),
        };
        let arithmetic = |operation: fn(&Number, &Number) -> Result<Number, NumberError>| match (
            a.as_number(),
            b.as_number(),
        ) {
            (Some(a), Some(b)) => operation(a, b).map(Value::from),
            _ => Ok(present(Type::Number)),
        };
        Ok(truth(match self {
            Self::Or => a.as_bool().zip(b.as_bool()).map(|(a, b)| a || b),
            Self::And => a.as_bool().zip(b.as_bool()).map(|(a, b)| a && b),
            Self::Equal => equals(a, b),
            Self::NotEqual => equals(a, b).map(|equal| !equal),
            Self::Less => less_than(a, b),
            Self::Greater => less_than(b, a),
            Self::LessOrEqual => or_equal(less_than(a, b)),
            Self::GreaterOrEqual => or_equal(less_than(b, a)),
            Self::Add => return arithmetic(Number::checked_add),
            Self::Subtract => return arithmetic(Number::checked_sub),
            Self::Multiply => return arithmetic(Number::checked_mul),
            Self::Divide => return arithmetic(Number::checked_div),
            Self::Modulo => return arithmetic(Number::checked_rem),
        }))
    }

    /// For `&&` and `||`: the side that decides the result, so that the other's errors do not count. Either
    /// side can, and here Terraform takes null for false.
    fn deciding_side(self, sides: &[Attempt; 2]) -> Option<(usize, Option<bool>)> {
        let decisive = match self {
            Self::Or => true,
            Self::And => false,
            _ => return None,
        };
        let known = |side: usize| sides[side].0.is_known().then(|| sides[side].0.as_bool() == Some(true));
        match (known(0), known(1)) {
            (None, None) => sides[0].1.is_empty().then_some((0, None)),
            (left, _) if left == Some(decisive) => Some((0, left)),
            (_, right) if right == Some(decisive) => Some((1, right)),
            (None, _) => Some((0, None)),
            (_, None) => Some((1, None)),
            _ => None,
        }
    }
}

impl Evaluator<'_> {
    pub(super) fn unary(&mut self, negate: bool, operand: &Expr) -> Value {
        let ty = if negate { Type::Number } else { Type::Bool };
        let converted =
            self.succeed(operand).and_then(|value| self.operand(&value, &ty, "unary", operand.span()));
        let Some(value) = converted else { return Value::unknown(ty) };
        if value.is_null() {
            self.fail(operand.span(), "Operation failed", NULL_OPERAND);
        }
        let result = value
            .as_number()
            .map(|number| number.negated().into())
            .or(value.as_bool().map(|truth| (!truth).into()));
        result.unwrap_or_else(|| present(ty)).with_marks(value.marks())
    }

    fn operand(&mut self, value: &Value, ty: &Type, side: &str, span: &Span) -> Option<Value> {
        let report = |error| {
            self.fail(span, "Invalid operand", format!("Unsuitable value for {side} operand: {error}."))
        };
        convert(value, ty).map_err(report).ok()
    }

    pub(super) fn binary(&mut self, first: &Expr, rest: &[(Operator, Expr)]) -> Value {
        let (mut left, mut span) = (self.attempt(first), first.span().clone());
        for (operator, right) in rest {
            let sides = [left, self.attempt(right)];
            left = self.operate(*operator, sides, [&span, right.span()]);
            span = span.to(right.span());
        }
        self.errors.append(&mut left.1);
        left.0
    }

    fn operate(&mut self, operator: Operator, mut sides: [Attempt; 2], spans: [&Span; 2]) -> Attempt {
        let (operand_type, result_type) = operator.types();
        self.read(sides[0].0.parts().min(sides[1].0.parts()));
        let before = self.errors.len();
        for (((value, _), span), side) in sides.iter_mut().zip(spans).zip(["left", "right"]) {
            *value = self.operand(value, &operand_type, side, span).unwrap_or_else(anything);
        }
        let marks = sides[0].0.marks_deep() | sides[1].0.marks_deep();
        let unsuitable = self.errors.split_off(before);
        if let Some((side, answer)) = operator.deciding_side(&sides).filter(|_| unsuitable.is_empty()) {
            return (truth(answer).with_marks(marks), std::mem::take(&mut sides[side].1));
        }
        let [(a, mut errors), (b, right_errors)] = sides;
        errors.extend(right_errors.into_iter().chain(unsuitable));
        let fault = match operator.apply(&a, &b) {
            _ if !errors.is_empty() => None,
            _ if operand_type != Type::Dynamic && (a.is_null() || b.is_null()) => {
                Some(NULL_OPERAND.to_owned())
            }
            Ok(value) => return (value.with_marks(marks), errors),
            Err(error) => Some(format!("Error during operation: {error}.")),
        };
        errors.extend(fault.map(|detail| spans[0].to(spans[1]).error("Operation failed", detail)));
        (Value::unknown(result_type).with_marks(marks), errors)
    }

    pub(super) fn conditional(&mut self, arms: &[(Expr, Expr)], otherwise: &Expr) -> Value {
        let mut result = self.attempt(otherwise);
        for (condition, then) in arms.iter().rev() {
            let (then_result, before) = (self.attempt(then), self.errors.len());
            let test = self.eval(condition);
            let value = self.choose(
                &test,
                condition.span(),
                [then_result, result],
                &then.span().to(otherwise.span()),
            );
            result = (value, self.errors.split_off(before));
        }
        self.errors.append(&mut result.1);
        result.0
    }

    fn choose(&mut self, test: &Value, test_span: &Span, branches: [Attempt; 2], span: &Span) -> Value {
        let [then, otherwise] = branches;
        let Some(ty) = branch_type(&then.0, &otherwise.0) else {
            let (then, otherwise) = (then.0.ty(), otherwise.0.ty());
            let detail = format!(
                "The true and false result expressions must have consistent types. The 'true' value is {then}, but the \
                 'false' value is {otherwise}."
            );
            return self.fail(span, INCONSISTENT, detail);
        };
        let marks = test.marks() | then.0.marks() | otherwise.0.marks();
        if !test.is_known() {
            return either(&then.0, &otherwise.0, ty).with_marks(marks);
        }
        let Some(truth) = convert(test, &Type::Bool).ok().and_then(|test| test.as_bool()) else {
            match test.is_null() {
                true => self.fail(
                    test_span,
                    "Null condition",
                    "The condition value is null. Conditions must be true or false.",
                ),
                false => self.fail(
                    test_span,
                    "Incorrect condition type",
                    "The condition expression must be of type bool.",
                ),
            };
            return Value::unknown(ty);
        };
        let (value, mut errors) = if truth { then } else { otherwise };
        self.errors.append(&mut errors);
        let converted = convert(&value, &ty).unwrap_or_else(|error| {
            self.fail(span, INCONSISTENT, format!("The {truth} result value has the wrong type: {error}."));
            Value::unknown(ty)
        });
        converted.with_marks(marks)
    }
}

fn branch_type(a: &Value, b: &Value) -> Option<Type> {
    let plain_null = |value: &Value| value.is_null() && is_untyped(value) && value.marks().is_empty();
    match () {
        () if plain_null(a) => Some(b.ty()),
        () if plain_null(b) => Some(a.ty()),
        () if is_untyped(a) || is_untyped(b) => Some(Type::Dynamic),
        () => unify(&[a.ty(), b.ty()]),
    }
}
