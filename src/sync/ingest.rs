//! Stores what has come from a peer, and merges it with what was written here.

use super::link::offered_seq;
use crate::database::Database;
use crate::documents::{Document, Origin, merge};
use crate::error::Result;
use crate::items::Sighting;
use crate::slices::Slices;
use crate::store::Transaction;

/// Returns how many documents and items changed. Revisions of one document must be given together.
pub async fn ingest(
    database: &Database,
    transaction: &mut Transaction,
    peer: Origin,
    documents: &[Document],
    records: &[Sighting],
) -> Result<usize> {
    let offered = offered_seq(transaction).await?;
    let ids: Vec<&str> = documents.iter().map(|document| &*document.id).collect();
    let mut editor = database.editor(transaction, &ids).await?;
    let (mut changed, slices) = (0, Slices::new(database.store.host()));
    for revisions in documents.chunk_by(|left, right| left.id == right.id) {
        let is_new = editor.graft_all(revisions, peer).await?;
        // In the same commit, so that nobody ever sees the conflict.
        if is_new {
            merge::reconcile(&mut editor, &revisions[0].id, offered, &database.settings.conflicts).await?;
        }
        changed += usize::from(is_new);
        slices.rest().await;
    }
    editor.finish();
    Ok(changed + database.items.receive(transaction, peer, records).await?)
}
