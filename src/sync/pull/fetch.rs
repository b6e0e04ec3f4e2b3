//! Gets what this device lacks of one page of a server's changes.

use bytes::Bytes;

use crate::collections::{Gather, Map, Set};
use crate::documents::{Document, Entry, Rev};
use crate::error::{Error, Result};
use crate::items::{IncomingRecord, RecordId, receive};
use crate::store::{Operation, Snapshot, Step};
use crate::sync::couch::pace::{Pace, Pulled};
use crate::sync::couch::{Couch, FeedPage, FeedRow, Fetched};
use crate::sync::end_to_end;
use crate::sync::pull::ingest::{Incoming, step_length};
use crate::sync::pull::refetch::without_evicted;
use crate::sync::session::Session;

/// What to take from one of the server's feeds.
#[derive(Clone, Copy, PartialEq)]
pub enum PassKind {
    /// All that the route carries.
    Routed,
    /// A content filter hides deletions, losing branches, and documents that stop matching. So what is on this
    /// device is followed through a feed that has no such filter.
    Held,
    /// The documents that a content filter lets through.
    Matching,
    /// Not a feed, but every leaf of some documents and every record of some items.
    Whole,
}

/// A page of changes, with all that it takes to store it.
pub struct FetchedPage {
    pub page: FeedPage,
    pub incoming: Incoming,
    pub unreadable: Vec<(String, Error)>,
}

/// What this device lacks of some rows.
#[derive(Default)]
struct Wanted {
    /// Those that are yet to be fetched.
    revisions: Vec<(String, Option<Rev>)>,
    /// Those that the feed has brought.
    documents: Vec<Document>,
    records: Vec<IncomingRecord>,
    unreadable: Vec<(String, Error)>,
    pulled: Pulled,
}

impl Session<'_> {
    pub async fn fetch(&self, couch: &Couch, kind: PassKind, page: FeedPage) -> Result<FetchedPage> {
        let mut wanted = self.wanted(kind, &page.rows, kind != PassKind::Whole).await?;
        // A new record of an evicted item brings all the item's others back with it.
        let prefixes = if kind == PassKind::Whole { Set::default() } else { wanted.evicted_items() };
        if !prefixes.is_empty() {
            let mut rows = page.rows.clone();
            for prefix in prefixes {
                rows.append(&mut couch.list_records(prefix).await?);
            }
            wanted = self.wanted(kind, &rows, false).await?;
        }
        let fetched = couch.bulk_get(&wanted.revisions, false).await?;
        wanted.add(fetched, page.rows.len(), self.pace);
        Box::pin(end_to_end::decrypt(self.database, &mut wanted.documents)).await?;
        self.complete_files(couch, &mut wanted.documents).await?;
        Ok(wanted.into_fetched(page))
    }

    fn wanted<'s>(
        &'s self,
        kind: PassKind,
        rows: &'s [FeedRow],
        skips_evicted: bool,
    ) -> Operation<'s, Wanted> {
        self.database.store.read_in_steps(move |_| {
            let (mut wanted, mut rows) = (Wanted::default(), rows);
            Ok(Box::new(move |snapshot| {
                let size = |at: usize| rows[at].winner.as_ref().map_or(0, Bytes::len);
                let (first, rest) = rows.split_at(step_length(rows.len(), &size, &|_| false));
                let news = if skips_evicted { without_evicted(snapshot, first)? } else { first.into() };
                self.select_new(snapshot, kind, &news, &mut wanted)?;
                wanted.pulled.bytes += (0..first.len()).map(size).sum::<usize>();
                rows = rest;
                Ok(Step::unless(!rows.is_empty(), || std::mem::take(&mut wanted)))
            }))
        })
    }

    /// Adds what this device lacks of the rows, or if it misses, nothing.
    fn select_new(
        &self,
        snapshot: &Snapshot,
        kind: PassKind,
        rows: &[FeedRow],
        wanted: &mut Wanted,
    ) -> Result<()> {
        let route = &self.options.route;
        let (mut documents, mut records, mut unreadable) = (Vec::new(), Vec::new(), Vec::new());
        // The rows of records that may have come whole.
        let mut places: Map<&str, usize> = Map::default();
        for (place, row) in rows.iter().enumerate() {
            let revs = row.revs.iter().map(|rev| Rev::parse(rev)).gather::<Result<Vec<_>>>();
            match (revs, RecordId::parse(&row.id)) {
                (Err(error), _) => unreadable.push((row.id.clone(), error)),
                (Ok(revs), Some(id)) if route.carries_item(&id.item) => {
                    places.insert(&row.id, place);
                    records.push(IncomingRecord::new(id, if row.deleted { Vec::new() } else { revs }))
                }
                (Ok(revs), None) if route.carries_document(&row.id) => documents.push((row, revs)),
                _ => {}
            }
        }
        if kind == PassKind::Held && !route.names_items() {
            let ids: Vec<_> = records.iter().map(|record| &record.id.item).gather();
            let mut held = receive::holds(snapshot, &ids)?.into_iter();
            records.retain(|_| held.next() == Some(true));
        }
        let ids: Vec<&str> = documents.iter().map(|(row, _)| &*row.id).gather();
        let (entries, records) =
            (Entry::load_many(snapshot, &ids), receive::select_new(snapshot, self.tag, &records));
        let (entries, mut records) = (entries?, records?);

        for ((row, revs), entry) in documents.into_iter().zip(entries) {
            let tree = entry.unwrap_or_default().tree;
            match (kind, tree.winner()) {
                (PassKind::Held, None) => {}
                (PassKind::Matching, None) if !row.deleted => wanted.revisions.push((row.id.clone(), None)),
                (PassKind::Matching, _) => {}
                (_, winner) => {
                    for rev in revs.iter().filter(|rev| tree.get(rev).is_none()) {
                        wanted.want(row, rev, winner.map(|winner| &winner.rev));
                    }
                }
            }
        }
        for record in &records {
            if let Some(&place) = places.get(&*record.id.to_string()) {
                record.wanted.iter().for_each(|rev| wanted.want(&rows[place], rev, None));
            }
        }
        wanted.records.append(&mut records);
        wanted.unreadable.append(&mut unreadable);
        Ok(())
    }
}

