//! The grammar of JSON. Callers choose, value by value, whether to build it or to keep its text.

use std::borrow::Cow;

use super::fault::{Cause, Fault};
use super::string::{plain_length, unescape};

pub type Parsed<T> = Result<T, Cause>;

pub struct Parser<'a> {
    text: &'a str,
    /// In bytes. After a fault, it is where the fault lies.
    position: usize,
}

impl<'a> Parser<'a> {
    /// Reads a text that is one value, and nothing more.
    pub fn run<T>(text: &'a str, read: impl FnOnce(&mut Self) -> Parsed<T>) -> Result<T, Fault<'a>> {
        let mut parser = Self { text, position: 0 };
        let value = read(&mut parser).and_then(|value| match parser.peek() {
            None => Ok(value),
            Some(_) => Err(Cause::TrailingText),
        });
        value.map_err(|cause| Fault { text, position: parser.position, cause })
    }

    #[inline(always)]
    fn byte(&self) -> Option<u8> {
        self.text.as_bytes().get(self.position).copied()
    }

    /// The next byte that is not spacing.
    #[inline(always)]
    pub fn peek(&mut self) -> Option<u8> {
        while let Some(b' ' | b'\n' | b'\t' | b'\r') = self.byte() {
            self.position += 1;
        }
        self.byte()
    }

    /// Passes the next byte that is not spacing, if it is this one.
    #[inline(always)]
    fn accept(&mut self, byte: u8) -> bool {
        let is_next = matches!(self.peek(), Some(next) if next == byte);
        self.position += usize::from(is_next);
        is_next
    }

    #[inline(always)]
    fn since(&self, start: usize) -> &'a str {
        self.text.get(start..self.position).unwrap_or_default()
    }

    /// Reads an array, and each of its elements with `read`.
    pub fn list<T>(&mut self, read: impl Fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut values = Vec::new();
        self.array(&mut |parser| read(parser).map(|value| values.push(value)))?;
        Ok(values)
    }

    fn array(&mut self, element: &mut dyn FnMut(&mut Self) -> Parsed<()>) -> Parsed<()> {
        if !self.accept(b'[') {
            return Err(Cause::NoArray);
        }
        let mut has_more = !self.accept(b']');
        while has_more {
            element(self)?;
            has_more = self.separator(b']')?;
        }
        Ok(())
    }

    /// Reads an object. `member` is given each name, and must read one value.
    pub fn object(&mut self, member: &mut dyn FnMut(&mut Self, Cow<'a, str>) -> Parsed<()>) -> Parsed<()> {
        if !self.accept(b'{') {
            return Err(Cause::NoObject);
        }
        let mut has_more = !self.accept(b'}');
        while has_more {
            let name = self.string()?;
            self.colon()?;
            member(self, name)?;
            has_more = self.separator(b'}')?;
        }
        Ok(())
    }

    fn colon(&mut self) -> Parsed<()> {
        if self.accept(b':') { Ok(()) } else { Err(Cause::NoColon) }
    }

    /// Passes a comma, or the `close` of the container, and returns whether the container goes on.
    fn separator(&mut self, close: u8) -> Parsed<bool> {
        if !self.accept(b',') {
            return if self.accept(close) { Ok(false) } else { Err(Cause::NoComma) };
        }
        match self.peek() {
            Some(next) if next == close => Err(Cause::TrailingComma),
            _ => Ok(true),
        }
    }

    pub fn string(&mut self) -> Parsed<Cow<'a, str>> {
        self.peek();
        let start = self.position + 1;
        let has_escapes = self.skip_string()?;
        let inside = self.text.get(start..self.position - 1).unwrap_or_default();
        if has_escapes {
            unescape(inside).map(Cow::Owned).ok_or(Cause::LoneSurrogate)
        } else {
            Ok(inside.into())
        }
    }

    /// Returns whether the string has escapes.
    fn skip_string(&mut self) -> Parsed<bool> {
        if !self.accept(b'"') {
            return Err(Cause::NoString);
        }
        let mut has_escapes = false;
        loop {
            let rest = &self.text.as_bytes()[self.position..];
            let plain = plain_length(rest);
            self.position += plain;
            self.position += match &rest[plain..] {
                [b'"', ..] => break,
                [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
                [b'\\', b'u', unit @ ..]
                    if unit.len() >= 4 && unit[..4].iter().all(u8::is_ascii_hexdigit) =>
                {
                    6
                }
                [b'\\', ..] => return Err(Cause::BadEscape),
                _ => return Err(Cause::ControlCharacter),
            };
            has_escapes = true;
        }
        self.position += 1;
        Ok(has_escapes)
    }

    /// Checks one value, and returns its text. It does not recurse, so the value may nest to any depth.
    pub fn raw(&mut self) -> Parsed<&'a str> {
        self.peek();
        let start = self.position;
        // What closes the innermost open container, and those around it. 0 stands for no container.
        let (mut close, mut outer) = (0, Vec::new());
        loop {
            let mut has_opened = false;
            match self.peek() {
                Some(b'"') => _ = self.skip_string()?,
                Some(open @ (b'[' | b'{')) => {
                    self.position += 1;
                    let inner = if open == b'[' { b']' } else { b'}' };
                    has_opened = !self.accept(inner);
                    if has_opened {
                        if close != 0 {
                            outer.push(close);
                        }
                        close = inner;
                    }
                }
                Some(b't') => self.skip_word(b"true")?,
                Some(b'f') => self.skip_word(b"false")?,
                Some(b'n') => self.skip_word(b"null")?,
                _ => self.skip_number()?,
            }
            while !has_opened && close != 0 && !self.separator(close)? {
                close = outer.pop().unwrap_or(0);
            }
            match close {
                0 => return Ok(self.since(start)),
                b'}' => self.skip_string().and_then(|_| self.colon())?,
                _ => {}
            }
        }
    }

    fn skip_word(&mut self, word: &[u8]) -> Parsed<()> {
        if !self.text.as_bytes()[self.position..].starts_with(word) {
            return Err(Cause::NoValue);
        }
        self.position += word.len();
        Ok(())
    }

    fn skip_number(&mut self) -> Parsed<()> {
        self.accept(b'-');
        match self.byte() {
            Some(b'0') => self.position += 1,
            _ => self.skip_digits().map_err(|_| Cause::NoValue)?,
        }
        if let Some(b'.') = self.byte() {
            self.position += 1;
            self.skip_digits()?;
        }
        if let Some(b'e' | b'E') = self.byte() {
            self.position += 1;
            self.position += usize::from(matches!(self.byte(), Some(b'+' | b'-')));
            self.skip_digits()?;
        }
        Ok(())
    }

    fn skip_digits(&mut self) -> Parsed<()> {
        let start = self.position;
        while let Some(b'0'..=b'9') = self.byte() {
            self.position += 1;
        }
        if self.position > start { Ok(()) } else { Err(Cause::NoDigit) }
    }
}
