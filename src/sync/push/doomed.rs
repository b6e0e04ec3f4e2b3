//! Deletes on a peer the blobs of files that were trimmed.

use bytes::Bytes;

use super::items::tombstone;
use super::round::{Round, RoundKind};
use super::upload::Uploader;
use crate::error::Result;
use crate::items::transfers::{self, Deletion};
use crate::items::{ItemId, Verdict};
use crate::store::Durability;
use crate::sync::peer::Peer;
use crate::sync::session::Session;

impl Session<'_> {
    pub(super) async fn delete_doomed(&self, peer: &dyn Peer, uploader: &mut Uploader<'_>) -> Result<()> {
        let mut after = Bytes::new();
        while let Some(id) =
            self.database.store.read(|snapshot| transfers::next_doomed(snapshot, after.clone())).await?
        {
            if self.options.selection.route.carries_item(&id) {
                self.delete_doomed_of(&id, peer, uploader).await?;
            }
            after = id.key();
        }
        Ok(())
    }

    async fn delete_doomed_of(
        &self,
        id: &ItemId,
        peer: &dyn Peer,
        uploader: &mut Uploader<'_>,
    ) -> Result<()> {
        let (store, items) = (&self.database.store, &self.database.items);
        let deletion = store.read(|snapshot| Deletion::of(items, snapshot, id, self.tag)).await?;
        if deletion.blobs.is_empty() || peer.has_news(id, &deletion).await? {
            return Ok(());
        }
        let keys = deletion.blobs;
        let mut round = Round::new(RoundKind::DeleteCovered);
        round.outgoing.extend(keys.iter().map(|key| tombstone((id.record_id(&key.name), key.rev.clone()))));
        let (mut deleted, mut kept) = (Vec::new(), Vec::new());
        for (key, verdict) in keys.into_iter().zip(uploader.exchange(&round).await?.verdicts) {
            match verdict {
                Verdict::Accepted => deleted.push(key),
                // The server may reserve deleting for others.
                Verdict::Refused(_) => kept.push(key),
                Verdict::Failed(_) => {}
            }
        }
        store
            .note(Durability::Relaxed, |transaction| {
                transfers::note_deleted(items, transaction, id, self.tag, &deleted, &kept)
            })
            .await
    }
}
