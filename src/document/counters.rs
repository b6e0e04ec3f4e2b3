//! The database's sequence number and document counts.

use bytes::Bytes;

use super::COUNTERS;
use crate::codec::{Decoder, Encoder};
use crate::error::Result;
use crate::store::{Snapshot, Transaction};

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Counters {
    /// The last sequence number given out. Documents and items share it, so one number marks a point in both.
    pub seq: u64,
    pub live_documents: u64,
    pub deleted_documents: u64,
}

impl Counters {
    pub async fn load(snapshot: &Snapshot) -> Result<Self> {
        let Some(stored) = snapshot.get(COUNTERS, Bytes::new()).await? else { return Ok(Self::default()) };
        let mut input = Decoder::new(&stored);
        Ok(Self { seq: input.number()?, live_documents: input.number()?, deleted_documents: input.number()? })
    }

    pub fn next_seq(&mut self) -> u64 {
        self.seq += 1;
        self.seq
    }

    pub fn save(&self, transaction: &mut Transaction) {
        let mut out = Encoder::default();
        out.number(self.seq).number(self.live_documents).number(self.deleted_documents);
        transaction.put(COUNTERS, Bytes::new(), out.finish());
    }
}
