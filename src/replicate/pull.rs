//! Copies a server's changes to this device.
//!
//! Three steps overlap: listing one page of changes, fetching the page before it, and storing the one before that.

use futures_lite::future::try_zip;

use super::couch::{Couch, FeedFilter, FeedPage, FeedRequest, FeedRow, Fetched};
use super::download::complete_files;
use super::ingest::ingest;
use super::membership::Membership;
use super::refused;
use super::session::{Progress, Session};
use crate::collections::{Map, Set};
use crate::document::{Counters, Document, Entry, Rev};
use crate::error::{Error, ErrorKind, Result};
use crate::json::ObjectWriter;
use crate::merge::{Items, Sighting};
use crate::store::{Durability, Snapshot};

/// One of the server's feeds, and what to take from it.
pub struct Pass {
    kind: PassKind,
    filter: FeedFilter,
    /// Names its position in the link.
    key: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum PassKind {
    /// All that the route carries.
    Routed,
    /// A content filter hides deletions, losing branches, and documents that stop matching. So what is on this
    /// device is followed through a feed that has no such filter.
    Held,
    /// The documents that a content filter lets through.
    Matching,
}

/// A page of changes, with all that it takes to store it.
struct Batch {
    page: FeedPage,
    documents: Vec<Document>,
    records: Vec<Sighting>,
    unreadable: Vec<(String, Error)>,
}

#[derive(Default)]
struct Wanted {
    revisions: Vec<(String, Option<Rev>)>,
    records: Vec<Sighting>,
    unreadable: Vec<(String, Error)>,
}

impl Session<'_> {
    /// The first pass lists every change that matters, so it is the one to wait on.
    fn passes(&self) -> Vec<Pass> {
        let key = self.options.filter_key();
        let filter = self
            .options
            .route
            .server_filter()
            .map(|(name, body)| FeedFilter::named(name, Some(body)))
            .unwrap_or_default();
        match &self.options.matcher {
            None => vec![Pass { kind: PassKind::Routed, filter, key }],
            Some(matcher) => vec![
                Pass { kind: PassKind::Held, filter, key },
                Pass { kind: PassKind::Matching, filter: matcher.filter.clone(), key: !key },
            ],
        }
    }

    /// Pulls until the end of the feed. `first` is the page that ended a wait.
    pub async fn pull(&self, couch: &Couch, mut first: Option<FeedPage>) -> Result<()> {
        for pass in self.passes() {
            while !self.copy(couch, &pass, first.take()).await? {}
        }
        let store = &self.database.store;
        if store.read(async |snapshot| Items::has_suspects(snapshot).await).await? {
            store
                .write(Durability::Relaxed, async |transaction| {
                    self.database.items.repair(transaction, self.tag).await
                })
                .await?;
        }
        Ok(())
    }

    /// Holds one request open until the server has news.
    pub async fn wait_for_changes(&self, couch: &Couch) -> Result<FeedPage> {
        let pass = self.passes().swap_remove(0);
        self.list(couch, &pass, &self.start(&pass).await?, Some(self.options.heartbeat)).await
    }

    async fn start(&self, pass: &Pass) -> Result<String> {
        let start = self.database.store.read(async |snapshot| {
            // With nothing here to follow, the unfiltered past is of no use.
            let skips_past = pass.kind == PassKind::Held
                && !self.options.route.names_items()
                && Counters::load(snapshot).await?.seq == 0;
            Ok(self
                .link_in(snapshot)
                .await?
                .pulled_seq(pass.key)
                .unwrap_or(if skips_past { "now" } else { "0" })
                .to_owned())
        });
        start.await
    }

    async fn list(
        &self,
        couch: &Couch,
        pass: &Pass,
        since: &str,
        heartbeat: Option<u32>,
    ) -> Result<FeedPage> {
        let all_leaves = pass.kind != PassKind::Matching;
        couch
            .changes(FeedRequest {
                since,
                limit: self.pace.pull_rows(),
                filter: &pass.filter,
                all_leaves,
                heartbeat,
            })
            .await
    }

    /// Returns false if it must start again from its position, with smaller pages.
    async fn copy(&self, couch: &Couch, pass: &Pass, first: Option<FeedPage>) -> Result<bool> {
        let mut listed = Some(match first {
            Some(page) => page,
            None => self.list(couch, pass, &self.start(pass).await?, None).await?,
        });
        let mut fetched = None;
        while listed.is_some() || fetched.is_some() {
            let since = listed.as_ref().filter(|page| !page.is_last).map(|page| page.last_seq.clone());
            let rows = listed.as_ref().map_or(0, |page| page.rows.len());
            let listing = Box::pin(async {
                let Some(since) = &since else { return Ok(None) };
                self.list(couch, pass, since, None).await.map(Some)
            });
            let fetching = Box::pin(async {
                let Some(page) = listed.take() else { return Ok(None) };
                self.fetch(couch, pass, page).await.map(Some)
            });
            let storing = Box::pin(async {
                let Some(batch) = fetched.take() else { return Ok(()) };
                self.store(pass, batch).await
            });
            match try_zip(try_zip(listing, fetching), storing).await {
                Ok((next, ())) => (listed, fetched) = next,
                Err(error) if error.kind() == ErrorKind::TooLarge && rows > 1 => {
                    self.pace.reply_was_too_long(rows);
                    return Ok(false);
                }
                Err(error) => return Err(error),
            }
        }
        Ok(true)
    }

