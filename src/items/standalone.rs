//! Merges an item's records with no store, for those who read them from a server.

use std::cell::RefCell;

use super::diff::{value_at, write_between};
use super::id::{ItemId, RecordId, RecordKey};
use super::item::{Item, Record, item_json};
use crate::collections::Map;
use crate::crdt::author::Rule;
use crate::crdt::fold::Reader;
use crate::crdt::format::Name;
use crate::documents::Document;
use crate::error::Result;
use crate::json::{self, ObjectWriter, RowWriter};

/// The JSON of `{ item, info, changes, lacksRecords }`, where the item is what a device with just these records would show.
/// Records are lacking if a change has no parent, or if `version` has not been reached. `records` is a JSON array, and
/// whatever in it is no live record of this item is passed over. If it has reached `since`, the reply also says what
/// has happened to it from there.
pub fn merge_records(
    id: ItemId,
    records: &str,
    version: &[Name],
    with_changes: bool,
    since: Option<&[Name]>,
) -> Result<String> {
    let mut item = Item::new(id, Map::default());
    for members in json::objects(records)? {
        let Ok(document) = Document::from_members(&members) else { continue };
        let record =
            RecordId::parse(&document.id).filter(|record| record.item == item.id && !document.deleted);
        if let Some((record, rev)) = record.zip(document.rev().cloned()) {
            let key = RecordKey { name: record.name, rev };
            item.add(key.clone(), Record::read(&key, document.body));
        }
    }
    item.update();

    let (is_erased, mut out) = (item.summary.erased, ObjectWriter::default());
    let is_waiting = item.records.values().any(|record| !record.is_folded && !record.changes().is_empty());
    out.flag("lacksRecords", !is_erased && (is_waiting || item.merged.version_of(version).is_err()));
    if let Some(json) = item.latest_json() {
        out.raw("item", &json);
    }
    if with_changes {
        out.raw("changes", &item.changes_json());
    }
    if let Some(authorship) = item.authorship() {
        out.raw("info", &authorship.to_json()?);
    }
    if let Some(since) = since.filter(|_| !is_erased) {
        write_since(&mut item, since, &mut out);
    }
    Ok(out.finish())
}

/// Writes the later changes as `recent`. Unless that version was trimmed, it also writes the item as it was, as
/// `previous`, and the rows of its difference from the latest in pieces, as `diff`.
fn write_since(item: &mut Item, since: &[Name], out: &mut ObjectWriter) {
    let Ok(version) = item.merged.version_of(since) else { return };
    let (history, state) = item.merged.latest();
    let recent = history.between(&version, &history.latest());
    out.raw("recent", &json::array(recent.into_iter().map(|change| history.change(change).public_text())));

    let Ok(after) = value_at(history, state) else { return };
    let Ok((history, state)) = item.merged.at(Some(since)) else { return };
    let Ok(before) = value_at(history, state) else { return };
    if let Some(json) = item_json(&item.id, &Reader::new(history), state, &Default::default()) {
        out.raw("previous", &json);
    }
    let pieces = RefCell::new(Vec::new());
    let mut rows = RowWriter::new(|piece| pieces.borrow_mut().push(piece.to_owned()));
    write_between(&before, &after, &Rule::Auto, &mut rows);
    rows.flush();
    out.raw("diff", &json::array(&*pieces.borrow()));
}
