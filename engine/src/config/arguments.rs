//! The arguments and nested blocks that several kinds of declaration share.

use std::sync::Arc;

use tfacc_hcl::{Block, Body, Content, Expr, Label, Shape, Traversal, convert, is_identifier};
use tfacc_value::{Diagnostics, Type, Value};

use crate::address::Name;
use crate::support::ok_or_report;

/// A top-level block, with the bodies that override files lay over it.
pub(super) struct Declaration {
    pub block: Block,
    pub overrides: Vec<Arc<Body>>,
}

impl Declaration {
    pub fn layers(&self) -> impl Iterator<Item = &Arc<Body>> {
        std::iter::once(&self.block.body).chain(&self.overrides)
    }

    pub fn body(&self) -> Arc<Body> {
        self.overrides.iter().fold(self.block.body.clone(), |base, over| Arc::new(base.overridden_by(over)))
    }

    /// The label at `position`, which must be an identifier. `what` completes the summary `Invalid ... name`.
    pub fn name(&self, position: usize, what: &str, diagnostics: &mut Diagnostics) -> Name {
        let Label { text, span, .. } = &self.block.labels[position];
        if !is_identifier(text) {
            let detail = "A name starts with a letter or underscore, and has only letters, digits, underscores and dashes.";
            diagnostics.push(span.error(format!("Invalid {what} name"), detail));
        }
        text.clone()
    }
}

impl From<Block> for Declaration {
    fn from(block: Block) -> Self {
        Self { block, overrides: Vec::new() }
    }
}

/// The value of an argument that must be a constant of type `ty`.
fn constant(content: &Content, name: &str, ty: &Type, diagnostics: &mut Diagnostics) -> Option<Value> {
    let expr = content.get(name)?;
    let value = ok_or_report(expr.constant(), diagnostics)?;
    let fault = match convert(&value, ty) {
        Ok(value) if !value.is_null() => return Some(value),
        Ok(_) => "null value is not allowed".to_owned(),
        Err(error) => error.to_string(),
    };
    diagnostics.push(expr.span().error("Unsuitable value type", format!("Unsuitable value: {fault}.")));
    None
}

pub(super) fn flag(content: &Content, name: &str, diagnostics: &mut Diagnostics) -> Option<bool> {
    constant(content, name, &Type::Bool, diagnostics)?.as_bool()
}

pub(super) fn text(content: &Content, name: &str, diagnostics: &mut Diagnostics) -> Option<String> {
    constant(content, name, &Type::String, diagnostics)?.as_str().map(str::to_owned)
}

/// The expression without the quotes that early Terraform needed. `what` is `keywords` or `references`.
pub(super) fn unquote(expr: &Expr, what: &str, diagnostics: &mut Diagnostics) -> Expr {
    let Some(bare) = expr.unquoted() else { return expr.clone() };
    diagnostics.push(expr.span().warning(format!("Quoted {what} are deprecated"), "Remove the quotes."));
    bare
}

pub(super) fn list<'a>(expr: &'a Expr, diagnostics: &mut Diagnostics) -> &'a [Expr] {
    expr.list().unwrap_or_else(|| {
        diagnostics.push(expr.span().error("Invalid expression", "A static list expression is required."));
        &[]
    })
}

pub(super) fn traversal(expr: &Expr, diagnostics: &mut Diagnostics) -> Option<Traversal> {
    let found = expr.traversal();
    if found.is_none() {
        let detail =
            "A single static reference is required: only attributes, and indexes with constant keys.";
        diagnostics.push(expr.span().error("Invalid expression", detail));
    }
    found
}

/// What the arguments of a body without a schema refer to.
pub(crate) fn argument_references(body: &Body) -> Vec<Traversal> {
    body.attributes(&mut Vec::new()).iter().flat_map(|attribute| attribute.expr.references()).collect()
}

