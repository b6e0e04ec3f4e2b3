//! Makes twins: records with the content of another under a new name, which end-to-end encryption needs.
//!
//! A peer never replaces a record. So to give it one under a newer key, or a blob that is not named by its hash, a
//! device sends a twin. That covers the original, which is then deleted as a pack's sources are.

use super::record::{PeerStatus, Record, Refusal, Stage};
use super::records::Item;
use crate::collections::{Map, Set};
use crate::crdt::format::Name;
use crate::documents::{ContentKey, Origin};
use crate::host::Host;
use crate::items::id::RecordKey;
use crate::items::payload::{KeyId, Payload, blob_of, with_hash};

/// Whether its name tells a peer what it holds.
fn is_named_by_hash(key: &RecordKey, record: &Record) -> bool {
    key.blob().is_some() && !record.is_locked() && blob_of(key, &record.body) == key.blob()
}

impl Item {
    fn add_twin(&mut self, key: &RecordKey, stage: Stage, host: &dyn Host) -> Name {
        let record = &self.records[key];
        let (twin, body) = match record.blob() {
            Some(blob) => {
                let rival = Some(key).filter(|_| !is_named_by_hash(key, record));
                (RecordKey::for_nameless_blob(rival, host), with_hash(&record.body, blob))
            }
            None => (key.after(host), record.body.clone()),
        };
        self.add(twin.clone(), Record { stage, ..Record::read(&twin, body) });
        self.unsaved.news = true;
        twin.name
    }

    /// Proposes a twin of each record that a peer holds, unless that is known to be under this key.
    pub fn reencrypt(&mut self, newest: KeyId, host: &dyn Host) {
        let is_outdated = |record: &Record| {
            record.key_id != newest
                && record.statuses.iter().any(|(_, status)| *status == PeerStatus::Confirmed)
        };
        if !self.records.values().any(is_outdated) {
            return;
        }
        self.unseal();
        let proposed: Set<Name> = self.change_ids(&Record::is_proposed);
        for key in self.keys(&|_, record| is_outdated(record)) {
            let record = &self.records[&key];
            let is_needed = match record.payload {
                Payload::Unusable(_)
                | Payload::LaterVersion
                | Payload::Locked { .. }
                | Payload::Rejected(_) => false,
                Payload::Erase => !self.has_twin(record, &|twin| twin.key_id == newest || twin.is_proposed()),
                _ if self.summary.erased || record.is_stub() => false,
                // Where copies of a change differ, a greater name would change which one counts.
                Payload::Changes(ref changes) => {
                    record.is_folded
                        && !self.merged.copies_clash
                        && !changes.iter().all(|change| proposed.contains(&change.id))
                }
                _ => !self.has_twin(record, &Record::is_proposed),
            };
            if is_needed {
                self.add_twin(&key, Stage::Proposed, host);
            } else if let Some(stub) = self.records.get_mut(&key).filter(|record| record.is_stub()) {
                (stub.key_id, self.unsaved.ledger) = (KeyId::OUTDATED, true);
            }
        }
        self.update();
    }

    /// Call when a stub has got its bytes.
    pub fn finish_reencrypting(&mut self, key: &RecordKey, host: &dyn Host) {
        if self
            .records
            .get(key)
            .is_some_and(|record| record.key_id == KeyId::OUTDATED && record.blob().is_some())
        {
            self.add_twin(key, Stage::Proposed, host);
        }
    }

    fn has_twin(&self, record: &Record, test: &dyn Fn(&Record) -> bool) -> bool {
        let is_twin = |other: &Record| match record.blob() {
            Some(blob) => other.blob() == Some(blob),
            None => other.body == record.body,
        };
        self.records.values().any(|other| test(other) && is_twin(other))
    }

    /// Whether it is a blob whose name the peer must not hear, since that is a hash which the peer does not know.
    pub fn is_secret_name(&self, key: &RecordKey, peer: Origin) -> bool {
        self.records.get(key).is_some_and(|record| is_named_by_hash(key, record) && !record.is_at(peer))
    }

    /// Whether it is a blob that the peer is to get from no other record.
    fn lacks_nameless_twin(&self, record: &Record, peer: Origin) -> bool {
        let serves = |(key, twin): &(RecordKey, Record)| {
            twin.blob() == record.blob()
                && !is_named_by_hash(key, twin)
                && (twin.is_at(peer) || !twin.is_stub() && !twin.is_proposed())
        };
        record.blob().is_some() && !self.records.iter().any(serves)
    }

    /// The blobs that are due at the peer under names that it must not hear.
    pub fn blobs_to_hide(&self, peer: Origin) -> Vec<RecordKey> {
        self.keys(&|key, record| {
            self.is_secret_name(key, peer)
                && self.is_due(key, record)
                && record.status(peer).is_none_or(|status| {
                    *status == PeerStatus::Waived
                        && !record.is_stub()
                        && self.lacks_nameless_twin(record, peer)
                })
        })
    }

    /// Has twins go in their place. Returns the names of those, which no peer can have yet.
    pub fn hide_blobs(&mut self, peer: Origin, host: &dyn Host) -> Vec<Name> {
        let mut names = Vec::new();
        for key in self.blobs_to_hide(peer) {
            let (record, mut status) = (&self.records[&key], PeerStatus::Waived);
            match (self.lacks_nameless_twin(record, peer), record.is_stub()) {
                (true, false) => names.push(self.add_twin(&key, Stage::Unsent, host)),
                // As the peer itself would answer. That ends when the bytes come.
                (true, true) => {
                    let (error, reason) =
                        ("missing_stub".to_owned(), "The file is not on this device.".to_owned());
                    status = PeerStatus::Refused(Refusal { error, reason });
                }
                _ => {}
            }
            self.set_status(&key, peer, status);
        }
        names
    }

    /// Adds each blob that a twin has made needless, with that twin: the greatest that is not named by its hash.
    pub(super) fn add_blob_covers(&self, covers: &mut Map<RecordKey, RecordKey>) {
        let blobs = || self.records.iter().filter_map(|(key, record)| Some((key, record, record.blob()?)));
        let mut best: Map<ContentKey, RecordKey> = Map::default();
        for (key, record, blob) in blobs() {
            let is_served = record.statuses.iter().any(|(_, status)| *status == PeerStatus::Confirmed);
            let is_better = best.get(blob).is_none_or(|other| key > other);
            if is_served && !record.is_stub() && is_better && !is_named_by_hash(key, record) {
                best.insert(blob.clone(), key.clone());
            }
        }
        for (key, record, blob) in blobs() {
            if let Some(cover) =
                best.get(blob).filter(|cover| key.name < cover.name || is_named_by_hash(key, record))
            {
                covers.insert(key.clone(), cover.clone());
            }
        }
    }
}
