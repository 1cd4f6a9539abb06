//! What a function can ask of the evaluator.

use std::collections::BTreeMap;

use tfacc_value::{Diagnostic, Diagnostics, Span, Type, Value};

use super::{CallError, Signature};
use crate::syntax::expr::{self, Expr};

/// A value with the errors that its expression gave, which count only if the value is used.
pub(crate) struct Attempt {
    pub value: Value,
    pub errors: Vec<Diagnostic>,
}

pub(crate) trait Evaluation {
    /// Evaluates `expr`, and hands its errors to the caller instead of recording them.
    fn attempt(&mut self, expr: &Expr) -> Attempt;

    /// Like [`attempt`](Self::attempt), for a template that sees only `variables`.
    fn attempt_template(
        &mut self,
        kind: Template,
        template: &Expr,
        variables: &BTreeMap<String, Value>,
    ) -> Attempt;

    /// The value of `expr`, unless it recorded an error.
    fn try_eval(&mut self, expr: &Expr) -> Option<Value>;

    fn report(&mut self, errors: Diagnostics);

    /// Records an error, and gives the value of a failed expression.
    fn fail(&mut self, span: &Span, summary: &str, detail: &str) -> Value;

    /// Ends the evaluation at a limit, and gives the value of a failed expression.
    fn give_up(&mut self, limit: Diagnostic) -> Value;

    /// Counts work that leaves no trace in the size of its result.
    fn count_work(&mut self, work: usize);

    /// Records the error of a call, at the argument that it blames.
    fn fail_call(
        &mut self,
        signature: &Signature,
        error: CallError,
        call: &expr::Call,
        span: &Span,
    ) -> Value {
        let CallError { argument, message, over_limit, .. } = error;
        if let Some(limit) = over_limit {
            return self.give_up(limit(span));
        }
        if let Some(position) = argument
            && let Some(parameter) = signature.parameter(position)
        {
            let blamed = call.arguments.get(position).or(call.arguments.last());
            let span = blamed.map_or_else(|| span.clone(), Expr::start);
            let detail = format!("Invalid value for {:?} parameter: {message}.", parameter.name);
            return self.fail(&span, "Invalid function argument", &detail);
        }
        let detail = format!("Call to function {:?} failed: {message}.", call.name);
        self.fail(&call.head(), "Error in function call", &detail)
    }

    /// The arguments that `expr...` stands for, given its value. `None` if that is unknown or no sequence.
    fn expand(&mut self, value: &Value, expr: &Expr) -> Option<Vec<Value>> {
        if let Some(elements) = value.elements() {
            return Some(elements.iter().map(|element| element.clone().with_marks(value.marks())).collect());
        }
        let may_be_sequence =
            matches!(value.ty(), Type::Dynamic | Type::List(_) | Type::Set(_) | Type::Tuple(_));
        if value.is_null() || !may_be_sequence {
            let rule = if may_be_sequence { "not be null" } else { "be of a tuple, list, or set type" };
            let detail = format!("The expanding argument (indicated by ...) must {rule}.");
            self.fail(expr.span(), "Invalid expanding argument value", &detail);
        }
        None
    }
}

/// The kind of template that is being rendered.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Template {
    File,
    String,
}

impl Template {
    /// Why this function cannot be called from within the template, if it cannot.
    pub fn forbids(self, function: &str) -> Option<CallError> {
        if function.starts_with("template") {
            let message = format!("cannot recursively call {function} from inside another template function");
            return Some(CallError::new(message));
        }
        if self == Self::String && function.starts_with("file") {
            return Some(CallError::new(format_args!(
                "cannot use filesystem access functions like {function} in templatestring templates; \
                 consider passing the function result as a template variable instead"
            )));
        }
        None
    }
}
