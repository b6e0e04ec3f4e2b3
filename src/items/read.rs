//! The reads that an app makes of items.

use std::ops::Bound;

use bytes::Bytes;

use super::id::ItemId;
use super::item::{Chunk, Merged, item_json};
use super::listing::{Listing, ValueRow};
use super::storage::Items;
use super::{LISTINGS, TROUBLED, VALUES, patches};
use crate::codec::corrupt;
use crate::collections::Gather;
use crate::crdt::author::unfinished_cancels;
use crate::crdt::fold::{History, Reader, conflicts};
use crate::crdt::format::Name;
use crate::error::{ErrorKind, Result};
use crate::json::{ObjectWriter, Options, RowWriter};
use crate::store::{KeyRange, RowJob, Scan, Snapshot, Step, for_each_key, unless_missed};

/// Values lie in the order of writing, so a batch of ids may touch every page. Large batches make that rare.
const IDS_PER_READ: usize = 16_384;

/// A range of the items of one collection and scope, by id.
pub struct ListQuery {
    collection: String,
    scan: Scan,
    limit: usize,
    /// How many more listings to read than are needed, since some items may be removed.
    surplus: usize,
    /// Those that wait for their values.
    listed: Vec<Listing>,
}

impl ListQuery {
    pub fn new(
        collection: &str,
        scope: &str,
        prefix: &str,
        after: Option<&str>,
        descending: bool,
        limit: usize,
    ) -> Self {
        let mut range = KeyRange::prefix(&ItemId::key_of(collection, scope, prefix));
        // Outside the prefix, `after` lies before all of the range or past all of it.
        if let Some(after) =
            after.filter(|&after| after.starts_with(prefix) || (after > prefix) != descending)
        {
            *(if descending { &mut range.high } else { &mut range.low }) =
                Bound::Excluded(ItemId::key_of(collection, scope, after));
        }
        Self {
            collection: collection.to_owned(),
            scan: Scan::new(LISTINGS, range).descending(descending),
            limit,
            surplus: 16,
            listed: Vec::new(),
        }
    }

    pub fn parse(collection: &str, options: &Options) -> Result<Self> {
        Ok(Self::new(
            collection,
            options.string("scope")?.unwrap_or_default(),
            options.string("prefix")?.unwrap_or_default(),
            options.string("after")?,
            options.flag("descending")?,
            options.count("limit")?.unwrap_or(usize::MAX),
        ))
    }

    /// The next items, which may be none before the end. A miss loses nothing.
    pub fn next(&mut self, snapshot: &Snapshot) -> Result<Option<Vec<ValueRow>>> {
        if self.limit == 0 {
            return Ok(None);
        }
        if self.listed.is_empty() {
            let stored =
                self.scan.next(snapshot, self.limit.saturating_add(self.surplus).min(IDS_PER_READ))?;
            if stored.is_empty() {
                return Ok(None);
            }
            self.surplus = self.surplus.saturating_mul(2);
            for (_, stored) in &stored {
                let is_wanted = self.listed.len() < self.limit;
                self.listed
                    .extend(Some(Listing::decode(stored)?).filter(|listing| listing.is_present && is_wanted));
            }
        }
        let rows = values(snapshot, &self.collection, &self.listed)?;
        self.listed.clear();
        self.limit -= rows.len();
        Ok(Some(rows))
    }

    /// Writes the items.
    pub fn into_job(mut self) -> RowJob<'static> {
        Box::new(move |snapshot, rows| {
            let Some(batch) = self.next(snapshot)? else { return Ok(Step::Done(String::new())) };
            for row in batch {
                rows.push(row.json()?.unwrap_or("null"));
            }
            Ok(Step::Continue)
        })
    }
}

/// Reads the items of one collection whose value changed after a sequence number, in order. Only an empty batch means
/// that there are no more.
pub fn changed_values(
    snapshot: &Snapshot,
    collection: &str,
    since: u64,
    limit: usize,
) -> Result<Vec<ValueRow>> {
    let high = Bound::Included(ValueRow::key(collection, u64::MAX));
    let mut scan = Scan::new(VALUES, KeyRange { high, ..KeyRange::after(ValueRow::key(collection, since)) });
    let mut rows = Vec::new();
    for (key, stored) in scan.next(snapshot, limit)? {
        rows.push(ValueRow::decode(&key, &stored)?);
    }
    patches::apply_all(snapshot, collection, &mut rows).map(|()| rows)
}

fn values(snapshot: &Snapshot, collection: &str, listings: &[Listing]) -> Result<Vec<ValueRow>> {
    let keys: Vec<Bytes> =
        listings.iter().map(|listing| ValueRow::key(collection, listing.value_seq)).gather();
    let stored = snapshot.get_many(VALUES, &keys)?;
    let mut rows = Vec::with_capacity(keys.len());
    for (key, stored) in keys.iter().zip(stored) {
        rows.push(ValueRow::decode(key, &stored.ok_or_else(|| corrupt("a merged item is missing"))?)?);
    }
    patches::apply_all(snapshot, collection, &mut rows).map(|()| rows)
}

