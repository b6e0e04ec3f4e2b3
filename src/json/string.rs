//! The escapes of JSON strings, both ways.

use std::fmt::Write;

/// The characters that are written as a backslash and a letter, and those letters.
const ESCAPED: &[u8] = b"\"\\\x08\x0c\n\r\t";
const LETTERS: &[u8] = b"\"\\bfnrt";

/// How many bytes come before the first quote, backslash or control character.
pub fn plain_length(bytes: &[u8]) -> usize {
    const ONES: u64 = u64::from_ne_bytes([1; 8]);
    let mut rest = bytes;
    // Eight bytes at a time. Subtracting from a byte that is too small sets its top bit.
    while let Some((word, after)) = rest.split_first_chunk() {
        let word = u64::from_le_bytes(*word);
        let controls = word.wrapping_sub(ONES * b' ' as u64);
        let quotes = (word ^ (ONES * b'"' as u64)).wrapping_sub(ONES);
        let backslashes = (word ^ (ONES * b'\\' as u64)).wrapping_sub(ONES);
        let found = (controls | quotes | backslashes) & !word & (ONES * 0x80);
        if found != 0 {
            return bytes.len() - rest.len() + found.trailing_zeros() as usize / 8;
        }
        rest = after;
    }
    while let [b' ' | b'!' | b'#'..=b'[' | b']'..=0xff, after @ ..] = rest {
        rest = after;
    }
    bytes.len() - rest.len()
}

pub fn push_quoted(out: &mut String, mut text: &str) {
    out.reserve(text.len() + 3);
    out.push('"');
    loop {
        let (plain, rest) = text.split_at(plain_length(text.as_bytes()));
        out.push_str(plain);
        let Some(byte) = rest.as_bytes().first() else { return out.push('"') };
        match ESCAPED.iter().position(|escaped| escaped == byte) {
            Some(index) => {
                out.push('\\');
                out.push(LETTERS[index].into());
            }
            None => _ = write!(out, "\\u{byte:04x}"),
        }
        text = &rest[1..];
    }
}

/// The string that the text between two quotes spells, once it has been checked. `None` if it has a lone surrogate.
pub fn unescape(mut text: &str) -> Option<String> {
    let mut out = String::with_capacity(text.len());
    loop {
        let (plain, rest) = text.split_at(plain_length(text.as_bytes()));
        out.push_str(plain);
        let Some(letter) = rest.as_bytes().get(1) else { return Some(out) };
        let (character, length) = match LETTERS.iter().position(|known| known == letter) {
            Some(index) => (ESCAPED[index].into(), 2),
            None if *letter == b'/' => ('/', 2),
            None => match code_unit(rest)? {
                high @ 0xd800..0xdc00 => {
                    let low = code_unit(rest.get(6..)?).filter(|low| (0xdc00..0xe000).contains(low))?;
                    (char::from_u32(0x1_0000 + ((high - 0xd800) << 10) + (low - 0xdc00))?, 12)
                }
                unit => (char::from_u32(unit)?, 6),
            },
        };
        out.push(character);
        text = rest.get(length..)?;
    }
}

/// The UTF-16 unit of the `\u` escape that the text starts with.
fn code_unit(text: &str) -> Option<u32> {
    let digits = text.strip_prefix("\\u")?.get(..4)?;
    digits.chars().try_fold(0, |unit, digit| Some(unit << 4 | digit.to_digit(16)?))
}
