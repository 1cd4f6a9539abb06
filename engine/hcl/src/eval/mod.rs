//! Evaluation. A failed expression records its error and still gives a value, an unknown of as exact a type
//! as can be told: a conditional takes its type from both branches, even from one that failed.

mod access;
mod call;
pub(crate) mod collections;
mod operators;
pub(crate) mod scope;
pub(crate) mod splats;
mod template;

use std::collections::BTreeMap;
use std::sync::Arc;

use tfacc_value::{Diagnostic, Diagnostics, Span, Value};

use self::scope::Scope;
use crate::call::{Attempt, Evaluation, Template};
use crate::support::limits::{MAX_NESTING, MAX_WORK, exceeded_by, too_deep, weigh};
use crate::support::suggest::did_you_mean;
use crate::support::unknown::untyped_unknown;
use crate::syntax::expr::{Expr, ExprKind};

impl Expr {
    /// The value of the expression.
    pub fn evaluate(&self, scope: &Scope) -> Result<Value, Diagnostics> {
        Evaluator::run(Some(scope), |evaluator| evaluator.eval(self))
    }

    /// The value of an expression that may use neither variables nor functions.
    pub fn constant(&self) -> Result<Value, Diagnostics> {
        Evaluator::run(None, |evaluator| evaluator.eval(self))
    }
}

pub(crate) struct Evaluator<'a> {
    /// `None` where only constants are allowed.
    scope: Option<&'a Scope>,
    /// Names bound by `for` and `dynamic`, innermost last.
    pub bound: Vec<(Arc<str>, Value)>,
    /// A template sees only what was passed to it.
    in_template: Option<Template>,
    pub errors: Vec<Diagnostic>,
    /// A limit that was passed. It ends evaluation, and `try` cannot catch it.
    fatal: Option<Box<Diagnostic>>,
    depth: usize,
    work: usize,
}

impl<'a> Evaluator<'a> {
    pub fn run(scope: Option<&'a Scope>, job: impl FnOnce(&mut Self) -> Value) -> Result<Value, Diagnostics> {
        let mut evaluator = Self {
            scope,
            bound: Vec::new(),
            in_template: None,
            errors: Vec::new(),
            fatal: None,
            depth: 0,
            work: 0,
        };
        let value = job(&mut evaluator);
        match evaluator.fatal {
            Some(limit) => Err((*limit).into()),
            None if evaluator.errors.is_empty() => Ok(value),
            None => Err(evaluator.errors.into_iter().collect()),
        }
    }

    pub fn gave_up(&self) -> bool {
        self.fatal.is_some()
    }

    /// Counts the making of `value`, whose parts were counted when they were made.
    pub fn count_making(&mut self, value: &Value) {
        self.work += value.length().unwrap_or(0) + value.as_str().map_or(0, |text| text.len() / 32);
    }

    /// Counts a pass over so many parts.
    fn count_reading(&mut self, parts: usize) {
        self.count_work(parts / 16);
    }

    /// Records the errors of an attempt whose value is used after all.
    fn accept(&mut self, attempt: Attempt) -> Value {
        self.errors.extend(attempt.errors);
        attempt.value
    }

    pub fn eval(&mut self, expr: &Expr) -> Value {
        self.work += 1;
        if self.gave_up() || self.work > MAX_WORK || self.depth > 2 * MAX_NESTING {
            return self.out_of_bounds(expr.span());
        }
        self.depth += 1;
        let value = self.dispatch(expr);
        self.depth -= 1;
        // Only these can turn a value into a type, and so a type into a larger one.
        let may_build_a_type = matches!(expr.kind(), ExprKind::Conditional { .. } | ExprKind::Call(_));
        if may_build_a_type || self.depth == 0 {
            match weigh(&value, expr.span()) {
                Ok(parts) => self.count_reading(parts),
                Err(limit) => return self.give_up(*limit),
            }
        }
        self.within_limits(value, expr.span())
    }

    fn out_of_bounds(&mut self, span: &Span) -> Value {
        if self.work <= MAX_WORK {
            return self.give_up(too_deep(span));
        }
        let detail = format!("An expression may take {MAX_WORK} steps to evaluate.");
        self.give_up(span.error("Expression is too expensive", detail))
    }

