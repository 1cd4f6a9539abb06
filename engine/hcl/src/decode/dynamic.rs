//! The parts of a `dynamic` block.

use std::sync::Arc;

use tfacc_value::{Diagnostic, NestedBlock, Span};

use super::layout::label_count;
use crate::syntax::body::{Block, Body, Shape};
use crate::syntax::expr::Expr;
use crate::syntax::traversal::NOT_A_TRAVERSAL;

pub(super) struct Dynamic {
    pub for_each: Expr,
    pub iterator: Arc<str>,
    pub labels: Vec<Expr>,
    pub content: Arc<Body>,
}

impl Dynamic {
    pub fn read(block: &Block, nested: &NestedBlock, errors: &mut Vec<Diagnostic>) -> Option<Self> {
        let wanted_labels = label_count(nested);
        let required: &[&str] = if wanted_labels == 0 { &["for_each"] } else { &["for_each", "labels"] };
        let shape = Shape { required, optional: &["iterator"], blocks: &[("content", 0)] };
        let parts = block.body.content(&shape, errors);
        let mut refuse = |span: &Span, summary: &str, detail: &str| {
            errors.push(span.error(summary, detail));
            None
        };

        let for_each = parts.get("for_each")?.clone();
        let iterator = match parts.get("iterator") {
            None => block.generated_kind().into(),
            Some(expr) if let Some(name) = expr.keyword() => name,
            Some(expr) if expr.traversal().is_some() => {
                let detail = "Dynamic block iterator must be a single variable name.";
                return refuse(expr.span(), "Invalid dynamic iterator name", detail);
            }
            Some(expr) => return refuse(expr.span(), "Invalid expression", NOT_A_TRAVERSAL),
        };
        let mut labels = Vec::new();
        if let Some(expr) = parts.get("labels") {
            let Some(given) = expr.list() else {
                return refuse(expr.span(), "Invalid expression", "A static list expression is required.");
            };
            let detail =
                format!("Blocks of type {:?} require {wanted_labels} label(s).", block.generated_kind());
            if let Some(extra) = given.get(wanted_labels) {
                return refuse(extra.span(), "Extraneous dynamic block label", &detail);
            }
            if given.len() < wanted_labels {
                return refuse(expr.span(), "Insufficient dynamic block labels", &detail);
            }
            labels = given.to_vec();
        }
        match &parts.blocks[..] {
            [content] => Some(Self { for_each, iterator, labels, content: content.body.clone() }),
            [] => refuse(
                block.body.span(),
                "Missing dynamic content block",
                "A dynamic block must have a nested block of type \"content\" to describe the body of each \
                 generated block.",
            ),
            [_, extra, ..] => refuse(
                &extra.span,
                "Extraneous dynamic content block",
                "Only one nested content block is allowed for each dynamic block.",
            ),
        }
    }
}
