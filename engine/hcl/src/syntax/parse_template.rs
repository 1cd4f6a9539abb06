//! The grammar of quoted strings, heredocs and template files.
//!
//! A template is first read as a flat list of pieces, since strip markers and `<<-` work on that list
//! whatever the directives are. Then the directives are matched up.

use std::sync::Arc;
use std::vec::IntoIter;

use tfacc_value::{Diagnostic, Span};

use super::expr::{Expr, ExprKind, For};
use super::lexer::{Kind, Token};
use super::parser::{Parsed, Parser};

enum Piece {
    Text(String),
    Interpolation(Expr),
    If(Expr),
    For { names: (Option<Arc<str>>, Arc<str>), collection: Expr },
    Closer(&'static str),
}

type Pieces = IntoIter<(Piece, Span)>;

impl Parser<'_> {
    /// Parses what follows an opening quote or heredoc marker.
    pub fn template(&mut self, open: Token) -> Parsed<Expr> {
        let close = if open.kind == Kind::OpenQuote { Kind::CloseQuote } else { Kind::CloseHeredoc };
        let mut pieces = self.pieces(close)?;
        if self.text(open).starts_with("<<-") {
            dedent(&mut pieces);
        }
        self.assemble(pieces, self.since(open))
    }

    /// Parses the whole text as a template.
    pub fn bare_template(&mut self) -> Parsed<Expr> {
        let first = self.peek();
        let pieces = self.pieces(Kind::End)?;
        self.assemble(pieces, self.since(first))
    }

    /// A quoted string without sequences, as in a block's label.
    pub fn quoted_literal(&mut self) -> Parsed<String> {
        self.read();
        let mut text = String::new();
        loop {
            let token = self.read();
            match token.kind {
                Kind::CloseQuote => return Ok(text),
                Kind::QuotedText => text.push_str(&self.unescape(token)?),
                Kind::End => return self.fail("Unterminated string literal", "This string is never closed."),
                _ => {
                    let detail = "Template sequences are not allowed in this string.";
                    return Err(self.error(token, "Invalid string literal", detail));
                }
            }
        }
    }

    fn pieces(&mut self, close: Kind) -> Parsed<Vec<(Piece, Span)>> {
        let mut pieces = Vec::new();
        let mut strip_next = false;
        loop {
            let token = self.read();
            let piece = match token.kind {
                kind if kind == close => return Ok(pieces),
                Kind::QuotedText | Kind::RawText => {
                    self.text_piece(token, std::mem::take(&mut strip_next))?
                }
                Kind::Interpolation | Kind::Directive => {
                    if let (true, Some((Piece::Text(text), _))) =
                        (self.text(token).ends_with('~'), pieces.last_mut())
                    {
                        text.truncate(text.trim_end().len());
                    }
                    self.nested(false, |p| p.sequence(token, close, &mut strip_next))?
                }
                _ => return self.fail("Unterminated template string", "This string is never closed."),
            };
            pieces.push((piece, self.since(token)));
        }
    }

    fn text_piece(&self, token: Token, strip: bool) -> Parsed<Piece> {
        let text = self.unescape(token)?;
        Ok(Piece::Text(if strip { text.trim_start().to_owned() } else { text }))
    }

    fn sequence(&mut self, open: Token, close: Kind, strip_next: &mut bool) -> Parsed<Piece> {
        let piece = match open.kind {
            Kind::Interpolation => Piece::Interpolation(self.expression()?),
            _ => self.directive()?,
        };
        let end = self.read();
        if end.kind != Kind::SequenceEnd {
            return Err(self.unclosed_sequence(&piece, open, end, close));
        }
        *strip_next = self.text(end).starts_with('~');
        Ok(piece)
    }

    fn unclosed_sequence(&self, piece: &Piece, open: Token, found: Token, close: Kind) -> Box<Diagnostic> {
        let detail = "A closing brace is expected to end the template sequence.";
        let keyword = match piece {
            Piece::If(_) => "if",
            Piece::For { .. } => "for",
            Piece::Closer(keyword) => keyword,
            _ if found.kind == Kind::End || (found.kind == Kind::OpenQuote && close == Kind::CloseQuote) => {
                return self.error(open, "Unclosed template interpolation sequence", detail);
            }
            _ => return self.error(found, "Extra characters after interpolation expression", detail),
        };
        self.error(found, &format!("Extra characters in {keyword} marker"), detail)
    }

    fn directive(&mut self) -> Parsed<Piece> {
        let detail = "One of \"if\", \"else\", \"endif\", \"for\" and \"endfor\" is expected here.";
        let keyword = self.expect(Kind::Ident, "Invalid template directive", detail)?;
        Ok(match self.text(keyword) {
            "if" => Piece::If(self.expression()?),
            "for" => Piece::For {
                names: self.for_names("Invalid 'for' directive")?,
                collection: self.expression()?,
            },
            "else" => Piece::Closer("else"),
            "endif" => Piece::Closer("endif"),
            "endfor" => Piece::Closer("endfor"),
            _ => return Err(self.error(keyword, "Invalid template control keyword", detail)),
        })
    }