    fn within_limits(&mut self, value: Value, span: &Span) -> Value {
        match exceeded_by(&value, span) {
            Some(limit) => self.give_up(limit),
            None => value,
        }
    }

    fn dispatch(&mut self, expr: &Expr) -> Value {
        let span = expr.span();
        match expr.kind() {
            ExprKind::Literal(value) => value.clone(),
            ExprKind::Variable(name) => self.variable(name, span),
            ExprKind::Parenthesized(inner) | ExprKind::Interpolated(inner) => self.eval(inner),
            ExprKind::Access { base, steps } => access::access(self, base, steps),
            ExprKind::Unary { operator, operand } => operators::unary(self, *operator, operand, span),
            ExprKind::Binary { first, rest } => operators::binary(self, first, rest),
            ExprKind::Conditional { arms, otherwise } => operators::conditional(self, arms, otherwise),
            ExprKind::Tuple(items) => collections::tuple(self, items),
            ExprKind::Object { items, syntax } => collections::object(self, items, *syntax),
            ExprKind::BareKey(key) => collections::bare_key(self, key),
            ExprKind::For(body) => collections::for_expression(self, body),
            ExprKind::Call(call) => call::call(self, call, span),
            ExprKind::Template(parts) => template::template(self, parts, span),
            ExprKind::Joined(parts) => template::joined(self, parts),
            ExprKind::JsonString { text, template } => self.json_string(text, template),
        }
    }

    fn variable(&mut self, name: &str, span: &Span) -> Value {
        if let Some((_, value)) = self.bound.iter().rfind(|(bound, _)| &**bound == name) {
            return value.clone();
        }
        let Some(scope) = self.scope else {
            return self.fail(span, "Variables not allowed", "Variables may not be used here.");
        };
        if self.in_template.is_none()
            && let Some(value) = scope.variables.get(name)
        {
            return value.clone();
        }
        let hint = did_you_mean(name, scope.variables.keys().map(String::as_str));
        self.fail(span, "Unknown variable", &format!("There is no variable named {name:?}.{hint}"))
    }

    fn json_string(&mut self, text: &str, template: &Result<Expr, Box<Diagnostic>>) -> Value {
        if self.scope.is_none() {
            return text.into();
        }
        match template {
            Ok(template) => self.eval(template),
            Err(error) => {
                self.errors.push((**error).clone());
                untyped_unknown()
            }
        }
    }
}

impl Evaluation for Evaluator<'_> {
    fn attempt(&mut self, expr: &Expr) -> Attempt {
        let errors_before = self.errors.len();
        let value = self.eval(expr);
        Attempt { value, errors: self.errors.split_off(errors_before) }
    }

    fn attempt_template(
        &mut self,
        kind: Template,
        template: &Expr,
        variables: &BTreeMap<String, Value>,
    ) -> Attempt {
        let bound = variables.iter().map(|(name, value)| (name.as_str().into(), value.clone())).collect();
        let outer_bound = std::mem::replace(&mut self.bound, bound);
        let outer_template = self.in_template.replace(kind);
        let attempt = self.attempt(template);
        self.bound = outer_bound;
        self.in_template = outer_template;
        attempt
    }

    fn try_eval(&mut self, expr: &Expr) -> Option<Value> {
        let errors_before = self.errors.len();
        let value = self.eval(expr);
        (self.errors.len() == errors_before).then_some(value)
    }

    fn report(&mut self, errors: Diagnostics) {
        self.errors.extend(errors);
    }

    fn fail(&mut self, span: &Span, summary: &str, detail: &str) -> Value {
        self.work += 8;
        self.errors.push(span.error(summary, detail));
        untyped_unknown()
    }

    fn give_up(&mut self, limit: Diagnostic) -> Value {
        self.fatal.get_or_insert(Box::new(limit));
        untyped_unknown()
    }

    fn count_work(&mut self, work: usize) {
        self.work = self.work.saturating_add(work);
    }
}
