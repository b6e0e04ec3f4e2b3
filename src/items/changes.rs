//! A collection's changes feed: each item once, at its latest change.

use super::id::ItemId;
use super::listing::{Listing, ValueRow};
use super::read::changed_values;
use crate::collections::{Gather, Set};
use crate::documents::Counters;
use crate::error::Result;
use crate::json::{Json, ObjectWriter, Options};
use crate::store::{Queue, RowJob, Snapshot, Step};

const ITEMS_PER_READ: usize = 1000;

/// Reads `{ since, limit, scopes, include_docs }`, and writes `{ id, scope, removed, evicted, doc }` for each item.
/// Without `scopes`, it is about all.
pub fn list(snapshot: &Snapshot, collection: String, options: &Options) -> Result<RowJob<'static>> {
    let latest = Counters::load(snapshot)?.seq;
    let mut seq = match options.get("since") {
        Some(Json::String(now)) if now == "now" => latest,
        _ => options.read("since", "a sequence number or 'now'", Json::as_u64)?.unwrap_or(0),
    };
    let scopes: Option<Set<String>> =
        options.strings("scopes")?.map(|scopes| scopes.into_iter().map(str::to_owned).gather());
    let (mut limit, with_items) =
        (options.count("limit")?.unwrap_or(usize::MAX), options.flag("include_docs")?);
    let mut values = Queue::default();
    Ok(Box::new(move |snapshot, rows| {
        if limit > 0 {
            let write = |row: &ValueRow| {
                if scopes.as_ref().is_none_or(|scopes| scopes.contains(&row.scope)) {
                    rows.push(&describe(snapshot, &collection, row, with_items)?);
                    limit -= 1;
                }
                seq = row.seq;
                Ok(())
            };
            if values.work(write)?
                || values.fill(changed_values(snapshot, &collection, seq, limit.clamp(16, ITEMS_PER_READ))?)
            {
                return Ok(Step::Continue);
            }
            seq = latest;
        }
        Ok(Step::Done(ObjectWriter::default().number("last_seq", seq).finish()))
    }))
}

fn describe(snapshot: &Snapshot, collection: &str, row: &ValueRow, with_item: bool) -> Result<String> {
    let (mut out, json) = (ObjectWriter::default(), row.json()?);
    out.string("id", &row.id).string("scope", &row.scope).flag("removed", json.is_none());
    if let Some(json) = json.filter(|_| with_item) {
        out.raw("doc", json);
    }
    if json.is_none()
        && Listing::load(snapshot, ItemId::key_of(collection, &row.scope, &row.id))?
            .is_some_and(|listing| listing.is_evicted)
    {
        out.flag("evicted", true);
    }
    Ok(out.finish())
}
