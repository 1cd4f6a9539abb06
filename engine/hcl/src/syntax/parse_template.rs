//! The grammar of quoted strings, heredocs and template files.
//!
//! A template is first read as a flat list of pieces, since strip markers and `<<-` work on that list
//! whatever the directives are. Then the directives are matched up.

use std::vec::IntoIter;

use tfacc_value::{Diagnostic, Span};

use super::expr::{Expr, ExprKind, For, ForNames};
use super::lexer::{Kind, Token};
use super::parser::{Newlines, Parsed, Parser};

enum Piece {
    Text(String),
    Interpolation(Expr),
    If(Expr),
    For { names: ForNames, collection: Expr },
    Closer(Closer),
}

/// A directive that ends a section.
#[derive(Clone, Copy, PartialEq)]
enum Closer {
    Else,
    EndIf,
    EndFor,
}

impl Closer {
    fn keyword(self) -> &'static str {
        match self {
            Self::Else => "else",
            Self::EndIf => "endif",
            Self::EndFor => "endfor",
        }
    }

    fn unexpected(self, span: &Span) -> Box<Diagnostic> {
        let summary = format!("Unexpected {} directive", self.keyword());
        Box::new(span.error(summary, "The template's directives are unbalanced."))
    }
}

type Pieces = IntoIter<(Piece, Span)>;

/// Parses what follows an opening quote or heredoc marker.
pub(super) fn template(parser: &mut Parser, open: Token) -> Parsed<Expr> {
    let close = if open.kind == Kind::OpenQuote { Kind::CloseQuote } else { Kind::CloseHeredoc };
    let mut pieces = pieces(parser, close)?;
    if parser.text(open).starts_with("<<-") {
        dedent(&mut pieces);
    }
    assemble(parser, pieces, parser.since(open))
}

/// Parses all of `text` as a template.
pub(super) fn bare_template(text: &str, origin: &Span) -> Parsed<Expr> {
    let parser = &mut Parser::of_template(text, origin)?;
    let first = parser.peek();
    let pieces = pieces(parser, Kind::End)?;
    assemble(parser, pieces, parser.since(first))
}

/// A quoted string without sequences, as in a block's label.
pub(super) fn quoted_literal(parser: &mut Parser) -> Parsed<String> {
    parser.read();
    let mut text = String::new();
    loop {
        let token = parser.read();
        match token.kind {
            Kind::CloseQuote => return Ok(text),
            Kind::QuotedText => text.push_str(&unescape(parser, token)?),
            Kind::End => return parser.fail("Unterminated string literal", "This string is never closed."),
            _ => {
                let detail = "Template sequences are not allowed in this string.";
                return Err(parser.error(token, "Invalid string literal", detail));
            }
        }
    }
}

fn pieces(parser: &mut Parser, close: Kind) -> Parsed<Vec<(Piece, Span)>> {
    let mut pieces = Vec::new();
    // Whether the last sequence ended with `~}`, and no text has come since.
    let mut strip_next = false;
    loop {
        let token = parser.read();
        let piece = match token.kind {
            kind if kind == close => return Ok(pieces),
            Kind::QuotedText | Kind::RawText => {
                let text = unescape(parser, token)?;
                Piece::Text(if std::mem::take(&mut strip_next) { text.trim_start().to_owned() } else { text })
            }
            Kind::Interpolation | Kind::Directive => {
                if parser.text(token).ends_with('~')
                    && let Some((Piece::Text(text), _)) = pieces.last_mut()
                {
                    text.truncate(text.trim_end().len());
                }
                let (piece, end) =
                    parser.nested(Newlines::Ignored, |parser| sequence(parser, token, close))?;
                strip_next = parser.text(end).starts_with('~');
                piece
            }
            _ => return parser.fail("Unterminated template string", "This string is never closed."),
        };
        pieces.push((piece, parser.since(token)));
    }
}

