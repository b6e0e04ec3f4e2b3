//! What end-to-end encryption stores: that it is required, and which items wait for a key or are to be encrypted anew.

use bytes::Bytes;

use super::id::ItemId;
use super::item::Item;
use super::payload::{KeyId, Payload};
use super::storage::Items;
use super::{END_TO_END, LISTINGS, LOCKED};
use crate::codec::{Decoder, Encoder};
use crate::collections::Gather;
use crate::documents::Document;
use crate::error::Result;
use crate::store::{KeyRange, Scan, Snapshot, Transaction};

const ITEMS_PER_STEP: usize = 100;

/// Whether the database has ever been opened end to end.
pub fn is_required(snapshot: &Snapshot) -> Result<bool> {
    Ok(snapshot.get(END_TO_END, Bytes::new())?.is_some())
}

pub fn set_required(transaction: &mut Transaction) {
    transaction.put(END_TO_END, Bytes::new(), Bytes::new());
}

fn prefix(scope: &str, key_id: KeyId) -> Encoder {
    let mut key = Encoder::default();
    key.text(scope).number(key_id.0);
    key
}

/// Lists the item under the key of each of its locked records.
pub(super) fn note_locked(transaction: &mut Transaction, item: &Item) {
    for record in item.records.values() {
        if let Payload::Locked { key_id, .. } = record.payload {
            transaction.put(
                LOCKED,
                prefix(&item.id.scope, key_id).raw(&item.id.key()).finish(),
                Bytes::new(),
            );
        }
    }
}

/// Some of the items of one scope that wait for one key. With [`KeyId::NONE`], a re-encryption waits for any.
pub struct Awaited {
    pub scope: String,
    pub key_id: KeyId,
    /// What the keys of all such rows start with.
    pub prefix: Bytes,
    pub rows: Vec<Bytes>,
}

impl Awaited {
    pub fn next(snapshot: &Snapshot, range: KeyRange) -> Result<Option<Self>> {
        let rows = Scan::new(LOCKED, range).next(snapshot, ITEMS_PER_STEP)?;
        let Some((first, _)) = rows.first() else { return Ok(None) };
        let mut input = Decoder::new(first);
        let (scope, key_id) = (input.text()?.to_owned(), KeyId(input.number()?));
        let prefix = prefix(&scope, key_id).finish();
        let rows = rows.into_iter().map(|row| row.0).filter(|key| key.starts_with(&prefix)).gather();
        Ok(Some(Self { scope, key_id, prefix, rows }))
    }

    /// Their locked records, with those of their files that are here.
    pub fn records(&self, items: &Items, snapshot: &Snapshot) -> Result<Vec<Document>> {
        let mut keys: Vec<_> = self.rows.iter().map(|key| key.slice(self.prefix.len()..)).gather();
        keys.retain(|key| !key.is_empty());
        items.preload_keys(snapshot, &keys)?;
        let mut documents = Vec::new();
        for key in &keys {
            let id = ItemId::from_key(key)?;
            items.inspect_sealed(snapshot, &id, |item| {
                for key in item.keys(&|_, record| record.is_locked()) {
                    let (id, body) = (id.record_id(&key.name), item.records[&key].body.clone());
                    documents.push(Document { id, body, path: vec![key.rev], ..Document::default() });
                }
            })?;
        }
        for document in &mut documents {
            document.contents = document.body.read_files(snapshot)?;
        }
        Ok(documents)
    }

    /// Storing an item's records lists it again, if any is still locked.
    pub fn forget(&self, transaction: &mut Transaction) {
        self.rows.iter().for_each(|key| transaction.delete(LOCKED, key.clone()));
    }
}

pub fn items_after(snapshot: &Snapshot, after: Bytes) -> Result<Vec<ItemId>> {
    let listings = Scan::new(LISTINGS, KeyRange::after(after)).next(snapshot, ITEMS_PER_STEP)?;
    listings.iter().map(|(key, _)| ItemId::from_key(key)).gather()
}

/// `newest` has the key for each item.
pub fn reencrypt(
    items: &Items,
    transaction: &mut Transaction,
    ids: &[ItemId],
    newest: &[KeyId],
) -> Result<()> {
    items.preload(transaction, ids)?;
    for (id, &key_id) in ids.iter().zip(newest) {
        if key_id == KeyId::NONE {
            transaction.put(LOCKED, prefix(&id.scope, key_id).finish(), Bytes::new());
        } else {
            let mut item = items.take_sealed(transaction, id)?;
            item.reencrypt(key_id, &*items.host);
            items.save(transaction, item)?;
        }
    }
    Ok(())
}
