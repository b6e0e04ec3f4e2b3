//! Lists documents in the order of their ids' UTF-8 bytes.

use std::ops::Bound;

use bytes::Bytes;

use super::IDS;
use super::counters::Counters;
use super::entry::{Entry, Listing, id_key};
use super::render::{Extras, Rendering};
use crate::codec::text;
use crate::collections::Gather;
use crate::error::{ErrorKind, Result};
use crate::json::{ObjectWriter, Options, RowWriter};
use crate::store::{KeyRange, Queue, RowJob, Scan, Snapshot, Step};

/// Bodies lie in the order of writing, so a batch of ids may touch every page. Large batches make that rare.
const IDS_PER_READ: usize = 16_384;

pub struct AllDocsQuery {
    keys: Option<Vec<String>>,
    range: KeyRange,
    descending: bool,
    skip: usize,
    limit: usize,
    include_docs: Option<Extras>,
    update_seq: bool,
    /// Whether an included document stands in for its row, which only repeats its id and revision.
    pub bare_documents: bool,
}

impl AllDocsQuery {
    pub fn parse(options: &Options) -> Result<Self> {
        let either = |name, alias| -> Result<_> {
            Ok(options.string("key")?.or(options.string(name)?).or(options.string(alias)?))
        };
        let (start, end) = (either("startkey", "start_key")?, either("endkey", "end_key")?);
        let keys = options.strings("keys")?;
        if keys.is_some() && start.or(end).is_some() {
            return Err(ErrorKind::QueryParse
                .because("`keys` cannot be combined with `key`, `startkey` or `endkey`."));
        }
        let descending = options.flag("descending")?;
        let start = start.map_or(Bound::Unbounded, |start| Bound::Included(id_key(start)));
        let end = match (end, options.boolean("inclusive_end")?) {
            (None, _) => Bound::Unbounded,
            (Some(end), Some(false)) => Bound::Excluded(id_key(end)),
            (Some(end), _) => Bound::Included(id_key(end)),
        };
        Ok(Self {
            keys: keys.map(|keys| keys.into_iter().map(str::to_owned).gather()),
            range: KeyRange::walked(start, end, descending),
            descending,
            skip: options.count("skip")?.unwrap_or(0),
            limit: options.count("limit")?.unwrap_or(usize::MAX),
            include_docs: options.flag("include_docs")?.then_some(Extras::parse(options)?),
            update_seq: options.flag("update_seq")?,
            bare_documents: false,
        })
    }
}

/// Writes the rows.
pub fn all_docs(mut query: AllDocsQuery) -> RowJob<'static> {
    let mut keys = query.keys.take();
    if let Some(keys) = &mut keys {
        if query.descending {
            keys.reverse();
        }
        keys.drain(..query.skip.min(keys.len()));
        keys.truncate(query.limit);
    }
    let scan = Scan::new(IDS, query.range.clone()).descending(query.descending);
    let (skip, limit) = (query.skip, query.limit);
    let mut list = List { query, keys, scan, skip, limit, listed: Vec::new(), ready: Queue::default() };
    Box::new(move |snapshot, rows| list.step(snapshot, rows))
}

/// Some of the ids of live documents that follow `after`. It is empty only at the end.
pub fn live_ids(
    snapshot: &Snapshot,
    after: Option<&str>,
    descending: bool,
    limit: usize,
) -> Result<Vec<String>> {
    let (start, end) = (after.map_or(Bound::Unbounded, |id| Bound::Excluded(id_key(id))), Bound::Unbounded);
    let mut scan = Scan::new(IDS, KeyRange::walked(start, end, descending)).descending(descending);
    let (mut ids, mut batch) = (Vec::new(), limit);
    while ids.is_empty()
        && let stored @ [_, ..] = &scan.next(snapshot, batch)?[..]
    {
        for (id, listing) in stored {
            if ids.len() < limit && Listing::decode(listing)?.is_live() {
                ids.push(text(id)?.to_owned());
            }
        }
        // A long stretch of deleted documents takes few reads.
        batch = batch.saturating_mul(2);
    }
    Ok(ids)
}

struct Row {
    id: Bytes,
    listing: Option<Listing>,
    /// Read only for a live document that is to be included.
    entry: Option<Entry>,
}

impl Row {
    fn live_seq(&self) -> Option<u64> {
        self.listing.as_ref().filter(|listing| listing.is_live()).map(|listing| listing.seq)
    }
}

