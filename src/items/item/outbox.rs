//! Decides what to send a peer next, and takes in its verdicts.

use super::merged::self_contained;
use super::pack::PACK_BYTES;
use super::record::{PeerStatus, Record, Refusal};
use super::records::Item;
use crate::collections::{Gather, Set, sort_by};
use crate::crdt::format::Name;
use crate::documents::{Body, Origin};
use crate::error::Result;
use crate::host::Host;
use crate::items::id::RecordKey;
use crate::safety::SafetyRule;

/// One document to send.
pub struct OutgoingRecord {
    pub key: RecordKey,
    pub body: Body,
    /// The records that it packs. Empty if it is a record that is held as it is.
    pub sources: Vec<RecordKey>,
    pub is_proposed: bool,
    pub is_dense: bool,
    /// Whether it is plain only so that it can be judged, and a dense copy should follow.
    pub is_bulky: bool,
}

/// Records that do not depend on one another.
#[derive(Default)]
pub struct Plan {
    pub records: Vec<OutgoingRecord>,
    /// Whether some record that is owed needs what the peer will not take.
    pub is_blocked: bool,
    /// Present if the item has moved, and nothing may go until it is taken in its new scope: whether any peer will do.
    pub deferral: Option<bool>,
    /// Whether something is owed that this device has no key to encrypt.
    pub lacks_key: bool,
}

impl Item {
    fn owed(&self, peer: Origin) -> Vec<RecordKey> {
        self.keys(&|key, record| self.is_due(key, record) && record.is_owed_to(peer))
    }

    /// The records that the peer may have from elsewhere, and that are worth asking about.
    pub fn worth_asking(&self, peer: Origin) -> Vec<RecordKey> {
        let mut keys = self.keys(&|key, record| {
            self.is_due(key, record)
                && record.status(peer).is_none()
                && record.is_accepted()
                && key.blob().is_none()
        });
        keys.append(&mut self.blobs_to_check(peer));
        keys
    }

    pub fn owes(&self, peer: Origin) -> bool {
        self.summary.settled_at.as_ref().is_some_and(|peers| !peers.contains(&peer))
    }

    pub fn has_proposed_pack(&self) -> bool {
        self.records.values().any(|record| record.is_proposed())
    }

    /// Notes that the peer has been asked to delete these covered records.
    pub fn note_deleted(&mut self, peer: Origin, keys: &Set<&RecordKey>) {
        self.covered.retain(|covered| covered.peer != peer || !keys.contains(&covered.key));
        (self.summary.needs_maintenance, self.unsaved.ledger) = (false, true);
        self.update();
    }

    /// The sealed record that the peer needs next, if that can go as it is. If one cannot, the item is unsealed.
    fn next_sealed(&mut self, peer: Origin) -> Option<RecordKey> {
        let group = |key: &RecordKey| self.records[key].seal.map(|seal| seal.group);
        let mut lacking = self.keys(&|_, record| record.is_sealed() && !record.is_at(peer));
        sort_by(&mut lacking, |left, right| group(left).cmp(&group(right)));
        let first = lacking.first()?;
        let is_alone = lacking.get(1).is_none_or(|second| group(second) != group(first));
        if is_alone
            && self.records[first].status(peer).is_none()
            && self.records[first].weight > PACK_BYTES / 2
        {
            return Some(first.clone());
        }
        self.unseal();
        None
    }

