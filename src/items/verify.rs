//! Checks the cached items against their records, builds them from those, and lists the records for export.

use super::VALUES;
use super::id::ItemId;
use super::listing::ItemFeed;
use super::storage::Items;
use crate::codec::corrupt;
use crate::documents::{Document, Origin};
use crate::error::Result;
use crate::store::{Snapshot, Transaction};

const ITEMS_PER_READ: usize = 200;

impl Items {
    /// Fails as corrupt at the first item that is not the fold of its records.
    pub async fn verify(&self, snapshot: &Snapshot) -> Result<()> {
        let mut feed = ItemFeed::since(0);
        while let rows @ [_, ..] = &feed.next(snapshot, ITEMS_PER_READ).await?[..] {
            for row in rows {
                if self.take(snapshot, &row.id).await?.latest_json()
                    != self.get(snapshot, &row.id, None).await?
                {
                    return Err(corrupt(&format!(
                        "the cached item `{}` of `{}` is wrong",
                        row.id.id, row.id.collection
                    )));
                }
            }
            self.host.sleep(0).await;
        }
        Ok(())
    }

    pub async fn refold_all(&self, transaction: &mut Transaction) -> Result<()> {
        transaction.clear(VALUES);
        let mut feed = ItemFeed::since(0);
        while let rows @ [_, ..] = &feed.next(transaction, ITEMS_PER_READ).await?[..] {
            for row in rows {
                let mut item = self.take(transaction, &row.id).await?;
                item.unsaved.value = item.listing.value_seq > 0;
                self.save(transaction, item).await?;
            }
        }
        Ok(())
    }

    /// An item's records, refused ones included. With `lacking`, only those that this peer has not confirmed.
    pub async fn records(
        &self,
        snapshot: &Snapshot,
        id: &ItemId,
        lacking: Option<Origin>,
    ) -> Result<Vec<Document>> {
        let read = self.inspect(snapshot, id, |item| {
            // What an erase hides must not live on in a file.
            let keys = item.keys(&|key, record| {
                !record.spare
                    && (!item.summary.erased || item.is_due(key, record))
                    && lacking.is_none_or(|peer| !record.is_confirmed_at(peer))
            });
            keys.into_iter()
                .map(|key| Document {
                    id: id.record_id(&key.name),
                    body: item.records[&key].body.clone(),
                    path: vec![key.rev],
                    ..Document::default()
                })
                .collect()
        });
        read.await
    }
}
