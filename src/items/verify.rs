//! Checks the cached items against their records, builds them from those, and lists the records for export.

use super::id::ItemId;
use super::listing::{ItemFeed, ItemRow};
use super::storage::Items;
use super::{VALUES, info};
use crate::codec::corrupt;
use crate::collections::Gather;
use crate::documents::{Document, Origin};
use crate::error::Result;
use crate::store::{Queue, ReadJob, Snapshot, Step, WriteJob};

const ITEMS_PER_READ: usize = 200;

/// Fails as corrupt at the first item that is not the fold of its records.
pub fn check(items: &Items) -> ReadJob<'_, ()> {
    let (mut feed, mut rows) = (ItemFeed::since(0), Queue::default());
    Box::new(move |snapshot| {
        let check = |ItemRow { id, .. }: &ItemRow| {
            let authorship = info::read(items, snapshot, std::slice::from_ref(id))?.pop().flatten();
            let cached = (items.get(snapshot, id, None)?, authorship);
            let mut item = items.take_sealed(snapshot, id)?;
            let from_sealed_fold = (item.latest_json(), item.authorship());
            item.unseal();
            if from_sealed_fold == cached && (item.latest_json(), item.authorship()) == cached {
                return Ok(());
            }
            Err(corrupt(&format!("the cached item `{}` of `{}` is wrong", id.id, id.collection)))
        };
        let has_more = rows.work(check)? || rows.fill(feed.next(snapshot, ITEMS_PER_READ)?);
        Ok(Step::unless(has_more, || ()))
    })
}

pub fn refold_all(items: &Items) -> WriteJob<'_, ()> {
    let (mut feed, mut rows, mut is_first) = (ItemFeed::since(0), Queue::default(), true);
    Box::new(move |transaction| {
        if std::mem::take(&mut is_first) {
            transaction.clear(VALUES);
        }
        let refold = |row: &ItemRow| {
            transaction.atomically(|transaction| {
                let mut item = items.take(transaction, &row.id)?;
                item.unsaved.value = item.listing.value_seq > 0;
                item.sealing.is_void = item.listing.has_sealed_fold;
                items.save(transaction, item).map(drop)
            })
        };
        let has_more = rows.work(refold)? || rows.fill(feed.next(transaction, ITEMS_PER_READ)?);
        Ok(Step::unless(has_more, || ()))
    })
}

/// How many of an item's records have their changes unread.
pub fn sealed_records(items: &Items, snapshot: &Snapshot, id: &ItemId) -> Result<usize> {
    items.inspect_sealed(snapshot, id, |item| {
        item.records.values().filter(|record| record.is_sealed()).count()
    })
}

/// An item's records, refused ones included. With `lacking`, only those that this peer has not confirmed.
pub fn records(
    items: &Items,
    snapshot: &Snapshot,
    id: &ItemId,
    lacking: Option<Origin>,
) -> Result<Vec<Document>> {
    items.inspect_sealed(snapshot, id, |item| {
        // What an erase hides must not live on in a file.
        let keys = item.keys(&|key, record| {
            !record.is_proposed()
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
            .gather()
    })
}
