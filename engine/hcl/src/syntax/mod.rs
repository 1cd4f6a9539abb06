//! Text to syntax trees.

pub(crate) mod body;
pub(crate) mod expr;
mod inspect;
mod json;
pub(crate) mod lexer;
mod parse_expr;
mod parse_template;
mod parser;
pub(crate) mod source;
pub(crate) mod traversal;

use std::path::Path;

use tfacc_value::{Diagnostic, Diagnostics, Span};

use self::body::Body;
use self::expr::Expr;
use self::lexer::Kind;
use self::parser::{Parsed, Parser};
use crate::syntax::source::{decode, read_limited, whole};

impl Body {
    /// Reads and parses a file. `name` is what diagnostics call it.
    pub fn read(path: &Path, name: &str) -> Result<Body, Diagnostics> {
        let bytes = read_limited(path).map_err(|error| {
            Diagnostic::error("Failed to read file", format!("The file {name:?} could not be read: {error}."))
        })?;
        Self::parse(name, &decode(name, bytes).map_err(|error| *error)?)
    }

    /// Parses the text of a file: as JSON if `name` ends in `.json`, else as native syntax.
    pub fn parse(name: &str, text: &str) -> Result<Body, Diagnostics> {
        let file = whole(name, text);
        let native = || Parser::run(file.text(), &file, false, |parser| parser.body(None));
        let body = if name.ends_with(".json") { json::parse(&file) } else { native() };
        body.map_err(|error| (*error).into())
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
        Parser::run(file.text(), &file, true, Parser::bare_template)
    }
}

fn parse_embedded(text: &str, origin: &Span) -> Parsed<Expr> {
    Parser::run(text, origin, false, |parser| {
        parser.nested(false, |parser| {
            let expr = parser.expression()?;
            parser.expect(
                Kind::End,
                "Extra characters after expression",
                "The expression should end here.",
            )?;
            Ok(expr)
        })
    })
}
