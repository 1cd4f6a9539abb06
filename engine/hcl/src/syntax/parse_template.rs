//! The grammar of quoted strings, heredocs and template files.
//!
//! A template is first read as a flat list of pieces, since strip markers and `<<-` work on that list
//! whatever the directives are. Then the directives are matched up.

use std::vec::IntoIter;

use tfacc_value::{Diagnostic, Span};

use super::expr::{Expr, ExprKind, For, ForNames};
use super::lexer::{Kind, Token};
use super::parse_expr::ForKind;
use super::parser::{Newlines, Parsed, Parser};
use crate::support::place::{end_of, place};
use crate::support::suggest::did_you_mean;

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

    fn unexpected(self, span: &Span, detail: impl Into<String>) -> Box<Diagnostic> {
        let summary = format!("Unexpected {} directive", self.keyword());
        Box::new(span.error(summary, detail))
    }
}

struct Pieces {
    rest: IntoIter<(Piece, Span)>,
    /// Just after the last piece.
    end: Span,
}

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
            Kind::End => {
                let detail = "Unable to find the closing quote mark before the end of the file.";
                return parser.fail("Unterminated string literal", detail);
            }
            _ => {
                let sigil = if token.kind == Kind::Directive { '%' } else { '$' };
                let detail = format!(
                    "Template sequences are not allowed in this string. To include a literal \"{sigil}\", \
                     double it (as \"{sigil}{sigil}\") to escape it."
                );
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
            _ => {
                return parser
                    .fail("Unterminated template string", "No closing marker was found for the string.");
            }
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
    let keyword = match piece {
        Piece::If(_) => "if",
        Piece::For { .. } => "for",
        Piece::Closer(closer) => closer.keyword(),
        _ => return unclosed_interpolation(parser, open, found, close),
    };
    let detail = "Expected a closing brace to end the sequence, but found extra characters.";
    parser.error(found, &format!("Extra characters in {keyword} marker"), detail)
}

fn unclosed_interpolation(parser: &Parser, open: Token, found: Token, close: Kind) -> Box<Diagnostic> {
    const EXTRA: &str = "Extra characters after interpolation expression";
    let unclosed = |end: &str| {
        let detail = format!(
            "There is no closing brace for this interpolation sequence before the end of the {end}. This \
             might be caused by incorrect nesting inside the given expression."
        );
        parser.error(open, "Unclosed template interpolation sequence", detail)
    };
    match found.kind {
        Kind::End => unclosed("file"),
        Kind::OpenQuote if close == Kind::CloseQuote => unclosed("quoted template"),
        Kind::Colon => parser.error(
            found,
            EXTRA,
            "Template interpolation doesn't expect a colon at this location. Did you intend this to be a \
             literal sequence to be processed as part of another language? If so, you can escape it by \
             starting with \"$${\" instead of just \"${\".",
        ),
        _ => parser.error(
            found,
            EXTRA,
            "Expected a closing brace to end the interpolation expression, but found extra \
             characters.\n\nThis can happen when you include interpolation syntax for another language, \
             such as shell scripting, but forget to escape the interpolation start token. If this is an \
             embedded sequence for another language, escape it by starting with \"$${\" instead of just \
             \"${\".",
        ),
    }
}

fn directive(parser: &mut Parser) -> Parsed<Piece> {
    let detail =
        "A template directive keyword (\"if\", \"for\", etc) is expected at the beginning of a %{ sequence.";
    let keyword = parser.expect(Kind::Ident, "Invalid template directive", detail)?;
    Ok(match parser.text(keyword) {
        "if" => Piece::If(parser.expression()?),
        "for" => {
            Piece::For { names: parser.for_names(ForKind::Directive)?, collection: parser.expression()? }
        }
        "else" => Piece::Closer(Closer::Else),
        "endif" => Piece::Closer(Closer::EndIf),
        "endfor" => Piece::Closer(Closer::EndFor),
        other => {
            let hint = did_you_mean(other, ["if", "for", "else", "endif", "endfor"]);
            let detail = format!("{other:?} is not a valid template control keyword.{hint}");
            return Err(parser.error(keyword, "Invalid template control keyword", detail));
        }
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
        let (character, len) = escape(after).map_err(|detail| {
            let start = token.end - after.len() - 1;
            parser.error(Token { start, ..token }, "Invalid escape sequence", detail)
        })?;
        plain.push_str(before);
        plain.push(character);
        rest = &after[len..];
    }
    Ok(plain + rest)
}

/// The character that the text after a backslash stands for, and the length of that text.
fn escape(text: &str) -> Result<(char, usize), String> {
    let selector =
        text.chars().next().ok_or("Backslash must be followed by an escape sequence selector character.")?;
    let (digits, in_words) = match selector {
        'n' => return Ok(('\n', 1)),
        'r' => return Ok(('\r', 1)),
        't' => return Ok(('\t', 1)),
        '"' | '\\' => return Ok((selector, 1)),
        'u' => (4, "four"),
        'U' => (8, "eight"),
        _ => return Err(format!("The symbol \"{selector}\" is not a valid escape sequence selector.")),
    };
    let hex = text.get(1..=digits).filter(|hex| hex.bytes().all(|byte| byte.is_ascii_hexdigit()));
    let Some(code) = hex.and_then(|hex| u32::from_str_radix(hex, 16).ok()) else {
        return Err(format!(
            "The \\{selector} escape sequence must be followed by {in_words} hexadecimal digits."
        ));
    };
    let character =
        char::from_u32(code).ok_or_else(|| format!("Cannot encode character U+{code:04x} in UTF-8."))?;
    Ok((character, digits + 1))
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
    let end = pieces.last().map_or_else(|| span.clone(), |(_, last)| end_of(last));
    match section(parser, &mut Pieces { rest: pieces.into_iter(), end }, &span)? {
        (template, None) => Ok(template),
        (_, Some((closer, span))) => {
            Err(closer.unexpected(&span, "The control directives within this template are unbalanced."))
        }
    }
}

/// Joins pieces up to the end, or up to a directive that closes a section, which it returns too.
fn section(parser: &mut Parser, pieces: &mut Pieces, span: &Span) -> Parsed<(Expr, Option<(Closer, Span)>)> {
    let literal = |text: String| Expr::literal(text.into(), span.clone());
    let mut parts = Vec::new();
    let mut text = String::new();
    let mut closed_by = None;
    while let Some((piece, at)) = pieces.rest.next() {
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
        (_, Some((closer, span))) => Err(closer.unexpected(&span, why_misplaced(closer, closers[0], open))),
        (_, None) => {
            let end = closers[0].keyword();
            let opener = end.trim_start_matches("end");
            let detail = format!(
                "The {opener} directive at {} is missing its corresponding {end} directive.",
                place(open)
            );
            Err(Box::new(pieces.end.error("Unexpected end of template", detail)))
        }
    }
}

fn why_misplaced(found: Closer, wanted: Closer, open: &Span) -> String {
    let open = place(open);
    match (found, wanted) {
        (Closer::Else, Closer::EndFor) => "An else clause is not expected for a for directive.".into(),
        (Closer::Else, _) => format!("Already in the else clause for the if started at {open}."),
        (_, Closer::EndFor) => {
            format!("Expecting an endfor directive corresponding to the for directive at {open}.")
        }
        _ => format!("Expecting an endif directive for the if started at {open}."),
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
