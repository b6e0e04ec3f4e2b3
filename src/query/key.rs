//! Keys as flat runs of tokens, which compare one by one with no parsing and no recursion.
//!
//! A row's key is its scope, the key that was emitted, its document's id, and `ROW`. Any leading part of that
//! sorts before all the rows that share it, and with `TOP` added, after them. In a crossing index the first
//! scope is empty, and the real one follows the id.

use std::borrow::Cow;
use std::ops::Bound;

use bytes::Bytes;

use crate::json::{self, Json};
use crate::store::KeyRange;

/// Closes an array or an object.
pub const END: u8 = 0;
/// A field that a document lacks, in a Mango index.
pub const ABSENT: u8 = 1;
pub const NULL: u8 = 2;
pub const FALSE: u8 = 3;
pub const TRUE: u8 = 4;
pub const NUMBER: u8 = 5;
pub const STRING: u8 = 6;
pub const ARRAY: u8 = 7;
pub const OBJECT: u8 = 8;
/// A string in byte order: a scope or an id.
pub const RAW: u8 = 9;
pub const ROW: u8 = 10;
pub const TOP: u8 = 11;

/// Ends a string. UTF-8 never holds it.
const STRING_END: u8 = 0xff;
const SIGN: u64 = 1 << 63;

#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub tag: u8,
    pub content: &'a [u8],
}

impl<'a> Token<'a> {
    pub fn text(self) -> Cow<'a, str> {
        String::from_utf8_lossy(self.content)
    }

    pub fn depth_after(self, depth: usize) -> usize {
        match self.tag {
            ARRAY | OBJECT => depth + 1,
            END => depth.saturating_sub(1),
            _ => depth,
        }
    }
}

/// Reads any bytes at all as tokens, so that damaged keys still have an order.
pub struct Tokens<'a>(pub &'a [u8]);

impl<'a> Iterator for Tokens<'a> {
    type Item = Token<'a>;

    #[inline]
    fn next(&mut self) -> Option<Token<'a>> {
        let (&tag, rest) = self.0.split_first()?;
        let (length, ending) = match tag {
            NUMBER => (rest.len().min(8), 0),
            STRING | RAW => (string_length(rest), 1),
            _ => (0, 0),
        };
        self.0 = rest.get(length + ending..).unwrap_or_default();
        Some(Token { tag, content: &rest[..length] })
    }
}

/// Looks at eight bytes at a time. An ending is a zero in the inverted word, and borrows from its top bit.
fn string_length(bytes: &[u8]) -> usize {
    let (mut length, ones) = (0, u64::from_le_bytes([1; 8]));
    while let Some(&word) = bytes[length..].first_chunk() {
        let word = u64::from_le_bytes(word);
        let ends = (!word).wrapping_sub(ones) & word & ones << 7;
        if ends != 0 {
            return length + ends.trailing_zeros() as usize / 8;
        }
        length += 8;
    }
    while bytes.get(length).is_some_and(|&byte| byte != STRING_END) {
        length += 1;
    }
    length
}

/// Where the last token of a key's leading part begins. It is the only one that may be cut short.
pub fn last_token_start(leading: &[u8]) -> usize {
    let (mut tokens, mut start) = (Tokens(leading), 0);
    while tokens.next().is_some() && !tokens.0.is_empty() {
        start = leading.len() - tokens.0.len();
    }
    start
}

pub fn string(tag: u8, text: &str) -> Vec<u8> {
    join(&[&[tag], text.as_bytes(), &[STRING_END]])
}

pub fn join(parts: &[&[u8]]) -> Vec<u8> {
    parts.concat()
}

/// The tokens of valid JSON text, however deep it nests.
pub fn encode(json: &str) -> Vec<u8> {
    let bytes = json.as_bytes();
    let mut out = Vec::with_capacity(json.len() + 16);
    let mut end = 0;
    while let Some(&first) = bytes.get(end) {
        let start = end;
        end += 1;
        match first {
            b'[' => out.push(ARRAY),
            b'{' => out.push(OBJECT),
            b']' | b'}' => out.push(END),
            // The other letters of these words begin no token.
            b'n' => out.push(NULL),
            b'f' => out.push(FALSE),
            b't' => out.push(TRUE),
            b'"' => {
                while let Some(&byte) = bytes.get(end) {
                    end += if byte == b'\\' { 2 } else { 1 };
                    if byte == b'"' {
                        break;
                    }
                }
                out.push(STRING);
                out.extend_from_slice(
                    json.get(start..end).and_then(json::string).unwrap_or_default().as_bytes(),
                );
                out.push(STRING_END);
            }
            b'-' | b'0'..=b'9' => {
                while matches!(bytes.get(end), Some(b'0'..=b'9' | b'.' | b'e' | b'E' | b'+' | b'-')) {
                    end += 1;
                }
                let number = json.get(start..end).and_then(|text| Json::parse(text).ok()?.as_f64());
                // Adding zero turns -0 into 0.
                let bits = (number.unwrap_or_default() + 0.0).to_bits();
                out.push(NUMBER);
                out.extend_from_slice(&(if bits & SIGN == 0 { bits | SIGN } else { !bits }).to_be_bytes());
            }
            _ => {}
        }
    }
    out
}

