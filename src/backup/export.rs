//! Writes a database out as documents that `_bulk_docs` would take with `new_edits: false`.

use crate::collections::Gather;
use crate::database::Database;
use crate::documents::{Document, Entry, Feed, Part};
use crate::error::Result;
use crate::items::{ItemFeed, verify};
use crate::store::{Queue, ReadJob, Snapshot, Step};
use crate::sync::Unsent;

const ROWS_PER_PIECE: usize = 200;
const BYTES_PER_PIECE: usize = 1 << 20;

/// How far along each feed an export is. What is written meanwhile moves ahead of it, and so is not missed.
#[derive(Clone, Default)]
pub struct ExportPosition {
    documents: u64,
    items: u64,
    /// What is left of the document or item that it has come to, last first.
    revisions: Vec<Document>,
    /// What is left of the line, last first.
    parts: Vec<Part>,
}

/// Ends with the next text and where to go on from, or with `None` when there are no more.
pub fn export_lines<'a>(
    database: &'a Database,
    snapshot: &Snapshot,
    mut position: ExportPosition,
    unsent: Option<Unsent>,
) -> Result<ReadJob<'a, Option<(String, ExportPosition)>>> {
    let entries = Feed::since(position.documents).next(snapshot, ROWS_PER_PIECE)?;
    let items = ItemFeed::since(position.items)
        .next(snapshot, if entries.is_empty() { ROWS_PER_PIECE } else { 0 })?;
    let has_any = !(entries.is_empty()
        && items.is_empty()
        && position.revisions.is_empty()
        && position.parts.is_empty());
    let (mut entries, mut items, mut text) = (Queue::new(entries), Queue::new(items), String::new());
    Ok(Box::new(move |snapshot| {
        let has_more = text.len() <= BYTES_PER_PIECE
            && (position.write_next(snapshot, &mut text)?
                || entries.work(|entry| {
                    if unsent.as_ref().is_none_or(|unsent| unsent.includes(entry)) {
                        position.begin(revisions(snapshot, entry, unsent.is_none())?);
                    }
                    position.documents = entry.seq;
                    Ok(())
                })?
                || items.work(|row| {
                    position.begin(verify::records(
                        &database.items,
                        snapshot,
                        &row.id,
                        unsent.as_ref().map(Unsent::peer),
                    )?);
                    position.items = row.seq;
                    Ok(())
                })?);
        Ok(Step::unless(has_more, || {
            has_any.then(|| (std::mem::take(&mut text), std::mem::take(&mut position)))
        }))
    }))
}

impl ExportPosition {
    fn begin(&mut self, revisions: Vec<Document>) {
        self.revisions = revisions;
        self.revisions.reverse();
    }

    /// False if nothing that was begun is left.
    fn write_next(&mut self, snapshot: &Snapshot, text: &mut String) -> Result<bool> {
        match (self.parts.last(), self.revisions.last()) {
            // A body is stored as received, and may have been indented. Inside a string, a line break is always escaped.
            (Some(Part::Text(part)), _) => text.extend(part.split(['\n', '\r'])),
            (Some(piece), _) => piece.write(snapshot, text)?,
            (None, Some(document)) => {
                let files: Vec<_> = document.body.content_keys().cloned().gather();
                self.parts = document.to_parts(snapshot, &files)?;
                self.revisions.pop();
                return Ok(true);
            }
            (None, None) => return Ok(false),
        }
        self.parts.pop();
        if self.parts.is_empty() {
            text.push('\n');
        }
        Ok(true)
    }
}

/// The leaves with their ancestry, then with `has_past` the earlier revisions that still have bodies.
fn revisions(snapshot: &Snapshot, entry: &Entry, has_past: bool) -> Result<Vec<Document>> {
    let leaves = entry.tree.leaves();
    let past = entry.tree.nodes().iter().filter(|node| has_past && !leaves.contains(node));
    let nodes: Vec<_> = leaves.iter().copied().chain(past).gather();
    entry.preload_bodies(snapshot, &nodes)?;
    let mut documents = Vec::new();
    for (index, node) in nodes.into_iter().enumerate() {
        if let Some(body) = entry.body(snapshot, node)? {
            let ancestry = entry.tree.ancestry(node).take(if index < leaves.len() { usize::MAX } else { 1 });
            let path = ancestry.map(|node| node.rev.clone()).gather();
            documents.push(Document {
                id: entry.id.clone(),
                path,
                deleted: node.deleted,
                body,
                ..Document::default()
            });
        }
    }
    Ok(documents)
}
