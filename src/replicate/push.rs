//! Sends this device's writes to a peer, in the order of the feed.

use std::cell::RefCell;

use super::link::{offered_seq, set_offered_seq};
use super::push_documents::Pushed;
use super::refused;
use super::session::{Progress, Session};
use super::target::Target;
use super::upload::Uploader;
use crate::collections::Set;
use crate::document::{Counters, Document, Entry, Feed, Origin};
use crate::error::Result;
use crate::merge::{Delivered, ItemFeed, ItemRow};
use crate::store::{Durability, Transaction};

/// A stretch of the feed.
#[derive(Default)]
struct Batch {
    /// The leaves to offer, each with whether the peer may have it already.
    leaves: Vec<(Document, bool)>,
    /// Every document in the stretch that the route carries.
    ids: Set<String>,
    items: Vec<ItemRow>,
    last_seq: u64,
    /// Where the feed ended when the batch was read.
    feed_seq: u64,
}

impl Batch {
    fn is_all_postponed(&self, documents: &Pushed, items: &Delivered) -> bool {
        self.leaves.iter().all(|(leaf, _)| documents.postponed.contains(&leaf.id))
            && self.items.len() == items.postponed.len()
    }
}

impl Session<'_> {
    pub async fn is_pushed(&self) -> Result<bool> {
        let compare = self.database.store.read(async |snapshot| {
            Ok(Counters::load(snapshot).await?.seq
                <= self.link_in(snapshot).await?.pushed_seq(&self.options.route))
        });
        compare.await
    }

    /// Pushes until the end of the feed. If anything was postponed, it then fails as that did.
    pub async fn push(&self, target: &dyn Target) -> Result<()> {
        let store = &self.database.store;
        let uploader = Uploader { session: self, target, setback: RefCell::default() };
        let mut end = u64::MAX;
        while !self.is_pushed().await? {
            let batch = store
                .write(Durability::Relaxed, async |transaction| self.take_batch(transaction).await)
                .await?;
            let documents = uploader.push_documents(&batch.leaves).await?;
            let items = match batch.items.is_empty() {
                true => Delivered::default(),
                false => self.database.items.deliver(store, &uploader, &batch.items).await?,
            };
            if uploader.setback.borrow().is_some() {
                end = end.min(batch.feed_seq);
                // Nothing waits behind them, so they can stay where they are.
                if batch.last_seq == batch.feed_seq && batch.is_all_postponed(&documents, &items) {
                    break;
                }
            }
            // Last, so that a crash before this line repeats the batch and never skips it.
            let finish = store.write(Durability::Relaxed, async |transaction| {
                self.finish_batch(transaction, &batch, &documents, &items).await
            });
            finish.await?;
            (self.report)(Progress::Pushed(documents.taken + items.pushed));
            if batch.last_seq >= end {
                break;
            }
        }
        uploader.setback.take().map_or(Ok(()), |(_, error)| Err(error))
    }

    /// Reads the next batch and marks it offered in one commit, so that no merge can drop a branch in between.
    async fn take_batch(&self, transaction: &mut Transaction) -> Result<Batch> {
        let (route, limit) = (&self.options.route, self.pace.push_rows());
        let link = self.link_in(transaction).await?;
        let since = link.pushed_seq(route);
        let entries = Feed::since(since).next(transaction, limit).await?;
        let mut items = ItemFeed::since(since).next(transaction, limit).await?;
        // Either feed may go on past its last row, so the batch ends where the first one to go on does.
        let feed_seq = Counters::load(transaction).await?.seq;
        let mut last_seq = feed_seq;
        if let Some(last) = entries.last()
            && !Feed::since(last.seq).next(transaction, 1).await?.is_empty()
        {
            last_seq = last.seq;
        }
        if let Some(last) = items.last()
            && !ItemFeed::since(last.seq).next(transaction, 1).await?.is_empty()
        {
            last_seq = last_seq.min(last.seq);
        }
        items.retain(|row| {
            row.seq <= last_seq && route.carries_item(&row.id) && (row.has_chores || row.is_owed_to(self.tag))
        });

        let offered = offered_seq(transaction).await?;
        let mut batch = Batch { items, last_seq, feed_seq, ..Batch::default() };
        for entry in entries.iter().filter(|entry| entry.seq <= last_seq && route.carries_document(&entry.id))
        {
            if entry.seq > link.document_pushed_seq(&entry.id) {
                self.add_leaves(transaction, entry, offered, &mut batch).await?;
            }
        }
        if !batch.leaves.is_empty() && offered < last_seq {
            set_offered_seq(transaction, last_seq);
        }
        Ok(batch)
    }

    async fn add_leaves(
        &self,
        transaction: &Transaction,
        entry: &Entry,
        offered: u64,
        batch: &mut Batch,
    ) -> Result<()> {
        batch.ids.insert(entry.id.clone());
        for leaf in entry.tree.leaves().into_iter().filter(|leaf| leaf.origin != self.tag) {
            let Some(body) = entry.body(transaction, leaf).await? else { continue };
            // Asking also tells which files the peer has.
            let must_ask = leaf.origin != Origin::HERE || leaf.seq <= offered || !body.attachments.is_empty();
            let path = entry.tree.ancestry(leaf).map(|node| node.rev.clone()).collect();
            batch.leaves.push((
                Document { id: entry.id.clone(), path, deleted: leaf.deleted, body, contents: Vec::new() },
                must_ask,
            ));
        }
        Ok(())
    }

    async fn finish_batch(
        &self,
        transaction: &mut Transaction,
        batch: &Batch,
        documents: &Pushed,
        items: &Delivered,
    ) -> Result<()> {
        let mut link = self.link_in(transaction).await?;
        for earlier in refused::documents(transaction).await? {
            if link.has_had(earlier.peer) && batch.ids.contains(&earlier.id) {
                earlier.delete(transaction);
            }
        }
        documents.refused.iter().for_each(|refused| refused.save(transaction));

        // The position moves past what was postponed, so that moves ahead of it.
        let postponed: Vec<&str> = documents.postponed.iter().map(String::as_str).collect();
        let mut editor = self.database.editor(transaction, &postponed).await?;
        for id in &postponed {
            editor.touch(id).await?;
        }
        editor.finish();
        for id in &items.postponed {
            self.database.items.touch(transaction, id).await?;
        }

        link.advance_push(&self.options.route, batch.last_seq);
        if !batch.leaves.is_empty() || !batch.items.is_empty() {
            link.witnesses[1] = self.last_confirmed.borrow().clone().or(link.witnesses[1].take());
            link.moves += 1;
        }
        link.save(transaction, &self.address);
        Ok(())
    }
}
