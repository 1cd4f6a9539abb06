//! The token cursor that the native parsers share, and the grammar of bodies.

use std::collections::HashMap;
use std::sync::Arc;

use tfacc_value::{Diagnostic, Span};

use super::body::{Attribute, Block, Body, Label};
use super::expr::Expr;
use super::lexer::{Kind, Token, tokenize_code, tokenize_template};
use super::parse_expr::INVALID_START;
use super::parse_template::quoted_literal;
use crate::support::limits::{MAX_NESTING, MAX_TOKENS, too_deep, too_long};
use crate::support::place::place;

pub(crate) type Parsed<T> = Result<T, Box<Diagnostic>>;

/// Line breaks end arguments and object items, and mean nothing within brackets.
#[derive(Clone, Copy)]
pub(super) enum Newlines {
    Count,
    Ignored,
}

pub(super) struct Parser<'a> {
    text: &'a str,
    /// Where `text` is. Text that came out of a JSON string has no positions of its own.
    origin: &'a Span,
    tokens: Vec<Token>,
    next: usize,
    newlines: Newlines,
    depth: usize,
}

impl<'a> Parser<'a> {
    /// A parser of a file or an expression.
    pub fn of_code(text: &'a str, origin: &'a Span) -> Parsed<Self> {
        Self::new(text, origin, tokenize_code(text))
    }

    pub fn of_template(text: &'a str, origin: &'a Span) -> Parsed<Self> {
        Self::new(text, origin, tokenize_template(text))
    }

    /// A character that is no token is the first error, as in Terraform.
    fn new(text: &'a str, origin: &'a Span, tokens: Vec<Token>) -> Parsed<Self> {
        if tokens.len() > MAX_TOKENS + 1 {
            return Err(Box::new(too_long(&origin.slice(0..0))));
        }
        let parser = Parser { text, origin, tokens, next: 0, newlines: Newlines::Count, depth: 0 };
        match parser.tokens.iter().find(|token| matches!(token.kind, Kind::Invalid | Kind::QuotedNewline)) {
            Some(&token) => Err(parser.invalid_token(token)),
            None => Ok(parser),
        }
    }

    fn invalid_token(&self, token: Token) -> Box<Diagnostic> {
        let character = |detail: &str| self.error(token, "Invalid character", detail);
        let bitwise = |hint: &str| {
            self.error(token, "Unsupported operator", format!("Bitwise operators are not supported.{hint}"))
        };
        match self.text(token) {
            _ if token.kind == Kind::QuotedNewline => self.error(
                token,
                "Invalid multi-line string",
                "Quoted strings may not be split over multiple lines. To produce a multi-line string, \
                 either use the \\n escape to represent a newline character or use the \"heredoc\" \
                 multi-line template syntax.",
            ),
            "&" => bitwise(" Did you mean boolean AND (\"&&\")?"),
            "|" => bitwise(" Did you mean boolean OR (\"||\")?"),
            "~" => bitwise(" Did you mean boolean NOT (\"!\")?"),
            "^" => bitwise(""),
            ";" => character(
                "The \";\" character is not valid. Use newlines to separate arguments and blocks, and \
                 commas to separate items in collection values.",
            ),
            "`" => character(
                "The \"`\" character is not valid. To create a multi-line string, use the \"heredoc\" \
                 syntax, like \"<<EOT\".",
            ),
            "'" => character("Single quotes are not valid. Use double quotes (\") to enclose strings."),
            "“" | "”" => character(
                "\"Curly quotes\" are not valid here. These can sometimes be inadvertently introduced when \
                 sharing code via documents or discussion forums. It might help to replace the character \
                 with a \"straight quote\".",
            ),
            text if text.starts_with("/*") => self.error(token, "Invalid expression", INVALID_START),
            _ => character("This character is not used within the language."),
        }
    }

