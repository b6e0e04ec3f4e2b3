//! Decides what to send a peer next, and takes in its verdicts.

use super::merged::self_contained;
use super::record::{Record, Refusal, Standing};
use super::records::Item;
use crate::collections::Set;
use crate::document::{Body, Origin};
use crate::error::Result;
use crate::host::Host;
use crate::merge::format::{Name, Payload, RecordKey};

/// One document to send.
pub struct Parcel {
    pub key: RecordKey,
    pub body: Body,
    /// The records that it bundles. Empty if it is a record that is held as it is.
    pub sources: Vec<RecordKey>,
    pub spare: bool,
}

/// Parcels that do not depend on one another, and the records that can never be sent.
#[derive(Default)]
pub struct Plan {
    pub parcels: Vec<Parcel>,
    pub blocked: Vec<RecordKey>,
}

impl Item {
    fn owed(&self, peer: Origin) -> Vec<RecordKey> {
        self.keys(&|key, record| self.is_due(key, record) && record.is_owed_to(peer))
    }

    /// The records that the peer may have from elsewhere, and that are worth asking about.
    pub fn worth_asking(&self, peer: Origin) -> Vec<RecordKey> {
        self.keys(&|key, record| {
            self.is_due(key, record)
                && record.standing(peer).is_none()
                && (record.accepted || key.blob().is_some())
        })
    }

    pub fn owes(&self, peer: Origin) -> bool {
        self.summary.settled_at.as_ref().is_some_and(|peers| !peers.contains(&peer))
    }

    pub fn has_spare(&self) -> bool {
        self.records.values().any(|record| record.spare)
    }

    /// Notes that the peer has been asked to delete these covered records.
    pub fn swept(&mut self, peer: Origin, keys: &Set<&RecordKey>) {
        self.covered.retain(|covered| covered.peer != peer || !keys.contains(&covered.key));
        (self.summary.chores, self.unsaved.ledger) = (false, true);
        self.update();
    }

    /// `bundle` is the most records that one parcel may hold.
    pub fn plan(&self, peer: Origin, bundle: usize, host: &dyn Host) -> Result<Plan> {
        let as_held = |key: RecordKey| {
            let record = &self.records[&key];
            Parcel { key, body: record.body.clone(), sources: Vec::new(), spare: record.spare }
        };
        let (mut owed, others): (Vec<_>, Vec<_>) =
            self.owed(peer).into_iter().partition(|key| self.records[key].ready);
        // Files go before the changes that name them.
        if !others.is_empty() {
            return Ok(Plan { parcels: others.into_iter().map(as_held).collect(), blocked: Vec::new() });
        }

        let held = self
            .records
            .values()
            .filter(|record| matches!(record.standing(peer), Some(Standing::Confirmed | Standing::Suspect)));
        let held: Set<&Name> = held.flat_map(Record::changes).map(|change| &change.id).collect();
        let spares = self.keys(&|_, record| {
            record.spare && record.changes().iter().all(|change| held.contains(&change.id))
        });
        let mut plan = Plan { parcels: spares.into_iter().map(as_held).collect(), blocked: Vec::new() };

        plan.blocked =
            owed.extract_if(.., |key| self.refused_blob(&self.records[key], peer).is_some()).collect();
        let sendable = self.resting_on(&owed, &held);
        if sendable.len() < owed.len() {
            let kept: Set<&RecordKey> = sendable.iter().collect();
            plan.blocked.extend(owed.iter().filter(|key| !kept.contains(key)).cloned());
        }
        match &self.next_bundle(sendable, &held, bundle)[..] {
            [] => {}
            [only] if self.records[only].standing(peer).is_none() => plan.parcels.push(as_held(only.clone())),
            sources => {
                let (key, body) = self.pack(sources, 0, host)?;
                plan.parcels.push(Parcel { key, body, sources: sources.to_vec(), spare: false });
            }
        }
        Ok(plan)
    }

    /// Those of the records whose parents are all on the peer, or among them.
    fn resting_on(&self, keys: &[RecordKey], held: &Set<&Name>) -> Vec<RecordKey> {
        let changes: Vec<_> = keys.iter().map(|key| self.records[key].changes()).collect();
        let kept = self_contained(&changes, &|parent| held.contains(parent));
        keys.iter().zip(kept).filter(|(_, kept)| *kept).map(|(key, _)| key.clone()).collect()
    }

    /// The earliest records that fit in a parcel; more if they need one another.
    fn next_bundle(&self, mut keys: Vec<RecordKey>, held: &Set<&Name>, bundle: usize) -> Vec<RecordKey> {
        self.sort_causally(&mut keys);
        let mut count = if self.merged.copies_clash { 1 } else { self.fitting(&keys).min(bundle) };
        while count < keys.len() {
            let first = self.resting_on(&keys[..count], held);
            if !first.is_empty() {
                return first;
            }
            count *= 2;
        }
        keys
    }

