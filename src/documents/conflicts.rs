//! Lists the documents that have conflicts.

use super::CONFLICTED;
use super::entry::Entry;
use crate::codec::text;
use crate::error::Result;
use crate::json::{self, ObjectWriter, RowWriter};
use crate::store::{KeyRange, Scan, Snapshot};

/// Writes `{ id, winner, losers }` for each, with whole documents.
pub async fn conflicts(snapshot: &Snapshot, rows: &mut RowWriter<'_>) -> Result<()> {
    for (id, _) in Scan::new(CONFLICTED, KeyRange::ALL).all(snapshot).await? {
        let Some(entry) = Entry::load(snapshot, text(&id)?).await? else { continue };
        let mut versions = Vec::new();
        for node in entry.tree.contenders() {
            versions.extend(entry.render(snapshot, node).await?);
        }
        if let Some((winner, losers)) = versions.split_first() {
            rows.push(
                &ObjectWriter::default()
                    .string("id", &entry.id)
                    .raw("winner", winner)
                    .raw("losers", &json::array(losers))
                    .finish(),
            );
        }
    }
    Ok(())
}
