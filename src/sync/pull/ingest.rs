//! Stores what has come from a peer, and merges it with what was written here.

use crate::database::Database;
use crate::documents::{Document, Origin, merge};
use crate::error::Result;
use crate::items::IncomingRecord;
use crate::store::{Transaction, unless_missed};
use crate::sync::state::peer_state::offered_seq;

/// Returns how many documents and items changed. Revisions of one document must be given together.
pub fn ingest(
    database: &Database,
    transaction: &mut Transaction,
    peer: Origin,
    documents: &[Document],
    records: &[IncomingRecord],
) -> Result<usize> {
    let offered = offered_seq(transaction)?;
    let ids: Vec<&str> = documents.iter().map(|document| &*document.id).collect();
    let mut editor = database.editor(transaction, &ids)?;
    let mut store = |revisions: &[Document]| {
        let is_new = editor.graft_all(revisions, peer)?;
        // In the same commit, so that nobody ever sees the conflict.
        if is_new {
            merge::reconcile(&mut editor, &revisions[0].id, offered, &database.settings.conflicts)?;
        }
        Ok(is_new)
    };
    let mut changed = 0;
    for revisions in documents.chunk_by(|left, right| left.id == right.id) {
        changed += usize::from(unless_missed(store(revisions))? == Some(true));
    }
    editor.finish();
    Ok(changed + database.items.receive(transaction, peer, records)?)
}