    async fn fetch(&self, couch: &Couch, pass: &Pass, page: FeedPage) -> Result<Batch> {
        let store = &self.database.store;
        let mut wanted =
            store.read(async |snapshot| self.sift(snapshot, pass.kind, &page.rows).await).await?;
        let evicted: Set<String> = wanted
            .records
            .iter()
            .filter(|record| record.needs_siblings)
            .map(|record| record.id.item.record_id(""))
            .collect();
        if !evicted.is_empty() {
            let mut rows = page.rows.clone();
            for prefix in evicted {
                rows.extend(
                    couch
                        .list(
                            ObjectWriter::default()
                                .string("startkey", &prefix)
                                .string("endkey", &format!("{prefix}g"))
                                .finish(),
                        )
                        .await?,
                );
            }
            wanted = store.read(async |snapshot| self.sift(snapshot, pass.kind, &rows).await).await?;
        }

        let Fetched { mut documents, mut unreadable, bytes } =
            couch.bulk_get(&wanted.revisions, false).await?;
        self.pace.pulled(page.rows.len(), bytes);
        complete_files(self.database, couch, &mut documents, self.options.lazy_files).await?;
        let mut records = wanted.records;
        let places: Map<String, usize> =
            records.iter().enumerate().map(|(place, record)| (record.id.to_string(), place)).collect();
        for document in documents.extract_if(.., |document| places.contains_key(&document.id)) {
            records[places[&document.id]].fetched.push(document);
        }
        unreadable.extend(wanted.unreadable);
        Ok(Batch { page, documents, records, unreadable })
    }

    /// Picks what this device lacks of the rows.
    async fn sift(&self, snapshot: &Snapshot, kind: PassKind, rows: &[FeedRow]) -> Result<Wanted> {
        let route = &self.options.route;
        let (mut wanted, mut documents, mut records) = (Wanted::default(), Vec::new(), Vec::new());
        for row in rows {
            match (
                row.revs.iter().map(|rev| Rev::parse(rev)).collect::<Result<Vec<_>>>(),
                self.database.record_id(&row.id),
            ) {
                (Err(error), _) => wanted.unreadable.push((row.id.clone(), error)),
                (Ok(revs), Some(id)) if route.carries_item(&id.item) => {
                    records.push(Sighting::new(id, if row.deleted { Vec::new() } else { revs }))
                }
                (Ok(revs), None) if route.carries_document(&row.id) => documents.push((row, revs)),
                _ => {}
            }
        }

        let entries =
            Entry::load_many(snapshot, &documents.iter().map(|(row, _)| &*row.id).collect::<Vec<_>>())
                .await?;
        for ((row, revs), entry) in documents.into_iter().zip(entries) {
            let tree = entry.unwrap_or_default().tree;
            match (kind, tree.winner()) {
                (PassKind::Held, None) => {}
                (PassKind::Matching, None) if !row.deleted => wanted.revisions.push((row.id.clone(), None)),
                (PassKind::Matching, _) => {}
                _ => wanted.revisions.extend(
                    revs.into_iter()
                        .filter(|rev| tree.get(rev).is_none())
                        .map(|rev| (row.id.clone(), Some(rev))),
                ),
            }
        }

        if kind == PassKind::Held && !route.names_items() {
            let mut held =
                Items::holds(snapshot, &records.iter().map(|record| &record.id.item).collect::<Vec<_>>())
                    .await?
                    .into_iter();
            records.retain(|_| held.next() == Some(true));
        }
        wanted.records = Items::sift(snapshot, self.tag, &records).await?;
        for record in &wanted.records {
            wanted
                .revisions
                .extend(record.wanted.iter().map(|rev| (record.id.to_string(), Some(rev.clone()))));
        }
        Ok(wanted)
    }

    /// The position moves in the same commit, so a crash repeats the batch and never skips it.
    async fn store(&self, pass: &Pass, batch: Batch) -> Result<()> {
        let Batch { page, documents, records, unreadable } = &batch;
        if page.rows.is_empty() && self.link().await?.pulled_seq(pass.key) == Some(&page.last_seq) {
            return Ok(());
        }
        // Reading a large reply and storing it would make one long task.
        if page.rows.len() > 100 {
            self.database.host().sleep(0).await;
        }
        let stored = self.database.store.write(Durability::Relaxed, async |transaction| {
            let mut link = self.link_in(transaction).await?;
            let count = ingest(self.database, transaction, self.tag, documents, records).await?;
            unreadable
                .iter()
                .for_each(|(id, error)| refused::note_unreadable(transaction, id, self.tag, error));
            match (Membership::of(self), pass.kind) {
                (Some(membership), PassKind::Held) => membership.doubt(transaction, &page.rows).await?,
                (Some(membership), _) => membership.confirm(transaction, &page.rows),
                (None, _) => {}
            }
            link.advance_pull(pass.key, &page.last_seq);
            if let Some(witness) =
                page.rows.last().and_then(|row| Some((row.id.clone(), Rev::parse(row.revs.first()?).ok()?)))
            {
                link.witnesses[0] = Some(witness);
            }
            link.save(transaction, &self.address);
            Ok(count)
        });
        (self.report)(Progress::Pulled {
            count: stored.await?,
            remaining: if page.is_last { 0 } else { page.pending },
        });
        Ok(())
    }
}
