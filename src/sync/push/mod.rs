//! Sends this device's writes to a peer, in the order of the feed.

pub mod backlog;
mod documents;
mod items;
pub mod local_peer;
mod upload;

use std::cell::{Cell, RefCell};

use bytes::Bytes;

use self::items::Delivered;
use crate::collections::{Set, sort_by};
use crate::documents::{Counters, Document, Entry, Feed, Origin, RevNode};
use crate::error::Result;
use crate::items::{ItemFeed, ItemRow};
use crate::store::{Durability, Snapshot, Transaction};
use crate::sync::peer::Peer;
use crate::sync::push::documents::Pushed;
use crate::sync::push::upload::Uploader;
use crate::sync::session::{Progress, Session};
use crate::sync::state::peer_state::{PeerState, offered_seq, set_offered_seq};
use crate::sync::state::refused;
use crate::sync::state::withheld::{Subject, Withheld};

const WITHHELD_PER_BATCH: usize = 1000;

/// A stretch of the feed.
#[derive(Default)]
struct Batch {
    /// The leaves to offer, each with whether the peer may have it already.
    leaves: Vec<(Document, bool)>,
    /// Every document in the stretch that the route carries.
    ids: Set<String>,
    items: Vec<ItemRow>,
    /// What the selection holds back, and the keys of what it no longer does.
    withheld: Vec<Withheld>,
    released: Vec<Bytes>,
    last_seq: u64,
    /// Where the feed ended when the batch was read.
    feed_seq: u64,
}

impl Batch {
    fn is_all_postponed(&self, documents: &Pushed, items: &Delivered) -> bool {
        self.leaves.iter().all(|(leaf, _)| documents.postponed.contains(&leaf.id))
            && self.items.len() == items.postponed.len()
    }

    fn add_leaves(
        &mut self,
        snapshot: &Snapshot,
        entry: &Entry,
        leaves: &[&RevNode],
        offered: u64,
    ) -> Result<()> {
        self.ids.insert(entry.id.clone());
        for leaf in leaves {
            let Some(body) = entry.body(snapshot, leaf)? else { continue };
            // Asking also tells which files the peer has.
            let must_ask = leaf.origin != Origin::HERE || leaf.seq <= offered || !body.attachments.is_empty();
            let path = entry.tree.ancestry(leaf).map(|node| node.rev.clone()).collect();
            self.leaves.push((
                Document { id: entry.id.clone(), path, deleted: leaf.deleted, body, contents: Vec::new() },
                must_ask,
            ));
        }
        Ok(())
    }
}

