//! The grammar of expressions.

use std::sync::Arc;

use tfacc_value::{Number, Type, Value};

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
            let detail = "The conditional operator (...?...:...) needs a colon and a false expression.";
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
            Kind::End => {
                Err(self.error(first, "Missing expression", "The file ends where a value should start."))
            }
            Kind::Less if self.at(Kind::Less) => {
                let detail =
                    "A heredoc starts with <<NAME, after which its line holds nothing, not even a space.";
                Err(self.error(first, "Invalid expression", detail))
            }
            _ => Err(self.error(first, "Invalid expression", "An expression cannot start with this.")),
        };
        self.accessed(base?, first)
    }

    fn accessed(&mut self, base: Expr, first: Token) -> Parsed<Expr> {
        let steps = self.steps()?;
        Ok(if steps.is_empty() { base } else { self.node(ExprKind::Access { base, steps }, first) })
    }

    fn parenthesized(&mut self, open: Token) -> Parsed<Expr> {
        let inner = self.expression()?;
        self.expect(Kind::CloseParen, "Unbalanced parentheses", "A closing parenthesis is expected here.")?;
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
            Err(error) => {
                Err(self.error(token, "Invalid number literal", format!("This is no number: {error}.")))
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
                Kind::Dot => self.dotted()?,
                Kind::OpenBracket => self.bracketed()?,
                _ => return Ok(steps),
            });
        }
    }

    fn dotted(&mut self) -> Parsed<Access> {
        let dot = self.read();
        let token = self.read();
        match token.kind {
            Kind::Ident => Ok(Access::Attribute(self.text(token).into(), self.since(dot))),
            Kind::Number if self.text(token).contains('.') => {
                let detail = "Two indexes cannot follow each other after dots. Write them in brackets.";
                Err(self.error(token, "Invalid legacy index syntax", detail))
            }
            Kind::Number => Ok(Access::Index(self.number(token)?, self.since(dot))),
            Kind::Star => {
                let detail = "A splat (.*) cannot be used inside another attribute-only splat.";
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
            each.push(self.dotted()?);
        }
        Ok(Access::Splat(each, span))
    }

    fn bracketed(&mut self) -> Parsed<Access> {
        let open = self.read();
        if self.eat(Kind::Star) {
            let detail = "The star of a splat must be followed by a closing bracket.";
            self.expect(Kind::CloseBracket, "Missing close bracket on splat index", detail)?;
            let span = self.since(open);
            return Ok(Access::Splat(self.deeper(Self::steps)?, span));
        }
        self.nested(Newlines::Ignored, |parser| {
            let key = parser.expression()?;
            parser.expect(
                Kind::CloseBracket,
                "Missing close bracket on index",
                "An index must end with \"]\".",
            )?;
            Ok(Access::Index(key, parser.since(open)))
        })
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
            let part = self.expect(Kind::Ident, "Missing function name", "A name must follow \"::\".")?;
            name.extend(["::", self.text(part)]);
        }
        let name_span = self.since(first);
        self.expect(
            Kind::OpenParen,
            "Missing open parenthesis",
            "A function's name must be followed by \"(\".",
        )?;
        Ok(Box::new(Call { name, name_span, arguments: Vec::new(), expand_last: false }))
    }

    /// Reads the separator, and says whether the argument is expanded.
    fn after_argument(&mut self, name: Token) -> Parsed<bool> {
        let expanded = self.eat(Kind::Ellipsis);
        match self.peek().kind {
            Kind::CloseParen => Ok(expanded),
            _ if expanded => {
                self.fail("Missing closing parenthesis", "An expanded argument (with ...) must be the last.")
            }
            Kind::End => {
                Err(self.error(name, "Unterminated function call", "This call has no closing \")\"."))
            }
            _ => {
                self.expect(Kind::Comma, "Missing argument separator", "A comma is expected here.")?;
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
                return Err(self.error(open, summary, "This bracket is never closed."));
            }
            if !self.at(Kind::CloseBracket) {
                self.expect(
                    Kind::Comma,
                    "Missing item separator",
                    "A comma is expected before the next item.",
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
        let detail = "An equals sign (\"=\") and the attribute's value are expected here.";
        match self.peek().kind {
            Kind::Newline | Kind::Comma => self.fail("Missing attribute value", detail),
            Kind::End => self.after_object_item(open).map(|()| key),
            _ => self.fail("Missing key/value separator", detail),
        }
    }

    fn after_object_item(&mut self, open: Token) -> Parsed<()> {
        if self.at(Kind::End) {
            Err(self.error(open, "Unterminated object constructor expression", "This brace is never closed."))
        } else if self.at(Kind::CloseBrace) || self.eat(Kind::Comma) || self.eat(Kind::Newline) {
            Ok(())
        } else {
            self.fail(
                "Missing attribute separator",
                "A newline or a comma is expected before the next attribute.",
            )
        }
    }

    /// Reads `k, v in`, which follows `for` in expressions and templates alike.
    pub fn for_names(&mut self, summary: &str) -> Parsed<ForNames> {
        let name = |parser: &mut Self| {
            let token = parser.expect(Kind::Ident, summary, "The name of a variable is expected here.")?;
            Parsed::Ok(Arc::<str>::from(parser.text(token)))
        };
        let first = name(self)?;
        let names = if self.eat(Kind::Comma) {
            ForNames { key: Some(first), value: name(self)? }
        } else {
            ForNames { key: None, value: first }
        };
        if !self.at_keyword("in") {
            return self.fail(summary, "The keyword 'in' is expected after the names of the variables.");
        }
        self.read();
        Ok(names)
    }

    fn for_expression(&mut self, open: Token) -> Parsed<Expr> {
        self.read();
        let names = self.for_names(INVALID_FOR)?;
        let collection = self.expression()?;
        self.expect(Kind::Colon, INVALID_FOR, "A colon is expected after the collection.")?;
        let mut key = None;
        let mut value = self.expression()?;
        if self.eat(Kind::FatArrow) {
            key = Some(value);
            value = self.expression()?;
        }
        let group = self.eat(Kind::Ellipsis);
        let condition =
            if self.at_keyword("if") && self.eat(Kind::Ident) { Some(self.expression()?) } else { None };
        self.end_for(open, Box::new(For { names, collection, key, value, condition, group }))
    }

    fn end_for(&mut self, open: Token, body: Box<For>) -> Parsed<Expr> {
        let object = open.kind == Kind::OpenBrace;
        let close = if object { Kind::CloseBrace } else { Kind::CloseBracket };
        self.expect(close, INVALID_FOR, "There are extra characters after the end of the 'for' expression.")?;
        let fault = match (object, &body.key) {
            (true, None) => "Key expression is required when building an object.",
            (false, Some(_)) => "Key expression is not valid when building a tuple.",
            (false, None) if body.group => "Grouping ellipsis (...) cannot be used when building a tuple.",
            _ => return Ok(self.node(ExprKind::For(body), open)),
        };
        Err(Box::new(self.since(open).error(INVALID_FOR, fault)))
    }
}
