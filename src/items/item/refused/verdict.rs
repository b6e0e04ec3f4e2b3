//! Marks what a peer refused, and what must wait for that.

use crate::collections::{Gather, Set};
use crate::crdt::fold::History;
use crate::documents::Origin;
use crate::error::Result;
use crate::host::Host;
use crate::items::id::RecordKey;
use crate::items::item::{Item, PeerStatus, Record, Refusal, Stage};
use crate::items::payload::Payload;

/// For each change, whether one of its ancestors is among these.
pub fn descendants(history: &History, roots: &[bool]) -> Vec<bool> {
    let mut later: Vec<bool> = Vec::with_capacity(roots.len());
    for change in 0..roots.len() {
        later.push(history.parents(change).iter().any(|&parent| roots[parent] || later[parent]));
    }
    later
}

impl Item {
    pub(in crate::items::item) fn mark_refused(
        &mut self,
        peer: Origin,
        keys: &[RecordKey],
        refusal: &Refusal,
    ) {
        for key in keys {
            self.set_status(key, peer, PeerStatus::Refused(refusal.clone()));
            if let Some(record @ Record { payload: Payload::Erase, stage: Stage::Unsent, .. }) =
                self.records.get_mut(key)
            {
                record.stage = Stage::Suspended;
            }
        }
    }

    /// Gets as much as it can past what the peer will not take. The rest waits.
    pub fn unblock(&mut self, peer: Origin, host: &dyn Host) -> Result<()> {
        let blocked: Set<RecordKey> = self.blocked(peer).into_iter().gather();
        self.split_packs(
            &|key, record| blocked.contains(key) || record.held_up_at().any(|other| other == peer),
            host,
        )?;
        let (absent, later) = self.absent_at(peer);
        if self.correct(&absent, &later, host)? {
            self.review_refusals();
        }
        let (absent, later) = self.absent_at(peer);
        self.detach(&absent, &later, host)?;
        for key in self.blocked(peer) {
            self.set_status(&key, peer, PeerStatus::Waiting);
        }
        Ok(())
    }

    /// For each change, whether the peer will not have it, and whether it descends from such a one.
    fn absent_at(&self, peer: Origin) -> (Vec<bool>, Vec<bool>) {
        let is_absent = |record: &Record| {
            matches!(record.status(peer), Some(PeerStatus::Refused(_) | PeerStatus::Waived))
                || self.lacks_blob(record, peer)
        };
        let (absent, coming) = (self.change_ids(&is_absent), self.change_ids(&|record| record.is_at(peer)));
        let history = &self.merged.history;
        let ids = (0..history.len()).map(|change| &history.change(change).id);
        let absent: Vec<bool> = ids.map(|id| absent.contains(id) && !coming.contains(id)).gather();
        let mut later = descendants(history, &absent);
        (0..history.len()).for_each(|change| later[change] &= !coming.contains(&history.change(change).id));
        (absent, later)
    }

    /// Ends the refusals of what a peer has got by another way, and the waiting of what can now follow.
    pub(in crate::items::item) fn review_refusals(&mut self) {
        for peer in self.summary.refused_by.clone() {
            let there = self.change_ids(&|record| record.is_at(peer));
            let is_there = |record: &Record| {
                !record.changes().is_empty()
                    && record.changes().iter().all(|change| there.contains(&change.id))
            };
            let blocked: Set<RecordKey> = self.blocked(peer).into_iter().gather();
            for (key, record) in self.records.iter_mut() {
                let is_over = match record.status(peer) {
                    Some(PeerStatus::Waiting) => !blocked.contains(key),
                    Some(PeerStatus::Refused(_)) if is_there(record) => {
                        record.set_status(peer, PeerStatus::Waived);
                        self.unsaved.ledger = true;
                        false
                    }
                    _ => false,
                };
                if is_over {
                    record.statuses.retain(|(other, _)| *other != peer);
                    (self.unsaved.ledger, self.unsaved.news) = (true, true);
                }
            }
        }
    }

    /// Offers again, under the same ids, the records with such a refusal, and those that wait for them.
    pub fn retry(&mut self, is_meant: &dyn Fn(Origin, &Refusal) -> bool) {
        for record in self.records.values_mut() {
            let before = record.statuses.len();
            record
                .statuses
                .retain(|(peer, status)| !status.refusal().is_some_and(|refusal| is_meant(*peer, refusal)));
            if record.statuses.len() < before {
                record.resume();
                (self.unsaved.ledger, self.unsaved.news) = (true, true);
            }
        }
        self.update();
    }

    /// Forgets all that a peer has refused, and what waits for that.
    pub fn forget_refusals(&mut self, is_meant: &dyn Fn(Origin) -> bool) {
        self.retry(&|peer, _| is_meant(peer));
        for record in self.records.values_mut() {
            record.statuses.retain(|(peer, status)| !(is_meant(*peer) && status.is_held_up()));
        }
        self.unsaved.ledger = true;
        self.update();
    }

    /// Settee 0.1.0 kept a refused change out of the fold, and gave its refusal to all that built on it too.
    pub fn readmit(&mut self) -> bool {
        let was_out =
            |record: &Record| record.stage == Stage::Suspended && !matches!(record.payload, Payload::Erase);
        let (keys, ids) = (self.keys(&|_, record| was_out(record)), self.change_ids(&was_out));
        for key in &keys {
            let record = &self.records[key];
            let is_later =
                |parent| ids.contains(parent) && record.changes().iter().all(|own| own.id != *parent);
            let follows = record.changes().iter().flat_map(|change| &change.parents).any(is_later)
                || record.refusals().any(|(peer, _)| self.lacks_blob(record, peer));
            if let Some(record) = self.records.get_mut(key) {
                record.resume();
                record.statuses.retain(|_| !follows);
            }
        }
        !keys.is_empty()
    }
}