    fn refused_blob(&self, record: &Record, peer: Origin) -> Option<&Record> {
        if self.summary.refused_by.is_empty() {
            return None;
        }
        let mut blobs = record
            .changes()
            .iter()
            .flat_map(|change| &change.ops)
            .filter_map(|op| self.records.get(&RecordKey::for_blob(&op.attached_file()?)));
        blobs.find(|blob| matches!(blob.standing(peer), Some(Standing::Refused(_))))
    }

    pub fn accept(&mut self, peer: Origin, parcel: &Parcel) {
        if !parcel.sources.is_empty() {
            self.add(parcel.key.clone(), Record::read(&parcel.key, parcel.body.clone()));
        }
        self.set_standing(&parcel.key, peer, Standing::Confirmed);
        // The pack covers them, unless copies clash. Either way they are not to be sent again.
        for source in &parcel.sources {
            if self.records.get(source).is_some_and(|record| record.is_owed_to(peer)) {
                self.set_standing(source, peer, Standing::Waived);
            }
        }
    }

    /// Returns how many records the next parcel may bundle, if there is a smaller one to try.
    pub fn refuse(
        &mut self,
        peer: Origin,
        parcel: &Parcel,
        refusal: &Refusal,
        can_halve: bool,
        host: &dyn Host,
    ) -> Option<usize> {
        if parcel.spare {
            self.drop_spare(&parcel.key);
            return None;
        }
        if parcel.sources.len() > 1 && can_halve {
            return Some(parcel.sources.len() / 2);
        }
        let keys =
            if parcel.sources.is_empty() { std::slice::from_ref(&parcel.key) } else { &parcel.sources };
        let changes = self.records.get(&keys[0])?.changes().len();
        if keys.len() == 1 && self.unpack(&keys[0], host) {
            return Some(changes / 2);
        }
        self.mark_refused(peer, keys, refusal, true);
        None
    }

    fn drop_spare(&mut self, key: &RecordKey) {
        if self.records.get(key).is_some_and(|record| record.spare) {
            self.remove(key);
            self.refold();
        }
    }

    /// Refuses the records that build on, or name, something that the peer refused.
    pub fn block(&mut self, peer: Origin, keys: &[RecordKey]) {
        for key in keys {
            let Some(record) = self.records.get(key).filter(|record| record.is_owed_to(peer)) else {
                continue;
            };
            let blob = self.refused_blob(record, peer);
            let rejects = blob.is_some_and(|blob| blob.rejected);
            let refusal = blob
                .and_then(|blob| blob.refusals().next())
                .map(|(_, refusal)| refusal.clone())
                .unwrap_or_else(|| Refusal {
                    error: "forbidden".to_owned(),
                    reason: "It builds on a change that this server did not take.".to_owned(),
                });
            self.mark_refused(peer, std::slice::from_ref(key), &refusal, rejects);
        }
    }

    /// With `rejects`, what no peer has ever held leaves the fold, with all that was built on it.
    fn mark_refused(&mut self, peer: Origin, keys: &[RecordKey], refusal: &Refusal, rejects: bool) {
        let mut rejected_any = false;
        for key in keys {
            self.set_standing(key, peer, Standing::Refused(refusal.clone()));
            let record = self.records.get_mut(key).filter(|record| {
                rejects && !record.accepted && !matches!(record.payload, Payload::Unusable(_))
            });
            if let Some(record) = record {
                (record.rejected, rejected_any) = (true, true);
            }
        }
        if rejected_any {
            let were_ready = self.keys(&|_, record| record.ready && !record.accepted && !record.spare);
            self.refold();
            for key in &were_ready {
                if let Some(record) = self.records.get_mut(key).filter(|record| !record.ready) {
                    record.set_standing(peer, Standing::Refused(refusal.clone()));
                    record.rejected = true;
                }
            }
        }
    }

    /// Offers every refused record again, under the same ids.
    pub fn retry(&mut self) {
        for record in self.records.values_mut() {
            record.standings.retain(|(_, standing)| !matches!(standing, Standing::Refused(_)));
            record.rejected = false;
        }
        (self.unsaved.ledger, self.unsaved.news) = (true, true);
        self.update();
    }

    /// Drops what was rejected, and stops offering the rest of what was refused.
    pub fn discard(&mut self) {
        for key in self.keys(&|_, record| record.rejected) {
            self.remove(&key);
        }
        for (_, standing) in self.records.values_mut().flat_map(|record| &mut record.standings) {
            if matches!(standing, Standing::Refused(_)) {
                *standing = Standing::Waived;
            }
        }
        self.unsaved.ledger = true;
        self.update();
    }
}