    pub fn text(&self, token: Token) -> &'a str {
        &self.text[token.start..token.end]
    }

    pub fn span(&self, token: Token) -> Span {
        if std::ptr::eq(self.text, self.origin.text()) {
            self.origin.slice(token.start..token.end)
        } else {
            self.origin.clone()
        }
    }

    /// From the start of `first` to the end of the token read last.
    pub fn since(&self, first: Token) -> Span {
        let end = self.tokens[self.next.saturating_sub(1)].end.max(first.end);
        self.span(Token { end, ..first })
    }

    pub fn error(&self, token: Token, summary: &str, detail: impl Into<String>) -> Box<Diagnostic> {
        Box::new(self.span(token).error(summary, detail))
    }

    /// Fails at the next token.
    pub fn fail<T>(&self, summary: &str, detail: impl Into<String>) -> Parsed<T> {
        Err(self.error(self.peek(), summary, detail))
    }

    /// The position of the next token.
    fn position(&self, newlines: Newlines) -> usize {
        match newlines {
            Newlines::Count => self.next,
            Newlines::Ignored => {
                self.next
                    + self.tokens[self.next..].iter().take_while(|token| token.kind == Kind::Newline).count()
            }
        }
    }

    pub fn peek(&self) -> Token {
        self.tokens[self.position(self.newlines)]
    }

    pub fn at(&self, kind: Kind) -> bool {
        self.peek().kind == kind
    }

    /// Whether the next token after any line breaks is this word.
    pub fn at_keyword(&self, word: &str) -> bool {
        let token = self.tokens[self.position(Newlines::Ignored)];
        token.kind == Kind::Ident && self.text(token) == word
    }

    /// Whether the next tokens are these, with no line break between them.
    pub fn at_pair(&self, first: Kind, second: Kind) -> bool {
        let ahead = &self.tokens[self.position(self.newlines)..];
        matches!(ahead, [a, b, ..] if a.kind == first && b.kind == second)
    }

    pub fn read(&mut self) -> Token {
        let position = self.position(self.newlines);
        self.next = (position + 1).min(self.tokens.len() - 1);
        self.tokens[position]
    }

    /// Reads the next token if it is of this kind, and tells whether it was.
    pub fn eat(&mut self, kind: Kind) -> bool {
        let found = self.at(kind);
        if found {
            self.read();
        }
        found
    }

    pub fn expect(&mut self, kind: Kind, summary: &str, detail: &str) -> Parsed<Token> {
        if self.at(kind) { Ok(self.read()) } else { self.fail(summary, detail) }
    }

    /// Parses one level further in.
    pub fn nested<T>(&mut self, newlines: Newlines, inner: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth == MAX_NESTING {
            return Err(Box::new(too_deep(&self.span(self.peek()))));
        }
        let outer = std::mem::replace(&mut self.newlines, newlines);
        self.depth += 1;
        let result = inner(self);
        self.depth -= 1;
        self.newlines = outer;
        result
    }

    /// Parses one level further in, where line breaks mean what they mean here.
    pub fn deeper<T>(&mut self, inner: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.nested(self.newlines, inner)
    }

    /// Parses up to the end of the file, or up to the brace that closes `open`.
    pub fn body(&mut self, open: Option<Token>) -> Parsed<Body> {
        let first = open.unwrap_or(self.peek());
        let mut body = Body::empty(self.span(first));
        let mut seen = HashMap::new();
        loop {
            let token = self.read();
            match token.kind {
                Kind::Newline => {}
                Kind::CloseBrace if open.is_some() => return Ok(body),
                Kind::End if open.is_none() => return Ok(body),
                Kind::Ident if self.eat(Kind::Assign) => {
                    if let Some(earlier) = seen.insert(self.text(token), token) {
                        return Err(self.redefined(token, earlier));
                    }
                    body.attributes.push(self.attribute(token)?);
                    self.end_of_argument()?;
                }
                Kind::Ident => body.blocks.push(self.block(token)?),
                _ => return Err(self.not_an_item(token, first)),
            }
        }
    }

    fn redefined(&self, name: Token, earlier: Token) -> Box<Diagnostic> {
        let detail = format!(
            "The argument {:?} was already set at {}. Each argument may be set only once.",
            self.text(name),
            place(&self.span(earlier))
        );
        self.error(name, "Attribute redefined", detail)
    }

    fn not_an_item(&self, token: Token, open: Token) -> Box<Diagnostic> {
        match token.kind {
            Kind::End => self.error(
                open,
                "Unclosed configuration block",
                "There is no closing brace for this block before the end of the file. This may be caused by \
                 incorrect brace nesting elsewhere in this file.",
            ),
            Kind::OpenQuote => {
                self.error(token, "Invalid argument name", "Argument names must not be quoted.")
            }
            _ => self.error(token, "Argument or block definition required", ITEM_REQUIRED),
        }
    }

    fn not_an_argument(&self, name: Token) -> Box<Diagnostic> {
        let detail = format!(
            "{ITEM_REQUIRED} To set an argument, use the equals sign \"=\" to introduce the argument value."
        );
        self.error(name, "Argument or block definition required", detail)
    }

    fn attribute(&mut self, name: Token) -> Parsed<Attribute> {
        Ok(Attribute { name: self.text(name).into(), name_span: self.span(name), expr: self.expression()? })
    }

    fn end_of_argument(&self) -> Parsed<()> {
        match self.peek().kind {
            Kind::Newline | Kind::End => Ok(()),
            Kind::Comma => self.fail(
                "Unexpected comma after argument",
                "Argument definitions must be separated by newlines, not commas. An argument definition \
                 must end with a newline.",
            ),
            _ => {
                self.fail("Missing newline after argument", "An argument definition must end with a newline.")
            }
        }
    }

    fn block(&mut self, kind: Token) -> Parsed<Block> {
        if !matches!(self.peek().kind, Kind::OpenQuote | Kind::OpenBrace | Kind::Ident) {
            return Err(self.not_an_argument(kind));
        }
        let labels = self.labels()?;
        let span = self.since(kind);
        let open = self.read();
        let body = match self.peek().kind {
            Kind::Newline | Kind::End | Kind::CloseBrace => {
                self.nested(Newlines::Count, |parser| parser.body(Some(open)))?
            }
            _ => self.one_line_body(open)?,
        };
        if !matches!(self.peek().kind, Kind::Newline | Kind::End) {
            return self.fail(
                "Missing newline after block definition",
                "A block definition must end with a newline.",
            );
        }
        Ok(Block { kind: self.text(kind).into(), labels, span, body: Arc::new(body) })
    }

    fn labels(&mut self) -> Parsed<Vec<Label>> {
        let mut labels = Vec::new();
        loop {
            let token = self.peek();
            let text = match token.kind {
                Kind::OpenBrace => return Ok(labels),
                Kind::OpenQuote => quoted_literal(self)?.into(),
                Kind::Ident => {
                    self.read();
                    self.text(token).into()
                }
                other => return self.fail("Invalid block definition", why_no_label(other)),
            };
            labels.push(Label { text, span: self.since(token) });
        }
    }

    fn one_line_body(&mut self, open: Token) -> Parsed<Body> {
        let name = self.expect(Kind::Ident, "Argument or block definition required", ITEM_REQUIRED)?;
        match self.read().kind {
            Kind::Assign => {}
            Kind::OpenQuote | Kind::OpenBrace | Kind::Ident => {
                let detail = format!(
                    "A single-line block definition can contain only a single argument. If you meant to \
                     define argument {:?}, use an equals sign to assign it a value. To define a nested \
                     block, place it on a line of its own within its parent block.",
                    self.text(name)
                );
                return Err(self.error(name, "Argument definition required", detail));
            }
            _ => return Err(self.not_an_argument(name)),
        }
        let mut body = Body::empty(self.span(open));
        body.attributes.push(self.attribute(name)?);
        if self.at(Kind::End) {
            return Err(self.not_an_item(self.peek(), open));
        }
        let detail = why_not_closed(self.peek().kind);
        self.expect(Kind::CloseBrace, "Invalid single-argument block definition", detail)?;
        Ok(body)
    }
}

