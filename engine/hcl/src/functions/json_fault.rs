//! What is wrong with a text that is not JSON, in the words of Go's decoder.

/// The caller has checked how deep the text nests.
pub(super) fn first_fault(text: &str) -> String {
    let mut reader = Reader { rest: text.as_bytes() };
    reader.value().err().unwrap_or_else(|| "extraneous data after JSON object".into())
}

type Read<T = ()> = Result<T, String>;

fn invalid<T>(byte: u8, context: &str) -> Read<T> {
    let shown = match byte {
        b'"' => "\"".into(),
        ..b' ' | b'\'' | b'\\' => byte.escape_ascii().to_string(),
        _ => char::from(byte).to_string(),
    };
    Err(format!("invalid character '{shown}' {context}").trim_end().into())
}

struct Reader<'a> {
    rest: &'a [u8],
}

impl Reader<'_> {
    /// The first byte of the next token, which stays unread.
    fn peek_token(&mut self) -> Read<u8> {
        self.skip(|byte| b" \t\r\n".contains(byte));
        self.rest.first().copied().ok_or_else(|| "EOF".into())
    }

    /// The next byte within a token.
    fn take(&mut self) -> Read<u8> {
        self.rest.split_off_first().copied().ok_or_else(|| "unexpected EOF".into())
    }

    fn skip(&mut self, is_skipped: fn(&u8) -> bool) {
        let count = self.rest.iter().take_while(|byte| is_skipped(byte)).count();
        self.rest = &self.rest[count..];
    }

    fn eat(&mut self, any_of: &[u8]) -> bool {
        let found = self.rest.first().is_some_and(|byte| any_of.contains(byte));
        self.rest = &self.rest[usize::from(found)..];
        found
    }

    fn expect(&mut self, is_allowed: impl Fn(&u8) -> bool, context: &str) -> Read {
        let byte = self.take()?;
        if is_allowed(&byte) { Ok(()) } else { invalid(byte, context) }
    }

    fn value(&mut self) -> Read {
        match self.peek_token()? {
            b'{' => self.object(),
            b'[' => self.array(),
            b'"' => self.string(),
            b't' => self.word("true"),
            b'f' => self.word("false"),
            b'n' => self.word("null"),
            b'-' | b'0'..=b'9' => self.number(),
            other => invalid(other, "looking for beginning of value"),
        }
    }

    /// Reads a comma or `close`, and tells whether more items follow.
    fn has_more(&mut self, close: u8, context: &str) -> Read<bool> {
        let byte = self.peek_token()?;
        if self.eat(&[b',', close]) { Ok(byte == b',') } else { invalid(byte, context) }
    }

    fn array(&mut self) -> Read {
        self.take()?;
        self.peek_token()?;
        let mut has_more = !self.eat(b"]");
        while has_more {
            self.value()?;
            has_more = self.has_more(b']', "after array element")?;
        }
        Ok(())
    }

    fn object(&mut self) -> Read {
        self.take()?;
        self.peek_token()?;
        let mut has_more = !self.eat(b"}");
        let mut context = "";
        while has_more {
            match self.peek_token()? {
                b'"' => self.string()?,
                other => return invalid(other, context),
            }
            self.peek_token()?;
            self.expect(|byte| *byte == b':', "after object key")?;
            self.value()?;
            has_more = self.has_more(b'}', "after object key:value pair")?;
            context = "looking for beginning of object key string";
        }
        Ok(())
    }

    fn string(&mut self) -> Read {
        self.take()?;
        loop {
            match self.take()? {
                b'"' => return Ok(()),
                b'\\' if self.eat(b"u") => {
                    for _ in 0..4 {
                        self.expect(u8::is_ascii_hexdigit, "in \\u hexadecimal character escape")?;
                    }
                }
                b'\\' => self.expect(|byte| b"bfnrt\\/\"".contains(byte), "in string escape code")?,
                control @ ..b' ' => return invalid(control, "in string literal"),
                _ => {}
            }
        }
    }

    fn word(&mut self, word: &str) -> Read {
        for letter in word.bytes() {
            let context = format!("in literal {word} (expecting '{}')", char::from(letter));
            self.expect(|byte| *byte == letter, &context)?;
        }
        Ok(())
    }

    fn digits(&mut self, context: &str) -> Read {
        self.expect(u8::is_ascii_digit, context)?;
        self.skip(u8::is_ascii_digit);
        Ok(())
    }

    fn number(&mut self) -> Read {
        self.eat(b"-");
        if !self.eat(b"0") {
            self.digits("in numeric literal")?;
        }
        if self.eat(b".") {
            self.digits("after decimal point in numeric literal")?;
        }
        if self.eat(b"eE") {
            self.eat(b"+-");
            self.digits("in exponent of numeric literal")?;
        }
        Ok(())
    }
}
