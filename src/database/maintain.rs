//! Compacting and purging.

use bytes::Bytes;

use super::Database;
use crate::collections::Gather;
use crate::documents::{self, Retention, Rev};
use crate::error::{ErrorKind, Result};
use crate::items::maintain;
use crate::store::{Durability, Purpose};

impl Database {
    /// Frees old revisions, packs records, and gives the space back, in short commits that others can get between.
    /// Packs leave out the overwritten values of changes made before `trim_before`.
    pub async fn compact(&self, retention: &Retention, trim_before: u64) -> Result<()> {
        for (items, purpose) in [(false, Purpose::Freeing), (true, Purpose::Data)] {
            let mut next = Some(Bytes::new());
            while let Some(after) = next {
                let step = self.store.write_for(purpose, Durability::Relaxed, |transaction| match items {
                    false => documents::compact_step(transaction, after.clone(), retention),
                    true => maintain::compact_step(&self.items, transaction, after.clone(), trim_before),
                });
                next = match step.await {
                    // Packing takes room before it gives any.
                    Err(error) if error.kind() == ErrorKind::QuotaExceeded && items => None,
                    outcome => outcome?,
                };
                if self.store.is_using_reserve() {
                    self.store.make_room().await?;
                }
                self.host().sleep(0).await;
            }
        }
        self.store.compact().await
    }

    /// Removes a leaf, or with `None` every leaf, as if it had never been here. Returns the revisions removed.
    pub async fn purge(&self, id: &str, leaf: Option<&Rev>) -> Result<Vec<Rev>> {
        let purge = self.store.write_for(Purpose::Freeing, self.settings.durability, |transaction| {
            let ids = [id];
            let mut editor = self.editor(transaction, &ids)?;
            let tree = editor.entry(id).map(|entry| entry.tree.clone()).unwrap_or_default();
            if tree.winner().is_none() || leaf.is_some_and(|leaf| tree.get(leaf).is_none()) {
                return Err(documents::missing());
            }
            let removed = match leaf {
                Some(leaf) => editor.prune(id, leaf, None)?,
                None => {
                    editor.forget(id).map(|()| tree.nodes().iter().map(|node| node.rev.clone()).gather())?
                }
            };
            editor.finish();
            if removed.is_empty() {
                Err(ErrorKind::BadRequest.because("Only a leaf revision can be purged."))
            } else {
                Ok(removed)
            }
        });
        purge.await
    }
}
