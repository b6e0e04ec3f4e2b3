//! Stays in sync with a server, until something fails.

use futures_lite::future::{or, pending};

use crate::error::Result;
use crate::host::LocalFuture;
use crate::sync::couch::Couch;
use crate::sync::end_to_end;
use crate::sync::push::Burst;
use crate::sync::replicator::activity::Phase;
use crate::sync::replicator::once::pull_first;
use crate::sync::replicator::{Replicator, changed};
use crate::sync::session::Session;

/// A live sync writes at most one checkpoint in this many milliseconds.
const CHECKPOINT_INTERVAL: u32 = 1000;
const FIRST_LOGIN_REVIEW: u32 = 2000;
const LONGEST_LOGIN_REVIEW: u32 = 30_000;

impl Replicator {
    pub async fn stay_in_sync(&self, session: &Session<'_>, couch: &Couch, asked: u64) -> Result<()> {
        pull_first(session, couch).await?;
        let loops: [LocalFuture<Result<()>>; 4] = [
            Box::pin(self.keep_pulling(session, couch, asked)),
            Box::pin(self.keep_pushing(session, couch)),
            Box::pin(self.keep_checkpointing(session, couch)),
            Box::pin(self.keep_reviewing_login(session, couch)),
        ];
        crate::host::all(loops.into()).await.map(drop)
    }

    async fn keep_pulling(&self, session: &Session<'_>, couch: &Couch, mut asked: u64) -> Result<()> {
        let (mut checks, mut answered) = (self.checks.subscribe(), self.activity.borrow().checked);
        loop {
            // Whoever asked may stop the sync next, and should leave nothing owing.
            if std::mem::replace(&mut answered, asked) != asked {
                session.checkpoint(couch).await?;
            }
            self.caught_up(asked);
            let mut page = None;
            if *checks.borrow_and_update() == asked {
                let news = Box::pin(async {
                    if self.options.pulls {
                        session.wait_for_changes(couch).await.map(Some)
                    } else {
                        pending().await
                    }
                });
                let check = async {
                    changed(&mut checks).await;
                    Ok(None)
                };
                let check = or(check, Box::pin(self.wait_for_wants(session)));
                page = or(news, or(check, Box::pin(self.keep_releasing(session)))).await?;
            }
            // A wait that ends with no news is how a server says that the database was deleted.
            if page.as_ref().is_none_or(|page| page.rows.is_empty()) {
                if page.take().is_some() {
                    self.database.host().sleep(CHECKPOINT_INTERVAL).await;
                }
                asked = *checks.borrow_and_update();
                session.verify(couch).await?;
                session.refresh_login(couch).await?;
            } else {
                self.set_phase(Phase::Pulling);
            }
            Box::pin(end_to_end::unlock(&self.database)).await?;
            if self.options.pulls {
                session.pull(couch, page).await?;
                session.release_unmatched().await?;
                // Starting a request is slow, so the app hears of the news first.
                self.database.host().sleep(0).await;
            }
        }
    }

    /// Resolves when the app asks for something that was evicted.
    async fn wait_for_wants<T>(&self, session: &Session<'_>) -> Result<Option<T>> {
        let mut commits = self.database.store.watch();
        while !self.options.pulls || session.wanted_again().await?.is_empty() {
            changed(&mut commits).await;
        }
        Ok(None)
    }

    /// Lets documents that no longer match go, as their edits upload. It ends only by failing.
    async fn keep_releasing<T>(&self, session: &Session<'_>) -> Result<T> {
        let mut commits = self.database.store.watch();
        while session.release_unmatched().await? {
            changed(&mut commits).await;
        }
        pending().await
    }

    async fn keep_pushing(&self, session: &Session<'_>, couch: &Couch) -> Result<()> {
        let mut commits = self.database.store.watch();
        let takes_all = self.options.pushes && self.options.selection.takes_all();
        let mut burst = Burst::default();
        loop {
            if self.options.pushes {
                session.push_paced(couch, &|| (), Some(&mut burst)).await?;
            }
            self.recovered();
            let _idle = takes_all.then(|| self.database.idle_pushes.join());
            changed(&mut commits).await;
        }
    }

    /// Nothing announces a new session cookie or role, so while refusals wait for one, it looks now and then.
    async fn keep_reviewing_login(&self, session: &Session<'_>, couch: &Couch) -> Result<()> {
        let (mut commits, mut pause) = (self.database.store.watch(), FIRST_LOGIN_REVIEW);
        loop {
            if session.awaits_login().await? {
                self.database.host().sleep(pause).await;
                session.refresh_login(couch).await?;
                pause = LONGEST_LOGIN_REVIEW.min(pause * 2);
            } else {
                changed(&mut commits).await;
            }
        }
    }

    async fn keep_checkpointing(&self, session: &Session<'_>, couch: &Couch) -> Result<()> {
        let mut commits = self.database.store.watch();
        loop {
            if session.needs_checkpoint().await? {
                self.database.host().sleep(CHECKPOINT_INTERVAL).await;
                session.checkpoint(couch).await?;
            }
            changed(&mut commits).await;
        }
    }
}