/// Parses what follows `${` or `%{`, and gives the closing token too.
fn sequence(parser: &mut Parser, open: Token, close: Kind) -> Parsed<(Piece, Token)> {
    let piece = match open.kind {
        Kind::Interpolation => Piece::Interpolation(parser.expression()?),
        _ => directive(parser)?,
    };
    let end = parser.read();
    if end.kind != Kind::SequenceEnd {
        return Err(unclosed_sequence(parser, &piece, open, end, close));
    }
    Ok((piece, end))
}

fn unclosed_sequence(
    parser: &Parser,
    piece: &Piece,
    open: Token,
    found: Token,
    close: Kind,
) -> Box<Diagnostic> {
    let detail = "A closing brace is expected to end the template sequence.";
    let keyword = match piece {
        Piece::If(_) => "if",
        Piece::For { .. } => "for",
        Piece::Closer(closer) => closer.keyword(),
        _ if found.kind == Kind::End || (found.kind == Kind::OpenQuote && close == Kind::CloseQuote) => {
            return parser.error(open, "Unclosed template interpolation sequence", detail);
        }
        _ => return parser.error(found, "Extra characters after interpolation expression", detail),
    };
    parser.error(found, &format!("Extra characters in {keyword} marker"), detail)
}

fn directive(parser: &mut Parser) -> Parsed<Piece> {
    let detail = "One of \"if\", \"else\", \"endif\", \"for\" and \"endfor\" is expected here.";
    let keyword = parser.expect(Kind::Ident, "Invalid template directive", detail)?;
    Ok(match parser.text(keyword) {
        "if" => Piece::If(parser.expression()?),
        "for" => Piece::For {
            names: parser.for_names("Invalid 'for' directive")?,
            collection: parser.expression()?,
        },
        "else" => Piece::Closer(Closer::Else),
        "endif" => Piece::Closer(Closer::EndIf),
        "endfor" => Piece::Closer(Closer::EndFor),
        _ => return Err(parser.error(keyword, "Invalid template control keyword", detail)),
    })
}

fn unescape(parser: &Parser, token: Token) -> Parsed<String> {
    let mut rest = parser.text(token);
    if matches!(rest, "$${" | "%%{") {
        return Ok(rest[1..].to_owned());
    }
    if token.kind == Kind::RawText {
        return Ok(rest.to_owned());
    }
    let mut plain = String::with_capacity(rest.len());
    while let Some((before, after)) = rest.split_once('\\') {
        let Some((character, len)) = escape(after) else {
            let escapes = r#"\n, \r, \t, \", \\, \uNNNN and \UNNNNNNNN"#;
            let detail = format!("The escapes are {escapes}, the last two for a Unicode character.");
            return Err(parser.error(token, "Invalid escape sequence", detail));
        };
        plain.push_str(before);
        plain.push(character);
        rest = &after[len..];
    }
    Ok(plain + rest)
}

/// The character that the text after a backslash stands for, and the length of that text.
fn escape(text: &str) -> Option<(char, usize)> {
    let digits = match text.as_bytes().first()? {
        b'n' => return Some(('\n', 1)),
        b'r' => return Some(('\r', 1)),
        b't' => return Some(('\t', 1)),
        b'"' => return Some(('"', 1)),
        b'\\' => return Some(('\\', 1)),
        b'u' => 4,
        b'U' => 8,
        _ => return None,
    };
    let hex = text.get(1..=digits).filter(|hex| hex.bytes().all(|byte| byte.is_ascii_hexdigit()))?;
    Some((char::from_u32(u32::from_str_radix(hex, 16).ok()?)?, digits + 1))
}

