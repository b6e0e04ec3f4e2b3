//! Copies a server's changes to this device.
//!
//! Three steps overlap: listing one page of changes, fetching the page before it, and storing the one before that.

mod download;
mod fetch;
pub mod files;
mod first;
pub mod ingest;
mod membership;
pub mod refetch;

use futures_lite::future::try_zip;

use crate::documents::{Counters, Rev};
use crate::error::{ErrorKind, Result};
use crate::items::receive;
use crate::store::{Durability, Operation, Purpose, Step, Transaction};
use crate::sync::couch::{Couch, FeedFilter, FeedPage, FeedRequest};
use crate::sync::end_to_end;
use crate::sync::pull::fetch::{FetchedPage, PassKind};
use crate::sync::pull::ingest::{Cursor, Incoming};
use crate::sync::pull::membership::Membership;
use crate::sync::session::{Progress, Session};
use crate::sync::state::refused;

const FIRST_POLL_PAUSE: u32 = 250;
const LONGEST_POLL_PAUSE: u32 = 3000;

/// One of the server's feeds, and what to take from it.
struct Pass {
    kind: PassKind,
    filter: FeedFilter,
    /// Names its position in the peer state.
    key: u64,
}

impl Session<'_> {
    /// The first pass lists every change that matters, so it is the one to wait on.
    fn passes(&self) -> Vec<Pass> {
        let key = self.options.filter_key();
        let filter = self
            .options
            .route
            .server_filter()
            .map(|(name, body)| FeedFilter::named(name, Some(body)))
            .unwrap_or_default();
        match &self.options.matcher {
            None => vec![Pass { kind: PassKind::Routed, filter, key }],
            Some(matcher) => vec![
                Pass { kind: PassKind::Held, filter, key },
                Pass { kind: PassKind::Matching, filter: matcher.filter.clone(), key: !key },
            ],
        }
    }

    /// Pulls until the end of the feed. `first` is the page that ended a wait.
    pub async fn pull(&self, couch: &Couch, mut first: Option<FeedPage>) -> Result<()> {
        self.pull_past(couch).await?;
        for pass in self.passes() {
            while !self.copy(couch, &pass, first.take()).await? {}
        }
        self.refetch(couch).await?;
        let store = &self.database.store;
        if store.read(receive::has_suspects).await? {
            store
                .note(Durability::Relaxed, |transaction| {
                    receive::repair(&self.database.items, transaction, self.tag)
                })
                .await?;
        }
        // It may need files that were left on the server.
        if self.options.pushes {
            Box::pin(end_to_end::reencrypt(self.database)).await?;
        }
        self.fill_blobs(couch).await
    }

    /// Holds one request open until the server has news. While that would starve other requests, it asks now and then.
    pub async fn wait_for_changes(&self, couch: &Couch) -> Result<FeedPage> {
        let pass = self.passes().swap_remove(0);
        let (mut since, mut pause) = (self.start(&pass).await?, FIRST_POLL_PAUSE);
        loop {
            let reservation = couch.transport.reserve_wait().await;
            if reservation.is_none() {
                self.database.host().sleep(pause).await;
            }
            let heartbeat = reservation.as_ref().map(|_| self.options.heartbeat);
            let page = self.list(couch, &pass, &since, heartbeat).await?;
            if reservation.is_some() || !page.rows.is_empty() {
                return Ok(page);
            }
            (since, pause) = (page.last_seq, LONGEST_POLL_PAUSE.min(pause * 2));
        }
    }

    async fn start(&self, pass: &Pass) -> Result<String> {
        let start = self.database.store.read(|snapshot| {
            // With nothing here to follow, the unfiltered past is of no use.
            let skips_past = pass.kind == PassKind::Held
                && !self.options.route.names_items()
                && Counters::load(snapshot)?.seq == 0;
            Ok(self
                .peer_state_in(snapshot)?
                .pulled_seq(pass.key)
                .unwrap_or(if skips_past { "now" } else { "0" })
                .to_owned())
        });
        start.await
    }

    async fn list(
        &self,
        couch: &Couch,
        pass: &Pass,
        since: &str,
        heartbeat: Option<u32>,
    ) -> Result<FeedPage> {
        let mut request = FeedRequest {
            since,
            limit: self.pace.pull_rows(),
            filter: &pass.filter,
            all_leaves: pass.kind != PassKind::Matching,
            // The feed of what is held lists documents that this device is not to have.
            with_winners: pass.kind == PassKind::Routed
                && self.options.route.is_exact_on_server()
                && self.pace.wants_winners(),
            heartbeat,
        };
        loop {
            match couch.changes(&request).await {
                Err(error) if error.kind() == ErrorKind::TooLarge && request.with_winners => {
                    request.with_winners = false
                }
                outcome => return outcome,
            }
        }
    }

    /// Returns false if it must start again from its position, with smaller pages.
    async fn copy(&self, couch: &Couch, pass: &Pass, first: Option<FeedPage>) -> Result<bool> {
        let mut listed = Some(match first {
            Some(page) => page,
            None => self.list(couch, pass, &self.start(pass).await?, None).await?,
        });
        let mut fetched = None;
        while listed.is_some() || fetched.is_some() {
            let since = listed.as_ref().filter(|page| !page.is_last).map(|page| page.last_seq.clone());
            let rows = listed.as_ref().map_or(0, |page| page.rows.len());
            let listing = Box::pin(async {
                let Some(since) = &since else { return Ok(None) };
                self.list(couch, pass, since, None).await.map(Some)
            });
            let fetching = Box::pin(async {
                let Some(page) = listed.take() else { return Ok(None) };
                self.fetch(couch, pass.kind, page).await.map(Some)
            });
            let storing = Box::pin(async {
                let Some(fetched) = fetched.take() else { return Ok(()) };
                self.store(pass, fetched).await
            });
            match try_zip(try_zip(listing, fetching), storing).await {
                Ok((next, ())) => (listed, fetched) = next,
                Err(error) if error.kind() == ErrorKind::TooLarge && rows > 1 => {
                    self.pace.reply_was_too_long(rows);
                    return Ok(false);
                }
                Err(error) => return Err(error),
            }
        }
        Ok(true)
    }

    /// The position moves in the same commit, so a crash repeats the page and never skips it.
    async fn store(&self, pass: &Pass, fetched: FetchedPage) -> Result<()> {
        let FetchedPage { page, incoming, .. } = &fetched;
        if page.rows.is_empty() && self.peer_state().await?.pulled_seq(pass.key) == Some(&page.last_seq) {
            return Ok(());
        }
        let purpose = if incoming.has_data() { Purpose::Data } else { Purpose::Notes };
        let count =
            self.ingest(purpose, incoming, &|transaction| self.advance(transaction, pass, &fetched)).await?;
        (self.report)(Progress::Pulled { count, remaining: if page.is_last { 0 } else { page.pending } });
        Ok(())
    }

    /// Stores what has come, in steps, and runs `finish` in the same commit. Returns how many documents and items changed.
    fn ingest<'s>(
        &'s self,
        purpose: Purpose,
        incoming: &'s Incoming,
        finish: &'s dyn Fn(&mut Transaction) -> Result<()>,
    ) -> Operation<'s, usize> {
        self.database.store.write_in_steps(purpose, Durability::Relaxed, move |snapshot| {
            self.peer_state_in(snapshot)?;
            let mut cursor = Cursor::default();
            Ok(Box::new(move |transaction| {
                let step = incoming.step(self.database, transaction, self.tag, &mut cursor)?;
                if let Step::Done(_) = step {
                    transaction.atomically(finish)?;
                }
                Ok(step)
            }))
        })
    }

    fn advance(&self, transaction: &mut Transaction, pass: &Pass, fetched: &FetchedPage) -> Result<()> {
        let (FetchedPage { page, unreadable, .. }, mut state) = (fetched, self.peer_state_in(transaction)?);
        unreadable.iter().for_each(|(id, error)| refused::note_unreadable(transaction, id, self.tag, error));
        match (Membership::of(self), pass.kind) {
            (Some(membership), PassKind::Held) => membership.doubt(transaction, &page.rows)?,
            (Some(membership), _) => membership.confirm(transaction, &page.rows),
            (None, _) => {}
        }
        state.advance_pull(pass.key, &page.last_seq);
        let last =
            page.rows.last().and_then(|row| Some((row.id.clone(), Rev::parse(row.revs.first()?).ok()?)));
        state.last_pulled = last.or(state.last_pulled);
        state.save(transaction, &self.address);
        Ok(())
    }
}
