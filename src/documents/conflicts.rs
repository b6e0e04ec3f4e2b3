//! Lists the documents that have conflicts.

use bytes::Bytes;

use super::CONFLICTED;
use super::entry::Entry;
use crate::codec::text;
use crate::error::Result;
use crate::json::{self, ObjectWriter, RowWriter};
use crate::store::{RowJob, Snapshot, for_each_key};

/// Writes `{ id, winner, losers }` for each, with whole documents.
pub fn conflicts() -> RowJob<'static> {
    for_each_key(CONFLICTED, Box::new(write_conflict))
}

fn write_conflict(snapshot: &Snapshot, id: &Bytes, rows: &mut RowWriter) -> Result<()> {
    let Some(entry) = Entry::load(snapshot, text(id)?)? else { return Ok(()) };
    let contenders = entry.tree.contenders();
    entry.preload_bodies(snapshot, &contenders)?;
    let mut versions = Vec::new();
    for node in contenders {
        versions.extend(entry.render(snapshot, node)?);
    }
    if let Some((winner, losers)) = versions.split_first() {
        let mut row = ObjectWriter::default();
        rows.push(
            &row.string("id", &entry.id).raw("winner", winner).raw("losers", &json::array(losers)).finish(),
        );
    }
    Ok(())
}
