//! Decides what to send a peer next, and takes in its verdicts.

use super::merged::self_contained;
use super::record::{Record, Refusal, Standing};
use super::records::Item;
use crate::collections::Set;
use crate::crdt::format::Name;
use crate::documents::{Body, Origin};
use crate::error::Result;
use crate::host::Host;
use crate::items::id::{RecordKey, attached_file};

/// One document to send.
pub struct Parcel {
    pub key: RecordKey,
    pub body: Body,
    /// The records that it bundles. Empty if it is a record that is held as it is.
    pub sources: Vec<RecordKey>,
    pub spare: bool,
}

/// Parcels that do not depend on one another.
#[derive(Default)]
pub struct Plan {
    pub parcels: Vec<Parcel>,
    /// Whether some record that is owed needs what the peer will not take.
    pub is_blocked: bool,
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
        let (owed, others): (Vec<_>, Vec<_>) =
            self.owed(peer).into_iter().partition(|key| self.records[key].ready);
        // Files go before the changes that name them.
        if !others.is_empty() {
            return Ok(Plan { parcels: others.into_iter().map(as_held).collect(), is_blocked: false });
        }

        let held = self.change_ids(&|record| record.is_at(peer));
        let spares = self.keys(&|_, record| {
            record.spare && record.changes().iter().all(|change| held.contains(&change.id))
        });
        let sendable = self.sendable(&owed, &held, peer);
        let mut plan = Plan {
            parcels: spares.into_iter().map(as_held).collect(),
            is_blocked: sendable.len() < owed.len(),
        };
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

    /// The records that are owed to the peer or wait for it, and that it cannot take as they are.
    pub(super) fn blocked(&self, peer: Origin) -> Vec<RecordKey> {
        let mut keys = self.keys(&|key, record| {
            let is_waiting = record.standing(peer) == Some(&Standing::Waiting);
            record.ready && self.is_due(key, record) && (record.is_owed_to(peer) || is_waiting)
        });
        let held = self.change_ids(&|record| record.is_at(peer));
        let sendable: Set<RecordKey> = self.sendable(&keys, &held, peer).into_iter().collect();
        keys.retain(|key| !sendable.contains(key));
        keys
    }

    fn sendable(&self, keys: &[RecordKey], held: &Set<Name>, peer: Origin) -> Vec<RecordKey> {
        let has_files = |key: &&RecordKey| !self.lacks_blob(&self.records[*key], peer);
        self.resting_on(&keys.iter().filter(has_files).cloned().collect::<Vec<_>>(), held)
    }

    /// Those of the records whose parents are all on the peer, or among them.
    fn resting_on(&self, keys: &[RecordKey], held: &Set<Name>) -> Vec<RecordKey> {
        let changes: Vec<_> = keys.iter().map(|key| self.records[key].changes()).collect();
        let kept = self_contained(&changes, &|parent| held.contains(parent));
        keys.iter().zip(kept).filter(|(_, kept)| *kept).map(|(key, _)| key.clone()).collect()
    }

    /// The earliest records that fit in a parcel; more if they need one another.
    fn next_bundle(&self, mut keys: Vec<RecordKey>, held: &Set<Name>, bundle: usize) -> Vec<RecordKey> {
        self.sort_causally(&mut keys);
        let mut count = if self.merged.copies_clash { 1 } else { self.fitting(&keys).min(bundle) };
        // What another peer has refused is not packed with what it has not.
        let is_held_up = |key: &RecordKey| self.records[key].held_up_at().next().is_some();
        count = count.min(
            keys.chunk_by(|left, right| is_held_up(left) == is_held_up(right)).next().map_or(1, <[_]>::len),
        );
        while count < keys.len() {
            let first = self.resting_on(&keys[..count], held);
            if !first.is_empty() {
                return first;
            }
            count *= 2;
        }
        keys
    }

    /// Whether the record names a file that the peer has refused.
    pub fn lacks_blob(&self, record: &Record, peer: Origin) -> bool {
        let ops = record.changes().iter().flat_map(|change| &change.ops);
        let mut blobs = ops.filter_map(|op| self.records.get(&RecordKey::for_blob(&attached_file(op)?)));
        blobs.any(|blob| matches!(blob.standing(peer), Some(Standing::Refused(_))))
    }

    pub fn accept(&mut self, peer: Origin, parcel: &Parcel) {
        if !parcel.sources.is_empty() {
            let mut pack = Record::read(&parcel.key, parcel.body.clone());
            let sources = parcel.sources.iter().filter_map(|source| self.records.get(source));
            // It takes the place of its sources, so other peers must be offered it, unless they have refused them.
            for (other, standing) in
                sources.flat_map(|source| &source.standings).filter(|(other, _)| *other != peer)
            {
                self.unsaved.news = true;
                if standing.is_held_up() && pack.standing(*other).and_then(Standing::refusal).is_none() {
                    pack.set_standing(*other, standing.clone());
                }
            }
            self.add(parcel.key.clone(), pack);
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
        self.mark_refused(peer, keys, refusal);
        None
    }

    fn drop_spare(&mut self, key: &RecordKey) {
        if self.records.get(key).is_some_and(|record| record.spare) {
            self.remove(key);
            self.refold();
        }
    }
}
