//! Text to syntax trees.

pub(crate) mod body;
pub(crate) mod expr;
mod json;
pub(crate) mod lexer;
pub(crate) mod outline;
mod parse_expr;
mod parse_template;
mod parser;
mod references;
pub(crate) mod source;
pub(crate) mod traversal;
