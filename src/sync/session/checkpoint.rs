//! Notices when a server has lost what it had confirmed.
//!
//! A restored server accepts a sequence from its lost future, and a re-created one looks like the old. So after
//! positions move, a fresh random token is written on both sides. If the server's is not ours, it has gone back
//! in time, and everything is compared again from the start.

use crate::error::{ErrorKind, Result};
use crate::json::{Json, ObjectWriter};
use crate::store::Durability;
use crate::sync::couch::Couch;
use crate::sync::peer::Peer;
use crate::sync::session::Session;
use crate::sync::state::peer_state::{PeerState, new_token, server_reset};
use crate::sync::state::peers::Peers;
use crate::sync::state::refused;

impl Session<'_> {
    /// A copied profile has the same name. The first of the two to miss its token takes a new tag, and so a name
    /// of its own.
    fn checkpoint_name(&self) -> String {
        format!("settee-{}", self.tag.0)
    }

    /// Fails with `ServerReset`, having replaced the peer state, if the server has lost anything.
    pub async fn verify(&self, couch: &Couch) -> Result<()> {
        let state = self.verify_token(couch).await?.0;
        if state.moves != state.acknowledged_moves {
            for revision in [state.last_pulled, state.last_pushed].into_iter().flatten() {
                if !couch.unknown(&[revision]).await?.is_empty() {
                    return self.start_over().await;
                }
            }
        }
        Ok(())
    }

    /// Returns the peer state as it was before asking, and the revision of the server's checkpoint.
    async fn verify_token(&self, couch: &Couch) -> Result<(PeerState, Option<String>)> {
        let before = self.peer_state().await?;
        let document = couch.read_local(&self.checkpoint_name()).await?.unwrap_or_default();
        let text = |name| document.get(name).and_then(Json::as_str);
        let token = text("token").and_then(|token| token.parse().ok()).unwrap_or(0);
        // Another tab may have written a checkpoint meanwhile.
        let after = self.peer_state().await?;
        if ![before.acknowledged_token, before.next_token, after.acknowledged_token, after.next_token]
            .contains(&token)
        {
            self.start_over().await?;
        }
        Ok((before, text("_rev").map(str::to_owned)))
    }

    async fn start_over(&self) -> Result<()> {
        let replace = self.database.store.note(Durability::Strict, |transaction| {
            let state = self.peer_state_in(transaction)?;
            state.successor(self.database.host()).save(transaction, &self.address);
            refused::retry_all(self.database, transaction, &Peers::of(&state), &|_| true)
        });
        replace.await?;
        Err(server_reset())
    }

    pub async fn needs_checkpoint(&self) -> Result<bool> {
        let state = self.peer_state().await?;
        // The server must not get a token that only this tab's memory holds.
        let can_write = !self.is_read_only.get() && !self.database.store.has_unsaved_notes();
        Ok(state.moves != state.acknowledged_moves && can_write)
    }

    /// A checkpoint that cannot be written stops nothing: until one is, the last revisions moved vouch for the server.
    pub async fn checkpoint(&self, couch: &Couch) -> Result<()> {
        let _turn = self.checkpointing.lock().await;
        if !self.needs_checkpoint().await? {
            return Ok(());
        }
        let (state, rev) = self.verify_token(couch).await?;
        let mut body = ObjectWriter::default();
        rev.iter().for_each(|rev| _ = body.string("_rev", rev));
        body.string("token", &state.next_token.to_string())
            .number("pushed_seq", state.pushed_seq(&self.options.selection.route));
        body.string("pulled_seq", state.pulled_seq(self.options.filter_key()).unwrap_or("0"));
        if let Err(error) = couch.write_local(&self.checkpoint_name(), body.finish()).await {
            self.is_read_only.set(matches!(error.kind(), ErrorKind::Unauthorized | ErrorKind::Forbidden));
            return Ok(());
        }
        let acknowledge = |current: &mut PeerState| {
            if current.next_token == state.next_token {
                (current.acknowledged_token, current.acknowledged_moves) = (state.next_token, state.moves);
                current.next_token = new_token(self.database.host());
            }
        };
        // Strict, so that a power cut cannot leave the server with a token that this device has forgotten.
        self.change_peer_state(Durability::Strict, &acknowledge).await
    }
}