/// `part` is empty, or the number of a part of a stream.
pub fn row(scope: &str, key: &[u8], id: &str, part: &[u8]) -> Bytes {
    join(&[&[RAW], scope.as_bytes(), &[STRING_END], key, &[RAW], id.as_bytes(), &[STRING_END], part, &[ROW]])
        .into()
}

/// The key that a row has in a crossing index.
pub fn crossing(row: &[u8]) -> Bytes {
    let mut tokens = Tokens(row);
    tokens.next();
    let (scope, rest) = row.split_at(row.len() - tokens.0.len());
    tokens.find(|token| token.tag == RAW);
    let (key_and_id, ending) = rest.split_at(rest.len() - tokens.0.len());
    join(&[&[RAW, STRING_END], key_and_id, scope, ending]).into()
}

/// The scope of a row or a group.
pub fn scope(row: &[u8]) -> Cow<'_, str> {
    Tokens(row).filter(|token| token.tag == RAW).step_by(2).last().map(Token::text).unwrap_or_default()
}

pub fn id(row: &[u8]) -> Cow<'_, str> {
    Tokens(row).filter(|token| token.tag == RAW).nth(1).map(Token::text).unwrap_or_default()
}

/// The part of a row's key that its whole group shares: the scope, and `level` elements of an array or all of
/// any other key.
pub fn group(row: &Bytes, level: usize) -> Bytes {
    let mut tokens = Tokens(row);
    tokens.next();
    let is_array = tokens.0.first() == Some(&ARRAY);
    let (mut depth, mut elements) = (0, 0);
    while elements < level {
        let Some(token) = tokens.next() else { break };
        let opens_key = depth == 0;
        depth = token.depth_after(depth);
        if depth == 0 {
            break;
        }
        elements += usize::from(is_array && !opens_key && depth == 1);
    }
    row.slice(..row.len() - tokens.0.len())
}

/// Writes the key of a row or a group as JSON.
pub fn write_json(row: &[u8], out: &mut String) {
    let start = out.len();
    // For each open container, its closing bracket and how many tokens it has held.
    let mut open: Vec<(char, usize)> = Vec::new();
    for token in Tokens(row).skip(1) {
        match (token.tag, open.last_mut()) {
            (RAW, _) => break,
            (END, _) | (_, None) => {}
            (_, Some((closing, held))) => {
                if *held > 0 {
                    out.push(if *closing == '}' && *held % 2 == 1 { ':' } else { ',' });
                }
                *held += 1;
            }
        }
        match token.tag {
            ARRAY | OBJECT => {
                let (opening, closing) = if token.tag == ARRAY { ('[', ']') } else { ('{', '}') };
                out.push(opening);
                open.push((closing, 0));
            }
            END => out.push(open.pop().map_or(' ', |(closing, _)| closing)),
            STRING => json::push_quoted(out, &token.text()),
            NUMBER => {
                let bits = token.content.try_into().map_or(SIGN, u64::from_be_bytes);
                Json::Number(f64::from_bits(if bits & SIGN == 0 { !bits } else { bits ^ SIGN })).write(out);
            }
            FALSE | TRUE => Json::Bool(token.tag == TRUE).write(out),
            _ => Json::Null.write(out),
        }
    }
    // A group leaves its array open, and at level 0 has no key.
    if !open.is_empty() {
        out.push(']');
    } else if out.len() == start {
        Json::Null.write(out);
    }
}

/// The rows between two places. Neither place is itself a row.
#[derive(Clone)]
pub struct Span {
    pub low: Bytes,
    pub high: Bytes,
}

impl Span {
    /// The rows whose keys begin with these tokens.
    pub fn of(prefix: &[u8]) -> Self {
        Self::between(prefix, &[], &[TOP])
    }

    pub fn between(prefix: &[u8], low: &[u8], high: &[u8]) -> Self {
        Self { low: join(&[prefix, low]).into(), high: join(&[prefix, high]).into() }
    }

    /// The same span among the rows that begin with `prefix`.
    pub fn under(&self, prefix: &[u8]) -> Self {
        Self::between(prefix, &self.low, &self.high)
    }

    pub fn range(&self) -> KeyRange {
        KeyRange { low: Bound::Included(self.low.clone()), high: Bound::Included(self.high.clone()) }
    }
}
