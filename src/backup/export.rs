//! Writes a database out as documents that `_bulk_docs` would take with `new_edits: false`.

use crate::database::Database;
use crate::documents::{Document, Entry, Feed};
use crate::error::Result;
use crate::items::ItemFeed;
use crate::store::Snapshot;
use crate::sync::Unsent;

const ROWS_PER_STEP: usize = 200;
const BYTES_PER_STEP: usize = 1 << 20;

/// How far along each feed an export is. What is written meanwhile moves ahead of it, and so is not missed.
#[derive(Clone, Copy, Default)]
pub struct ExportPosition {
    documents: u64,
    items: u64,
}

/// The next lines, and where to go on from. `None` when there are no more.
pub async fn export_step(
    database: &Database,
    snapshot: &Snapshot,
    mut position: ExportPosition,
    unsent: Option<&Unsent>,
) -> Result<Option<(String, ExportPosition)>> {
    let mut lines = String::new();
    let entries = Feed::since(position.documents).next(snapshot, ROWS_PER_STEP).await?;
    let items = ItemFeed::since(position.items)
        .next(snapshot, if entries.is_empty() { ROWS_PER_STEP } else { 0 })
        .await?;
    for entry in &entries {
        if unsent.is_none_or(|unsent| unsent.includes(entry)) {
            write_revisions(snapshot, entry, unsent.is_none(), &mut lines).await?;
        }
        position.documents = entry.seq;
        if lines.len() > BYTES_PER_STEP {
            break;
        }
    }
    for row in &items {
        for record in database.items.records(snapshot, &row.id, unsent.map(Unsent::peer)).await? {
            write_line(snapshot, record, &mut lines).await?;
        }
        position.items = row.seq;
        if lines.len() > BYTES_PER_STEP {
            break;
        }
    }
    Ok((!entries.is_empty() || !items.is_empty()).then_some((lines, position)))
}

/// The leaves with their ancestry, then with `has_past` the earlier revisions that still have bodies.
async fn write_revisions(
    snapshot: &Snapshot,
    entry: &Entry,
    has_past: bool,
    lines: &mut String,
) -> Result<()> {
    let leaves = entry.tree.leaves();
    let past = entry.tree.nodes().iter().filter(|node| has_past && !leaves.contains(node));
    for (index, node) in leaves.iter().copied().chain(past).enumerate() {
        if let Some(body) = entry.body(snapshot, node).await? {
            let path = entry
                .tree
                .ancestry(node)
                .take(if index < leaves.len() { usize::MAX } else { 1 })
                .map(|node| node.rev.clone())
                .collect();
            write_line(
                snapshot,
                Document { id: entry.id.clone(), path, deleted: node.deleted, body, contents: Vec::new() },
                lines,
            )
            .await?;
        }
    }
    Ok(())
}

async fn write_line(snapshot: &Snapshot, mut document: Document, lines: &mut String) -> Result<()> {
    for key in document.body.content_keys() {
        document.contents.push(key.read(snapshot).await?);
    }
    // A body is stored as received, and may have been indented. Inside a string, a line break is always escaped.
    for part in document.to_json()?.split(['\n', '\r']) {
        lines.push_str(part);
    }
    lines.push('\n');
    Ok(())
}
