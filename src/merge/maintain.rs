//! Compacts items, evicts them, and handles those that a peer refused.

use bytes::Bytes;

use super::fold::History;
use super::format::ItemId;
use super::item::Refusal;
use super::items::Items;
use super::listing::decode_peers;
use super::{LISTINGS, REFUSED};
use crate::codec::Decoder;
use crate::document::Origin;
use crate::error::Result;
use crate::json;
use crate::store::{KeyRange, Scan, Snapshot, Transaction};

const ITEMS_PER_STEP: usize = 200;

pub struct RefusedItem {
    pub id: ItemId,
    pub refusal: Refusal,
    /// The refused changes, as a JSON array.
    pub changes: String,
}

impl Items {
    /// Packs the next items after the key `after`, and returns the key to go on from, if any.
    pub async fn compact_step(
        &self,
        transaction: &mut Transaction,
        after: Bytes,
        trim_before: u64,
    ) -> Result<Option<Bytes>> {
        let listings = Scan::new(LISTINGS, KeyRange::after(after)).next(transaction, ITEMS_PER_STEP).await?;
        for (key, _) in &listings {
            let mut item = self.take(transaction, &ItemId::from_key(key)?).await?;
            item.compact(trim_before, &*self.host)?;
            self.save(transaction, item).await?;
        }
        Ok(listings.last().map(|(key, _)| key.clone()))
    }

    /// The items with a refused record, each with the peers that refused.
    pub async fn refused_ids(snapshot: &Snapshot) -> Result<Vec<(ItemId, Vec<Origin>)>> {
        let rows = Scan::new(REFUSED, KeyRange::ALL).all(snapshot).await?;
        rows.iter()
            .map(|(key, peers)| Ok((ItemId::from_key(key)?, decode_peers(&mut Decoder::new(peers))?)))
            .collect()
    }

    pub async fn refused(&self, snapshot: &Snapshot) -> Result<Vec<RefusedItem>> {
        let mut refused = Vec::new();
        for (id, _) in Self::refused_ids(snapshot).await? {
            let found = self.inspect(snapshot, &id, |item| {
                let keys = item.keys(&|_, record| record.refusals().next().is_some());
                let changes = History::of_part(keys.iter().flat_map(|key| item.records[key].changes()));
                let refusal = item.records[keys.first()?].refusals().next()?.1.clone();
                Some(RefusedItem {
                    id: id.clone(),
                    refusal,
                    changes: json::array(
                        changes.in_order().into_iter().map(|change| changes.change(change).text()),
                    ),
                })
            });
            refused.extend(found.await?);
        }
        Ok(refused)
    }

    /// Returns the item's refused changes to the fold, and queues them for the next push.
    pub async fn retry(&self, transaction: &mut Transaction, id: &ItemId) -> Result<()> {
        let mut item = self.take(transaction, id).await?;
        item.retry();
        self.save(transaction, item).await.map(drop)
    }

    /// Moves the item to the end of the feed, so that a push comes to it again.
    pub async fn touch(&self, transaction: &mut Transaction, id: &ItemId) -> Result<()> {
        let mut item = self.take(transaction, id).await?;
        item.unsaved.news = true;
        self.save(transaction, item).await.map(drop)
    }

    pub async fn discard(&self, transaction: &mut Transaction, id: &ItemId) -> Result<()> {
        let mut item = self.take(transaction, id).await?;
        item.discard();
        self.save(transaction, item).await.map(drop)
    }

    /// Forgets an item on this device alone. Returns false, and keeps it, if any of it is unsent or refused.
    /// `peers` are the tags in use: a server that was reset has a new one, and must confirm everything again.
    pub async fn evict(&self, transaction: &mut Transaction, id: &ItemId, peers: &[Origin]) -> Result<bool> {
        let mut item = self.take(transaction, id).await?;
        let is_safe = item
            .records
            .values()
            .all(|record| record.spare || peers.iter().any(|&peer| record.is_confirmed_at(peer)));
        if is_safe {
            for key in item.keys(&|_, _| true) {
                item.remove(&key);
            }
            item.covered.clear();
            item.listing.is_evicted = true;
            item.refold();
        }
        self.save(transaction, item).await?;
        Ok(is_safe)
    }
}
