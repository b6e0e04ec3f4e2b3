//! What the store does about a full quota.

use super::backend::Durability;
use super::flush::Merging;
use super::reserve::{PARTS, Purpose};
use super::snapshot::Snapshot;
use super::transact::Store;
use crate::error::{ErrorKind, Result};
use crate::host::LocalFuture;

impl Store {
    /// Whether the quota has stopped a commit, and no data has been stored since.
    pub fn is_full(&self) -> bool {
        self.connection().is_full.get()
    }

    pub fn is_using_reserve(&self) -> bool {
        self.is_full() && self.connection().is_using_reserve()
    }

    /// Whether some notes are in memory only. They go to the backend with the next commit that fits.
    pub fn has_unsaved_notes(&self) -> bool {
        self.connection().has_unsaved_notes()
    }

    /// Rises whenever notes that were in memory only are lost, as they are when another tab commits. Sequence numbers
    /// that they gave out are then given out again, so work that began before must start over.
    pub fn lost_notes(&self) -> u64 {
        self.connection().lost_notes()
    }

    /// Gives up the notes that are in memory only, so that a commit need not carry them. Returns the store as it was
    /// with them, and as it is without.
    pub async fn abandon_notes(&self) -> (Snapshot, Snapshot) {
        let _turn = self.lock_between_batches().await;
        let connection = self.connection();
        let with_notes = connection.snapshot();
        connection.drop_unsaved();
        self.announce();
        (with_notes, connection.snapshot())
    }

    /// Frees the space of all that was deleted, in steps that fit in the reserve, and then sets that aside again.
    /// Returns false if there was nothing new to free.
    pub fn make_room(&self) -> LocalFuture<'_, Result<bool>> {
        Box::pin(async {
            let (head, connection) = (self.freshen().await?, self.connection());
            if connection.freed_at.get() == Some(head) || !connection.has_dead_data() {
                return Ok(false);
            }
            let outcome = self.merge_in_steps(Merging::Deletions).await;
            let _turn = self.lock_between_batches().await;
            connection.freed_at.set(Some(self.freshen().await?));
            for part in PARTS {
                connection.set_aside(part).await?;
            }
            match outcome {
                Err(error) if error.kind() != ErrorKind::QuotaExceeded => Err(error),
                _ => Ok(true),
            }
        })
    }

    /// Merges every table into one run and frees the rest, a bounded step per commit.
    pub async fn compact(&self) -> Result<()> {
        match self.merge_in_steps(Merging::Everything).await {
            Err(error) if error.kind() == ErrorKind::QuotaExceeded => self.make_room().await.map(drop),
            outcome => outcome,
        }
    }

    fn merge_in_steps(&self, merging: Merging) -> LocalFuture<'_, Result<()>> {
        Box::pin(async move {
            self.freshen().await?;
            let is_frugal = merging == Merging::Deletions;
            let purpose = if is_frugal { Purpose::Freeing } else { Purpose::Data };
            let is_done = || match is_frugal {
                true => !self.connection().has_dead_data(),
                false => self.connection().is_compact(),
            };
            // Writers may keep adding runs, so it stops once it has rewritten all that was there.
            let mut steps = self.connection().steps_to_compact(merging);
            while steps > 0 && !is_done() {
                let turn = self.take_turn(purpose).await?;
                if self.end_turn(turn, true, Durability::Relaxed, merging).await? {
                    steps -= 1;
                }
                self.host().sleep(0).await;
            }
            Ok(())
        })
    }
}