/// Removes the indentation that all lines share. Blank lines neither count nor change, and a line
/// whose break a strip marker took is no line.
fn dedent(pieces: &mut [(Piece, Span)]) {
    let mut indent = usize::MAX;
    let mut lines = Vec::new();
    let mut at_line_start = true;
    for (piece, _) in pieces {
        let ends_line = matches!(piece, Piece::Text(text) if text.ends_with('\n'));
        if at_line_start {
            match piece {
                Piece::Text(text) if ends_line && text.trim_start().is_empty() => {}
                Piece::Text(text) => {
                    indent = indent.min(text.chars().take_while(|c| c.is_whitespace()).count());
                    lines.push(text);
                }
                _ => indent = 0,
            }
        }
        at_line_start = ends_line;
    }
    for line in lines {
        *line = line.chars().skip(indent).collect();
    }
}

fn assemble(parser: &mut Parser, pieces: Vec<(Piece, Span)>, span: Span) -> Parsed<Expr> {
    if let [(Piece::Interpolation(only), _)] = &pieces[..] {
        return Ok(Expr::new(ExprKind::Interpolated(only.clone()), span));
    }
    match section(parser, &mut pieces.into_iter(), &span)? {
        (template, None) => Ok(template),
        (_, Some((closer, span))) => Err(closer.unexpected(&span)),
    }
}

/// Joins pieces up to the end, or up to a directive that closes a section, which it returns too.
fn section(parser: &mut Parser, pieces: &mut Pieces, span: &Span) -> Parsed<(Expr, Option<(Closer, Span)>)> {
    let literal = |text: String| Expr::literal(text.into(), span.clone());
    let mut parts = Vec::new();
    let mut text = String::new();
    let mut closed_by = None;
    while let Some((piece, at)) = pieces.next() {
        let part = match piece {
            Piece::Text(more) => {
                text.push_str(&more);
                continue;
            }
            Piece::Closer(closer) => {
                closed_by = Some((closer, at));
                break;
            }
            Piece::Interpolation(expr) => expr,
            Piece::If(condition) => parser.deeper(|parser| if_directive(parser, condition, pieces, at))?,
            Piece::For { names, collection } => {
                parser.deeper(|parser| for_directive(parser, names, collection, pieces, at))?
            }
        };
        if !text.is_empty() {
            parts.push(literal(std::mem::take(&mut text)));
        }
        parts.push(part);
    }
    if parts.is_empty() {
        return Ok((literal(text), closed_by));
    }
    if !text.is_empty() {
        parts.push(literal(text));
    }
    Ok((Expr::new(ExprKind::Template(parts), span.clone()), closed_by))
}

/// A section that one of `closers` must end, and the one that does.
fn closed_section(
    parser: &mut Parser,
    pieces: &mut Pieces,
    open: &Span,
    closers: &[Closer],
) -> Parsed<(Expr, Closer)> {
    match section(parser, pieces, open)? {
        (body, Some((closer, _))) if closers.contains(&closer) => Ok((body, closer)),
        (_, Some((closer, span))) => Err(closer.unexpected(&span)),
        (_, None) => {
            let detail = format!("This directive has no matching {} directive.", closers[0].keyword());
            Err(Box::new(open.error("Unexpected end of template", detail)))
        }
    }
}

fn if_directive(parser: &mut Parser, condition: Expr, pieces: &mut Pieces, span: Span) -> Parsed<Expr> {
    let (then, closer) = closed_section(parser, pieces, &span, &[Closer::EndIf, Closer::Else])?;
    let otherwise = match closer {
        Closer::Else => closed_section(parser, pieces, &span, &[Closer::EndIf])?.0,
        _ => Expr::literal("".into(), span.clone()),
    };
    Ok(Expr::new(ExprKind::Conditional { arms: vec![(condition, then)], otherwise }, span))
}

fn for_directive(
    parser: &mut Parser,
    names: ForNames,
    collection: Expr,
    pieces: &mut Pieces,
    span: Span,
) -> Parsed<Expr> {
    let (value, _) = closed_section(parser, pieces, &span, &[Closer::EndFor])?;
    let body = For { names, collection, key: None, value, condition: None, group: false };
    let tuple = Expr::new(ExprKind::For(Box::new(body)), span.clone());
    Ok(Expr::new(ExprKind::Joined(tuple), span))
}
