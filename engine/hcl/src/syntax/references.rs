//! What an expression refers to.

use std::sync::Arc;

use super::expr::{Access, Expr, ExprKind};
use super::traversal::{Selector, Traversal};

#[derive(Default)]
pub(super) struct Uses {
    /// The names that enclosing `for` expressions bind.
    bound: Vec<Arc<str>>,
    pub(super) references: Vec<Traversal>,
    /// The calls of `sensitive`.
    pub(super) markings: Vec<Expr>,
}

impl Uses {
    pub(super) fn visit(&mut self, expr: &Expr) {
        match expr.kind() {
            ExprKind::Literal(_) => {}
            ExprKind::Variable(name) => self.reference(name, expr, &[]),
            ExprKind::Access { base, steps } => {
                match base.kind() {
                    ExprKind::Variable(name) => self.reference(name, base, steps),
                    _ => self.visit(base),
                }
                self.visit_steps(steps);
            }
            ExprKind::BareKey(key) if key.keyword().is_some() => {}
            ExprKind::BareKey(inner)
            | ExprKind::Parenthesized(inner)
            | ExprKind::Unary { operand: inner, .. }
            | ExprKind::Interpolated(inner)
            | ExprKind::Joined(inner) => self.visit(inner),
            ExprKind::Binary { first, rest } => {
                self.visit_all([first].into_iter().chain(rest.iter().map(|(_, e)| e)))
            }
            ExprKind::Conditional { arms, otherwise } => {
                self.visit_all(arms.iter().flat_map(|(a, b)| [a, b]).chain([otherwise]));
            }
            ExprKind::Tuple(items) | ExprKind::Template(items) => self.visit_all(items),
            ExprKind::Object { items, .. } => {
                self.visit_all(items.iter().flat_map(|(key, value)| [key, value]))
            }
            ExprKind::For(body) => {
                self.visit(&body.collection);
                let outer = self.bound.len();
                self.bound.extend(body.names.key.iter().chain([&body.names.value]).cloned());
                self.visit_all(body.key.iter().chain([&body.value]).chain(&body.condition));
                self.bound.truncate(outer);
            }
            ExprKind::Call(call) => {
                if matches!(&*call.name, "sensitive" | "core::sensitive") {
                    self.markings.push(expr.clone());
                }
                match &call.arguments[..] {
                    [value, ty] if matches!(&*call.name, "convert" | "core::convert") => {
                        self.visit(value);
                        self.references
                            .extend(ty.references().into_iter().filter(|used| !is_type_word(used)));
                    }
                    arguments => self.visit_all(arguments),
                }
            }
            ExprKind::JsonString { template, .. } => self.visit_all(template),
        }
    }

    fn visit_all<'a>(&mut self, exprs: impl IntoIterator<Item = &'a Expr>) {
        for expr in exprs {
            self.visit(expr);
        }
    }

    fn visit_steps(&mut self, steps: &[Access]) {
        for step in steps {
            match step {
                Access::Attribute(..) => {}
                Access::Index(key, _) => self.visit(key),
                Access::Splat(each, _) => self.visit_steps(each),
            }
        }
    }

    fn reference(&mut self, root: &Arc<str>, base: &Expr, steps: &[Access]) {
        if self.bound.contains(root) {
            return;
        }
        let mut step_spans = Vec::new();
        let mut fixed = Vec::new();
        for step in steps {
            let (selector, span) = match step {
                Access::Attribute(name, span) => (Selector::Attribute(name.clone()), span),
                Access::Index(key, span) if let Some(key) = key.literal_key() => (Selector::Index(key), span),
                _ => break,
            };
            fixed.push(selector);
            step_spans.push(span.clone());
        }
        let span = base.span().to(step_spans.last().unwrap_or(base.span()));
        let further = attribute_names(&steps[fixed.len()..]);
        self.references.push(Traversal { root: root.clone(), steps: fixed, span, step_spans, further });
    }
}

fn attribute_names(steps: &[Access]) -> Vec<Arc<str>> {
    let mut names = Vec::new();
    for step in steps {
        match step {
            Access::Attribute(name, _) => names.push(name.clone()),
            Access::Index(..) => {}
            Access::Splat(each, _) => names.extend(attribute_names(each)),
        }
    }
    names
}

/// Whether a bare word may stand in a type.
fn is_type_word(used: &Traversal) -> bool {
    used.steps.is_empty() && matches!(&*used.root, "any" | "bool" | "number" | "string")
}
