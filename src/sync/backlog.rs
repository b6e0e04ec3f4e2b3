//! Counts what a peer has yet to confirm. It reads only local state, so it is right offline and after a restart.

use xxhash_rust::xxh64::xxh64;

use super::link::{Address, Link};
use super::refused;
use super::route::Route;
use super::selection::Selection;
use super::withheld::{Subject, Withheld};
use crate::collections::{Map, Set};
use crate::database::Database;
use crate::documents::{Counters, Entry, Feed, Origin};
use crate::error::Result;
use crate::host::LocalFuture;
use crate::items::{ItemFeed, ItemRow, Items, Refusers};
use crate::store::Snapshot;

const ROWS_PER_READ: usize = 1000;

#[derive(Debug, Default, PartialEq)]
pub struct Tally {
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
    link: Link,
    refused: Set<String>,
    /// The sequence numbers of what pushes have held back.
    withheld: Set<u64>,
}

impl Unsent {
    pub async fn load(snapshot: &Snapshot, address: &Address) -> Result<Self> {
        let link = Link::load(snapshot, address).await?.unwrap_or_else(Link::unknown);
        let refused =
            refused::with_waived(snapshot).await?.into_iter().filter(|refused| link.has_had(refused.peer));
        let refused = refused.map(|refused| refused.id).collect();
        let withheld = Withheld::all(snapshot, &link).await?.iter().map(|row| row.seq).collect();
        Ok(Self { refused, withheld, link })
    }

    pub fn includes(&self, entry: &Entry) -> bool {
        self.link.is_owed(entry) || self.refused.contains(&entry.id) || self.withheld.contains(&entry.seq)
    }

    pub fn peer(&self) -> Origin {
        self.link.tag
    }
}

/// An unsent document or item.
struct Owed {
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
    /// The link as it was last seen. Under another tag, everything is read again.
    link: Option<Link>,
    read_seq: u64,
    lost_notes: u64,
    /// By a hash of the id.
    owed: Map<u64, Owed>,
}

impl Backlog {
    pub fn new(counts_excluded: bool) -> Self {
        Self { counts_excluded, ..Self::default() }
    }

    /// With no address, it counts for a peer that has nothing.
    pub async fn count(
        &mut self,
        database: &Database,
        snapshot: &Snapshot,
        address: Option<&Address>,
        selection: &Selection,
    ) -> Result<Tally> {
        let link = match address {
            Some(address) => Link::load(snapshot, address).await?,
            None => None,
        };
        let (link, route) = (link.unwrap_or_else(Link::unknown), &selection.route);
        self.catch_up(&Reader { database, snapshot, link: &link, selection }).await?;

        let documents = refused::documents(snapshot).await?;
        let documents = documents
            .iter()
            .filter(|refused| link.has_had(refused.peer) && route.carries_document(&refused.id));
        let items = Items::refusers(snapshot).await?;
        let items = items.iter().filter(|Refusers { id, peers, .. }| {
            peers.iter().any(|&peer| link.has_had(peer)) && route.carries_item(id)
        });
        let pending = || self.owed.values().filter(|owed| owed.is_selected);
        Ok(Tally {
            pending: pending().count(),
            excluded: self.owed.len() - pending().count(),
            refused: documents.count() + items.count(),
            oldest: pending().filter_map(|owed| owed.at).min(),
        })
    }

