//! Packed indexes, whose rows are bytes that the package lays out itself, as its full-text search does.
//!
//! The engine gives one the feed of its source and a table, and tracks and reclaims it like any other index.

use bytes::Bytes;

use super::index::{Index, State, Tables};
use crate::collections::Gather;
use crate::documents::Extras;
use crate::error::Result;
use crate::json::{self, Json, ObjectWriter, Options};
use crate::store::{Snapshot, Transaction, unless_missed};

/// Answers `{ get, after, limit }`. It gives the rows with the keys in `get`, and a JSON array of the first `limit`
/// records after each sequence number in `after`.
pub fn read(index: &Index, snapshot: &Snapshot, request: &Options) -> Result<(Vec<Option<Bytes>>, String)> {
    let keys: Vec<Bytes> = request.strings("get")?.unwrap_or_default().into_iter().map(key_of).gather();
    let rows = unless_missed(snapshot.get_many(Tables(index.number).packed(), &keys))?;
    let (limit, mut records) = (request.count("limit")?.unwrap_or(1), Vec::new());
    for since in request.get("after").and_then(Json::as_array).unwrap_or_default() {
        let found = index.source.changes(snapshot, since.as_u64().unwrap_or(0), limit, Extras::default());
        for record in unless_missed(found)?.unwrap_or_default() {
            let mut out = ObjectWriter::default();
            out.number("seq", record.seq).string("scope", &record.scope).string("id", &record.id);
            records.push(out.raw("value", record.json.as_deref().unwrap_or("null")).finish());
        }
    }
    snapshot.require_loaded().map(|()| (rows.unwrap_or_default(), json::array(records)))
}

/// Carries out `{ clear, put, seq, rows, slight }`. Each key in `put` gets the row that `row_of` gives, if any.
pub fn write(
    index: &Index,
    transaction: &mut Transaction,
    request: &Options,
    row_of: &dyn Fn(&str) -> Option<Vec<u8>>,
) -> Result<()> {
    let Some(keys) = request.strings("put")? else { return Ok(()) };
    let table = Tables(index.number).packed();
    if request.flag("clear")? {
        transaction.clear(table);
    }
    for key in keys {
        match row_of(key) {
            Some(row) => transaction.put(table, key_of(key), row.into()),
            None => transaction.delete(table, key_of(key)),
        }
    }
    let (seq, rows) = (request.number("seq")?.unwrap_or(0), request.number("rows")?.unwrap_or(0));
    State { number: index.number, seq, rows, ..State::default() }.save(transaction, &index.collator);
    if request.flag("slight")? {
        transaction.allow_deferral();
    }
    Ok(())
}

fn key_of(text: &str) -> Bytes {
    Bytes::copy_from_slice(text.as_bytes())
}
