//! The database's sequence number and document counts.

use bytes::Bytes;

use super::COUNTERS;
use super::entry::Entry;
use crate::codec::{Decoder, Encoder};
use crate::error::Result;
use crate::store::{Snapshot, Transaction};

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Counters {
    /// The last sequence number given out. Documents and items share it, so one number marks a point in both.
    pub seq: u64,
    pub live_documents: u64,
    pub deleted_documents: u64,
    /// The database is from Settee 0.1.0, and the items of its collections have not been counted.
    pub lacks_totals: bool,
}

impl Counters {
    pub fn load(snapshot: &Snapshot) -> Result<Self> {
        let Some(stored) = snapshot.get(COUNTERS, Bytes::new())? else { return Ok(Self::default()) };
        let mut input = Decoder::new(&stored);
        Ok(Self {
            seq: input.number()?,
            live_documents: input.number()?,
            deleted_documents: input.number()?,
            lacks_totals: input.is_empty() || input.flag()?,
        })
    }

    pub fn next_seq(&mut self) -> u64 {
        self.seq += 1;
        self.seq
    }

    /// Adds a document to its count, or takes it away.
    pub(super) fn count(&mut self, entry: &Entry, step: fn(u64, u64) -> u64) {
        if let Some(winner) = entry.tree.winner() {
            let count = if winner.deleted { &mut self.deleted_documents } else { &mut self.live_documents };
            *count = step(*count, 1);
        }
    }

    pub fn save(&self, transaction: &mut Transaction) {
        let mut out = Encoder::default();
        out.number(self.seq)
            .number(self.live_documents)
            .number(self.deleted_documents)
            .flag(self.lacks_totals);
        transaction.put(COUNTERS, Bytes::new(), out.finish());
    }
}
