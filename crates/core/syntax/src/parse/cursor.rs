//! Tokens, brackets and errors.

use std::borrow::Cow;

use tandem_ir::{Diagnostic, Location, Place, Result, Symbol, limits};

use super::{Nesting, Parser};

const IN_WORD: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0u8);
    while byte < 128 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'.');
        byte += 1;
    }
    table
};

impl<'a> Parser<'a> {
    /// The next byte, even a space; 0 at the end.
    #[inline]
    pub(super) fn byte(&self) -> u8 {
        self.text.as_bytes().get(self.at).copied().unwrap_or(0)
    }

    #[inline]
    pub(super) fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }

    /// Skips spaces and comments, and gives the first byte of the next token.
    #[inline]
    pub(super) fn peek(&mut self) -> u8 {
        loop {
            match self.byte() {
                b' ' | b'\n' | b'\t' | b'\r' => self.at += 1,
                b'/' if self.rest().starts_with(b"//") => self.skip_line(),
                byte => return byte,
            }
        }
    }

    #[cold]
    fn skip_line(&mut self) {
        self.at += memchr::memchr(b'\n', self.rest()).unwrap_or(self.rest().len());
    }

    /// Where the next token starts.
    #[inline]
    pub(super) fn start(&mut self) -> usize {
        self.peek();
        self.at
    }

    #[inline]
    pub(super) fn eat(&mut self, byte: u8) -> bool {
        // Rust 1.95 miscompiles the form without a branch, `at += usize::from(found)`, once it is inlined.
        if self.peek() != byte {
            return false;
        }
        self.at += 1;
        true
    }

    #[inline]
    pub(super) fn expect(&mut self, byte: u8) -> Result<()> {
        if self.eat(byte) { Ok(()) } else { Err(self.expected(&format!("`{}`", byte as char))) }
    }

    /// Takes a keyword, or punctuation of several bytes.
    #[inline]
    pub(super) fn eat_token(&mut self, token: &str) -> bool {
        let in_word = |byte: Option<&u8>| byte.is_some_and(|&byte| IN_WORD[byte as usize]);
        self.peek();
        let found = self.rest().starts_with(token.as_bytes())
            && !(in_word(token.as_bytes().last()) && in_word(self.rest().get(token.len())));
        self.at += if found { token.len() } else { 0 };
        found
    }

    pub(super) fn expect_token(&mut self, token: &str) -> Result<()> {
        if self.eat_token(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    /// `keyword =`
    pub(super) fn expect_key(&mut self, keyword: &str) -> Result<()> {
        self.expect_token(keyword)?;
        self.expect(b'=')
    }

    /// Takes ASCII bytes for as long as they pass the test.
    #[inline]
    pub(super) fn take_while(&mut self, test: impl Fn(u8) -> bool) -> &'a str {
        let start = self.at;
        self.at += self.rest().iter().take_while(|&&byte| test(byte)).count();
        &self.text[start..self.at]
    }

    /// A bare identifier, which is empty if there is none.
    #[inline]
    pub(super) fn word(&mut self) -> &'a str {
        self.peek();
        self.take_while(|byte| IN_WORD[byte as usize])
    }

    /// A name with the `%`, `^`, `#` or `!` that is next.
    #[inline]
    pub(super) fn prefixed(&mut self, prefix: u8, what: &str) -> Result<&'a str> {
        let start = self.start();
        if !self.eat(prefix) || self.take_while(|byte| IN_WORD[byte as usize] || byte == b'-').is_empty() {
            self.at = start;
            return Err(self.expected(what));
        }
        Ok(&self.text[start..self.at])
    }

    /// The text between quotes, with its escapes as written.
    pub(super) fn quoted(&mut self) -> Result<&'a str> {
        let start = self.start();
        if self.byte() != b'"' {
            return Err(self.expected("a string"));
        }
        let end = string_end(self.text.as_bytes(), start);
        self.at = end.ok_or_else(|| self.error(start, "this string has no closing quote"))?;
        Ok(&self.text[start + 1..self.at - 1])
    }

    pub(super) fn string(&mut self) -> Result<Cow<'a, [u8]>> {
        let start = self.start();
        let mut rest = self.quoted()?.as_bytes();
        if !rest.contains(&b'\\') {
            return Ok(rest.into());
        }
        let mut bytes = Vec::with_capacity(rest.len());
        while let Some(escape) = memchr::memchr(b'\\', rest) {
            bytes.extend_from_slice(&rest[..escape]);
            let mut code = [0];
            let (byte, length) = match &rest[escape + 1..] {
                [b'n', ..] => (b'\n', 2),
                [b't', ..] => (b'\t', 2),
                [byte @ (b'"' | b'\\'), ..] => (*byte, 2),
                [high, low, ..] if const_hex::decode_to_slice([*high, *low], &mut code).is_ok() => (code[0], 3),
                _ => return Err(self.error(start, r#"this string has an escape other than \n, \t, \", \\ or \XX"#)),
            };
            bytes.push(byte);
            rest = &rest[escape + length..];
        }
        bytes.extend_from_slice(rest);
        Ok(bytes.into())
    }

    /// An identifier, bare or in quotes.
    pub(super) fn name(&mut self, what: &str) -> Result<Symbol> {
        match self.peek() {
            b'"' => Ok(String::from_utf8_lossy(&self.string()?).into()),
            byte if IN_WORD[byte as usize] => {
                let word = self.word();
                Ok(self.intern(word))
            }
            _ => Err(self.expected(what)),
        }
    }

    /// `@name`
    pub(super) fn symbol(&mut self) -> Result<Symbol> {
        self.expect(b'@')?;
        if IN_WORD[self.byte() as usize] { Ok(self.word().into()) } else { self.name("a name") }
    }

    pub(super) fn integer(&mut self) -> Result<i64> {
        let start = self.start();
        self.eat(b'-');
        self.take_while(|byte| byte.is_ascii_digit());
        self.text[start..self.at].parse().map_err(|_| self.expected_at(start, "a 64-bit integer"))
    }

    pub(super) fn size(&mut self) -> Result<usize> {
        let start = self.start();
        usize::try_from(self.integer()?).map_err(|_| self.expected_at(start, "a number that is not negative"))
    }

    /// `[1, 2]`
    pub(super) fn integers(&mut self) -> Result<Vec<i64>> {
        self.list(b'[', b']', &mut Self::integer)
    }

    pub(super) fn list<T>(
        &mut self,
        open: u8,
        close: u8,
        item: &mut dyn FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.expect(open)?;
        let mut items = Vec::new();
        while self.more(close, items.is_empty())? {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Takes the comma before another item of a list, or else the bracket that closes it.
    #[inline]
    pub(super) fn more(&mut self, close: u8, first: bool) -> Result<bool> {
        if self.eat(close) {
            Ok(false)
        } else if first || self.eat(b',') {
            Ok(true)
        } else {
            Err(self.expected(&format!("`,` or `{}`", close as char)))
        }
    }

    /// The end of the brackets that open at the cursor, if it is within `reach` bytes.
    pub(super) fn closing(&self, reach: usize) -> Option<usize> {
        let bytes = &self.rest()[..self.rest().len().min(reach)];
        let (mut at, mut open) = (0, 0usize);
        loop {
            match *bytes.get(at)? {
                b'<' | b'(' | b'[' | b'{' => open += 1,
                b'-' if bytes.get(at + 1) == Some(&b'>') => at += 1,
                b'>' | b')' | b']' | b'}' => open = open.checked_sub(1)?,
                b'"' => at = string_end(bytes, at)? - 1,
                b'/' if bytes.get(at + 1) == Some(&b'/') => at += memchr::memchr(b'\n', &bytes[at..])?,
                _ => {}
            }
            at += 1;
            if open == 0 {
                return Some(self.at + at);
            }
        }
    }

    /// The text from the bracket `open` to its partner.
    pub(super) fn bracketed(&mut self, open: u8) -> Result<&'a str> {
        let start = self.start();
        self.expect(open)?;
        self.at = start;
        self.at = self.closing(usize::MAX).ok_or_else(|| self.error(start, "this bracket is never closed"))?;
        Ok(&self.text[start..self.at])
    }

    pub(super) fn nested<T>(&mut self, kind: Nesting, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depths[kind as usize] == limits::NESTING {
            let what = match kind {
                Nesting::Modules => "modules",
                Nesting::Regions => "regions",
                Nesting::TypesAndAttributes => "types and attributes",
            };
            return Err(self.past_limit(self.at, format!("{what} are nested more than {} deep", limits::NESTING)));
        }
        self.depths[kind as usize] += 1;
        let result = read(self);
        self.depths[kind as usize] -= 1;
        result
    }

    /// Reads the definition of the alias whose name has just been taken.
    pub(super) fn expand<T>(&mut self, alias: &str, read: fn(&mut Self) -> Result<T>) -> Result<T> {
        let (used, resume) = (self.at - alias.len(), self.at);
        let start = *self.aliases.get(alias).ok_or_else(|| self.error(used, format!("`{alias}` is not defined")))?;
        self.at = start;
        let value = self.nested(Nesting::TypesAndAttributes, read)?;
        self.expanded += self.at - start;
        if self.expanded > limits::ALIAS_BYTES {
            return Err(self.past_limit(used, format!("aliases expand to more than {} bytes", limits::ALIAS_BYTES)));
        }
        self.at = resume;
        Ok(value)
    }

    pub(super) fn place(&self, offset: usize) -> Place {
        self.source.place(Location { offset: offset as u32, origin: 0 })
    }

    #[cold]
    pub(super) fn error(&self, offset: usize, message: impl Into<String>) -> Diagnostic {
        Diagnostic::invalid(message).at(self.place(offset))
    }

    #[cold]
    pub(super) fn past_limit(&self, offset: usize, message: String) -> Diagnostic {
        Diagnostic::limit(message).at(self.place(offset))
    }

    #[cold]
    pub(super) fn expected(&mut self, what: &str) -> Diagnostic {
        let start = self.start();
        self.expected_at(start, what)
    }

    #[cold]
    pub(super) fn expected_at(&self, offset: usize, what: &str) -> Diagnostic {
        const SHOWN: usize = 40;
        let mut rest = self.text[offset..].chars();
        let Some(first) = rest.next() else {
            return self
                .error(offset, format!("expected {what}, found the end of the text"))
                .help("check that the file was written out whole");
        };
        let in_word = |c: &char| c.is_ascii() && IN_WORD[*c as usize];
        let length = if in_word(&first) || "%@#!^-".contains(first) { SHOWN } else { 0 };
        let first: String = if first == '"' { first.into() } else { first.escape_debug().collect() };
        let tail: String = rest.take_while(in_word).take(length).collect();
        self.error(offset, format!("expected {what}, found `{first}{tail}`"))
    }
}

/// Just past the quote that closes the string which opens at `start`.
fn string_end(bytes: &[u8], start: usize) -> Option<usize> {
    let mut at = start + 1;
    loop {
        at += memchr::memchr3(b'"', b'\\', b'\n', bytes.get(at..)?)?;
        match bytes[at] {
            b'"' => return Some(at + 1),
            b'\\' => at += 2,
            _ => return None,
        }
    }
}
