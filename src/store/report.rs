//! Which keys some commits wrote, so that a reader which they cannot affect need not read again.
//!
//! A report may name keys that were not written, and never leaves out one that was.

use bytes::Bytes;

use super::table::Table;
use super::writes::{TableWrites, Writes};
use crate::codec::{Decoder, Encoder};
use crate::error::Result;

/// For each table and commit. More keys than this share spans.
const MOST_SPANS: usize = 256;
/// Keys that have this many leading bytes in common count as equally close.
const CLOSEST: usize = 63;
/// A report that has grown past this stands for everything.
const MOST_BYTES: usize = 1 << 20;

/// Some keys of one table.
pub struct Span {
    pub table: Table,
    /// The first and the last. `None` is the whole table, which was cleared or is collated.
    pub keys: Option<[Bytes; 2]>,
}

#[derive(Default)]
pub struct Report {
    is_everything: bool,
    spans: Encoder,
}

impl Report {
    pub(super) fn add_everything(&mut self) {
        *self = Self { is_everything: true, spans: Encoder::default() };
    }

    /// Adds what [`encode_spans`] gave. `None` is a commit of which nothing is known.
    pub(super) fn add(&mut self, spans: Option<&[u8]>) {
        match spans {
            Some(spans) if self.spans.written().len() < MOST_BYTES => _ = self.spans.raw(spans),
            _ => self.add_everything(),
        }
    }

    /// `None` if anything may have changed.
    pub fn into_spans(mut self) -> Option<Vec<Span>> {
        decode_spans(&self.spans.finish()).ok().filter(|_| !self.is_everything)
    }
}

pub(super) fn encode_spans(writes: &Writes) -> Bytes {
    let mut out = Encoder::default();
    for writes in &writes.tables {
        if writes.cleared || writes.table.is_collated() {
            out.number(writes.table.0).flag(false);
            continue;
        }
        let (shared, mut keys) = (prefix_that_joins(writes), writes.keys().peekable());
        while let Some(first) = keys.next() {
            let mut last = first;
            while let Some(next) = keys.next_if(|next| closeness(last, next) >= shared) {
                last = next;
            }
            out.number(writes.table.0).flag(true).bytes(first).bytes(last);
        }
    }
    out.finish()
}

/// How many leading bytes two neighbours must share to lie in one span. The widest gaps stay open, so a large commit
/// still tells its collections and its kinds of id apart.
fn prefix_that_joins(writes: &TableWrites) -> usize {
    let mut gaps = [0; CLOSEST + 1];
    for (key, next) in writes.keys().zip(writes.keys().skip(1)) {
        gaps[closeness(key, next)] += 1;
    }
    let mut spans = 1;
    let is_too_many = |count: &usize| {
        spans += count;
        spans > MOST_SPANS
    };
    gaps.iter().position(is_too_many).unwrap_or(usize::MAX)
}

fn closeness(left: &[u8], right: &[u8]) -> usize {
    left.iter().zip(right).take(CLOSEST).take_while(|(left, right)| left == right).count()
}

fn decode_spans(encoded: &Bytes) -> Result<Vec<Span>> {
    let (mut input, mut spans) = (Decoder::new(encoded), Vec::new());
    while !input.is_empty() {
        let table = Table(input.number()?);
        let keys = if input.flag()? { Some([input.bytes()?, input.bytes()?]) } else { None };
        spans.push(Span { table, keys });
    }
    Ok(spans)
}
