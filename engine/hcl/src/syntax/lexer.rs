//! Splits native syntax into tokens. A stack of modes stands in for recursion, so any input is safe.

use unicode_ident::{is_xid_continue, is_xid_start};

use crate::support::limits::MAX_TOKENS;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Ident,
    Number,
    Newline,
    OpenBrace,
    CloseBrace,
    OpenBracket,
    CloseBracket,
    OpenParen,
    CloseParen,
    OpenQuote,
    CloseQuote,
    OpenHeredoc,
    CloseHeredoc,
    /// Text in quotes, where a backslash starts an escape.
    QuotedText,
    /// At most one line of a heredoc or template file.
    RawText,
    Interpolation,
    Directive,
    SequenceEnd,
    Star,
    Slash,
    Plus,
    Minus,
    Percent,
    Assign,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    And,
    Or,
    Bang,
    Dot,
    Comma,
    Colon,
    DoubleColon,
    Question,
    Ellipsis,
    FatArrow,
    /// A line break between quotes.
    QuotedNewline,
    Invalid,
    End,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token {
    pub kind: Kind,
    pub start: usize,
    pub end: usize,
}

#[derive(Clone, Copy)]
enum Mode<'a> {
    /// `braces` counts the open ones, to tell the end of an object from the end of a `${` sequence.
    Code {
        braces: usize,
    },
    Quoted,
    Heredoc {
        marker: &'a str,
        line_start: bool,
    },
    Bare,
}

const OPERATORS: [(&str, Kind); 27] = [
    ("...", Kind::Ellipsis),
    ("==", Kind::Equal),
    ("!=", Kind::NotEqual),
    ("<=", Kind::LessOrEqual),
    (">=", Kind::GreaterOrEqual),
    ("&&", Kind::And),
    ("||", Kind::Or),
    ("::", Kind::DoubleColon),
    ("=>", Kind::FatArrow),
    ("=", Kind::Assign),
    (".", Kind::Dot),
    (",", Kind::Comma),
    ("[", Kind::OpenBracket),
    ("]", Kind::CloseBracket),
    ("(", Kind::OpenParen),
    (")", Kind::CloseParen),
    ("*", Kind::Star),
    ("/", Kind::Slash),
    ("+", Kind::Plus),
    ("-", Kind::Minus),
    ("%", Kind::Percent),
    ("<", Kind::Less),
    (">", Kind::Greater),
    ("!", Kind::Bang),
    (":", Kind::Colon),
    ("?", Kind::Question),
    ("\r\n", Kind::Newline),
];

/// The tokens of a file or an expression. The last is always [`Kind::End`].
pub(super) fn tokenize_code(text: &str) -> Vec<Token> {
    tokenize(text, Mode::Code { braces: 0 })
}

/// The tokens of a template that has no quotes around it.
pub(super) fn tokenize_template(text: &str) -> Vec<Token> {
    tokenize(text, Mode::Bare)
}

/// Stops once it has more tokens than the limit.
fn tokenize<'a>(text: &'a str, first: Mode<'a>) -> Vec<Token> {
    let at = if text.starts_with('\u{feff}') { '\u{feff}'.len_utf8() } else { 0 };
    let mut lexer = Lexer { text, at, mode: first, outer: Vec::new(), tokens: Vec::new() };
    while lexer.at < text.len() && lexer.tokens.len() <= MAX_TOKENS {
        match lexer.mode {
            Mode::Code { braces } => lexer.code(braces),
            Mode::Quoted => lexer.quoted(),
            Mode::Heredoc { marker, line_start } => lexer.heredoc(marker, line_start),
            Mode::Bare => lexer.raw_text(),
        }
    }
    lexer.emit(Kind::End, 0);
    lexer.tokens
}

/// The offset of the first `wanted` that is part of a token.
pub(crate) fn find_outside_comments(text: &str, wanted: char) -> Option<usize> {
    tokenize_code(text)
        .iter()
        .find_map(|token| Some(token.start + text[token.start..token.end].find(wanted)?))
}

/// Whether `name` can be written without quotes, as an argument or after a dot.
pub fn is_identifier(name: &str) -> bool {
    !name.is_empty() && identifier_len(name) == name.len()
}

fn identifier_len(text: &str) -> usize {
    if !text.starts_with(|c| c == '_' || is_xid_start(c)) {
        return 0;
    }
    text.find(|c| c != '-' && !is_xid_continue(c)).unwrap_or(text.len())
}

/// A number takes every digit, dot and exponent that follows, but never ends in a dot.
fn number_len(text: &[u8]) -> usize {
    let mut at = 0;
    let mut len = 0;
    loop {
        match text[at..] {
            [b'.', ..] => {
                at += 1;
                continue;
            }
            [b'0'..=b'9', ..] => at += 1,
            [b'e' | b'E', b'0'..=b'9', ..] => at += 2,
            [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => at += 3,
            _ => return len,
        }
        len = at;
    }
}

/// The marker and the length of `<<MARKER` with its line break.
fn heredoc_opening(text: &str) -> Option<(&str, usize)> {
    let named = text.strip_prefix("<<-").or_else(|| text.strip_prefix("<<"))?;
    let (marker, after) = named.split_at(identifier_len(named));
    let body = after.strip_prefix('\n').or_else(|| after.strip_prefix("\r\n"))?;
    (!marker.is_empty()).then_some((marker, text.len() - body.len()))
}

struct Lexer<'a> {
    text: &'a str,
    at: usize,
    mode: Mode<'a>,
    outer: Vec<Mode<'a>>,
    tokens: Vec<Token>,
}