pub(super) fn depends_on(content: &Content, diagnostics: &mut Diagnostics) -> Vec<Traversal> {
    let items = content.get("depends_on").map(|expr| list(expr, diagnostics)).unwrap_or_default();
    items
        .iter()
        .filter_map(|item| traversal(&unquote(item, "references", diagnostics), diagnostics))
        .collect()
}

/// The block of this type, of which there may be one.
pub(super) fn single<'a>(
    content: &'a Content,
    kind: &'a str,
    diagnostics: &mut Diagnostics,
) -> Option<&'a Block> {
    let mut blocks = content.blocks_of(kind);
    let first = blocks.next();
    for extra in blocks {
        let noun = if kind == "_" { "escaping" } else { kind };
        diagnostics
            .push(extra.span.error(format!("Duplicate {noun} block"), "Only one such block is allowed."));
    }
    first
}

/// `rest` with the contents of the `_` block, where arguments named like meta-arguments go.
pub(super) fn with_escaped_arguments(content: &Content, rest: Body, diagnostics: &mut Diagnostics) -> Body {
    match single(content, "_", diagnostics) {
        Some(block) => rest.overridden_by(&block.body),
        None => rest,
    }
}

/// Refuses the blocks whose types Terraform keeps for later use.
pub(super) fn refuse_reserved_blocks(
    content: &Content,
    kinds: &[&str],
    place: &str,
    diagnostics: &mut Diagnostics,
) {
    for block in content.blocks.iter().filter(|block| kinds.contains(&&*block.kind)) {
        let detail = format!(
            "The block type name {:?} is reserved for use by Terraform in a future version.",
            block.kind
        );
        diagnostics.push(block.span.error(format!("Reserved block type name in {place} block"), detail));
    }
}

#[derive(Debug)]
pub(crate) enum Repetition {
    Single,
    Count(Expr),
    ForEach(Expr),
}

impl Repetition {
    pub(super) fn read(content: &Content, diagnostics: &mut Diagnostics) -> Self {
        match (content.get("count"), content.get("for_each")) {
            (None, None) => Self::Single,
            (None, Some(each)) => Self::ForEach(each.clone()),
            (Some(count), None) => Self::Count(count.clone()),
            (Some(count), Some(each)) => {
                let summary = r#"Invalid combination of "count" and "for_each""#;
                diagnostics.push(each.span().error(summary, "Only one of the two may be used."));
                Self::Count(count.clone())
            }
        }
    }

    pub fn is_single(&self) -> bool {
        matches!(self, Self::Single)
    }

    pub fn references(&self) -> Vec<Traversal> {
        self.expr().map(Expr::references).unwrap_or_default()
    }

    pub fn expr(&self) -> Option<&Expr> {
        match self {
            Self::Single => None,
            Self::Count(expr) | Self::ForEach(expr) => Some(expr),
        }
    }
}

/// A precondition, postcondition, validation or assertion.
#[derive(Debug)]
pub(crate) struct Condition {
    pub test: Expr,
    pub message: Expr,
}

impl Condition {
    pub(super) fn read_all(content: &Content, kind: &str, diagnostics: &mut Diagnostics) -> Vec<Self> {
        content.blocks_of(kind).filter_map(|block| Self::read(block, diagnostics)).collect()
    }

    fn read(block: &Block, diagnostics: &mut Diagnostics) -> Option<Self> {
        let shape = Shape { required: &["condition", "error_message"], ..Shape::default() };
        let content = block.body.content(&shape, diagnostics);
        let test = content.get("condition")?.clone();
        let message = content.get("error_message")?.clone();
        if test.references().is_empty() {
            let detail =
                "The condition must refer to something in the configuration, or it would check nothing.";
            diagnostics.push(test.span().error(format!("Invalid {} expression", block.kind), detail));
        }
        Some(Self { test, message })
    }

    pub fn references(&self) -> impl Iterator<Item = Traversal> + use<> {
        self.test.references().into_iter().chain(self.message.references())
    }
}
