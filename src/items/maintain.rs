//! Compacts items, and evicts them.

use std::ops::Bound;

use bytes::Bytes;

use super::LISTINGS;
use super::id::{ItemId, RecordKey};
use super::listing::Listing;
use super::storage::Items;
use crate::collections::{Gather, Set};
use crate::documents::Origin;
use crate::error::Result;
use crate::store::{KeyRange, ReadJob, RowJob, Scan, Snapshot, Step, Transaction};

const ITEMS_PER_STEP: usize = 200;
const LISTINGS_PER_STEP: usize = 4096;
const ITEMS_PER_LOOK: usize = 16;

/// Packs the next items after the key `after`, and returns the key to go on from, if any.
pub fn compact_step(
    items: &Items,
    transaction: &mut Transaction,
    after: Bytes,
    trim_before: u64,
) -> Result<Option<Bytes>> {
    let listings = Scan::new(LISTINGS, KeyRange::after(after)).next(transaction, ITEMS_PER_STEP)?;
    let keys: Vec<_> = listings.into_iter().map(|(key, _)| key).gather();
    items.preload_keys(transaction, &keys)?;
    for key in &keys {
        let mut item = items.take_sealed(transaction, &ItemId::from_key(key)?)?;
        item.compact(trim_before, &*items.host)?;
        items.save(transaction, item)?;
    }
    Ok(keys.last().cloned())
}

/// Whether `is_held` says of each record of the item that it is safe elsewhere, given the peers that have it
/// and whether a push would send it.
pub fn is_held(
    items: &Items,
    snapshot: &Snapshot,
    id: &ItemId,
    is_held: &dyn Fn(&[Origin], bool) -> bool,
) -> Result<bool> {
    items.inspect_sealed(snapshot, id, |item| {
        item.records.iter().filter(|(_, record)| !record.is_proposed() && !record.is_stub()).all(
            |(key, record)| {
                let peers = record.statuses.iter().map(|(peer, _)| *peer);
                let holders: Vec<_> = peers.filter(|&peer| record.is_confirmed_at(peer)).gather();
                record.held_up_at().next().is_none() && is_held(&holders, item.is_due(key, record))
            },
        )
    })
}

/// Forgets an item on this device alone, unless it has changed after the sequence number `unchanged_since`.
/// `None` if it has, and otherwise the records that it had.
pub fn evict(
    items: &Items,
    transaction: &mut Transaction,
    id: &ItemId,
    unchanged_since: u64,
) -> Result<Option<Vec<RecordKey>>> {
    let mut item = items.take(transaction, id)?;
    if item.listing.seq > unchanged_since {
        return Ok(None);
    }
    let mut keys = item.keys(&|_, _| true);
    if !keys.is_empty() {
        keys.iter().for_each(|key| _ = item.remove(key));
        keys.extend(item.covered.drain(..).map(|covered| covered.key));
        item.listing.is_evicted = true;
        item.merged.lineage = Default::default();
        item.refold();
        items.save(transaction, item)?;
    }
    Ok(Some(keys))
}

/// Whether the item's records were dropped here, and have not come back.
pub fn is_evicted(snapshot: &Snapshot, id: &ItemId) -> Result<bool> {
    Ok(Listing::load(snapshot, id.key())?.is_some_and(|listing| listing.is_evicted))
}

/// Writes `{ collection, scope, id, isEvicted }` for every item of these scopes, removed ones included.
pub fn list_scopes(scopes: Set<String>) -> RowJob<'static> {
    let mut scan = Scan::new(LISTINGS, KeyRange::ALL);
    Box::new(move |snapshot, rows| {
        let listings = scan.next(snapshot, LISTINGS_PER_STEP)?;
        for (key, stored) in &listings {
            let id = ItemId::from_key(key)?;
            if scopes.contains(&id.scope) {
                rows.push(&id.describe().flag("isEvicted", Listing::decode(stored)?.is_evicted).finish());
            }
        }
        Ok(Step::unless(!listings.is_empty(), String::new))
    })
}

/// One item that is present, for each collection and scope that has any.
pub fn one_of_each_scope() -> ReadJob<'static, Vec<ItemId>> {
    let (mut found, mut scan, mut limit) = (Vec::new(), Scan::new(LISTINGS, KeyRange::ALL), ITEMS_PER_LOOK);
    Box::new(move |snapshot| {
        let rows = scan.next(snapshot, limit)?;
        let mut has_more = !rows.is_empty();
        // A long stretch of removed items takes few reads.
        limit = limit.saturating_mul(2);
        let is_present =
            |(_, stored): &&(Bytes, Bytes)| Listing::decode(stored).is_ok_and(|listing| listing.is_present);
        if let Some((key, _)) = rows.iter().find(is_present) {
            let id = ItemId::from_key(key)?;
            match KeyRange::prefix(&ItemId::key_of(&id.collection, &id.scope, "")).high {
                Bound::Excluded(next) => {
                    scan =
                        Scan::new(LISTINGS, KeyRange { low: Bound::Included(next), high: Bound::Unbounded })
                }
                _ => has_more = false,
            }
            found.push(id);
            limit = ITEMS_PER_LOOK;
        }
        Ok(Step::unless(has_more, || std::mem::take(&mut found)))
    })
}
