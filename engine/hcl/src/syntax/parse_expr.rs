//! The grammar of expressions.

use std::sync::Arc;

use tfacc_value::{Number, Span, Type, Value};

use super::expr::{Access, Call, Expr, ExprKind, For, ForNames, Operator, Syntax, UnaryOperator};
use super::lexer::{Kind, Token};
use super::parse_template::template;
use super::parser::{Newlines, Parsed, Parser};

/// The operator and its precedence; higher binds tighter.
fn operator(kind: Kind) -> Option<(Operator, u8)> {
    Some(match kind {
        Kind::Or => (Operator::Or, 0),
        Kind::And => (Operator::And, 1),
        Kind::Equal => (Operator::Equal, 2),
        Kind::NotEqual => (Operator::NotEqual, 2),
        Kind::Less => (Operator::Less, 3),
        Kind::LessOrEqual => (Operator::LessOrEqual, 3),
        Kind::Greater => (Operator::Greater, 3),
        Kind::GreaterOrEqual => (Operator::GreaterOrEqual, 3),
        Kind::Plus => (Operator::Add, 4),
        Kind::Minus => (Operator::Subtract, 4),
        Kind::Star => (Operator::Multiply, 5),
        Kind::Slash => (Operator::Divide, 5),
        Kind::Percent => (Operator::Modulo, 5),
        _ => return None,
    })
}

pub(super) const INVALID_START: &str =
    "Expected the start of an expression, but found an invalid expression token.";

/// Where a `for` stands.
#[derive(Clone, Copy)]
pub(super) enum ForKind {
    Expression,
    Directive,
}

const INVALID_FOR: &str = "Invalid 'for' expression";