impl Items {
    /// The cached value of each item that is present.
    pub fn get_many(
        snapshot: &Snapshot,
        collection: &str,
        scope: &str,
        ids: &[&str],
    ) -> Result<Vec<Option<ValueRow>>> {
        let keys: Vec<Bytes> = ids.iter().map(|id| ItemId::key_of(collection, scope, id)).gather();
        Self::get_by_keys(snapshot, collection, &keys)
    }

    /// As [`Items::get_many`], in any scopes.
    pub fn get_by_keys(
        snapshot: &Snapshot,
        collection: &str,
        keys: &[Bytes],
    ) -> Result<Vec<Option<ValueRow>>> {
        let listings: Vec<_> = Listing::load_many(snapshot, keys)?
            .into_iter()
            .map(|found| found.filter(|listing| listing.is_present))
            .gather();
        let mut rows =
            values(snapshot, collection, &listings.iter().flatten().copied().gather::<Vec<_>>())?.into_iter();
        Ok(listings.iter().map(|listing| listing.and_then(|_| rows.next())).gather())
    }

    pub fn get(&self, snapshot: &Snapshot, id: &ItemId, version: Option<&[Name]>) -> Result<Option<String>> {
        let Some(version) = version else {
            let row = Self::get_many(snapshot, &id.collection, &id.scope, &[&id.id])?.pop().flatten();
            return Ok(row.as_ref().map(ValueRow::json).transpose()?.flatten().map(str::to_owned));
        };
        let id = &self.follow(snapshot, id)?;
        self.inspect_sealed(snapshot, id, |item| {
            item.reach(version);
            if item.summary.erased {
                return Ok(None);
            }
            item.merged.read_at(version, |history, state| {
                let reader = Reader::new(history);
                let json = item_json(id, &reader, state, &Default::default());
                reader.check_whole().map(|()| json)
            })?
        })?
    }

    /// Writes `{ seq, scope, id, item, evicted }` for the next items of a collection whose value has changed.
    pub fn changes(
        snapshot: &Snapshot,
        collection: &str,
        since: u64,
        limit: usize,
        rows: &mut RowWriter<'_>,
    ) -> Result<()> {
        for row in changed_values(snapshot, collection, since, limit)? {
            let mut out = ObjectWriter::default();
            out.number("seq", row.seq).string("scope", &row.scope).string("id", &row.id);
            if let Some(json) = row.json()? {
                out.raw("item", json);
            } else {
                let listing = Listing::load(snapshot, ItemId::key_of(collection, &row.scope, &row.id));
                out.flag(
                    "evicted",
                    unless_missed(listing)?.flatten().is_some_and(|listing| listing.is_evicted),
                );
            }
            rows.push(&out.finish());
        }
        Ok(())
    }

    /// Writes the item's changes that the version `after` lacks, in the order of the fold.
    pub fn history(
        &self,
        snapshot: &Snapshot,
        id: &ItemId,
        after: &[Name],
        rows: &mut RowWriter<'_>,
    ) -> Result<()> {
        self.inspect_sealed(snapshot, id, |item| {
            item.reach(after);
            if item.summary.erased {
                let erased = ErrorKind::VersionUnavailable.because("The item was erased.");
                return if after.is_empty() { Ok(()) } else { Err(erased) };
            }
            let (version, history) = (item.merged.version_of(after)?, &item.merged.history);
            if item.merged.lineage.is_ambiguous(history, &version) {
                return Err(ErrorKind::VersionUnavailable.because("A change of that version was discarded."));
            }
            for change in history.between(&version, &history.latest()) {
                rows.push(&history.change(change).public_text());
            }
            Ok(())
        })?
    }

    /// Runs a function on the item's events, which is how a view reads them.
    pub fn read_events(
        &self,
        snapshot: &Snapshot,
        id: &ItemId,
        read: &mut dyn FnMut(&History, &[Chunk]) -> Result<()>,
    ) -> Result<()> {
        self.inspect(snapshot, id, |item| {
            let Merged { history, events, .. } = &mut item.merged;
            events.advance(history);
            read(history, if item.summary.erased || item.summary.is_away { &[] } else { &events.chunks })
        })?
    }

    pub fn conflicts(&self, snapshot: &Snapshot, id: &ItemId, rows: &mut RowWriter<'_>) -> Result<()> {
        self.inspect_sealed(snapshot, id, |item| {
            if !item.summary.erased && !item.merged.history.is_simple() {
                item.unseal();
                let (history, state) = item.merged.latest();
                let mut found = conflicts(&Reader::new(history), &state.root);
                found.extend(unfinished_cancels(&*self.host, history, state));
                found.iter().for_each(|conflict| rows.push(conflict));
            }
        })
    }

    /// Writes `{ collection, scope, id, record, kind, reason }` for each record that is kept but not folded.
    pub fn problems(&self) -> RowJob<'_> {
        let write = |snapshot: &Snapshot, key: &Bytes, rows: &mut RowWriter| {
            let id = ItemId::from_key(key)?;
            self.inspect(snapshot, &id, |item| {
                for key in item.keys(&|_, _| true) {
                    if let Some((kind, reason)) = item.trouble(&item.records[&key]) {
                        let mut row = id.describe();
                        row.string("record", &id.record_id(&key.name));
                        rows.push(&row.string("kind", kind).string("reason", reason).finish());
                    }
                }
            })
        };
        for_each_key(TROUBLED, Box::new(write))
    }
}
