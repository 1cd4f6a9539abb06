//! The JSON syntax. A document is parsed as one expression; which of its properties are blocks is
//! settled later, by the schema that a body is read with.

use std::sync::Arc;

use tfacc_value::{Diagnostic, Number, Span, Type, Value};

use super::body::{Attribute, Block, Body, Label};
use super::expr::{Expr, ExprKind, Syntax};
use super::parse_template::bare_template;
use super::parser::Parsed;
use crate::support::limits::{MAX_NESTING, MAX_TOKENS, too_deep, too_long};

pub(super) fn parse(file: &Span) -> Parsed<Body> {
    let text = file.text();
    let at = text.len() - text.trim_start_matches('\u{feff}').len();
    let mut reader = Reader { file, text, at, tokens: 0 };
    let root = reader.value(0)?;
    if reader.peek().is_some() {
        return reader.fail("Extraneous data after value", "Extra characters appear after the JSON value.");
    }
    if !matches!(root.kind(), ExprKind::Object { .. } | ExprKind::Tuple(_)) {
        let detail = "The root value of a JSON configuration must be an object or an array of objects.";
        return Err(Box::new(root.span().error("Root value must be object", detail)));
    }
    body(&root)
}

/// The properties of an object, or of each object in an array.
fn properties(value: &Expr) -> Parsed<Vec<(Label, &Expr)>> {
    let mut found = Vec::new();
    for object in one_or_many(value) {
        let ExprKind::Object { items, .. } = object.kind() else {
            let detail =
                "A JSON object is required here, to hold a block's labels, arguments or child blocks.";
            return Err(Box::new(object.span().error("Incorrect JSON value type", detail)));
        };
        for (key, value) in items {
            if let ExprKind::JsonString { text, .. } = key.kind() {
                found.push((Label { text: text.clone(), span: key.span().clone() }, value));
            }
        }
    }
    Ok(found)
}

/// The items of an array, nothing for null, and otherwise the value itself.
fn one_or_many(value: &Expr) -> &[Expr] {
    match value.kind() {
        ExprKind::Tuple(items) => items,
        ExprKind::Literal(value) if value.is_null() => &[],
        _ => std::slice::from_ref(value),
    }
}

fn body(value: &Expr) -> Parsed<Body> {
    let mut body = Body::empty(value.span().slice(0..1));
    body.syntax = Syntax::Json;
    // A property named "//" is a comment.
    let arguments = properties(value)?.into_iter().filter(|(name, _)| &*name.text != "//");
    body.attributes = arguments
        .map(|(name, expr)| Attribute { name: name.text, name_span: name.span, expr: expr.clone() })
        .collect();
    Ok(body)
}

/// Reads a property as blocks that have `wanted` labels each.
pub(super) fn blocks(property: &Attribute, wanted: usize, found: &mut Vec<Block>) -> Parsed<()> {
    unpack(property, &property.expr, wanted, &mut Vec::new(), found)
}

fn unpack(
    property: &Attribute,
    value: &Expr,
    wanted: usize,
    labels: &mut Vec<Label>,
    found: &mut Vec<Block>,
) -> Parsed<()> {
    if labels.len() < wanted {
        let labelled = properties(value)?;
        if labelled.is_empty() {
            let detail = "At least one property is required here, whose name is the block's label.";
            return Err(Box::new(value.span().error("Missing block label", detail)));
        }
        for (label, inner) in labelled {
            labels.push(label);
            unpack(property, inner, wanted, labels, found)?;
            labels.pop();
        }
        return Ok(());
    }
    for value in one_or_many(value) {
        let span = labels.last().map_or(&property.name_span, |label| &label.span).clone();
        found.push(Block {
            kind: property.name.clone(),
            labels: labels.clone(),
            span,
            body: Arc::new(body(value)?),
        });
    }
    Ok(())
}

struct Reader<'a> {
    file: &'a Span,
    text: &'a str,
    at: usize,
    tokens: usize,
}

