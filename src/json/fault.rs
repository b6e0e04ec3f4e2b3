//! Says where and why a text is not JSON.

use crate::error::{Error, ErrorKind};

/// How many bytes before a fault are quoted.
const CONTEXT_BYTES: usize = 30;

#[derive(Clone, Copy, Debug)]
pub enum Cause {
    NoValue,
    NoArray,
    NoObject,
    NoString,
    NoColon,
    NoComma,
    NoDigit,
    TrailingComma,
    TrailingText,
    BadEscape,
    ControlCharacter,
    LoneSurrogate,
    OutOfRange,
    TooDeep,
}

#[derive(Debug)]
pub struct Fault<'a> {
    pub(super) text: &'a str,
    pub(super) position: usize,
    pub(super) cause: Cause,
}

impl Fault<'_> {
    fn cause(&self) -> &'static str {
        match self.cause {
            Cause::LoneSurrogate => "a string has half of a surrogate pair",
            Cause::OutOfRange => "a number is out of range",
            _ if self.position == self.text.len() => "the text ends too soon",
            Cause::NoValue => "expected a value",
            Cause::NoArray => "expected an array",
            Cause::NoObject => "expected an object",
            Cause::NoString => "expected a string",
            Cause::NoColon => "expected a colon",
            Cause::NoComma => "expected a comma or a closing bracket",
            Cause::NoDigit => "expected a digit",
            Cause::TrailingComma => "trailing comma",
            Cause::TrailingText => "more text follows the value",
            Cause::BadEscape => "a string has an invalid escape",
            Cause::ControlCharacter => "a string has a control character",
            Cause::TooDeep => "a value is nested too deep",
        }
    }

    /// How many lines come before the fault's own, and that line up to and with the byte at fault.
    fn line(&self) -> (usize, &[u8]) {
        let bytes = self.text.as_bytes();
        let (mut lines, mut start) = (0, 0);
        for (index, _) in bytes[..self.position].iter().enumerate().filter(|(_, byte)| **byte == b'\n') {
            (lines, start) = (lines + 1, index + 1);
        }
        (lines, &bytes[start..bytes.len().min(self.position + 1)])
    }

    /// How many lines into the text the fault lies, and a message that quotes the place instead of numbering it.
    pub(super) fn in_context(&self) -> (usize, String) {
        let (lines, line) = self.line();
        let near = String::from_utf8_lossy(&line[line.len().saturating_sub(CONTEXT_BYTES)..]);
        (lines, format!("Invalid JSON: {}, at the end of `{}`.", self.cause(), near.trim()))
    }
}

impl From<Fault<'_>> for Error {
    fn from(fault: Fault) -> Self {
        let (cause, (lines, line)) = (fault.cause(), fault.line());
        ErrorKind::BadRequest.because(format!(
            "Invalid JSON: {cause} at line {} column {}",
            lines + 1,
            line.len()
        ))
    }
}