impl Session<'_> {
    pub async fn is_pushed(&self) -> Result<bool> {
        let compare = self.database.store.read(|snapshot| {
            let state = self.peer_state_in(snapshot)?;
            Ok(Counters::load(snapshot)?.seq <= state.pushed_seq(&self.options.selection.route)
                && self.unjudged(snapshot, &state)?.is_empty())
        });
        compare.await
    }

    /// Pushes until the end of the feed. If anything was postponed, it then fails as that did.
    pub async fn push(&self, peer: &dyn Peer) -> Result<()> {
        let store = &self.database.store;
        let uploader = Uploader { session: self, peer, setback: RefCell::default(), failures: Cell::new(0) };
        let mut end = u64::MAX;
        while !self.is_pushed().await? {
            let batch = store.note(Durability::Relaxed, |transaction| self.take_batch(transaction)).await?;
            let documents = uploader.push_documents(&batch.leaves).await?;
            let items = match batch.items.is_empty() {
                true => Delivered::default(),
                false => uploader.deliver(&batch.items).await?,
            };
            if uploader.setback.borrow().is_some() {
                end = end.min(batch.feed_seq);
                // Nothing waits behind them, so they can stay where they are.
                if batch.last_seq == batch.feed_seq && batch.is_all_postponed(&documents, &items) {
                    break;
                }
            }
            // Last, so that a crash before this line repeats the batch and never skips it.
            let finish = store.note(Durability::Relaxed, |transaction| {
                self.finish_batch(transaction, &batch, &documents, &items)
            });
            finish.await?;
            self.judged_seq.set(batch.last_seq);
            (self.report)(Progress::Pushed(documents.taken + items.pushed));
            if batch.last_seq >= end {
                break;
            }
        }
        uploader.setback.take().map_or(Ok(()), |(_, error)| Err(error))
    }

    /// The oldest of what pushes have held back behind the position, and this session has yet to judge.
    fn unjudged(&self, snapshot: &Snapshot, state: &PeerState) -> Result<Vec<Withheld>> {
        let stretch = self.judged_seq.get() + 1..=state.pushed_seq(&self.options.selection.route);
        let mut rows = if stretch.is_empty() { Vec::new() } else { Withheld::all(snapshot, state)? };
        rows.retain(|row| stretch.contains(&row.seq));
        sort_by(&mut rows, |left, right| left.seq.cmp(&right.seq));
        rows.truncate(WITHHELD_PER_BATCH);
        Ok(rows)
    }

    /// The next documents and items, and the sequence number up to which they are all there are.
    fn read_feeds(&self, snapshot: &Snapshot, state: &PeerState) -> Result<(Vec<Entry>, Vec<ItemRow>, u64)> {
        let unjudged = self.unjudged(snapshot, state)?;
        if let Some(last) = unjudged.last() {
            let (entries, items) = Withheld::load_subjects(snapshot, &unjudged)?;
            return Ok((entries, items, last.seq));
        }
        let (since, limit) = (state.pushed_seq(&self.options.selection.route), self.pace.push_rows());
        let entries = Feed::since(since).next(snapshot, limit)?;
        let items = ItemFeed::since(since).next(snapshot, limit)?;
        // Either feed may go on past its last row, so the batch ends where the first one to go on does.
        let mut last_seq = Counters::load(snapshot)?.seq;
        if let Some(last) = entries.last()
            && !Feed::since(last.seq).next(snapshot, 1)?.is_empty()
        {
            last_seq = last.seq;
        }
        if let Some(last) = items.last()
            && !ItemFeed::since(last.seq).next(snapshot, 1)?.is_empty()
        {
            last_seq = last_seq.min(last.seq);
        }
        Ok((entries, items, last_seq))
    }

    /// Reads the next batch and marks it offered in one commit, so that no merge can drop a branch in between.
    fn take_batch(&self, transaction: &mut Transaction) -> Result<Batch> {
        let (selection, state) = (&self.options.selection, self.peer_state_in(transaction)?);
        let (entries, items, last_seq) = self.read_feeds(transaction, &state)?;
        let (offered, feed_seq) = (offered_seq(transaction)?, Counters::load(transaction)?.seq);
        let mut batch = Batch { last_seq, feed_seq, ..Batch::default() };
        let any_withheld = Withheld::any(transaction, &state)?;

        for entry in entries.iter().filter(|entry| entry.seq <= last_seq) {
            let subject = Subject::Document(entry.id.clone());
            let was_withheld = any_withheld && subject.is_withheld(transaction, &state)?;
            if selection.route.carries_document(&entry.id)
                && (was_withheld || entry.seq > subject.pushed_seq(&state))
            {
                let choice = selection.choose(transaction, &state, entry)?;
                batch.add_leaves(transaction, entry, &choice.sent, offered)?;
                if choice.withholds {
                    batch.withheld.push(Withheld { subject, seq: entry.seq, is_shared: choice.is_shared });
                } else if was_withheld {
                    batch.released.push(subject.key(self.tag));
                }
            }
        }
        for row in
            items.into_iter().filter(|row| row.seq <= last_seq && selection.route.carries_item(&row.id))
        {
            let (subject, is_due) =
                (Subject::Item(row.id.clone()), row.needs_maintenance || row.is_owed_to(self.tag));
            if is_due && !selection.passes_item(self.database, transaction, &row.id)? {
                batch.withheld.push(Withheld { subject, seq: row.seq, is_shared: false });
                continue;
            }
            if any_withheld && subject.is_withheld(transaction, &state)? {
                batch.released.push(subject.key(self.tag));
            }
            batch.items.extend(is_due.then_some(row));
        }
        if !batch.leaves.is_empty() && offered < last_seq {
            set_offered_seq(transaction, last_seq);
        }
        Ok(batch)
    }

    fn finish_batch(
        &self,
        transaction: &mut Transaction,
        batch: &Batch,
        documents: &Pushed,
        items: &Delivered,
    ) -> Result<()> {
        let mut state = self.peer_state_in(transaction)?;
        for earlier in refused::with_waived(transaction)? {
            if state.has_had(earlier.peer) && batch.ids.contains(&earlier.id) {
                earlier.delete(transaction);
            }
        }
        documents.refused.iter().for_each(|refused| refused.save(transaction));

        // The position moves past what was postponed, so that moves ahead of it.
        let postponed: Vec<&str> = documents.postponed.iter().map(String::as_str).collect();
        let mut editor = self.database.editor(transaction, &postponed)?;
        for id in &postponed {
            editor.touch(id)?;
        }
        editor.finish();
        for id in &items.postponed {
            self.database.items.touch(transaction, id)?;
        }

        batch.withheld.iter().for_each(|withheld| withheld.save(transaction, self.tag));
        batch.released.iter().for_each(|key| Withheld::delete(transaction, key.clone()));

        let route = &self.options.selection.route;
        if batch.last_seq <= state.pushed_seq(route) && batch.leaves.is_empty() && batch.items.is_empty() {
            return Ok(());
        }
        state.advance_push(route, batch.last_seq);
        if !batch.leaves.is_empty() || !batch.items.is_empty() {
            state.last_pushed = self.last_confirmed.borrow().clone().or(state.last_pushed.take());
            state.moves += 1;
        }
        state.save(transaction, &self.address);
        Ok(())
    }
}