    async fn catch_up(&mut self, reader: &Reader<'_>) -> Result<()> {
        let Reader { snapshot, link, selection, .. } = *reader;
        let (seq, seen) = (Counters::load(snapshot).await?.seq, self.link.take());
        // The sequence goes back when the browser has evicted the database, or a full quota has cost it notes.
        let lost_notes = reader.database.store.lost_notes();
        let seen =
            seen.filter(|seen| seen.tag == link.tag && seq >= self.read_seq && lost_notes == self.lost_notes);
        if seen.is_none() {
            *self = Self::new(self.counts_excluded);
        }
        let everything = Route::default();
        let start = link.pushed_seq(if self.counts_excluded { &everything } else { &selection.route });
        if seen.is_none_or(|seen| seen.moves != link.moves || seen.pushed() != link.pushed()) {
            let mut withheld = Withheld::all(snapshot, link).await?;
            let held: Set<u64> = withheld.iter().map(|row| row.seq).collect();
            self.owed.retain(|_, owed| owed.seq > owed.subject.pushed_seq(link) || held.contains(&owed.seq));
            // The feeds are read from the position on, and these lie behind it.
            withheld.retain(|row| row.seq > self.read_seq);
            let (entries, rows) = Withheld::load_subjects(snapshot, &withheld).await?;
            self.note(reader, entries, rows, &|_, _| true).await?;
            self.read_feeds(reader, start, &|subject, seq| {
                seq > subject.pushed_seq(link) || held.contains(&seq)
            })
            .await?;
        } else {
            self.read_feeds(reader, start, &|_, _| true).await?;
        }
        (self.link, self.read_seq, self.lost_notes) = (Some(link.clone()), seq, lost_notes);
        Ok(())
    }

    fn read_feeds<'a>(
        &'a mut self,
        reader: &'a Reader,
        start: u64,
        is_unsent: IsUnsent<'a>,
    ) -> LocalFuture<'a, Result<()>> {
        Box::pin(async move {
            let (since, snapshot) = (self.read_seq.max(start), reader.snapshot);
            let (mut documents, mut items) = (Feed::since(since), ItemFeed::since(since));
            loop {
                let (entries, rows) = (
                    documents.next(snapshot, ROWS_PER_READ).await?,
                    items.next(snapshot, ROWS_PER_READ).await?,
                );
                if entries.is_empty() && rows.is_empty() {
                    return Ok(());
                }
                self.note(reader, entries, rows, is_unsent).await?;
            }
        })
    }

    fn note<'a>(
        &'a mut self,
        &Reader { database, snapshot, link, selection }: &'a Reader,
        entries: Vec<Entry>,
        rows: Vec<ItemRow>,
        is_unsent: IsUnsent<'a>,
    ) -> LocalFuture<'a, Result<()>> {
        Box::pin(async move {
            for entry in entries {
                let (key, subject) = (xxh64(entry.id.as_bytes(), 0), Subject::Document(entry.id.clone()));
                self.owed.remove(&key);
                if !is_unsent(&subject, entry.seq) {
                    continue;
                }
                let (is_selected, is_excluded) = if selection.route.carries_document(&entry.id) {
                    let choice = selection.choose(snapshot, link, &entry).await?;
                    // A document stays on the withheld list for as long as any of it is held back.
                    (!choice.sent.is_empty() && !choice.withholds, choice.withholds_edit)
                } else {
                    (false, !selection.candidates(link, &entry).sent.is_empty())
                };
                if is_selected || is_excluded {
                    let at = oldest_unsent(&entry, link);
                    self.owed.insert(key, Owed { subject, seq: entry.seq, at, is_selected });
                }
            }
            for row in rows {
                let (key, subject) = (xxh64(&row.id.key(), 1), Subject::Item(row.id.clone()));
                self.owed.remove(&key);
                if row.is_owed_to(link.tag) && is_unsent(&subject, row.seq) {
                    let is_selected = selection.route.carries_item(&row.id)
                        && selection.passes_item(database, snapshot, &row.id).await?;
                    self.owed.insert(key, Owed { subject, seq: row.seq, at: row.oldest_unsent, is_selected });
                }
            }
            Ok(())
        })
    }
}

/// Whether no push has sent the subject as it stood at a sequence number.
type IsUnsent<'a> = &'a dyn Fn(&Subject, u64) -> bool;

#[derive(Clone, Copy)]
struct Reader<'a> {
    database: &'a Database,
    snapshot: &'a Snapshot,
    link: &'a Link,
    selection: &'a Selection,
}

fn oldest_unsent(entry: &Entry, link: &Link) -> Option<u64> {
    let own = || entry.tree.nodes().iter().filter(|node| node.at > 0);
    let pushed_seq = link.document_pushed_seq(&entry.id);
    // A document that is offered again has only writes from before the position.
    own().filter(|node| node.seq > pushed_seq).map(|node| node.at).min().or(own().map(|node| node.at).max())
}
