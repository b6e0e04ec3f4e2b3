//! How far this device's documents have been offered to any peer. A merge may drop a branch only if none can have it.

use std::rc::Rc;

use bytes::Bytes;

use crate::codec::{Decoder, Encoder};
use crate::documents::Counters;
use crate::error::Result;
use crate::store::{Snapshot, Table, Transaction};

const OFFERED: Table = Table::plain(21);

/// No peer can have a revision that was made here after this sequence number.
pub fn offered_seq(snapshot: &Snapshot) -> Result<u64> {
    snapshot.get(OFFERED, Bytes::new())?.map_or(Ok(0), |stored| Decoder::new(&stored).number())
}

pub fn set_offered_seq(transaction: &mut Transaction, seq: u64) {
    transaction.put(OFFERED, Bytes::new(), Encoder::default().number(seq).finish());
}

/// The pushes that will send the next document as soon as it is written. While there is one, a write marks itself as
/// offered, and so need not wait for a second commit before it is sent.
#[derive(Default)]
pub struct IdlePushes(Rc<()>);

impl IdlePushes {
    /// The push counts until the result is dropped.
    pub fn join(&self) -> Rc<()> {
        self.0.clone()
    }

    pub(super) fn offer_written(&self, transaction: &mut Transaction) -> Result<()> {
        if Rc::strong_count(&self.0) > 1 {
            set_offered_seq(transaction, Counters::load(transaction)?.seq);
        }
        Ok(())
    }
}
