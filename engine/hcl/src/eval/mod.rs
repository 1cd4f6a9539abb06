//! Evaluation. A failed expression records its error and still gives a value, an unknown of as exact a type
//! as can be told: a conditional takes its type from both branches, even from one that failed.

mod access;
mod call;
pub(crate) mod collections;
mod operators;
pub(crate) mod scope;
mod template;

use std::sync::Arc;

use tfacc_value::{Diagnostic, Diagnostics, Span, Value};

use crate::call::Template;
use crate::eval::scope::Scope;
use crate::support::limits::{MAX_NESTING, MAX_WORK, exceeded_by, too_deep, weigh};
use crate::support::suggest::did_you_mean;
use crate::support::unknown::anything;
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
    pub scope: Option<&'a Scope>,
    /// Names bound by `for` and `dynamic`, innermost last.
    pub bound: Vec<(Arc<str>, Value)>,
    /// A template sees only what was passed to it.
    pub in_template: Option<Template>,
    pub errors: Vec<Diagnostic>,
    /// A limit that was passed. It ends evaluation, and `try` cannot catch it.
    fatal: Option<Box<Diagnostic>>,
    depth: usize,
    work: usize,
}

impl<'a> Evaluator<'a> {
    pub fn run(scope: Option<&'a Scope>, job: impl FnOnce(&mut Self) -> Value) -> Result<Value, Diagnostics> {
        let (bound, errors) = (Vec::new(), Vec::new());
        let mut evaluator = Self { scope, bound, in_template: None, errors, fatal: None, depth: 0, work: 0 };
        let value = job(&mut evaluator);
        match evaluator.fatal {
            Some(limit) => Err((*limit).into()),
            None if evaluator.errors.is_empty() => Ok(value),
            None => Err(evaluator.errors.into_iter().collect()),
        }
    }

    /// Records an error, and gives the value of a failed expression.
    pub fn fail(&mut self, span: &Span, summary: &str, detail: impl Into<String>) -> Value {
        self.work += 8;
        self.errors.push(span.error(summary, detail));
        anything()
    }

    /// Evaluates `expr`, handing its errors to the caller instead of recording them.
    pub fn attempt(&mut self, expr: &Expr) -> (Value, Vec<Diagnostic>) {
        let before = self.errors.len();
        let value = self.eval(expr);
        (value, self.errors.split_off(before))
    }

    /// The value of `expr`, unless it recorded an error.
    pub fn succeed(&mut self, expr: &Expr) -> Option<Value> {
        let before = self.errors.len();
        Some(self.eval(expr)).filter(|_| self.errors.len() == before)
    }

    pub fn gave_up(&self) -> bool {
        self.fatal.is_some()
    }

    pub fn give_up(&mut self, limit: Diagnostic) -> Value {
        self.fatal.get_or_insert(Box::new(limit));
        anything()
    }

    /// Counts the making of `value`, whose parts were counted when they were made.
    pub fn charge(&mut self, value: &Value) {
        self.work += value.length().unwrap_or(0) + value.as_str().map_or(0, |text| text.len() / 32);
    }

    /// Counts work that leaves no trace in the size of its result.
    pub fn spend(&mut self, work: usize) {
        self.work = self.work.saturating_add(work);
    }

    /// Counts a pass over so many parts.
    pub fn read(&mut self, parts: usize) {
        self.spend(parts / 16);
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
                Ok(parts) => self.read(parts),
                Err(limit) => return self.give_up(*limit),
            }
        }
        self.within_limits(value, expr.span())
    }

    fn out_of_bounds(&mut self, span: &Span) -> Value {
        let detail = format!("An expression may take {MAX_WORK} steps to evaluate.");
        self.give_up(if self.work > MAX_WORK {
            span.error("Expression is too expensive", detail)
        } else {
            too_deep(span)
        })
    }

    fn within_limits(&mut self, value: Value, span: &Span) -> Value {
        exceeded_by(&value, span).map_or(value, |limit| self.give_up(limit))
    }

    fn dispatch(&mut self, expr: &Expr) -> Value {
        let span = expr.span();
        match expr.kind() {
            ExprKind::Literal(value) => value.clone(),
            ExprKind::Variable(name) => self.variable(name, span),
            ExprKind::Parenthesized(inner) | ExprKind::Interpolated(inner) => self.eval(inner),
            ExprKind::Access { base, steps } => self.access(base, steps),
            ExprKind::Unary { negate, operand } => self.unary(*negate, operand),
            ExprKind::Binary { first, rest } => self.binary(first, rest),
            ExprKind::Conditional { arms, otherwise } => self.conditional(arms, otherwise),
            ExprKind::Tuple(items) => self.tuple(items),
            ExprKind::Object { items, json } => self.object(items, *json),
            ExprKind::BareKey(key) => self.bare_key(key),
            ExprKind::For(body) => self.for_expression(body),
            ExprKind::Call(call) => self.call(call, span),
            ExprKind::Template(parts) => self.template(parts, span),
            ExprKind::Joined(parts) => self.joined(parts),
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
        scope.variables.get(name).filter(|_| self.in_template.is_none()).cloned().unwrap_or_else(|| {
            let hint = did_you_mean(name, scope.variables.keys().map(String::as_str));
            self.fail(span, "Unknown variable", format!("There is no variable named {name:?}.{hint}"))
        })
    }

    fn json_string(&mut self, text: &str, template: &Result<Expr, Box<Diagnostic>>) -> Value {
        match template {
            _ if self.scope.is_none() => text.into(),
            Ok(template) => self.eval(template),
            Err(error) => {
                self.errors.push((**error).clone());
                anything()
            }
        }
    }
}
