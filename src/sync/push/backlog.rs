//! Counts what a peer has yet to confirm. It reads only local state, so it is right offline and after a restart.

use std::cell::RefCell;

use bytes::Bytes;
use xxhash_rust::xxh64::xxh64;

use crate::codec::text;
use crate::collections::{Gather, Map, Set, sort_by};
use crate::database::Database;
use crate::documents::{Counters, Entry, Feed, Origin};
use crate::error::Result;
use crate::items::{ItemFeed, ItemRow, Refusers, refusals};
use crate::json::{self, ObjectWriter};
use crate::store::{Queue, Snapshot, Step};
use crate::sync::session::selection::Selection;
use crate::sync::state::peer_state::{Address, PeerState};
use crate::sync::state::refused;
use crate::sync::state::route::Route;
use crate::sync::state::withheld::{Subject, Withheld};

const ROWS_PER_READ: usize = 1000;

#[derive(Debug, Default, PartialEq)]
pub struct BacklogCounts {
    /// Documents and items.
    pub pending: usize,
    /// Those with unsent writes that the selection leaves out.
    pub excluded: usize,
    pub refused: usize,
    /// When the oldest unsent write was made, by this device's clock.
    pub oldest: Option<u64>,
}

/// Says which documents a peer has yet to take, or has refused.
pub struct Unsent {
    state: PeerState,
    refused: Set<String>,
    /// The sequence numbers of what pushes have held back.
    withheld: Set<u64>,
}

impl Unsent {
    pub fn load(snapshot: &Snapshot, address: &Address) -> Result<Self> {
        let state = PeerState::load(snapshot, address)?.unwrap_or_else(PeerState::unknown);
        let refused =
            refused::with_waived(snapshot)?.into_iter().filter(|refused| state.has_had(refused.peer));
        let refused = refused.map(|refused| refused.id).gather();
        let withheld = Withheld::all(snapshot, &state)?.iter().map(|row| row.seq).gather();
        Ok(Self { refused, withheld, state })
    }

    pub fn includes(&self, entry: &Entry) -> bool {
        self.state.is_owed(entry) || self.refused.contains(&entry.id) || self.withheld.contains(&entry.seq)
    }

    pub fn peer(&self) -> Origin {
        self.state.tag
    }
}

/// An unsent document or item.
struct Pending {
    subject: Subject,
    seq: u64,
    /// When its oldest unsent write was made.
    at: Option<u64>,
    is_selected: bool,
}

/// Remembers what it has read, so that counting again after a write costs little.
#[derive(Default)]
pub struct Backlog {
    /// Whether to count what the selection leaves out too. That takes reading what other routes have yet to pass.
    counts_excluded: bool,
    /// The peer state as it was last seen. Under another tag, everything is read again.
    state: Option<PeerState>,
    read_seq: u64,
    lost_notes: u64,
    /// By a hash of the id.
    owed: Map<u64, Pending>,
}

impl Backlog {
    pub fn new(counts_excluded: bool) -> Self {
        Self { counts_excluded, ..Self::default() }
    }

    /// With no address, it counts for a peer that has nothing.
    pub async fn count(
        &mut self,
        database: &Database,
        address: Option<&Address>,
        selection: &Selection,
    ) -> Result<BacklogCounts> {
        let backlog = &RefCell::new(self);
        let count = database.store.read_in_steps(|snapshot| {
            let state = match address {
                Some(address) => PeerState::load(snapshot, address)?,
                None => None,
            };
            let state = state.unwrap_or_else(PeerState::unknown);
            let mut count = Count::start(&mut backlog.borrow_mut(), database, snapshot, state, selection)?;
            Ok(Box::new(move |snapshot| count.step(&mut backlog.borrow_mut(), snapshot)))
        });
        count.await
    }

    /// What the last count found pending, as a JSON array: the documents by id, and then the items.
    pub fn pending_json(&self) -> String {
        let mut rows: Vec<(Bytes, Bytes)> = Vec::new();
        for Pending { subject, .. } in self.owed.values().filter(|owed| owed.is_selected) {
            let row = match subject {
                Subject::Document(id) => ObjectWriter::default().string("id", id).finish(),
                Subject::Item(id) => id.describe().finish(),
            };
            rows.push((subject.key(Origin::HERE), row.into()));
        }
        sort_by(&mut rows, |left, right| left.0.cmp(&right.0));
        json::array(rows.iter().map(|(_, row)| text(row).unwrap_or_default()))
    }
}

/// One catching up of a backlog.
struct Count<'a> {
    check: PendingCheck<'a>,
    seq: u64,
    lost_notes: u64,
    refused: usize,
    documents: Feed,
    items: ItemFeed,
    entries: Queue<Entry>,
    rows: Queue<ItemRow>,
}