impl Reader<'_> {
    fn peek(&mut self) -> Option<u8> {
        let rest = self.text[self.at..].trim_start_matches([' ', '\t', '\r', '\n']);
        self.at = self.text.len() - rest.len();
        rest.bytes().next()
    }

    fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.at += usize::from(found);
        found
    }

    fn here(&self) -> Span {
        self.file.slice(self.at..self.at + 1)
    }

    fn fail<T>(&self, summary: &str, detail: &str) -> Parsed<T> {
        Err(Box::new(self.here().error(summary, detail)))
    }

    fn value(&mut self, depth: usize) -> Parsed<Expr> {
        let first = self.peek();
        let start = self.at;
        if depth == MAX_NESTING {
            return Err(Box::new(too_deep(&self.here())));
        }
        // The value, and the punctuation after it.
        self.tokens += 2;
        if self.tokens > MAX_TOKENS {
            return Err(Box::new(too_long(&self.file.slice(0..0))));
        }
        let kind = match first {
            Some(b'{') => self.object(depth),
            Some(b'[') => self.array(depth),
            Some(b'"') => self.string(),
            Some(b'-' | b'+' | b'.' | b'0'..=b'9') => self.number(),
            Some(b'a'..=b'z' | b'A'..=b'Z') => self.keyword(),
            Some(b'}') => self.fail("Missing JSON value", "A JSON value is expected here."),
            Some(b']') => self.fail("Missing array element value", "A JSON value is expected here."),
            Some(_) => self.fail("Invalid start of value", "A JSON value cannot start with this."),
            None => self.fail("Missing value", "The JSON data ends too early."),
        };
        Ok(Expr::new(kind?, self.file.slice(start..self.at)))
    }

    fn object(&mut self, depth: usize) -> Parsed<ExprKind> {
        self.at += 1;
        let mut items = Vec::new();
        while !self.eat(b'}') {
            let key = self.value(depth + 1)?;
            self.after_key(&key)?;
            items.push((key, self.value(depth + 1)?));
            match self.peek() {
                Some(b'}') => {}
                Some(b',') => self.comma(b'}', "Trailing comma in object")?,
                Some(b']') => return self.fail("Mismatched braces", "An object must end with a brace."),
                Some(_) => {
                    return self.fail("Missing attribute seperator comma", "A comma is expected here.");
                }
                None => return self.fail("Unclosed object", "This object has no closing brace."),
            }
        }
        Ok(ExprKind::Object { items, syntax: Syntax::Json })
    }

    fn after_key(&mut self, key: &Expr) -> Parsed<()> {
        if !matches!(key.kind(), ExprKind::JsonString { .. }) {
            return Err(Box::new(
                key.span().error("Invalid object property name", "A name must be a string."),
            ));
        }
        if self.eat(b':') {
            return Ok(());
        }
        match self.peek() {
            Some(b'}' | b',') => self.fail("Missing object value", "A property must have a value."),
            _ => self.fail("Missing property value colon", "A colon must follow a property's name."),
        }
    }

    fn array(&mut self, depth: usize) -> Parsed<ExprKind> {
        self.at += 1;
        let mut items = Vec::new();
        while !self.eat(b']') {
            items.push(self.value(depth + 1)?);
            match self.peek() {
                Some(b']') => {}
                Some(b',') => self.comma(b']', "Trailing comma in array")?,
                Some(b':') => return self.fail("Invalid array value", "A colon has no place in an array."),
                Some(b'}') => return self.fail("Mismatched brackets", "An array must end with a bracket."),
                Some(_) => {
                    return self.fail("Missing attribute seperator comma", "A comma is expected here.");
                }
                None => return self.fail("Unclosed object", "This array has no closing bracket."),
            }
        }
        Ok(ExprKind::Tuple(items))
    }

    fn comma(&mut self, close: u8, summary: &str) -> Parsed<()> {
        self.at += 1;
        if self.peek() == Some(close) {
            self.fail(summary, "JSON allows no comma after the last item.")
        } else {
            Ok(())
        }
    }

    fn take(&mut self, len: usize) -> Span {
        let span = self.file.slice(self.at..self.at + len);
        self.at = span.range().end;
        span
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> Span {
        let rest = &self.text[self.at..];
        self.take(rest.find(|c| !wanted(c)).unwrap_or(rest.len()))
    }

    fn keyword(&mut self) -> Parsed<ExprKind> {
        let word = self.take_while(|c| c.is_ascii_alphabetic() || c == '_');
        Ok(ExprKind::Literal(match word.text() {
            "true" => true.into(),
            "false" => false.into(),
            "null" => Value::null(Type::Dynamic),
            _ => {
                return Err(Box::new(
                    word.error("Invalid JSON keyword", "The keywords are true, false and null."),
                ));
            }
        }))
    }

    fn number(&mut self) -> Parsed<ExprKind> {
        let digits = self.take_while(|c| c.is_ascii_digit() || "+-.eE".contains(c));
        let invalid = |reason: String| {
            Box::new(digits.error("Invalid JSON number", format!("This is no number: {reason}.")))
        };
        serde_json::from_str::<&serde_json::value::RawValue>(digits.text())
            .map_err(|error| invalid(error.to_string()))?;
        let number = digits.text().parse::<Number>().map_err(|error| invalid(error.to_string()))?;
        Ok(ExprKind::Literal(number.into()))
    }

    fn string(&mut self) -> Parsed<ExprKind> {
        let rest = &self.text.as_bytes()[self.at..];
        let mut len = 1;
        while len < rest.len() && !matches!(rest[len], b'"' | b'\n') {
            len += if rest[len] == b'\\' { 2 } else { 1 };
        }
        let quoted = self.take(rest.len().min(len + 1));
        let text: String = serde_json::from_str(quoted.text()).map_err(|error| -> Box<Diagnostic> {
            Box::new(quoted.error("Invalid JSON string", format!("This string is malformed: {error}.")))
        })?;
        let template = bare_template(&text, &quoted);
        Ok(ExprKind::JsonString { text: text.into(), template })
    }
}
