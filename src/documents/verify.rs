//! Checks the indexes of documents against the feed, and builds them from it.

use std::rc::Rc;

use bytes::Bytes;

use super::changes::{ENTRIES_PER_READ, Feed};
use super::content::ContentKey;
use super::counters::Counters;
use super::entry::{Entry, id_key};
use super::{CONFLICTED, IDS};
use crate::codec::corrupt;
use crate::collections::Gather;
use crate::error::Result;
use crate::store::{Queue, ReadJob, Snapshot, Step, WriteJob};

/// Fails as corrupt at the first document whose index, bodies or files are wrong.
pub fn verify(snapshot: &Snapshot) -> Result<ReadJob<'static, ()>> {
    let stored = Counters::load(snapshot)?;
    let (mut feed, mut counted) =
        (Feed::since(0), Counters { live_documents: 0, deleted_documents: 0, ..stored });
    let (mut batch, mut revisions) = (Vec::new(), Queue::default());
    let mut pieces = Queue::default();
    Ok(Box::new(move |snapshot| {
        if pieces.work(|piece: &ContentKey| piece.read(snapshot).map(drop))?
            || revisions.work(|(entry, node): &(Rc<Entry>, usize)| {
                pieces_of(snapshot, entry, *node).map(|found| _ = pieces.fill(found))
            })?
        {
            return Ok(Step::Continue);
        }
        if batch.is_empty() {
            batch = feed.next(snapshot, ENTRIES_PER_READ)?;
        }
        if batch.is_empty() {
            return if counted == stored {
                Ok(Step::Done(()))
            } else {
                Err(corrupt("the count of documents is wrong"))
            };
        }
        check_indexes(snapshot, &batch, stored.seq)?;
        let mut to_read = Vec::new();
        for entry in batch.drain(..).map(Rc::new) {
            counted.count(&entry, u64::saturating_add);
            to_read.extend((0..entry.tree.nodes().len()).map(|node| (entry.clone(), node)));
        }
        revisions.fill(to_read);
        Ok(Step::Continue)
    }))
}

fn check_indexes(snapshot: &Snapshot, entries: &[Entry], last_seq: u64) -> Result<()> {
    let keys: Vec<Bytes> = entries.iter().map(|entry| id_key(&entry.id)).gather();
    let (listings, conflicts) = (snapshot.get_many(IDS, &keys)?, snapshot.get_many(CONFLICTED, &keys)?);
    for (index, entry) in entries.iter().enumerate() {
        if listings[index] != Some(entry.encode_listing())
            || conflicts[index].is_some() != entry.tree.is_conflicted()
            || entry.seq > last_seq
        {
            return Err(corrupt(&format!("the index of the document `{}` is wrong", entry.id)));
        }
    }
    Ok(())
}

fn pieces_of(snapshot: &Snapshot, entry: &Entry, node: usize) -> Result<Vec<ContentKey>> {
    let mut pieces = Vec::new();
    for key in entry.body(snapshot, &entry.tree.nodes()[node])?.unwrap_or_default().content_keys() {
        pieces.append(&mut key.pieces(snapshot)?);
    }
    Ok(pieces)
}

pub fn reindex(snapshot: &Snapshot) -> Result<WriteJob<'static, ()>> {
    let mut counters = Counters { live_documents: 0, deleted_documents: 0, ..Counters::load(snapshot)? };
    let (mut feed, mut is_first) = (Feed::since(0), true);
    Ok(Box::new(move |transaction| {
        if std::mem::take(&mut is_first) {
            transaction.clear(IDS);
            transaction.clear(CONFLICTED);
        }
        let entries = feed.next(transaction, ENTRIES_PER_READ)?;
        for entry in &entries {
            counters.count(entry, u64::saturating_add);
            transaction.put(IDS, id_key(&entry.id), entry.encode_listing());
            if entry.tree.is_conflicted() {
                transaction.put(CONFLICTED, id_key(&entry.id), Bytes::new());
            }
        }
        counters.save(transaction);
        Ok(if entries.is_empty() { Step::Done(()) } else { Step::Continue })
    }))
}
