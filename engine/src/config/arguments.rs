//! The arguments and nested blocks that several kinds of declaration share.

use std::sync::Arc;

use tfacc_hcl::{
    Block, Body, Content, Expr, Label, NOT_A_TRAVERSAL, Shape, Traversal, convert, is_identifier, place,
};
use tfacc_value::{Diagnostics, Span, Type, Value};

use crate::address::Name;
use crate::support::ok_or_report;

pub(super) const NAME_RULE: &str = "A name must start with a letter or underscore and may contain \
    only letters, digits, underscores, and dashes.";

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
            diagnostics.push(span.error(format!("Invalid {what} name"), NAME_RULE));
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
    let fault = match ok_or_report(expr.constant(), diagnostics).map(|value| convert(&value, ty)) {
        Some(Ok(value)) if !value.is_null() => return Some(value),
        Some(Ok(_)) => "null value is not allowed".to_owned(),
        Some(Err(error)) => error.message,
        None => "value must be known".to_owned(),
    };
    diagnostics.push(expr.span().error("Unsuitable value type", format!("Unsuitable value: {fault}")));
    None
}

pub(super) fn flag(content: &Content, name: &str, diagnostics: &mut Diagnostics) -> Option<bool> {
    constant(content, name, &Type::Bool, diagnostics)?.as_bool()
}

pub(super) fn text(content: &Content, name: &str, diagnostics: &mut Diagnostics) -> Option<String> {
    constant(content, name, &Type::String, diagnostics)?.as_str().map(str::to_owned)
}

/// The expression without the quotes that early Terraform needed. `what` is `keyword` or `reference`.
pub(super) fn unquote(expr: &Expr, what: &str, diagnostics: &mut Diagnostics) -> Expr {
    let Some(bare) = expr.unquoted() else { return expr.clone() };
    let detail = format!(
        "In this context, {what}s are expected literally rather than in quotes. Terraform 0.11 and earlier \
         required quotes, but quoted {what}s are now deprecated and will be removed in a future version of \
         Terraform. Remove the quotes surrounding this {what} to silence this warning."
    );
    diagnostics.push(expr.span().warning(format!("Quoted {what}s are deprecated"), detail));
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
        diagnostics.push(expr.span().error("Invalid expression", NOT_A_TRAVERSAL));
    }
    found
}

/// What the arguments of a body without a schema refer to.
pub(crate) fn argument_references(body: &Body) -> Vec<Traversal> {
    body.attributes(&mut Vec::new()).iter().flat_map(|attribute| attribute.expr.references()).collect()
}

pub(super) fn depends_on(content: &Content, diagnostics: &mut Diagnostics) -> Vec<Traversal> {
    let items = content.get("depends_on").map(|expr| list(expr, diagnostics)).unwrap_or_default();
    items.iter().filter_map(|item| traversal(&unquote(item, "reference", diagnostics), diagnostics)).collect()
}

/// The block of this type, of which there may be one.
pub(super) fn single<'a>(
    content: &'a Content,
    kind: &'a str,
    diagnostics: &mut Diagnostics,
) -> Option<&'a Block> {
    let mut blocks = content.blocks_of(kind);
    let first = blocks.next()?;
    for extra in blocks {
        let earlier = place(&first.span);
        diagnostics.push(if kind == "_" {
            let detail = format!(
                "The special block type \"_\" can be used to force particular arguments to be interpreted \
                 as resource-type-specific rather than as meta-arguments, but each resource block can have \
                 only one such block. The first escaping block was at {earlier}."
            );
            extra.span.error("Duplicate escaping block", detail)
        } else {
            let detail = format!("This resource already has a {kind} block at {earlier}.");
            extra.span.error(format!("Duplicate {kind} block"), detail)
        });
    }
    Some(first)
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

/// Where the name of an argument was written.
pub(super) fn name_span<'a>(content: &'a Content, name: &str) -> Option<&'a Span> {
    content.attributes.iter().find(|attribute| &*attribute.name == name).map(|attribute| &attribute.name_span)
}

#[derive(Debug)]
pub(crate) enum Repetition {
    Single,
    Count(Expr),
    ForEach(Expr),
}

impl Repetition {
    pub(super) fn read(content: &Content, diagnostics: &mut Diagnostics) -> Self {
        let advice = ", only one should be used to be explicit about the number of resources to be created";
        Self::read_with(content, advice, diagnostics)
    }

    /// `advice` ends the error for a block that has both arguments.
    pub(super) fn read_with(content: &Content, advice: &str, diagnostics: &mut Diagnostics) -> Self {
        match (content.get("count"), content.get("for_each")) {
            (None, None) => Self::Single,
            (None, Some(each)) => Self::ForEach(each.clone()),
            (Some(count), None) => Self::Count(count.clone()),
            (Some(count), Some(each)) => {
                let summary = r#"Invalid combination of "count" and "for_each""#;
                let detail =
                    format!("The \"count\" and \"for_each\" meta-arguments are mutually-exclusive{advice}.");
                diagnostics
                    .push(name_span(content, "for_each").unwrap_or(each.span()).error(summary, detail));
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
    pub span: Span,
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
            let detail = "The condition expression must refer to at least one object from elsewhere in the \
                          configuration, or else its result would not be checking anything.";
            diagnostics.push(test.span().error(format!("Invalid {} expression", block.kind), detail));
        }
        Some(Self { test, message, span: block.span.clone() })
    }

    pub fn references(&self) -> impl Iterator<Item = Traversal> + use<> {
        self.test.references().into_iter().chain(self.message.references())
    }
}
