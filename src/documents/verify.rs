//! Checks the indexes of documents against the feed, and builds them from it.

use bytes::Bytes;

use super::changes::Feed;
use super::counters::Counters;
use super::entry::id_key;
use super::{CONFLICTED, IDS};
use crate::codec::corrupt;
use crate::error::Result;
use crate::host::Host;
use crate::store::{Snapshot, Transaction};

const ENTRIES_PER_READ: usize = 1000;

/// Fails as corrupt at the first document whose index, bodies or files are wrong.
pub async fn verify(snapshot: &Snapshot, host: &dyn Host) -> Result<()> {
    let stored = Counters::load(snapshot).await?;
    let (mut feed, mut counted) = (Feed::since(0), Counters { seq: stored.seq, ..Counters::default() });
    while let entries @ [_, ..] = &feed.next(snapshot, ENTRIES_PER_READ).await?[..] {
        let keys: Vec<Bytes> = entries.iter().map(|entry| id_key(&entry.id)).collect();
        let (listings, conflicts) =
            (snapshot.get_many(IDS, &keys).await?, snapshot.get_many(CONFLICTED, &keys).await?);
        for (index, entry) in entries.iter().enumerate() {
            if listings[index] != Some(entry.encode_listing())
                || conflicts[index].is_some() != entry.tree.is_conflicted()
                || entry.seq > stored.seq
            {
                return Err(corrupt(&format!("the index of the document `{}` is wrong", entry.id)));
            }
            counted.count(entry, u64::saturating_add);
            for node in entry.tree.nodes() {
                for file in entry.body(snapshot, node).await?.unwrap_or_default().content_keys() {
                    file.read(snapshot).await?;
                }
            }
        }
        host.sleep(0).await;
    }
    if counted == stored { Ok(()) } else { Err(corrupt("the count of documents is wrong")) }
}

pub async fn reindex(transaction: &mut Transaction) -> Result<()> {
    let mut counters = Counters { seq: Counters::load(transaction).await?.seq, ..Counters::default() };
    transaction.clear(IDS);
    transaction.clear(CONFLICTED);
    let mut feed = Feed::since(0);
    while let entries @ [_, ..] = &feed.next(transaction, ENTRIES_PER_READ).await?[..] {
        for entry in entries {
            counters.count(entry, u64::saturating_add);
            transaction.put(IDS, id_key(&entry.id), entry.encode_listing());
            if entry.tree.is_conflicted() {
                transaction.put(CONFLICTED, id_key(&entry.id), Bytes::new());
            }
        }
    }
    counters.save(transaction);
    Ok(())
}