impl Parser<'_> {
    /// An expression that reaches from `first` to the token read last.
    fn node(&self, kind: ExprKind, first: Token) -> Expr {
        Expr::new(kind, self.since(first))
    }

    pub fn expression(&mut self) -> Parsed<Expr> {
        let first = self.peek();
        let expr = self.operators(0)?;
        if self.at(Kind::Question) { self.conditional(expr, first) } else { Ok(expr) }
    }

    fn conditional(&mut self, mut last: Expr, first: Token) -> Parsed<Expr> {
        let mut arms = Vec::new();
        while self.eat(Kind::Question) {
            arms.push((last, self.deeper(Self::expression)?));
            let detail =
                "The conditional operator (...?...:...) requires a false expression, delimited by a colon.";
            self.expect(Kind::Colon, "Missing false expression in conditional", detail)?;
            last = self.operators(0)?;
        }
        Ok(self.node(ExprKind::Conditional { arms, otherwise: last }, first))
    }

    /// Operands with the operators between them, down to the precedence `lowest`.
    fn operators(&mut self, lowest: u8) -> Parsed<Expr> {
        let first = self.peek();
        let mut left = self.operand()?;
        while let Some((_, level)) = operator(self.peek().kind).filter(|(_, level)| *level >= lowest) {
            left = self.chain(left, level, first)?;
        }
        Ok(left)
    }

    /// `left`, and the operators of one precedence that follow it.
    fn chain(&mut self, left: Expr, level: u8, first: Token) -> Parsed<Expr> {
        let mut rest = Vec::new();
        while let Some((operator, _)) = operator(self.peek().kind).filter(|(_, found)| *found == level) {
            self.read();
            rest.push((operator, self.deeper(|parser| parser.operators(level + 1))?));
        }
        Ok(self.node(ExprKind::Binary { first: left, rest }, first))
    }

    fn operand(&mut self) -> Parsed<Expr> {
        let first = self.read();
        let base = match first.kind {
            Kind::OpenParen => self.nested(Newlines::Ignored, |parser| parser.parenthesized(first)),
            Kind::Number => self.number(first),
            Kind::Ident if self.at(Kind::OpenParen) || self.at(Kind::DoubleColon) => self.call(first),
            Kind::Ident => Ok(self.name(first)),
            Kind::OpenQuote | Kind::OpenHeredoc => template(self, first),
            Kind::Minus | Kind::Bang => self.unary(first),
            Kind::OpenBracket | Kind::OpenBrace if self.at_keyword("for") => {
                self.nested(Newlines::Ignored, |parser| parser.for_expression(first))
            }
            Kind::OpenBracket => self.nested(Newlines::Ignored, |parser| parser.tuple(first)),
            Kind::OpenBrace => self.nested(Newlines::Count, |parser| parser.object(first)),
            Kind::End => Err(self.error(
                first,
                "Missing expression",
                "Expected the start of an expression, but found the end of the file.",
            )),
            _ => Err(self.error(first, "Invalid expression", INVALID_START)),
        };
        self.accessed(base?, first)
    }

    fn accessed(&mut self, base: Expr, first: Token) -> Parsed<Expr> {
        let steps = self.steps()?;
        Ok(if steps.is_empty() { base } else { self.node(ExprKind::Access { base, steps }, first) })
    }

    fn parenthesized(&mut self, open: Token) -> Parsed<Expr> {
        let inner = self.expression()?;
        self.expect(
            Kind::CloseParen,
            "Unbalanced parentheses",
            "Expected a closing parenthesis to terminate the expression.",
        )?;
        Ok(self.node(ExprKind::Parenthesized(inner), open))
    }

    fn unary(&mut self, sign: Token) -> Parsed<Expr> {
        let operand = self.deeper(Self::operand)?;
        let operator = if sign.kind == Kind::Minus { UnaryOperator::Negate } else { UnaryOperator::Not };
        Ok(self.node(ExprKind::Unary { operator, operand }, sign))
    }

    fn number(&self, token: Token) -> Parsed<Expr> {
        match self.text(token).parse::<Number>() {
            Ok(number) => Ok(Expr::literal(number.into(), self.span(token))),
            Err(_) => {
                let detail = "Failed to recognize the value of this number literal.";
                Err(self.error(token, "Invalid number literal", detail))
            }
        }
    }

    fn name(&self, token: Token) -> Expr {
        let kind = match self.text(token) {
            "true" => ExprKind::Literal(true.into()),
            "false" => ExprKind::Literal(false.into()),
            "null" => ExprKind::Literal(Value::null(Type::Dynamic)),
            name => ExprKind::Variable(name.into()),
        };
        Expr::new(kind, self.span(token))
    }

    fn steps(&mut self) -> Parsed<Vec<Access>> {
        let mut steps = Vec::new();
        loop {
            let first = self.peek();
            steps.push(match first.kind {
                Kind::Dot if self.at_pair(Kind::Dot, Kind::Star) => self.attribute_splat(first)?,
                Kind::Dot => self.dotted("proper index syntax")?,
                Kind::OpenBracket => self.bracketed()?,
                _ => return Ok(steps),
            });
        }
    }

    /// `proper_syntax` is what an error advises in place of `a.0.1`.
    fn dotted(&mut self, proper_syntax: &str) -> Parsed<Access> {
        let dot = self.read();
        let token = self.read();
        match token.kind {
            Kind::Ident => Ok(Access::Attribute(self.text(token).into(), self.since(dot))),
            Kind::Number if self.text(token).contains('.') => {
                let (first, second) = self.text(token).split_once('.').unwrap_or_default();
                let detail = format!(
                    "When using the legacy index syntax, chaining two indexes together is not permitted. Use \
                     the {proper_syntax} instead, like [{first}][{second}]."
                );
                Err(self.error(token, "Invalid legacy index syntax", detail))
            }
            Kind::Number => Ok(Access::Index(self.number(token)?, self.since(dot))),
            Kind::Star => {
                let detail =
                    "A splat expression (*) cannot be used inside another attribute-only splat expression.";
                Err(self.error(token, "Nested splat expression not allowed", detail))
            }
            _ => {
                Err(self.error(token, "Invalid attribute name", "An attribute name is required after a dot."))
            }
        }
    }

    /// `.*` takes only the dotted steps after it; an index in brackets applies to its result.
    fn attribute_splat(&mut self, dot: Token) -> Parsed<Access> {
        self.read();
        self.read();
        let span = self.since(dot);
        let mut each = Vec::new();
        while self.at(Kind::Dot) {
            each.push(self.dotted("proper index syntax with a full splat expression [*]")?);
        }
        Ok(Access::Splat(each, span))
    }

    fn bracketed(&mut self) -> Parsed<Access> {
        let open = self.read();
        if self.eat(Kind::Star) {
            let detail = "The star for a full splat operator must be immediately followed by a closing \
                          bracket (\"]\").";
            self.close_bracket("Missing close bracket on splat index", detail)?;
            let span = self.since(open);
            return Ok(Access::Splat(self.deeper(Self::steps)?, span));
        }
        self.nested(Newlines::Ignored, |parser| {
            let key = parser.expression()?;
            let detail = "The index operator must end with a closing bracket (\"]\").";
            parser.close_bracket("Missing close bracket on index", detail)?;
            Ok(Access::Index(key, parser.since(open)))
        })
    }

    /// Without the bracket here, Terraform points at the next that it finds.
    fn close_bracket(&mut self, summary: &str, detail: &str) -> Parsed<()> {
        if self.eat(Kind::CloseBracket) {
            return Ok(());
        }
        let mut open = 1;
        while !self.at(Kind::End) {
            open += usize::from(self.at(Kind::OpenBracket));
            open -= usize::from(self.at(Kind::CloseBracket));
            if open == 0 {
                break;
            }
            self.read();
        }
        self.fail(summary, detail)
    }

    fn call(&mut self, first: Token) -> Parsed<Expr> {
        let mut call = self.call_head(first)?;
        self.nested(Newlines::Ignored, |parser| {
            while !parser.eat(Kind::CloseParen) {
                call.arguments.push(parser.expression()?);
                call.expand_last = parser.after_argument(first)?;
            }
            Ok(())
        })?;
        Ok(self.node(ExprKind::Call(call), first))
    }

    fn call_head(&mut self, first: Token) -> Parsed<Box<Call>> {
        let mut name = self.text(first).to_owned();
        while self.eat(Kind::DoubleColon) {
            let detail =
                "Function scope resolution symbol :: must be followed by a function name in this scope.";
            let part = self.expect(Kind::Ident, "Missing function name", detail)?;
            name.extend(["::", self.text(part)]);
        }
        let name_span = self.since(first);
        self.expect(
            Kind::OpenParen,
            "Missing open parenthesis",
            "Function selector must be followed by an open parenthesis to begin the function call.",
        )?;
        Ok(Box::new(Call { name, name_span, arguments: Vec::new(), expand_last: false }))
    }

    /// Reads the separator, and says whether the argument is expanded.
    fn after_argument(&mut self, name: Token) -> Parsed<bool> {
        let separator = self.peek();
        let expanded = self.eat(Kind::Ellipsis);
        match self.peek().kind {
            Kind::CloseParen => Ok(expanded),
            _ if expanded => {
                let detail = "An expanded function argument (with ...) must be immediately followed by \
                              closing parentheses.";
                Err(self.error(separator, "Missing closing parenthesis", detail))
            }
            Kind::End => {
                let detail = "There is no closing parenthesis for this function call before the end of the \
                              file. This may be caused by incorrect parenthesis nesting elsewhere in this \
                              file.";
                Err(self.error(name, "Unterminated function call", detail))
            }
            _ => {
                let detail = "A comma is required to separate each function argument from the next.";
                self.expect(Kind::Comma, "Missing argument separator", detail)?;
                Ok(false)
            }
        }
    }

    fn tuple(&mut self, open: Token) -> Parsed<Expr> {
        let mut items = Vec::new();
        while !self.eat(Kind::CloseBracket) {
            items.push(self.expression()?);
            if self.at(Kind::End) {
                let summary = "Unterminated tuple constructor expression";
                let detail = "There is no corresponding closing bracket before the end of the file. This \
                              may be caused by incorrect bracket nesting elsewhere in this file.";
                return Err(self.error(open, summary, detail));
            }
            if !self.at(Kind::CloseBracket) {
                self.expect(
                    Kind::Comma,
                    "Missing item separator",
                    "Expected a comma to mark the beginning of the next item.",
                )?;
            }
        }
        Ok(self.node(ExprKind::Tuple(items), open))
    }

    fn object(&mut self, open: Token) -> Parsed<Expr> {
        let mut items = Vec::new();
        while !self.eat(Kind::CloseBrace) {
            if !self.eat(Kind::Newline) {
                let key = self.object_key(open)?;
                items.push((key, self.expression()?));
                self.after_object_item(open)?;
            }
        }
        Ok(self.node(ExprKind::Object { items, syntax: Syntax::Native }, open))
    }

    fn object_key(&mut self, open: Token) -> Parsed<Expr> {
        let first = self.peek();
        let mut key = self.expression()?;
        if first.kind != Kind::OpenParen {
            key = self.node(ExprKind::BareKey(key), first);
        }
        if self.eat(Kind::Assign) || self.eat(Kind::Colon) {
            return Ok(key);
        }
        let detail = "Expected an equals sign (\"=\") to mark the beginning of the attribute value.";
        match self.peek().kind {
            Kind::Newline | Kind::Comma => self.fail(
                "Missing attribute value",
                "Expected an attribute value, introduced by an equals sign (\"=\").",
            ),
            Kind::Ident => {
                let advice = "If you intended to given an attribute name containing periods or spaces, write \
                              the name in quotes to create a string literal.";
                self.fail("Missing key/value separator", format!("{detail} {advice}"))
            }
            Kind::End => self.after_object_item(open).map(|()| key),
            _ => self.fail("Missing key/value separator", detail),
        }
    }

    fn after_object_item(&mut self, open: Token) -> Parsed<()> {
        if self.at(Kind::End) {
            let detail = "There is no corresponding closing brace before the end of the file. This may be \
                          caused by incorrect brace nesting elsewhere in this file.";
            Err(self.error(open, "Unterminated object constructor expression", detail))
        } else if self.at(Kind::CloseBrace) || self.eat(Kind::Comma) || self.eat(Kind::Newline) {
            Ok(())
        } else {
            self.fail(
                "Missing attribute separator",
                "Expected a newline or comma to mark the beginning of the next attribute.",
            )
        }
    }

    /// Reads `k, v in`, which follows `for` in expressions and templates alike.
    pub fn for_names(&mut self, kind: ForKind) -> Parsed<ForNames> {
        let (summary, noun, keyword) = match kind {
            ForKind::Expression => {
                (INVALID_FOR, "expression", "the 'in' keyword after its name declarations")
            }
            ForKind::Directive => ("Invalid 'for' directive", "directive", "'in' keyword after names"),
        };
        let name = |parser: &mut Self, wanted: &str| {
            let token = parser.expect(Kind::Ident, summary, &format!("For {noun} requires {wanted}."))?;
            Parsed::Ok(Arc::<str>::from(parser.text(token)))
        };
        let first = name(self, "variable name after 'for'")?;
        let names = if self.eat(Kind::Comma) {
            ForNames { key: Some(first), value: name(self, "value variable name after comma")? }
        } else {
            ForNames { key: None, value: first }
        };
        if !self.at_keyword("in") {
            return self.fail(summary, format!("For {noun} requires {keyword}."));
        }
        self.read();
        Ok(names)
    }

    fn for_expression(&mut self, open: Token) -> Parsed<Expr> {
        self.read();
        let names = self.for_names(ForKind::Expression)?;
        let collection = self.expression()?;
        self.expect(
            Kind::Colon,
            INVALID_FOR,
            "For expression requires a colon after the collection expression.",
        )?;
        let mut key = None;
        let mut value = self.expression()?;
        if self.eat(Kind::FatArrow) {
            key = Some(value);
            value = self.expression()?;
        }
        let ellipsis = self.peek();
        let group = self.eat(Kind::Ellipsis);
        let condition =
            if self.at_keyword("if") && self.eat(Kind::Ident) { Some(self.expression()?) } else { None };
        self.end_for(open, ellipsis, Box::new(For { names, collection, key, value, condition, group }))
    }

    fn end_for(&mut self, open: Token, ellipsis: Token, body: Box<For>) -> Parsed<Expr> {
        let object = open.kind == Kind::OpenBrace;
        let close = if object { Kind::CloseBrace } else { Kind::CloseBracket };
        self.expect(close, INVALID_FOR, "Extra characters after the end of the 'for' expression.")?;
        let fault = |span: &Span, detail| Err(Box::new(span.error(INVALID_FOR, detail)));
        match (object, &body.key) {
            (true, None) => fault(body.value.span(), "Key expression is required when building an object."),
            (false, Some(key)) => fault(key.span(), "Key expression is not valid when building a tuple."),
            (false, None) if body.group => {
                fault(&self.span(ellipsis), "Grouping ellipsis (...) cannot be used when building a tuple.")
            }
            _ => Ok(self.node(ExprKind::For(body), open)),
        }
    }
}
