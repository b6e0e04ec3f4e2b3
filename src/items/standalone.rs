//! Merges an item's records with no store, for those who read them from a server.

use super::id::{ItemId, RecordId, RecordKey};
use super::item::{Item, Record};
use crate::collections::Map;
use crate::crdt::format::Name;
use crate::documents::Document;
use crate::error::Result;
use crate::json::{self, ObjectWriter};

/// The JSON of `{ item, changes, lacksRecords }`, where the item is what a device with just these records would show.
/// Records are lacking if a change has no parent, or if `version` has not been reached. `records` is a JSON array, and
/// whatever in it is no live record of this item is passed over.
pub fn merge_records(id: ItemId, records: &str, version: &[Name], with_changes: bool) -> Result<String> {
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
    Ok(out.finish())
}
