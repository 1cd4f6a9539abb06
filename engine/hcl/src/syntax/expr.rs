//! The syntax tree of expressions. Chains of operators, steps and conditionals are flat, so only
//! brackets add depth.

use std::sync::Arc;

use tfacc_value::{Diagnostic, Diagnostics, Span, Value};

use super::parse_template::bare_template;
use super::parser::{Parsed, parse_embedded};
use super::references::Uses;
use super::source::whole;
use super::traversal::{Selector, Traversal};
use crate::support::place::end_of;

/// A parsed expression. Cloning is cheap.
#[derive(Clone, Debug)]
pub struct Expr(Arc<Node>);

#[derive(Debug)]
struct Node {
    kind: ExprKind,
    span: Span,
}

#[derive(Debug)]
pub(crate) enum ExprKind {
    Literal(Value),
    Variable(Arc<str>),
    Parenthesized(Expr),
    Access {
        base: Expr,
        steps: Vec<Access>,
    },
    Unary {
        operator: UnaryOperator,
        operand: Expr,
    },
    /// Operators of one precedence, applied from the left.
    Binary {
        first: Expr,
        rest: Vec<(Operator, Expr)>,
    },
    /// `a ? b : c ? d : otherwise`
    Conditional {
        arms: Vec<(Expr, Expr)>,
        otherwise: Expr,
    },
    Tuple(Vec<Expr>),
    Object {
        items: Vec<(Expr, Expr)>,
        syntax: Syntax,
    },
    /// An object key without parentheses, where a bare name stands for itself.
    BareKey(Expr),
    For(Box<For>),
    Call(Box<Call>),
    Template(Vec<Expr>),
    /// `"${x}"`, which gives the value of `x` unconverted.
    Interpolated(Expr),
    /// The tuple that a `%{ for }` directive gives, joined into one string.
    Joined(Expr),
    /// A JSON string: plain text where only constants are allowed, and a template elsewhere.
    JsonString {
        text: Arc<str>,
        template: Result<Expr, Box<Diagnostic>>,
    },
}

/// The form in which something was written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Syntax {
    Native,
    Json,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum UnaryOperator {
    Negate,
    Not,
}

#[derive(Debug)]
pub(crate) enum Access {
    Attribute(Arc<str>, Span),
    Index(Expr, Span),
    /// Applies these steps to each element.
    Splat(Vec<Access>, Span),
}

impl Access {
    fn span(&self) -> &Span {
        let (Self::Attribute(_, span) | Self::Index(_, span) | Self::Splat(_, span)) = self;
        span
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operator {
    Or,
    And,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Add,
    Subtract,
    Multiply,
    Divide,
    Modulo,
}

#[derive(Debug)]
pub(crate) struct ForNames {
    pub key: Option<Arc<str>>,
    pub value: Arc<str>,
}

#[derive(Debug)]
pub(crate) struct For {
    /// The variables that it binds.
    pub names: ForNames,
    pub collection: Expr,
    /// Present when the result is an object.
    pub key: Option<Expr>,
    pub value: Expr,
    pub condition: Option<Expr>,
    /// Whether `...` gathers the values of each key.
    pub group: bool,
}

#[derive(Debug)]
pub(crate) struct Call {
    pub name: String,
    pub name_span: Span,
    pub arguments: Vec<Expr>,
    /// Whether `...` follows the last argument.
    pub expand_last: bool,
}

impl Call {
    /// The name and the opening parenthesis.
    pub fn head(&self) -> Span {
        self.name_span.slice(0..self.name_span.range().len() + 1)
    }

    /// The arguments, if there are just `N` and none is expanded.
    pub fn exact_arguments<const N: usize>(&self) -> Option<&[Expr; N]> {
        if self.expand_last { None } else { self.arguments[..].try_into().ok() }
    }
}

impl Expr {
    pub(crate) fn new(kind: ExprKind, span: Span) -> Self {
        Self(Arc::new(Node { kind, span }))
    }

    /// An expression that gives `value`, for an argument that the program supplies itself.
    pub fn literal(value: Value, span: Span) -> Self {
        Self::new(ExprKind::Literal(value), span)
    }

    pub(crate) fn kind(&self) -> &ExprKind {
        &self.0.kind
    }

    /// Where the expression was written.
    pub fn span(&self) -> &Span {
        &self.0.span
    }

    /// Where Terraform points when it blames the expression as an argument. A string starts inside its quotes.
    pub fn start(&self) -> Span {
        let span = self.span();
        match self.kind() {
            ExprKind::Literal(_) if span.text() == "\"\"" => end_of(span),
            ExprKind::Literal(_) if span.text().starts_with('"') => span.slice(1..span.range().len() - 1),
            ExprKind::Literal(_) if span.text().starts_with("<<") => {
                span.slice(span.text().find('\n').map_or(0, |newline| newline + 1)..span.range().len())
            }
            ExprKind::Parenthesized(first) | ExprKind::Binary { first, .. } => first.start(),
            ExprKind::Template(parts) if let Some(first) = parts.first() => first.start(),
            ExprKind::Conditional { arms, .. } if let Some((first, _)) = arms.first() => first.start(),
            ExprKind::Access { steps, .. } => match steps.last() {
                Some(Access::Splat(_, marker)) => marker.clone(),
                Some(Access::Index(key, brackets)) if key.literal_key().is_none() => brackets.clone(),
                _ => span.clone(),
            },
            _ => span.clone(),
        }
    }
}

impl Expr {
    /// Parses one expression. `name` is what diagnostics call its source.
    pub fn parse(name: &str, text: &str) -> Result<Expr, Diagnostics> {
        let file = whole(name, text);
        parse_embedded(file.text(), &file).map_err(|error| (*error).into())
    }

    /// Parses text in which `${` and `%{` start template sequences.
    pub(crate) fn parse_template(name: &str, text: &str) -> Parsed<Expr> {
        let file = whole(name, text);
        bare_template(file.text(), &file)
    }
}

/// Reading an expression without evaluating it: as a keyword, a list, an address, or for what it refers to.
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
        let step_spans = steps.iter().map(Access::span).cloned().collect();
        let steps = steps.iter().map(|step| match step {
            Access::Attribute(name, _) => Some(Selector::Attribute(name.clone())),
            Access::Index(index, _) => key(index).map(Selector::Index),
            Access::Splat(..) => None,
        });
        let steps = steps.collect::<Option<_>>()?;
        if matches!(base.kind(), ExprKind::JsonString { .. }) {
            return None;
        }
        let root = base.keyword()?;
        Some(Traversal { root, steps, span: self.span().clone(), step_spans, further: Vec::new() })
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

    pub(super) fn literal_key(&self) -> Option<Value> {
        match self.kind() {
            ExprKind::Literal(value) => Some(value.clone()),
            _ => None,
        }
    }

    /// Each call of `sensitive` within it.
    pub fn markings(&self) -> Vec<Expr> {
        let mut found = Uses::default();
        found.visit(self);
        found.markings
    }

    /// Each use of a variable, with the attributes and literal indexes that follow it.
    pub fn references(&self) -> Vec<Traversal> {
        let mut found = Uses::default();
        found.visit(self);
        found.references
    }
}
