//! The binary encoding of everything stored: LEB128 numbers and length-prefixed bytes.

use bytes::Bytes;

use crate::error::{Error, ErrorKind, Result};

pub fn corrupt(what: &str) -> Error {
    ErrorKind::Corrupt.because(format!("The stored data is damaged: {what}."))
}

/// A key whose byte order is its numeric order.
pub fn number_key(number: u64) -> Bytes {
    Bytes::copy_from_slice(&number.to_be_bytes())
}

/// The number in the last eight bytes of a key.
pub fn key_number(key: &[u8]) -> Result<u64> {
    key.last_chunk().map(|bytes| u64::from_be_bytes(*bytes)).ok_or_else(|| corrupt("a key is too short"))
}

pub fn text(bytes: &[u8]) -> Result<&str> {
    std::str::from_utf8(bytes).map_err(|_| corrupt("text is not UTF-8"))
}

#[derive(Default)]
pub struct Encoder(Vec<u8>);

impl Encoder {
    pub fn with_capacity(capacity: usize) -> Self {
        Self(Vec::with_capacity(capacity))
    }

    pub fn number(&mut self, mut number: u64) -> &mut Self {
        while number >= 0x80 {
            self.0.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.0.push(number as u8);
        self
    }

    pub fn count(&mut self, count: usize) -> &mut Self {
        self.number(count as u64)
    }

    /// How far `number` is from another, both below 2^63: twice the distance, less one if it is lower.
    pub fn difference(&mut self, number: u64, from: u64) -> &mut Self {
        self.number(2 * number.abs_diff(from) - u64::from(number < from))
    }

    pub fn flag(&mut self, flag: bool) -> &mut Self {
        self.number(flag.into())
    }

    pub fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.count(bytes.len()).raw(bytes)
    }

    pub fn text(&mut self, text: &str) -> &mut Self {
        self.bytes(text.as_bytes())
    }

    /// Appends bytes with no length before them.
    pub fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.extend_from_slice(bytes);
        self
    }

    pub fn written(&self) -> &[u8] {
        &self.0
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn finish(&mut self) -> Bytes {
        std::mem::take(&mut self.0).into()
    }
}

/// Reads what an [`Encoder`] wrote. Byte strings share the source's memory.
#[derive(Clone)]
pub struct Decoder<'a> {
    source: &'a Bytes,
    rest: &'a [u8],
}

impl<'a> Decoder<'a> {
    pub fn new(source: &'a Bytes) -> Self {
        Self { source, rest: source }
    }

    pub fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    pub fn number(&mut self) -> Result<u64> {
        let mut number = 0;
        for (index, &byte) in self.rest.iter().take(10).enumerate() {
            number |= u64::from(byte & 0x7f) << (7 * index);
            if byte < 0x80 {
                self.rest = &self.rest[index + 1..];
                return Ok(number);
            }
        }
        Err(corrupt("a number is cut short"))
    }

    pub fn count(&mut self) -> Result<usize> {
        Ok(u32::try_from(self.number()?).map_err(|_| corrupt("a count is out of range"))? as usize)
    }

    /// The number that [`Encoder::difference`] wrote, which may be at most `limit`.
    pub fn offset_from(&mut self, from: u64, limit: u64) -> Result<u64> {
        let coded = self.number()?;
        let number =
            if coded % 2 == 0 { from.checked_add(coded / 2) } else { from.checked_sub(coded / 2 + 1) };
        number.filter(|&number| number <= limit).ok_or_else(|| corrupt("a count is out of range"))
    }

    pub fn flag(&mut self) -> Result<bool> {
        Ok(self.number()? != 0)
    }

    pub fn raw(&mut self, length: usize) -> Result<&'a [u8]> {
        let (taken, rest) =
            self.rest.split_at_checked(length).ok_or_else(|| corrupt("a value is cut short"))?;
        self.rest = rest;
        Ok(taken)
    }

    /// All that is left.
    pub fn rest(&mut self) -> &'a [u8] {
        std::mem::take(&mut self.rest)
    }

    pub fn slice(&mut self) -> Result<&'a [u8]> {
        let length = self.count()?;
        self.raw(length)
    }

    pub fn bytes(&mut self) -> Result<Bytes> {
        Ok(self.source.slice_ref(self.slice()?))
    }

    pub fn text(&mut self) -> Result<&'a str> {
        text(self.slice()?)
    }

    /// A count, then that many values.
    pub fn list<T>(&mut self, mut read: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let count = self.count()?;
        // A damaged count must not decide how much is allocated.
        let mut values = Vec::with_capacity(count.min(self.rest.len()));
        for _ in 0..count {
            values.push(read(self)?);
        }
        Ok(values)
    }
}
