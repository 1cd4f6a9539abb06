//! The syntax tree of expressions. Chains of operators, steps and conditionals are flat, so only
//! brackets add depth.

use std::sync::Arc;

use tfacc_value::{Diagnostic, Span, Value};

/// A parsed expression. Cloning is cheap.
#[derive(Clone, Debug)]
pub struct Expr(Arc<(ExprKind, Span)>);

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
        negate: bool,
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
        json: bool,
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

#[derive(Debug)]
pub(crate) enum Access {
    Attribute(Arc<str>, Span),
    Index(Expr, Span),
    /// Applies these steps to each element.
    Splat(Vec<Access>, Span),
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
pub(crate) struct For {
    pub key_name: Option<Arc<str>>,
    pub value_name: Arc<str>,
    pub collection: Expr,
    /// Present when the result is an object.
    pub key: Option<Expr>,
    pub value: Expr,
    pub condition: Option<Expr>,
    pub group: bool,
}

#[derive(Debug)]
pub(crate) struct Call {
    pub name: String,
    pub name_span: Span,
    pub arguments: Vec<Expr>,
    pub expand_last: bool,
}

impl Expr {
    pub(crate) fn new(kind: ExprKind, span: Span) -> Self {
        Self(Arc::new((kind, span)))
    }

    /// An expression that gives `value`, for an argument that the program supplies itself.
    pub fn literal(value: Value, span: Span) -> Self {
        Self::new(ExprKind::Literal(value), span)
    }

    pub(crate) fn kind(&self) -> &ExprKind {
        &self.0.0
    }

    /// Where the expression was written.
    pub fn span(&self) -> &Span {
        &self.0.1
    }
}
