//! A stretch of the feed: what of it is owed to a peer, and moving the position past it.

use bytes::Bytes;

use super::documents::OwedDocument;
use super::items::OwedItem;
use super::outbox::{Outbox, Owed};
use crate::collections::{Set, sort_by};
use crate::database::{offered_seq, set_offered_seq};
use crate::documents::{Counters, Entry, Feed};
use crate::error::Result;
use crate::items::{Delivery, ItemFeed, ItemRow};
use crate::store::{Snapshot, Transaction, unless_missed};
use crate::sync::peer::Revision;
use crate::sync::session::Session;
use crate::sync::state::peer_state::PeerState;
use crate::sync::state::refused;
use crate::sync::state::withheld::{Subject, Withheld};

const WITHHELD_PER_BATCH: usize = 1000;

#[derive(Default)]
pub struct Batch {
    /// Every document in the stretch that the route carries.
    ids: Set<String>,
    /// What the selection holds back, and the keys of what it no longer does.
    withheld: Vec<Withheld>,
    released: Vec<Bytes>,
    pub last_seq: u64,
    /// Where the feed ended when the batch was read.
    pub feed_seq: u64,
}

/// What a push finds after its position.
pub enum Next {
    /// The feed ends at this sequence number.
    End(u64),
    /// Documents that only a commit can take, since they must be marked as offered.
    Unoffered,
    Batch(Batch, Outbox),
}

/// Reads the next batch, unless that takes a commit.
pub fn peek(session: &Session, snapshot: &Snapshot) -> Result<Next> {
    let state = session.peer_state_in(snapshot)?;
    let (position, feed_seq) =
        (state.pushed_seq(&session.options.selection.route), Counters::load(snapshot)?.seq);
    if !unjudged(session, snapshot, &state)?.is_empty()
        || !Feed::since(position.max(offered_seq(snapshot)?)).next(snapshot, 1)?.is_empty()
    {
        return Ok(Next::Unoffered);
    }
    if feed_seq <= position {
        return Ok(Next::End(feed_seq));
    }
    read(session, snapshot).map(|(batch, outbox)| Next::Batch(batch, outbox))
}

/// Reads the next batch and marks it offered in one commit, so that no merge can drop a branch in between.
pub fn take(session: &Session, transaction: &mut Transaction) -> Result<(Batch, Outbox)> {
    let (batch, outbox) = read(session, transaction)?;
    if matches!(outbox.entries.first(), Some(Owed::Document(_))) && offered_seq(transaction)? < batch.last_seq
    {
        set_offered_seq(transaction, batch.last_seq);
    }
    Ok((batch, outbox))
}

/// The oldest of what pushes have held back behind the position, and this session has yet to judge.
fn unjudged(session: &Session, snapshot: &Snapshot, state: &PeerState) -> Result<Vec<Withheld>> {
    let stretch = session.judged_seq.get() + 1..=state.pushed_seq(&session.options.selection.route);
    let mut rows = if stretch.is_empty() { Vec::new() } else { Withheld::all(snapshot, state)? };
    rows.retain(|row| stretch.contains(&row.seq));
    sort_by(&mut rows, |left, right| left.seq.cmp(&right.seq));
    rows.truncate(WITHHELD_PER_BATCH);
    Ok(rows)
}

/// The next documents and items, and the sequence number up to which they are all there are.
fn read_feeds(
    session: &Session,
    snapshot: &Snapshot,
    state: &PeerState,
) -> Result<(Vec<Entry>, Vec<ItemRow>, u64)> {
    let unjudged = unjudged(session, snapshot, state)?;
    if let Some(last) = unjudged.last() {
        let (entries, items) = Withheld::load_subjects(snapshot, &unjudged)?;
        return Ok((entries, items, last.seq));
    }
    let (since, limit) = (state.pushed_seq(&session.options.selection.route), session.pace.push_rows());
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

fn read(session: &Session, snapshot: &Snapshot) -> Result<(Batch, Outbox)> {
    let (route, state) = (&session.options.selection.route, session.peer_state_in(snapshot)?);
    let (entries, items, last_seq) = read_feeds(session, snapshot, &state)?;
    let mut reader = Reader {
        session,
        snapshot,
        any_withheld: Withheld::any(snapshot, &state)?,
        offered_seq: offered_seq(snapshot)?.min(session.caught_up_seq.get()),
        state,
        batch: Batch { last_seq, feed_seq: Counters::load(snapshot)?.seq, ..Batch::default() },
        outbox: Outbox::new(),
    };
    for entry in entries.iter().filter(|entry| entry.seq <= last_seq && route.carries_document(&entry.id)) {
        unless_missed(reader.add_document(entry))?;
    }
    for row in items.iter().filter(|row| row.seq <= last_seq && route.carries_item(&row.id)) {
        unless_missed(reader.add_item(row))?;
    }
    snapshot.require_loaded().map(|()| (reader.batch, reader.outbox))
}

struct Reader<'a> {
    session: &'a Session<'a>,
    snapshot: &'a Snapshot,
    state: PeerState,
    any_withheld: bool,
    /// The peer is not asked about what was written here after this.
    offered_seq: u64,
    batch: Batch,
    outbox: Outbox,
}

