//! The changes feed: each document once, at its latest write.

use super::FEED;
use super::counters::Counters;
use super::entry::Entry;
use super::render::{Extras, Rendering};
use crate::codec::number_key;
use crate::collections::{Gather, Set};
use crate::error::Result;
use crate::json::{self, Json, ObjectWriter, Options};
use crate::store::{KeyRange, Queue, RowJob, Scan, Snapshot, Step};

pub(super) const ENTRIES_PER_READ: usize = 1000;

/// Reads the entries written after a sequence number, in order.
pub struct Feed(Scan);

impl Feed {
    pub fn since(seq: u64) -> Self {
        Self(Scan::new(FEED, KeyRange::after(number_key(seq))))
    }

    /// Up to `limit` more. Only an empty batch means that the feed has ended.
    pub fn next(&mut self, snapshot: &Snapshot, limit: usize) -> Result<Vec<Entry>> {
        self.0.next(snapshot, limit)?.iter().map(|(key, stored)| Entry::decode(key, stored)).gather()
    }
}

/// Judges a revision by its JSON.
type Filter = Box<dyn Fn(&str) -> bool>;

pub struct ChangesQuery {
    /// `None` is now.
    since: Option<u64>,
    limit: usize,
    descending: bool,
    all_leaves: bool,
    ids: Option<Set<String>>,
    include_docs: Option<Extras>,
    /// Only the leaves that pass them all are listed, and only the documents that have one.
    pub filters: Vec<Filter>,
}

impl ChangesQuery {
    pub fn parse(options: &Options) -> Result<Self> {
        let since = match options.get("since") {
            Some(Json::String(now)) if now == "now" => None,
            _ => Some(options.read("since", "a sequence number or 'now'", Json::as_u64)?.unwrap_or(0)),
        };
        Ok(Self {
            since,
            limit: options.count("limit")?.unwrap_or(usize::MAX),
            descending: options.flag("descending")?,
            all_leaves: options.choice("style", &[("main_only", false), ("all_docs", true)])?,
            ids: options.strings("doc_ids")?.map(|ids| ids.into_iter().map(str::to_owned).gather()),
            include_docs: options.flag("include_docs")?.then_some(Extras::parse(options)?),
            filters: Vec::new(),
        })
    }
}

/// Writes the results.
pub fn changes(snapshot: &Snapshot, query: ChangesQuery) -> Result<RowJob<'static>> {
    let latest = Counters::load(snapshot)?.seq;
    let (mut last_seq, mut limit) = (query.since.unwrap_or(latest), query.limit);
    let (mut feed, mut entries) =
        (Feed(Feed::since(last_seq).0.descending(query.descending)), Queue::default());
    let is_filtered = query.ids.is_some() || !query.filters.is_empty();
    Ok(Box::new(move |snapshot, rows| {
        if limit > 0 {
            let write = |entry: &Entry| {
                if let Some(row) = row(snapshot, entry, &query)? {
                    rows.push(&row);
                    (last_seq, limit) = (entry.seq, limit - 1);
                }
                Ok(())
            };
            if entries.work(write)?
                || entries.fill(feed.next(
                    snapshot,
                    if is_filtered { ENTRIES_PER_READ } else { limit.min(ENTRIES_PER_READ) },
                )?)
            {
                return Ok(Step::Continue);
            }
            // The numbers after the last document's went to items.
            last_seq = if query.descending { last_seq } else { latest };
        }
        Ok(Step::Done(ObjectWriter::default().number("last_seq", last_seq).finish()))
    }))
}

fn row(snapshot: &Snapshot, entry: &Entry, query: &ChangesQuery) -> Result<Option<String>> {
    if query.ids.as_ref().is_some_and(|ids| !ids.contains(&entry.id)) {
        return Ok(None);
    }
    let leaves = entry.tree.leaves();
    let mut revs = Vec::new();
    for &node in leaves.iter().take(if query.all_leaves { usize::MAX } else { 1 }) {
        if !query.filters.is_empty()
            && !entry
                .render(snapshot, node)?
                .is_some_and(|json| query.filters.iter().all(|filter| filter(&json)))
        {
            continue;
        }
        revs.push(ObjectWriter::default().string("rev", &node.rev.to_string()).finish());
    }
    if revs.is_empty() && !query.filters.is_empty() {
        return Ok(None);
    }
    let mut row = ObjectWriter::with_capacity(128);
    row.number("seq", entry.seq).string("id", &entry.id).raw("changes", &json::array(&revs));
    if leaves.first().is_none_or(|winner| winner.deleted) {
        row.flag("deleted", true);
    }
    if leaves.is_empty() {
        row.flag("purged", true);
    }
    if let Some(winner) = query.include_docs.and_then(|extras| Rendering::of_winner(entry, extras)) {
        row.raw("doc", &winner.to_json(snapshot)?);
    }
    Ok(Some(row.finish()))
}