    /// `limit` is the most records that one pack may hold.
    pub fn plan(&mut self, peer: Origin, limit: usize, takes_dense: bool, host: &dyn Host) -> Result<Plan> {
        let sealed = self.next_sealed(peer);
        let as_held = |key: RecordKey| self.outgoing(key, peer, takes_dense);
        let (owed, others): (Vec<_>, Vec<_>) =
            self.owed(peer).into_iter().partition(|key| self.records[key].is_folded);
        let (mut deltas, others): (Vec<_>, Vec<_>) =
            others.into_iter().partition(|key| self.records[key].delta().is_some());
        // Files go before the changes that name them.
        let others = if others.is_empty() { sealed.into_iter().gather() } else { others };
        if !others.is_empty() {
            return Ok(Plan { records: others.into_iter().map(as_held).gather(), ..Plan::default() });
        }

        let (mut held, history) = (self.change_ids(&|record| record.is_at(peer)), &self.merged.history);
        held.extend((0..history.stand_ins()).map(|change| history.change(change).id.clone()));
        let proposed = self.keys(&|_, record| {
            record.is_proposed()
                && record.changes().iter().all(|change| held.contains(&change.id))
                && !self.lacks_delta(record, &|other| other.is_at(peer))
                && (takes_dense || !self.is_recoding(record))
        });
        let sendable = self.sendable(&owed, &held, peer);
        let blocked = deltas.extract_if(.., |key| self.is_blocked_delta(&self.records[key], peer)).count();
        let mut plan = Plan {
            records: proposed.into_iter().map(as_held).gather(),
            is_blocked: sendable.len() < owed.len() || blocked > 0,
            ..Plan::default()
        };
        // The item goes before its deltas.
        if owed.is_empty() || !held.is_empty() {
            plan.records.extend(self.next_deltas(deltas).into_iter().map(as_held));
        }
        match &self.next_pack(sendable, &held, limit)[..] {
            [] => {}
            [only] if self.records[only].status(peer).is_none() => plan.records.push(as_held(only.clone())),
            sources => plan.records.push(self.outgoing_pack(sources, takes_dense, host)?),
        }
        Ok(plan)
    }

    /// The records that are owed to the peer or wait for it, and that it cannot take as they are.
    pub(super) fn blocked(&self, peer: Origin) -> Vec<RecordKey> {
        let mut keys = self.keys(&|key, record| {
            let is_waiting = record.status(peer) == Some(&PeerStatus::Waiting);
            (record.is_folded || self.is_blocked_delta(record, peer))
                && self.is_due(key, record)
                && (record.is_owed_to(peer) || is_waiting)
        });
        let held = self.change_ids(&|record| record.is_at(peer));
        let sendable: Set<RecordKey> = self.sendable(&keys, &held, peer).into_iter().gather();
        keys.retain(|key| !sendable.contains(key) || !self.records[key].is_folded);
        keys
    }

    fn sendable(&self, keys: &[RecordKey], held: &Set<Name>, peer: Origin) -> Vec<RecordKey> {
        let has_files = |key: &&RecordKey| !self.lacks_blob(&self.records[*key], peer);
        self.resting_on(&keys.iter().filter(has_files).cloned().gather::<Vec<_>>(), held)
    }

    /// Those of the records whose parents are all on the peer, or among them.
    fn resting_on(&self, keys: &[RecordKey], held: &Set<Name>) -> Vec<RecordKey> {
        let changes: Vec<_> = keys.iter().map(|key| self.records[key].changes()).gather();
        let kept = self_contained(&changes, &|parent| held.contains(parent));
        keys.iter().zip(kept).filter(|(_, kept)| *kept).map(|(key, _)| key.clone()).gather()
    }

    /// The earliest records that fit in a pack, or if those need a later one, as few as can go.
    fn next_pack(&self, mut keys: Vec<RecordKey>, held: &Set<Name>, limit: usize) -> Vec<RecordKey> {
        self.sort_causally(&mut keys);
        // A move follows no edit, so it would otherwise go before those that a reader of format 1 can show.
        if held.is_empty() && self.summary.moves > 0 {
            let early = keys.iter().filter(|key| !self.records[*key].has_move()).cloned().gather::<Vec<_>>();
            let mut early = self.resting_on(&early, held);
            let placed: Set<RecordKey> = early.iter().cloned().gather();
            early.extend(keys.drain(..).filter(|key| !placed.contains(key)));
            keys = early;
        }
        if SafetyRule::ParentsFirst.is_removed() {
            return keys.pop().into_iter().gather();
        }
        let mut count = if self.merged.copies_clash { 1 } else { self.fitting(&keys).min(limit) };
        // What another peer has refused, what waits for that, and the rest are packed apart.
        let kind = |key: &RecordKey| {
            let record = &self.records[key];
            (record.held_up_at().next().is_some(), record.refusals().next().is_some())
        };
        count =
            count.min(keys.chunk_by(|left, right| kind(left) == kind(right)).next().map_or(1, <[_]>::len));
        // A reader of format 1 can then show the item, though not what came later.
        let is_format_1 =
            |key: &&RecordKey| self.records[*key].changes().iter().all(|change| change.format == 1);
        if let (true, plain @ 1..) =
            (held.is_empty(), keys.iter().take(count).take_while(is_format_1).count())
        {
            count = plain;
        }
        if count >= keys.len() {
            return keys;
        }
        match self.resting_on(&keys[..count], held) {
            first if first.is_empty() => self.smallest_group(keys, held),
            first => first,
        }
    }

