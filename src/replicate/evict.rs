//! Frees space on this device, but never what only this device has.

use super::link::Link;
use super::refused;
use super::withheld::{Subject, Withheld};
use crate::database::Database;
use crate::document::{Entry, Retention};
use crate::error::Result;
use crate::merge::format::ItemId;
use crate::store::Snapshot;

impl Link {
    /// Whether the peer has yet to confirm or refuse the document as it stands.
    pub fn is_owed(&self, entry: &Entry) -> bool {
        entry.seq > self.document_pushed_seq(&entry.id)
            && entry.tree.leaves().iter().any(|leaf| leaf.origin != self.tag)
    }
}

pub(super) async fn is_safe_to_evict(
    snapshot: &Snapshot,
    entry: Option<&Entry>,
    links: &[Link],
) -> Result<bool> {
    let Some(entry) = entry.filter(|entry| entry.tree.winner().is_some()) else { return Ok(true) };
    let mut is_held = false;
    for link in links.iter().filter(|link| !link.is_owed(entry)) {
        is_held |= Withheld::of_document(snapshot, link, &entry.id).await?.is_none();
    }
    Ok(is_held && refused::of_document(snapshot, &entry.id).await?.is_empty())
}

/// For each document, whether it is now off the device. The rest have something unsent or refused.
pub async fn evict_documents(database: &Database, ids: &[&str]) -> Result<Vec<bool>> {
    let evict = database.store.write(database.settings.durability, async |transaction| {
        let links = Link::all(transaction).await?;
        let mut editor = database.editor(transaction, ids).await?;
        let mut evicted = Vec::new();
        for id in ids {
            let is_safe = is_safe_to_evict(editor.transaction, editor.entry(id), &links).await?;
            if is_safe {
                editor.forget(id).await?;
            }
            evicted.push(is_safe);
        }
        editor.finish();
        Ok(evicted)
    });
    evict.await
}

/// As [`evict_documents`], for items.
pub async fn evict_items(database: &Database, ids: &[ItemId]) -> Result<Vec<bool>> {
    let evict = database.store.write(database.settings.durability, async |transaction| {
        let peers: Vec<_> = Link::all(transaction).await?.iter().map(|link| link.tag).collect();
        let mut evicted = Vec::new();
        for id in ids {
            evicted.push(database.items.evict(transaction, id, &peers).await?);
        }
        Ok(evicted)
    });
    evict.await
}

/// What compaction must leave for sync.
pub async fn retention(snapshot: &Snapshot) -> Result<Retention> {
    let links = Link::all(snapshot).await?;
    let mut retention = Retention {
        sent_seq: links.iter().map(|link| link.furthest(&|_| true)).max().unwrap_or(0),
        pinned: refused::documents(snapshot).await?.into_iter().map(|refused| refused.id).collect(),
    };
    for link in &links {
        for withheld in Withheld::all(snapshot, link).await? {
            // The peer may edit the revision that it has, which is then the base of a merge.
            if let (Subject::Document(id), true) = (withheld.subject, withheld.is_shared) {
                retention.pinned.insert(id);
            }
        }
    }
    Ok(retention)
}
