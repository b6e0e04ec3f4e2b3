//! Sends this device's writes to a peer, in the order of the feed.

use super::link::{offered_seq, set_offered_seq};
use super::refused::{self, RefusedDocument};
use super::session::{Progress, Session};
use super::target::Target;
use super::upload::{Outgoing, Uploader};
use crate::collections::{Map, Set};
use crate::document::{Counters, Document, Entry, Feed, Origin, Rev};
use crate::error::Result;
use crate::merge::{ItemFeed, ItemRow, Refusal};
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
}

impl Session<'_> {
    pub async fn is_pushed(&self) -> Result<bool> {
        let compare = self.database.store.read(async |snapshot| {
            Ok(Counters::load(snapshot).await?.seq
                <= self.link_in(snapshot).await?.pushed_seq(&self.options.route))
        });
        compare.await
    }

    /// Pushes until the end of the feed.
    pub async fn push(&self, target: &dyn Target) -> Result<()> {
        let (store, uploader) = (&self.database.store, Uploader { session: self, target });
        while !self.is_pushed().await? {
            let batch = store
                .write(Durability::Relaxed, async |transaction| self.take_batch(transaction).await)
                .await?;
            let (documents, refusals) = uploader.push_documents(&batch.leaves).await?;
            let items = if batch.items.is_empty() {
                0
            } else {
                self.database.items.deliver(store, &uploader, &batch.items).await?.pushed
            };
            // Last, so that a crash before this line repeats the batch and never skips it.
            store
                .write(Durability::Relaxed, async |transaction| {
                    self.finish_batch(transaction, &batch, &refusals).await
                })
                .await?;
            (self.report)(Progress::Pushed(documents + items));
        }
        Ok(())
    }

    /// Reads the next batch and marks it offered in one commit, so that no merge can drop a branch in between.
    async fn take_batch(&self, transaction: &mut Transaction) -> Result<Batch> {
        let (route, limit) = (&self.options.route, self.pace.push_rows());
        let link = self.link_in(transaction).await?;
        let since = link.pushed_seq(route);
        let entries = Feed::since(since).next(transaction, limit).await?;
        let mut items = ItemFeed::since(since).next(transaction, limit).await?;
        // Either feed may go on past its last row, so the batch ends where the first one to go on does.
        let mut last_seq = Counters::load(transaction).await?.seq;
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
        let mut batch = Batch { items, last_seq, ..Batch::default() };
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
        refusals: &[RefusedDocument],
    ) -> Result<()> {
        let mut link = self.link_in(transaction).await?;
        for earlier in refused::documents(transaction).await? {
            if link.has_had(earlier.peer) && batch.ids.contains(&earlier.id) {
                earlier.delete(transaction);
            }
        }
        refusals.iter().for_each(|refused| refused.save(transaction));
        link.advance_push(&self.options.route, batch.last_seq);
        if !batch.leaves.is_empty() || !batch.items.is_empty() {
            link.witnesses[1] = self.last_confirmed.borrow().clone().or(link.witnesses[1].take());
            link.moves += 1;
        }
        link.save(transaction, &self.address);
        Ok(())
    }
}

impl Uploader<'_> {
    /// Returns how many documents the peer took, and those that it refused.
    async fn push_documents(&self, leaves: &[(Document, bool)]) -> Result<(usize, Vec<RefusedDocument>)> {
        let missing = self.missing(leaves).await?;
        // A tombstone may close a branch whose edits a live leaf has taken in. It goes only once that is there.
        let live: Set<String> = missing
            .iter()
            .filter(|leaf| !leaf.document.deleted)
            .map(|leaf| leaf.document.id.clone())
            .collect();
        let (mut second, first): (Vec<_>, Vec<_>) =
            missing.into_iter().partition(|leaf| leaf.document.deleted && live.contains(&leaf.document.id));
        let mut refused: Map<String, (Refusal, Vec<Document>)> = Map::default();
        self.send_wave(&first, &mut refused).await?;
        second.retain(|leaf| {
            refused
                .get_mut(&leaf.document.id)
                .map(|(_, documents)| documents.push(leaf.document.clone()))
                .is_none()
        });
        self.send_wave(&second, &mut refused).await?;

        let taken: Set<&str> =
            first.iter().map(|leaf| &*leaf.document.id).filter(|id| !refused.contains_key(*id)).collect();
        Ok((taken.len(), self.describe(refused).await?))
    }

    async fn missing(&self, leaves: &[(Document, bool)]) -> Result<Vec<Outgoing>> {
        let asked: Vec<_> = leaves
            .iter()
            .filter(|(_, must_ask)| *must_ask)
            .map(|(leaf, _)| (leaf.id.clone(), leaf.path[0].clone()))
            .collect();
        let lacking = self.target.lacking(&asked).await?;
        let outgoing = |(leaf, must_ask): &(Document, bool)| {
            let lack = lacking.get(&leaf.id);
            let ancestors = lack
                .iter()
                .flat_map(|lack| &lack.possible_ancestors)
                .filter(|ancestor| leaf.path.contains(ancestor));
            let known_generation = ancestors.map(|ancestor| ancestor.generation).max().unwrap_or(0);
            (!must_ask || lack.is_some_and(|lack| lack.revs.contains(&leaf.path[0])))
                .then(|| Outgoing { document: leaf.clone(), known_generation })
        };
        Ok(leaves.iter().filter_map(outgoing).collect())
    }

    async fn send_wave(
        &self,
        wave: &[Outgoing],
        refused: &mut Map<String, (Refusal, Vec<Document>)>,
    ) -> Result<()> {
        let verdicts = self.upload(wave).await?;
        self.session.witness(wave.iter().map(|leaf| &leaf.document).zip(&verdicts));
        for (leaf, refusal) in
            wave.iter().zip(verdicts).filter_map(|(leaf, verdict)| Some((&leaf.document, verdict?)))
        {
            refused.entry(leaf.id.clone()).or_insert((refusal, Vec::new())).1.push(leaf.clone());
        }
        Ok(())
    }

    /// Asks how much of each refused branch the peer has, so that `discard` can roll back to that offline.
    async fn describe(&self, refused: Map<String, (Refusal, Vec<Document>)>) -> Result<Vec<RefusedDocument>> {
        let leaves = refused.values().flat_map(|(_, leaves)| leaves);
        let ancestors: Vec<(String, Rev)> =
            leaves.flat_map(|leaf| leaf.path[1..].iter().map(|rev| (leaf.id.clone(), rev.clone()))).collect();
        let lacking = self.target.lacking(&ancestors).await?;
        let branch = |leaf: &Document| {
            let is_known = |rev: &&Rev| lacking.get(&leaf.id).is_none_or(|lack| !lack.revs.contains(rev));
            (leaf.path[0].clone(), leaf.path[1..].iter().find(is_known).cloned())
        };
        let peer = self.session.tag;
        Ok(refused
            .into_iter()
            .map(|(id, (refusal, leaves))| RefusedDocument {
                id,
                peer,
                refusal,
                branches: leaves.iter().map(branch).collect(),
            })
            .collect())
    }
}
