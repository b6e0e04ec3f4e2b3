//! Remembers the peers that refuse dense packs, so that they are not asked with every push.

use bytes::Bytes;

use super::PLAIN_PEERS;
use crate::codec::{key_number, number_key};
use crate::documents::Origin;
use crate::error::Result;
use crate::store::{Snapshot, Transaction};

/// A peer is asked again after a day, since its validator may have been replaced.
const MEMORY_MILLISECONDS: u64 = 86_400_000;

pub fn includes(snapshot: &Snapshot, peer: Origin, now: u64) -> Result<bool> {
    let refused_at: Option<Bytes> = snapshot.get(PLAIN_PEERS, number_key(peer.0))?;
    Ok(match refused_at {
        Some(time) => key_number(&time)?.abs_diff(now) < MEMORY_MILLISECONDS,
        None => false,
    })
}

pub fn add(transaction: &mut Transaction, peer: Origin, now: u64) {
    transaction.put(PLAIN_PEERS, number_key(peer.0), number_key(now));
}