impl<'a> Lexer<'a> {
    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn emit(&mut self, kind: Kind, len: usize) {
        self.tokens.push(Token { kind, start: self.at, end: self.at + len });
        self.at += len;
    }

    fn enter(&mut self, mode: Mode<'a>, kind: Kind, len: usize) {
        self.emit(kind, len);
        self.outer.push(std::mem::replace(&mut self.mode, mode));
    }

    fn leave(&mut self, kind: Kind, len: usize) {
        self.emit(kind, len);
        self.mode = self.outer.pop().unwrap_or(self.mode);
    }

    fn code(&mut self, braces: usize) {
        let rest = self.rest();
        let ends_sequence = braces == 0 && !self.outer.is_empty();
        match rest.as_bytes() {
            [b' ' | b'\t', ..] => self.at += 1,
            [b'\n', ..] => self.emit(Kind::Newline, 1),
            [b'#', ..] | [b'/', b'/', ..] => self.at += rest.find('\n').unwrap_or(rest.len()),
            [b'/', b'*', ..] => match rest[2..].find("*/") {
                Some(len) => self.at += len + 4,
                None => self.emit(Kind::Invalid, rest.len()),
            },
            [b'0'..=b'9', ..] => self.emit(Kind::Number, number_len(rest.as_bytes())),
            [b'"', ..] => self.enter(Mode::Quoted, Kind::OpenQuote, 1),
            [b'{', ..] => {
                self.mode = Mode::Code { braces: braces + 1 };
                self.emit(Kind::OpenBrace, 1);
            }
            [b'}', ..] if ends_sequence => self.leave(Kind::SequenceEnd, 1),
            [b'~', b'}', ..] if ends_sequence => self.leave(Kind::SequenceEnd, 2),
            [b'}', ..] => {
                self.mode = Mode::Code { braces: braces.saturating_sub(1) };
                self.emit(Kind::CloseBrace, 1);
            }
            _ => self.word_or_operator(rest),
        }
    }

    fn word_or_operator(&mut self, rest: &'a str) {
        if let len @ 1.. = identifier_len(rest) {
            self.emit(Kind::Ident, len);
        } else if let Some((marker, len)) = heredoc_opening(rest) {
            self.enter(Mode::Heredoc { marker, line_start: true }, Kind::OpenHeredoc, len);
        } else if let Some((text, kind)) = OPERATORS.iter().find(|(text, _)| rest.starts_with(text)) {
            self.emit(*kind, text.len());
        } else {
            self.emit(Kind::Invalid, rest.chars().next().map_or(1, char::len_utf8));
        }
    }

    /// Reads whatever starts with `$` or `%`: a sequence, an escaped sequence, or the plain character.
    /// Tells whether there was any.
    fn sigil(&mut self, text: Kind) -> bool {
        match self.rest().as_bytes() {
            [sigil @ (b'$' | b'%'), b'{', after @ ..] => {
                let kind = if *sigil == b'$' { Kind::Interpolation } else { Kind::Directive };
                self.enter(Mode::Code { braces: 0 }, kind, if after.starts_with(b"~") { 3 } else { 2 });
            }
            [b'$', b'$', b'{', ..] | [b'%', b'%', b'{', ..] => self.emit(text, 3),
            [b'$' | b'%', ..] => self.emit(text, 1),
            _ => return false,
        }
        true
    }

    fn quoted(&mut self) {
        let rest = self.rest().as_bytes();
        match rest[0] {
            b'"' => self.leave(Kind::CloseQuote, 1),
            b'\r' | b'\n' => self.emit(Kind::QuotedNewline, 1),
            _ if self.sigil(Kind::QuotedText) => {}
            _ => {
                let mut len = 0;
                loop {
                    match rest[len..] {
                        [] | [b'"' | b'\r' | b'\n' | b'$' | b'%', ..] => break,
                        [b'\\', b'"' | b'\\', ..] => len += 2,
                        _ => len += 1,
                    }
                }
                self.emit(Kind::QuotedText, len);
            }
        }
    }

    fn heredoc(&mut self, marker: &'a str, line_start: bool) {
        if line_start
            && let Some((line, _)) = self.rest().split_once('\n')
            && line.trim() == marker
        {
            return self.leave(Kind::CloseHeredoc, line.strip_suffix('\r').unwrap_or(line).len());
        }
        self.mode = Mode::Heredoc { marker, line_start: false };
        self.raw_text();
        if self.text[..self.at].ends_with('\n') {
            self.mode = Mode::Heredoc { marker, line_start: true };
        }
    }

    fn raw_text(&mut self) {
        if !self.sigil(Kind::RawText) {
            let rest = self.rest();
            let end = rest.find(['$', '%', '\n']).unwrap_or(rest.len());
            self.emit(Kind::RawText, end + usize::from(rest[end..].starts_with('\n')));
        }
    }
}