struct List {
    query: AllDocsQuery,
    /// Those still to look up. With none, the range is scanned.
    keys: Option<Vec<String>>,
    scan: Scan,
    skip: usize,
    limit: usize,
    /// Rows that wait for their entries.
    listed: Vec<Row>,
    ready: Queue<Row>,
}

impl List {
    fn step(&mut self, snapshot: &Snapshot, rows: &mut RowWriter) -> Result<Step<String>> {
        if self.ready.work(|row| write_row(snapshot, row, &self.query, rows))? {
            return Ok(Step::Continue);
        }
        if !self.listed.is_empty() {
            self.load_entries(snapshot)?;
            return Ok(Step::Continue);
        }
        if if self.keys.is_some() { self.list_keys(snapshot)? } else { self.list_range(snapshot)? } {
            return Ok(Step::Continue);
        }
        let counters = Counters::load(snapshot)?;
        let mut reply = ObjectWriter::default();
        reply.number("total_rows", counters.live_documents).number("offset", self.query.skip as u64);
        if self.query.update_seq {
            reply.number("update_seq", counters.seq);
        }
        Ok(Step::Done(reply.finish()))
    }

    /// False at the end.
    fn list_keys(&mut self, snapshot: &Snapshot) -> Result<bool> {
        let Some(keys) = self.keys.as_mut().filter(|keys| !keys.is_empty()) else { return Ok(false) };
        let ids: Vec<&str> = keys.iter().take(IDS_PER_READ).map(String::as_str).gather();
        let listings = Listing::load_many(snapshot, &ids)?;
        for (id, listing) in keys.drain(..listings.len()).zip(listings) {
            self.listed.push(Row { id: id.into(), listing, entry: None });
        }
        Ok(true)
    }

    /// False at the end.
    fn list_range(&mut self, snapshot: &Snapshot) -> Result<bool> {
        if self.limit == 0 {
            return Ok(false);
        }
        // A few more than are needed, since some may be deleted.
        let wanted = self.skip.saturating_add(self.limit).saturating_add(16).min(IDS_PER_READ);
        let stored = self.scan.next(snapshot, wanted)?;
        let has_more = !stored.is_empty();
        for (id, listing) in stored {
            let listing = Listing::decode(&listing)?;
            if self.limit == 0 || !listing.is_live() {
                continue;
            }
            if self.skip > 0 {
                self.skip -= 1;
            } else {
                self.limit -= 1;
                self.listed.push(Row { id, listing: Some(listing), entry: None });
            }
        }
        Ok(has_more)
    }

    fn load_entries(&mut self, snapshot: &Snapshot) -> Result<()> {
        if self.query.include_docs.is_some() {
            let seqs: Vec<u64> = self.listed.iter().filter_map(Row::live_seq).gather();
            let mut entries = Entry::load_at(snapshot, &seqs)?.into_iter();
            self.listed.iter_mut().for_each(|row| row.entry = row.live_seq().and_then(|_| entries.next()));
        }
        self.ready.fill(std::mem::take(&mut self.listed));
        Ok(())
    }
}

fn write_row(snapshot: &Snapshot, listed: &Row, query: &AllDocsQuery, rows: &mut RowWriter) -> Result<()> {
    let included = listed.entry.as_ref().zip(query.include_docs);
    let document = match included.and_then(|(entry, extras)| Rendering::of_winner(entry, extras)) {
        Some(winner) => Some(winner.to_json(snapshot)?),
        None => None,
    };
    match document.as_deref() {
        Some(document) if query.bare_documents => rows.push(document),
        document => {
            let document = query.include_docs.map(|_| document.unwrap_or("null"));
            rows.push(&row(text(&listed.id)?, listed.listing.as_ref(), document))
        }
    }
    Ok(())
}

fn row(id: &str, listing: Option<&Listing>, document: Option<&str>) -> String {
    let mut row = ObjectWriter::with_capacity(2 * id.len() + document.map_or(0, str::len) + 96);
    let Some((rev, deleted)) = listing.and_then(|listing| listing.winner.as_ref()) else {
        return row.string("key", id).string("error", "not_found").finish();
    };
    let mut value = ObjectWriter::default();
    rev.write_json(value.member("rev"));
    if *deleted {
        value.flag("deleted", true);
    }
    row.string("id", id).string("key", id).raw("value", &value.finish());
    if let Some(document) = document {
        row.raw("doc", document);
    }
    row.finish()
}
