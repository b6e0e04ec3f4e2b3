//! What a source holds at two commits, where they differ.

use crate::collections::Gather;
use crate::documents::{Counters, Extras};
use crate::error::Result;
use crate::json::ObjectWriter;
use crate::query::{Link, Source};
use crate::store::Store;

/// Gives `{ scope, id, before, after }` for each document or item that changed, with its JSON as a string where there
/// is one. `None` if there are more than `limit`. Both stores must be pinned.
pub async fn changed_between(
    source: &Source,
    [earlier, later]: [&Store; 2],
    limit: usize,
) -> Result<Option<Vec<String>>> {
    let extras = Extras { conflicts: true, ..Extras::default() };
    let (mut since, mut rows) = (earlier.read(Counters::load).await?.seq, Vec::new());
    while rows.len() <= limit {
        let records = later.read(|snapshot| source.changes(snapshot, since, 256, extras)).await?;
        let Some(last) = records.last() else { return Ok(Some(rows)) };
        since = last.seq;
        let described = earlier.read(|snapshot| {
            let links: Vec<Link> = records.iter().map(|record| Link::to(&record.scope, &record.id)).gather();
            let mut described = Vec::new();
            for (before, after) in source.load(snapshot, &links, extras)?.iter().zip(&records) {
                let mut row = ObjectWriter::default();
                row.string("scope", &after.scope).string("id", &after.id);
                for (name, json) in [("before", &before.json), ("after", &after.json)] {
                    if let Some(json) = json {
                        row.string(name, json);
                    }
                }
                described.push(row.finish());
            }
            Ok(described)
        });
        rows.append(&mut described.await?);
    }
    Ok(None)
}
