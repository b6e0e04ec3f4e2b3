//! Lists documents in the order of their ids' UTF-8 bytes.

use std::ops::Bound;

use super::IDS;
use super::counters::Counters;
use super::entry::{Entry, Listing, id_key};
use super::render::{Extras, Rendering};
use crate::codec::text;
use crate::error::{ErrorKind, Result};
use crate::json::{ObjectWriter, Options, RowWriter};
use crate::store::{KeyRange, Scan, Snapshot};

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
            keys: keys.map(|keys| keys.into_iter().map(str::to_owned).collect()),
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

/// Writes the rows, and returns the rest of the reply.
pub async fn all_docs(snapshot: &Snapshot, query: &AllDocsQuery, rows: &mut RowWriter<'_>) -> Result<String> {
    match &query.keys {
        Some(keys) => list_keys(snapshot, keys, query, rows).await?,
        None => list_range(snapshot, query, rows).await?,
    }
    let counters = Counters::load(snapshot).await?;
    let mut reply = ObjectWriter::default();
    reply.number("total_rows", counters.live_documents).number("offset", query.skip as u64);
    if query.update_seq {
        reply.number("update_seq", counters.seq);
    }
    Ok(reply.finish())
}

/// Some of the ids of live documents that follow `after`. It is empty only at the end.
pub async fn live_ids(
    snapshot: &Snapshot,
    after: Option<&str>,
    descending: bool,
    limit: usize,
) -> Result<Vec<String>> {
    let (start, end) = (after.map_or(Bound::Unbounded, |id| Bound::Excluded(id_key(id))), Bound::Unbounded);
    let mut scan = Scan::new(IDS, KeyRange::walked(start, end, descending)).descending(descending);
    let mut ids = Vec::new();
    while ids.is_empty()
        && let stored @ [_, ..] = &scan.next(snapshot, limit).await?[..]
    {
        for (id, listing) in stored {
            if Listing::decode(listing)?.is_live() {
                ids.push(text(id)?.to_owned());
            }
        }
    }
    Ok(ids)
}

async fn list_keys(
    snapshot: &Snapshot,
    keys: &[String],
    query: &AllDocsQuery,
    rows: &mut RowWriter<'_>,
) -> Result<()> {
    let mut ids: Vec<&str> = keys.iter().map(String::as_str).collect();
    if query.descending {
        ids.reverse();
    }
    let ids: Vec<&str> = ids.into_iter().skip(query.skip).take(query.limit).collect();
    for ids in ids.chunks(IDS_PER_READ) {
        let listings = Listing::load_many(snapshot, ids).await?;
        write_rows(snapshot, ids.iter().copied().zip(listings).collect(), query, rows).await?;
    }
    Ok(())
}

async fn list_range(snapshot: &Snapshot, query: &AllDocsQuery, rows: &mut RowWriter<'_>) -> Result<()> {
    let mut scan = Scan::new(IDS, query.range.clone()).descending(query.descending);
    let (mut skip, mut limit) = (query.skip, query.limit);
    while limit > 0 {
        // A few more than are needed, since some may be deleted.
        let stored =
            scan.next(snapshot, skip.saturating_add(limit).saturating_add(16).min(IDS_PER_READ)).await?;
        if stored.is_empty() {
            break;
        }
        let mut listed = Vec::new();
        for (id, listing) in &stored {
            let listing = Listing::decode(listing)?;
            if limit == 0 || !listing.is_live() {
                continue;
            }
            if skip > 0 {
                skip -= 1;
            } else {
                limit -= 1;
                listed.push((text(id)?, Some(listing)));
            }
        }
        write_rows(snapshot, listed, query, rows).await?;
    }
    Ok(())
}

async fn write_rows(
    snapshot: &Snapshot,
    listed: Vec<(&str, Option<Listing>)>,
    query: &AllDocsQuery,
    rows: &mut RowWriter<'_>,
) -> Result<()> {
    let live = listed.iter().filter_map(|(_, listing)| listing.as_ref()).filter(|listing| listing.is_live());
    let seqs: Vec<u64> = live.filter(|_| query.include_docs.is_some()).map(|listing| listing.seq).collect();
    let mut entries = Entry::load_at(snapshot, &seqs).await?.into_iter();
    for (id, listing) in listed {
        let entry = listing.as_ref().filter(|listing| listing.is_live()).and_then(|_| entries.next());
        let included = entry.as_ref().zip(query.include_docs);
        let document = match included.and_then(|(entry, extras)| Rendering::of_winner(entry, extras)) {
            Some(winner) => Some(winner.to_json(snapshot).await?),
            None => None,
        };
        match document.as_deref() {
            Some(document) if query.bare_documents => rows.push(document),
            document => rows.push(&row(id, listing, query.include_docs.map(|_| document.unwrap_or("null")))),
        }
    }
    Ok(())
}

fn row(id: &str, listing: Option<Listing>, document: Option<&str>) -> String {
    let mut row = ObjectWriter::with_capacity(2 * id.len() + document.map_or(0, str::len) + 96);
    let Some((rev, deleted)) = listing.and_then(|listing| listing.winner) else {
        return row.string("key", id).string("error", "not_found").finish();
    };
    let mut value = ObjectWriter::default();
    value.string("rev", &rev.to_string());
    if deleted {
        value.flag("deleted", true);
    }
    row.string("id", id).string("key", id).raw("value", &value.finish());
    if let Some(document) = document {
        row.raw("doc", document);
    }
    row.finish()
}
