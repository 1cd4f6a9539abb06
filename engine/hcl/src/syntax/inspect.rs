//! Reading an expression without evaluating it: as a keyword, a list, an address, or for what it refers to.

use std::sync::Arc;

use tfacc_value::Value;

use super::expr::{Access, Expr, ExprKind};
use super::parse_embedded;
use super::traversal::{Selector, Traversal};

impl Expr {
    /// The expression that a JSON string spells out, as for an address or a type; in native syntax, this one.
    pub fn native(&self) -> Option<Expr> {
        match self.kind() {
            ExprKind::JsonString { text, .. } => parse_embedded(text, self.span()).ok(),
            ExprKind::BareKey(inner) => Some(inner.clone()),
            _ => Some(self.clone()),
        }
    }

    /// The bare word that the expression is, such as `destroy` in `when = destroy`.
    pub fn keyword(&self) -> Option<Arc<str>> {
        match self.native()?.kind() {
            ExprKind::Variable(name) => Some(name.clone()),
            ExprKind::Literal(value) if value.is_null() => Some("null".into()),
            ExprKind::Literal(value) => value.as_bool().map(|truth| truth.to_string().into()),
            _ => None,
        }
    }

    /// The expression as an address, if it is a name followed only by attributes and literal indexes.
    pub fn traversal(&self) -> Option<Traversal> {
        self.traversal_with(|key| key.literal_key())
    }

    /// Like [`traversal`](Self::traversal), with `key` giving the value of each index.
    pub fn traversal_with(&self, mut key: impl FnMut(&Expr) -> Option<Value>) -> Option<Traversal> {
        let expr = self.native()?;
        let (base, steps) = match expr.kind() {
            ExprKind::Access { base, steps } => (base, &steps[..]),
            _ => (&expr, &[][..]),
        };
        let steps = steps.iter().map(|step| match step {
            Access::Attribute(name, _) => Some(Selector::Attribute(name.clone())),
            Access::Index(index, _) => key(index).map(Selector::Index),
            Access::Splat(..) => None,
        });
        let steps = steps.collect::<Option<_>>()?;
        let root = base.keyword().filter(|_| !matches!(base.kind(), ExprKind::JsonString { .. }))?;
        Some(Traversal { root, steps, span: self.span().clone() })
    }

    /// The expressions in the brackets of an address, as [`traversal_with`](Self::traversal_with) meets them.
    pub fn index_keys(&self) -> Vec<Expr> {
        let mut keys = Vec::new();
        self.traversal_with(|key| {
            keys.push(key.clone());
            Some(Value::from(0))
        });
        keys
    }

    /// The items of an expression written in brackets.
    pub fn list(&self) -> Option<&[Expr]> {
        match self.kind() {
            ExprKind::Tuple(items) => Some(items),
            _ => None,
        }
    }

    /// The keys and values of an expression written in braces.
    pub fn pairs(&self) -> Option<&[(Expr, Expr)]> {
        match self.kind() {
            ExprKind::Object { items, .. } => Some(items),
            _ => None,
        }
    }

    /// The expression inside a quoted string of native syntax, which is how early Terraform wrote
    /// keywords and references.
    pub fn unquoted(&self) -> Option<Expr> {
        parse_embedded(self.literal_key()?.as_str()?, self.span()).ok()
    }

    /// Whether the expression is a string in quotes, rather than one that is computed or in JSON.
    pub fn is_quoted(&self) -> bool {
        matches!(self.kind(), ExprKind::Template(_) | ExprKind::Interpolated(_))
            || self.literal_key().is_some_and(|value| value.as_str().is_some())
    }

    fn literal_key(&self) -> Option<Value> {
        match self.kind() {
            ExprKind::Literal(value) => Some(value.clone()),
            _ => None,
        }
    }

    /// Each use of a variable, with the attributes and literal indexes that follow it.
    pub fn references(&self) -> Vec<Traversal> {
        let mut found = Uses::default();
        found.visit(self);
        found.references
    }
}

#[derive(Default)]
struct Uses {
    /// The names that enclosing `for` expressions bind.
    bound: Vec<Arc<str>>,
    references: Vec<Traversal>,
}

impl Uses {
    fn visit(&mut self, expr: &Expr) {
        match expr.kind() {
            ExprKind::Literal(_) => {}
            ExprKind::Variable(name) => self.reference(name, expr, &[]),
            ExprKind::Access { base, steps } => {
                match base.kind() {
                    ExprKind::Variable(name) => self.reference(name, base, steps),
                    _ => self.visit(base),
                }
                self.steps(steps);
            }
            ExprKind::BareKey(key) if key.keyword().is_some() => {}
            ExprKind::BareKey(inner)
            | ExprKind::Parenthesized(inner)
            | ExprKind::Unary { operand: inner, .. }
            | ExprKind::Interpolated(inner)
            | ExprKind::Joined(inner) => self.visit(inner),
            ExprKind::Binary { first, rest } => {
                self.all([first].into_iter().chain(rest.iter().map(|(_, e)| e)))
            }
            ExprKind::Conditional { arms, otherwise } => {
                self.all(arms.iter().flat_map(|(a, b)| [a, b]).chain([otherwise]));
            }
            ExprKind::Tuple(items) | ExprKind::Template(items) => self.all(items),
            ExprKind::Object { items, .. } => self.all(items.iter().flat_map(|(key, value)| [key, value])),
            ExprKind::For(body) => {
                self.visit(&body.collection);
                let outer = self.bound.len();
                self.bound.extend(body.key_name.iter().chain([&body.value_name]).cloned());
                self.all(body.key.iter().chain([&body.value]).chain(&body.condition));
                self.bound.truncate(outer);
            }
            ExprKind::Call(call) => {
                // The second argument of `convert` is a type, whose words are no variables.
                let values = if matches!(&*call.name, "convert" | "core::convert") { 1 } else { usize::MAX };
                self.all(call.arguments.iter().take(values));
            }
            ExprKind::JsonString { template, .. } => self.all(template),
        }
    }

    fn all<'a>(&mut self, exprs: impl IntoIterator<Item = &'a Expr>) {
        for expr in exprs {
            self.visit(expr);
        }
    }

    fn steps(&mut self, steps: &[Access]) {
        for step in steps {
            match step {
                Access::Attribute(..) => {}
                Access::Index(key, _) => self.visit(key),
                Access::Splat(each, _) => self.steps(each),
            }
        }
    }

    fn reference(&mut self, root: &Arc<str>, base: &Expr, steps: &[Access]) {
        if self.bound.contains(root) {
            return;
        }
        let mut last = base.span();
        let fixed = steps.iter().map_while(|step| {
            let (step, span) = match step {
                Access::Attribute(name, span) => (Selector::Attribute(name.clone()), span),
                Access::Index(key, span) => (Selector::Index(key.literal_key()?), span),
                Access::Splat(..) => return None,
            };
            last = span;
            Some(step)
        });
        let steps = fixed.collect();
        self.references.push(Traversal { root: root.clone(), steps, span: base.span().to(last) });
    }
}