const ITEM_REQUIRED: &str = "An argument or block definition is required here.";

fn why_no_label(found: Kind) -> &'static str {
    match found {
        Kind::Assign => {
            "The equals sign \"=\" indicates an argument definition, and must not be used when defining a \
             block."
        }
        Kind::Newline => {
            "A block definition must have block content delimited by \"{\" and \"}\", starting on the same \
             line as the block header."
        }
        _ => "Either a quoted string block label or an opening brace (\"{\") is expected here.",
    }
}

/// Of a block that starts its argument on the line of its brace.
fn why_not_closed(found: Kind) -> &'static str {
    match found {
        Kind::Comma => {
            "Single-line block syntax can include only one argument definition. To define multiple \
             arguments, use the multi-line block syntax with one argument definition per line."
        }
        Kind::Newline => {
            "An argument definition on the same line as its containing block creates a single-line block \
             definition, which must also be closed on the same line. Place the block's closing brace \
             immediately after the argument definition."
        }
        _ => {
            "A single-line block definition must end with a closing brace immediately after its single \
             argument definition."
        }
    }
}

/// Parses `text`, which lies at `origin`, as one expression.
pub(super) fn parse_embedded(text: &str, origin: &Span) -> Parsed<Expr> {
    Parser::of_code(text, origin)?.nested(Newlines::Ignored, |parser| {
        let expr = parser.expression()?;
        let detail = "An expression was successfully parsed, but extra characters were found after it.";
        parser.expect(Kind::End, "Extra characters after expression", detail)?;
        Ok(expr)
    })
}
