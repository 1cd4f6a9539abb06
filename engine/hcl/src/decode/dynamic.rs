//! The parts of a `dynamic` block.

use std::sync::Arc;

use tfacc_value::{Diagnostic, NestedBlock};

use super::layout::label_count;
use crate::syntax::body::{Block, Body, Shape};
use crate::syntax::expr::Expr;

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
        let mut refuse = |summary: &str, detail: &str| {
            errors.push(block.span.error(summary, detail));
            None
        };

        let for_each = parts.get("for_each")?.clone();
        let iterator = parts.get("iterator").map_or(Some(block.generated_kind().into()), Expr::keyword);
        let Some(iterator) = iterator else {
            return refuse("Invalid dynamic iterator name", "The iterator must be a single variable name.");
        };
        let Some(labels) = parts.get("labels").map_or(Some(&[][..]), Expr::list) else {
            return refuse("Invalid expression", "A static list expression is required for the labels.");
        };
        if labels.len() > wanted_labels {
            return refuse("Extraneous dynamic block label", "There are too many labels.");
        }
        if labels.len() < wanted_labels {
            return refuse("Insufficient dynamic block labels", "A label is missing.");
        }
        match &parts.blocks[..] {
            [content] => {
                Some(Self { for_each, iterator, labels: labels.to_vec(), content: content.body.clone() })
            }
            [] => refuse(
                "Missing dynamic content block",
                "A dynamic block must have a nested block of type \"content\".",
            ),
            _ => refuse(
                "Extraneous dynamic content block",
                "Only one nested content block is allowed for each dynamic block.",
            ),
        }
    }
}