    /// Records that can go together, and of which no part can go alone. So a refusal of them blames no bystander.
    fn smallest_group(&self, mut keys: Vec<RecordKey>, held: &Set<Name>) -> Vec<RecordKey> {
        // What has proved to be needed stays at the front. Leaving out an early record takes all that rests on it.
        let mut needed = 0;
        while needed < keys.len() && !SafetyRule::BlameIsNarrow.is_removed() {
            match self.resting_on(&[&keys[..needed], &keys[needed + 1..]].concat(), held) {
                rest if rest.is_empty() => needed += 1,
                rest => keys = rest,
            }
        }
        keys
    }

    /// Whether the record names a file that the peer has refused.
    pub fn lacks_blob(&self, record: &Record, peer: Origin) -> bool {
        let named = record.named_blobs();
        !named.is_empty()
            && self.records.values().any(|record| {
                matches!(record.status(peer), Some(PeerStatus::Refused(_)))
                    && record.blob().is_some_and(|blob| named.contains(blob))
            })
    }

    pub fn accept(&mut self, peer: Origin, sent: &OutgoingRecord) {
        if !sent.sources.is_empty() {
            let mut pack = Record::read(&sent.key, sent.body.clone());
            let sources = sent.sources.iter().filter_map(|source| self.records.get(source));
            // It takes the place of its sources, so other peers must be offered it, unless they have refused them.
            for (other, status) in
                sources.flat_map(|source| &source.statuses).filter(|(other, _)| *other != peer)
            {
                self.unsaved.news = true;
                if status.is_held_up() && pack.status(*other).and_then(PeerStatus::refusal).is_none() {
                    pack.set_status(*other, status.clone());
                }
            }
            self.add(sent.key.clone(), pack);
            self.has_packed = true;
        } else if !self.records.contains_key(&sent.key) {
            // A delta that was merged on its way there must be known, to be deleted.
            let record = Record::read(&sent.key, sent.body.clone());
            if record.delta().is_some() {
                self.add(sent.key.clone(), record);
            }
        }
        self.set_status(&sent.key, peer, PeerStatus::Confirmed);
        // Each round would otherwise go through the whole backlog.
        let is_full = |record: &Record| record.weight > PACK_BYTES / 2;
        let backlog =
            self.records.values().filter(|record| is_full(record) && record.is_owed_to(peer)).count();
        if !self.is_sealed() && self.records.get(&sent.key).is_some_and(is_full) && backlog > 4 {
            self.sealing.look_again();
        }
        // The pack covers them, unless copies clash. Either way they are not to be sent again.
        for source in &sent.sources {
            if self.records.get(source).is_some_and(|record| record.is_owed_to(peer)) {
                self.set_status(source, peer, PeerStatus::Waived);
            }
        }
    }

    /// Returns how many records the next pack may hold, if there is a smaller one to try.
    pub fn refuse(
        &mut self,
        peer: Origin,
        sent: &OutgoingRecord,
        refusal: &Refusal,
        can_halve: bool,
        host: &dyn Host,
    ) -> Result<Option<usize>> {
        if sent.is_proposed {
            if SafetyRule::RefusedPackIsHarmless.is_removed() {
                self.keys(&|_, record| record.is_accepted()).iter().for_each(|key| _ = self.remove(key));
            }
            self.withdraw_pack(&sent.key);
            return Ok(None);
        }
        self.unseal();
        if sent.sources.len() > 1 && can_halve {
            return Ok(Some(sent.sources.len() / 2));
        }
        let keys = if sent.sources.is_empty() { std::slice::from_ref(&sent.key) } else { &sent.sources };
        // The culprit may be in a record that has taken another form meanwhile.
        if !keys.iter().all(|key| self.records.contains_key(key)) {
            return Ok(None);
        }
        // No change that can still be discarded shares the blame for another.
        match self.split_packs(&|key, _| keys.contains(key), host)? {
            0 => self.mark_refused(peer, keys, refusal),
            changes => return Ok(Some(changes.div_ceil(2))),
        }
        Ok(None)
    }

    fn withdraw_pack(&mut self, key: &RecordKey) {
        if self.records.get(key).is_some_and(|record| record.is_proposed()) {
            self.remove(key);
            self.refold();
        }
    }
}
