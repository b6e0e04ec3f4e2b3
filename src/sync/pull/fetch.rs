//! Gets what this device lacks of one page of a server's changes.

use bytes::Bytes;

use crate::collections::{Map, Set};
use crate::documents::{Document, Entry, Rev};
use crate::error::{Error, Result};
use crate::items::{IncomingRecord, Items};
use crate::json::ObjectWriter;
use crate::store::Snapshot;
use crate::sync::couch::pace::Pulled;
use crate::sync::couch::{Couch, FeedPage, FeedRow, Fetched};
use crate::sync::pull::files::complete_files;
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
    pub documents: Vec<Document>,
    pub records: Vec<IncomingRecord>,
    pub unreadable: Vec<(String, Error)>,
}

#[derive(Default)]
struct Wanted {
    revisions: Vec<(String, Option<Rev>)>,
    /// The winner here of each wanted document that has one.
    held: Map<String, Rev>,
    records: Vec<IncomingRecord>,
    unreadable: Vec<(String, Error)>,
}

/// The live records of the item whose ids start with `prefix`.
pub async fn list_records(couch: &Couch, prefix: String) -> Result<Vec<FeedRow>> {
    let mut range = ObjectWriter::default();
    couch.list(range.string("startkey", &prefix).string("endkey", &format!("{prefix}g")).finish()).await
}

impl Session<'_> {
    pub async fn fetch(&self, couch: &Couch, kind: PassKind, page: FeedPage) -> Result<FetchedPage> {
        self.pause_before(&page).await;
        let mut wanted = self.wanted(couch, kind, &page.rows).await?;
        self.pause_before(&page).await;
        let mut pulled = Pulled { rows: page.rows.len(), ..Pulled::default() };
        let mut documents = wanted.take_from_feed(&page.rows, &mut pulled);
        let Fetched { documents: mut fetched, mut unreadable, bytes } =
            couch.bulk_get(&wanted.revisions, false).await?;
        pulled.bytes += bytes;
        self.pace.pulled(pulled);
        documents.append(&mut fetched);
        complete_files(self.database, couch, &mut documents, self.options.lazy_files).await?;

        let mut records = wanted.records;
        let places: Map<String, usize> =
            records.iter().enumerate().map(|(place, record)| (record.id.to_string(), place)).collect();
        for document in documents.extract_if(.., |document| places.contains_key(&document.id)) {
            records[places[&document.id]].fetched.push(document);
        }
        unreadable.append(&mut wanted.unreadable);
        Ok(FetchedPage { page, documents, records, unreadable })
    }

    /// Gives the next step with a large page a task of its own.
    pub async fn pause_before(&self, page: &FeedPage) {
        if page.rows.len() > 100 {
            self.database.host().sleep(0).await;
        }
    }

    /// A new record of an evicted item brings all the item's others back with it.
    async fn wanted(&self, couch: &Couch, kind: PassKind, rows: &[FeedRow]) -> Result<Wanted> {
        let store = &self.database.store;
        let wanted = store.read(|snapshot| match kind {
            PassKind::Whole => self.sift(snapshot, kind, rows),
            _ => self.sift(snapshot, kind, &without_evicted(self.database, snapshot, rows)?),
        });
        let wanted = wanted.await?;
        let evicted = wanted.records.iter().filter(|record| record.needs_siblings);
        let prefixes: Set<String> = evicted.map(|record| record.id.item.record_id("")).collect();
        if prefixes.is_empty() || kind == PassKind::Whole {
            return Ok(wanted);
        }
        let mut rows = rows.to_vec();
        for prefix in prefixes {
            rows.append(&mut list_records(couch, prefix).await?);
        }
        store.read(|snapshot| self.sift(snapshot, kind, &rows)).await
    }

    /// Picks what this device lacks of the rows.
    fn sift(&self, snapshot: &Snapshot, kind: PassKind, rows: &[FeedRow]) -> Result<Wanted> {
        let route = &self.options.route;
        let (mut wanted, mut documents, mut records) = (Wanted::default(), Vec::new(), Vec::new());
        for row in rows {
            let revs = row.revs.iter().map(|rev| Rev::parse(rev)).collect::<Result<Vec<_>>>();
            match (revs, self.database.record_id(&row.id)) {
                (Err(error), _) => wanted.unreadable.push((row.id.clone(), error)),
                (Ok(revs), Some(id)) if route.carries_item(&id.item) => {
                    records.push(IncomingRecord::new(id, if row.deleted { Vec::new() } else { revs }))
                }
                (Ok(revs), None) if route.carries_document(&row.id) => documents.push((row, revs)),
                _ => {}
            }
        }

        let ids: Vec<&str> = documents.iter().map(|(row, _)| &*row.id).collect();
        for ((row, revs), entry) in documents.into_iter().zip(Entry::load_many(snapshot, &ids)?) {
            let tree = entry.unwrap_or_default().tree;
            match (kind, tree.winner()) {
                (PassKind::Held, None) => {}
                (PassKind::Matching, None) if !row.deleted => wanted.revisions.push((row.id.clone(), None)),
                (PassKind::Matching, _) => {}
                (_, winner) => {
                    for rev in revs.into_iter().filter(|rev| tree.get(rev).is_none()) {
                        wanted.revisions.push((row.id.clone(), Some(rev)));
                        wanted.held.extend(winner.map(|winner| (row.id.clone(), winner.rev.clone())));
                    }
                }
            }
        }

        if kind == PassKind::Held && !route.names_items() {
            let items: Vec<_> = records.iter().map(|record| &record.id.item).collect();
            let mut held = Items::holds(snapshot, &items)?.into_iter();
            records.retain(|_| held.next() == Some(true));
        }
        wanted.records = Items::sift(snapshot, self.tag, &records)?;
        for record in &wanted.records {
            for rev in &record.wanted {
                wanted.revisions.push((record.id.to_string(), Some(rev.clone())));
            }
        }
        Ok(wanted)
    }
}

impl Wanted {
    /// Strikes off the revisions that the feed has brought, and counts those that it could have.
    fn take_from_feed(&mut self, rows: &[FeedRow], pulled: &mut Pulled) -> Vec<Document> {
        let mut lone_leaves: Map<&str, usize> = Map::default();
        for (place, row) in rows.iter().enumerate() {
            pulled.bytes += row.winner.as_ref().map_or(0, Bytes::len);
            if row.revs.len() == 1 && !row.deleted {
                lone_leaves.insert(&row.id, place);
            }
        }
        let mut documents = Vec::new();
        self.revisions.retain(|(id, rev)| {
            let (Some(rev), Some(&place)) = (rev, lone_leaves.get(id.as_str())) else { return true };
            let parent = self.held.get(id).filter(|held| held.generation + 1 == rev.generation);
            match parent {
                Some(_) => pulled.children += 1,
                None if rev.generation == 1 => pulled.firsts += 1,
                None => return true,
            }
            let brought = with_history(&rows[place], rev, parent);
            brought.map(|document| documents.push(document)).is_none()
        });
        documents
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
