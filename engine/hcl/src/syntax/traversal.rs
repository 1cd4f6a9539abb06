//! Addresses: a name, then attributes and literal indexes.

use std::fmt;
use std::sync::Arc;

use tfacc_value::{Diagnostics, Span, Step, Value};

use super::expr::Expr;

/// The detail of the error for an expression that stands where only an address may.
pub const NOT_A_TRAVERSAL: &str = "A single static variable reference is required: only attribute \
    access and indexing with constant keys. No calculations, function calls, template expressions, etc are \
    allowed here.";

/// A name followed by attributes and literal indexes, such as `module.m["k"].x.y[0].attr`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Traversal {
    /// The first name.
    pub root: Arc<str>,
    /// What follows it.
    pub steps: Vec<Selector>,
    /// Where it was written.
    pub span: Span,
    /// Where each of the steps was written.
    pub step_spans: Vec<Span>,
    /// The attributes that are read after a splat or a computed index, as `id` in `a.b[*].id`.
    pub further: Vec<Arc<str>>,
}

/// One step of a [`Traversal`].
#[derive(Clone, Debug, PartialEq)]
pub enum Selector {
    /// `.name`
    Attribute(Arc<str>),
    /// `[key]`
    Index(Value),
}

impl Traversal {
    /// Parses an address.
    pub fn parse(text: &str) -> Result<Self, Diagnostics> {
        let expr = Expr::parse("<address>", text)?;
        expr.traversal().ok_or_else(|| {
            let detail = format!("{text} is not a name followed by attributes and literal indexes.");
            expr.span().error("Invalid address", detail).into()
        })
    }
}

impl Selector {
    /// The name after the dot, if this is an attribute.
    pub fn name(&self) -> Option<&Arc<str>> {
        if let Self::Attribute(name) = self { Some(name) } else { None }
    }

    /// The same step within a value; none for a key that is neither a string nor a position.
    pub fn to_step(&self) -> Option<Step> {
        match self {
            Self::Attribute(name) => Some(Step::Attribute(name.to_string())),
            Self::Index(key) => match key.as_str() {
                Some(key) => Some(Step::Key(key.to_owned())),
                None => Some(Step::Index(key.as_number()?.to_i64()?.try_into().ok()?)),
            },
        }
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Attribute(name) => write!(f, ".{name}"),
            Self::Index(key) => write!(f, "[{key}]"),
        }
    }
}

impl fmt::Display for Traversal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.root)?;
        for step in &self.steps {
            step.fmt(f)?;
        }
        Ok(())
    }
}