impl<'a> Count<'a> {
    fn start(
        backlog: &mut Backlog,
        database: &'a Database,
        snapshot: &Snapshot,
        state: PeerState,
        selection: &'a Selection,
    ) -> Result<Self> {
        let (seq, lost_notes) = (Counters::load(snapshot)?.seq, database.store.lost_notes());
        let refused = count_refused(snapshot, &state, &selection.route)?;
        // The sequence goes back when the browser has evicted the database, or a full quota has cost it notes.
        let seen = backlog.state.as_ref().filter(|seen| {
            seen.tag == state.tag && seq >= backlog.read_seq && lost_notes == backlog.lost_notes
        });
        let (is_new, read_seq) = (seen.is_none(), seen.map_or(0, |_| backlog.read_seq));
        let (mut held, mut behind) = (None, Default::default());
        if seen.is_none_or(|seen| seen.moves != state.moves || seen.pushed() != state.pushed()) {
            let mut withheld = Withheld::all(snapshot, &state)?;
            held = Some(withheld.iter().map(|row| row.seq).gather());
            // The feeds are read from the position on, and these lie behind it.
            withheld.retain(|row| row.seq > read_seq);
            behind = Withheld::load_subjects(snapshot, &withheld)?;
        }

        // Nothing can miss from here on. Without its peer state, a backlog that is left half done starts afresh.
        let everything = Route::default();
        let start = state.pushed_seq(if backlog.counts_excluded { &everything } else { &selection.route });
        let check = PendingCheck { database, state, selection, held };
        backlog.state = None;
        backlog.owed.retain(|_, owed| !is_new && check.is_unsent(&owed.subject, owed.seq));
        Ok(Self {
            check,
            seq,
            lost_notes,
            refused,
            documents: Feed::since(read_seq.max(start)),
            items: ItemFeed::since(read_seq.max(start)),
            entries: Queue::new(behind.0),
            rows: Queue::new(behind.1),
        })
    }

    fn step(&mut self, backlog: &mut Backlog, snapshot: &Snapshot) -> Result<Step<BacklogCounts>> {
        let mut note = |key, owed: Result<Option<Pending>>| {
            match owed? {
                Some(owed) => backlog.owed.insert(key, owed),
                None => backlog.owed.remove(&key),
            };
            self.check.selection.answers.clear();
            Ok(())
        };
        let check = &self.check;
        if self.entries.work(|entry| note(xxh64(entry.id.as_bytes(), 0), check.document(snapshot, entry)))?
            || self.rows.work(|row| note(xxh64(&row.id.key(), 1), check.item(snapshot, row)))?
            || self.entries.fill(self.documents.next(snapshot, ROWS_PER_READ)?)
            || self.rows.fill(self.items.next(snapshot, ROWS_PER_READ)?)
        {
            return Ok(Step::Continue);
        }
        (backlog.state, backlog.read_seq, backlog.lost_notes) =
            (Some(check.state.clone()), self.seq, self.lost_notes);
        let pending = || backlog.owed.values().filter(|owed| owed.is_selected);
        Ok(Step::Done(BacklogCounts {
            pending: pending().count(),
            excluded: backlog.owed.len() - pending().count(),
            refused: self.refused,
            oldest: pending().filter_map(|owed| owed.at).min(),
        }))
    }
}

fn count_refused(snapshot: &Snapshot, state: &PeerState, route: &Route) -> Result<usize> {
    let (documents, items) = (refused::documents(snapshot)?, refusals::refusers(snapshot)?);
    let documents =
        documents.iter().filter(|refused| state.has_had(refused.peer) && route.carries_document(&refused.id));
    let items = items.iter().filter(|Refusers { id, peers, .. }| {
        peers.iter().any(|&peer| state.has_had(peer)) && route.carries_item(id)
    });
    Ok(documents.count() + items.count())
}

/// Says what a peer is owed of a document or an item.
struct PendingCheck<'a> {
    database: &'a Database,
    state: PeerState,
    selection: &'a Selection,
    /// The sequence numbers of what pushes have held back. `None` if no push has moved on since the last count.
    held: Option<Set<u64>>,
}

impl PendingCheck<'_> {
    /// Whether no push has sent the subject as it stood at a sequence number.
    fn is_unsent(&self, subject: &Subject, seq: u64) -> bool {
        self.held.as_ref().is_none_or(|held| seq > subject.pushed_seq(&self.state) || held.contains(&seq))
    }

    fn document(&self, snapshot: &Snapshot, entry: &Entry) -> Result<Option<Pending>> {
        let (Self { state, selection, .. }, subject) = (self, Subject::Document(entry.id.clone()));
        if !self.is_unsent(&subject, entry.seq) {
            return Ok(None);
        }
        let (is_selected, is_excluded) = if selection.route.carries_document(&entry.id) {
            let choice = selection.choose(snapshot, state, entry)?;
            // A document stays on the withheld list for as long as any of it is held back.
            (!choice.sent.is_empty() && !choice.withholds, choice.withholds_edit)
        } else {
            (false, !selection.candidates(state, entry).sent.is_empty())
        };
        Ok((is_selected || is_excluded).then(|| Pending {
            subject,
            seq: entry.seq,
            at: oldest_unsent(entry, state),
            is_selected,
        }))
    }

    fn item(&self, snapshot: &Snapshot, row: &ItemRow) -> Result<Option<Pending>> {
        let subject = Subject::Item(row.id.clone());
        if !row.is_owed_to(self.state.tag) || !self.is_unsent(&subject, row.seq) {
            return Ok(None);
        }
        let is_selected = self.selection.route.carries_item(&row.id)
            && self.selection.passes_item(self.database, snapshot, &row.id)?;
        Ok(Some(Pending { subject, seq: row.seq, at: row.oldest_unsent, is_selected }))
    }
}

fn oldest_unsent(entry: &Entry, state: &PeerState) -> Option<u64> {
    let own = || entry.tree.nodes().iter().filter(|node| node.at > 0);
    let pushed_seq = state.document_pushed_seq(&entry.id);
    // A document that is offered again has only writes from before the position.
    own().filter(|node| node.seq > pushed_seq).map(|node| node.at).min().or(own().map(|node| node.at).max())
}
