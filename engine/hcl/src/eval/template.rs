//! Templates.

use super::Evaluator;
use crate::convert::convert;
use crate::support::limits::{MAX_VALUE_BYTES, too_large};
use crate::support::unknown::starting_with;
use crate::syntax::expr::Expr;
use tfacc_value::{Marks, Span, Type, Value};

impl Evaluator<'_> {
    pub(super) fn template(&mut self, parts: &[Expr], span: &Span) -> Value {
        let mut text = Text::default();
        for part in parts {
            let value = self.eval(part);
            self.append(&mut text, &value, part.span());
        }
        self.finish(text, span)
    }

    pub(super) fn joined(&mut self, parts: &Expr) -> Value {
        let tuple = self.eval(parts);
        if !tuple.is_wholly_known() {
            return Value::unknown(Type::String).with_marks(tuple.marks_deep());
        }
        let mut text = Text { marks: tuple.marks(), ..Text::default() };
        tuple.children().for_each(|value| self.append(&mut text, value, parts.span()));
        self.finish(text, parts.span())
    }

    fn append(&mut self, text: &mut Text, value: &Value, span: &Span) {
        const INVALID: &str = "Invalid template interpolation value";
        text.marks |= value.marks();
        text.unknown |= !value.is_known();
        if value.is_null() {
            self.fail(
                span,
                INVALID,
                "The expression result is null. Cannot include a null value in a string template.",
            );
        } else if value.is_known() {
            match convert(value, &Type::String) {
                Ok(_) if text.unknown || text.known.len() > MAX_VALUE_BYTES => {}
                Ok(part) => text.known.push_str(part.as_str().unwrap_or_default()),
                Err(error) => {
                    self.fail(
                        span,
                        INVALID,
                        format!("Cannot include the given value in a string template: {error}."),
                    );
                }
            }
        }
    }

    fn finish(&mut self, text: Text, span: &Span) -> Value {
        if text.known.len() > MAX_VALUE_BYTES {
            return self.give_up(too_large(span));
        }
        let value = if text.unknown { starting_with(&text.known) } else { text.known.into() };
        self.charge(&value);
        value.with_marks(text.marks)
    }
}

/// A template's result so far: the text up to the first unknown part.
#[derive(Default)]
struct Text {
    known: String,
    unknown: bool,
    marks: Marks,
}