impl Wanted {
    /// Takes the revision from the feed if it can, and counts it if it could have. `held` is the winner here.
    fn want(&mut self, row: &FeedRow, rev: &Rev, held: Option<&Rev>) {
        let parent = held.filter(|held| held.generation + 1 == rev.generation);
        if row.revs.len() == 1 && !row.deleted && (parent.is_some() || rev.generation == 1) {
            *if parent.is_some() { &mut self.pulled.children } else { &mut self.pulled.firsts } += 1;
            if let Some(document) = with_history(row, rev, parent) {
                return self.documents.push(document);
            }
        }
        self.revisions.push((row.id.clone(), Some(rev.clone())));
    }

    /// The prefix of the record ids of each.
    fn evicted_items(&self) -> Set<String> {
        let evicted = self.records.iter().filter(|record| record.needs_siblings);
        evicted.map(|record| record.id.item.record_id("")).gather()
    }

    fn add(&mut self, mut fetched: Fetched, rows: usize, pace: &Pace) {
        pace.pulled(Pulled { rows, bytes: self.pulled.bytes + fetched.bytes, ..self.pulled });
        self.documents.append(&mut fetched.documents);
        self.unreadable.append(&mut fetched.unreadable);
    }

    fn into_fetched(self, page: FeedPage) -> FetchedPage {
        let Self { mut documents, mut records, unreadable, .. } = self;
        let places: Map<String, usize> =
            records.iter().enumerate().map(|(place, record)| (record.id.to_string(), place)).gather();
        for document in documents.extract_if(.., |document| places.contains_key(&document.id)) {
            records[places[&document.id]].fetched.push(document);
        }
        FetchedPage { page, incoming: Incoming::new(documents, records), unreadable }
    }
}

/// The feed gives no history. A first revision has none, and the hash of one that Settee made proves its parent.
fn with_history(row: &FeedRow, rev: &Rev, parent: Option<&Rev>) -> Option<Document> {
    let mut document = Document::parse(std::str::from_utf8(row.winner.as_ref()?).ok()?).ok()?;
    if document.id != row.id || document.rev() != Some(rev) {
        return None;
    }
    if parent.is_some() && !rev.has_digest_of(&document.body.rev_after(parent, document.deleted)) {
        return None;
    }
    document.path.extend(parent.cloned());
    Some(document)
}
