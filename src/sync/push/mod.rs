//! Sends this device's writes to a peer, in the order of the feed.
//!
//! A batch is a stretch of the feed. What the peer is owed of it, documents and items alike, goes into an outbox,
//! which is emptied in rounds. The commit that records the last round also moves the position.

pub mod backlog;
mod batch;
mod burst;
mod documents;
mod doomed;
mod items;
pub mod local_peer;
mod outbox;
mod round;
mod upload;

use batch::{Batch, Next};
pub use burst::Burst;
use outbox::{Outbox, Owed};
use round::{Replies, Round};
use upload::Uploader;

use super::end_to_end;
use super::peer::Peer;
use super::session::{Progress, Session};
use crate::collections::Gather;
use crate::error::Result;
use crate::items::Verdict;
use crate::store::{Durability, Transaction};

impl Session<'_> {
    /// Pushes until the end of the feed, and calls `on_batch` before each. If anything was postponed, it then fails
    /// as that did.
    pub async fn push(&self, peer: &dyn Peer, on_batch: &dyn Fn()) -> Result<()> {
        self.push_paced(peer, on_batch, None).await
    }

    /// As [`Session::push`], but with a burst it may wait before a batch, to gather keystrokes.
    pub async fn push_paced(
        &self,
        peer: &dyn Peer,
        on_batch: &dyn Fn(),
        mut burst: Option<&mut Burst>,
    ) -> Result<()> {
        let (store, answers) = (&self.database.store, &self.options.selection.answers);
        let (mut uploader, mut end) = (Uploader::new(self, peer), u64::MAX);
        loop {
            if let Some(burst) = &mut burst {
                Box::pin(burst.gather(self)).await?;
            }
            Box::pin(end_to_end::reencrypt(self.database)).await?;
            answers.clear();
            let (batch, mut outbox) = match store.read(|snapshot| batch::peek(self, snapshot)).await? {
                Next::End(seq) => break self.caught_up_seq.set(seq),
                Next::Unoffered => {
                    store.note(Durability::Relaxed, |transaction| batch::take(self, transaction)).await?
                }
                Next::Batch(batch, outbox) => (batch, outbox),
            };
            on_batch();
            Box::pin(self.choose_keys(&mut outbox)).await?;
            while !outbox.is_done() {
                answers.clear();
                let (round, waiting) = store.read(|snapshot| outbox.prepare(self, snapshot)).await?;
                let replies = uploader.exchange(&round).await?;
                let record = store.note(durability(&round, &replies), |transaction| {
                    // Read before any item is changed, since a miss would have them all folded again.
                    self.peer_state_in(transaction)?;
                    let outbox = waiting.record(self, transaction, round.kind, &replies)?;
                    self.finish_if_done(transaction, &batch, outbox, &uploader)
                });
                outbox = record.await?;
            }
            if is_stuck(&batch, &outbox, &uploader) {
                break;
            }
            self.judged_seq.set(batch.last_seq);
            (self.report)(Progress::Pushed(outbox.entries.iter().filter(|owed| owed.is_pushed()).count()));
            if uploader.failure.is_some() {
                end = end.min(batch.feed_seq);
            }
            if batch.last_seq >= end {
                break;
            }
        }
        if uploader.failure.is_none() {
            (self.report)(Progress::Uploaded { bytes: 0, remaining: 0 });
            self.delete_doomed(peer, &mut uploader).await?;
        }
        uploader.failure.map_or(Ok(()), Err)
    }

    async fn choose_keys(&self, outbox: &mut Outbox) -> Result<()> {
        let Some(cipher) = self.database.cipher.get() else { return Ok(()) };
        let ids: Vec<_> = outbox.deliveries().map(|delivery| delivery.id.clone()).gather();
        let keys = end_to_end::newest_keys(&**cipher, &ids).await?;
        outbox.deliveries().zip(keys).for_each(|(delivery, key)| delivery.key_id = Some(key));
        Ok(())
    }

    fn finish_if_done(
        &self,
        transaction: &mut Transaction,
        batch: &Batch,
        outbox: Outbox,
        uploader: &Uploader,
    ) -> Result<Outbox> {
        if outbox.is_done() && !is_stuck(batch, &outbox, uploader) {
            batch.finish(self, transaction, &outbox, uploader.last_accepted.as_ref())?;
        }
        Ok(outbox)
    }
}

/// Whether all of the last batch has failed. Nothing waits behind it, so it can stay where it is.
fn is_stuck(batch: &Batch, outbox: &Outbox, uploader: &Uploader) -> bool {
    uploader.failure.is_some()
        && batch.last_seq == batch.feed_seq
        && outbox.entries.iter().all(Owed::is_postponed)
}

/// A change that is rewritten must not come back in its old form once the new one is sent.
fn durability(round: &Round, replies: &Replies) -> Durability {
    let may_split = round.packed_bytes > 0
        && replies.verdicts.iter().any(|verdict| matches!(verdict, Verdict::Refused(_)));
    if round.rewrites || may_split { Durability::Strict } else { Durability::Relaxed }
}
