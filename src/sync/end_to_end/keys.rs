//! What follows when keys change: locked records are opened, and peers' copies are replaced under the newest key.

use std::ops::Bound;

use bytes::Bytes;

use super::decrypt;
use crate::collections::{Gather, Map};
use crate::database::{Cipher, Database};
use crate::documents::{Document, Origin};
use crate::error::Result;
use crate::items::encryption::{self, Awaited, is_required};
use crate::items::{END_TO_END, IncomingRecord, ItemId, KeyId, RecordId, receive};
use crate::store::{Durability, KeyRange, Transaction};

/// The row that holds how far a re-encryption has got, while one is due.
const REENCRYPTED: Bytes = Bytes::from_static(&[1]);

/// For each item, the newest key of its scope, or [`KeyId::NONE`].
pub async fn newest_keys(cipher: &dyn Cipher, ids: &[ItemId]) -> Result<Vec<KeyId>> {
    let (mut known, mut keys) = (Map::<&str, usize>::default(), Vec::new());
    for ItemId { scope, .. } in ids {
        let first = *known.entry(scope).or_insert(keys.len());
        keys.push(match keys.get(first) {
            Some(&key) => key,
            None => cipher.key_ids(scope).await?.first().copied().unwrap_or(KeyId::NONE),
        });
    }
    Ok(keys)
}

/// Has the next push look at every item. By then a pull may have shown that another device has done the work.
pub fn schedule_reencryption(transaction: &mut Transaction) -> Result<()> {
    if is_required(transaction)? {
        transaction.put(END_TO_END, REENCRYPTED, Bytes::new());
    }
    Ok(())
}

/// If that is scheduled, proposes a copy of each record that peers hold in plain or under an older key.
pub async fn reencrypt(database: &Database) -> Result<()> {
    let (Some(cipher), store) = (database.cipher.get(), &database.store) else { return Ok(()) };
    while let Some(after) = store.read(|snapshot| snapshot.get(END_TO_END, REENCRYPTED)).await? {
        let ids = store.read(|snapshot| encryption::items_after(snapshot, after.clone())).await?;
        let keys = newest_keys(&**cipher, &ids).await?;
        let step = store.note(Durability::Relaxed, |transaction| {
            // Another sync may have got further, or a compaction have started it again.
            if transaction.get(END_TO_END, REENCRYPTED)?.as_ref() != Some(&after) {
                return Ok(());
            }
            match ids.last() {
                Some(last) => transaction.put(END_TO_END, REENCRYPTED, last.key()),
                None => transaction.delete(END_TO_END, REENCRYPTED),
            }
            encryption::reencrypt(&database.items, transaction, &ids, &keys)
        });
        step.await?;
    }
    Ok(())
}

/// Decrypts and folds the locked records whose keys have come. It reads one row for each key that is still lacking.
pub async fn unlock(database: &Database) -> Result<()> {
    let (Some(cipher), store) = (database.cipher.get(), &database.store) else { return Ok(()) };
    let mut rest = KeyRange::ALL;
    while let Some(awaited) = store.read(|snapshot| Awaited::next(snapshot, rest.clone())).await? {
        let keys = cipher.key_ids(&awaited.scope).await?;
        if !keys.iter().any(|&key| key == awaited.key_id || awaited.key_id == KeyId::NONE) {
            let Bound::Excluded(next) = KeyRange::prefix(&awaited.prefix).high else { break };
            rest.low = Bound::Included(next);
            continue;
        }
        let mut documents = store.read(|snapshot| awaited.records(&database.items, snapshot)).await?;
        decrypt(database, &mut documents).await?;
        let incoming =
            |document: Document| Some(IncomingRecord::of_document(RecordId::parse(&document.id)?, document));
        let records: Vec<_> = documents.into_iter().filter_map(incoming).gather();
        let step = store.write(Durability::Relaxed, |transaction| {
            awaited.forget(transaction);
            if awaited.key_id == KeyId::NONE {
                schedule_reencryption(transaction)?;
            }
            receive::store(&database.items, transaction, Origin::IMPORT, &records).map(drop)
        });
        step.await?;
        rest = KeyRange::after(awaited.rows.last().cloned().unwrap_or_default());
    }
    Ok(())
}
