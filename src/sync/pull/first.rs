//! A first pull that has the server leave out the tombstones of records.
//!
//! Such a tombstone matters only to a device that holds the record. So one with no items reads the past in a pass of
//! its own, without them. Its usual pass starts where the feed ended before that, and so sees whatever is deleted
//! after it was fetched.

use super::Pass;
use super::fetch::PassKind;
use crate::error::{Error, ErrorKind, Result};
use crate::items::ItemFeed;
use crate::store::Durability;
use crate::sync::couch::{Couch, FeedFilter};
use crate::sync::session::Session;

/// A filter makes the server read every document, which is worth it only against many tombstones.
const LEAST_TOMBSTONES: u64 = 100;
const DOCUMENTS_PER_TOMBSTONE: u64 = 4;

/// Whether the server, or a gateway before it, does not offer what was asked.
fn is_unsupported(error: &Error) -> bool {
    use ErrorKind::{BadRequest, BadResponse, Forbidden, NotFound};
    matches!(error.kind(), BadRequest | BadResponse | Forbidden | NotFound)
}

impl Session<'_> {
    /// Names the position of the pass over the past, which is kept only until that ends.
    fn past_key(&self) -> u64 {
        self.options.filter_key() ^ 1
    }

    /// Stands in for [`Session::verify`] at the start. Before anything has moved, there is nothing to verify.
    pub async fn greet(&self, couch: &Couch) -> Result<()> {
        let options = self.options;
        let is_first = self.database.store.read(|snapshot| {
            Ok(self.peer_state_in(snapshot)?.moves == 0 && ItemFeed::since(0).next(snapshot, 1)?.is_empty())
        });
        if !options.pulls
            || options.matcher.is_some()
            || options.route.carries_no_items()
            || !is_first.await?
        {
            return self.verify(couch).await;
        }
        match self.plan_first_pull(couch).await {
            Err(error) if is_unsupported(&error) => self.verify(couch).await,
            outcome => outcome,
        }
    }

    async fn plan_first_pull(&self, couch: &Couch) -> Result<()> {
        let (documents, tombstones) = couch.counts().await?;
        if tombstones < LEAST_TOMBSTONES.max(documents / DOCUMENTS_PER_TOMBSTONE) {
            return Ok(());
        }
        let usual = self.passes().swap_remove(0);
        let end = self.list(couch, &usual, "now", None).await?.last_seq;
        self.change_peer_state(Durability::Relaxed, &|state| {
            // Another tab may have begun meanwhile.
            if state.moves == 0 {
                state.advance_pull(usual.key, &end);
                state.advance_pull(self.past_key(), "0");
            }
        })
        .await
    }

    /// Makes or resumes the pass over the past, if one was planned.
    pub(super) async fn pull_past(&self, couch: &Couch) -> Result<()> {
        let key = self.past_key();
        while self.peer_state().await?.pulled_seq(key).is_some() {
            let filters = self.pace.filters_tombstones.get();
            let filter = match filters {
                true => FeedFilter::named("_selector", Some(self.options.route.filter_without_tombstones())),
                false => self.passes().swap_remove(0).filter,
            };
            match self.copy(couch, &Pass { kind: PassKind::Routed, filter, key }, None).await {
                Ok(true) => self.change_peer_state(Durability::Relaxed, &|state| state.end_pull(key)).await?,
                Ok(false) => {}
                // A server may lack the filter, or be silent for too long over a stretch of nothing but tombstones.
                Err(error) if filters && (is_unsupported(&error) || error.kind() == ErrorKind::Timeout) => {
                    self.pace.filters_tombstones.set(false)
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}