    fn unescape(&self, token: Token) -> Parsed<String> {
        let text = self.text(token);
        if matches!(text, "$${" | "%%{") {
            return Ok(text[1..].to_owned());
        }
        if token.kind == Kind::RawText {
            return Ok(text.to_owned());
        }
        let (mut plain, mut rest) = (String::with_capacity(text.len()), text);
        while let Some((before, after)) = rest.split_once('\\') {
            let (character, len) = escape(after).ok_or_else(|| {
                let detail = r#"The escapes are \n, \r, \t, \", \\, \uNNNN and \UNNNNNNNN, the last two for a Unicode character."#;
                self.error(token, "Invalid escape sequence", detail)
            })?;
            plain.push_str(before);
            plain.push(character);
            rest = &after[len..];
        }
        Ok(plain + rest)
    }

    fn assemble(&mut self, pieces: Vec<(Piece, Span)>, span: Span) -> Parsed<Expr> {
        if let [(Piece::Interpolation(only), _)] = &pieces[..] {
            return Ok(Expr::new(ExprKind::Interpolated(only.clone()), span));
        }
        match self.section(&mut pieces.into_iter(), &span)? {
            (template, None) => Ok(template),
            (_, Some((keyword, span))) => Err(unexpected(keyword, &span)),
        }
    }

    /// Joins pieces up to the end, or up to a directive that closes a section, which it returns too.
    fn section(&mut self, pieces: &mut Pieces, span: &Span) -> Parsed<(Expr, Option<(&'static str, Span)>)> {
        let (mut parts, mut text, mut closer) = (Vec::new(), String::new(), None);
        let literal = |text: String| Expr::literal(text.into(), span.clone());
        while let Some((piece, at)) = pieces.next() {
            let part = match piece {
                Piece::Text(more) => {
                    text.push_str(&more);
                    continue;
                }
                Piece::Closer(keyword) => {
                    closer = Some((keyword, at));
                    break;
                }
                Piece::Interpolation(expr) => expr,
                Piece::If(condition) => self.deeper(|p| p.if_directive(condition, pieces, at))?,
                Piece::For { names: (key_name, value_name), collection } => {
                    let (value, _) = self.deeper(|p| p.closed_section(pieces, &at, &["endfor"]))?;
                    let body = For {
                        key_name,
                        value_name,
                        collection,
                        key: None,
                        value,
                        condition: None,
                        group: false,
                    };
                    Expr::new(ExprKind::Joined(Expr::new(ExprKind::For(Box::new(body)), at.clone())), at)
                }
            };
            parts.extend((!text.is_empty()).then(|| literal(std::mem::take(&mut text))));
            parts.push(part);
        }
        if parts.is_empty() {
            return Ok((literal(text), closer));
        }
        parts.extend((!text.is_empty()).then(|| literal(text)));
        Ok((Expr::new(ExprKind::Template(parts), span.clone()), closer))
    }

    fn closed_section(
        &mut self,
        pieces: &mut Pieces,
        open: &Span,
        closers: &[&str],
    ) -> Parsed<(Expr, &'static str)> {
        match self.section(pieces, open)? {
            (body, Some((keyword, _))) if closers.contains(&keyword) => Ok((body, keyword)),
            (_, Some((keyword, span))) => Err(unexpected(keyword, &span)),
            (_, None) => {
                let detail = format!("This directive has no matching {} directive.", closers[0]);
                Err(Box::new(open.error("Unexpected end of template", detail)))
            }
        }
    }

    fn if_directive(&mut self, condition: Expr, pieces: &mut Pieces, span: Span) -> Parsed<Expr> {
        let (then, closer) = self.closed_section(pieces, &span, &["endif", "else"])?;
        let otherwise = match closer {
            "else" => self.closed_section(pieces, &span, &["endif"])?.0,
            _ => Expr::literal("".into(), span.clone()),
        };
        Ok(Expr::new(ExprKind::Conditional { arms: vec![(condition, then)], otherwise }, span))
    }
}

fn unexpected(keyword: &str, span: &Span) -> Box<Diagnostic> {
    Box::new(
        span.error(format!("Unexpected {keyword} directive"), "The template's directives are unbalanced."),
    )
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
    let (mut indent, mut line_start, mut lines) = (usize::MAX, true, Vec::new());
    for (piece, _) in pieces {
        let starts_line =
            std::mem::replace(&mut line_start, matches!(piece, Piece::Text(text) if text.ends_with('\n')));
        match piece {
            _ if !starts_line => {}
            Piece::Text(text) if line_start && text.trim_start().is_empty() => {}
            Piece::Text(text) => {
                indent = indent.min(text.chars().take_while(|c| c.is_whitespace()).count());
                lines.push(text);
            }
            _ => indent = 0,
        }
    }
    for line in lines {
        *line = line.chars().skip(indent).collect();
    }
}
