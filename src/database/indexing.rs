//! Keeps indexes up to date, a commit at a time.

use super::Database;
use crate::error::Result;
use crate::query::{self, Finding, Goal, Index, Level, Reclaim, Task};
use crate::slices::Slices;
use crate::store::{Durability, Purpose};

impl Database {
    /// Does one task towards the goal. Returns false if there was none to do.
    pub async fn advance_index(&self, index: &Index, goal: Goal) -> Result<bool> {
        let (store, slices) = (&self.store, Slices::new(self.store.host()));
        match store.read(|snapshot| index.next_task(snapshot, goal)).await? {
            None => return Ok(false),
            Some(Task::Update) => {
                let update = store.write_in_steps(Purpose::Notes, Durability::Relaxed, |snapshot| {
                    query::update(index, snapshot)
                });
                update.await?.confirm(index);
            }
            Some(Task::Audit) => {
                let finding = store.read_in_steps(|snapshot| Finding::seek(index, snapshot)).await?;
                if let Some(birth) = finding.accept(index) {
                    store
                        .note(Durability::Relaxed, |transaction| query::drop_stale(transaction, index, birth))
                        .await?;
                }
            }
            Some(Task::AddLevel) => {
                let level = store.read_in_steps(|snapshot| Level::read(index, snapshot)).await?;
                store.note(Durability::Relaxed, |transaction| level.add(index, transaction)).await?;
            }
        }
        // In memory nothing else would let the page run between tasks.
        slices.rest().await;
        Ok(true)
    }

    pub async fn reclaim_indexes(&self, reclaim: Reclaim<'_>) -> Result<()> {
        if self.store.read(|snapshot| reclaim.is_due(snapshot)).await? {
            self.store.note(Durability::Relaxed, |transaction| reclaim.apply(transaction)).await?;
        }
        Ok(())
    }
}
