//! Templates.

use tfacc_value::{Marks, Span, Type, Value};

use super::Evaluator;
use crate::call::Evaluation;
use crate::convert::convert;
use crate::support::limits::{MAX_VALUE_BYTES, too_large};
use crate::support::unknown::starting_with;
use crate::syntax::expr::Expr;

pub(super) fn template(evaluator: &mut Evaluator, parts: &[Expr], span: &Span) -> Value {
    let mut text = Text::default();
    for part in parts {
        let value = evaluator.eval(part);
        text.append(evaluator, &value, part.span());
    }
    text.finish(evaluator, span)
}

/// The tuple of a `%{ for }` directive as one string.
pub(super) fn joined(evaluator: &mut Evaluator, parts: &Expr) -> Value {
    let tuple = evaluator.eval(parts);
    if !tuple.is_wholly_known() {
        return Value::unknown(Type::String).with_marks(tuple.marks_deep());
    }
    let mut text = Text { marks: tuple.marks(), ..Text::default() };
    for value in tuple.children() {
        text.append(evaluator, value, parts.span());
    }
    text.finish(evaluator, parts.span())
}

/// A template's result so far.
#[derive(Default)]
struct Text {
    /// The text up to the first unknown part.
    known: String,
    has_unknown: bool,
    marks: Marks,
}

impl Text {
    fn append(&mut self, evaluator: &mut Evaluator, value: &Value, span: &Span) {
        const INVALID: &str = "Invalid template interpolation value";
        self.marks |= value.marks();
        if !value.is_known() {
            self.has_unknown = true;
            return;
        }
        if value.is_null() {
            let detail = "The expression result is null. Cannot include a null value in a string template.";
            evaluator.fail(span, INVALID, detail);
            return;
        }
        match convert(value, &Type::String) {
            Ok(_) if self.has_unknown || self.known.len() > MAX_VALUE_BYTES => {}
            Ok(part) => self.known.push_str(part.as_str().unwrap_or_default()),
            Err(error) => {
                let detail = format!("Cannot include the given value in a string template: {error}.");
                evaluator.fail(span, INVALID, &detail);
            }
        }
    }

    fn finish(self, evaluator: &mut Evaluator, span: &Span) -> Value {
        if self.known.len() > MAX_VALUE_BYTES {
            return evaluator.give_up(too_large(span));
        }
        let value = if self.has_unknown { starting_with(&self.known) } else { self.known.into() };
        evaluator.count_making(&value);
        value.with_marks(self.marks)
    }
}