impl Reader<'_> {
    fn was_withheld(&self, subject: &Subject) -> Result<bool> {
        Ok(self.any_withheld && subject.is_withheld(self.snapshot, &self.state)?)
    }

    fn add_document(&mut self, entry: &Entry) -> Result<()> {
        let subject = Subject::Document(entry.id.clone());
        let was_withheld = self.was_withheld(&subject)?;
        if !was_withheld && entry.seq <= subject.pushed_seq(&self.state) {
            return Ok(());
        }
        let choice = self.session.options.selection.choose(self.snapshot, &self.state, entry)?;
        let owed = OwedDocument::load(self.snapshot, entry, &choice.sent, self.offered_seq)?;
        self.outbox.entries.extend(owed.map(Owed::Document));
        self.batch.ids.insert(entry.id.clone());
        if choice.withholds {
            self.batch.withheld.push(Withheld { subject, seq: entry.seq, is_shared: choice.is_shared });
        } else if was_withheld {
            self.batch.released.push(subject.key(self.state.tag));
        }
        Ok(())
    }

    fn add_item(&mut self, row: &ItemRow) -> Result<()> {
        let (Session { database, options, tag, .. }, subject) = (self.session, Subject::Item(row.id.clone()));
        if row.needs_maintenance || row.is_owed_to(*tag) {
            if !options.selection.passes_item(database, self.snapshot, &row.id)? {
                self.batch.withheld.push(Withheld { subject, seq: row.seq, is_shared: false });
                return Ok(());
            }
            self.outbox.entries.push(Owed::Item(OwedItem::new(Delivery::new(row, *tag))));
        }
        if self.was_withheld(&subject)? {
            self.batch.released.push(subject.key(*tag));
        }
        Ok(())
    }
}

impl Batch {
    /// Call only when the outbox is done, so that a crash repeats the batch and never skips it.
    pub fn finish(
        &self,
        session: &Session,
        transaction: &mut Transaction,
        outbox: &Outbox,
        last_accepted: Option<&Revision>,
    ) -> Result<()> {
        let mut state = session.peer_state_in(transaction)?;
        for earlier in refused::with_waived(transaction)? {
            if state.has_had(earlier.peer) && self.ids.contains(&earlier.id) {
                earlier.delete(transaction);
            }
        }
        list_leftovers(session, transaction, outbox)?;
        self.withheld.iter().for_each(|withheld| withheld.save(transaction, state.tag));
        self.released.iter().for_each(|key| Withheld::delete(transaction, key.clone()));

        let route = &session.options.selection.route;
        if !outbox.entries.is_empty() {
            state.last_pushed = last_accepted.cloned().or(state.last_pushed.take());
            state.moves += 1;
        } else if self.last_seq <= state.pushed_seq(route) {
            return Ok(());
        }
        state.advance_push(route, self.last_seq);
        state.save(transaction, &session.address);
        Ok(())
    }
}

/// The position passes what was refused and what was postponed. So the one is listed, and the other moves ahead of it.
fn list_leftovers(session: &Session, transaction: &mut Transaction, outbox: &Outbox) -> Result<()> {
    let mut postponed = Vec::new();
    for owed in &outbox.entries {
        match owed {
            Owed::Document(document) => {
                document.to_refused(session.tag).inspect(|refused| refused.save(transaction));
                postponed.extend(document.is_postponed().then_some(&*document.id));
            }
            Owed::Item(item) if owed.is_postponed() => {
                unless_missed(item.delivery.requeue(&session.database.items, transaction))?;
            }
            Owed::Item(_) => {}
        }
    }
    let mut editor = session.database.editor(transaction, &postponed)?;
    for id in &postponed {
        unless_missed(editor.touch(id))?;
    }
    editor.finish();
    Ok(())
}
