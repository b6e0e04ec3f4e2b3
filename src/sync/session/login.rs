//! Remembers which login a server's refusals were made under, and offers them again under another.

use bytes::Bytes;
use xxhash_rust::xxh64::xxh64;

use crate::error::Result;
use crate::host::LocalFuture;
use crate::store::Durability;
use crate::sync::couch::Couch;
use crate::sync::session::Session;
use crate::sync::state::LOGINS;
use crate::sync::state::refused;

impl Session<'_> {
    /// Salted and short, so that it says nothing but whether the login is the same.
    fn fingerprint(&self, identity: &str) -> Bytes {
        Bytes::copy_from_slice(&xxh64(identity.as_bytes(), self.tag.0).to_be_bytes()[..4])
    }

    /// Call before a refusal that depends on the login is stored.
    pub fn note_login<'s>(&'s self, identity: &str) -> LocalFuture<'s, Result<()>> {
        let fingerprint = self.fingerprint(identity);
        Box::pin(self.database.store.note(Durability::Relaxed, move |transaction| {
            if transaction.get(LOGINS, self.address.0.clone())?.as_ref() != Some(&fingerprint) {
                // With refusals under two logins on the list, every login has something new to offer.
                let is_mixed = refused::any_by_login(transaction, &self.peer_state_in(transaction)?)?;
                let noted = if is_mixed { Bytes::new() } else { fingerprint.clone() };
                transaction.put(LOGINS, self.address.0.clone(), noted);
            }
            Ok(())
        }))
    }

    pub fn awaits_login(&self) -> LocalFuture<'_, Result<bool>> {
        Box::pin(self.database.store.read(|snapshot| {
            Ok(self.options.pushes && refused::any_by_login(snapshot, &self.peer_state_in(snapshot)?)?)
        }))
    }

    /// As `review_login`, on a connection so old that the app may have another login by now.
    pub async fn refresh_login(&self, couch: &Couch) -> Result<()> {
        if self.awaits_login().await? {
            couch.transport.refresh_login().await;
        }
        self.review_login(couch).await
    }

    /// Queues what was refused to another login. It asks the server nothing unless there are such refusals.
    pub fn review_login<'s>(&'s self, couch: &'s Couch) -> LocalFuture<'s, Result<()>> {
        Box::pin(async {
            if !self.awaits_login().await? {
                return Ok(());
            }
            let fingerprint = self.fingerprint(&couch.transport.identity().await?);
            let review = self.database.store.note(Durability::Relaxed, |transaction| {
                if transaction.get(LOGINS, self.address.0.clone())?.as_ref() != Some(&fingerprint) {
                    let state = self.peer_state_in(transaction)?;
                    refused::offer_again(self.database, transaction, &state)?;
                    transaction.put(LOGINS, self.address.0.clone(), fingerprint.clone());
                }
                Ok(())
            });
            review.await
        })
    }
}
