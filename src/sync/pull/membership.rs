//! Tracks which documents a selector brought here, so that they can leave when they stop matching.

use bytes::Bytes;
use xxhash_rust::xxh64::xxh64;

use crate::codec::{Encoder, text};
use crate::collections::Gather;
use crate::documents::{Editor, Entry};
use crate::error::Result;
use crate::store::{Durability, KeyRange, Scan, Snapshot, Transaction, unless_missed};
use crate::sync::couch::FeedRow;
use crate::sync::evict::{is_safe_to_evict, servers};
use crate::sync::session::Session;
use crate::sync::state::LEAVING;
use crate::sync::state::MEMBERS;
use crate::sync::state::peer_state::PeerState;

/// One selector on one server.
pub struct Membership([u8; 8]);

impl Membership {
    pub fn of(session: &Session) -> Option<Self> {
        let evicts = session.options.matcher.as_ref().is_some_and(|matcher| matcher.evicts);
        evicts.then(|| Self(xxh64(&session.address.0, session.options.filter_key()).to_be_bytes()))
    }

    fn member_key(&self, id: &str) -> Bytes {
        Encoder::default().text(id).raw(&self.0).finish()
    }

    fn leaving_key(&self, id: &str) -> Bytes {
        Encoder::default().raw(&self.0).raw(id.as_bytes()).finish()
    }

    /// Notes the revisions that the server says match.
    pub fn confirm(&self, transaction: &mut Transaction, rows: &[FeedRow]) {
        for (row, rev) in rows.iter().filter_map(|row| Some((row, row.revs.first()?))) {
            transaction.put(MEMBERS, self.member_key(&row.id), rev.clone().into());
            transaction.delete(LEAVING, self.leaving_key(&row.id));
        }
    }

    /// Marks the members that have a new winner on the server. They leave unless it turns out to match too.
    pub fn doubt(&self, transaction: &mut Transaction, rows: &[FeedRow]) -> Result<()> {
        let matched = transaction
            .get_many(MEMBERS, &rows.iter().map(|row| self.member_key(&row.id)).gather::<Vec<_>>())?;
        for (row, matched) in rows.iter().zip(matched) {
            let Some(matched) = matched else { continue };
            let entry = unless_missed(Entry::load(transaction, &row.id))?.flatten().unwrap_or_default();
            let listed = entry
                .tree
                .nodes()
                .iter()
                .filter(|node| !node.deleted && row.revs.contains(&node.rev.to_string()));
            match listed.map(|node| &node.rev).max() {
                Some(winner) if winner.to_string() != matched => {
                    transaction.put(LEAVING, self.leaving_key(&row.id), Bytes::new())
                }
                // A deletion stays, as a tombstone.
                _ => transaction.delete(LEAVING, self.leaving_key(&row.id)),
            }
        }
        Ok(())
    }

    /// Returns false if the document must wait for its edits to upload.
    fn release(
        &self,
        editor: &mut Editor,
        id: &str,
        servers: &[PeerState],
        is_pulled_whole: bool,
    ) -> Result<bool> {
        if !is_safe_to_evict(editor.transaction, editor.entry(id), servers)? {
            return Ok(false);
        }
        editor.transaction.delete(LEAVING, self.leaving_key(id));
        editor.transaction.delete(MEMBERS, self.member_key(id));
        // Another sync may want it all the same.
        let mut memberships = Scan::new(MEMBERS, KeyRange::prefix(Encoder::default().text(id).written()));
        if !is_pulled_whole && memberships.next(editor.transaction, 1)?.is_empty() {
            editor.forget(id)?;
        }
        Ok(true)
    }

    fn leaving(&self, snapshot: &Snapshot) -> Result<Vec<String>> {
        let rows = Scan::new(LEAVING, KeyRange::prefix(&self.0)).all(snapshot)?;
        rows.iter().map(|(key, _)| text(&key[self.0.len()..]).map(str::to_owned)).gather()
    }
}

impl Session<'_> {
    /// Call when the pull has caught up. Returns whether any document still waits for its edits to upload.
    pub async fn release_unmatched(&self) -> Result<bool> {
        let Some(membership) = Membership::of(self) else { return Ok(false) };
        let store = &self.database.store;
        if store.read(|snapshot| membership.leaving(snapshot)).await?.is_empty() {
            return Ok(false);
        }
        let release = store.note(Durability::Relaxed, |transaction| {
            let ids = membership.leaving(transaction)?;
            let ids: Vec<&str> = ids.iter().map(String::as_str).gather();
            // The peer that it came from counts, whatever it is.
            let servers = [servers(transaction)?, vec![self.peer_state_in(transaction)?]].concat();
            let is_pulled_whole =
                PeerState::all(transaction)?.iter().any(|state| state.pulled_seq(0).is_some());
            let mut editor = self.database.editor(transaction, &ids)?;
            let mut waiting = false;
            for id in &ids {
                waiting |= unless_missed(membership.release(&mut editor, id, &servers, is_pulled_whole))?
                    == Some(false);
            }
            editor.finish();
            Ok(waiting)
        });
        release.await
    }
}
