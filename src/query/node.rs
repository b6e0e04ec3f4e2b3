//! An entry of an index: what one document emitted under one key, or a summary of the entries below it.

use bytes::Bytes;

use crate::codec::{Decoder, Encoder, text};
use crate::error::Result;

pub struct Node {
    /// The key of its first row, which is also the key that it is stored under.
    pub first: Bytes,
    pub last: Bytes,
    pub rows: u64,
    /// How many entries it sums up; 0 if it is not a summary.
    pub children: usize,
    /// The values, one a line, or a summary's reduction. That is empty if the reduce function failed.
    pub content: Bytes,
}

impl Node {
    pub fn decode(first: Bytes, stored: &Bytes) -> Result<Self> {
        let mut input = Decoder::new(stored);
        let (rows, children) = (input.number()?, input.count()?);
        let last = if children == 0 { first.clone() } else { input.bytes()? };
        Ok(Self { first, last, rows, children, content: stored.slice_ref(input.rest()) })
    }

    pub fn encode(&self) -> Bytes {
        let mut out = Encoder::with_capacity(self.content.len() + 2);
        out.number(self.rows).count(self.children);
        if self.is_summary() {
            out.bytes(&self.last);
        }
        out.raw(&self.content).finish()
    }

    pub fn is_summary(&self) -> bool {
        self.children > 0
    }

    pub fn values(&self) -> Result<std::str::Split<'_, char>> {
        Ok(text(&self.content)?.split('\n'))
    }
}
