//! Says when items were first and last changed. That is stored with each merged item, so no history is read.

use bytes::Bytes;

use super::VALUES;
use super::id::ItemId;
use super::listing::{Listing, ValueRow};
use super::storage::Items;
use crate::codec::Decoder;
use crate::collections::Gather;
use crate::crdt::fold::Authorship;
use crate::error::Result;
use crate::store::{Snapshot, unless_missed};

/// One for each id. An item that is erased or not here has none.
pub fn read(items: &Items, snapshot: &Snapshot, ids: &[ItemId]) -> Result<Vec<Option<Authorship>>> {
    let listings = Listing::load_many(snapshot, &ids.iter().map(ItemId::key).gather::<Vec<_>>())?;
    let mut keys: Vec<Bytes> = Vec::new();
    for (id, listing) in ids.iter().zip(listings) {
        // No row has the number 0.
        keys.push(ValueRow::key(&id.collection, listing.unwrap_or_default().value_seq));
    }
    let mut found = Vec::new();
    for ((id, key), stored) in ids.iter().zip(&keys).zip(snapshot.get_many(VALUES, &keys)?) {
        found.push(match stored.map(|stored| ValueRow::decode(key, &stored)).transpose()? {
            None => None,
            Some(row) if row.authorship.is_empty() => {
                unless_missed(items.inspect_sealed(snapshot, id, |item| item.authorship()))?.flatten()
            }
            Some(row) => Some(Authorship::decode(&mut Decoder::new(&row.authorship))?),
        });
    }
    snapshot.require_loaded().map(|()| found)
}
